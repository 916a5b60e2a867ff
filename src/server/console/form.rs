//! Turns a tool's parameters into the inputs of a form. The form only helps to write JSON, which the
//! pipeline validates as usual. A value that no simpler input can express is typed as JSON.

use serde_json::{Value, json};

use crate::json::Json;
use crate::schema::{Graph, Shape};

/// Schemas that refer to each other multiply, so past these limits an object becomes one JSON input.
const MAX_DEPTH: usize = 3;
const MAX_NESTED_INPUTS: usize = 200;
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

/// Takes the schema as it is exported for providers, because the root of that is a plain object.
pub(super) fn inputs(schema: &Json) -> Vec<Value> {
    let (graph, mut room) = (Graph::lenient(schema), MAX_NESTED_INPUTS);
    member_inputs(&graph.shape().certain(), 0, &mut room)
}

/// `room` counts how many more nested inputs the form may have.
fn member_inputs<'a>(object: &Shape<'a>, depth: usize, room: &mut usize) -> Vec<Value> {
    let (members, required) = (object.members(), object.requires());
    if depth > 0 {
        match room.checked_sub(members.len()).filter(|_| depth < MAX_DEPTH) {
            Some(left) => *room = left,
            None => return Vec::new(),
        }
    }
    let input = |(name, shape): (&'a str, Shape<'a>)| {
        let shape = shape.unless_null();
        let get = |keyword: &str| shape.values(keyword).next();
        let types = get("type").map_or(&[][..], Json::one_or_many).iter().filter_map(Json::as_str);
        let types: Vec<_> = types.filter(|name| *name != "null").collect();
        let options = get("const").into_iter().chain(get("enum").into_iter().flat_map(Json::items));
        let limit = |keyword: &&str| Some(format!("{keyword} {}", get(keyword)?.to_text()));
        json!({
            "name": name,
            // The JSON Schema type, or null if there are several.
            "kind": types.first().filter(|_| types.len() == 1),
            "required": required.contains(name),
            "description": get("description").or(get("title")).and_then(Json::as_str),
            // The default and the options are JSON text.
            "default": get("default").map(Json::to_string),
            "options": Vec::from_iter(options.map(Json::to_string)),
            "limits": Vec::from_iter(LIMITS.iter().filter_map(limit)),
            "inputs": member_inputs(&shape, depth + 1, room),
        })
    };
    members.into_iter().map(input).collect()
}
