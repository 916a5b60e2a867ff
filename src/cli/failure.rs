//! The ways in which a command can end, and the exit code of each.

use std::error::Error;
use std::io;
use std::process::ExitCode;

use super::findings;
use super::output::print_to_stderr;
use crate::authoring::add::Refusal;
use crate::authoring::upstream::Obstacle;
use crate::manifest::LoadError;

/// The command ran to its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Fine,
    /// The command printed findings, or the error of a call. The exit code is 1.
    Findings,
}

impl Outcome {
    pub(super) fn findings_if(has_any: bool) -> Self {
        if has_any { Self::Findings } else { Self::Fine }
    }
}

impl From<Outcome> for ExitCode {
    fn from(outcome: Outcome) -> Self {
        Self::from(u8::from(outcome == Outcome::Findings))
    }
}

/// The command could not run to its end.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The request was invalid. The exit code is 2, as it is for invalid manifests.
    #[error(transparent)]
    Usage(Box<dyn Error + Send + Sync>),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The process received Ctrl-C or SIGTERM.
    #[error("interrupted")]
    Interrupted,
    /// Any other error. The exit code is 1.
    #[error(transparent)]
    Other(Box<dyn Error + Send + Sync>),
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Load(error) => Self::Load(error),
            Obstacle::Failed(..) => Self::other(obstacle),
            _ => Self::usage(obstacle),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(error) => Self::Load(error),
            _ => Self::usage(refusal),
        }
    }
}

impl Failure {
    pub(super) fn usage(error: impl Error + Send + Sync + 'static) -> Self {
        Self::Usage(Box::new(error))
    }

    pub(super) fn other(error: impl Error + Send + Sync + 'static) -> Self {
        Self::Other(Box::new(error))
    }

    /// Prints the error to stderr, and returns its exit code.
    pub(super) fn report(self) -> ExitCode {
        match &self {
            Self::Load(error) => findings::print_load_error(error),
            other => print_to_stderr(format_args!("error: {other}")),
        }
        ExitCode::from(if matches!(self, Self::Load(_) | Self::Usage(_)) { 2 } else { 1 })
    }
}
