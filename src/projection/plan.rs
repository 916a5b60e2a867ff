//! A projection's paths merged into one tree, with another for each view, so that one pass over a
//! response serves them all.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::error::{FieldIndex, ViewIndex};
use super::fields::{Field, View};
use super::linked::{Linked, LinkedView};
use super::node::{ChildPositions, Insertion, Node, bucket};
use super::path::{Filter, Query, Selector, Step};
use super::presence::Required;
use super::result_schema::SchemaCache;
use super::rows::RowRules;
use crate::grants::Grants;

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// The steps of `result.root`, which lead to the value that `root` is for.
    pub(super) start: Vec<Step>,
    pub(super) allows_null_root: bool,
    pub(super) root: Node,
    pub(super) views: Vec<ViewPlan>,
    node_count: usize,
    pub(super) required: Vec<Required>,
    /// Whether a mask or an unmet `requires` lies beside a path that passes members unnamed.
    pub(super) checks_masks: bool,
    /// Whether any node has a view or is hidden.
    pub(super) has_guards: bool,
    /// Whether any node has a `map`, `as: datetime` or `maxLength`.
    pub(super) shapes_values: bool,
    /// The fields that reach a record by names alone, and fail with `not_found` without it.
    pub(super) lookups: Vec<FieldIndex>,
    pub(super) schemas: SchemaCache,
}

#[derive(Debug)]
pub(super) struct ViewPlan {
    pub(super) index: ViewIndex,
    view: Arc<View>,
    pub(super) root: Node,
    /// Where the evidence for its conditions starts among the slots of `Presence`.
    pub(super) first_slot: usize,
    /// One bit for the [`bucket`] of each member of a record that a condition starts at.
    read_buckets: u64,
    /// Whether a filter in it mentions `$`, which must then stand for the record.
    pub(super) reads_root: bool,
}

impl ViewPlan {
    #[inline(always)]
    pub(super) fn rows(&self) -> &RowRules {
        &self.view.rows
    }

    /// Whether a condition may read a member whose name is in this bucket.
    #[inline(always)]
    pub(super) fn may_read(&self, bucket: usize) -> bool {
        self.read_buckets & (1 << bucket) != 0
    }

    /// The slots of its conditions' evidence.
    pub(super) fn slots(&self) -> Range<usize> {
        self.first_slot..self.first_slot + self.rows().conditions().count()
    }
}

impl Plan {
    /// `holds` says which `requires` and `unmaskFor` the plan's callers meet.
    pub(super) fn new(linked: &Linked, holds: &dyn Fn(&Grants) -> bool) -> Self {
        let start = linked.root.iter().flat_map(Query::steps).cloned().collect();
        let allows_null_root = linked.allows_null_root();
        let mut plan = Self { start, allows_null_root, ..Self::default() };
        plan.root = plan.tree(linked, linked.own_fields(), None, holds);
        let mut lists_of = HashMap::<_, Vec<_>>::new();
        for (field, path) in linked.all_fields() {
            if let Some(view) = field.view.as_ref().and_then(|view| linked.index_of(view)) {
                let mut steps = plan.start.iter().chain(path.steps()).rev();
                let list = steps.find(|step| step.is_names_only()).map(|it| it.selectors.clone());
                lists_of.entry(view).or_default().push(list.unwrap_or_default());
            }
        }
        for (index, LinkedView { view, first_field, .. }) in (0..).zip(&linked.views) {
            let lists = lists_of.get(&index).map_or(&[][..], Vec::as_slice);
            let root = plan.tree(linked, view.fields(), Some((*first_field, lists)), holds);
            let keys = || view.rows.conditions().map(|condition| condition.path.steps());
            let read_names = keys().filter_map(<[Step]>::first).flat_map(Step::names);
            let read_buckets = read_names.fold(0, |all, name| all | 1 << bucket(name.as_bytes()));
            let steps = view.fields().map(|(_, path)| path.steps()).chain(keys()).flatten();
            let reads_root = mentions_root(steps);
            let view = view.clone();
            plan.views.push(ViewPlan {
                index,
                view,
                root,
                first_slot: 0,
                read_buckets,
                reads_root,
            });
        }
        let mut next_slot = plan.required.len();
        for view in &mut plan.views {
            view.first_slot = next_slot;
            next_slot = view.slots().end;
        }
        plan
    }

