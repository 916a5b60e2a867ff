//! Lines up two lists of fields, so that their paths can be compared.
//!
//! Where both sides have a view at the same depth, the two views become a pair of their own, which
//! is what ends recursion. Any other view that overlaps a path of the other side is replaced by its
//! entries, so that moving fields into a view changes nothing.

use crate::catalog::access::Entry;
use crate::projection::mentions_root;
use crate::projection::walker::FieldList;

/// A view that recurs beside a `subtree`, or out of step with another, could be replaced for ever.
const MAX_ROUNDS: usize = 16;
const MAX_LIFTED_ENTRIES: usize = 4096;

pub(super) struct Alignment<'a> {
    pub(super) entries: [Vec<Entry<'a>>; 2],
    /// The path of a view that could not be lined up with the other side.
    pub(super) failure: Option<String>,
}

impl<'a> Alignment<'a> {
    pub(super) fn new(old: Option<FieldList<'a>>, new: FieldList<'a>) -> Self {
        let mut entries = [old.map(Entry::all).unwrap_or_default(), Entry::all(new)];
        let mut budget = MAX_LIFTED_ENTRIES;
        for round in 0.. {
            let misplaced = [0, 1].map(|side| {
                Vec::from_iter(entries[side].iter().map(|it| is_misplaced(it, &entries[1 - side])))
            });
            if !misplaced.iter().any(|side| side.contains(&true)) {
                break;
            }
            let mut next = [Vec::new(), Vec::new()];
            for side in [0, 1] {
                for (entry, &is_misplaced) in entries[side].iter().zip(&misplaced[side]) {
                    if !is_misplaced {
                        next[side].push(entry.clone());
                        continue;
                    }
                    let lifted = entry.lifted();
                    // In a view's filter, `$` is the record, so the path cannot be moved.
                    let depth = entry.steps.len();
                    let is_bound =
                        depth > 0 && lifted.iter().any(|it| mentions_root(&it.steps[depth..]));
                    if is_bound || round == MAX_ROUNDS || lifted.len() > budget {
                        let failure = Some(entry.path());
                        return Self { entries, failure };
                    }
                    budget -= lifted.len();
                    next[side].extend(lifted);
                }
            }
            entries = next;
        }
        Self { entries, failure: None }
    }

    /// Each new entry that has a view, with each old entry that has one for the same records.
    pub(super) fn views(&self) -> Vec<(Option<&Entry<'a>>, &Entry<'a>)> {
        let [old, new] = self
            .entries
            .each_ref()
            .map(|side| Vec::from_iter(side.iter().filter(|entry| entry.field.view.is_some())));
        let mut pairs = Vec::new();
        for entry in new {
            let is_twin =
                |it: &&&Entry| it.steps.len() == entry.steps.len() && it.overlaps(&entry.steps);
            let count = pairs.len();
            pairs.extend(old.iter().filter(is_twin).map(|twin| (Some(*twin), entry)));
            if pairs.len() == count {
                pairs.push((None, entry));
            }
        }
        pairs
    }
}

/// Whether an entry has a view where the other side has plain paths, or a view further down.
fn is_misplaced(entry: &Entry, others: &[Entry]) -> bool {
    let differs =
        |other: &Entry| other.field.view.is_none() || other.steps.len() > entry.steps.len();
    entry.field.view.is_some()
        && others.iter().any(|other| differs(other) && other.overlaps(&entry.steps))
}
