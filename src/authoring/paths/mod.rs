//! Discovers the paths that a result has, from its schema or from a sample. `add`, `import openapi`
//! and the console's workbench each choose which of these paths go into a projection.

mod example;
mod sample;
mod schema;

use std::fmt;

use crate::json::Json;
use crate::manifest::looks_personal;
use crate::projection::{Field, member_step};
pub(crate) use sample::SampleMembers;

#[derive(Default)]
pub(crate) struct ResultPaths<'a> {
    /// The paths are in the order of the schema or the sample, with parents before children.
    pub(crate) all: Vec<ResultPath<'a>>,
    /// Whether some paths were left out, because there were too many or they were too deep.
    pub(crate) is_cut: bool,
}

pub(crate) struct ResultPath<'a> {
    pub(crate) value_path: ValuePath<'a>,
    pub(crate) end: PathEnd,
    /// The sample's own value, or one that is made up to fit the schema.
    pub(crate) example: Json,
    pub(crate) is_personal: bool,
    /// Whether the schema allows a result to lack the first list on this path.
    pub(crate) is_optional: bool,
}

/// What a path leads to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PathEnd {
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
pub(crate) struct ValuePath<'a> {
    pub(crate) steps: Vec<PathPart<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PathPart<'a> {
    Member(&'a str),
    /// Each member of a map, whose keys are data.
    AnyKey,
    Item,
}

impl<'a> ResultPath<'a> {
    fn new(value_path: &ValuePath<'a>, end: PathEnd, example: Json) -> Self {
        let is_personal = looks_personal(&value_path.names());
        Self { value_path: value_path.clone(), end, example, is_personal, is_optional: false }
    }
}

impl<'a> ValuePath<'a> {
    pub(crate) fn then(&self, step: PathPart<'a>) -> Self {
        Self { steps: [&self.steps[..], &[step]].concat() }
    }

    pub(crate) fn names(&self) -> Vec<&'a str> {
        let name = |step: &PathPart<'a>| {
            if let PathPart::Member(name) = step { Some(*name) } else { None }
        };
        self.steps.iter().filter_map(name).collect()
    }

    /// Returns the last member name, ignoring list steps. It is empty for the root and a map's
    /// values.
    pub(crate) fn name(&self) -> &'a str {
        match self.steps.iter().rfind(|step| **step != PathPart::Item) {
            Some(PathPart::Member(name)) => name,
            _ => "",
        }
    }

    pub(super) fn has_any_key(&self) -> bool {
        self.steps.contains(&PathPart::AnyKey)
    }

    /// Returns a `projection` entry for this path, with `anyKey` set if the path needs it.
    pub(crate) fn field(&self) -> Field {
        Field { path: self.to_string(), any_key: self.has_any_key(), ..Field::default() }
    }
}

impl fmt::Display for ValuePath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("$")?;
        self.steps.iter().try_for_each(|step| match step {
            PathPart::Member(name) => f.write_str(&member_step(name)),
            PathPart::AnyKey => f.write_str(".*"),
            PathPart::Item => f.write_str("[*]"),
        })
    }
}
