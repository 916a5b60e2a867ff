//! RFC 9535 JSONPath: its syntax, and which nodes a path selects.
//!
//! Paths decide what leaves the engine, so they are held to more than JSONPath libraries offer: a
//! typo is refused rather than read as a name, a 19-digit id is a legal literal and compares
//! exactly, and a filter runs on bytes with no tree. The compliance suite keeps this honest.

mod compare;
mod filter;
mod parse;
mod pattern;
mod reads;
mod select;
mod spell;
mod tree;

pub(super) use compare::Scalar;
pub(crate) use filter::Filter;
pub(super) use reads::Member;
pub(super) use select::{Evaluator, Match};
pub(crate) use spell::member_step;
pub(super) use tree::{Parsed, Tree};

use crate::json::Json;

/// Why a path is refused at load.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct PathError {
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

/// Any JSONPath.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Query {
    text: Box<str>,
    steps: Vec<Step>,
    /// Whether there is a `..` anywhere, filters included.
    descends: bool,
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

impl Query {
    pub(crate) fn parse(text: &str) -> Result<Self, PathError> {
        parse::query(text)
    }

    pub(crate) fn select<'a>(&self, root: &'a Json) -> Vec<&'a Json> {
        let mut nodes = Vec::new();
        Evaluator::new(Parsed, root).select(&self.steps, root, &mut |node| nodes.push(node));
        nodes
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub(super) fn descends(&self) -> bool {
        self.descends
    }
}

impl Step {
    /// The member names among its selectors.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.selectors.iter().filter_map(|selector| match selector {
            Selector::Name(name) => Some(name.as_str()),
            _ => None,
        })
    }

    pub(crate) fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.selectors.iter().filter_map(|selector| match selector {
            Selector::Filter(filter) => Some(filter),
            _ => None,
        })
    }

    pub(crate) fn is_names_only(&self) -> bool {
        self.names().count() == self.selectors.len()
    }
}

impl Selector {
    /// Whether an index or a slice counts from the end, so that the list's length must be known.
    pub(super) fn counts_backwards(&self) -> bool {
        match *self {
            Self::Index(index) => index < 0,
            Self::Slice { start, end, step } => {
                step < 0 || start.unwrap_or(0) < 0 || end.unwrap_or(0) < 0
            }
            _ => false,
        }
    }

    /// Whether an index or a slice takes item `index` of a list of `length`.
    pub(super) fn takes(&self, index: i64, length: i64) -> bool {
        let from_start = |position: i64| if position < 0 { position + length } else { position };
        match *self {
            Self::Index(wanted) => from_start(wanted) == index,
            Self::Slice { start, end, step } if step > 0 => {
                let first = start.map_or(0, from_start).max(0);
                (first..end.map_or(length, from_start)).contains(&index)
                    && (index - first) % step == 0
            }
            Self::Slice { start, end, step } if step < 0 => {
                let first = start.map_or(length, from_start).min(length - 1);
                index <= first && index > end.map_or(-1, from_start) && (first - index) % step == 0
            }
            _ => false,
        }
    }
}
