//! US Social Security numbers and Chinese resident id numbers.

use super::chars::value;
use super::date;
use super::digits::Candidate;
use super::find::Evidence;

pub(super) fn ssn(candidate: Candidate<'_>) -> Option<Evidence> {
    let evidence = match (candidate.groups, candidate.separators) {
        ([3, 2, 4], b"--") => Evidence::Strong,
        ([3, 2, 4] | [9], _) => Evidence::Moderate,
        _ => return None,
    };
    let part = |range| value(&candidate.digits[range]);
    let issued = !matches!(part(0..3), 0 | 666 | 900..) && part(3..5) != 0 && part(5..9) != 0;
    (issued && !candidate.plus).then_some(evidence)
}

/// GB 11643: a region, a date of birth, a sequence number and a check character.
pub(super) fn chinese(candidate: Candidate<'_>) -> Option<Evidence> {
    let digits = candidate.digits;
    let evidence = match digits.len() {
        18 if date::is_compact(&digits[6..14]) && passes_mod_11_2(digits) => Evidence::Conclusive,
        // Numbers issued before 1999 have no century and no check character.
        15 => {
            let mut birth = *b"19YYMMDD";
            birth[2..].copy_from_slice(&digits[6..12]);
            date::is_compact(&birth).then_some(Evidence::Moderate)?
        }
        _ => return None,
    };
    let province = value(&digits[..2]);
    matches!(province, 11..=15 | 21..=23 | 31..=37 | 41..=46 | 50..=54 | 61..=65 | 71 | 81..=83)
        .then_some(evidence)
}

/// ISO 7064 MOD 11-2, in which X stands for ten.
fn passes_mod_11_2(digits: &[u8]) -> bool {
    digits.iter().fold(0, |sum, digit| (sum * 2 + (digit - b'0').min(10)) % 11) == 1
}
