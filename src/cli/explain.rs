//! Formats a call's trace for `toolgate call --explain`.

use super::output::{BAD, CHANGED, DIM, GOOD};
use crate::authoring::text::one_line;
use crate::engine::Trace;

pub(crate) fn render(trace: &Trace) -> String {
    let mut lines: Vec<String> = (trace.steps.iter())
        .map(|step| {
            let (style, mark) = if step.passed { (GOOD, "ok  ") } else { (BAD, "FAIL") };
            let (name, milliseconds) = (step.stage.name(), step.took.as_secs_f64() * 1000.0);
            format!(
                "{style}{mark}{style:#} {name:<9} {DIM}{milliseconds:>8.2} ms{DIM:#}  {}",
                one_line(&step.decision)
            )
        })
        .collect();
    if let Some(report) = &trace.paths {
        lines.push(String::new());
        let fates = [
            (GOOD, "kept", &report.kept),
            (CHANGED, "masked", &report.masked),
            (DIM, "dropped", &report.dropped),
            (CHANGED, "missing", &report.unmatched),
        ];
        for (style, fate, paths) in fates {
            lines.extend(
                paths.iter().map(|path| format!("{style}{fate:<8}{style:#} {}", one_line(path))),
            );
        }
    }
    if !trace.stderr.trim().is_empty() {
        lines.push("\nthe child's stderr ends:".into());
        lines.extend(trace.stderr.trim().lines().map(|line| format!("  {}", one_line(line))));
    }
    lines.join("\n")
}
