//! International bank account numbers (ISO 13616).

use super::chars::{next, previous};
use super::{Find, Kind};

/// The IBAN whose first check digit is at `at`, if there is one.
#[inline]
pub(super) fn at_check_digits(text: &str, at: usize) -> Option<Find<'static>> {
    let (second, second_at) = previous(text, at);
    if !second.is_ascii_alphabetic() {
        return None;
    }
    let (first, start) = previous(text, second_at);
    let country = [first, second].map(|c| u8::try_from(c).unwrap_or(0).to_ascii_uppercase());
    let length = length_in(&country)?;
    let labelled = text.as_bytes()[..start].ends_with(b"IBAN");
    if previous(text, start).0.is_ascii_alphanumeric() && !labelled {
        return None;
    }
    let (mut values, mut end) = ([0; 34], start);
    for (i, value) in values[..length].iter_mut().enumerate() {
        let (mut c, mut after) = next(text, end);
        if i >= 4 && matches!(c, ' ' | '-') {
            (c, after) = next(text, after);
        }
        (*value, end) = (c.to_digit(36)?, after);
    }
    // The country and the check digits count last, and a letter counts as two digits.
    let rotated = values[4..length].iter().chain(&values[..4]);
    let remainder = rotated.fold(0, |sum, &v| (sum * if v < 10 { 10 } else { 100 } + v) % 97);
    (remainder == 1 && values[3] < 10 && !next(text, end).0.is_ascii_alphanumeric())
        .then(|| Kind::Iban.at(start..end))
}

/// The length that the IBAN registry gives for a country.
fn length_in(country: &[u8; 2]) -> Option<usize> {
    Some(match country {
        b"NO" => 15,
        b"BE" => 16,
        b"DK" | b"FI" | b"FK" | b"FO" | b"GL" | b"NL" | b"SD" => 18,
        b"MK" | b"SI" => 19,
        b"AT" | b"BA" | b"EE" | b"KZ" | b"LT" | b"LU" | b"MN" | b"XK" => 20,
        b"CH" | b"HR" | b"LI" | b"LV" => 21,
        b"BG" | b"BH" | b"CR" | b"DE" | b"GB" | b"GE" | b"IE" | b"ME" | b"RS" | b"VA" => 22,
        b"AE" | b"GI" | b"IL" | b"IQ" | b"OM" | b"SO" | b"TL" => 23,
        b"AD" | b"CZ" | b"ES" | b"MD" | b"PK" | b"RO" | b"SA" | b"SE" | b"SK" | b"TN" | b"VG" => 24,
        b"LY" | b"PT" | b"ST" => 25,
        b"IS" | b"TR" => 26,
        b"BI" | b"DJ" | b"FR" | b"GR" | b"IT" | b"MC" | b"MR" | b"SM" => 27,
        b"AL" | b"AZ" | b"BY" | b"CY" | b"DO" | b"GT" | b"HN" | b"HU" | b"LB" | b"NI" => 28,
        b"PL" | b"SV" => 28,
        b"BR" | b"EG" | b"PS" | b"QA" | b"UA" => 29,
        b"JO" | b"KW" | b"MU" | b"YE" => 30,
        b"MT" | b"SC" => 31,
        b"LC" => 32,
        b"RU" => 33,
        _ => return None,
    })
}
