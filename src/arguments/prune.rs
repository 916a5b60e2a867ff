//! Removes from a drafted schema what `validate` would report. A tool's `parameters` are checked more
//! strictly than most upstreams' schemas are, and the upstream still enforces what is removed.

use std::cmp::Reverse;

use super::Parameters;
use crate::json::Json;
use crate::schema::{SchemaError, remove};

/// Removing one keyword can expose another error, such as a required name that is no longer declared.
const MAX_ROUNDS: usize = 16;

impl Parameters {
    /// Removes each offending keyword whose path `may_remove` allows, and returns the errors that it had.
    pub(crate) fn prune(
        schema: &mut Json,
        may_remove: impl Fn(&[String]) -> bool,
    ) -> Vec<SchemaError> {
        let mut removed = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let mut errors = Self::compile(Some(schema))
                .map_or_else(|errors| errors, |compiled| compiled.unknown_formats().collect());
            // Remove the later items of a list first, so that the indexes of the others stay right.
            errors.sort_by_cached_key(|error| {
                Reverse(
                    error.path.iter().map(|step| (step.len(), step.clone())).collect::<Vec<_>>(),
                )
            });
            errors.dedup_by(|a, b| a.path == b.path);
            errors.retain(|error| may_remove(&error.path) && remove(schema, &error.path));
            if errors.is_empty() {
                break;
            }
            removed.append(&mut errors);
        }
        removed
    }
}
