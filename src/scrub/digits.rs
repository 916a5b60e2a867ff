//! Reads groups of digits and the separators between them, such as `+1 (415) 555-0132`.

use super::chars::{next, previous, skip};

/// A card has at most 19 digits, and a phone number at most 8 groups. The rest is room to see
/// what follows them.
const MAX_DIGITS: usize = 24;
const MAX_GROUPS: usize = 10;

/// The groups that follow one another from some digit on.
#[derive(Default)]
pub(super) struct DigitRun {
    /// Where the run starts, with its plus sign but without an opening parenthesis before that.
    start: usize,
    /// Where a parenthesis opens before the first digit.
    parenthesis: Option<usize>,
    plus: bool,
    digits: [u8; MAX_DIGITS],
    /// The number of groups, which is 0 if the first is too long to keep.
    pub(super) count: usize,
    pub(super) lengths: [u8; MAX_GROUPS],
    /// The separator after each group, or 0 if no digit follows.
    pub(super) separators: [u8; MAX_GROUPS],
    pub(super) ends: [usize; MAX_GROUPS],
}

/// The first groups of a run, in ASCII.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) plus: bool,
    pub(super) digits: &'a [u8],
    /// The length of each group.
    pub(super) groups: &'a [u8],
    /// One of `-./()` or a space between each two groups.
    pub(super) separators: &'a [u8],
}

impl DigitRun {
    /// Reads the run whose first digit is at `at`.
    #[inline]
    pub(super) fn read(&mut self, text: &str, mut at: usize) {
        self.read_opening(text, at);
        let (mut total, mut open) = (0, self.parenthesis.is_some());
        for group in 0..MAX_GROUPS {
            let first = total;
            loop {
                let (c, after) = next(text, at);
                // The 18th character of a Chinese id may be an X.
                if !(c.is_ascii_digit() || (total == 17 && matches!(c, 'X' | 'x'))) {
                    break;
                }
                if total == MAX_DIGITS {
                    self.ends[group] = skip(text, at, |c| c.is_ascii_digit());
                    return;
                }
                self.digits[total] = c as u8;
                (total, at) = (total + 1, after);
            }
            (self.count, self.lengths[group], self.ends[group]) =
                (group + 1, (total - first) as u8, at);
            match separator(text, at) {
                Some((b')', _)) if !open => return,
                Some((separator, after)) => {
                    open = separator == b'(' || (open && separator != b')');
                    (self.separators[group], at) = (separator, after);
                }
                None => return,
            }
        }
    }

    /// Reads `(`, `+`, `(+`, `+(` or `+ ` before the first digit.
    fn read_opening(&mut self, text: &str, at: usize) {
        let (last, last_at) = previous(text, at);
        let (first, first_at) = previous(text, last_at);
        (self.start, self.plus, self.parenthesis) = match (first, last) {
            ('(', '+') => (last_at, true, Some(first_at)),
            ('+', '(') => (first_at, true, Some(first_at)),
            // After a digit, the sign belongs to a sum, a time zone or a version.
            ('0'..='9', '+') => (at, false, None),
            (_, '+') => (last_at, true, None),
            (_, '(') => (at, false, Some(last_at)),
            _ => (at, false, None),
        };
    }

    /// Where the candidate of `count` groups starts.
    pub(super) fn start(&self, count: usize) -> usize {
        let closes = self.separators[..count - 1].iter().find(|s| b"()".contains(s)) == Some(&b')');
        self.parenthesis.filter(|_| closes).unwrap_or(self.start)
    }

    /// Whether a number may end after `count` groups. Hyphens and dots tie groups together, except
    /// for a hyphen after a whole mobile number or between two IPv4 addresses.
    pub(super) fn may_end_after(&self, count: usize) -> bool {
        match self.separators[count - 1] {
            b'.' => false,
            b'-' => self.lengths[count - 1] == 11 || self.separators[..count - 1] == *b"...",
            _ => true,
        }
    }

    pub(super) fn candidate(&self, count: usize) -> Candidate<'_> {
        let groups = &self.lengths[..count];
        let digits = &self.digits[..groups.iter().map(|&length| usize::from(length)).sum()];
        Candidate { plus: self.plus, digits, groups, separators: &self.separators[..count - 1] }
    }
}

impl<'a> Candidate<'a> {
    /// The digits of each group.
    pub(super) fn parts(self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.digits;
        self.groups.iter().filter_map(move |&length| rest.split_off(..usize::from(length)))
    }

    /// Whether every separator is one of `allowed`.
    pub(super) fn separated_by(self, allowed: &[u8]) -> bool {
        self.separators.iter().all(|separator| allowed.contains(separator))
    }
}

/// Reads up to three characters that lead to another digit, such as `-`, `) ` or ` / `. Returns the
/// one that stands for them all, and the digit's offset.
#[inline]
fn separator(text: &str, mut at: usize) -> Option<(u8, usize)> {
    let mut separator = 0;
    for length in 0..4 {
        let (c, after) = next(text, at);
        separator = match (separator, c) {
            (_, '0'..='9') if length > 0 => return Some((separator, at)),
            (0, ' ' | '-' | '.') | (0 | b' ' | b'-', '(' | ')' | '/') => c as u8,
            (b' ' | b'-', ' ' | '-') => b' ',
            (b'(' | b')' | b'/', ' ' | '-') | (b')', '(' | '/') => separator,
            _ => return None,
        };
        at = after;
    }
    None
}
