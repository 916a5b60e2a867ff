//! Payment card numbers (ISO/IEC 7812).

use super::chars::value;
use super::digits::Candidate;
use super::find::Evidence;

pub(super) fn evidence(candidate: Candidate<'_>) -> Option<Evidence> {
    let Candidate { plus, digits, groups, .. } = candidate;
    if plus || !(12..=19).contains(&digits.len()) {
        return None;
    }
    let issuer = issuer(digits).filter(|_| passes_luhn(digits))?;
    match groups {
        [_] => Some(issuer),
        _ if !candidate.separated_by(b" -.") => None,
        [4, 4, 4, 1..=4] | [4, 4, 4, 4, 1..=3] | [4, 6, 4 | 5] if issuer > Evidence::Weak => {
            Some(Evidence::Conclusive)
        }
        _ => Some(issuer.min(Evidence::Moderate)),
    }
}

/// One number in ten passes the Luhn check, so the evidence depends on how many other numbers
/// share an issuer's range and length.
fn issuer(digits: &[u8]) -> Option<Evidence> {
    Some(match (value(&digits[..4]), digits.len()) {
        // Visa and Mastercard.
        (4000..=4999 | 5100..=5599, 16) => Evidence::Strong,
        // American Express, and JCB's early ranges.
        (3400..=3499 | 3700..=3799 | 1800 | 2131, 15) => Evidence::Strong,
        // Diners Club.
        (3000..=3059 | 3095 | 3600..=3699 | 3800..=3999, 14) => Evidence::Strong,
        // JCB, Discover, RuPay and UnionPay.
        (3528..=3589 | 6011 | 6200..=6299 | 6440..=6599, 16) => Evidence::Strong,
        // UnionPay's debit cards are the only ones of 19 digits that outnumber 64-bit ids.
        (6210..=6239, 19) => Evidence::Strong,
        // Mir and Mastercard's second range look like order numbers that start with a date.
        (2200..=2204 | 2221..=2720, 16) => Evidence::Moderate,
        // Visa's other lengths are those of bar codes and 64-bit ids.
        (4000..=4999, 13 | 19) => Evidence::Moderate,
        // Maestro has every length, and its range covers the long cards of other issuers.
        (5000..=5099 | 5600..=6999, _) | (3528..=3589, 17..) => Evidence::Moderate,
        // Private labels and national schemes.
        (3000..=6999 | 8100..=8299 | 9000..=9999, _) => Evidence::Weak,
        _ => return None,
    })
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weighted = digits.iter().rev().enumerate().map(|(i, digit)| {
        let product = u32::from(digit - b'0') << (i % 2);
        product / 10 + product % 10
    });
    digits.iter().all(u8::is_ascii_digit) && weighted.sum::<u32>().is_multiple_of(10)
}
