//! Compares and divides numbers of any length exactly, in time linear in their text.
//!
//! As an `f64`, two 19-digit ids can be equal and `100.00000000000000000001` passes `maximum: 100`. A
//! big-number library would spend quadratic time parsing a megabyte of digits.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// A larger exponent is not expanded into zeros.
const MAX_ZEROS: i64 = 64;

/// A number whose value is its digits times ten to the power of `exponent`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Decimal<'a> {
    negative: bool,
    /// The digits, without leading or trailing zeros. They may still include the decimal point.
    written: Cow<'a, [u8]>,
    exponent: i64,
}

impl<'a> Decimal<'a> {
    /// With a divisor of up to this many digits, ten times a remainder still fits in a `u128`.
    pub(crate) const MAX_DIVISOR_DIGITS: usize = 37;

    /// `text` is a number in JSON's syntax.
    pub(crate) fn new(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let text = text.as_ref();
        let end = text.iter().position(|byte| matches!(byte, b'e' | b'E')).unwrap_or(text.len());
        let (mantissa, power) = text.split_at(end);
        let significant = |byte: &u8| matches!(byte, b'1'..=b'9');
        let (first, last) =
            (mantissa.iter().position(significant), mantissa.iter().rposition(significant));
        let Some((first, last)) = first.zip(last) else { return Self::default() };

        let point = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(end);
        let shift = point as i64 - last as i64 - i64::from(last < point);
        let size = power.iter().filter(|byte| byte.is_ascii_digit());
        // Cap the exponent, so that adding a length to it cannot overflow.
        let size =
            size.fold(0, |size, digit| (size * 10 + i64::from(digit - b'0')).min(i64::MAX / 16));
        Self {
            negative: text[0] == b'-',
            written: mantissa[first..=last].into(),
            exponent: shift + if power.get(1) == Some(&b'-') { -size } else { size },
        }
    }

    /// Returns whether the number is written without a fraction or an exponent.
    pub(crate) fn is_plain(text: &str) -> bool {
        !text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
    }

    pub(crate) fn is_whole(text: &str) -> bool {
        Self::is_plain(text) || Decimal::new(text).exponent >= 0
    }

    pub(crate) fn into_owned(self) -> Decimal<'static> {
        let Self { negative, written, exponent } = self;
        Decimal { negative, written: written.into_owned().into(), exponent }
    }

    pub(crate) fn significant_digits(&self) -> usize {
        self.digits().count()
    }

    /// Writes the number without a fraction or an exponent, if it is an integer.
    pub(crate) fn to_plain(&self) -> Option<String> {
        if self.written.is_empty() {
            return Some("0".into());
        }
        (0..=MAX_ZEROS).contains(&self.exponent).then(|| {
            let digits = self.digits().chain(std::iter::repeat_n(b'0', self.exponent as usize));
            self.negative.then_some(b'-').into_iter().chain(digits).map(char::from).collect()
        })
    }

    /// `divisor` must not be zero, and must have at most [`Self::MAX_DIVISOR_DIGITS`] digits.
    pub(crate) fn is_multiple_of(&self, divisor: &Decimal) -> bool {
        let append = |number: u128, digit: u8| number * 10 + u128::from(digit - b'0');
        let Ok(shift) = usize::try_from(self.exponent - divisor.exponent) else {
            return self.written.is_empty();
        };
        if !(1..=Self::MAX_DIVISOR_DIGITS).contains(&divisor.significant_digits()) {
            return false;
        }
        let modulus = divisor.digits().fold(0, append);
        // A `u128` has fewer than 128 factors of two or five, so more zeros change nothing.
        let digits = self.digits().chain(std::iter::repeat_n(b'0', shift.min(128)));
        digits.fold(0, |rest, digit| append(rest, digit) % modulus) == 0
    }

    pub(crate) fn compare(&self, other: &Decimal) -> Ordering {
        let by_size = self
            .magnitude()
            .cmp(&other.magnitude())
            .then_with(|| self.digits().cmp(other.digits()));
        other.negative.cmp(&self.negative).then(if self.negative {
            by_size.reverse()
        } else {
            by_size
        })
    }

    /// Returns the exponent of the next power of ten above the number, or `None` for zero.
    fn magnitude(&self) -> Option<i64> {
        (!self.written.is_empty()).then(|| self.exponent + self.significant_digits() as i64)
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.written.iter().copied().filter(|&byte| byte != b'.')
    }
}

impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.compare(other).is_eq()
    }
}

impl Eq for Decimal<'_> {}

impl Hash for Decimal<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.negative, self.exponent).hash(state);
        self.digits().for_each(|digit| state.write_u8(digit));
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    #[test]
    fn every_spelling_of_a_number_orders_divides_and_prints_as_its_value() {
        let mut random = fastrand::Rng::with_seed(11);
        // Returns a number of thousandths, and a random way to write it.
        let mut number = || {
            let value = random.i64(-300..300) * 10_i64.pow(random.u32(..5));
            let (sign, size) = (if value < 0 { "-" } else { "" }, value.abs());
            let spellings = [
                format!("{value}e-3"),
                format!("{sign}{}.{:03}", size / 1000, size % 1000),
                format!("{sign}{}.{:05}0E+2", size / 100_000, size % 100_000),
            ];
            (value, random.choice(spellings).unwrap())
        };
        for _ in 0..20_000 {
            let ((a, left), (b, right)) = (number(), number());
            let (x, y) = (Decimal::new(&left), Decimal::new(&right));
            assert_eq!(x.compare(&y), a.cmp(&b), "{left} {right}");
            assert_eq!(x.to_plain(), (a % 1000 == 0).then(|| (a / 1000).to_string()), "{left}");
            assert!(b == 0 || x.is_multiple_of(&y) == (a % b == 0), "{left} {right}");
        }
    }
}
