//! Decides which part of a run of digits is a find, from its format and its neighbours.

use std::ops::Range;

use super::chars::{next, previous};
use super::context::{self, Context};
use super::digits::{Candidate, DigitRun};
use super::find::Evidence;
use super::kind::{Kind, Kinds};
use super::{Find, card, date, ip, national_id, phone};

/// The fewest characters in a number of any kind.
const SHORTEST: usize = 7;

/// Finds the numbers of one text, from left to right.
pub(super) struct NumberFinder<'t> {
    kinds: Kinds,
    text: &'t str,
    member_name: Option<&'t str>,
    /// The last find, whose kind the next number of a list shares.
    last_find: Option<(Kind, Range<usize>)>,
    /// The end and length of the last group that was passed over and that a space follows.
    last_group: (usize, u8),
}

impl<'t> NumberFinder<'t> {
    pub(super) fn new(kinds: Kinds, text: &'t str, member_name: Option<&'t str>) -> Self {
        Self { kinds, text, member_name, last_find: None, last_group: (0, 0) }
    }

    /// Reads the number whose first digit is at `at`, and returns the offset at which to go on.
    #[inline]
    pub(super) fn read(&mut self, at: usize, finds: &mut Vec<Find<'_>>) -> usize {
        match skip_common_number(self.text.as_bytes(), at) {
            Some(end) => end,
            None => self.read_run(at, finds),
        }
    }

    fn read_run(&mut self, at: usize, finds: &mut Vec<Find<'_>>) -> usize {
        let mut run = DigitRun::default();
        run.read(self.text, at);
        if run.count == 0 || run.ends[run.count - 1] - at < SHORTEST {
            return run.ends[run.count.saturating_sub(1)];
        }
        if let Some(count) = date::leading_groups(run.candidate(run.count)) {
            return run.ends[count - 1];
        }
        let mut shortest = run.count;
        for count in (1..=run.count).rev().filter(|&count| run.may_end_after(count)) {
            if let Some((kind, range)) = self.check(&run, count) {
                finds.push(kind.at(range.clone()));
                self.last_find = Some((kind, range.clone()));
                return range.end;
            }
            shortest = count;
        }
        let ends_time = matches!(self.text.as_bytes()[..at], [.., b'0'..=b'9', b':']);
        if run.separators[0] == b' ' && !ends_time {
            self.last_group = (next(self.text, run.ends[0]).1, run.lengths[0]);
        }
        run.ends[shortest - 1]
    }

    /// Checks whether the first `count` groups of `run` are a find.
    fn check(&self, run: &DigitRun, count: usize) -> Option<(Kind, Range<usize>)> {
        let (text, candidate) = (self.text, run.candidate(count));
        classify(self.kinds, candidate, |kind, mut evidence| {
            let mut range = run.start(count)..run.ends[count - 1];
            let (following, after) = next(text, range.end);
            let is_hour = following == ':' && next(text, after).0.is_ascii_digit();
            if is_hour && candidate.separators.ends_with(b" ") && run.lengths[count - 1] <= 2 {
                return None;
            }
            if kind == Kind::Phone {
                range.end = phone::skip_extension(text, range.end);
            }
            let follows_find = self.last_find.as_ref().is_some_and(|(_, last)| {
                last.end == previous(text, range.start).1 && next(text, last.end).0 != '.'
            });
            if is_joined(text, range.end, next) && run.separators[count - 1] == 0 {
                evidence = (evidence >= Evidence::Strong).then_some(Evidence::Weak)?;
            } else if !candidate.plus && !follows_find && is_joined(text, range.start, previous) {
                evidence = Evidence::Weak;
            } else if self.is_excerpt(run, count) {
                evidence = (evidence >= Evidence::Moderate).then_some(Evidence::Moderate)?;
            }
            let needed = match evidence {
                Evidence::Conclusive => return Some((kind, range)),
                Evidence::Strong => Context::Neutral,
                Evidence::Moderate => Context::Near,
                Evidence::Weak => Context::Labelled,
            };
            let last = self.last_find.clone().filter(|last| last.0 == kind).map(|last| last.1);
            let context = context::around(kind, text, range.clone(), self.member_name, last);
            (context >= needed).then_some((kind, range))
        })
    }

