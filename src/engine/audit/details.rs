//! Picks the arguments and the values of a result that a tool's `audit` names, within a size limit.

use std::borrow::Cow;

use super::AuditDetails;
use crate::catalog::AuditRules;
use crate::json::Json;
use crate::projection::Projected;

const MAX_ARGUMENT_BYTES: usize = 16 << 10;
const MAX_SUBJECT_BYTES: usize = 64 << 10;

/// The details of one call, as far as it has come.
pub(super) struct PendingDetails<'a> {
    rules: &'a AuditRules,
    arguments: Option<BoundedJson>,
    subjects: Option<BoundedJson>,
}

impl<'a> PendingDetails<'a> {
    pub(super) fn new(rules: &'a AuditRules) -> Self {
        Self { rules, arguments: None, subjects: None }
    }

    pub(super) fn add_arguments(&mut self, validated: &Json) {
        let members = self.rules.arguments.iter().filter_map(|name| {
            Some(format!("{}:{}", Json::from(name.as_str()), validated.get(name)?))
        });
        self.arguments = Some(BoundedJson::join(['{', '}'], members, MAX_ARGUMENT_BYTES));
    }

    pub(super) fn add_subjects(&mut self, result: &Projected) {
        let values = self.rules.result.iter().flat_map(|path| result.select(path));
        self.subjects = Some(BoundedJson::join(['[', ']'], values, MAX_SUBJECT_BYTES));
    }

    pub(super) fn as_details(&self) -> AuditDetails<'_> {
        let (arguments, subjects) = (self.arguments.as_ref(), self.subjects.as_ref());
        AuditDetails {
            arguments: arguments.map(|json| json.text.as_str()),
            subjects: subjects.map_or("[]", |json| &json.text),
            omitted_arguments: arguments.map_or(0, |json| json.omitted),
            omitted_subjects: subjects.map_or(0, |json| json.omitted),
        }
    }
}

/// A JSON list or object, and how many of its entries were left out for lack of room.
struct BoundedJson {
    text: String,
    omitted: usize,
}

impl BoundedJson {
    /// An entry is kept whole or not at all, since a part of an id would name another record. Later
    /// entries are still tried, so that one long argument cannot push the others off the record.
    fn join(
        [open, close]: [char; 2],
        entries: impl Iterator<Item = impl AsRef<str>>,
        max_bytes: usize,
    ) -> Self {
        let (mut text, mut omitted) = (String::from(open), 0);
        for entry in entries {
            let entry = escape_line_breaks(entry.as_ref());
            let separator = if text.len() > 1 { "," } else { "" };
            if text.len() + separator.len() + entry.len() < max_bytes {
                text.extend([separator, &entry]);
            } else {
                omitted += 1;
            }
        }
        text.push(close);
        Self { text, omitted }
    }
}

/// JSON allows Unicode's other line breaks inside a string, but some log readers split lines there.
fn escape_line_breaks(json: &str) -> Cow<'_, str> {
    let mut escaped = Cow::Borrowed(json);
    for (line_break, escape) in
        [('\u{85}', r"\u0085"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")]
    {
        if escaped.contains(line_break) {
            escaped = escaped.replace(line_break, escape).into();
        }
    }
    escaped
}
