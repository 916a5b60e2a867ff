//! What a manifest says about a result: which value to read, how to tell a failure, what to keep.

use serde::Deserialize;

use super::path::Query;
use crate::json::Json;

/// How a value is hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mask {
    /// Shows the last four characters: `*******5678`. Under eight characters, `***`.
    Last4,
    /// Shows the first character and the domain: `l***@example.com`.
    Email,
    /// Shows only that there is a value: `***`.
    Redact,
}

/// One entry of a `projection`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Field {
    pub(crate) path: String,
    pub(crate) mask: Option<Mask>,
    pub(crate) as_string: bool,
    pub(crate) subtree: bool,
    pub(crate) any_key: bool,
    pub(crate) optional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Selection {
    /// The tool responds in prose, which passes as `{"text": …}`.
    Text,
    Fields(Vec<Field>),
}

impl Selection {
    /// Returns no fields for `projection: text`.
    pub(crate) fn fields(&self) -> &[Field] {
        match self {
            Self::Text => &[],
            Self::Fields(fields) => fields,
        }
    }
}

/// Which part of an MCP result is projected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Source {
    /// `structuredContent`, or else the one text block that is JSON.
    #[default]
    Auto,
    /// Only `structuredContent`.
    Structured,
    /// Only the one text block that is JSON.
    Text,
    /// The list of all text blocks that are JSON.
    Blocks,
}

/// Holds when a value at `path` equals any of `equals`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Condition {
    pub(crate) path: Query,
    pub(crate) equals: Vec<Json>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResultRules {
    pub(crate) source: Source,
    pub(crate) success: Option<Condition>,
    pub(crate) unauthorized: Option<Condition>,
    pub(crate) denied: Option<Condition>,
    pub(crate) max_bytes: usize,
}

impl ResultRules {
    pub(super) fn has_refusals(&self) -> bool {
        self.unauthorized.is_some() || self.denied.is_some()
    }
}

impl Default for ResultRules {
    fn default() -> Self {
        Self {
            source: Source::Auto,
            success: None,
            unauthorized: None,
            denied: None,
            max_bytes: 1 << 20,
        }
    }
}
