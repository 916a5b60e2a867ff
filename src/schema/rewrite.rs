//! Rewrites an upstream's input schema so that it can serve as a tool's `parameters`.

use super::graph::Graph;
use super::pointer::find_mut;
use super::types::Types;
use crate::json::Json;

/// These keywords describe an object's members, or bring in a schema that may.
const DESCRIBE_MEMBERS: [&str; 8] = [
    "properties",
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
];
/// What keywords hold is data here, not schema.
const DATA: [&str; 4] = ["default", "const", "enum", "examples"];
/// These hold schemas by name.
const NAMED: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// The order in which people write a schema. A lock file's is alphabetical.
const ORDER: [&str; 6] = ["$schema", "type", "description", "properties", "items", "required"];

/// Returns the rewritten schema, without the top-level arguments in `omitted`.
pub(crate) fn to_parameters(mut schema: Json, omitted: &[&str]) -> Json {
    tidy(&mut schema);
    open_free_form(&mut schema, false);
    // Arguments that nobody has named do not pass, whatever the upstream would take.
    remove(&mut schema, &["additionalProperties"]);
    remove(&mut schema, &["description"]);
    let graph = Graph::lenient(&schema);
    for part in graph.shape().parts() {
        let Some(part) = find_mut(&mut schema, &part.path) else { continue };
        for name in omitted {
            undeclare(part, name);
        }
    }
    schema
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

fn undeclare(schema: &mut Json, name: &str) {
    remove(schema, &["properties", name]);
    if let Some(Json::List(names)) = find_mut(schema, &["required"]) {
        names.retain(|required| required.as_str() != Some(name));
        if names.is_empty() {
            remove(schema, &["required"]);
        }
    }
}

/// Whether a schema's keywords say that it is an object, and nothing of its members. A tool's
/// objects are closed, so such a one could only be empty.
pub(super) fn is_free_form(keywords: &[(String, Json)]) -> bool {
    let is_object = |kind| Types::written(kind).overlaps(Types::OBJECT);
    keywords.iter().any(|(name, kind)| name == "type" && is_object(kind))
        && !keywords.iter().any(|(name, _)| DESCRIBE_MEMBERS.contains(&name.as_str()))
}

/// Returns whether something was there.
pub(crate) fn remove(root: &mut Json, path: &[impl AsRef<str>]) -> bool {
    let Some((last, before)) = path.split_last() else { return false };
    match (find_mut(root, before), last.as_ref().parse()) {
        (Some(Json::Object(members)), _) => {
            members.extract_if(.., |(key, _)| key == last.as_ref()).count() > 0
        }
        (Some(Json::List(items)), Ok(index)) if index < items.len() => {
            items.remove(index);
            true
        }
        _ => false,
    }
}
