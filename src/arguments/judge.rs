//! Keeps the validating of parts of the arguments in proportion to their size.
//!
//! Choosing an alternative or finding a fault validates a value again at each level that encloses it,
//! and mending under one alternative after another would be exponential in the nesting. A schema that
//! is not recursive stays within the allowance; a recursive one can pass it only with a value that is
//! both large and deep.

use std::cell::Cell;

use crate::json::Json;
use crate::schema::{Graph, Id};

/// How many times the arguments may be gone over, and how many more for each branch in the schema.
const ROUNDS: usize = 12;
const ROUNDS_PER_BRANCH: usize = 3;
/// Lets small arguments nest as deep as they like.
const SPARE_BYTES: usize = 256 * 1024;

pub(super) struct Judge<'a> {
    pub(super) graph: &'a Graph,
    /// In bytes of JSON.
    allowance: Cell<usize>,
}

impl<'a> Judge<'a> {
    /// `size` is the length of the arguments' text.
    pub(super) fn new(graph: &'a Graph, size: usize) -> Self {
        let rounds = ROUNDS + ROUNDS_PER_BRANCH * graph.branches;
        Self {
            graph,
            allowance: Cell::new(size.saturating_mul(rounds).saturating_add(SPARE_BYTES)),
        }
    }

    /// False for every object and list once the allowance is spent.
    pub(super) fn accepts(&self, id: Id, value: &Json) -> bool {
        (!value.is_container() || self.spend(value)) && self.graph.accepts(id, value)
    }

    /// Whether the value may be gone over once more.
    pub(super) fn spend(&self, value: &Json) -> bool {
        if !self.is_spent() {
            self.allowance.set(self.allowance.get().saturating_sub(weight(value)));
        }
        !self.is_spent()
    }

    pub(super) fn is_spent(&self) -> bool {
        self.allowance.get() == 0
    }

    /// The schemas that `if` and `dependentSchemas` bring in for this value.
    pub(super) fn consequences(&self, id: Id, value: &Json) -> Vec<Id> {
        let node = &self.graph[id];
        let triggered =
            node.named("dependentSchemas").iter().filter(|(name, _)| value.get(name).is_some());
        let mut schemas: Vec<_> = triggered.map(|(_, schema)| *schema).collect();
        match node.only("if") {
            Some(test) if self.accepts(test, value) => {
                schemas.extend(node.under("then").chain([test]))
            }
            Some(_) => schemas.extend(node.only("else")),
            None => {}
        }
        schemas
    }
}

/// Roughly the length of the value's text.
fn weight(value: &Json) -> usize {
    1 + match value {
        Json::Number(text) | Json::String(text) => text.len(),
        Json::List(items) => items.iter().map(weight).sum(),
        Json::Object(members) => {
            members.iter().map(|(name, member)| name.len() + weight(member)).sum()
        }
        _ => 0,
    }
}
