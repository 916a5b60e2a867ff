//! The ways in which a response can fail to be NDJSON, CSV, TSV or XML. No message quotes the response.

use std::fmt::Display;

use crate::error::{Error, ErrorCode};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FormatError {
    IsJson,
    IsMarkup,
    /// An MCP result has no text block that could be the document, or has several.
    NotOneBlock,
    TooLargeAsJson,
    LineIsNotJson,
    OtherSeparator(u8),
    TitleRow,
    UnnamedColumn,
    RepeatedColumn,
    LongRow,
    ShortRow,
    BrokenQuotes,
    /// The only line has none of the columns that the paths name, so it is probably a message.
    NoHeader,
    MalformedXml,
    UnknownEntity,
    RepeatedElement,
}

impl FormatError {
    /// `line` is 0 if the fault has no place. Only the log gets it, since it could count hidden rows.
    pub(super) fn to_error(self, format: impl Display, line: u32) -> Error {
        const FIX_UPSTREAM: &str = "have the upstream send it well-formed";
        const FIX_HEADER: &str = "the first row must name each column once, with nothing above it";
        const SEE_ANSWER: &str =
            "it may be an error or a login page; if not, correct `result.format`";
        let (cause, fix) = match self {
            Self::IsJson => ("it is JSON", SEE_ANSWER),
            Self::IsMarkup => ("it is HTML or XML", SEE_ANSWER),
            Self::NotOneBlock => ("it is not in exactly one text block", "check `result.format`"),
            Self::TooLargeAsJson => {
                let message = "the upstream's answer is too large to read; ask for less, with a \
                               narrower query or a smaller page";
                let advice = "the upstream's answer grows too much as JSON; have the tool ask for \
                              fewer rows or columns";
                return Error::new(ErrorCode::ResultTooLarge, message).logged_as(advice);
            }
            Self::LineIsNotJson => ("a line is not one JSON value", SEE_ANSWER),
            Self::OtherSeparator(b',') => ("its separator is a comma", "say `result.format: csv`"),
            Self::OtherSeparator(b'\t') => ("its separator is a tab", "say `result.format: tsv`"),
            Self::OtherSeparator(other) => (
                if other == b';' {
                    "its separator is a semicolon (;)"
                } else {
                    "its separator is a vertical bar (|)"
                },
                "have the upstream separate the columns with commas or tabs",
            ),
            Self::TitleRow => (
                "its first row names fewer columns than the next row has, so it is a title row or an \
                 incomplete header",
                FIX_HEADER,
            ),
            Self::UnnamedColumn => ("a column has an empty name in the header", FIX_HEADER),
            Self::RepeatedColumn => ("a column's name is repeated in the header", FIX_HEADER),
            Self::LongRow => ("a row has more fields than the header has columns", FIX_UPSTREAM),
            Self::ShortRow => ("a row has fewer fields than the header has columns", FIX_UPSTREAM),
            Self::BrokenQuotes => (
                "a quoted field is not closed, or it is unclear where it begins or ends",
                FIX_UPSTREAM,
            ),
            Self::NoHeader => ("its only line is not the expected header", SEE_ANSWER),
            Self::MalformedXml => ("it is not well-formed", SEE_ANSWER),
            Self::UnknownEntity => (
                "it uses an entity that XML does not predefine, and no DTD is read",
                "have the upstream write the character itself, or its number",
            ),
            Self::RepeatedElement => (
                "an element is repeated where one is expected",
                "step into it with `[*]` or `[0]`, in each path that reads it",
            ),
        };
        let message = format!("the upstream's answer cannot be read as {format}: {cause}");
        let place = if line == 0 { String::new() } else { format!(" (line {line})") };
        let advice = format!("{message}{place}; {fix}");
        Error::new(ErrorCode::UnexpectedResult, message).logged_as(advice)
    }
}
