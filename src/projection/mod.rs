//! Cutting a result down to the fields that a manifest names.
//!
//! `source` finds the value in a `reply`; `walk` takes it past the `plan` once, as bytes, and writes
//! the `output`. Nothing builds a tree of a result.

mod error;
mod escape;
mod explain;
mod mask;
mod output;
mod pass;
mod path;
mod plan;
mod presence;
mod projected;
mod projector;
mod prose;
mod raw;
mod rules;
mod scan;
mod source;
mod string;
#[cfg(test)]
mod tests;
mod tool_result;

use std::fmt;

pub(crate) use explain::Explanation;
pub(crate) use path::{PathError, Query, Selector, Step, member_step};
pub use projected::Projected;
pub(crate) use projector::Projector;
pub(crate) use prose::error_message;
pub(crate) use rules::{Condition, Field, Mask, ResultRules, Selection, Source};
#[cfg(feature = "cli")]
pub(crate) use {explain::reads_like_data, projector::source_value, prose::holds_data};

use crate::error::Error;

/// What an upstream sent. Nothing need have checked that it is JSON, or UTF-8.
#[derive(Clone, Copy)]
pub(crate) enum ResponseBody<'a> {
    /// Bytes that begin with a `CallToolResult`. Whatever follows that object is ignored.
    Mcp(&'a [u8]),
    /// A whole response body.
    Rest(&'a [u8]),
}

/// Why an answer gave no result.
pub(crate) enum ResultError {
    Unauthorized,
    Denied,
    /// `isError`, or a `result.success` that did not hold. `text` is unprojected upstream data.
    Failed {
        text: String,
    },
    Mismatch(Error),
}

/// Leaves out the upstream's text, which no log may hold.
impl fmt::Debug for ResultError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthorized => f.write_str("Unauthorized"),
            Self::Denied => f.write_str("Denied"),
            Self::Failed { .. } => f.write_str("Failed"),
            Self::Mismatch(error) => f.debug_tuple("Unfit").field(error).finish(),
        }
    }
}
