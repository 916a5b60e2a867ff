//! Rewrites an upstream's input schema so that it can serve as a tool's `parameters`.

use super::graph::{Graph, OTHER_MEMBERS, ROOT};
use super::pointer::find_mut;
use super::render::Keywords;
use super::types::Types;
use crate::json::Json;

/// The order in which people write a schema. A lock file sorts keywords alphabetically.
const ORDER: [&str; 6] = ["$schema", "type", "description", "properties", "items", "required"];

/// Returns the rewritten schema, without the top-level arguments in `omitted`.
pub(crate) fn to_parameters(mut schema: Json, omitted: &[&str]) -> Json {
    let (graph, _) = Graph::lenient_within(&schema, &[], true);
    for (node, is_whole) in graph.nodes.iter().zip(whole_values(&graph)) {
        if let Some(Json::Object(keywords)) = find_mut(&mut schema, &node.path) {
            tidy(keywords, is_whole == Some(true));
        }
    }
    // The draft refuses undeclared arguments, even if the upstream would accept them.
    remove(&mut schema, &["additionalProperties"]);
    remove(&mut schema, &["description"]);
    for part in graph.shape().parts() {
        let Some(part) = find_mut(&mut schema, &part.path) else { continue };
        for name in omitted {
            undeclare(part, name);
        }
    }
    schema
}

/// Puts keywords in their usual order. It drops the titles that SDKs make from names, which tell a
/// model nothing, and the header annotations, which the lock file keeps.
fn tidy(keywords: &mut Keywords, is_whole: bool) {
    keywords.retain(|(keyword, value)| match keyword.as_str() {
        "title" | "x-mcp-header" => false,
        "properties" => !is_whole || !value.members().is_empty(),
        _ => true,
    });
    keywords.sort_by_key(|(name, _)| ORDER.iter().position(|it| it == name).unwrap_or(ORDER.len()));
    // A tool's objects are closed, so one that lists no member could otherwise only be empty.
    if is_whole && is_free_form(keywords) {
        keywords.push(("additionalProperties".into(), true.into()));
    }
}

/// Says for each subschema whether it describes a nested value alone, and not together with other
/// parts. It is `None` inside a condition or a negation, where nothing may be opened.
fn whole_values(graph: &Graph) -> Vec<Option<bool>> {
    let mut whole: Vec<_> = graph.ids().map(|id| Some(id != ROOT)).collect();
    // A subschema is numbered after the one that it is written in.
    for (id, node) in graph.nodes.iter().enumerate() {
        for (keyword, children) in node.children.iter().filter(|(keyword, _)| *keyword != "$ref") {
            let inner = whole[id].and_then(|is_whole| match *keyword {
                "properties" | "patternProperties" | "additionalProperties" => Some(true),
                "items" | "prefixItems" => Some(true),
                "anyOf" | "oneOf" => {
                    Some(is_whole && node.children.iter().all(|it| it.0 != "properties"))
                }
                "allOf" => Some(false),
                _ => None,
            });
            children.iter().for_each(|(_, child)| whole[*child] = inner);
        }
    }
    whole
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

/// Whether the keywords describe an object but none of its members.
pub(super) fn is_free_form(keywords: &[(String, Json)]) -> bool {
    let is_object = |kind| Types::written(kind).overlaps(Types::OBJECT);
    let describes_members = |name: &str| {
        matches!(name, "properties" | "$ref" | "allOf" | "anyOf" | "oneOf")
            || OTHER_MEMBERS.contains(&name)
    };
    keywords.iter().any(|(name, kind)| name == "type" && is_object(kind))
        && !keywords.iter().any(|(name, _)| describes_members(name))
}

/// Removes the value at `path`, and returns whether there was one.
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
