//! Reads CSV or TSV as a list of objects, by its header.
//!
//! Almost any text is a valid table of one column, and the `csv` crate accepts any quoting. So the
//! checks here are what keeps an error page, or a table of another dialect, from becoming a result.

use std::collections::HashSet;

use csv::{ReaderBuilder, StringRecord};

use super::expected::Expected;
use crate::json::{write_string, written_key};
use crate::projection::error::ProjectError;
use crate::projection::format_error::FormatError;
use crate::projection::scan::Scanner;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub(super) fn to_json(
    text: &str,
    separator: u8,
    expected: &Expected,
    limit: usize,
) -> Result<Vec<u8>, ProjectError> {
    let fail_at = |offset, error| ProjectError::at(error, text, offset);
    // Excel takes a first line such as `sep=,` as the name of the separator.
    let start = match text.as_bytes() {
        [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] if *named == separator => 5,
        _ => 0,
    };
    let table = &text.as_bytes()[start..];
    check_dialect(table, separator).map_err(|error| ProjectError::Format(error, 0))?;
    // Spreadsheets quote the fields of TSV as they do those of CSV. Other programs never do.
    let broken_quote = find_broken_quote(table, separator);
    if let Some(offset) = broken_quote.filter(|_| separator == b',') {
        return Err(fail_at(start + offset, FormatError::BrokenQuotes));
    }
    if separator == b'\t'
        && broken_quote.is_none()
        && let Some(offset) = find_stray_quote(table)
    {
        return Err(fail_at(start + offset, FormatError::BrokenQuotes));
    }
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .quoting(broken_quote.is_none())
        .has_headers(false)
        .flexible(true)
        .from_reader(table);
    let (mut row, mut header, mut out) = (StringRecord::new(), None, vec![b'[']);
    while reader.read_record(&mut row).map_err(|_| ProjectError::NotUtf8)? {
        if row.as_slice().trim().is_empty() {
            continue;
        }
        let end = start + reader.position().byte() as usize;
        let fail = |error| fail_at(text.as_bytes()[..end].trim_ascii_end().len(), error);
        match &header {
            None => header = Some(Header::new(&row).map_err(fail)?),
            Some(header) => {
                header.check(&row, out.len() == 1).map_err(fail)?;
                header.write(&row, &mut out);
            }
        }
        if out.len() > limit {
            return Err(ProjectError::Format(FormatError::TooLargeAsJson, 0));
        }
    }
    let has_rows = out.pop_if(|last| *last == b',').is_some();
    if !has_rows && header.is_some_and(|header| !header.is_plausible(expected)) {
        return Err(ProjectError::Format(FormatError::NoHeader, 0));
    }
    out.push(b']');
    Ok(out)
}

struct Header {
    /// A name is empty for a column that a spreadsheet saved only because it was once used.
    names: Vec<String>,
    /// Each name as a JSON key, with its colon.
    keys: Vec<Vec<u8>>,
    /// Whether a space follows a separator, as it does in prose.
    is_spaced: bool,
}

impl Header {
    fn new(row: &StringRecord) -> Result<Self, FormatError> {
        let (names, mut seen) = (row.iter().map(str::trim), HashSet::new());
        if names.clone().any(|name| !name.is_empty() && !seen.insert(name)) {
            return Err(FormatError::RepeatedColumn);
        }
        let is_spaced = row.iter().skip(1).any(|name| name.starts_with(' '));
        let keys = names.clone().map(written_key).collect();
        Ok(Self { names: names.map(str::to_owned).collect(), keys, is_spaced })
    }

    fn check(&self, row: &StringRecord, is_first: bool) -> Result<(), FormatError> {
        let is_unnamed = |(name, value): (&String, &str)| name.is_empty() && !value.is_empty();
        let has_unnamed = self.names.iter().zip(row).any(is_unnamed);
        let is_long = row.len() > self.names.len();
        // A spreadsheet pads a title with separators, up to the width of the table.
        let is_one_cell = || self.names.iter().filter(|name| !name.is_empty()).count() == 1;
        match (has_unnamed, is_long) {
            // The reader takes such quotes for a part of the value, which no filter would expect.
            _ if self.is_spaced && row.iter().any(|it| it.starts_with(" \"")) => {
                Err(FormatError::BrokenQuotes)
            }
            _ if is_first && (is_long || (has_unnamed && is_one_cell())) => {
                Err(FormatError::TitleRow)
            }
            (true, _) => Err(FormatError::UnnamedColumn),
            (_, true) => Err(FormatError::LongRow),
            _ if row.len() < self.names.len() => Err(FormatError::ShortRow),
            _ => Ok(()),
        }
    }