    /// Merges one list of fields. If they are a view's, `in_view` has the number of the first, and the
    /// last name on each path to that view.
    fn tree<'a>(
        &mut self,
        linked: &Linked,
        fields: impl Iterator<Item = (&'a Field, &'a Query)>,
        in_view: Option<(FieldIndex, &[Vec<Selector>])>,
        holds: &dyn Fn(&Grants) -> bool,
    ) -> Node {
        let (first_in_view, lists) = in_view.unzip();
        let (mut root, mut positions) = (Node::root(), ChildPositions::default());
        let (mut conceals, mut passes_unnamed) = (false, false);
        for (index, (field, path)) in (first_in_view.unwrap_or(0)..).zip(fields) {
            let steps = path.steps();
            let mask = field.mask.filter(|_| !field.unmask_for.as_ref().is_some_and(holds));
            let is_hidden = !holds(&field.requires);
            let view = field.view.as_ref().and_then(|view| linked.index_of(view));
            let needs_main_list = first_in_view.is_none() && !field.optional;
            let is_lookup = needs_main_list && !is_hidden && linked.is_lookup(field, path);
            self.lookups.extend(is_lookup.then_some(index));
            self.has_guards |= is_hidden || view.is_some();
            self.shapes_values |= !field.shaping.is_empty();
            conceals |= mask.is_some() || is_hidden;
            passes_unnamed |= field.subtree || field.any_key;
            let insertion = Insertion {
                index,
                field,
                steps,
                mask,
                is_hidden,
                view,
                needs_main_list,
                is_lookup,
            };
            root.insert(&insertion, &mut positions, &mut self.required);
        }
        self.checks_masks |= conceals && passes_unnamed;
        match (lists, self.start.last()) {
            (Some(lists), _) => lists.iter().for_each(|list| root.mark_if_standard(list)),
            (None, Some(step)) => root.selectors.clone_from(&step.selectors),
            (None, None) => {}
        }
        root.index(&mut self.node_count);
        root
    }

    /// How many conditions the row rules of all views have.
    pub(super) fn conditions(&self) -> usize {
        self.views.last().map_or(0, |view| view.slots().end - self.required.len())
    }

    /// Whether `result.root` or some path names a matching member at this depth of the response.
    pub(super) fn names_from_top(&self, depth: usize, matches: &dyn Fn(&str) -> bool) -> bool {
        match self.start.get(depth) {
            Some(step) => step.names().any(matches),
            None => self.names_at(&self.root, depth - self.start.len(), matches),
        }
    }

    /// Whether a path names this member at this depth of the response, under a mask, an unmet
    /// `requires` or row rules.
    pub(super) fn guards_from_top(&self, depth: usize, name: &str) -> bool {
        let depth = depth.checked_sub(self.start.len());
        depth.is_some_and(|depth| self.guards_at(&self.root, depth, name, false))
    }

    fn guards_at(&self, node: &Node, depth: usize, name: &str, has_rows: bool) -> bool {
        let in_view = |view: &ViewPlan| {
            self.guards_at(&view.root, depth, name, has_rows || !view.rows().is_empty())
        };
        let is_named = |it: &Selector| matches!(it, Selector::Name(own) if own == name);
        node.view.is_some_and(|view| in_view(&self.views[view as usize]))
            || node.children.iter().any(|child| match depth.checked_sub(1) {
                None => {
                    (has_rows || child.masking.is_some()) && child.selectors.iter().any(is_named)
                }
                Some(depth) => self.guards_at(child, depth, name, has_rows),
            })
    }

    /// Whether some path names a matching member with its step at `depth`.
    fn names_at(&self, node: &Node, depth: usize, matches: &dyn Fn(&str) -> bool) -> bool {
        let is_match = |selector: &Selector| matches!(selector, Selector::Name(it) if matches(it));
        node.view.is_some_and(|view| self.names_at(&self.views[view as usize].root, depth, matches))
            || node.children.iter().any(|child| match depth.checked_sub(1) {
                None => child.selectors.iter().any(is_match),
                Some(depth) => self.names_at(child, depth, matches),
            })
    }
}

pub(crate) fn mentions_root<'a>(steps: impl IntoIterator<Item = &'a Step>) -> bool {
    let mut reads = steps.into_iter().flat_map(Step::filters).flat_map(Filter::reads);
    reads.any(|(from_root, steps)| from_root || mentions_root(steps))
}
