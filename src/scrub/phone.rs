//! Phone numbers. They have no check digit, so the evidence lies in the prefix and the grouping.

use super::chars::skip;
use super::digits::Candidate;
use super::find::Evidence;
use super::{date, ip};

pub(super) fn evidence(candidate: Candidate<'_>) -> Option<Evidence> {
    let Candidate { plus, digits, groups, separators } = candidate;
    if !(7..=17).contains(&digits.len()) || separators.ends_with(b"(") {
        return None;
    }
    match (digits, groups, separators) {
        // A decimal fraction, unless it is `555.0132` or the `+1.4155550132` of domain registries.
        (_, [3, 4] | [1..=3, (9..)], b".") => (plus || digits.len() == 7).then_some(Evidence::Weak),
        (_, [.., 1 | 2], [.., b' ', b'.']) | (_, _, b".") => None,
        _ if plus => international(digits, groups),
        _ if is_chinese_mobile(digits, groups) => Some(Evidence::Strong),
        (_, [_], _) => ungrouped(digits),
        // These prefixes dial abroad from most countries, and from North America.
        ([b'0', b'0', rest @ ..], [2..=6, ..], _)
        | ([b'0', b'1', b'1', rest @ ..], [3, 1 | 2, _, _, ..], _) => match groups {
            // Account numbers are padded with zeros and written in fours.
            [4, 4, 4, ..] => Some(Evidence::Weak),
            _ => international(rest, &[]).or(Some(Evidence::Weak)),
        },
        _ => national(candidate),
    }
}

/// `digits` start with the country code.
fn international(digits: &[u8], groups: &[u8]) -> Option<Evidence> {
    // The lengths leave room for a trunk prefix, as in `+44 (0)20`.
    let lengths = match digits {
        [b'0', ..] => return None,
        [b'1' | b'7', ..] => 11..=11,
        [b'3', b'3', b'0', ..] => 12..=12,
        [b'3', b'3' | b'4', ..] => 11..=11,
        [b'8', b'6', b'1', b'3'..=b'9', ..] => 13..=13,
        _ => 10..=15,
    };
    match digits.len() {
        length if lengths.contains(&length) && groups.len() > 1 => Some(Evidence::Conclusive),
        length if lengths.contains(&length) => Some(Evidence::Strong),
        // Small countries have shorter numbers, which only their grouping tells from signed amounts.
        8 | 9 if groups.len() > 2 && !is_thousands(groups) && *lengths.start() == 10 => {
            Some(Evidence::Strong)
        }
        length if length < *lengths.start() => Some(Evidence::Moderate),
        _ => None,
    }
}

fn is_thousands(groups: &[u8]) -> bool {
    groups[0] <= 3 && groups[1..].iter().all(|&group| group == 3)
}

fn is_chinese_mobile(digits: &[u8], groups: &[u8]) -> bool {
    let digits = digits.strip_prefix(b"0086").or(digits.strip_prefix(b"86")).unwrap_or(digits);
    matches!(digits, [b'1', b'3'..=b'9', ..] if digits.len() == 11)
        && matches!(groups, [.., (11..)] | [.., 3..=7, 4] | [.., 3, 8] | [.., 4, 4, 3] | [3, 3, 5])
}

fn ungrouped(digits: &[u8]) -> Option<Evidence> {
    Some(match (digits, digits.len()) {
        // French, British and German mobile numbers.
        ([b'0', b'6' | b'7', ..], 10) | ([b'0', b'7', ..], 11) => Evidence::Strong,
        ([b'0', b'1', b'5'..=b'7', ..], 11 | 12) => Evidence::Strong,
        // Landlines in the largest Chinese cities.
        ([b'0', b'1', b'0', b'5'..=b'8', ..] | [b'0', b'2', _, b'2'..=b'8', ..], 11) => {
            Evidence::Strong
        }
        ([b'0', ..], 9..=15) | ([b'2'..=b'9', ..], 10) | ([b'1', ..], 11) => Evidence::Moderate,
        // Times in milliseconds have 13 digits and start with 1.
        ([b'1', ..], 13) | (_, 16..) => return None,
        _ if date::is_compact(digits) => return None,
        _ => Evidence::Weak,
    })
}

/// A number in groups and without a country code.
fn national(candidate: Candidate<'_>) -> Option<Evidence> {
    let Candidate { digits, groups, separators, .. } = candidate;
    // A switchboard's number may end with a hyphen and an extension.
    let length = match (groups, separators) {
        ([.., 6..=8, extension @ 1..=5], [_, .., b'-']) => digits.len() - usize::from(*extension),
        _ => digits.len(),
    };
    if length > 13 || groups[1..].iter().filter(|&&group| group == 1).count() > 1 {
        return None;
    }
    // Ranges of times, dates and decimals mix their separators like this.
    let dotted = separators.contains(&b'.');
    let mixed = (dotted && !candidate.separated_by(b".()/")) || separators[1..].contains(&b'/');
    Some(match (digits[0], groups, separators) {
        // North America, whose grouping China's 400 numbers and Italy's mobile numbers share.
        (_, [3, 3, 4] | [3, 7], [b')', ..]) => Evidence::Conclusive,
        _ if mixed => Evidence::Weak,
        (b'1', [3, 3, 4], b"  ") => Evidence::Moderate,
        (_, [3, 3, 4], _) | (b'1', [1, 3, 3, 4], _) => Evidence::Strong,
        (b'0', [2..=5, ..], [b')', ..]) | (_, [2 | 3, ..], [b')', ..]) if length >= 8 => {
            Evidence::Strong
        }
        _ if ip::v4(candidate).is_some() => return None,
        _ if is_thousands(groups) && candidate.separated_by(b" .") => Evidence::Weak,
        // ZIP+4 codes and SSNs may start with a zero too.
        (_, [5, 4], b"-") | (_, [3, 2, 4], b"--") => Evidence::Weak,
        // Documents are numbered by year, as in `2024-0457`.
        (_, [4, ..], [b'-' | b'/', ..]) if date::is_year(&digits[..4]) => Evidence::Weak,
        // Most of Europe and Asia dials a zero before the area code.
        (b'0', [2..=6, ..], _) if length >= 9 => Evidence::Strong,
        // Spain, Russia, and China's 400 numbers in their other grouping.
        (b'6'..=b'9', [3, 2, 2, 2], _) | (b'8', [1, 3, 3, 2, 2], _) => Evidence::Strong,
        (b'4', [4, 3, 3], _) if digits.starts_with(b"400") => Evidence::Strong,
        _ => Evidence::Moderate,
    })
}

/// The offset after the extension that follows a number, or `end` if there is none.
pub(super) fn skip_extension(text: &str, end: usize) -> usize {
    const MARKERS: [&str; 10] =
        ["extension", "ext", "x", "poste", "durchwahl", "dw", "转分机", "分机号", "分机", "转"];
    let text = &text[..text.floor_char_boundary(end + 40)];
    let start = skip(text, end, |c| matches!(c, ' ' | ','));
    let starts_with = |marker: &&str| {
        let word = text.as_bytes().get(start..start + marker.len());
        word.is_some_and(|word| word.eq_ignore_ascii_case(marker.as_bytes()))
    };
    let Some(marker) = MARKERS.into_iter().find(starts_with) else { return end };
    let first = skip(text, start + marker.len(), |c| matches!(c, ' ' | '.' | ':'));
    let last = skip(text, first, |c| c.is_ascii_digit());
    if (1..=6).contains(&text[first..last].chars().count()) { last } else { end }
}
