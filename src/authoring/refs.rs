//! `$ref` within one JSON document: an API description, or a tool's `parameters`.

use std::collections::{HashMap, HashSet};

use crate::arguments::Pointers;
use crate::json::Json;

const MAX_HOPS: usize = 64;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Unresolved {
    #[error("`{0}` is in another file; bundle the description into one first")]
    Elsewhere(String),
    #[error("`{0}` leads to nothing")]
    Nowhere(String),
}

/// Tells one place in a document from another that reads the same.
pub(super) type Place = *const Json;

pub(super) struct Refs<'a> {
    pub(super) root: &'a Json,
    pointers: Pointers<'a>,
}

impl<'a> Refs<'a> {
    pub(super) fn new(root: &'a Json) -> Self {
        Self { root, pointers: Pointers::new(root) }
    }

    /// What a value's own `$ref` leads to, if it has one.
    pub(super) fn target(&self, value: &Json) -> Result<Option<&'a Json>, Unresolved> {
        let Some(address) = value.get("$ref").and_then(Json::as_str) else { return Ok(None) };
        let pointer =
            address.strip_prefix('#').ok_or_else(|| Unresolved::Elsewhere(address.into()))?;
        let found = self.pointers.resolve(pointer);
        found.map(Some).ok_or_else(|| Unresolved::Nowhere(address.into()))
    }

    /// The end of a chain of references.
    pub(super) fn follow(&self, mut value: &'a Json) -> Result<&'a Json, Unresolved> {
        for _ in 0..MAX_HOPS {
            let Some(target) = self.target(value)? else { return Ok(value) };
            value = target;
        }
        Err(Unresolved::Nowhere(value.get("$ref").map(Json::to_text).unwrap_or_default().into()))
    }

    /// The schemas, and all that they pull in through `$ref` and these keywords, each once.
    pub(super) fn parts(
        &self,
        schemas: &[&'a Json],
        through: &[&str],
    ) -> Result<Vec<&'a Json>, Unresolved> {
        let (mut parts, mut seen) = (Vec::new(), HashSet::<Place>::new());
        let mut waiting: Vec<_> = schemas.iter().rev().copied().collect();
        while let Some(schema) = waiting.pop() {
            if seen.insert(schema) {
                parts.push(schema);
                let listed = through.iter().filter_map(|keyword| schema.get(keyword));
                waiting.extend(listed.flat_map(Json::items).rev());
                waiting.extend(self.target(schema)?);
            }
        }
        Ok(parts)
    }
}

/// What these parts give one keyword.
pub(super) fn values<'a>(parts: &[&'a Json], keyword: &str) -> Vec<&'a Json> {
    parts.iter().filter_map(|part| part.get(keyword)).collect()
}

/// Each name under `properties`, in the order written, with the schemas that these parts give it.
pub(super) fn properties<'a>(parts: &[&'a Json]) -> Vec<(&'a str, Vec<&'a Json>)> {
    let (mut all, mut places) = (Vec::<(&str, Vec<_>)>::new(), HashMap::new());
    for (name, schema) in values(parts, "properties").into_iter().flat_map(Json::members) {
        let place = *places.entry(name).or_insert_with(|| {
            all.push((name, Vec::new()));
            all.len() - 1
        });
        all[place].1.push(schema);
    }
    all
}

pub(super) fn required<'a>(parts: &[&'a Json]) -> HashSet<&'a str> {
    values(parts, "required").into_iter().flat_map(Json::items).filter_map(Json::as_str).collect()
}

/// A list's items, or else the value alone.
pub(super) fn one_or_many(value: &Json) -> &[Json] {
    if let Json::List(items) = value { items } else { std::slice::from_ref(value) }
}

/// Whether a schema's keywords say that it is an object, and nothing of its members.
pub(super) fn is_free_form(keywords: &[(String, Json)]) -> bool {
    let describes = |(name, _): &(String, Json)| {
        matches!(
            name.as_str(),
            "properties"
                | "patternProperties"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "$ref"
                | "allOf"
                | "anyOf"
                | "oneOf"
        )
    };
    keywords.iter().any(|(name, kind)| name == "type" && kind.to_text().contains("object"))
        && !keywords.iter().any(describes)
}
