//! Telling prose from structured data. Prose may be shown whole, as an error's message or under
//! `projection: text`. Data may not, because nobody has named its fields.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::scan::Scanner;
use crate::json::without_bom;

/// Where an error keeps its message, in order of preference.
pub(super) const MESSAGE_KEYS: [&str; 4] = ["message", "msg", "error", "detail"];
/// How many objects and strings a message may be wrapped in.
const MAX_WRAPPERS: usize = 6;
/// What may stand between the columns of a table.
const SEPARATORS: [u8; 4] = *b",\t;|";

/// Where structured data begins in a text: JSON that may be broken, cut or escaped, a map as Python,
/// JavaScript or Java prints it, HTML, XML or a table.
pub(super) fn data_start(text: &[u8]) -> Option<usize> {
    static DATA: LazyLock<Regex> = LazyLock::new(|| {
        let object = r#"\{(?:\s|\\+[nrt])*(?:\\*["']|[\w$]+\s*[:=])"#;
        let list = r#"\[(?:\s|\\+[nrt])*(?:\\*["']|[\[{(]|-?[\d.]+\s*,)"#;
        // A lone `<id>` in a sentence is a placeholder, so a later tag must close something.
        let markup = r"\A\s*<[A-Za-z!?]|<[A-Za-z!?](?s:.)*?(?:</[A-Za-z]|/>)";
        Regex::new(&format!("(?-u){object}|{list}|{markup}")).expect("the pattern is valid")
    });
    if table_header(text).is_some() { Some(0) } else { DATA.find(text).map(|found| found.start()) }
}

/// The names in the header of a text that is a table, and in those of its Markdown tables.
pub(super) fn columns(text: &str) -> impl Iterator<Item = &str> {
    let header = table_header(text.as_bytes()).and_then(|header| str::from_utf8(header).ok());
    let is_rule = |line: &str| {
        line.contains('|') && line.trim_start_matches(['|', ' ', ':']).starts_with('-')
    };
    let markdown = text.lines().zip(text.lines().skip(1)).filter(move |(_, next)| is_rule(next));
    let names = header
        .into_iter()
        .chain(markdown.map(|(header, _)| header))
        .flat_map(|header| header.split(SEPARATORS.map(char::from)));
    names.map(|name| name.trim().trim_matches('"'))
}

/// The first line, if the first two have the same number of some separator. Prose has a space after one.
fn table_header(text: &[u8]) -> Option<&[u8]> {
    let mut lines = text.trim_ascii().split(|&byte| byte == b'\n');
    let (header, row) = (lines.next()?, lines.next()?);
    let is_separator = |separator| {
        let count = |line: &[u8]| {
            let unquoted = line.trim_ascii_start().split(|&byte| byte == b'"').step_by(2);
            unquoted.flatten().filter(|&&byte| byte == separator).count()
        };
        let is_spaced = header.windows(2).any(|pair| pair == [separator, b' ']);
        count(header) > 0 && count(header) == count(row) && !is_spaced
    };
    SEPARATORS.into_iter().any(is_separator).then_some(header)
}

/// Whether a text has structured data anywhere in it.
pub(crate) fn holds_data(text: &[u8]) -> bool {
    data_start(without_bom(text)).is_some()
}

/// The message in what an upstream said of a failure, which may have been cut short: the prose
/// before any data, and the string that a JSON object has under one of [`MESSAGE_KEYS`].
pub(crate) fn error_message(said: &str) -> String {
    error_message_except(said, &|_| false)
}

/// Works like [`error_message`], but reads no member whose name `is_withheld`.
pub(super) fn error_message_except(said: &str, is_withheld: &dyn Fn(&str) -> bool) -> String {
    let keys = Vec::from_iter(MESSAGE_KEYS.into_iter().filter(|key| !is_withheld(key)));
    message_of_text(without_bom(said.as_bytes()), &keys, MAX_WRAPPERS)
}

fn message_of_text(text: &[u8], keys: &[&str], wrappers: usize) -> String {
    let text = text.trim_ascii();
    let is_encoded = matches!(text, [b'"', b'{' | b'[', ..]);
    if is_encoded || Scanner::new(text).skip(0, 0) == Ok(text.len()) {
        return message_of_value(text, keys, wrappers);
    }
    let (prose, data) = text.split_at(data_start(text).unwrap_or(text.len()));
    let (prose, inner) = (String::from_utf8_lossy(prose), message_of_value(data, keys, wrappers));
    format!("{} {inner}", prose.trim_end()).trim().to_owned()
}

/// `text` begins with a JSON value, or has no message.
fn message_of_value(text: &[u8], keys: &[&str], wrappers: usize) -> String {
    let Some(wrappers) = wrappers.checked_sub(1) else { return String::new() };
    if text.first() == Some(&b'"') {
        // The string may have been cut, even within an escape, which is at most six bytes long.
        let decoded = (0..6).find_map(|cut| {
            let closed = [&text[..text.len().checked_sub(cut)?], b"\""].concat();
            Some(Scanner::new(&closed).string(0).ok()?.0.decoded().ok()?.into_owned())
        });
        return message_of_text(&decoded.unwrap_or_default(), keys, wrappers);
    }
    let values = keys.iter().filter_map(|key| Scanner::new(text).first_member(0, key));
    let mut messages = values.map(|at| message_of_value(&text[at..], keys, wrappers));
    messages.find(|message| !message.is_empty()).unwrap_or_default()
}
