//! The outline of an upstream's JSON Schema: which members and types it describes, with each `$ref`
//! followed once. Nobody has checked such a schema, so what is not understood allows anything.

use std::collections::{BTreeMap, HashMap};

use super::Shape;
use crate::arguments::{Pointers, Types};
use crate::json::Json;

/// The longest chain of references and alternatives that is followed.
const MAX_CHAIN: usize = 64;

pub(super) type Id = usize;

#[derive(Debug)]
pub(in crate::catalog::lock) struct Outline {
    pub(super) nodes: Vec<Node>,
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) properties: BTreeMap<String, Id>,
    /// The schemas of members that are admitted without being listed.
    pub(super) others: Vec<Id>,
    pub(super) items: Vec<Id>,
    pub(super) required: Vec<String>,
    pub(super) options: Vec<Json>,
    pub(super) has_default: bool,
    /// `$ref` and `allOf`.
    pub(super) parts: Vec<Id>,
    /// `anyOf` and `oneOf`.
    pub(super) choices: Vec<Vec<Id>>,
    /// These three count its parts and choices too.
    pub(super) types: Types,
    pub(super) lists_members: bool,
    pub(super) lists_values: bool,
}

impl Outline {
    pub(super) fn of(root: &Json) -> Self {
        let mut reader =
            Reader { pointers: Pointers::new(root), found: Vec::new(), ids: HashMap::new() };
        reader.id(root);
        let mut nodes = Vec::new();
        while let Some(schema) = reader.found.get(nodes.len()) {
            nodes.push(reader.node(schema));
        }
        let (mut is_settled, mut outline) = (vec![false; nodes.len()], Self { nodes });
        (0..is_settled.len()).for_each(|id| outline.settle(id, &mut is_settled, 0));
        outline
    }

    pub(super) fn root(&self) -> Shape<'_> {
        Shape::new(self, vec![0])
    }

    fn settle(&mut self, id: Id, is_settled: &mut [bool], depth: usize) {
        if depth > MAX_CHAIN || std::mem::replace(&mut is_settled[id], true) {
            return;
        }
        // A part is a choice of one.
        let parts = self.nodes[id].parts.iter().map(|&part| vec![part]);
        for choice in parts.chain(self.nodes[id].choices.clone()).collect::<Vec<_>>() {
            choice.iter().for_each(|&branch| self.settle(branch, is_settled, depth + 1));
            let any = Shape::new(self, choice);
            let (types, members, values) = (any.types(), any.lists_members(), any.lists_values());
            let node = &mut self.nodes[id];
            node.types = node.types & types;
            node.lists_members |= members;
            node.lists_values |= values;
        }
    }
}

struct Reader<'a> {
    pointers: Pointers<'a>,
    /// Each subschema, at its id.
    found: Vec<&'a Json>,
    ids: HashMap<*const Json, Id>,
}

impl<'a> Reader<'a> {
    fn id(&mut self, schema: &'a Json) -> Id {
        *self.ids.entry(schema).or_insert_with(|| {
            self.found.push(schema);
            self.found.len() - 1
        })
    }

    /// Of one schema, or of a list of them.
    fn ids(&mut self, value: &'a Json) -> Vec<Id> {
        match value {
            Json::List(schemas) => schemas.iter().map(|schema| self.id(schema)).collect(),
            Json::Bool(false) => Vec::new(),
            schema => vec![self.id(schema)],
        }
    }

    fn node(&mut self, schema: &'a Json) -> Node {
        let mut node = Node::default();
        for (keyword, value) in schema.members() {
            match keyword.as_str() {
                "properties" => {
                    let usable = value.members().iter().filter(|(_, s)| *s != Json::Bool(false));
                    node.properties = usable.map(|(name, s)| (name.clone(), self.id(s))).collect();
                    node.lists_members |= !node.properties.is_empty();
                }
                "additionalProperties" | "unevaluatedProperties" => {
                    node.lists_members |= *value == Json::Bool(false);
                    node.others.extend(self.ids(value));
                }
                "patternProperties" => {
                    node.others.extend(value.members().iter().map(|(_, s)| self.id(s)));
                }
                "items" | "prefixItems" => node.items.extend(self.ids(value)),
                "required" => {
                    let names = value.items().iter().filter_map(Json::as_str);
                    node.required = names.map(str::to_owned).collect();
                }
                "enum" => node.options = value.items().to_vec(),
                "const" => node.options = vec![value.clone()],
                "default" => node.has_default = true,
                "$ref" => node.parts.extend(self.resolve(value).map(|target| self.id(target))),
                "allOf" => node.parts.extend(self.ids(value)),
                "anyOf" | "oneOf" if !value.items().is_empty() => {
                    node.choices.push(self.ids(value))
                }
                "then" | "else" => {
                    node.choices.push(vec![self.id(value), self.id(&Json::Bool(true))])
                }
                _ => {}
            }
        }
        node.lists_values = !node.options.is_empty();
        node.types = match schema.get("type").map(Types::written) {
            Some(types) if types != Types::NONE => types,
            _ if node.lists_values => Types::of_all(&node.options),
            _ if !node.properties.is_empty() => Types::OBJECT,
            _ => Types::ANY,
        };
        node
    }

    fn resolve(&self, reference: &Json) -> Option<&'a Json> {
        self.pointers.resolve(reference.as_str()?.strip_prefix('#')?)
    }
}
