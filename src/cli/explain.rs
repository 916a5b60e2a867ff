//! A call's trace, for a terminal.

use clap::builder::styling::{AnsiColor, Style};

use crate::engine::Trace;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const CHANGED: Style = AnsiColor::Yellow.on_default();
pub(crate) const DIM: Style = Style::new().dimmed();

pub(crate) fn render(trace: &Trace) -> String {
    let mut lines: Vec<String> = (trace.steps.iter())
        .map(|step| {
            let (style, mark) = if step.passed { (GOOD, "ok  ") } else { (BAD, "FAIL") };
            let (name, milliseconds) = (step.stage.name(), step.took.as_secs_f64() * 1000.0);
            format!(
                "{style}{mark}{style:#} {name:<9} {DIM}{milliseconds:>8.2} ms{DIM:#}  {}",
                printable(&step.decision)
            )
        })
        .collect();
    if let Some(report) = &trace.paths {
        lines.push(String::new());
        let fates = [
            (GOOD, "kept", &report.kept),
            (CHANGED, "masked", &report.masked),
            (DIM, "dropped", &report.dropped),
        ];
        for (style, fate, paths) in fates {
            lines.extend(
                paths.iter().map(|path| format!("{style}{fate:<8}{style:#} {}", printable(path))),
            );
        }
    }
    if !trace.stderr.trim().is_empty() {
        lines.push("\nthe child's stderr ends:".into());
        lines.extend(trace.stderr.trim().lines().map(|line| format!("  {}", printable(line))));
    }
    lines.join("\n")
}

/// An upstream's text must not be able to drive the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
