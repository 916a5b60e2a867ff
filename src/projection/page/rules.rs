//! The compiled form of a tool's `page`.

use std::fmt;
use std::num::NonZeroU32;

use http::header::LINK;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::json::Json;
use crate::projection::path::{Query, Step};
use crate::projection::rules::Condition;

#[derive(Debug, PartialEq)]
pub(crate) struct Page {
    /// With no size, a page is one response, or as much of it as fits `result.maxBytes`.
    pub(crate) size: Option<NonZeroU32>,
    /// `None` if the upstream returns the whole list at once.
    pub(crate) next: Option<Next>,
    pub(crate) more: Option<Condition>,
    pub(crate) total: Option<PageField>,
    /// `None` leaves it to the responses that follow the empty one.
    pub(crate) end_on_empty: Option<bool>,
    /// The token of the first request, as in `${page.token:-1}`.
    pub(crate) first: Option<Json>,
    pub(crate) list: MainList,
    /// Its cursors are encrypted, because a token may tell of what the tool hides.
    pub(crate) is_encrypted: bool,
}

/// Where the token of the next request comes from.
#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    /// This query parameter of the `Link` header's `rel=next`.
    Link(String),
    /// The value at a location. With `param`, that value is a URL, and the token is in its query.
    At { location: PageField, param: Option<String> },
    /// The last token plus one.
    Number,
    /// The last token plus the number of items that came.
    Offset,
}

/// A place in a response.
#[derive(Debug, PartialEq)]
pub(crate) enum PageField {
    Path(Query),
    Header(HeaderName),
}

/// The list that is paged.
#[derive(Debug, PartialEq)]
pub(crate) struct MainList {
    /// The steps to it from the top of the response.
    pub(crate) in_response: Vec<Step>,
    /// The members that lead to it in the result, after `result.root` and `rename`.
    pub(crate) in_result: Vec<String>,
}

impl Page {
    /// Where the token is read, unless it is counted or comes from `Link`.
    fn token_location(&self) -> Option<&PageField> {
        match &self.next {
            Some(Next::At { location, .. }) => Some(location),
            _ => None,
        }
    }

    /// Each path that it reads from the top of a response, with the key that holds it.
    pub(crate) fn paths(&self) -> impl Iterator<Item = (&'static str, &Query)> {
        let paths = [
            ("next", self.token_location().and_then(PageField::path)),
            ("more", self.more.as_ref().map(|more| &more.path)),
            ("total", self.total.as_ref().and_then(PageField::path)),
        ];
        paths.into_iter().filter_map(|(key, path)| Some((key, path?)))
    }

    /// Says where the wrapper's `next` and `total` come from, if they show anything of the upstream.
    pub(crate) fn sources(&self) -> Vec<(&'static str, String)> {
        let next = self.next.iter().map(|next| ("next", next.to_string()));
        next.chain(self.total.iter().map(|total| ("total", total.to_string()))).collect()
    }

    /// Picks the response headers that it names. No other is kept.
    pub(crate) fn headers(&self, all: &HeaderMap) -> Vec<(HeaderName, HeaderValue)> {
        let named = all.iter().filter(|(name, _)| self.reads_header(name));
        named.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    fn reads_header(&self, name: &HeaderName) -> bool {
        let mut locations = self.token_location().into_iter().chain(&self.total);
        (matches!(self.next, Some(Next::Link(_))) && name == LINK)
            || locations.any(|it| matches!(it, PageField::Header(own) if own == name))
    }
}

impl Next {
    /// Whether toolgate works the token out, so that it is always a whole number.
    pub(crate) fn is_counted(&self) -> bool {
        matches!(self, Self::Number | Self::Offset)
    }
}

impl PageField {
    pub(super) fn path(&self) -> Option<&Query> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl fmt::Display for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link(param) => write!(f, "parameter {param} of header link"),
            Self::At { location, param: Some(param) } => {
                write!(f, "parameter {param} of {location}")
            }
            Self::At { location, param: None } => location.fmt(f),
            Self::Number => f.write_str("the page number"),
            Self::Offset => f.write_str("the count of items"),
        }
    }
}

impl fmt::Display for PageField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => f.write_str(path.as_str()),
            Self::Header(name) => write!(f, "header {name}"),
        }
    }
}
