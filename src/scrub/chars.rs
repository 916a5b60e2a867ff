//! Reads full-width and typographic characters as their ASCII forms, without copying the text.

/// The ASCII character that `c` stands for, or else `c`.
#[inline]
pub(super) fn fold(c: char) -> char {
    match c {
        '\0'..='\x7f' => c,
        '！'..='～' => char::from((c as u32 - 0xFEE0) as u8),
        '\u{A0}' | '\u{2002}'..='\u{200A}' | '\u{202F}' | '\u{3000}' => ' ',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        _ => c,
    }
}

/// The folded character at `at` and the offset after it. The end of the text reads as NUL.
#[inline(always)]
pub(super) fn next(text: &str, at: usize) -> (char, usize) {
    match text.as_bytes().get(at) {
        Some(&byte) if byte.is_ascii() => (byte.into(), at + 1),
        _ => text[at..].chars().next().map_or(('\0', at), |c| (fold(c), at + c.len_utf8())),
    }
}

/// The folded character that ends at `at` and its offset. The start of the text reads as NUL.
#[inline(always)]
pub(super) fn previous(text: &str, at: usize) -> (char, usize) {
    match text.as_bytes()[..at].last() {
        Some(&byte) if byte.is_ascii() => (byte.into(), at - 1),
        _ => text[..at].chars().next_back().map_or(('\0', at), |c| (fold(c), at - c.len_utf8())),
    }
}

/// The offset after the characters from `at` on that `accept` takes.
#[inline]
pub(super) fn skip(text: &str, mut at: usize, accept: impl Fn(char) -> bool) -> usize {
    loop {
        match next(text, at) {
            (c, after) if c != '\0' && accept(c) => at = after,
            _ => return at,
        }
    }
}

/// The offset of the first of the characters before `at` that `accept` takes.
#[inline]
pub(super) fn skip_back(text: &str, mut at: usize, accept: impl Fn(char) -> bool) -> usize {
    loop {
        match previous(text, at) {
            (c, before) if c != '\0' && accept(c) => at = before,
            _ => return at,
        }
    }
}

/// Whether `c` is a letter of a script that puts spaces between words, which Chinese does not.
#[inline]
pub(super) fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || (('À'..'\u{E00}').contains(&c) && c.is_alphabetic())
}

/// Whether `c` is a Chinese character.
pub(super) fn is_han(c: char) -> bool {
    ('\u{3400}'..='\u{9FFF}').contains(&c)
}

/// The value of a few ASCII digits.
pub(super) fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}
