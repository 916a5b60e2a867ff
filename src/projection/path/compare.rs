//! Equality and order of JSON values. Numbers are compared as decimals, never as floats, because
//! two 19-digit ids can be the same float.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::json::Json;

#[derive(Debug)]
pub(in crate::projection) enum Scalar<'a> {
    Null,
    Bool(bool),
    Number(Cow<'a, [u8]>),
    /// Decoded. UTF-8 sorts by code point, as the standard asks.
    String(Cow<'a, [u8]>),
}

impl<'a> Scalar<'a> {
    pub(super) fn of(value: &'a Json) -> Option<Self> {
        match value {
            Json::Null => Some(Self::Null),
            Json::Bool(value) => Some(Self::Bool(*value)),
            Json::Number(digits) => Some(Self::Number(digits.as_bytes().into())),
            Json::String(text) => Some(Self::String(text.as_bytes().into())),
            Json::List(_) | Json::Object(_) => None,
        }
    }

    /// `None` for two values that differ and have no order.
    pub(super) fn compare(&self, other: &Scalar<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Null, Scalar::Null) => Some(Ordering::Equal),
            (Self::Bool(left), Scalar::Bool(right)) if left == right => Some(Ordering::Equal),
            (Self::Number(left), Scalar::Number(right))
                if is_natural(left) && is_natural(right) =>
            {
                Some(left.len().cmp(&right.len()).then_with(|| left.iter().cmp(right.iter())))
            }
            (Self::Number(left), Scalar::Number(right)) => {
                Some(Decimal::new(left).compare(&Decimal::new(right)))
            }
            (Self::String(left), Scalar::String(right)) => Some(left.cmp(right)),
            _ => None,
        }
    }
}

fn is_natural(number: &[u8]) -> bool {
    number.iter().all(u8::is_ascii_digit)
}

/// Deep equality, in which the order of an object's members plays no part.
pub(super) fn same(left: &Json, right: &Json) -> bool {
    fn sorted(members: &[(String, Json)]) -> Vec<&(String, Json)> {
        let mut members: Vec<_> = members.iter().collect();
        members.sort_by_key(|(name, _)| name);
        members
    }
    match (left, right) {
        (Json::List(left), Json::List(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same(a, b))
        }
        (Json::Object(left), Json::Object(right)) => {
            left.len() == right.len()
                && sorted(left)
                    .into_iter()
                    .zip(sorted(right))
                    .all(|(a, b)| a.0 == b.0 && same(&a.1, &b.1))
        }
        _ => Scalar::of(left)
            .zip(Scalar::of(right))
            .is_some_and(|(a, b)| a.compare(&b) == Some(Ordering::Equal)),
    }
}

/// `sign` × 0.`digits` × 10^`exponent`, with no zero at either end of `digits`, which may still
/// hold the decimal point.
struct Decimal<'a> {
    sign: i8,
    digits: &'a [u8],
    exponent: i64,
}

impl<'a> Decimal<'a> {
    fn new(text: &'a [u8]) -> Self {
        let end = text.iter().position(|byte| matches!(byte, b'e' | b'E')).unwrap_or(text.len());
        let (mantissa, power) = text.split_at(end);
        let significant = |byte: &u8| matches!(byte, b'1'..=b'9');
        let Some((first, last)) =
            mantissa.iter().position(significant).zip(mantissa.iter().rposition(significant))
        else {
            return Self { sign: 0, digits: &[], exponent: 0 };
        };
        let point = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(end);
        let shift = point as i64 - first as i64 + i64::from(first > point);
        let size = power.iter().filter(|byte| byte.is_ascii_digit());
        let size = size.fold(0_i64, |sum, digit| {
            sum.saturating_mul(10).saturating_add(i64::from(digit - b'0'))
        });
        Self {
            sign: if text[0] == b'-' { -1 } else { 1 },
            digits: &mantissa[first..=last],
            exponent: shift.saturating_add(if power.get(1) == Some(&b'-') { -size } else { size }),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let digits = |number: &Self| number.digits.iter().filter(|&&byte| byte != b'.');
        let size = self.exponent.cmp(&other.exponent).then_with(|| digits(self).cmp(digits(other)));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }
}
