//! A tool's parameters as the inputs of a form. The form is only a way to write JSON: the pipeline
//! judges it, and what no simpler input can say is typed as JSON.

use serde::Serialize;

use crate::authoring::schema::{self, Refs};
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
    Form { refs: Refs::new(schema), room: MAX_NESTED_INPUTS }.members(&[schema], 0)
}

struct Form<'a> {
    refs: Refs<'a>,
    room: usize,
}

impl<'a> Form<'a> {
    fn members(&mut self, parts: &[&'a Json], depth: usize) -> Vec<Input<'a>> {
        let (members, required) = (schema::properties(parts), schema::required(parts));
        if depth > 0 {
            match self.room.checked_sub(members.len()).filter(|_| depth < MAX_DEPTH) {
                Some(left) => self.room = left,
                None => return Vec::new(),
            }
        }
        let input = |(name, schemas)| self.input(name, schemas, required.contains(name), depth);
        members.into_iter().map(input).collect()
    }

    fn input(
        &mut self,
        name: &'a str,
        schemas: Vec<&'a Json>,
        required: bool,
        depth: usize,
    ) -> Input<'a> {
        let parts = self.parts(schemas);
        let get = |keyword: &str| parts.iter().find_map(|part| part.get(keyword));
        let solid =
            |types: &'a Json| sole(types.one_or_many().iter().filter(|name| !is_null(name)));
        let kind = get("type").and_then(solid).and_then(Json::as_str);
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

    /// Some subschemas and all that a value must fit along with them, unless that value is null.
    fn parts(&self, mut parts: Vec<&'a Json>) -> Vec<&'a Json> {
        let mut next = 0;
        while let Some(&part) = parts.get(next).filter(|_| next < MAX_PARTS) {
            parts.extend(self.refs.target(part).ok().flatten());
            parts.extend(part.items_of("allOf"));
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
