//! How every command speaks: results on stdout, notes on stderr, and a few colours.

use std::fmt::Display;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};

pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const CHANGED: Style = AnsiColor::Yellow.on_default();
pub(super) const DIM: Style = Style::new().dimmed();

/// Prints a line to stdout, without colours unless that is a terminal. A reader that has gone, as
/// `head` does, is no failure.
pub(super) fn print(text: impl Display) -> io::Result<()> {
    match anstream::stdout().write_all(format!("{text}\n").as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Prints a line to stderr, after the log's lines so far. There is nowhere to report a failure.
pub(super) fn print_to_stderr(text: impl Display) {
    super::log::flush();
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

pub(super) fn note(text: impl Display) {
    print_to_stderr(format_args!("note: {text}"));
}

/// `1 tool`, `2 identities`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix("ty") {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ties"),
        None => format!("{count} {noun}s"),
    }
}
