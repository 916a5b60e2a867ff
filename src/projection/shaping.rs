//! The options that change how a value is written: `map`, `as: datetime` and `maxLength`.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::json::Json;

/// From this size on, a Unix time is in milliseconds. As seconds it would be in the year 5138, and as
/// milliseconds it is in 1973.
const FIRST_MILLISECONDS: i64 = 100_000_000_000;
/// Numbers that are more likely something else than the time which they would give.
const AMBIGUOUS: [Range<i64>; 4] = [
    // A date such as 20240131, also with minutes or seconds after it.
    19_000_101..21_000_101,
    190_001_010_000..210_001_010_000,
    19_000_101_000_000..21_000_101_000_000,
    // Seconds after 2286, as in "never expires", or milliseconds around 1970, as in a date of birth.
    FIRST_MILLISECONDS / 10..FIRST_MILLISECONDS,
];
/// The start of the year 0. RFC 3339 has no earlier date.
const EARLIEST_SECOND: i64 = -62_167_219_200;

/// How the unmasked values at and under a path are written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Shaping {
    pub(crate) map: Option<Arc<ValueMap>>,
    pub(crate) as_datetime: bool,
    /// How many characters of a string are kept.
    pub(crate) max_length: Option<usize>,
}

impl Shaping {
    pub(crate) fn is_empty(&self) -> bool {
        self.map.is_none() && !self.as_datetime && self.max_length.is_none()
    }

    /// Whether two values may be written alike, so that the result tells less than the response.
    pub(crate) fn may_hide(&self) -> bool {
        self.map.is_some() || self.max_length.is_some()
    }

    /// Each option as a manifest writes it.
    pub(crate) fn options(&self) -> Vec<String> {
        let map = self.map.as_deref().map(|map| {
            let entries = map.entries().map(|(key, value)| format!("{key}: {value}"));
            format!("map: {{{}}}", Vec::from_iter(entries).join(", "))
        });
        let datetime = self.as_datetime.then(|| "as: datetime".into());
        let length = self.max_length.map(|length| format!("maxLength: {length}"));
        [map, datetime, length].into_iter().flatten().collect()
    }

    /// Adds the options of a path that ends at the same values or above them.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        let ValueShaping { as_datetime, max_length, .. } = self.borrowed().within(outer.borrowed());
        Self { map: self.map.clone().or_else(|| outer.map.clone()), as_datetime, max_length }
    }

    #[inline(always)]
    pub(super) fn borrowed(&self) -> ValueShaping<'_> {
        let Self { map, as_datetime, max_length } = self;
        ValueShaping { map: map.as_deref(), as_datetime: *as_datetime, max_length: *max_length }
    }
}

/// The [`Shaping`] of all the paths that end at one value or above it.
#[derive(Clone, Copy, Default)]
pub(super) struct ValueShaping<'a> {
    pub(super) map: Option<&'a ValueMap>,
    pub(super) as_datetime: bool,
    pub(super) max_length: Option<usize>,
}

impl ValueShaping<'_> {
    /// The nearest map applies, and the shortest length.
    pub(super) fn within(self, outer: Self) -> Self {
        Self {
            map: self.map.or(outer.map),
            as_datetime: self.as_datetime || outer.as_datetime,
            max_length: self.max_length.into_iter().chain(outer.max_length).min(),
        }
    }
}

/// The entries of a `map`, sorted for searching.
#[derive(Debug, PartialEq)]
pub(crate) struct ValueMap(Vec<Replacement>);

#[derive(Debug, PartialEq)]
pub(super) struct Replacement {
    key: String,
    pub(super) value: Json,
    /// The value as JSON text.
    pub(super) written: String,
}

impl ValueMap {
    pub(crate) fn new(entries: impl IntoIterator<Item = (String, Json)>) -> Self {
        let entry =
            |(key, value): (_, Json)| Replacement { key, written: value.to_string(), value };
        let mut entries = Vec::from_iter(entries.into_iter().map(entry));
        entries.sort_by(|left, right| shortest_first(left.key.as_bytes(), right.key.as_bytes()));
        Self(entries)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|entry| (&*entry.key, &entry.value))
    }

    /// `text` is a string without its quotes and escapes, or any other value as it is written.
    #[inline]
    pub(super) fn get(&self, text: &[u8]) -> Option<&Replacement> {
        let found = self.0.binary_search_by(|entry| shortest_first(entry.key.as_bytes(), text));
        found.ok().map(|index| &self.0[index])
    }
}

