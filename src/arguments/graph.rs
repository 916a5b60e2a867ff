//! A schema as a graph of 2020-12 subschemas, with references resolved.
//!
//! Several subschemas may describe one value. Its *parts* are those subschemas and all that they
//! pull in through `$ref`, `allOf` and the alternatives; an object is closed over its parts.

use std::ops::Index;
use std::sync::OnceLock;

use jsonschema::{Draft, PatternCache};

use super::validator::Validator;
use crate::json::Json;
use crate::schema::Types;

pub(super) type Id = usize;
pub(super) const ROOT: Id = 0;

/// Keywords whose subschemas always describe the same value as the schema that holds them.
const ALWAYS: [&str; 2] = ["$ref", "allOf"];
/// Keywords whose subschemas do so for some values.
const SOMETIMES: [&str; 6] = ["anyOf", "oneOf", "if", "then", "else", "dependentSchemas"];

/// Subschemas by name; the name is empty where the keyword holds one, or a list.
pub(super) type Children = Vec<(String, Id)>;

#[derive(Debug, Default)]
pub(super) struct Node {
    /// Where it is written.
    pub(super) path: Vec<String>,
    /// Set for the schemas `true` and `false`.
    pub(super) verdict: Option<bool>,
    /// Assertions and annotations.
    pub(super) keywords: Vec<(&'static str, Json)>,
    pub(super) children: Vec<(&'static str, Children)>,
    /// No value of another type fits.
    pub(super) types: Types,
    /// Whether it has a keyword of `ALWAYS` or `SOMETIMES`.
    pub(super) composite: bool,
    pub(super) validator: OnceLock<Option<Box<Validator>>>,
    /// One for each of `patternProperties`.
    pub(super) name_patterns: OnceLock<Vec<Option<Validator>>>,
}

impl Node {
    pub(super) fn get(&self, keyword: &str) -> Option<&Json> {
        self.keywords.iter().find(|(name, _)| *name == keyword).map(|(_, value)| value)
    }

    pub(super) fn attach(&mut self, keyword: &'static str, more: Children) {
        match self.children.iter_mut().find(|(name, _)| *name == keyword) {
            Some((_, children)) => children.extend(more),
            None => self.children.push((keyword, more)),
        }
    }

    pub(super) fn named(&self, keyword: &str) -> &[(String, Id)] {
        self.children
            .iter()
            .find(|(name, _)| *name == keyword)
            .map_or(&[], |(_, children)| children)
    }

    pub(super) fn under(&self, keyword: &str) -> impl Iterator<Item = Id> + Clone + use<'_> {
        self.named(keyword).iter().map(|(_, id)| *id)
    }

    pub(super) fn only(&self, keyword: &str) -> Option<Id> {
        self.under(keyword).next()
    }

    pub(super) fn property(&self, name: &str) -> Option<Id> {
        self.named("properties").iter().find(|(key, _)| key == name).map(|(_, id)| *id)
    }

    pub(super) fn requires(&self) -> impl Iterator<Item = &str> {
        self.get("required").map_or(&[][..], Json::items).iter().filter_map(Json::as_str)
    }

    /// The only values that it allows, where it lists them.
    pub(super) fn options(&self) -> Option<&[Json]> {
        self.get("const").map(std::slice::from_ref).or_else(|| self.get("enum").map(Json::items))
    }

    pub(super) fn is_false(&self) -> bool {
        self.verdict == Some(false)
    }

    pub(super) fn describes_object(&self) -> bool {
        self.get("type").is_some_and(|names| Types::written(names).overlaps(Types::OBJECT))
            || self.children.iter().any(|(keyword, _)| keyword.ends_with("roperties"))
    }

    /// The subschemas that may describe the same value.
    pub(super) fn in_place(&self) -> impl Iterator<Item = Id> {
        ALWAYS.iter().chain(&SOMETIMES).flat_map(|keyword| self.under(keyword))
    }
}

#[derive(Debug)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    /// The dialect that it was written in.
    pub(super) draft: Draft,
    /// How many alternatives and conditions it has in all.
    pub(super) branches: usize,
    pub(super) patterns: PatternCache,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub(super) fn ids(&self) -> std::ops::Range<Id> {
        0..self.nodes.len()
    }

    /// The parts that describe every value of these schemas.
    pub(super) fn certain(&self, schemas: &[Id]) -> Vec<Id> {
        let mut parts = Vec::new();
        schemas.iter().for_each(|&id| self.include(&mut parts, id));
        parts
    }

    /// Adds a schema and its certain parts.
    pub(super) fn include(&self, parts: &mut Vec<Id>, id: Id) {
        if add(parts, id) && self[id].composite {
            ALWAYS
                .iter()
                .flat_map(|keyword| self[id].under(keyword))
                .for_each(|part| self.include(parts, part));
        }
    }

