//! Items that only wrap a record, as each of `$.edges[*]` wraps its `node`.
//!
//! A wrapper is left out with a hidden record. It would otherwise count the hidden records, and its
//! other members, such as a cursor or a search highlight, would quote them.

use std::ops::Range;

use super::error::FieldIndex;
use super::node::{Node, ValueOptions};
use super::pass::Pass;
use super::path::{Selector, Step};
use super::scan::End;

/// The member that holds the record in the wrappers of Elasticsearch, Typesense, Relay and FHIR, and the list that
/// they are in, if the member's name is too common to tell. In any other item, a member beside a record
/// may be the item's own, as an order's total is beside its customer.
const STANDARD: [(&str, Option<&str>); 4] = [
    ("_source", None),
    ("document", Some("hits")),
    ("node", Some("edges")),
    ("resource", Some("entry")),
];

fn names(step: &[Selector], name: &str) -> bool {
    matches!(step, [Selector::Name(own)] if own == name)
}

fn is_standard(list: &[Selector], member: &[Selector]) -> bool {
    STANDARD
        .iter()
        .any(|(own, within)| names(member, own) && within.is_none_or(|it| names(list, it)))
}

/// Whether a path to a view may lead through a standard wrapper.
pub(crate) fn is_wrapped(steps: &[Step]) -> bool {
    steps.iter().any(|step| STANDARD.iter().any(|(member, _)| names(&step.selectors, member)))
}

impl Node {
    /// Marks the items here that are wrappers. Call it before those items are indexed.
    pub(super) fn mark_wrappers(&mut self) {
        let is_only_step = self.children.len() == 1;
        for &index in &self.non_name_children {
            let item = &mut self.children[index];
            item.mark_if_standard(&self.selectors);
            item.is_wrapper |= is_only_step && item.mark_only_record();
        }
    }

    /// Marks an item of this list, if it is a standard wrapper.
    pub(super) fn mark_if_standard(&mut self, list: &[Selector]) {
        for member in self.children.iter_mut().filter(|it| is_standard(list, &it.selectors)) {
            self.is_wrapper |= member.mark_record();
        }
    }

    /// Marks the record here, or else the only one under it. Returns whether there is one.
    fn mark_record(&mut self) -> bool {
        let leads_to_record = self.is_record || self.mark_only_record();
        // Where `requires` hides the record, the pass stops at the first member that leads only to it.
        self.is_wrapped = leads_to_record && (self.is_record || !self.shows);
        leads_to_record
    }

    /// Marks the record that one chain of names leads to, if no path goes anywhere else from here.
    fn mark_only_record(&mut self) -> bool {
        let [child] = &mut self.children[..] else { return false };
        self.selected.is_none()
            && matches!(child.selectors[..], [Selector::Name(_)])
            && child.mark_record()
    }
}

impl Pass<'_> {
    /// Projects a wrapper, and takes it back if its record turns out to be hidden.
    #[inline(never)]
    pub(super) fn wrapper(
        &mut self,
        at: usize,
        nodes: Range<usize>,
        options: ValueOptions,
        selected: Option<FieldIndex>,
        depth: usize,
    ) -> End {
        let (output, leaves) =
            (self.out.mark(), self.trace.as_ref().map_or(0, |it| it.leaves.len()));
        let outer = std::mem::take(&mut self.has_hidden_wrapped);
        let end = self.project_checked(at, nodes, options, selected, depth);
        if std::mem::replace(&mut self.has_hidden_wrapped, outer) {
            self.out.undo(output);
            self.trace.iter_mut().for_each(|trace| trace.leaves.truncate(leaves));
        }
        end
    }
}
