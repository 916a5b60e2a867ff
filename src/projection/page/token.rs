//! Reads a response's token and total. Both leave the engine, so policies apply to them.

use std::cell::Cell;

use http::{HeaderName, HeaderValue};

use super::cursor::{Cursor, MAX_TOKEN_BYTES, MAX_TOKEN_DEPTH};
use super::link;
use super::rules::{Next, Page, PageField};
use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::projection::path::{Evaluator, Match, Step, Tree};
use crate::projection::policy::Policies;
use crate::projection::raw::RawTree;

/// One response of a tool that has a `page`.
pub(super) struct PageReader<'e, 'a> {
    pub(super) page: &'a Page,
    pub(super) evaluator: &'e Evaluator<'a, 'a, RawTree<'a>>,
    pub(super) headers: &'a [(HeaderName, HeaderValue)],
    pub(super) policies: Policies<'a>,
}

/// `advice` is for the manifest's author.
fn unusable(advice: &str) -> Error {
    let message = "the upstream did not say clearly where its next page starts";
    Error::new(ErrorCode::UnexpectedResult, message).logged_as(format!("{message}: {advice}"))
}

impl<'a> PageReader<'_, 'a> {
    /// The start of the response after the one at `cursor`, or `None` at the upstream's end. `shown` is
    /// the projected text of this response's items. If the end is in doubt, `look_ahead` gets the start
    /// of the response that would tell.
    pub(super) fn following(
        &self,
        cursor: &Cursor,
        shown: &[u8],
        look_ahead: &Cell<Option<Cursor>>,
    ) -> Result<Option<Cursor>, Error> {
        let Page { next: Some(next), end_on_empty, .. } = self.page else { return Ok(None) };
        if next.is_counted() && cursor.has_shown(shown) {
            return Err(unusable(
                "it returned the same items again; check that `${page.token}` stands where it reads one, add `page.more` if it repeats its last page, or return an id if two pages can look alike",
            ));
        }
        let (list, has_more) = (self.node(&self.page.list.in_response)?, self.has_more()?);
        if list.is_none() && has_more == Some(true) && *end_on_empty != Some(false) {
            return Err(unusable(
                "`page.more` holds, but the main list is missing; correct the projection's paths",
            ));
        }
        let items = list.map_or(0, |list| self.evaluator.count_children(list)) as u64;
        // An upstream that filters each page after cutting it can send an empty one before its last.
        // Another goes on giving tokens after its last.
        let may_be_end = items == 0 && *end_on_empty != Some(false);
        let is_unsaid = has_more.is_none() && (next.is_counted() || *end_on_empty == Some(true));
        let is_end = may_be_end && (is_unsaid || *next == Next::Offset);
        if is_end || has_more == Some(false) {
            return Ok(None);
        }
        let token = match next {
            Next::Number => return Ok(cursor.count_on(1, shown)),
            Next::Offset => return Ok(cursor.count_on(items, shown)),
            Next::Link(param) => {
                let links = self.header(&http::header::LINK);
                let url = links.iter().find_map(|header| link::next_target(header));
                url.map(|url| self.parameter(url, param)).transpose()?
            }
            Next::At { location, param } => match (self.value(location)?, param) {
                (None, _) => None,
                (Some(url), Some(param)) => Some(self.parameter(&url.to_text(), param)?),
                (Some(token), None) => {
                    let token = if location.path().is_some() { token } else { self.typed(token) };
                    Some(self.checked(token, member_name(location))?)
                }
            },
        };
        match token.filter(|token| !is_empty(token)) {
            token if may_be_end => match token.and_then(|token| cursor.follow(token)) {
                following if has_more == Some(true) => Ok(following),
                following => {
                    look_ahead.set(following);
                    Ok(None)
                }
            },
            Some(token) => cursor.follow(token).map(Some).ok_or_else(|| {
                unusable(
                    "it repeated a token; check that `${page.token}` stands where it reads one",
                )
            }),
            None if has_more == Some(true) => Err(unusable(
                "`page.more` holds, but `page.next` finds no token; correct one of them",
            )),
            None => Ok(None),
        }
    }

    /// Returns `None` unless the response has a whole number there, since some upstreams leave a
    /// total out after the first page, or when it is costly to count.
    pub(super) fn total(&self, location: &'a PageField) -> Option<u64> {
        let total = self.value(location).ok()??;
        let count = total.to_text().trim().parse().ok()?;
        (!self.is_withheld(&total, member_name(location))).then_some(count)
    }

    /// Returns `None` if the response does not say. Some upstreams leave a false member out, but one
    /// that was renamed must not end the walk, so the token and the items decide then.
    fn has_more(&self) -> Result<Option<bool>, Error> {
        let Some(more) = &self.page.more else { return Ok(None) };
        let (evaluator, steps) = (self.evaluator, more.path.steps());
        // A filter or an index that finds nothing is an answer too.
        let mut is_said = !steps.iter().all(Step::is_names_only);
        evaluator.select(steps, evaluator.root(), &mut |node| {
            is_said |= evaluator.tree.scalar(node).is_some();
        });
        match (evaluator.find(steps, &more.equals), evaluator.tree.check()) {
            (Match::Equal, Ok(())) => Ok(Some(true)),
            (Match::None, Ok(())) => Ok(is_said.then_some(false)),
            (_, Err(_)) => Err(unusable("the member that `page.more` reads comes twice")),
            (Match::OtherType, _) => Err(unusable(
                "`page.more` meets a value of another type than it tests for; list each type, as in `equals: [true, \"true\"]`",
            )),
        }
    }

    fn header(&self, name: &HeaderName) -> Vec<String> {
        let values = self.headers.iter().filter(|(own, _)| own == name).map(|(_, value)| value);
        values.map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned()).collect()
    }

    fn node(&self, steps: &'a [Step]) -> Result<Option<usize>, Error> {
        let (evaluator, mut found, mut count) = (self.evaluator, None, 0_usize);
        evaluator
            .select(steps, evaluator.root(), &mut |node| (found, count) = (Some(node), count + 1));
        if count > 1 || evaluator.take_mistyped() || evaluator.tree.check().is_err() {
            return Err(unusable(
                "a path under `page` finds several values, or its filter meets a value of another type",
            ));
        }
        Ok(found)
    }

    /// Returns `None` for a value that is missing, null or empty.
    fn value(&self, location: &'a PageField) -> Result<Option<Json>, Error> {
        let value = match location {
            PageField::Path(path) => {
                let value = self.node(path.steps())?.map(|node| self.evaluator.tree.to_json(node));
                let is_read = self.evaluator.tree.check();
                is_read
                    .map_err(|_| unusable("the value at a path under `page` is not valid JSON"))?;
                if self.evaluator.is_untyped { value.map(element_text) } else { value }
            }
            PageField::Header(name) => match &self.header(name)[..] {
                [] => None,
                [first, rest @ ..] if rest.iter().all(|it| it == first) => {
                    Some(first.as_str().into())
                }
                _ => return Err(unusable(&format!("the header `{name}` has several values"))),
            },
        };
        Ok(value.filter(|value| !is_empty(value)))
    }

    /// A link without the parameter still says that there is more, so it is not taken for the end.
    fn parameter(&self, url: &str, name: &str) -> Result<Json, Error> {
        let token = link::parameter(url, name).ok_or_else(|| {
            unusable(&format!("the next page's URL has no parameter `{name}`; correct `page.next`"))
        })?;
        self.checked(self.typed(token.into()), Some(name))
    }

    /// Text from a header or a URL has no JSON type. It becomes a number if the first token is one.
    fn typed(&self, token: Json) -> Json {
        match (token, &self.page.first) {
            (Json::String(text), Some(Json::Number(_)))
                if text.parse::<u64>().is_ok_and(|number| number.to_string() == text) =>
            {
                Json::Number(text)
            }
            (token, _) => token,
        }
    }

    fn checked(&self, token: Json, name: Option<&str>) -> Result<Json, Error> {
        let text = token.to_string();
        if text.len() > MAX_TOKEN_BYTES || Json::parse(text.as_bytes(), MAX_TOKEN_DEPTH).is_err() {
            Err(unusable("its token is over 8 KiB, or nested deeper than 16; correct `page.next`"))
        } else if matches!(token, Json::Bool(_)) {
            Err(unusable("`page.next` finds a boolean, which belongs under `page.more`"))
        } else if self.is_withheld(&token, name) {
            Err(unusable(
                "its token holds something that a policy hides; page by another value, or name this one under `scrub.except`",
            ))
        } else {
            Ok(token)
        }
    }

    /// Whether a policy would change this value of the member `name`, if it were in a result.
    fn is_withheld(&self, value: &Json, name: Option<&str>) -> bool {
        let policies = self.policies;
        match value {
            Json::Null | Json::Bool(_) => false,
            Json::Number(digits) => {
                name.is_some_and(|it| policies.scrub_number(digits, it).is_some())
            }
            Json::String(text) => {
                policies.is_quoted_in(text) || policies.scrub(text, name) != **text
            }
            Json::List(items) => items.iter().any(|item| self.is_withheld(item, name)),
            Json::Object(members) => members.iter().any(|(name, value)| {
                policies.never_returns(name)
                    || policies.scrub(name, None) != **name
                    || self.is_withheld(value, Some(name))
            }),
        }
    }
}

/// The name that `scrub` takes as the context of the value at a location.
fn member_name(location: &PageField) -> Option<&str> {
    match location {
        PageField::Path(path) => path.steps().iter().flat_map(Step::names).last(),
        PageField::Header(name) => Some(name.as_str()),
    }
}

/// An XML element with attributes is an object, but its value is still its text.
fn element_text(value: Json) -> Json {
    let is_own = |name: &str| name.starts_with(['@', '#']);
    match &value {
        Json::Object(members) if members.iter().all(|(name, _)| is_own(name)) => {
            value.get("#text").cloned().unwrap_or(Json::Null)
        }
        _ => value,
    }
}

fn is_empty(token: &Json) -> bool {
    *token == Json::Null
        || token.as_str() == Some("")
        || (token.is_container() && token.children().next().is_none())
}
