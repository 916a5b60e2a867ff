//! Returns a long list a page at a time, in one form for every upstream.
//!
//! The upstream's whole response is projected as usual. `token` reads what leads to its next response,
//! and `cut` takes one page out of the projected main list. `cursor` holds all the state between calls.

mod cursor;
mod cut;
mod key;
mod link;
mod rules;
mod token;

pub(crate) use cursor::Cursor;
pub(crate) use cut::PageRequest;
pub(crate) use key::CursorKey;
pub(crate) use rules::{MainList, Next, Page, PageField};
