//! Turns a sample's paths into the rows of the workbench's checkbox tree.

use serde::Serialize;

use crate::authoring::paths::{End, ResultPath, Step};
use crate::authoring::text::excerpt;
use crate::manifest::looks_personal;

const MAX_EXAMPLE_CHARS: usize = 60;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row<'a> {
    path: String,
    label: &'a str,
    depth: usize,
    kind: &'static str,
    /// The value as JSON text. A row that only groups other rows has none.
    example: Option<String>,
    is_personal: bool,
}

impl<'a> Row<'a> {
    pub(super) fn of(ResultPath { way, end, example, .. }: &ResultPath<'a>) -> Self {
        // The members of a list's items are shown directly under the list, so `[*]` adds no level.
        let level = way.steps.iter().filter(|step| **step != Step::Item).count();
        let (label, depth) = match (end, way.steps.last()) {
            (End::AlsoValue, _) => ("(as a plain value)", level),
            (_, None) => ("(the result)", level),
            (_, Some(Step::Item)) => ("(each item)", level),
            (_, Some(Step::AnyKey)) => ("(any key)", level - 1),
            (_, Some(Step::Member(name))) => (*name, level - 1),
        };
        let shown = || Some(excerpt(&example.to_string(), MAX_EXAMPLE_CHARS));
        let (kind, example) = match end {
            End::Object => ("object", None),
            End::List => ("list", None),
            End::Unlisted => ("opaque", shown()),
            _ => ("value", shown()),
        };
        // Everything below a personal member, such as `phone`, is personal whatever its own name
        // is.
        let names = way.names();
        let is_personal = (1..=names.len()).any(|count| looks_personal(&names[..count]));
        Self { path: way.to_string(), label, depth, kind, example, is_personal }
    }
}
