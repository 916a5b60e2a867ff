//! What the words around a number, and its member's name, say about it.

use std::ops::Range;

use super::Kind;
use super::chars::{fold, is_han, is_letter, next, skip};
use super::vocabulary::{self, Meaning};

/// How far the surroundings support one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Context {
    /// The number has the label of something else, as in `order no. 123`.
    Contrary,
    Neutral,
    /// A word of the kind is a few words away, as in `call the front desk tomorrow at 123`.
    Near,
    /// Only fillers are between a word of the kind and the number, as in `phone number is 123`.
    Labelled,
}

/// How many bytes before a number are read.
const WINDOW: usize = 56;
/// How many bytes of other words may stand between a number and a word that is near it.
const NEAR: usize = 21;

/// The context of the number at `range`. `last` is the previous find of this kind.
pub(super) fn around(
    kind: Kind,
    text: &str,
    range: Range<usize>,
    member_name: Option<&str>,
    last: Option<Range<usize>>,
) -> Context {
    let name = || member_name.map_or(Context::Neutral, |name| of_name(kind, name));
    if range.len() == text.len() {
        return name();
    }
    let before = of_prefix(kind, text, range.start);
    if matches!(before, Context::Contrary | Context::Labelled) {
        return before;
    }
    let after = of_suffix(kind, text, range.end);
    if after != Context::Neutral {
        return after;
    }
    // The numbers of a list share its label. The gap has room for `, work ` or `或者`.
    let listed = match last.filter(|last| range.start.saturating_sub(last.end) <= 7) {
        Some(last) if last.len() == range.len() => Context::Labelled,
        Some(_) => Context::Near,
        None => Context::Neutral,
    };
    // A name such as `id` speaks only against the whole value, not against a number in prose.
    before.max(listed).max(name())
}

/// The context that a member's name gives. Only its last word counts, apart from fillers:
/// `phoneVerified` and `callAt` hold no phone number.
pub(super) fn of_name(kind: Kind, name: &str) -> Context {
    match last_label(kind, &name[name.ceil_char_boundary(name.len().saturating_sub(WINDOW))..]) {
        Some(Label { meaning, distance: 0, linked: false }) => match meaning {
            Meaning::Label(_) => Context::Labelled,
            Meaning::Cue(_) => Context::Near,
            _ => Context::Contrary,
        },
        _ => Context::Neutral,
    }
}

/// The context that the words before `at` give.
fn of_prefix(kind: Kind, text: &str, at: usize) -> Context {
    let window = &text[text.ceil_char_boundary(at.saturating_sub(WINDOW))..at];
    // An earlier number has used up any label before it.
    let number = window.as_bytes().windows(2).rposition(|w| w.iter().all(u8::is_ascii_digit));
    let words = &window[number.map_or(0, |i| i + 2)..];
    let Some(label) = last_label(kind, words) else { return Context::Neutral };
    let introduces = label.linked || words.trim_end().ends_with([':', '：']);
    match (label.meaning, label.distance) {
        (Meaning::Label(_), 0) => Context::Labelled,
        (Meaning::Cue(_), 0) if introduces => Context::Labelled,
        (Meaning::Label(_) | Meaning::Cue(_), 0..=NEAR) => Context::Near,
        (_, 0) if !label.linked => Context::Contrary,
        _ => Context::Neutral,
    }
}

struct Label {
    meaning: Meaning,
    /// How many bytes of unknown words follow it.
    distance: usize,
    /// Whether a link follows it.
    linked: bool,
}

