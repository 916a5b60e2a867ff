//! `toolgate diff`: prints the changes between two manifest folders.

use std::fmt::Write;
use std::path::PathBuf;

use clap::builder::styling::Style;
use serde::Serialize;

use super::output::{BAD, CHANGED, counted};
use super::{CommandError, CommandStatus, GlobalArgs, note, print};
use crate::authoring::access::{AttributedChange, reach};
use crate::authoring::diff::compare;
use crate::authoring::text::one_line;
use crate::catalog::diff::{Change, ChangeEffect, quoted};
use crate::manifest::Choice;

/// GitHub refuses a comment of over 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 60_000;
const NO_CHANGE: &str = "No change in meaning.";

/// Show what a change to the manifests exposes or breaks, and whom it affects
///
/// It compares meaning, not text, and needs no variable or secret. A change is widening if more may
/// be seen or done, or where that cannot be told; it is breaking if what worked may stop working.
/// Exits 0 whatever it finds, unless --fail-on says otherwise.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  toolgate diff ../main/tool-manifests tool-manifests
  toolgate diff old new --format markdown --fail-on widening > comment.md")]
pub(crate) struct Args {
    /// The manifests before the change. A folder that is missing or empty counts as no manifests
    #[arg(value_name = "OLD_DIR")]
    old: PathBuf,
    /// The manifests after the change
    #[arg(value_name = "NEW_DIR")]
    new: PathBuf,
    /// How to print the changes
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit 1 if there is a change of this kind (repeat it, or separate with commas)
    #[arg(long, value_enum, value_name = "KIND", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// One object: {"changes": […]}
    Json,
    /// For a pull request comment
    Markdown,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Widening,
    Breaking,
}

impl Args {
    pub(crate) fn run(self, global: &GlobalArgs) -> Result<CommandStatus, CommandError> {
        let changes = compare(&self.old, &self.new, &global.policy_files)?;
        if !self.old.exists() {
            note(format_args!("`{}` does not exist, so everything is new", self.old.display()));
        }
        print(match self.format {
            Format::Text => text(&changes),
            Format::Json => json(&changes),
            Format::Markdown => markdown(&changes),
        })?;
        let is_hit = |kind: &FailOn| {
            let effect = match kind {
                FailOn::Widening => ChangeEffect::Widening,
                FailOn::Breaking => ChangeEffect::Breaking,
            };
            changes.iter().any(|it| it.change.effect == effect)
        };
        Ok(CommandStatus::findings_if(self.fail_on.iter().any(is_hit)))
    }
}

fn sections(
    changes: &[AttributedChange],
) -> impl Iterator<Item = (&'static str, Style, &[AttributedChange])> {
    changes.chunk_by(|a, b| a.change.effect == b.change.effect).map(|section| {
        match section[0].change.effect {
            ChangeEffect::Widening => ("Widening", CHANGED.bold(), section),
            ChangeEffect::Breaking => ("Breaking", BAD.bold(), section),
            ChangeEffect::Other => ("Other", Style::new().bold(), section),
        }
    })
}

/// Groups the changes by document, and gives each group a heading.
fn documents(section: &[AttributedChange]) -> impl Iterator<Item = (String, &[AttributedChange])> {
    section.chunk_by(|a, b| (a.change.kind, &a.change.name) == (b.change.kind, &b.change.name)).map(
        |changes| {
            let Change { kind, name, .. } = &changes[0].change;
            let kind = kind.word();
            (
                if name.is_empty() { kind.into() } else { format!("{kind} {}", quoted(name)) },
                changes,
            )
        },
    )
}

/// Writes a summary such as `3 changes: 2 widening, 1 other.`
fn summary(changes: &[AttributedChange]) -> String {
    if changes.is_empty() {
        return NO_CHANGE.into();
    }
    let counts = sections(changes)
        .map(|(title, _, section)| format!("{} {}", section.len(), title.to_lowercase()));
    format!("{}: {}.", counted(changes.len(), "change"), counts.collect::<Vec<_>>().join(", "))
}

fn text(changes: &[AttributedChange]) -> String {
    let mut out = String::new();
    for (title, style, section) in sections(changes) {
        let _ = writeln!(out, "{style}{title}{style:#}");
        for (heading, changes) in documents(section) {
            let Change { file, line, .. } = &changes[0].change;
            let _ = writeln!(out, "  {heading} ({}:{line})", one_line(file));
            out.extend(reach(changes).map(|reach| format!("    {reach}\n")));
            for AttributedChange { change, affects, .. } in changes {
                let _ = writeln!(out, "    - {}", change.message);
                out.extend(affects.iter().map(|sentence| format!("      {sentence}\n")));
            }
        }
        out.push('\n');
    }
    out + &summary(changes)
}

fn json(changes: &[AttributedChange]) -> String {
    #[derive(Serialize)]
    struct ChangesJson<'a> {
        changes: &'a [AttributedChange],
    }
    serde_json::to_string_pretty(&ChangesJson { changes }).expect("changes are plain data")
}

fn markdown(changes: &[AttributedChange]) -> String {
    let mut out = format!("## toolgate diff\n\n{}", summary(changes));
    let mut left = changes.len();
    for (title, _, section) in sections(changes) {
        let _ = write!(out, "\n\n### {title}\n");
        for (heading, changes) in documents(section) {
            let _ = write!(out, "\n- {heading}");
            let mut reach = reach(changes).map(|reach| format!(" {reach}"));
            for AttributedChange { change, affects, .. } in changes {
                let mut item =
                    format!("{}\n  - {}", reach.take().unwrap_or_default(), change.message);
                item.extend(affects.iter().map(|sentence| format!("\n    - {sentence}")));
                if out.len() + item.len() > MAX_MARKDOWN_BYTES {
                    let more = counted(left, "more change");
                    return format!(
                        "{out}\n\n**{more} did not fit.** `toolgate diff` without `--format markdown` lists them all."
                    );
                }
                out += &item;
                left -= 1;
            }
        }
    }
    out
}
