//! Redacts secrets and personal values from an upstream's own text: its error messages, which
//! `result.errors: show` passes to the caller, and its tool lists.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::catalog::Tool;
use crate::json::Json;
use crate::projection::{Cursor, Viewer, error_message};
use crate::secret::Secret;
use crate::upstream::{AttemptError, UserAccess};

const MAX_SHOWN_CHARS: usize = 500;
/// How much of a message is scrubbed. It far exceeds what is shown, since scrubbing shortens a text.
const MAX_SCRUBBED_BYTES: usize = 16 << 10;
/// An upstream's text is cut at 8 KiB or at the character before, so one this long may have been cut.
const MIN_CUT_BYTES: usize = (8 << 10) - 3;

/// Appends the upstream's message to the caller's error if the tool allows it. The message is never
/// logged. Data that came with it is never shown, because no projection has filtered it.
pub(super) fn redact(
    tool: &Tool,
    viewer: &Viewer,
    failure: AttemptError,
    access: &UserAccess,
    secrets: impl FnOnce() -> Vec<Secret>,
) -> AttemptError {
    // An upstream that refuses a token may quote it, or what it decoded from it.
    let hides_token = viewer.cursor.as_deref().is_some_and(Cursor::hides_token);
    let message = failure
        .upstream_text
        .as_deref()
        .filter(|_| tool.shows_errors && !hides_token)
        .map(|text| tool.projector.error_message(text));
    let Some(message) = message.filter(|message| !message.is_empty()) else { return failure };
    let (secrets, principal) = (secrets(), &access.principal);
    let profiles = principal.profile.values().chain(principal.caller.profile().values());
    // Secrets go first, since a policy might replace only a part of one. Profile values go last,
    // since removing a short one, such as a store's id, would hide a phone number from the policy.
    let secrets = secrets.iter().map(Secret::expose);
    let message = redact_values(&decode_optional_escapes(&message), secrets, MAX_SCRUBBED_BYTES);
    let Some(mut scrubbed) = tool.projector.scrub(viewer, &message) else { return failure };
    if message.len() > MAX_SCRUBBED_BYTES
        || failure.upstream_text.as_deref().is_some_and(is_message_cut)
    {
        scrubbed = format!("{}…", without_cut_end(&scrubbed)).into();
    }
    let cleaned = redact_values(&scrubbed, profiles, 2 * MAX_SHOWN_CHARS * char::MAX.len_utf8());
    let mut shown: String = cleaned.trim().chars().take(MAX_SHOWN_CHARS).collect();
    if shown.len() < cleaned.trim().len() {
        shown.push('…');
    }
    let error = &failure.error;
    let error = error.clone().with_message(format!("{}: {shown}", error.message()));
    AttemptError { error, ..failure }
}

/// Whether a text may have been cut, and its message runs up to the cut.
fn is_message_cut(text: &str) -> bool {
    // This is more than an unfinished escape, which the message leaves out anyway.
    const PROBE_BYTES: usize = 16;
    text.len() >= MIN_CUT_BYTES
        && error_message(&text[..text.floor_char_boundary(text.len() - PROBE_BYTES)])
            != error_message(text)
}

/// Removes the end of a message that was cut, where a part of a secret or of a find would not have
/// been recognized: room for a number with spaces in it, and then the rest of a word.
fn without_cut_end(message: &str) -> &str {
    const MAX_SPACED_CHARS: usize = 64;
    const MAX_WORD_BYTES: usize = 4096;
    let end = message.char_indices().nth_back(MAX_SPACED_CHARS - 1).map_or(0, |(at, _)| at);
    let word = message[..end].bytes().rev().take(MAX_WORD_BYTES).take_while(u8::is_ascii_graphic);
    message[..end - word.count()].trim_end()
}

/// Decodes optional JSON and HTML escapes, which would hide a token or a URL from the search. A
/// message may quote JSON inside JSON, so any number of backslashes is accepted.
fn decode_optional_escapes(text: &str) -> Cow<'_, str> {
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

