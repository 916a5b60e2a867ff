//! Email addresses.

use std::ops::Range;

use super::chars::{is_han, is_letter, next, previous, skip, skip_back};
use super::{Find, Kind};

/// The address around `sign`, which is `@` or its percent-encoding.
pub(super) fn around(text: &str, sign: Range<usize>) -> Option<Find<'static>> {
    let end = domain_end(text, sign.end)?;
    // Stopping at the previous `%40`, as at the previous `@`, keeps the scan linear.
    let mut start = skip_back(text, sign.start, is_local);
    while let ('%', before) = previous(text, start)
        && !text[start..].starts_with("40")
    {
        start = skip_back(text, before, is_local);
    }
    start = skip(text, start, |c| matches!(c, '.' | '\'' | '-')).min(sign.start);
    if start == sign.start {
        // No space shows where a Chinese name starts, and few are longer than four characters.
        let name = text[..start].char_indices().rev().take_while(|&(_, c)| is_han(c)).take(4);
        start = name.last()?.0;
    }
    Some(Kind::Email.at(start..end))
}

fn is_local(c: char) -> bool {
    is_letter(c) || matches!(c, '0'..='9' | '.' | '_' | '+' | '-' | '\'')
}

/// The end of the last label that can be a top-level domain. Packages (`react@18.2.0`) and images
/// (`logo@2x.png`) have none.
fn domain_end(text: &str, start: usize) -> Option<usize> {
    let (mut at, mut end) = (start, None);
    loop {
        let label_end = skip(text, at, |c| is_letter(c) || c.is_ascii_digit() || c == '-');
        let letters_end = skip(text, at, is_letter);
        let letters = &text[at..letters_end];
        if at > start && letters.len() >= 2 {
            let is_image = matches!(letters, "png" | "jpg" | "jpeg" | "gif" | "svg" | "webp");
            let is_punycode = text[at..].starts_with("xn--");
            end = if is_image {
                end
            } else {
                Some(if is_punycode { label_end } else { letters_end })
            };
        }
        match next(text, label_end) {
            ('.', after) if label_end > at => at = after,
            _ => return end,
        }
    }
}
