//! Cuts one page out of a projected response, and wraps it as `{"data": …, "next": …, "total": …}`.

use std::cell::Cell;
use std::ops::Range;

use http::{HeaderName, HeaderValue};

use super::cursor::Cursor;
use super::rules::Page;
use super::token::PageReader;
use crate::error::{Error, ErrorCode};
use crate::projection::index::StopIndex;
use crate::projection::path::Evaluator;
use crate::projection::policy::Policies;
use crate::projection::projected::{DATA_KEY, NEXT_KEY};
use crate::projection::raw::RawTree;
use crate::projection::scan::Scanner;

/// The page that one call asks for, with the headers of the response that holds it.
#[derive(Clone, Copy)]
pub(crate) struct PageRequest<'a> {
    pub(crate) page: &'a Page,
    pub(crate) cursor: &'a Cursor,
    pub(crate) headers: &'a [(HeaderName, HeaderValue)],
    /// Is set if the page is empty and reads as the last, but the upstream offers another.
    pub(crate) look_ahead: &'a Cell<Option<Cursor>>,
}

/// Where the parts of a projected main list are. The projector writes no spaces, so any run of items
/// is one range of bytes.
#[derive(Default)]
struct ListBytes {
    /// The text between its brackets.
    inside: Range<usize>,
    /// The start of the first item to return.
    start: usize,
    /// The end of each item that the page's `size` allows.
    ends: Vec<usize>,
}

impl<'a> PageRequest<'a> {
    /// `evaluator` reads the upstream's response, and `projected` is all that the caller may see of it.
    pub(in crate::projection) fn cut(
        self,
        evaluator: &Evaluator<'a, 'a, RawTree<'a>>,
        policies: Policies<'a>,
        projected: &[u8],
        max_bytes: usize,
    ) -> Result<Vec<u8>, Error> {
        let Self { page, cursor, headers, look_ahead } = self;
        let reader = PageReader { page, evaluator, headers, policies };
        let offset = cursor.offset as usize;
        let ListBytes { inside, start, ends } =
            ListBytes::find(Scanner::indexed(projected, &StopIndex::new(projected)), page, offset);
        // This is read on every call, so that a response that repeats gives no item twice.
        let following = reader.following(cursor, &projected[inside.clone()], look_ahead)?;
        let total = page.total.as_ref().map(|location| match reader.total(location) {
            Some(total) => format!(r#","total":{total}"#),
            None => r#","total":null"#.into(),
        });
        let tail = |next: Option<&Cursor>| {
            let next = next.map_or("null".into(), |cursor| format!(r#""{}""#, cursor.encode()));
            format!("{NEXT_KEY}{next}{}}}", total.as_deref().unwrap_or_default())
        };

        let around = DATA_KEY.len() + projected.len() - inside.len();
        let fits = |end: usize, tail: &str| around + (end - start) + tail.len() <= max_bytes;
        let (last, last_tail) = (ends.last().copied().unwrap_or(start), tail(following.as_ref()));
        let (end, tail) = if last == inside.end && fits(last, &last_tail) {
            (last, last_tail)
        } else {
            let sample = tail(Some(cursor));
            let count = ends.partition_point(|&end| end < inside.end && fits(end, &sample));
            let end = *ends[..count].last().ok_or_else(|| too_large(max_bytes))?;
            (end, tail(Some(&cursor.at(offset + count))))
        };
        let (before, after) = (&projected[..inside.start], &projected[inside.end..]);
        Ok([DATA_KEY.as_bytes(), before, &projected[start..end], after, tail.as_bytes()].concat())
    }
}

impl ListBytes {
    /// A list that is missing or null has no items. The members of a map count as its items.
    fn find(json: Scanner<'_>, page: &Page, offset: usize) -> Self {
        let list = page.list.in_result.iter().try_fold(0, |at, name| json.first_member(at, name));
        let Some(open) = list.filter(|&at| json.is_container(at)) else { return Self::default() };
        let size = page.size.map_or(usize::MAX, |size| size.get() as usize);
        let (mut start, mut ends, mut index) = (open + 1, Vec::new(), 0);
        let mut note = |value| {
            let end = json.skip(value, 0)?;
            if index < offset {
                start = end + 1;
            } else if ends.len() < size {
                ends.push(end);
            }
            index += 1;
            Ok(end)
        };
        let end = match json.byte(open) {
            b'[' => json.items(open, note),
            _ => json.members(open, |_, value| note(value)),
        };
        // The projector has checked the depth of what it wrote, so it can always be read again.
        let close = end.expect("a projected list is valid JSON") - 1;
        Self { inside: open + 1..close, start: start.min(close), ends }
    }
}

fn too_large(max_bytes: usize) -> Error {
    let message = format!("a page of even one item is over {max_bytes} bytes");
    let advice = format!("{message}; raise `result.maxBytes`, or give long texts a `maxLength`");
    Error::new(ErrorCode::ResultTooLarge, message).logged_as(advice)
}
