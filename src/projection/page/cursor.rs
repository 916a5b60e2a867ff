//! The position of a caller in a list, and the text that a model passes back to continue there.
//!
//! The digest has no key, so that any replica can continue after any restart. It catches mistakes,
//! not forgery, so a token is trusted no more than an argument. It is also public, unless the cursor is
//! encrypted.

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::key::CursorKey;
use super::rules::{Next, Page, PageField};
use crate::error::{Error, ErrorCode};
use crate::json::Json;

pub(super) const MAX_TOKEN_BYTES: usize = 8 << 10;
pub(super) const MAX_TOKEN_DEPTH: usize = 16;
const DIGEST_BYTES: usize = 8;
const NUMBERS_BYTES: usize = 16;
/// An encrypted cursor is padded to a multiple of this, which hides the exact length of its token.
const PADDING_BYTES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cursor {
    /// The digest of the tool's name and its other arguments.
    call: [u8; DIGEST_BYTES],
    /// How many of the visible items of this token's response have been returned.
    pub(super) offset: u32,
    /// How many responses came before this token's.
    responses: u32,
    /// The mark of the response before this one. A mark is the hash of the response's token. Counted
    /// tokens never repeat, so for them it is the hash of the visible items.
    previous: u32,
    /// The mark at the last power of two. As in Brent's algorithm, a cycle of any length
    /// comes back to it, and the cursor does not grow.
    checkpoint: u32,
    /// `None` only for a first request that sends no token.
    token: Option<Json>,
    /// Is set if the text is encrypted.
    key: Option<CursorKey>,
}

impl Cursor {
    /// Reads the `cursor` argument. `others` holds the rest of the validated arguments. Models often
    /// fill an optional argument with `null` or `""`, so those ask for the first page too.
    pub(crate) fn read(
        given: Option<&Json>,
        tool: &str,
        others: &Json,
        page: &Page,
        key: &CursorKey,
    ) -> Result<Self, Error> {
        let call = digest(&[tool.as_bytes(), b"\0", sorted(others).to_string().as_bytes()]);
        let key = page.is_encrypted.then(|| key.clone());
        let cursor = match given {
            Some(Json::String(text)) if !text.is_empty() => Self::decode(text, call, key)?,
            None | Some(Json::Null | Json::String(_)) => {
                return Ok(Self { call, token: page.first.clone(), key, ..Self::default() });
            }
            Some(_) => None,
        };
        cursor.filter(|cursor| cursor.suits(page)).ok_or_else(|| {
            let message = "the argument `cursor` is not valid here: pass the `next` of this tool's last \
                           result unchanged, with the same other arguments, or leave it out to start again";
            Error::new(ErrorCode::InvalidArguments, message)
        })
    }

    /// The value of `${page.token}`.
    pub(crate) fn token(&self) -> Option<&Json> {
        self.token.as_ref()
    }

    /// Whether the token came from a response, and is kept from the caller.
    pub(crate) fn hides_token(&self) -> bool {
        self.key.is_some() && self.responses > 0
    }

    /// The token as a page number or an offset.
    fn count(&self) -> Option<u64> {
        match &self.token {
            Some(Json::Number(digits)) => digits.parse().ok(),
            _ => None,
        }
    }

    /// Whether this `page` could have given the token. Only a path can give a list or an object.
    fn suits(&self, page: &Page) -> bool {
        match (&page.next, &self.token) {
            (Some(next), _) if next.is_counted() => self.count().is_some(),
            (_, None) => page.first.is_none(),
            (None, Some(_)) | (_, Some(Json::Null | Json::Bool(_))) => false,
            (Some(Next::At { location: PageField::Path(_), param: None }), Some(_)) => true,
            (Some(_), Some(token)) => !token.is_container(),
        }
    }

    /// The position further on in the same response.
    pub(super) fn at(&self, offset: usize) -> Self {
        Self { offset: u32::try_from(offset).unwrap_or(u32::MAX), ..self.clone() }
    }

    /// The start of the next response, or `None` if its token has been seen before.
    pub(super) fn follow(&self, token: Json) -> Option<Self> {
        let (own, next) = (token_mark(self.token()), token_mark(Some(&token)));
        (next != own && !self.has_seen(next)).then(|| self.after(own, token))
    }

    /// The start of the next response, for a counted token. `shown` is the projected text of this
    /// response's items. The caller has it already, so its hash tells them nothing of hidden rows.
    pub(super) fn count_on(&self, step: u64, shown: &[u8]) -> Option<Self> {
        let token = Json::Number(self.count()?.saturating_add(step).to_string());
        Some(self.after(if shown.is_empty() { self.previous } else { mark(shown) }, token))
    }

    /// Whether an earlier response to a counted token showed exactly these items.
    pub(super) fn has_shown(&self, shown: &[u8]) -> bool {
        !shown.is_empty() && self.has_seen(mark(shown))
    }

    fn has_seen(&self, mark: u32) -> bool {
        [self.previous, self.checkpoint].contains(&mark)
    }

    fn after(&self, previous: u32, token: Json) -> Self {
        let responses = self.responses.saturating_add(1);
        let checkpoint = if responses.is_power_of_two() { previous } else { self.checkpoint };
        let (call, token, key) = (self.call, Some(token), self.key.clone());
        Self { call, offset: 0, responses, previous, checkpoint, token, key }
    }

