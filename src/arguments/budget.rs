//! Keeps the work of validation in proportion to the size of the arguments.
//!
//! Choosing an alternative or locating an error validates a value again at each enclosing level, and
//! trying coercion under every alternative would be exponential in the nesting. Only a large, deep value
//! under a recursive schema can exhaust the budget.

use std::cell::Cell;

use crate::json::Json;
use crate::schema::{Graph, Id};

/// How many passes over the arguments are allowed, and how many more for each branch in the schema.
const ROUNDS: usize = 12;
const ROUNDS_PER_BRANCH: usize = 3;
/// This lets small arguments nest to any depth.
const SPARE_BYTES: usize = 256 * 1024;

pub(super) struct ValidationBudget<'a> {
    pub(super) graph: &'a Graph,
    /// How many more bytes of JSON may be validated.
    allowance: Cell<usize>,
}

impl<'a> ValidationBudget<'a> {
    /// `size` is the length of the arguments' text.
    pub(super) fn new(graph: &'a Graph, size: usize) -> Self {
        let rounds = ROUNDS + ROUNDS_PER_BRANCH * graph.branches;
        Self {
            graph,
            allowance: Cell::new(size.saturating_mul(rounds).saturating_add(SPARE_BYTES)),
        }
    }

    /// Validates a value. Every object and list is refused once the budget is spent.
    pub(super) fn accepts(&self, id: Id, value: &Json) -> bool {
        (!value.is_container() || self.spend(value)) && self.graph.accepts(id, value)
    }

    /// Charges one pass over the value, and returns whether the budget covered it.
    pub(super) fn spend(&self, value: &Json) -> bool {
        if !self.is_spent() {
            self.allowance.set(self.allowance.get().saturating_sub(approximate_size(value)));
        }
        !self.is_spent()
    }

    pub(super) fn is_spent(&self) -> bool {
        self.allowance.get() == 0
    }

    /// Returns the schemas that `if` and `dependentSchemas` apply to this value.
    pub(super) fn conditional_schemas(&self, id: Id, value: &Json) -> Vec<Id> {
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

/// Estimates the length of the value's JSON text.
fn approximate_size(value: &Json) -> usize {
    1 + match value {
        Json::Number(text) | Json::String(text) => text.len(),
        Json::List(items) => items.iter().map(approximate_size).sum(),
        Json::Object(members) => {
            members.iter().map(|(name, member)| name.len() + approximate_size(member)).sum()
        }
        _ => 0,
    }
}
