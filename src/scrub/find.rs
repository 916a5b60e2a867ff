//! What a recognizer reports, and how its finds are replaced.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

/// How far a format alone shows what a number is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// It is a find if it has a label of its kind.
    Weak,
    /// It is a find if a word of its kind is near.
    Moderate,
    /// It is a find unless it has the label of something else.
    Strong,
    /// It is a find whatever surrounds it.
    Conclusive,
}

/// A part of a text that must not leave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Find<'a> {
    /// Byte offsets in the text.
    pub(crate) range: Range<usize>,
    /// What takes its place, such as `[phone]`.
    pub(crate) placeholder: &'a str,
}

/// Replaces `finds`, which must all come from `text`. Finds that overlap become one placeholder:
/// that of the first to start, and of those the longest.
pub(crate) fn replace<'t>(text: &'t str, finds: &mut [Find<'_>]) -> Cow<'t, str> {
    if finds.is_empty() {
        return Cow::Borrowed(text);
    }
    // Each recognizer appends in order, and the stable sort merges such runs in linear time.
    finds.sort_by_key(|find| (find.range.start, Reverse(find.range.end)));
    let mut scrubbed = String::with_capacity(text.len());
    let mut end = 0;
    for Find { range, placeholder } in finds {
        if range.start >= end {
            scrubbed.push_str(&text[end..range.start]);
            scrubbed.push_str(placeholder);
        }
        end = end.max(range.end);
    }
    scrubbed.push_str(&text[end..]);
    Cow::Owned(scrubbed)
}
