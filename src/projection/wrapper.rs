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

/// The list and the member of the wrappers of Elasticsearch, Relay and FHIR. In any other item, a
/// member beside a record may be the item's own, as an order's total is beside its customer.
const STANDARD: [(&str, &str); 3] = [("hits", "_source"), ("edges", "node"), ("entry", "resource")];

fn is_standard(list: &[Selector], member: &[Selector]) -> bool {
    let names = |step: &[Selector], name| matches!(step, [Selector::Name(it)] if it == name);
    STANDARD.iter().any(|&(own_list, own)| names(list, own_list) && names(member, own))
}

/// Whether a path leads to the record of a standard wrapper.
pub(crate) fn is_wrapped(steps: &[Step]) -> bool {
    matches!(steps, [.., list, item, member]
        if !item.is_names_only() && is_standard(&list.selectors, &member.selectors))
}

impl Node {
    /// Marks the items here that are wrappers, and the records in them.
    pub(super) fn mark_wrappers(&mut self) {
        let is_only_step = self.children.len() == 1;
        for &index in &self.non_name_children {
            let item = &mut self.children[index];
            let is_record =
                |it: &Self| it.view.is_some() && is_standard(&self.selectors, &it.selectors);
            let record = match item.children.iter().position(is_record) {
                Some(position) => Some(&mut item.children[position]),
                None => item.only_record().filter(|_| is_only_step),
            };
            item.is_wrapper = record.map(|record| record.is_wrapped = true).is_some();
        }
    }

    /// The record that one chain of names leads to, if no path goes anywhere else from here.
    fn only_record(&mut self) -> Option<&mut Self> {
        let [child] = &mut self.children[..] else { return None };
        if self.selected.is_some() || !matches!(child.selectors[..], [Selector::Name(_)]) {
            return None;
        }
        if child.view.is_some() { Some(child) } else { child.only_record() }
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
