//! What a manifest says about a result: which value to read, how to tell a failure, and how to mask.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::path::{PathError, Query, Step};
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

/// The format of a REST body, or of an MCP tool's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum BodyFormat {
    #[default]
    Json,
    Ndjson,
    Csv,
    Tsv,
    Xml,
}

impl BodyFormat {
    /// The value of an `Accept` header that asks for this format.
    pub(crate) fn media_types(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Ndjson => "application/x-ndjson",
            Self::Csv => "text/csv",
            Self::Tsv => "text/tab-separated-values",
            Self::Xml => "application/xml, text/xml",
        }
    }

    /// Whether the format has no numbers, booleans or nulls, so that every value is read as a string.
    pub(super) fn is_untyped(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Xml)
    }
}

impl fmt::Display for BodyFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_ascii_uppercase())
    }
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
    /// Where the projection starts, if not at the top. Each step has one name or one index.
    pub(crate) root: Option<Query>,
    pub(crate) format: BodyFormat,
    pub(crate) success: Option<Condition>,
    /// A response with no body, which reads as `null`, passes `success`.
    pub(crate) allow_empty: bool,
    pub(crate) unauthorized: Option<Condition>,
    pub(crate) denied: Option<Condition>,
    pub(crate) max_bytes: usize,
    /// What the model is told of a failure, by HTTP status or by the value that failed `success`.
    pub(crate) messages: BTreeMap<String, Arc<str>>,
}

impl ResultRules {
    pub(crate) fn root_steps(&self) -> &[Step] {
        self.root.as_ref().map_or(&[], Query::steps)
    }

    pub(super) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        [&self.success, &self.unauthorized, &self.denied].into_iter().flatten()
    }

    pub(super) fn has_refusals(&self) -> bool {
        self.unauthorized.is_some() || self.denied.is_some()
    }
}

impl Default for ResultRules {
    fn default() -> Self {
        Self {
            source: Source::Auto,
            root: None,
            format: BodyFormat::Json,
            success: None,
            allow_empty: false,
            unauthorized: None,
            denied: None,
            max_bytes: 1 << 20,
            messages: BTreeMap::new(),
        }
    }
}

pub(super) fn refuse_descent(path: Query) -> Result<Query, PathError> {
    if !path.descends() {
        return Ok(path);
    }
    Err(PathError {
        message: format!(
            "`{}` has a `..` segment, which would reach places that nobody has reviewed",
            path.as_str()
        ),
        fix: Some("spell out each step, as in `$.items[*].id`".into()),
    })
}
