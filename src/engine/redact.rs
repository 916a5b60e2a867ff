//! `result.errors: show`: the message of an upstream's error, shortened and cleared of all that is secret.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::catalog::Tool;
use crate::error::Error;
use crate::projection::error_message;
use crate::secret::Secret;
use crate::upstream::{AttemptError, UserAccess};

const MAX_SHOWN_CHARS: usize = 500;

/// Adds the upstream's message to the error where the tool asks for it, and to no log. The data that
/// came with the message has passed no projection, so it is never shown.
pub(super) fn redact(
    tool: &Tool,
    attempt_error: AttemptError,
    access: &UserAccess,
    secrets: impl FnOnce() -> Vec<Secret>,
) -> AttemptError {
    let said =
        attempt_error.upstream_text.as_deref().filter(|_| tool.shows_errors).map(error_message);
    let Some(said) = said.filter(|said| !said.is_empty()) else { return attempt_error };
    let (secrets, principal) = (secrets(), &access.principal);
    let profiles = principal.profile.values().chain(principal.caller.profile().values());
    let cleared =
        redact_values(&unescape(&said), secrets.iter().map(Secret::expose).chain(profiles));
    let mut shown: String = cleared.trim().chars().take(MAX_SHOWN_CHARS).collect();
    if shown.len() < cleared.trim().len() {
        shown.push('…');
    }
    let error = Error::new(
        attempt_error.error.code(),
        format!("{}: {shown}", attempt_error.error.message()),
    );
    AttemptError {
        error: error.logged_as(attempt_error.error.for_log().to_owned()),
        ..attempt_error
    }
}

/// Undoes the escapes that JSON and HTML writers use where none is needed, behind which a token or an
/// address would not be recognised. A message may quote such text at any depth.
fn unescape(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\+/|(?:\\+u|&#x)([[:xdigit:]]{1,4});?|&#([0-9]{1,5});")
            .expect("the pattern is valid")
    });
    ESCAPE.replace_all(text, |found: &Captures| {
        let number = |group, radix| u32::from_str_radix(found.get(group)?.as_str(), radix).ok();
        let code = number(1, 16).or_else(|| number(2, 10));
        code.map_or('/', |code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
            .to_string()
    })
}

/// Replaces each hidden value, in any case and also as a URL would spell it, and every URL. It
/// stops once it has more than can be shown.
fn redact_values<'a>(text: &str, hidden: impl Iterator<Item = &'a str>) -> String {
    let spellings = |value: &str| {
        [value.to_owned(), url::form_urlencoded::byte_serialize(value.as_bytes()).collect()]
    };
    let mut hidden: Vec<String> =
        hidden.filter(|value| !value.is_empty()).flat_map(spellings).collect();
    // The longest first, so that one value inside another leaves nothing of the outer one.
    hidden.sort_by_key(|value| std::cmp::Reverse(value.len()));
    let (mut out, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next()
        && out.len() <= 2 * MAX_SHOWN_CHARS * char::MAX.len_utf8()
    {
        let begins = |value: &str| {
            rest.get(..value.len()).is_some_and(|start| start.eq_ignore_ascii_case(value))
        };
        let url = || {
            let ends = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '>');
            (begins("http://") || begins("https://")).then(|| rest.find(ends).unwrap_or(rest.len()))
        };
        let struck = url().or_else(|| hidden.iter().find(|value| begins(value)).map(String::len));
        match struck {
            Some(_) => out.push_str("***"),
            None => out.push(if next.is_control() { ' ' } else { next }),
        }
        rest = &rest[struck.unwrap_or(next.len_utf8())..];
    }
    out
}

#[cfg(test)]
mod tests {
    use super::{redact_values, unescape};

    #[test]
    fn escapes_hide_nothing_even_in_json_that_is_cut_short() {
        let said = r#"{"m":"tok\/1\u003d li\\u0040x.com li&#64;x.com \u674e"#;
        assert_eq!(
            redact_values(&unescape(said), ["tok/1=", "li@x.com"].into_iter()),
            r#"{"m":"*** *** *** 李"#
        );
    }

    #[test]
    fn hidden_values_are_struck_in_every_spelling() {
        let said = "用户 Li@Example.com (li%40example.com), token abc-123 at https://crm.internal/x?y\nfailed";
        let hidden = ["abc", "abc-123", "li@example.com", ""];
        assert_eq!(
            redact_values(said, hidden.into_iter()),
            "用户 *** (***), token *** at *** failed"
        );
    }
}