    /// The parts that describe any value of these schemas.
    pub(super) fn possible(&self, schemas: &[Id]) -> Vec<Id> {
        let mut parts = schemas.to_vec();
        let mut next = 0;
        while let Some(&id) = parts.get(next) {
            for part in self[id].in_place() {
                add(&mut parts, part);
            }
            next += 1;
        }
        parts
    }

    /// The types that at least one of the schemas allows.
    pub(super) fn types(&self, schemas: &[Id]) -> Types {
        schemas.iter().fold(Types::NONE, |all, &id| all | self[id].types)
    }

    /// The types that all of the schemas allow.
    pub(super) fn common_types(&self, schemas: &[Id]) -> Types {
        schemas.iter().fold(Types::ANY, |all, &id| all & self[id].types)
    }

    /// The schemas that these parts give to a member. None: nothing declares it.
    pub(super) fn member(&self, parts: &[Id], name: &str) -> Vec<Id> {
        let mut schemas = Vec::new();
        for &part in parts {
            let mut own =
                self[part].property(name).into_iter().chain(self.matching(part, name)).peekable();
            let others =
                if own.peek().is_none() { self[part].only("additionalProperties") } else { None };
            for id in own.chain(others) {
                add(&mut schemas, id);
            }
        }
        self.or_unevaluated(schemas, parts, "unevaluatedProperties")
    }

    /// The schemas that these parts give to a member that no name or pattern declares.
    pub(super) fn others(&self, parts: &[Id]) -> Vec<Id> {
        let schemas = parts.iter().filter_map(|&id| self[id].only("additionalProperties"));
        self.or_unevaluated(schemas.collect(), parts, "unevaluatedProperties")
    }

    /// The schemas that these parts give to an item.
    pub(super) fn item(&self, parts: &[Id], index: usize) -> Vec<Id> {
        let mut schemas = Vec::new();
        for &part in parts {
            if let Some(id) =
                self[part].under("prefixItems").nth(index).or_else(|| self[part].only("items"))
            {
                add(&mut schemas, id);
            }
        }
        self.or_unevaluated(schemas, parts, "unevaluatedItems")
    }

    fn or_unevaluated(&self, schemas: Vec<Id>, parts: &[Id], keyword: &str) -> Vec<Id> {
        if schemas.is_empty() {
            parts.iter().filter_map(|&id| self[id].only(keyword)).collect()
        } else {
            schemas
        }
    }

    /// The names under `properties`, each once.
    pub(super) fn names(&self, parts: &[Id]) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let all = parts.iter().flat_map(|&id| self[id].named("properties"));
        all.filter(|(name, id)| !self[*id].is_false() && seen.insert(name))
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// The names that are required whichever alternative is taken.
    pub(super) fn required(&self, id: Id) -> Vec<&str> {
        let direct = |id| self.certain(&[id]).into_iter().flat_map(|part| self[part].requires());
        let mut names: Vec<_> = direct(id).collect();
        for part in self.certain(&[id]) {
            for branches in ["anyOf", "oneOf"].map(|keyword| self[part].under(keyword)) {
                let first = branches.clone().take(1).flat_map(direct);
                names.extend(first.filter(|name| {
                    branches.clone().all(|other| direct(other).any(|n| n == *name))
                }));
            }
        }
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(*name));
        names
    }

    /// The schema's default, and the part that states it.
    pub(super) fn default(&self, id: Id) -> Option<(Id, &Json)> {
        let own = |part: Id| self[part].get("default").map(|value| (part, value));
        if self[id].composite { self.certain(&[id]).into_iter().find_map(own) } else { own(id) }
    }

    /// Whether the schema lets in members that it does not list.
    pub(super) fn admits_others(&self, id: Id) -> bool {
        let keywords = ["additionalProperties", "unevaluatedProperties", "patternProperties"];
        keywords
            .iter()
            .flat_map(|keyword| self[id].under(keyword))
            .any(|other| !self[other].is_false())
    }

    /// Whether an object with these parts refuses a member that none of them declares. A schema that
    /// says nothing of objects takes any value, and one that lists whole values has named them.
    pub(super) fn closes(&self, parts: &[Id]) -> bool {
        parts.iter().any(|&id| id == ROOT || self[id].describes_object())
            && parts
                .iter()
                .all(|&id| !self[id].options().is_some_and(|all| all.iter().any(is_object)))
    }
}

fn is_object(value: &Json) -> bool {
    matches!(value, Json::Object(_))
}

/// Whether it was new.
pub(super) fn add(set: &mut Vec<Id>, id: Id) -> bool {
    let new = !set.contains(&id);
    if new {
        set.push(id);
    }
    new
}
