//! A Tool's `page`, as it is written.

use std::num::NonZeroU32;

use schemars::{Schema, json_schema};

use super::decode::{Decode, FieldLabel};
use super::{ConditionDoc, Node, Report, Setting};

choice!(CounterDoc { "number" Number, "offset" Offset, });

mapping! {
    /// How the main list is returned a page at a time. The tool gains a `cursor` argument, and returns {data, next}.
    PageDoc {
        /// The most items that one call returns. Default: all of the upstream's page.
        optional "size" size: Setting<NonZeroU32>,
        /// Where the next ${page.token} comes from: a `link`, `path` or `header`, or the word `number` or `offset`. Left out: the upstream returns everything at once.
        optional "next" next: NextDoc,
        /// Unless this holds, the upstream has no further page.
        optional "more" more: ConditionDoc,
        /// Where the number of all items is: a `path` or a `header`.
        optional "total" total: TotalDoc,
        /// Whether an empty page with a new token is the end. Left out: toolgate looks up to 10 pages further.
        optional "endOnEmpty" end_on_empty: bool,
    }
}

mapping! {
    /// Where the token is: one of `link`, `path` and `header`.
    TokenDoc {
        /// For REST: a query parameter of the Link header's rel=next, such as page.
        optional "link" link: String,
        /// A JSONPath from the top of the response, such as $.next_cursor.
        optional "path" path: String,
        /// For REST: a response header.
        optional "header" header: String,
        /// If the `path` or `header` holds a URL: the query parameter of it that is the token.
        optional "param" param: String,
    }
}

mapping! {
    /// Where the total is: one of `path` and `header`.
    TotalDoc {
        /// A JSONPath from the top of the response, such as $.total.
        optional "path" path: String,
        /// For REST: a response header, such as X-Total-Count.
        optional "header" header: String,
    }
}

#[derive(Debug)]
pub(crate) enum NextDoc {
    Counter(CounterDoc),
    Token(Box<TokenDoc>),
}

impl Decode for NextDoc {
    const KEYS: &[&str] = TokenDoc::KEYS;

    fn decode(node: &Node, label: FieldLabel, report: &mut Report) -> Option<Self> {
        if node.text().is_some() {
            return CounterDoc::decode(node, label, report).map(Self::Counter);
        }
        TokenDoc::decode(node, label, report).map(Box::new).map(Self::Token)
    }

    fn schema() -> Schema {
        json_schema!({"anyOf": [<CounterDoc as Decode>::schema(), TokenDoc::schema()]})
    }
}
