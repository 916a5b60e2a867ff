//! Dates, which must stay although they are grouped like phone numbers.

use super::chars::value;
use super::digits::Candidate;

/// How many groups at the start of `run` are a date, a month or a range of years.
pub(super) fn leading_groups(run: Candidate<'_>) -> Option<usize> {
    let mut parts = run.parts();
    let (a, b) = (parts.next()?, parts.next()?);
    let separator = run.separators[0];
    if run.plus || !matches!(separator, b'-' | b'.' | b'/') {
        return None;
    }
    let goes_on = |groups: usize| run.separators.get(groups - 1) == Some(&separator);
    if !goes_on(2) {
        let month = is_year(b) && is_day(b"1", a) && run.separators.get(1) == Some(&b'-');
        return (month || (is_year(a) && is_year(b))).then_some(2);
    }
    let c = parts.next()?;
    let year_last = (is_day(a, b) || is_day(b, a)) && (is_year(c) || c.len() == 2);
    ((is_year(a) && is_day(c, b)) || (year_last && (c.len() == 4 || !goes_on(3)))).then_some(3)
}

/// Whether `bytes` start with the shape `YYYY-MM-DD`, and no further digit.
#[inline]
pub(super) fn starts_with_iso(bytes: &[u8]) -> bool {
    let [b'1' | b'2', b'9' | b'0', a, b, b'-', b'0' | b'1', c, b'-', b'0'..=b'3', d, rest @ ..] =
        bytes
    else {
        return false;
    };
    [a, b, c, d].into_iter().all(u8::is_ascii_digit)
        && !rest.first().is_some_and(u8::is_ascii_digit)
}

/// Whether `digits` are a day of the calendar, written `YYYYMMDD`.
pub(super) fn is_compact(digits: &[u8]) -> bool {
    digits.len() == 8 && is_year(&digits[..4]) && {
        let last_day = match value(&digits[4..6]) {
            2 => 28 + u32::from(value(&digits[..4]).is_multiple_of(4)),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        (1..=last_day).contains(&value(&digits[6..]))
    }
}

pub(super) fn is_year(digits: &[u8]) -> bool {
    matches!(digits, [b'1', b'8' | b'9', _, _] | [b'2', b'0', _, _])
}

fn is_day(day: &[u8], month: &[u8]) -> bool {
    let within = |digits: &[u8], last| digits.len() <= 2 && (1..=last).contains(&value(digits));
    within(day, 31) && within(month, 12)
}
