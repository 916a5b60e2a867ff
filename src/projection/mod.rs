//! Reduces an upstream's response to the fields that a manifest names.
//!
//! `plan` merges a projection's paths into one tree at load. For each call, `source` finds the JSON
//! value in the response, and `pass` reads its bytes once and copies what the plan selects to `output`.
//! No tree of the response is built. `viewer` holds what differs by caller; in that same pass, `record`
//! applies `requires` and the row rules of views, and `enforce` applies policies. A response that is not
//! JSON is first converted by `format`.

mod altered;
mod block;
mod conditions;
mod enforce;
mod error;
mod escape;
#[cfg(feature = "cli")]
mod explain;
mod fields;
mod format;
mod format_error;
mod index;
mod infer;
mod layout;
mod linked;
mod list;
mod mask;
#[cfg(feature = "cli")]
mod matches;
mod members;
mod message;
mod node;
mod number;
mod object;
mod output;
mod page;
mod pass;
mod path;
mod path_trie;
mod plan;
mod policy;
mod presence;
mod projected;
mod projector;
mod prose;
mod raw;
mod record;
mod rename;
mod result_schema;
mod root;
mod rows;
mod rules;
mod scan;
mod shaping;
mod source;
mod step_result;
mod string;
#[cfg(test)]
mod tests;
mod tool_result;
mod viewer;
pub(crate) mod walker;
mod whole;
mod wide_objects;
mod wrapper;

use std::fmt;

pub(crate) use fields::{Field, FieldError, FieldErrorKind, Selection, View, ViewRef};
pub(crate) use infer::ResponseSchema;
pub(crate) use linked::Surroundings;
pub(crate) use page::{Cursor, CursorKey, MainList, Next, Page, PageField, PageRequest};
pub(crate) use path::member_step;
pub(crate) use path::{Query, Selector, Step, may_meet};
pub(crate) use path_trie::{ExpandedPath, PathTrie};
pub(crate) use plan::mentions_root;
pub(crate) use policy::{MemberPatterns, ResultPolicy, ScrubRule};
pub use projected::Projected;
pub(crate) use projector::Projector;
pub(crate) use prose::error_message;
pub(crate) use rename::Rename;
pub(crate) use result_schema::ResultSchema;
pub(crate) use rows::{Alternative, RowCondition, RowRules, RowValue};
pub(crate) use rules::{BodyFormat, Condition, Mask, ResultRules, Source};
pub(crate) use shaping::{Shaping, ValueMap};
pub(crate) use step_result::OutputError;
pub(crate) use viewer::Viewer;
pub(crate) use wrapper::is_wrapped;
#[cfg(feature = "cli")]
pub(crate) use {
    explain::{Explanation, reads_like_data},
    matches::{MemberMatch, NamedMember},
    projector::source_value,
    prose::holds_data,
};

use crate::error::Error;

/// An upstream's response. It may be invalid JSON or invalid UTF-8.
#[derive(Clone, Copy)]
pub(crate) enum ResponseBody<'a> {
    /// Bytes that begin with a `CallToolResult`. Whatever follows that object is ignored.
    Mcp(&'a [u8]),
    /// A whole response body.
    Rest(&'a [u8]),
}

/// Why a response gave no result. Each `value` is the text of what the response has at the path of
/// `result.success`.
pub(crate) enum ResultError {
    Unauthorized {
        value: Option<Box<str>>,
    },
    Denied {
        value: Option<Box<str>>,
    },
    /// `isError`, or a `result.success` that did not hold. `text` is unprojected upstream data.
    Failed {
        text: String,
        value: Option<Box<str>>,
    },
    Mismatch(Error),
    /// A response in another format outgrew the limit that its conversion was given.
    TooLargeAsJson(Error),
}

/// Leaves out the upstream's text, which no log may hold.
impl fmt::Debug for ResultError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthorized { .. } => f.write_str("Unauthorized"),
            Self::Denied { .. } => f.write_str("Denied"),
            Self::Failed { .. } => f.write_str("Failed"),
            Self::TooLargeAsJson(_) => f.write_str("TooLargeAsJson"),
            Self::Mismatch(error) => f.debug_tuple("Mismatch").field(error).finish(),
        }
    }
}
