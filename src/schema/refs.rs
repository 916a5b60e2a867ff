//! `$ref` within one JSON document: an API description, or a tool's schema.

use std::collections::HashSet;

use crate::arguments::Pointers;
use crate::json::Json;

const MAX_HOPS: usize = 64;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum RefError {
    #[error("`{0}` is in another file; bundle the description into one first")]
    Elsewhere(String),
    #[error("`{0}` leads to nothing")]
    Nowhere(String),
}

/// Tells one place in a document from another that reads the same.
pub(crate) type Address = *const Json;

pub(crate) struct OpenApiDocument<'a> {
    pub(crate) root: &'a Json,
    pointers: Pointers<'a>,
}

impl<'a> OpenApiDocument<'a> {
    pub(crate) fn new(root: &'a Json) -> Self {
        Self { root, pointers: Pointers::new(root) }
    }

    /// What a value's own `$ref` leads to, if it has one.
    pub(crate) fn target(&self, value: &Json) -> Result<Option<&'a Json>, RefError> {
        let Some(address) = value.get("$ref").and_then(Json::as_str) else { return Ok(None) };
        let pointer =
            address.strip_prefix('#').ok_or_else(|| RefError::Elsewhere(address.into()))?;
        let found = self.pointers.resolve(pointer);
        found.map(Some).ok_or_else(|| RefError::Nowhere(address.into()))
    }

    /// The end of a chain of references.
    pub(crate) fn follow(&self, mut value: &'a Json) -> Result<&'a Json, RefError> {
        for _ in 0..MAX_HOPS {
            let Some(target) = self.target(value)? else { return Ok(value) };
            value = target;
        }
        Err(RefError::Nowhere(value.get("$ref").map(Json::to_text).unwrap_or_default().into()))
    }

    /// The schemas, and all that they pull in through `$ref` and these keywords, each once.
    pub(crate) fn parts(
        &self,
        schemas: &[&'a Json],
        through: &[&str],
    ) -> Result<Vec<&'a Json>, RefError> {
        let (mut parts, mut seen) = (Vec::new(), HashSet::<Address>::new());
        let mut waiting: Vec<_> = schemas.iter().rev().copied().collect();
        while let Some(schema) = waiting.pop() {
            if seen.insert(schema) {
                parts.push(schema);
                let listed = through.iter().filter_map(|keyword| schema.get(keyword));
                waiting.extend(listed.flat_map(Json::one_or_many).rev());
                waiting.extend(self.target(schema)?);
            }
        }
        Ok(parts)
    }
}

/// Whether a flag is true, with or without quotes.
pub(crate) fn is_set(value: &Json, key: &str) -> bool {
    let is_true = |text: &str| matches!(text, "true" | "yes" | "on" | "1");
    value.get(key).is_some_and(|flag| is_true(&flag.to_text().to_ascii_lowercase()))
}

/// Groups values by their names, in the order in which each name first appears.
pub(crate) fn group_by_name<'a, T>(
    named: impl Iterator<Item = &'a (String, T)>,
) -> Vec<(&'a str, Vec<&'a T>)> {
    let (mut groups, mut indexes) = (Vec::new(), std::collections::HashMap::new());
    for (name, value) in named {
        let index = *indexes.entry(name).or_insert_with(|| {
            groups.push((name.as_str(), Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(value);
    }
    groups
}
