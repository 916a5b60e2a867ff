//! Infers each subschema's types from its parts, and finds references that loop without entering a value.

use super::error::SchemaError;
use super::graph::{Graph, Id, TypeSummary};
use super::types::Types;

/// The longest chain of references and alternatives that is followed.
const MAX_CHAIN: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    New,
    Open,
    Done,
}

impl Graph {
    /// Returns the first loop or overlong chain. It infers the other types all the same, because a
    /// lenient reader ignores the error.
    pub(super) fn infer_types(&mut self) -> Option<SchemaError> {
        for id in self.ids() {
            (self.nodes[id].types, self.nodes[id].summary) = self.own_types(id);
        }
        let mut progress = vec![Progress::New; self.nodes.len()];
        self.ids().map(|id| self.infer(id, &mut progress, 0)).fold(None, Option::or)
    }

    fn own_types(&self, id: Id) -> (Types, TypeSummary) {
        let node = &self[id];
        let named = node.get("type").map(Types::written);
        let listed = node.options().map(Types::of_all);
        let has_properties = node.under("properties").any(|id| !self[id].is_false());
        let mut closing_keywords =
            node.under("additionalProperties").chain(node.under("unevaluatedProperties"));
        let lists_members = has_properties || closing_keywords.any(|id| self[id].is_false());
        let lists_values = listed.is_some_and(|types| types != Types::NONE);
        let most = if node.is_false() { Types::NONE } else { Types::ANY };
        let likely = named.into_iter().chain(listed).find(|&types| types != Types::NONE);
        let types = likely.unwrap_or(if has_properties { Types::OBJECT } else { most });
        let allowed = named.unwrap_or(most) & listed.unwrap_or(most);
        (allowed, TypeSummary { types, lists_members, lists_values })
    }

    fn infer(&mut self, id: Id, progress: &mut [Progress], depth: usize) -> Option<SchemaError> {
        let error = |message: &str| SchemaError::new(&self[id].path, &[], message);
        match progress[id] {
            Progress::Done => return None,
            Progress::Open => {
                let error = error("this schema is defined as itself, through `$ref`");
                let fix = "a schema may refer to itself only from under `properties` or `items`";
                return Some(error.fix(fix));
            }
            Progress::New if depth > MAX_CHAIN => {
                return Some(error("this ends a chain of more than 64 references"));
            }
            Progress::New => progress[id] = Progress::Open,
        }
        let parts = Vec::from_iter(self[id].in_place().chain(self[id].under("not")));
        let errors = parts.into_iter().map(|part| self.infer(part, progress, depth + 1));
        let first_error = errors.fold(None, Option::or);
        progress[id] = Progress::Done;
        self.nodes[id].composite = self[id].in_place().count() > 0;
        // A conjunct acts as a choice with one branch.
        let conjuncts = self[id].conjuncts().map(|part| vec![part]);
        for branches in Vec::from_iter(conjuncts.chain(self[id].choices().map(Vec::from_iter))) {
            let (types, summary) = (self.types(&branches), self.summarize(&branches));
            let node = &mut self.nodes[id];
            node.types = node.types & types;
            node.summary.types = node.summary.types & summary.types;
            node.summary.lists_members |= summary.lists_members;
            node.summary.lists_values |= summary.lists_values;
        }
        first_error
    }

    /// Summarizes a value that fits any one of these schemas. With no schema, nothing is known.
    pub(super) fn summarize(&self, branches: &[Id]) -> TypeSummary {
        let all = || branches.iter().map(|&id| self[id].summary);
        let holds_for = |types: Types, holds: fn(TypeSummary) -> bool| {
            let mut relevant = all().filter(|summary| summary.types.overlaps(types)).peekable();
            relevant.peek().is_some() && relevant.all(holds)
        };
        TypeSummary {
            types: all().map(|summary| summary.types).reduce(|a, b| a | b).unwrap_or(Types::ANY),
            lists_members: holds_for(Types::OBJECT, |summary| summary.lists_members),
            lists_values: holds_for(Types::ANY.without(Types::NULL), |it| it.lists_values),
        }
    }
}
