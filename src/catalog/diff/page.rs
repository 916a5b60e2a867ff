//! Compares two versions of a tool's `page`. A cursor and a total show values that no path names.

use super::change::{ChangeList, quoted};
use crate::catalog::Tool;
use crate::projection::{CursorKey, Next, Page};

const CODE: &str = "page-changed";

/// `old` is `None` for a new tool.
pub(super) fn compare(old: Option<&Tool>, new: &Tool, changes: &mut ChangeList) {
    let (before, after) = (old.and_then(|tool| tool.page.as_deref()), new.page.as_deref());
    match (before, after) {
        (None, None) => return,
        (None, Some(_)) if old.is_none() => {}
        (None, Some(_)) | (Some(_), None) => {
            let when = if after.is_some() { "now" } else { "no longer" };
            let message = format!("{when} returns its result as `data`, a page at a time");
            // Pages reach items that `result.maxBytes` or the upstream's first page kept out of reach.
            changes.widening(CODE, &message);
            changes.breaking(CODE, &message);
        }
        (Some(before), Some(after)) => {
            // `first` is compared as a part of `target`, and `list` follows from the projection.
            let Page { size, next: _, more, total, end_on_empty, first: _, list: _, is_encrypted } =
                after;
            if before.is_encrypted
                && !is_encrypted
                && after.next.as_ref().is_some_and(|it| *it != Next::Number)
            {
                changes.widening(CODE, "no longer encrypts the token in its cursor");
            }
            if *is_encrypted && !before.is_encrypted {
                let key = CursorKey::VARIABLE;
                changes.other(CODE, format!("now encrypts its cursor, so replicas need one {key}"));
            }
            if before.size != *size {
                changes.other(CODE, "has another `page.size`");
            }
            if (&before.more, before.end_on_empty) != (more, *end_on_empty) {
                changes.widening(CODE, "tells the upstream's last page in another way");
            }
            if before.next.is_some() && after.next.is_none() {
                changes.breaking(CODE, "no longer goes past the upstream's first page");
            }
            if before.total.is_some() && total.is_none() {
                changes.breaking(CODE, "no longer returns `total`");
            }
        }
    }
    let [before, after] = [before, after].map(|page| page.map(Page::sources).unwrap_or_default());
    for (name, source) in after.iter().filter(|it| !before.contains(it)) {
        changes.widening(CODE, format!("returns `{name}` from {}", quoted(source)));
    }
}