/// Replaces every URL and each hidden value with `***`, ignoring case and also matching its
/// forms in a URL and in a JSON string. It stops once the output is longer than `max_bytes`.
fn redact_values<'a>(
    text: &str,
    hidden: impl Iterator<Item = &'a str>,
    max_bytes: usize,
) -> String {
    let spellings = |value: &str| {
        let quoted = Json::from(value).to_string();
        let in_url = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        [value.to_owned(), in_url, quoted[1..quoted.len() - 1].to_owned()]
    };
    let mut hidden: Vec<String> =
        hidden.filter(|value| !value.is_empty()).flat_map(spellings).collect();
    // Try the longest first, so that a value that contains another is removed whole.
    hidden.sort_by_key(|value| std::cmp::Reverse(value.len()));
    let (mut out, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next()
        && out.len() <= max_bytes
    {
        let begins = |value: &str| {
            rest.get(..value.len()).is_some_and(|start| start.eq_ignore_ascii_case(value))
        };
        let url = || {
            let ends = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '>');
            (begins("http://") || begins("https://")).then(|| rest.find(ends).unwrap_or(rest.len()))
        };
        let redacted = url().or_else(|| hidden.iter().find(|value| begins(value)).map(String::len));
        match redacted {
            Some(_) => out.push_str("***"),
            None => out.push(if next.is_control() { ' ' } else { next }),
        }
        rest = &rest[redacted.unwrap_or(next.len_utf8())..];
    }
    out
}

/// Removes secrets from an upstream's tool list. A server may quote its own settings in a
/// description or a default, and the list is committed as a lock file.
#[cfg(feature = "cli")]
pub(super) fn redact_json(value: &mut Json, secrets: &[Secret]) {
    /// A shorter secret would also match ordinary words.
    const MIN_LENGTH: usize = 8;
    match value {
        Json::String(text) => {
            for secret in secrets.iter().map(Secret::expose).filter(|it| it.len() >= MIN_LENGTH) {
                *text = text.replace(secret, "***");
            }
        }
        Json::List(items) => items.iter_mut().for_each(|item| redact_json(item, secrets)),
        Json::Object(members) => members.iter_mut().for_each(|(_, it)| redact_json(it, secrets)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::{decode_optional_escapes, is_message_cut, redact_values, without_cut_end};

    #[test]
    fn a_message_that_runs_up_to_the_cut_loses_its_end() {
        let padding = "x".repeat(8 << 10);
        assert!(is_message_cut(&format!(r#"{{"trace":"{padding}","message":"card 4111 11\u00"#)));
        assert!(!is_message_cut(&format!(r#"{{"message":"declined","trace":"{padding}"#)));
        assert!(!is_message_cut("card 4111 11"));
        assert_eq!(without_cut_end("card 4111 1111 11"), "");
        assert_eq!(without_cut_end(&format!("令牌 is eyJ{}", "a".repeat(300))), "令牌 is");
    }

    #[test]
    fn escapes_hide_nothing_even_in_json_that_is_cut_short() {
        let message = r#"{"m":"tok\/1\u003d li\\u0040x.com li&#64;x.com \u674e"#;
        assert_eq!(
            redact_values(
                &decode_optional_escapes(message),
                ["tok/1=", "li@x.com"].into_iter(),
                100
            ),
            r#"{"m":"*** *** *** 李"#
        );
    }

    #[test]
    fn hidden_values_are_redacted_in_every_spelling() {
        let message = "用户 Li@Example.com (li%40example.com), token abc-123 at https://crm.internal/x?y\nfailed";
        let hidden = ["abc", "abc-123", "li@example.com", ""];
        assert_eq!(
            redact_values(message, hidden.into_iter(), 100),
            "用户 *** (***), token *** at *** failed"
        );
        assert_eq!(
            redact_values(r#"bad key a\"b\\c"#, [r#"a"b\c"#].into_iter(), 100),
            "bad key ***"
        );
    }
}
