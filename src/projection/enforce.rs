//! The part of the pass that applies `neverReturn` and `scrub` to keys and values.

use std::borrow::Cow;

use super::error::ProjectError;
use super::node::ValueOptions;
use super::output::OpenObject;
use super::pass::Pass;
use super::scan::{End, Scanner};
use super::source::encoded_container;
use super::string::{Quoted, utf8};

impl Pass<'_> {
    /// Copies a string, number, boolean or null under a policy. A masked value is not scrubbed, since
    /// the mask already says what may be seen of it.
    #[inline(never)]
    pub(super) fn scalar_under_policy(&mut self, at: usize, options: ValueOptions) -> End {
        let (json, policies) = (self.json, self.policies);
        // A string that holds data has members too, but they cannot be dropped one by one.
        if policies.drops_members()
            && let Some(string) = string_with_data(json, at)
            && policies.is_quoted_in(utf8(&string.decoded()?)?)
        {
            return self.leave_out(at, 0);
        }
        if !self.scrubs || options.mask.is_some() {
            return self.shaped_scalar(at, options);
        }
        let member = self.member_name.map(|key| key.decoded()).transpose()?;
        let member = member.as_deref().map(utf8).transpose()?;
        let scrub = |text: &str| match policies.scrub(text, member) {
            Cow::Owned(scrubbed) => Some(scrubbed),
            Cow::Borrowed(_) => None,
        };
        let mut scratch = Vec::new();
        let (string, text, end) = json.scalar_text(at, &mut scratch)?;
        // The upstream's own value is scrubbed first, so that no `map` or `as: datetime` can carry a
        // find out in another form.
        let scrubbed = match (string, text) {
            (Some(_), _) => scrub(utf8(text)?),
            (None, [b'-' | b'0'..=b'9', ..]) => {
                let digits = utf8(text)?;
                member.and_then(|name| policies.scrub_number(digits, name)).map(String::from)
            }
            _ => None,
        };
        let shaping = self.shaping();
        let mapped = || scrub(shaping?.map?.get(text)?.value.as_str()?);
        let Some(scrubbed) = scrubbed.or_else(mapped) else {
            return match (string, shaping) {
                (Some(string), None) => {
                    self.out.string(string);
                    Ok(end)
                }
                _ => self.shaped_scalar(at, options),
            };
        };
        let start = self.out.text.len();
        self.out.cut(&scrubbed, string.and(shaping).and_then(|it| it.max_length), true);
        self.out.note_altered(start);
        if let Some(trace) = &mut self.trace {
            trace.leaves.pop_if(|(leaf, _)| *leaf == at);
            trace.leaves.push((at, true));
        }
        Ok(end)
    }

    /// Whether it is the current member's name that tells the scrubber what is under this key.
    #[inline(never)]
    pub(super) fn is_labelled(&self, key: Quoted<'_>) -> bool {
        let Some(inner) = ["value", "number"].into_iter().find(|it| key.is(it)) else {
            return false;
        };
        let outer = self.member_name.and_then(|it| it.decoded().ok()).unwrap_or_default();
        utf8(&outer).is_ok_and(|outer| self.policies.labels(outer, inner))
    }

    /// Returns the replacement for a key that no path names, if `scrub` finds something in it. Keys
    /// after the first are numbered, so that two addresses do not become one member.
    pub(super) fn scrubbed_key(
        &self,
        name: &[u8],
        object: &mut OpenObject,
    ) -> Result<Option<String>, ProjectError> {
        let Cow::Owned(key) = self.policies.scrub(utf8(name)?, None) else { return Ok(None) };
        object.scrubbed_keys += 1;
        let key = match object.scrubbed_keys {
            1 => key,
            number => format!("{key} ({number})"),
        };
        self.out.altered.iter().for_each(|altered| altered.add(&key));
        Ok(Some(key))
    }
}

/// A string that may hold a map or XML anywhere in it, as a log line or JSON encoded twice does.
pub(super) fn string_with_data(json: Scanner<'_>, at: usize) -> Option<Quoted<'_>> {
    if json.byte(at) != b'"' {
        return None;
    }
    let (string, end) = json.string(at).ok()?;
    let has_bracket = memchr::memchr2(b'{', b'<', &json.text[at..end]).is_some();
    (has_bracket || encoded_container(json, at).is_some()).then_some(string)
}
