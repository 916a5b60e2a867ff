//! How a command ends, and the exit code of each way.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use super::findings;
use crate::manifest::LoadError;

/// A command did its job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Fine,
    /// It printed findings, or a call's error.
    Findings,
}

impl From<Outcome> for ExitCode {
    fn from(outcome: Outcome) -> Self {
        Self::from(u8::from(outcome == Outcome::Findings))
    }
}

/// A command could not do its job.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Load(#[from] LoadError),
    /// It was asked for something that cannot be. Exit code 2, as for manifests.
    #[error(transparent)]
    Usage(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Anything else. Exit code 1.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl Failure {
    /// Prints it to stderr.
    pub(super) fn report(self) -> ExitCode {
        match &self {
            Self::Load(error) => findings::print_load_error(error),
            other => anstream::eprintln!("error: {other}"),
        }
        ExitCode::from(if matches!(self, Self::Load(_) | Self::Usage(_)) { 2 } else { 1 })
    }
}

/// Prints a line to stdout, without colours unless that is a terminal. A reader that has gone, as
/// `head` does, is no failure.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    match anstream::stdout().write_all(format!("{text}\n").as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
