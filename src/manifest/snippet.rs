//! Extracts the source line that a diagnostic shows. Any credential on it is replaced with stars,
//! because diagnostics end up in CI logs and pull requests.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::{Span, is_credential_header};

/// On each side of the position, this many bytes are shown, and this many searched for credentials.
const SHOWN: usize = 160;
const SEARCHED: usize = 1024;

/// Matches the password in a URL, or a label: `name: `, `name=` or `--name `.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?-u)://[\w.%~-]*:([!-.0-~]+)@|--([\w-]+)["',\s=]+|([\w-]+)["']?\s*(?::\s+|[:=]|\z)"#,
    )
    .expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub(super) struct Snippet {
    pub(super) text: String,
    #[serde(skip)]
    pub(super) highlight: Range<usize>,
}

impl Snippet {
    /// The `secret` span is always redacted, even if its key does not look like a credential.
    pub(super) fn new(source: &str, span: Span, secret: Option<Span>) -> Self {
        let at = source.floor_char_boundary(span.start as usize);
        let around = line_around(source, at, SEARCHED);
        let within = |byte: u32| (byte as usize).clamp(around.start, around.end) - around.start;
        let secret = secret.map(|secret| within(secret.start)..within(secret.end));
        let line = redact(&source[around.clone()], secret);
        let shown = line_around(&line, at - around.start, SHOWN);
        let text = line[shown.clone()].to_owned();
        let start = text.floor_char_boundary(at - around.start - shown.start);
        let end = text.floor_char_boundary(start + span.end.saturating_sub(span.start) as usize);
        Self { text, highlight: start..end }
    }
}

/// Returns the range of the line that contains `at`, cut to `reach` bytes on each side.
pub(super) fn line_around(text: &str, at: usize, reach: usize) -> Range<usize> {
    let at = text.floor_char_boundary(at);
    let from = text.floor_char_boundary(at.saturating_sub(reach));
    let to = text.floor_char_boundary(at + reach);
    let start = text[from..at].rfind(['\n', '\r']).map_or(from, |found| from + found + 1);
    start..text[at..to].find(['\n', '\r']).map_or(to, |found| at + found)
}

/// Replaces each byte of a credential with a star, so that positions stay valid.
fn redact(line: &str, secret: Option<Range<usize>>) -> String {
    let mut shown = line.to_owned();
    let mut star = |hidden| {
        for literal in outside_references(line, hidden) {
            shown.replace_range(literal.clone(), &"*".repeat(literal.len()));
        }
    };
    secret.into_iter().for_each(&mut star);
    let mut from = 0;
    while let Some(found) = LABEL.captures_at(line, from) {
        from = found.get_match().end();
        let hidden = match (found.get(1), found.get(2).or(found.get(3))) {
            (Some(password), _) => password.range(),
            (_, Some(name))
                if is_credential_header(name.as_str()) && !line[..name.start()].ends_with("${") =>
            {
                from..from + value_length(&line[from..], has_open_brace(&line[..name.start()]))
            }
            _ => continue,
        };
        from = from.max(hidden.end);
        star(hidden);
    }
    shown
}

fn has_open_brace(before: &str) -> bool {
    before.matches('{').count() > before.matches('}').count()
}

/// Returns the length of the value that starts here. In doubt, it runs to the end of the line.
fn value_length(value: &str, in_braces: bool) -> usize {
    match value.chars().next() {
        Some('{') => 0,
        Some(quote @ ('"' | '\'')) if in_braces && !value.contains('\\') => {
            value.find(&format!("{quote},")).map_or(value.len(), |end| end + 1)
        }
        Some('"' | '\'' | '[') => value.len(),
        _ if in_braces => value.find(',').unwrap_or(value.len()),
        _ => value.find(" #").unwrap_or(value.len()),
    }
}

/// Returns the parts of `range` to redact. `${NAME}` stays visible, but `${NAME:-default}` does
/// not.
fn outside_references(line: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = range.start;
    for (open, _) in line[range.clone()].match_indices("${") {
        let open = range.start + open;
        let Some(length) = line[open..range.end].find('}') else { break };
        if open >= start && !line[open..open + length].contains(":-") {
            parts.push(start..open);
            start = open + length + 1;
        }
    }
    parts.push(start..range.end);
    let trimmed = |part: Range<usize>| {
        let is_punctuation = |c| matches!(c, '"' | '\'' | ' ' | '}' | ']');
        let text = line[part.clone()].trim_start_matches(is_punctuation);
        let start = part.end - text.len();
        start..start + text.trim_end_matches(is_punctuation).len()
    };
    parts.into_iter().map(trimmed).collect()
}
