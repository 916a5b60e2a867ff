//! Exact answers about numbers of any length, in time linear in their text.
//!
//! An `f64` would pass `100.00000000000000000001` for `maximum: 100`, and a big-number library would
//! spend quadratic time parsing a megabyte of digits.

use std::borrow::Cow;
use std::cmp::Ordering;

/// Beyond this, an exponent is not written out as zeros.
const MAX_ZEROS: i64 = 64;
/// The most digits of a divisor for which a remainder times ten fits a `u128`.
pub(super) const MAX_DIVISOR_DIGITS: usize = 37;

/// `digits` times ten to the `exponent`. Equal numbers have equal fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Decimal<'a> {
    negative: bool,
    /// With no zero at either end; empty for zero.
    digits: Cow<'a, str>,
    exponent: i64,
}

impl<'a> Decimal<'a> {
    /// `text` is a number in JSON's syntax.
    pub(super) fn new(text: &'a str) -> Self {
        let unsigned = text.trim_start_matches('-');
        let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let overflow = if power.starts_with('-') { i64::MIN } else { i64::MAX };
        let power = power.parse().unwrap_or(overflow).clamp(i64::MIN / 2, i64::MAX / 2);
        let (digits, zeros) = match fraction {
            "" => (Cow::Borrowed(whole.trim_matches('0')), trailing_zeros(whole)),
            _ => {
                let joined = [whole, fraction].concat();
                (Cow::Owned(joined.trim_matches('0').to_owned()), trailing_zeros(&joined))
            }
        };
        if digits.is_empty() {
            return Self { negative: false, digits, exponent: 0 };
        }
        Self {
            negative: text.starts_with('-'),
            digits,
            exponent: power + zeros - fraction.len() as i64,
        }
    }

    pub(super) fn is_plain(text: &str) -> bool {
        !text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
    }

    pub(super) fn is_whole(text: &str) -> bool {
        Self::is_plain(text) || Decimal::new(text).exponent >= 0
    }

    pub(super) fn into_owned(self) -> Decimal<'static> {
        Decimal {
            negative: self.negative,
            digits: self.digits.into_owned().into(),
            exponent: self.exponent,
        }
    }

    pub(super) fn significant_digits(&self) -> usize {
        self.digits.len()
    }

    /// The same number with neither fraction nor exponent, if it is whole.
    pub(super) fn to_plain(&self) -> Option<String> {
        let sign = if self.negative { "-" } else { "" };
        let digits = if self.digits.is_empty() { "0" } else { &self.digits };
        (0..=MAX_ZEROS)
            .contains(&self.exponent)
            .then(|| format!("{sign}{digits}{}", "0".repeat(self.exponent as usize)))
    }

    pub(super) fn is_multiple_of(&self, divisor: &Decimal) -> bool {
        if self.digits.is_empty() {
            return true;
        }
        let shift = self.exponent.saturating_sub(divisor.exponent);
        let (Ok(modulus), Ok(shift)) = (divisor.digits.parse::<u128>(), usize::try_from(shift))
        else {
            return false;
        };
        // A `u128` has fewer than 128 factors of two or five, so more zeros change nothing.
        let digits = self.digits.bytes().chain(std::iter::repeat_n(b'0', shift.min(128)));
        digits.fold(0, |rest, digit| (rest * 10 + u128::from(digit - b'0')) % modulus) == 0
    }

    pub(super) fn compare(&self, other: &Decimal) -> Ordering {
        let by_size = self.size().cmp(&other.size());
        other.negative.cmp(&self.negative).then(if self.negative {
            by_size.reverse()
        } else {
            by_size
        })
    }

    fn size(&self) -> (bool, i64, &str) {
        (!self.digits.is_empty(), self.exponent + self.digits.len() as i64, &self.digits)
    }
}

fn trailing_zeros(digits: &str) -> i64 {
    (digits.len() - digits.trim_end_matches('0').len()) as i64
}
