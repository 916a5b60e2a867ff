//! Compares two compiled catalogs. A change is widening unless it can be shown to be harmless.
//!
//! Each compiled struct is destructured without `..`, so a new field is a compile error until it is
//! compared or ignored with a reason. Most fields are flattened into [`settings`], where any
//! difference is widening unless a rule says otherwise.

mod callers;
mod change;
mod projection;
mod raw_document;
mod settings;
mod side;
mod target;
mod tool;
mod upstream;

use std::collections::BTreeSet;

#[cfg(feature = "cli")]
pub(crate) use change::quoted;
pub(crate) use change::{Change, ChangeEffect};
pub(crate) use side::DiffSide;

use self::change::{ChangeList, RedactFn};
use self::raw_document::RawDocument;
use super::{Catalog, Tool};
use crate::manifest::{Choice, Kind};

/// Whether `new` may expose more data or actions than `old`, or expose them to more callers.
pub(crate) fn widens(old: &Catalog, new: &Catalog) -> bool {
    let [old, new] = [old, new].map(DiffSide::resolved);
    changes(&old, &new, |_, _| None).iter().any(|change| change.effect == ChangeEffect::Widening)
}

/// Whether `new` can be made to send its upstream anything that `old` could not. The upstreams
/// themselves are not compared.
pub(crate) fn sends_more(old: &Tool, new: &Tool) -> bool {
    let mut changes = ChangeList::new(|_, _| None);
    target::compare([(old, RawDocument::NONE), (new, RawDocument::NONE)], &mut changes);
    changes.widens()
}

/// Returns the widening changes, then the breaking ones, then the rest.
pub(crate) fn changes(old: &DiffSide, new: &DiffSide, redact: RedactFn) -> Vec<Change> {
    let mut all = Vec::new();
    for &kind in Kind::VALUES {
        for name in BTreeSet::from_iter([old.names(kind), new.names(kind)].concat()) {
            let mut changes = ChangeList::new(redact);
            match kind {
                Kind::Upstream => upstream::compare([old, new], name, &mut changes),
                Kind::Tool => tool::compare([old, new], name, &mut changes),
                Kind::Identity => callers::identity([old, new], &mut changes),
                Kind::Agent => callers::agent([old, new], name, &mut changes),
                Kind::View | Kind::Policy | Kind::Test => {}
            }
            let origin = [new, old].into_iter().find_map(|side| side.raw(kind, name).origin());
            all.extend(changes.into_changes(kind, name, origin.cloned().unwrap_or_default()));
        }
    }
    all.sort_by_key(|change| change.effect);
    all
}
