//! The position of a caller in a list, and the text that a model passes back to continue there.
//!
//! The digest has no key, so that any replica can continue after any restart. It catches mistakes,
//! not forgery: whatever a cursor holds is public, and is trusted no more than an argument.

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::rules::{Next, Page, PageField};
use crate::error::{Error, ErrorCode};
use crate::json::Json;

pub(super) const MAX_TOKEN_BYTES: usize = 8 << 10;
pub(super) const MAX_TOKEN_DEPTH: usize = 16;
const DIGEST_BYTES: usize = 8;
const NUMBERS_BYTES: usize = 16;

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
}

impl Cursor {
    /// Reads the `cursor` argument. `others` holds the rest of the validated arguments. Models often
    /// fill an optional argument with `null` or `""`, so those ask for the first page too.
    pub(crate) fn read(
        given: Option<&Json>,
        tool: &str,
        others: &Json,
        page: &Page,
    ) -> Result<Self, Error> {
        let call = digest(&[tool.as_bytes(), b"\0", sorted(others).to_string().as_bytes()]);
        let cursor = match given {
            Some(Json::String(text)) if !text.is_empty() => Self::decode(text, call),
            None | Some(Json::Null | Json::String(_)) => {
                return Ok(Self { call, token: page.first.clone(), ..Self::default() });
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
        Self { call: self.call, offset: 0, responses, previous, checkpoint, token: Some(token) }
    }

    /// Its length does not depend on the offset, so a page can be sized before it is cut.
    pub(super) fn encode(&self) -> String {
        let numbers = [self.offset, self.responses, self.previous, self.checkpoint];
        let mut body = whiten(&numbers.map(u32::to_be_bytes).concat(), self.call);
        self.token.iter().for_each(|token| token.write(&mut body));
        URL_SAFE_NO_PAD.encode([&digest::<DIGEST_BYTES>(&[&self.call, &body])[..], &body].concat())
    }

    fn decode(text: &str, call: [u8; DIGEST_BYTES]) -> Option<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (claimed, body) = bytes.split_first_chunk::<DIGEST_BYTES>()?;
        let (numbers, token) = body.split_at_checked(NUMBERS_BYTES)?;
        if token.len() > MAX_TOKEN_BYTES || *claimed != digest::<DIGEST_BYTES>(&[&call, body]) {
            return None;
        }
        let numbers: [[u8; 4]; 4] = whiten(numbers, call).as_chunks().0.try_into().ok()?;
        let [offset, responses, previous, checkpoint] = numbers.map(u32::from_be_bytes);
        let token = match token {
            [] => None,
            text => Some(Json::parse(text, MAX_TOKEN_DEPTH).ok()?),
        };
        Some(Self { call, offset, responses, previous, checkpoint, token })
    }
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
    use super::Cursor;
    use crate::json::Json;
    use crate::projection::{MainList, Next, Page};

    fn page(next: Option<Next>) -> Page {
        let list = MainList { in_response: Vec::new(), in_result: Vec::new() };
        Page { size: None, next, more: None, total: None, end_on_empty: None, first: None, list }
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
            let first = Cursor::read(None, "t", &arguments, &page).unwrap();
            let text = first.follow(Json::parse(token.as_bytes(), 4).unwrap()).unwrap().encode();
            Cursor::read(Some(&text.into()), "t", &arguments, &page).is_ok()
        };
        assert!(accepts(Some(Next::Number), "2"));
        for token in ["\"2 or 1=1\"", "-1", "1.5", "[2]"] {
            assert!(!accepts(Some(Next::Number), token), "{token}");
        }
        assert!(!accepts(Some(Next::Link("page".into())), "[1,2]"));
        assert!(!accepts(None, "2"));
    }
}
