//! The pass over a text, which wakes a recognizer only at a byte that its finds must contain.

use super::kind::{Kind, Kinds};
use super::number::NumberFinder;
use super::{Find, chars, credential, email, iban, ip};

/// Nothing is shorter than `a@b.co`, apart from IPv6 addresses that identify nobody.
const SHORTEST_FIND: usize = 6;

pub(super) fn find(kinds: Kinds, text: &str, member_name: Option<&str>, finds: &mut Vec<Find<'_>>) {
    if text.len() < SHORTEST_FIND {
        return;
    }
    if kinds.contains(Kind::Credential) {
        credential::find_tokens(text, finds);
    }
    let mut numbers = NumberFinder::new(kinds, text, member_name);
    // These offsets keep the recognizers that read ahead from reading the same bytes again.
    let (mut from, mut ipv6_end, mut password_end) = (0, 0, 0);
    while let Some(at) = next_trigger(text.as_bytes(), from) {
        let (trigger, after) = chars::next(text, at);
        from = after;
        match trigger {
            '0'..='9' => {
                let bytes = text.as_bytes();
                if kinds.contains(Kind::Email) && at > 0 && bytes[at - 1..].starts_with(b"%40") {
                    finds.extend(email::around(text, at - 1..at + 2));
                }
                if kinds.contains(Kind::Iban)
                    && let Some(find) = iban::at_check_digits(text, at)
                {
                    from = find.range.end;
                    finds.push(find);
                } else {
                    from = numbers.read(at, finds);
                }
            }
            // The end of a URL's password and its host would read as an address.
            '@' if kinds.contains(Kind::Email) && at != password_end => {
                finds.extend(email::around(text, at..after));
            }
            ':' if text[after..].starts_with("//") => {
                if kinds.contains(Kind::Credential)
                    && let Some(find) = credential::url_password(text, after + 2)
                {
                    password_end = password_end.max(find.range.end);
                    finds.push(find);
                }
            }
            ':' if kinds.contains(Kind::Ip) && at >= ipv6_end => {
                ipv6_end = ip::find_v6(text, at, finds);
            }
            '=' if kinds.contains(Kind::Credential) && at >= password_end => {
                if let Some(find) = credential::parameter(text, at..after) {
                    password_end = find.range.end;
                    finds.push(find);
                }
            }
            _ => {}
        }
    }
}

/// The offset of the next character in `0123456789:;<=>?@`, in ASCII or full width. Other
/// characters that start with the same byte as the full-width forms may be reported too.
#[inline]
fn next_trigger(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xFF;
    // Sets the top bit of each byte whose other seven bits are within the bounds.
    let within = |word: u64, low: u64, high: u64| {
        let word = word & (ONES * 0x7F);
        (word + ONES * (0x80 - low)) & !(word + ONES * (0x7F - high))
    };
    while let Some(window) = bytes[at..].first_chunk::<10>() {
        let [first @ .., _, _] = *window;
        let [_, _, third @ ..] = *window;
        let (first, third) = (u64::from_le_bytes(first), u64::from_le_bytes(third));
        let ascii = !first & within(first, 0x30, 0x40);
        // The third byte tells these from the full-width comma, which is all over Chinese prose.
        let full_width = first & within(first, 0x6F, 0x6F) & within(third, 0x10, 0x20);
        match (ascii | full_width) & (ONES * 0x80) {
            0 => at += 8,
            hits => return Some(at + hits.trailing_zeros() as usize / 8),
        }
    }
    bytes[at..].iter().position(|byte| matches!(byte, b'0'..=b'@' | 0xEF)).map(|i| at + i)
}
