//! `toolgate test`.

use std::collections::HashSet;

use clap::builder::styling::{AnsiColor, Style};
use tracing::subscriber::{NoSubscriber, set_default};

use super::findings::counted;
use super::session::with_engine;
use super::{Failure, Global, Outcome, print};
use crate::authoring::test::{Case, Line, Mismatch, Side, cases};
use crate::authoring::yaml::one_line;
use crate::catalog::{Catalog, Environment, LoadOptions, Tool};
use crate::json::Json;
use crate::projection::Selection;

const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();
/// How much of a difference is shown.
const MAX_LINES: usize = 40;
const MAX_CHARS: usize = 1000;
const MAX_UNTESTED: usize = 10;

/// Run the Test manifests, offline, through the real pipeline
///
/// Each case plays the upstream itself, so nothing is contacted and no variable or secret is needed.
/// Disabled and sensitive tools can be tested too. Exits 1 if a case fails, or if none ran.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  toolgate test
  toolgate test xiaoqu.agent_list
  toolgate test 'identity cards'")]
pub(crate) struct Args {
    /// Run only the cases whose tool or name holds one of these texts
    filter: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum NothingRan {
    #[error("there is no test to run. Add a manifest such as this one:\n\n{0}")]
    NoTests(String),
    #[error("no case's tool or name holds `{0}`")]
    NoMatch(String),
}

impl Args {
    pub(crate) fn run(self, global: &Global) -> Result<Outcome, Failure> {
        let options = LoadOptions { environment: Environment::Offline, ..global.load_options() };
        let loaded = global.load(options.clone()).checked()?;
        let all = cases(&loaded);
        let chosen: Vec<_> = all.iter().filter(|case| self.chooses(case)).collect();
        if chosen.is_empty() {
            let tool = loaded.catalog.tools.first().map(|tool| &**tool);
            return Err(Failure::Other(Box::new(match all.is_empty() {
                true => NothingRan::NoTests(sample(tool)),
                false => NothingRan::NoMatch(self.filter.join("` or `")),
            })));
        }
        // A case that expects an error would log it as a warning.
        let _quiet =
            std::env::var_os("RUST_LOG").is_none().then(|| set_default(NoSubscriber::new()));
        let failed = with_engine(global, options, async |engine| {
            let mut failed = 0;
            for case in &chosen {
                let mismatches = case.run(engine).await;
                failed += usize::from(!mismatches.is_empty());
                print(verdict(case, &mismatches))?;
            }
            Ok(failed)
        })?;
        let (ran, passed) = (counted(chosen.len(), "case"), chosen.len() - failed);
        print(format_args!("\nRan {ran}: {passed} passed, {failed} failed."))?;
        if self.filter.is_empty() {
            note_untested(&loaded.catalog, &all);
        }
        Ok(if failed == 0 { Outcome::Fine } else { Outcome::Findings })
    }

    fn chooses(&self, case: &Case) -> bool {
        let fold = |text: &str| Tool::provider_name(text).to_lowercase();
        let label = fold(&format!("{}: {}", case.tool, case.name));
        self.filter.is_empty() || self.filter.iter().any(|text| label.contains(&fold(text)))
    }
}

/// A first Test for this tool, which says what is left to fill in.
fn sample(tool: Option<&Tool>) -> String {
    let name = tool.map_or("crm.list", |tool| &tool.name);
    let required = tool.map_or(&[][..], |tool| tool.parameters.required());
    let arguments =
        Json::Object(required.iter().map(|name| (name.clone(), "FILL_IN".into())).collect());
    let note = if required.is_empty() { "" } else { "  # fill in a valid value for each" };
    let (answer, result) = match tool.map(|tool| tool.projector.selection()) {
        Some(Selection::Text) => ("{text: sample}", "{result: {text: sample}}"),
        _ => (
            "{result: {}}  # fill in an answer of the upstream",
            "{result: {}}  # fill in what may pass of it",
        ),
    };
    format!(
        "apiVersion: toolgate/v1
kind: Test
tool: {name}
cases:
  - name: passes only what is named
    arguments: {arguments}{note}
    upstream: {answer}
    expect: {result}"
    )
}

fn verdict(case: &Case, mismatches: &[Mismatch]) -> String {
    let label = one_line(&format!("{}: {}", case.tool, case.name));
    if mismatches.is_empty() {
        return format!("{GOOD}ok{GOOD:#}    {label}");
    }
    let mut out = vec![
        format!("{BAD}FAIL{BAD:#}  {label}"),
        format!("at {}:{}", one_line(&case.file.to_string_lossy()), case.line),
    ];
    for Mismatch { summary, lines } in mismatches {
        let legend = if lines.is_empty() { "" } else { " (- expected, + actual):" };
        out.push(format!("{}{legend}", shortened(summary)));
        out.extend(lines.iter().take(MAX_LINES).map(|Line { side, path, value }| {
            let (style, sign) = match side {
                Side::Expected => (BAD, '-'),
                Side::Actual => (GOOD, '+'),
            };
            format!("  {style}{sign} {}: {}{style:#}", one_line(path), shortened(value))
        }));
        if lines.len() > MAX_LINES {
            out.push(format!("  and {} more", lines.len() - MAX_LINES));
        }
    }
    out.join("\n      ")
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

fn note_untested(catalog: &Catalog, cases: &[Case]) {
    let tested: HashSet<_> = cases.iter().map(|case| Tool::provider_name(case.tool)).collect();
    let untested = catalog.tools.iter().filter(|tool| !tested.contains(&tool.provider_name));
    let names: Vec<_> = untested.map(|tool| tool.name.as_str()).collect();
    if !names.is_empty() {
        let shown = names[..names.len().min(MAX_UNTESTED)].join(", ");
        let more = if names.len() > MAX_UNTESTED { ", …" } else { "" };
        anstream::eprintln!("note: {} with no test: {shown}{more}", counted(names.len(), "tool"));
    }
}
