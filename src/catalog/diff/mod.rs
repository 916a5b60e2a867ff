//! Compares two compiled catalogs. A change is widening unless it can be shown to be harmless.

use super::{Catalog, Tool};

/// Whether `new` may let more be seen or done than `old`, or by more callers.
pub(crate) fn widens(old: &Catalog, new: &Catalog) -> bool {
    old.revision != new.revision
}

/// Whether `new` can be made to send anything that `old` could not.
pub(crate) fn sends_more(old: &Tool, new: &Tool) -> bool {
    (&old.target, &old.scope) != (&new.target, &new.scope)
        || old.parameters.schema() != new.parameters.schema()
}
