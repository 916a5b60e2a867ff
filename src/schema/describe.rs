//! Describes a schema in words, so that a model can correct its call.

use super::graph::{Graph, Id, Subschema};
use super::types::Types;
use super::vocabulary;
use crate::json::Json;

/// How far into members, items and alternatives a description goes.
pub(super) const DEPTH: usize = 3;
const MAX_LISTED: usize = 30;
const MAX_BRANCHES: usize = 8;

/// Each keyword that is quoted, with the words before and after its value.
const LIMITS: [(&str, &str, &str); 13] = [
    ("minimum", "at least ", ""),
    ("exclusiveMinimum", "greater than ", ""),
    ("maximum", "at most ", ""),
    ("exclusiveMaximum", "less than ", ""),
    ("multipleOf", "a multiple of ", ""),
    ("minLength", "at least ", " characters long"),
    ("maxLength", "at most ", " characters long"),
    ("pattern", "matching the pattern ", ""),
    ("minItems", "with at least ", " items"),
    ("maxItems", "with at most ", " items"),
    ("maxContains", "with at most ", " such items"),
    ("minProperties", "with at least ", " members"),
    ("maxProperties", "with at most ", " members"),
];

/// Returns a phrase that completes the sentence "it must be …".
pub(crate) fn describe(graph: &Graph, schemas: &[Id]) -> String {
    phrase(graph, schemas, DEPTH)
}

fn phrase(graph: &Graph, schemas: &[Id], depth: usize) -> String {
    let parts = graph.certain(schemas);
    let nodes = || parts.iter().map(|&part| &graph[part]);
    let mut clauses = Vec::new();
    match nodes().find_map(Subschema::options) {
        Some([only]) => clauses.push(only.to_string()),
        Some(options) => clauses.push(format!("one of {}", list(options))),
        None if depth == 0 || nodes().any(|node| node.get("type").is_some()) => {
            let types = graph.common_types(schemas);
            clauses.extend((types != Types::ANY && types != Types::NONE).then(|| types.in_words()));
        }
        None => {}
    }
    for node in nodes() {
        limits(node, &mut clauses);
        if let Some(depth) = depth.checked_sub(1) {
            structure(graph, node, depth, &mut clauses);
            clauses.extend(alternatives(graph, node, depth));
        }
    }
    if clauses.is_empty() { "any value".into() } else { clauses.join(", ") }
}

fn limits(node: &Subschema, clauses: &mut Vec<String>) {
    for (keyword, before, after) in LIMITS {
        clauses
            .extend(node.get(keyword).map(|value| format!("{before}{}{after}", value.to_text())));
    }
    if node.get("uniqueItems") == Some(&Json::Bool(true)) {
        clauses.push("with no item twice".into());
    }
    clauses.extend(node.get("format").and_then(Json::as_str).map(|format| {
        match (format, vocabulary::integer_range(format)) {
            (_, Some((least, most))) => format!("from {least} to {most}"),
            ("date", _) => "in date format (YYYY-MM-DD)".into(),
            ("time", _) => "in time format (hh:mm:ssZ, or with an offset)".into(),
            ("date-time", _) => {
                "in date-time format (YYYY-MM-DDThh:mm:ssZ, or with an offset)".into()
            }
            _ => format!("in {format} format"),
        }
    }));
}

fn structure(graph: &Graph, node: &Subschema, depth: usize, clauses: &mut Vec<String>) {
    let tags =
        node.named("properties").iter().filter(|(_, schema)| graph[*schema].get("const").is_some());
    let mut names: Vec<_> = node.requires().collect();
    let tags = tags.map(|(name, _)| name.as_str());
    names.extend(tags.filter(|name| node.requires().all(|other| other != *name)));
    if names.is_empty() && depth + 1 < DEPTH {
        names.extend(node.named("properties").iter().map(|(name, _)| name.as_str()));
    }
    if !names.is_empty() {
        let member = |name: &&str| match node.property(name) {
            Some(schema) => format!("`{name}` ({})", phrase(graph, &[schema], 0)),
            None => format!("`{name}`"),
        };
        clauses.push(format!("with {}", list(names.iter().map(member))));
    }
    let inner = [
        ("items", "each item"),
        ("contains", "some item"),
        ("propertyNames", "each name"),
        ("not", "and not"),
    ];
    for (keyword, words) in inner {
        let schema = node.only(keyword).filter(|&schema| graph[schema].boolean.is_none());
        clauses
            .extend(schema.map(|schema| format!("{words} ({})", phrase(graph, &[schema], depth))));
    }
}

/// Returns one clause for the node's `anyOf` and one for its `oneOf`.
pub(super) fn alternatives(graph: &Graph, node: &Subschema, depth: usize) -> Vec<String> {
    let clause = |(keyword, words): (&str, &str)| {
        let branches = node
            .under(keyword)
            .take(MAX_BRANCHES)
            .map(|id| format!("({})", phrase(graph, &[id], depth)));
        let more = (node.named(keyword).len() > MAX_BRANCHES).then(|| "…".to_owned());
        node.only(keyword)
            .map(|_| format!("{words} {}", branches.chain(more).collect::<Vec<_>>().join(" or ")))
    };
    [("anyOf", "either"), ("oneOf", "exactly one of")].into_iter().filter_map(clause).collect()
}

pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    shown.extend(items.next().map(|_| "…".to_owned()));
    shown.join(", ")
}

pub(crate) fn shorten(text: &str, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
