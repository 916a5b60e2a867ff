//! What a schema says of one place in a value, through `$ref`, `allOf` and alternatives.

use std::collections::{BTreeSet, HashSet};

use super::outline::{Id, Node, Outline};
use crate::arguments::Types;
use crate::catalog::LockedTool;
use crate::json::Json;

/// A value that fits any of some subschemas. With none, nothing is known of it.
#[derive(Clone)]
pub(crate) struct Shape<'a> {
    outline: &'a Outline,
    ids: Vec<Id>,
}

pub(crate) enum Member<'a> {
    Listed(Shape<'a>),
    /// The object lists no members, or admits others.
    Admitted(Shape<'a>),
    Absent,
}

impl<'a> Shape<'a> {
    pub(super) fn new(outline: &'a Outline, ids: Vec<Id>) -> Self {
        Self { outline, ids }
    }

    /// Equal for the same place in the same schema, which is how recursion is noticed.
    pub(crate) fn ids(&self) -> &[Id] {
        &self.ids
    }

    pub(crate) fn types(&self) -> Types {
        self.own().map(|node| node.types).reduce(|a, b| a | b).unwrap_or(Types::ANY)
    }

    /// Its types but for null, unless that is all there is.
    pub(crate) fn solid_types(&self) -> Types {
        Some(self.types().without(Types::NULL)).filter(|&t| t != Types::NONE).unwrap_or(Types::NULL)
    }

    /// One of these shapes.
    pub(super) fn any_of(&self, shapes: &[Self]) -> Self {
        let is_known = shapes.iter().all(|shape| !shape.ids.is_empty());
        self.to(shapes.iter().filter(|_| is_known).flat_map(|shape| &shape.ids))
    }

    pub(crate) fn member(&self, name: &str) -> Member<'a> {
        let nodes = self.all();
        let listed = self.to(nodes.iter().filter_map(|node| node.properties.get(name)));
        if !listed.ids.is_empty() {
            return Member::Listed(listed);
        }
        match self.others() {
            Some(others) => Member::Admitted(others),
            None => Member::Absent,
        }
    }

    /// The members that it does not list, if it can have any.
    pub(crate) fn others(&self) -> Option<Self> {
        let others = self.to(self.all().iter().flat_map(|node| &node.others));
        (!others.ids.is_empty() || !self.lists_members()).then_some(others)
    }

    pub(crate) fn names(&self) -> BTreeSet<&'a str> {
        self.all().iter().flat_map(|node| node.properties.keys()).map(String::as_str).collect()
    }

    /// Each listed member, by name.
    pub(crate) fn members(&self) -> Vec<(&'a str, Self)> {
        let nodes = self.all();
        let mut all: Vec<_> = nodes.iter().flat_map(|node| &node.properties).collect();
        all.sort();
        let same = all.chunk_by(|a, b| a.0 == b.0);
        same.map(|same| (same[0].0.as_str(), self.to(same.iter().map(|(_, id)| *id)))).collect()
    }

    pub(crate) fn items(&self) -> Self {
        self.to(self.all().iter().flat_map(|node| &node.items))
    }

    /// The members that it needs whichever alternative is meant.
    pub(crate) fn required(&self) -> BTreeSet<&'a str> {
        let only_object = |choice: &[Id]| {
            let is_object = |id: &&Id| self.outline.nodes[**id].types.overlaps(Types::OBJECT);
            let objects: Vec<_> = choice.iter().filter(is_object).copied().collect();
            if objects.len() == 1 { objects } else { Vec::new() }
        };
        let certain = Self::new(self.outline, only_object(&self.ids)).reach(only_object);
        certain.iter().flat_map(|node| &node.required).map(String::as_str).collect()
    }

    pub(crate) fn has_default(&self) -> bool {
        self.reach(|_| Vec::new()).iter().any(|node| node.has_default)
    }

    /// The values that it is limited to, if it is.
    pub(super) fn options(&self) -> Option<Vec<&'a Json>> {
        self.lists_values().then(|| self.all().iter().flat_map(|node| &node.options).collect())
    }

    pub(super) fn lists_members(&self) -> bool {
        self.holds_for(Types::OBJECT, |node| node.lists_members)
    }

    pub(super) fn lists_values(&self) -> bool {
        self.holds_for(Types::ANY.without(Types::NULL), |node| node.lists_values)
    }

    /// Whether some alternatives are of these types, and it holds for all of those.
    fn holds_for(&self, types: Types, holds: impl Fn(&Node) -> bool) -> bool {
        let mut nodes = self.own().filter(|node| node.types.overlaps(types)).peekable();
        nodes.peek().is_some() && nodes.all(holds)
    }

    fn own(&self) -> impl Iterator<Item = &'a Node> {
        self.ids.iter().map(|&id| &self.outline.nodes[id])
    }

    fn all(&self) -> Vec<&'a Node> {
        self.reach(<[Id]>::to_vec)
    }

    /// Its subschemas, their parts, and those of their alternatives that `choose` gives.
    fn reach(&self, choose: impl Fn(&[Id]) -> Vec<Id>) -> Vec<&'a Node> {
        let (mut nodes, mut waiting, mut seen) = (Vec::new(), self.ids.clone(), HashSet::new());
        while let Some(id) = waiting.pop() {
            if seen.insert(id) {
                let node = &self.outline.nodes[id];
                waiting.extend(&node.parts);
                waiting.extend(node.choices.iter().flat_map(|choice| choose(choice)));
                nodes.push(node);
            }
        }
        nodes
    }

    fn to<'i>(&self, ids: impl Iterator<Item = &'i Id>) -> Self {
        let mut ids: Vec<_> = ids.copied().collect();
        ids.sort_unstable();
        ids.dedup();
        Self::new(self.outline, ids)
    }
}

impl LockedTool {
    pub(crate) fn input(&self) -> Shape<'_> {
        let schema = self.input_schema.as_ref().unwrap_or(&Json::Bool(true));
        self.outlines[0].get_or_init(|| Outline::of(schema)).root()
    }

    pub(crate) fn output(&self) -> Option<Shape<'_>> {
        let schema = self.output_schema.as_ref()?;
        Some(self.outlines[1].get_or_init(|| Outline::of(schema)).root())
    }
}

/// Looks at a schema that no lock holds.
pub(super) fn with_shape<T>(schema: &Json, look: impl FnOnce(Shape) -> T) -> T {
    look(Outline::of(schema).root())
}