    /// Its length does not depend on the offset, so a page can be sized before it is cut.
    pub(super) fn encode(&self) -> String {
        let numbers = [self.offset, self.responses, self.previous, self.checkpoint];
        let mut body = whiten(&numbers.map(u32::to_be_bytes).concat(), self.call);
        self.token.iter().for_each(|token| token.write(&mut body));
        if let Some(key) = &self.key {
            body.resize(body.len().next_multiple_of(PADDING_BYTES), b' ');
            key.encrypt(&self.call, &mut body);
        }
        URL_SAFE_NO_PAD.encode([&digest::<DIGEST_BYTES>(&[&self.call, &body])[..], &body].concat())
    }

    /// Returns `None` for a text that is damaged, or was made for another call.
    fn decode(
        text: &str,
        call: [u8; DIGEST_BYTES],
        key: Option<CursorKey>,
    ) -> Result<Option<Self>, Error> {
        let mut bytes = URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        let body = match bytes.split_first_chunk_mut::<DIGEST_BYTES>() {
            Some((claimed, body)) if *claimed == digest(&[&call, body]) => body,
            _ => return Ok(None),
        };
        let body = match &key {
            Some(key) => key.decrypt(&call, body).ok_or_else(of_another_key)?,
            None => body,
        };
        Ok(Self::parse(body, call, key))
    }

    fn parse(body: &[u8], call: [u8; DIGEST_BYTES], key: Option<CursorKey>) -> Option<Self> {
        let (numbers, token) = body.split_at_checked(NUMBERS_BYTES)?;
        if token.len() > MAX_TOKEN_BYTES {
            return None;
        }
        let numbers: [[u8; 4]; 4] = whiten(numbers, call).as_chunks().0.try_into().ok()?;
        let [offset, responses, previous, checkpoint] = numbers.map(u32::from_be_bytes);
        let token = match token {
            [] => None,
            text => Some(Json::parse(text, MAX_TOKEN_DEPTH).ok()?),
        };
        Some(Self { call, offset, responses, previous, checkpoint, token, key })
    }
}

fn of_another_key() -> Error {
    let message = "the argument `cursor` is no longer valid: leave it out to start again";
    let advice = format!(
        "a cursor was made with another key, or before its tool encrypted cursors; for cursors to work on every replica and after a restart, give each the same {}",
        CursorKey::VARIABLE
    );
    Error::new(ErrorCode::InvalidArguments, message).logged_as(advice)
}

fn digest<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    let digest = context.finish();
    std::array::from_fn(|index| digest.as_ref()[index])
}

/// Small numbers would make a long run of `A`, which models miscount when they copy it. Applying this
/// twice gives the bytes back.
fn whiten(numbers: &[u8], call: [u8; DIGEST_BYTES]) -> Vec<u8> {
    numbers.iter().zip(digest::<NUMBERS_BYTES>(&[&call])).map(|(byte, mask)| byte ^ mask).collect()
}

fn mark(text: &[u8]) -> u32 {
    u32::from_be_bytes(digest(&[text]))
}

/// Hashes a token's text, because `2` and `"2"` ask a query for the same page.
fn token_mark(token: Option<&Json>) -> u32 {
    mark(token.map(Json::to_text).unwrap_or_default().as_bytes())
}

/// A model may write the same arguments in another order.
fn sorted(value: &Json) -> Json {
    match value {
        Json::List(items) => Json::List(items.iter().map(sorted).collect()),
        Json::Object(members) => {
            let mut members: Vec<_> =
                members.iter().map(|(name, value)| (name.clone(), sorted(value))).collect();
            members.sort_by(|left, right| left.0.cmp(&right.0));
            Json::Object(members)
        }
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::{Cursor, CursorKey};
    use crate::json::Json;
    use crate::projection::{MainList, Next, Page};

    fn page(next: Option<Next>) -> Page {
        let list = MainList { in_response: Vec::new(), in_result: Vec::new() };
        Page {
            size: None,
            next,
            more: None,
            total: None,
            end_on_empty: None,
            first: None,
            list,
            is_encrypted: false,
        }
    }

    #[test]
    fn a_cycle_of_any_length_is_found_within_three_rounds() {
        for (lead, length) in (0..20).flat_map(|lead| (1..20).map(move |length| (lead, length))) {
            let token = |n: usize| if n < lead { n } else { lead + (n - lead) % length };
            let mut cursor = Cursor::default();
            let stopped = (0..3 * (lead + length) + 1).position(|n| {
                cursor.follow(token(n).to_string().into()).map(|next| cursor = next).is_none()
            });
            assert!(stopped >= Some(lead + length), "{lead} then {length}: {stopped:?}");
        }
    }

    #[test]
    fn a_token_that_the_tool_could_not_have_given_is_refused_despite_its_digest() {
        let accepts = |next, token: &str| {
            let (page, arguments) = (page(next), Json::Object(Vec::new()));
            let key = &CursorKey::new(None);
            let first = Cursor::read(None, "t", &arguments, &page, key).unwrap();
            let text = first.follow(Json::parse(token.as_bytes(), 4).unwrap()).unwrap().encode();
            Cursor::read(Some(&text.into()), "t", &arguments, &page, key).is_ok()
        };
        assert!(accepts(Some(Next::Number), "2"));
        for token in ["\"2 or 1=1\"", "-1", "1.5", "[2]"] {
            assert!(!accepts(Some(Next::Number), token), "{token}");
        }
        assert!(!accepts(Some(Next::Link("page".into())), "[1,2]"));
        assert!(!accepts(None, "2"));
    }
}