    fn write(&self, row: &StringRecord, out: &mut Vec<u8>) {
        let mut before = b'{';
        // Where `, ` separates both the names and the values, the space is no part of a value.
        let is_padded =
            self.is_spaced && row.iter().skip(1).all(|it| it.is_empty() || it.starts_with(' '));
        let values = (0..)
            .zip(row)
            .map(|(at, it)| it.strip_prefix(' ').filter(|_| is_padded && at > 0).unwrap_or(it));
        let columns = self.names.iter().zip(&self.keys);
        for ((_, key), value) in columns.zip(values).filter(|((name, _), _)| !name.is_empty()) {
            out.push(std::mem::replace(&mut before, b','));
            out.extend_from_slice(key);
            write_string(out, value);
        }
        out.extend_from_slice(b"},");
    }

    /// Whether a line with no rows under it is a header, and not a message such as `Session expired`.
    fn is_plausible(&self, expected: &Expected) -> bool {
        let columns = expected.items(&expected.top());
        if expected.names(&columns).next().is_none() {
            return self.names.len() > 1 && !self.is_spaced;
        }
        self.names.iter().any(|name| expected.is_named(&columns, name))
    }
}

/// Fails for JSON, for markup, and for a table whose first lines have another separator.
fn check_dialect(text: &[u8], separator: u8) -> Result<(), FormatError> {
    let text = text.trim_ascii();
    match text {
        [b'<', b'!' | b'?' | b'a'..=b'z' | b'A'..=b'Z', ..] => return Err(FormatError::IsMarkup),
        [b'{', ..] => return Err(FormatError::IsJson),
        [b'[', ..] if Scanner::new(text).skip(0, 0).is_ok() => return Err(FormatError::IsJson),
        _ => {}
    }
    let lines = text.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty());
    let lines: Vec<_> = lines.take(2).collect();
    let has = |line: &[u8], wanted: u8| {
        line.split(|&byte| byte == b'"').step_by(2).any(|unquoted| unquoted.contains(&wanted))
    };
    if lines.first().is_none_or(|header| has(header, separator)) {
        return Ok(());
    }
    let other = SEPARATORS.into_iter().find(|&other| lines.iter().all(|line| has(line, other)));
    other.map_or(Ok(()), |other| Err(FormatError::OtherSeparator(other)))
}

/// Returns where a quoted field starts that is never closed, or that goes on after its closing quote.
/// A reader that accepted it would put the following rows, which may be another tenant's, in that field.
fn find_broken_quote(text: &[u8], separator: u8) -> Option<usize> {
    let is_boundary =
        |at: usize| text.get(at).is_none_or(|it| [separator, b'\r', b'\n'].contains(it));
    let mut quotes = memchr::memchr_iter(b'"', text).peekable();
    while let Some(open) = quotes.next() {
        if open > 0 && !is_boundary(open - 1) {
            continue;
        }
        let close = loop {
            let Some(quote) = quotes.next() else { return Some(open) };
            if quotes.next_if_eq(&(quote + 1)).is_none() {
                break quote;
            }
        };
        if !is_boundary(close + 1) {
            return Some(open);
        }
    }
    None
}

/// Returns where a quoted field of TSV starts that spans lines, although every line is a whole row
/// without quoting too. Its quotes may be the values' own, as in `"Best` and `27"`, and the rows
/// between them would become one field.
fn find_stray_quote(text: &[u8]) -> Option<usize> {
    let count = |byte, line: &[u8]| memchr::memchr_iter(byte, line).count();
    let fields = || text.split_inclusive(|byte| matches!(byte, b'\t' | b'\n'));
    let opens = |field: &[u8]| field.starts_with(b"\"") && count(b'"', field) % 2 == 1;
    memchr::memchr(b'"', text)?;
    let before = fields().position(opens)?;
    let lines = text.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty());
    let mut widths = lines.map(|line| count(b'\t', line));
    let width = widths.next().filter(|&width| width > 0)?;
    widths.all(|own| own == width).then(|| fields().take(before).map(<[u8]>::len).sum())
}
