//! `$ref` within one JSON document: an API description, or a tool's `parameters`.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;

use crate::arguments::pointer_steps;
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
    /// The members of each object that a pointer has passed through: there may be thousands.
    indexes: RefCell<HashMap<Place, HashMap<&'a str, &'a Json>>>,
}

impl<'a> Refs<'a> {
    pub(super) fn new(root: &'a Json) -> Self {
        Self { root, indexes: RefCell::default() }
    }

    /// What a value's own `$ref` leads to, if it has one.
    pub(super) fn target(&self, value: &Json) -> Result<Option<&'a Json>, Unresolved> {
        let Some(address) = value.get("$ref").and_then(Json::as_str) else { return Ok(None) };
        let pointer =
            address.strip_prefix('#').ok_or_else(|| Unresolved::Elsewhere(address.into()))?;
        let pointer = percent_decode_str(pointer).decode_utf8_lossy();
        let start = (pointer.is_empty() || pointer.starts_with('/')).then_some(self.root);
        let step = |at, name: String| self.step(at, &name);
        let found = start.and_then(|root| pointer_steps(&pointer).try_fold(root, step));
        found.map(Some).ok_or_else(|| Unresolved::Nowhere(address.into()))
    }

    fn step(&self, at: &'a Json, name: &str) -> Option<&'a Json> {
        if let Json::List(items) = at {
            return items.get(name.parse::<usize>().ok()?);
        }
        let mut indexes = self.indexes.borrow_mut();
        let index = || at.members().iter().map(|(name, value)| (name.as_str(), value)).collect();
        indexes.entry(at).or_insert_with(index).get(name).copied()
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
