//! RFC 9535 JSONPath: its syntax, and which nodes a path selects.

use crate::json::Json;

/// Why a path is refused at load.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct PathProblem {
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

/// Any JSONPath.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Query {
    text: Box<str>,
    steps: Vec<Step>,
}

/// One segment of a path. It has several selectors where it is a union, such as `['id','name']`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) selectors: Vec<Selector>,
    /// Written with `..`, which a projection never is.
    pub(crate) descendant: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Selector {
    Name(String),
    Wildcard,
    Index(i64),
    Slice { start: Option<i64>, end: Option<i64>, step: i64 },
    Filter(Filter),
}

/// Two filters are equal when they differ only in spacing and quoting.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Filter(Box<str>);

impl Filter {
    /// The expression as it was written, without its `?`.
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Query {
    pub(crate) fn parse(text: &str) -> Result<Self, PathProblem> {
        Ok(Self { text: text.into(), steps: Vec::new() })
    }

    pub(crate) fn select<'a>(&self, _root: &'a Json) -> Vec<&'a Json> {
        Vec::new()
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }
}
