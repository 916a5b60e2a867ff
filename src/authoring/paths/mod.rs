//! Discovers the paths that a result has, from its schema or from a sample. `add`, `import openapi`
//! and the console's workbench each choose which of these paths go into a projection.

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
    /// The paths are in the order of the schema or the sample, with parents before children.
    pub(crate) all: Vec<ResultPath<'a>>,
    /// Whether some paths were left out, because there were too many or they were too deep.
    pub(crate) is_cut: bool,
}

pub(crate) struct ResultPath<'a> {
    pub(crate) way: Way<'a>,
    pub(crate) end: End,
    /// The sample's own value, or one that is made up to fit the schema.
    pub(crate) example: Json,
    pub(crate) is_personal: bool,
    /// Whether the schema allows a result to lack the first list on this path.
    pub(crate) is_optional: bool,
}

/// What a path leads to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    /// A scalar or a list of scalars, which a projection can select without any option.
    Value,
    /// Like `Value`, but other items in the sample have an object or a list at the same path.
    AlsoValue,
    /// An object whose members have their own paths. Only samples produce this and `List`.
    Object,
    List,
    /// An object of which no member is known.
    Unlisted,
    /// The schema allows any value, or a list of any.
    Untyped,
    /// The schema is behind a `$ref` that cannot be followed.
    Unresolved,
    /// The schema is recursive, and repeats from here.
    Recurring,
    /// The schema nests deeper than paths are listed.
    TooDeep,
}

/// The steps from a result's root to one of its values. It displays as a JSONPath.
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

    /// Returns the last member name, ignoring list steps. It is empty for the root and a map's
    /// values.
    pub(crate) fn name(&self) -> &'a str {
        match self.steps.iter().rfind(|step| **step != Step::Item) {
            Some(Step::Member(name)) => name,
            _ => "",
        }
    }

    /// Returns a `projection` entry for this path, with `anyKey` set if the path needs it.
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