/// Keys are short, so comparing byte by byte is faster than a call to `memcmp`.
#[inline(always)]
fn shortest_first(left: &[u8], right: &[u8]) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.iter().cmp(right))
}

/// Reads Unix seconds or milliseconds, written in digits with an optional sign and fraction.
#[inline]
pub(super) fn unix_time(text: &[u8]) -> Option<Timestamp> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let (whole, length) = leading_number(digits, 18)?;
    let billionths = match &digits[length..] {
        [] => 0,
        [b'.', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit) => {
            let (number, length) = leading_number(fraction, 9)?;
            number * 10_i64.pow(9 - length as u32)
        }
        _ => return None,
    };
    let (seconds, nanoseconds) = match whole {
        _ if AMBIGUOUS.iter().any(|range| range.contains(&whole)) => return None,
        ..FIRST_MILLISECONDS => (whole, billionths),
        _ => (whole / 1000, whole % 1000 * 1_000_000 + billionths / 1000),
    };
    let time = Timestamp::new(sign * seconds, (sign * nanoseconds) as i32);
    time.ok().filter(|_| sign * seconds > EARLIEST_SECOND)
}

/// Reads up to `most` digits from the start of a text, and returns their value and their count.
#[inline(always)]
fn leading_number(text: &[u8], most: usize) -> Option<(i64, usize)> {
    let digits = text.iter().take(most).take_while(|byte| byte.is_ascii_digit());
    let append = |(number, count), digit: &u8| (number * 10 + i64::from(digit - b'0'), count + 1);
    Some(digits.fold((0, 0), append)).filter(|(_, count)| *count > 0)
}

/// Writes a time as a JSON string, by RFC 3339 in UTC. With jiff's general printer, a projection that
/// converts one time in each record takes a tenth longer.
#[inline]
pub(super) fn write_time(out: &mut Vec<u8>, time: Timestamp) {
    let time = Offset::UTC.to_datetime(time);
    let year = [time.year() / 100, time.year() % 100].map(|part| part as i8);
    let parts =
        [year[0], year[1], time.month(), time.day(), time.hour(), time.minute(), time.second()];
    let mut text = *br#""0000-00-00T00:00:00"#;
    for (part, at) in parts.into_iter().zip([1, 3, 6, 9, 12, 15, 18]) {
        text[at] += part as u8 / 10;
        text[at + 1] += part as u8 % 10;
    }
    out.extend_from_slice(&text);
    let (mut fraction, mut unit) = (time.subsec_nanosecond(), 100_000_000);
    out.extend((fraction > 0).then_some(b'.'));
    while fraction > 0 {
        out.push(b'0' + (fraction / unit) as u8);
        (fraction, unit) = (fraction % unit, unit / 10);
    }
    out.extend_from_slice(b"Z\"");
}

/// Returns the first `length` characters of a text, and the number of the others.
#[inline]
pub(super) fn split_at_length(text: &str, length: Option<usize>) -> (&str, usize) {
    match length.filter(|&length| length < text.len()) {
        None => (text, 0),
        Some(length) if text.is_ascii() => (&text[..length], text.len() - length),
        Some(length) => {
            let end = text.char_indices().nth(length).map_or(text.len(), |(end, _)| end);
            (&text[..end], text[end..].chars().count())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{EARLIEST_SECOND, Timestamp, write_time};

    #[test]
    fn a_time_is_written_as_jiff_writes_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let second = rng.i64(EARLIEST_SECOND + 1..Timestamp::MAX.as_second());
            let unit = 10_i32.pow(rng.u32(..=9));
            let time = Timestamp::new(second, rng.i32(0..1_000_000_000) / unit * unit).unwrap();
            let mut written = Vec::new();
            write_time(&mut written, time);
            assert_eq!(String::from_utf8(written).unwrap(), format!("\"{time}\""));
        }
    }
}