/// The last word in `words` that speaks for or against `kind`.
fn last_label(kind: Kind, words: &str) -> Option<Label> {
    if words.bytes().all(|byte| byte < b'A' && byte != b'$') {
        return None;
    }
    let mut buffer = [0; 3 * WINDOW];
    let words = normalize(words, &mut buffer);
    let letters = |gap: &[u8]| gap.iter().filter(|&&byte| byte != b' ').count();
    let (mut last, mut label_end, mut read) = (None::<Label>, 0, 0);
    for (meaning, Range { start, end }) in vocabulary::find(words) {
        match (meaning, &mut last) {
            (Meaning::Filler | Meaning::Link, Some(label)) if end > label_end => {
                label.distance += letters(&words[read..start.max(read)]);
                label.linked |= meaning == Meaning::Link;
            }
            (Meaning::Filler | Meaning::Link, _) => continue,
            (Meaning::Label(other) | Meaning::Cue(other), _) if other != kind => continue,
            // Where two words end together, as in `caller id`, scrubbing is the safer mistake.
            (Meaning::Cue(_) | Meaning::Other | Meaning::Unit, _) if end <= label_end => continue,
            _ => (last, label_end) = (Some(Label { meaning, distance: 0, linked: false }), end),
        }
        read = read.max(end);
    }
    last.map(|label| Label { distance: label.distance + letters(&words[read..]), ..label })
}

/// The context that the word after a number gives: a unit, or a label as in `555 0132 (home)`.
fn of_suffix(kind: Kind, text: &str, end: usize) -> Context {
    let rest = &text[end..text.floor_char_boundary(end + 16)];
    let cents = if rest.starts_with(',') { skip(rest, 1, |c| c.is_ascii_digit()) } else { 0 };
    let start = skip(rest, if cents == 3 { 3 } else { 0 }, |c| matches!(c, ' ' | '-' | '('));
    if next(rest, start).0.is_ascii_digit() {
        return Context::Neutral;
    }
    let end = skip(rest, start, is_letter).max(next(rest, start).1);
    let following = next(rest, skip(rest, end, |c| c == ' ')).0;
    let mut buffer = [0; 3 * WINDOW];
    let meanings = vocabulary::find(normalize(&rest[start..end], &mut buffer));
    let contexts = meanings.filter_map(|(meaning, _)| match meaning {
        // A word that leads on to more belongs to that: `€ 50`, `mobile users`, `fax: 555 0132`.
        _ if following.is_ascii_digit() && meaning == Meaning::Unit => None,
        Meaning::Unit => Some(Context::Contrary),
        _ if is_letter(following) || following == ':' || is_han(next(rest, start).0) => None,
        Meaning::Label(other) | Meaning::Cue(other) if other == kind => Some(Context::Labelled),
        _ => None,
    });
    contexts.max().unwrap_or(Context::Neutral)
}

/// Writes `text` as lower-case words with a space on each side, splitting `camelCase`. The end of a
/// clause becomes a comma, which keeps a label apart from a number in the next clause.
fn normalize<'b>(text: &str, buffer: &'b mut [u8; 3 * WINDOW]) -> &'b [u8] {
    buffer[0] = b' ';
    let (mut length, mut word_length, mut last) = (1, 0, ' ');
    for c in text.chars().map(fold) {
        let letter = is_letter(c);
        if word_length > 0 && (!letter || (c.is_uppercase() && last.is_lowercase())) {
            (buffer[length], length) = (b' ', length + 1);
        }
        let kept = match c {
            'A'..='Z' | 'a'..='z' => Some(c.to_ascii_lowercase()),
            _ if letter => c.to_lowercase().next(),
            ',' | ';' | '!' | '?' | '。' => Some(','),
            '\n' if !matches!(last, ':' | '\r') => Some(','),
            // A dot after a short word is that of an abbreviation, as is that of `Kundennr.`
            '.' if word_length > 4 && !buffer[..length].ends_with(b"nr ") => Some(','),
            '$' | '€' | '£' | '¥' | '￥' | '%' => Some(c),
            _ => is_han(c).then_some(c),
        };
        if let Some(kept) = kept {
            if letter && word_length == 0 && buffer[length - 1] != b' ' {
                (buffer[length], length) = (b' ', length + 1);
            }
            length += kept.encode_utf8(&mut buffer[length..]).len();
        }
        (word_length, last) = (if letter { word_length + 1 } else { 0 }, c);
    }
    buffer[length] = b' ';
    &buffer[..=length]
}
