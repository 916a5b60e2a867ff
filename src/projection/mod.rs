//! Cutting a result down to the fields that a manifest names.

mod path;
mod projected;
mod rules;

pub(crate) use path::{PathProblem, Query, Selector, Step};
pub use projected::Projected;
pub(crate) use rules::{Condition, Field, Mask, ResultRules, Selection, Source};

use crate::error::{Error, ErrorCode};
use crate::json::Json;

/// What an upstream sent. Nothing need have checked that it is JSON, or UTF-8.
#[derive(Clone, Copy)]
pub(crate) enum Answer<'a> {
    /// Bytes that begin with a `CallToolResult`. Whatever follows that object is ignored.
    Mcp(&'a [u8]),
    /// A whole response body.
    Rest(&'a [u8]),
}

/// Why an answer gave no result.
#[derive(Debug)]
pub(crate) enum Rejection {
    Unauthorized,
    Denied,
    /// `isError`, or a `result.success` that did not hold. `text` is unprojected upstream data.
    Failed {
        text: String,
    },
    Unfit(Error),
}

/// The leaves of an answer, as paths such as `$.items[*].idCard`, by what became of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub(crate) kept: Vec<String>,
    pub(crate) masked: Vec<String>,
    pub(crate) dropped: Vec<String>,
}

/// A tool's `projection` and `result`, compiled.
#[derive(Debug)]
pub(crate) struct Projector {
    selection: Selection,
    rules: ResultRules,
    paths: Vec<Query>,
}

impl Projector {
    /// Each problem comes with the index of its field.
    pub(crate) fn compile(
        selection: Selection,
        rules: ResultRules,
    ) -> Result<Self, Vec<(usize, PathProblem)>> {
        Ok(Self { selection, rules, paths: Vec::new() })
    }

    pub(crate) fn selection(&self) -> &Selection {
        &self.selection
    }

    pub(crate) fn rules(&self) -> &ResultRules {
        &self.rules
    }

    /// Each field with its parsed steps; none for `projection: text`.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&Field, &[Step])> {
        let fields = match &self.selection {
            Selection::Text => &[][..],
            Selection::Fields(fields) => fields,
        };
        fields.iter().zip(self.paths.iter().map(Query::steps))
    }

    pub(crate) fn project(&self, _answer: Answer<'_>) -> Result<Projected, Rejection> {
        Err(Rejection::Unfit(Error::new(ErrorCode::Internal, "projection is not built yet")))
    }

    pub(crate) fn explain(&self, _answer: Answer<'_>) -> Report {
        Report::default()
    }
}

/// The value that paths would be applied to, unprojected: for drafting a manifest from a sample.
pub(crate) fn source_value(_answer: Answer<'_>, _source: Source) -> Result<Json, Rejection> {
    Ok(Json::Null)
}
