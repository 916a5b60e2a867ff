//! The paths at which a result has something to project, learnt from its schema or from a sample.
//! `add`, `import openapi` and the console's workbench all offer these, and each decides for itself
//! which of them pass.

mod example;
mod sample;
mod schema;

use std::fmt;

use crate::json::Json;
use crate::manifest::looks_personal;
use crate::projection::{Field, member_step};
pub(crate) use sample::Members;

#[derive(Default)]
pub(crate) struct Paths<'a> {
    /// In the order of the schema or the sample, each before those that go on from it.
    pub(crate) all: Vec<ResultPath<'a>>,
    /// Whether the result has more fields, or deeper ones.
    pub(crate) is_cut: bool,
}

pub(crate) struct ResultPath<'a> {
    pub(crate) way: Way<'a>,
    pub(crate) end: End,
    /// The sample's own value, or one that is made up to fit the schema.
    pub(crate) example: Json,
    pub(crate) is_personal: bool,
    /// A schema allows a result that lacks the first list that the path steps into.
    pub(crate) is_optional: bool,
}

/// What a path leads to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    /// What one path may select with no more said: a single value, or a list of them.
    Value,
    /// The same, at a place where a sample has objects or lists too.
    AlsoValue,
    /// An object or a list that later paths go into. Only a sample's are listed.
    Object,
    List,
    /// An object of which no member is known.
    Unlisted,
    /// The schema allows any value, or a list of any.
    Untyped,
    /// The schema is behind a `$ref` that cannot be followed.
    Unresolved,
    /// The schema has come round again.
    Recurring,
    /// The schema goes on, past what is listed.
    TooDeep,
}

/// The steps from a result's root to a place in it. It displays as a JSONPath.
#[derive(Clone, Default)]
pub(crate) struct Way<'a> {
    pub(crate) steps: Vec<Step<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step<'a> {
    Member(&'a str),
    /// Each member of a map, whose keys are data.
    AnyKey,
    Item,
}

impl<'a> ResultPath<'a> {
    fn new(way: &Way<'a>, end: End, example: Json) -> Self {
        let is_personal = looks_personal(&way.names());
        Self { way: way.clone(), end, example, is_personal, is_optional: false }
    }
}

impl<'a> Way<'a> {
    pub(crate) fn then(&self, step: Step<'a>) -> Self {
        Self { steps: [&self.steps[..], &[step]].concat() }
    }

    pub(crate) fn names(&self) -> Vec<&'a str> {
        let name = |step: &Step<'a>| if let Step::Member(name) = step { Some(*name) } else { None };
        self.steps.iter().filter_map(name).collect()
    }

    /// Of the member that it ends at, or whose items it ends at. Empty for the root and a map's.
    pub(crate) fn name(&self) -> &'a str {
        match self.steps.iter().rfind(|step| **step != Step::Item) {
            Some(Step::Member(name)) => name,
            _ => "",
        }
    }

    /// As an entry of a `projection`, with only the option that its steps need.
    pub(crate) fn field(&self) -> Field {
        let any_key = self.steps.contains(&Step::AnyKey);
        Field { path: self.to_string(), any_key, ..Field::default() }
    }
}

impl fmt::Display for Way<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("$")?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Member(name) => f.write_str(&member_step(name)),
            Step::AnyKey => f.write_str(".*"),
            Step::Item => f.write_str("[*]"),
        })
    }
}
