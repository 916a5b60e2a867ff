//! An upstream's input schema as a Tool's `parameters`.

use crate::arguments::pointer_steps;
use crate::authoring::schema::{BRANCHES, find, is_free_form, mend, remove};
use crate::catalog::LockedTool;
use crate::json::Json;
use crate::manifest::looks_like_identity;
use crate::template::Trusted;

/// Of the root, in which an argument is looked for.
const MAX_PARTS: usize = 256;
/// What keywords hold is data here, not schema.
const DATA: [&str; 4] = ["default", "const", "enum", "examples"];
/// These hold schemas by name.
const NAMED: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// The order in which people write a schema. A lock file's is alphabetical.
const ORDER: [&str; 6] = ["$schema", "type", "description", "properties", "items", "required"];

pub(super) struct Drafted {
    /// `None` where the tool takes no arguments from a model.
    pub(super) schema: Option<Json>,
    /// The arguments that look like the caller's identity, and so are no parameters.
    pub(super) bound: Vec<(String, Trusted)>,
    /// The keywords that had to go.
    pub(super) dropped: Vec<String>,
}

impl Drafted {
    pub(super) fn of(tool: &LockedTool) -> Self {
        let names = tool.input().names();
        let bound: Vec<_> = names
            .iter()
            .filter_map(|&name| Some((name.to_owned(), looks_like_identity(name)?)))
            .collect();
        if names.len() == bound.len() {
            return Self { schema: None, bound, dropped: Vec::new() };
        }
        let mut schema = tool.input_schema.clone().unwrap_or_default();
        tidy(&mut schema);
        open_free_form(&mut schema, false);
        // Arguments that nobody has named do not pass, whatever the upstream would take.
        for keyword in ["additionalProperties", "description"] {
            remove(&mut schema, &[keyword]);
        }
        bound.iter().for_each(|(name, _)| undeclare(&mut schema, &mut Vec::new(), name));
        let mended = mend(&mut schema, |_| true);
        let mut dropped: Vec<_> = mended
            .iter()
            .map(|problem| problem.path.join(".").replace("properties.", ""))
            .collect();
        dropped.sort();
        Self { schema: Some(schema), bound, dropped }
    }
}

/// Puts keywords in their usual order, and drops those that tell a model nothing: the titles that
/// SDKs make from names, and the headers that the lock file knows.
fn tidy(schema: &mut Json) {
    match schema {
        Json::List(schemas) => schemas.iter_mut().for_each(tidy),
        Json::Object(keywords) => {
            keywords.retain(|(keyword, _)| !matches!(keyword.as_str(), "title" | "x-mcp-header"));
            keywords.sort_by_key(|(keyword, _)| {
                ORDER.iter().position(|known| known == keyword).unwrap_or(ORDER.len())
            });
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    (keyword, Json::Object(named)) if NAMED.contains(&keyword) => {
                        named.iter_mut().for_each(|(_, schema)| tidy(schema));
                    }
                    (keyword, value) if !DATA.contains(&keyword) => tidy(value),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// A tool's objects are closed, so one that lists no member must be said to take any. `is_whole` is
/// false for the root, and for a part that shares its object with others.
fn open_free_form(schema: &mut Json, is_whole: bool) {
    let has_whole_branches = is_whole && schema.get("properties").is_none();
    match schema {
        Json::List(schemas) => schemas.iter_mut().for_each(|one| open_free_form(one, is_whole)),
        Json::Object(keywords) => {
            keywords.retain(|(name, value)| {
                !is_whole || name != "properties" || !value.members().is_empty()
            });
            if is_whole && is_free_form(keywords) {
                keywords.push(("additionalProperties".into(), true.into()));
            }
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    (keyword, Json::Object(named)) if NAMED.contains(&keyword) => {
                        named.iter_mut().for_each(|(_, schema)| open_free_form(schema, true));
                    }
                    ("items" | "prefixItems" | "additionalProperties", value) => {
                        open_free_form(value, true)
                    }
                    ("anyOf" | "oneOf", value) => open_free_form(value, has_whole_branches),
                    ("allOf", value) => open_free_form(value, false),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Removes a top-level argument from the last subschema in `at`, and from all that apply along with
/// it. `at` holds the paths of those that have been seen.
fn undeclare(root: &mut Json, at: &mut Vec<Vec<String>>, name: &str) {
    let here = at.last().cloned().unwrap_or_default();
    let Some(schema) = find(root, &here) else { return };
    remove(schema, &["properties", name]);
    if let Some(Json::List(names)) = find(schema, &["required"]) {
        names.retain(|required| required.as_str() != Some(name));
        if names.is_empty() {
            remove(schema, &["required"]);
        }
    }
    let mut next = Vec::new();
    for keyword in BRANCHES {
        let count = schema.items_of(keyword).len();
        next.extend(
            (0..count).map(|index| [&here[..], &[keyword.into(), index.to_string()]].concat()),
        );
    }
    let pointer = schema.get("$ref").and_then(Json::as_str).and_then(|to| to.strip_prefix('#'));
    next.extend(pointer.map(|pointer| pointer_steps(pointer).collect()));
    for place in next {
        if !at.contains(&place) && at.len() < MAX_PARTS {
            at.push(place);
            undeclare(root, at, name);
        }
    }
}
