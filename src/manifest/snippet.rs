//! The line that a diagnostic shows. Whatever the problem is, a credential on that line is starred
//! out: findings end up in CI logs and pull requests.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::{Span, is_credential_header};

/// How many bytes of a long line are shown, and searched for a credential's name, on either side.
const SHOWN: usize = 160;
const SEARCHED: usize = 1024;

/// `name: `, `name=` and `--name `; or the password in a URL.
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
    /// `secret` is starred out whatever it is called on this line.
    pub(super) fn new(source: &str, span: Span, secret: Option<Span>) -> Self {
        let at = source.floor_char_boundary(span.start as usize);
        let around = line_around(source, at, SEARCHED);
        let within = |byte: u32| (byte as usize).clamp(around.start, around.end) - around.start;
        let secret = secret.map(|secret| within(secret.start)..within(secret.end));
        let line = conceal(&source[around.clone()], secret);
        let shown = line_around(&line, at - around.start, SHOWN);
        let text = line[shown.clone()].to_owned();
        let start = text.floor_char_boundary(at - around.start - shown.start);
        let end = text.floor_char_boundary(start + span.end.saturating_sub(span.start) as usize);
        Self { text, highlight: start..end }
    }
}

/// The line that holds `at`, but no more than `reach` bytes to either side.
pub(super) fn line_around(text: &str, at: usize, reach: usize) -> Range<usize> {
    let at = text.floor_char_boundary(at);
    let from = text.floor_char_boundary(at.saturating_sub(reach));
    let to = text.floor_char_boundary(at + reach);
    let start = text[from..at].rfind(['\n', '\r']).map_or(from, |found| from + found + 1);
    start..text[at..to].find(['\n', '\r']).map_or(to, |found| at + found)
}

/// Stars out credentials, byte for byte, so that positions still hold.
fn conceal(line: &str, secret: Option<Range<usize>>) -> String {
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

/// How far a value reaches. When in doubt, to the end of the line.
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

/// The parts of `range` that are not a mere name in `${…}`. A default value is not a mere name.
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
