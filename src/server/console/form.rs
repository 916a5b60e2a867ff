//! A tool's parameters as the inputs of a form. The form is only a way to write JSON: the pipeline
//! judges it, and what no simpler input can say is typed as JSON.

use std::collections::HashSet;

use serde::Serialize;

use crate::arguments::pointer_steps;
use crate::json::Json;

/// Schemas that refer to each other multiply. Past these, an object is one JSON input.
const MAX_DEPTH: usize = 3;
const MAX_NESTED_INPUTS: usize = 200;
const MAX_PARTS: usize = 32;
const LIMITS: [&str; 12] = [
    "format",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "uniqueItems",
];

#[derive(Serialize)]
pub(super) struct Input<'a> {
    name: &'a str,
    /// A JSON Schema type; `None` where it has several.
    kind: Option<&'a str>,
    required: bool,
    description: Option<&'a str>,
    /// These two are JSON text.
    default: Option<String>,
    options: Vec<String>,
    limits: Vec<String>,
    /// An object's members.
    inputs: Vec<Input<'a>>,
}

/// `schema` is the exported one, whose root is a plain object.
pub(super) fn inputs(schema: &Json) -> Vec<Input<'_>> {
    Form { root: schema, room: MAX_NESTED_INPUTS }.members(&[schema], 0)
}

struct Form<'a> {
    root: &'a Json,
    room: usize,
}

impl<'a> Form<'a> {
    fn members(&mut self, parts: &[&'a Json], depth: usize) -> Vec<Input<'a>> {
        let under = |keyword| parts.iter().filter_map(move |part| part.get(keyword));
        let required: HashSet<_> =
            under("required").flat_map(Json::items).filter_map(Json::as_str).collect();
        let mut seen = HashSet::new();
        let mut members: Vec<_> = under("properties").flat_map(Json::members).collect();
        members.retain(|(name, _)| seen.insert(name));
        if depth > 0 {
            match self.room.checked_sub(members.len()).filter(|_| depth < MAX_DEPTH) {
                Some(left) => self.room = left,
                None => return Vec::new(),
            }
        }
        let input = |(name, schema): &'a (String, Json)| {
            self.input(name, schema, required.contains(name.as_str()), depth)
        };
        members.into_iter().map(input).collect()
    }

    fn input(
        &mut self,
        name: &'a str,
        schema: &'a Json,
        required: bool,
        depth: usize,
    ) -> Input<'a> {
        let parts = self.parts(schema);
        let get = |keyword: &str| parts.iter().find_map(|part| part.get(keyword));
        let kind = get("type").and_then(|types| match types {
            Json::List(names) => sole(names.iter().filter(|name| !is_null(name)))?.as_str(),
            name => name.as_str(),
        });
        let options = get("const").into_iter().chain(get("enum").into_iter().flat_map(Json::items));
        let limit = |keyword: &&str| Some(format!("{keyword} {}", get(keyword)?.to_text()));
        Input {
            name,
            kind,
            required,
            description: get("description").or(get("title")).and_then(Json::as_str),
            default: get("default").map(Json::to_string),
            options: options.map(Json::to_string).collect(),
            limits: LIMITS.iter().filter_map(limit).collect(),
            inputs: self.members(&parts, depth + 1),
        }
    }

    /// A subschema and all that a value must fit along with it, unless that value is null.
    fn parts(&self, schema: &'a Json) -> Vec<&'a Json> {
        let (mut parts, mut next) = (vec![schema], 0);
        while let Some(&part) = parts.get(next).filter(|_| next < MAX_PARTS) {
            let pointer = part.get("$ref").and_then(|to| to.as_str()?.strip_prefix('#'));
            parts.extend(
                pointer.and_then(|to| self.root.at(&pointer_steps(to).collect::<Vec<_>>())),
            );
            parts.extend(part.get("allOf").into_iter().flat_map(Json::items));
            for choice in ["anyOf", "oneOf"].into_iter().filter_map(|keyword| part.get(keyword)) {
                let solid = |branch: &&Json| !branch.get("type").is_some_and(is_null);
                parts.extend(sole(choice.items().iter().filter(solid)));
            }
            next += 1;
        }
        parts
    }
}

fn is_null(name: &Json) -> bool {
    name.as_str() == Some("null")
}

fn sole<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