    /// Whether the same grouping goes on before or after the candidate, as in a tracking number.
    fn is_excerpt(&self, run: &DigitRun, count: usize) -> bool {
        let Candidate { plus, groups, separators, .. } = run.candidate(count);
        let before = self.last_group == (run.start(count), groups[0]);
        let after = count < run.count
            && run.separators[count - 1] == b' '
            && run.lengths[count] == groups[count - 1]
            && run.may_end_after(count + 1)
            && run.separators[count] != b'/';
        !plus && ((before && separators.starts_with(b" ")) || (after && separators.ends_with(b" ")))
    }
}

/// The kind of a JSON number whose member's name is a label for it.
pub(super) fn named_kind(kinds: Kinds, digits: &str, member_name: &str) -> Option<Kind> {
    let digits = digits.as_bytes();
    if !(SHORTEST..=19).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let is_named = |kind| context::of_name(kind, member_name) == Context::Labelled;
    let groups = &[digits.len() as u8];
    let candidate = Candidate { plus: false, digits, groups, separators: &[] };
    classify(kinds, candidate, |kind, _| is_named(kind).then_some(kind)).or_else(|| {
        // A JSON number has lost the leading zeros of an SSN.
        (digits.len() < 9 && kinds.contains(Kind::Ssn) && is_named(Kind::Ssn)).then_some(Kind::Ssn)
    })
}

/// Offers `accept` each kind whose format the candidate has, the strictest format first.
#[inline]
fn classify<T>(
    kinds: Kinds,
    candidate: Candidate<'_>,
    accept: impl Fn(Kind, Evidence) -> Option<T>,
) -> Option<T> {
    let offer = |kind, format: fn(Candidate<'_>) -> Option<Evidence>| {
        kinds.contains(kind).then(|| accept(kind, format(candidate)?))?
    };
    offer(Kind::CnId, national_id::chinese)
        .or_else(|| offer(Kind::Card, card::evidence))
        .or_else(|| offer(Kind::Ssn, national_id::ssn))
        .or_else(|| offer(Kind::Ip, ip::v4))
        .or_else(|| offer(Kind::Phone, phone::evidence))
}

/// Most numbers are ISO dates or have too few digits to be a find, which shows without decoding
/// them. Returns the end of such a number.
#[inline]
fn skip_common_number(bytes: &[u8], at: usize) -> Option<usize> {
    if date::starts_with_iso(&bytes[at..]) {
        return Some(at + "YYYY-MM-DD".len());
    }
    let (mut digits, mut dots) = (0, 0);
    for (i, &byte) in bytes[at..].iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits += 1,
            b'.' => dots += 1,
            b' ' | b'-' | b'/' | b'(' | b')' => {}
            // These bytes start the characters that fold to a digit or a separator.
            0xC2 | 0xE2 | 0xE3 | 0xEF => return None,
            // The rest of a hash or a UUID's group can hold no find.
            b'a'..=b'f' => {
                return Some(
                    at + i + bytes[at + i..].iter().take_while(|b| b.is_ascii_hexdigit()).count(),
                );
            }
            _ => return Some(at + i),
        }
        if digits == SHORTEST || dots == 3 {
            return None;
        }
    }
    Some(bytes.len())
}

/// Whether the number that ends or starts at `edge` is part of a code, such as a hash, a UUID or
/// `INV-0123`. `step` leads away from the number. An ordinary word after a hyphen is no code.
fn is_joined(text: &str, edge: usize, step: impl Fn(&str, usize) -> (char, usize)) -> bool {
    let (neighbour, mut at) = step(text, edge);
    if !matches!(neighbour, '-' | '_' | '.') {
        return neighbour.is_ascii_alphanumeric() || (neighbour == '#' && at < edge);
    }
    let (mut length, mut hex, mut upper) = (0, true, true);
    while length < 12 {
        let c;
        (c, at) = step(text, at);
        match c {
            '0'..='9' => return true,
            'a'..='z' | 'A'..='Z' => length += 1,
            _ => break,
        }
        (hex, upper) = (hex && c.is_ascii_hexdigit(), upper && c.is_ascii_uppercase());
    }
    length > 0 && neighbour != '.' && (hex || upper)
}
