//! Prints diagnostics as text, as JSON or as GitHub annotations.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::output::counted;
use crate::authoring::text::one_line;
use crate::manifest::{Diagnostic, LoadError, Severity};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum FindingsFormat {
    /// With the source line and the fix
    #[default]
    Text,
    /// One object: {"errors": N, "warnings": N, "diagnostics": […]}
    Json,
    /// Workflow commands, which GitHub shows on the lines of a pull request
    Github,
}

#[derive(Serialize)]
pub(crate) struct Findings<'a> {
    pub(crate) errors: usize,
    pub(crate) warnings: usize,
    diagnostics: &'a [Diagnostic],
}

impl<'a> Findings<'a> {
    pub(crate) fn new(diagnostics: &'a [Diagnostic]) -> Self {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        Self { errors, warnings: diagnostics.len() - errors, diagnostics }
    }

    pub(crate) fn render(&self, format: FindingsFormat, colour: ColorChoice) -> String {
        let all = self.diagnostics.iter();
        match format {
            FindingsFormat::Text => {
                let renderer = if colour == ColorChoice::Never {
                    Renderer::plain()
                } else {
                    Renderer::styled()
                };
                all.map(|diagnostic| text(diagnostic, &renderer) + "\n")
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            FindingsFormat::Json => {
                serde_json::to_string_pretty(self).expect("diagnostics are plain data")
            }
            FindingsFormat::Github => all.map(annotation).collect::<Vec<_>>().join("\n"),
        }
    }

    /// Returns a summary such as `2 errors, 1 warning`.
    pub(crate) fn tally(&self) -> String {
        format!("{}, {}", counted(self.errors, "error"), counted(self.warnings, "warning"))
    }
}

pub(crate) fn print_load_error(error: &LoadError) {
    let findings = Findings::new(error.diagnostics());
    let text = findings.render(FindingsFormat::Text, AutoStream::choice(&std::io::stderr()));
    super::output::print_to_stderr(format_args!(
        "{text}\nThe manifests cannot be loaded: {}.",
        findings.tally()
    ));
}

fn text(diagnostic: &Diagnostic, renderer: &Renderer) -> String {
    let level = match diagnostic.severity() {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let path = one_line(&diagnostic.file().to_string_lossy());
    let title = level.primary_title(one_line(diagnostic.message())).id(diagnostic.code().as_str());
    let origin = Origin::path(&path).line(diagnostic.line()).char_column(diagnostic.column());
    let group = match diagnostic.snippet() {
        Some((line, highlight)) => {
            let is_whole = line[..highlight.start].chars().count() + 1 == diagnostic.column();
            let snippet = Snippet::source(line)
                .line_start(diagnostic.line())
                .annotation(AnnotationKind::Primary.span(highlight));
            // The renderer derives the column from the snippet, which is wrong if the line was cut.
            if is_whole {
                title.element(snippet.path(&path))
            } else {
                title.element(origin).element(snippet)
            }
        }
        None => Group::with_title(title).element(origin),
    };
    renderer
        .render(&[group.elements(diagnostic.fix().map(|fix| Level::HELP.message(one_line(fix))))])
}

fn annotation(diagnostic: &Diagnostic) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = diagnostic.file();
    let file = data(&file.strip_prefix(".").unwrap_or(file).to_string_lossy())
        .replace(':', "%3A")
        .replace(',', "%2C");
    let fix = diagnostic.fix().map(|fix| format!("\nhelp: {fix}")).unwrap_or_default();
    format!(
        "::{} file={file},line={},col={},title={}::{}",
        diagnostic.severity(),
        diagnostic.line(),
        diagnostic.column(),
        diagnostic.code(),
        data(&format!("{}{fix}", diagnostic.message())),
    )
}
