//! Undoing the escapes of a JSON string. A result sent as a text block has one every few bytes.

use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch, u8x16, u8x64};

use super::error::ProjectError;

pub(super) const BLOCK: usize = 64;
/// The size of one copy. Most runs of text between two escapes fit in it.
const RUN: usize = 16;
/// The input that one step may read: a block, an escape that starts at its last byte, and one more
/// block.
const WINDOW: usize = 2 * BLOCK + 16;
/// How far ahead the output is zeroed: little enough to stay in the cache until it is written.
const STRIDE: usize = 4096;

/// What each one-letter escape stands for; zero for any other letter.
pub(super) const ESCAPES: [u8; 256] = {
    let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut i) = ([0; 256], 0);
    while i < letters.len() {
        table[letters[i] as usize] = meanings[i];
        i += 1;
    }
    table
};

/// Replaces `out` by the text that `raw` spells. Half a surrogate pair, which is what an emoji cut
/// in two leaves and which many parsers refuse, becomes U+FFFD.
pub(super) fn unescape(raw: &[u8], out: &mut Vec<u8>) -> Result<(), ProjectError> {
    dispatch!(Level::new(), simd => unescape_with(simd, raw, out))
}

#[inline(always)]
fn unescape_with<S: Simd>(simd: S, raw: &[u8], out: &mut Vec<u8>) -> Result<(), ProjectError> {
    out.clear();
    out.reserve(raw.len() + WINDOW);
    let (mut from, mut to) = (0, 0);
    while from < raw.len() {
        let (rest, mut padded) = (&raw[from..], None);
        let window = rest.first_chunk().unwrap_or_else(|| {
            let padded = padded.insert([0; WINDOW]);
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        if out.len() < to + WINDOW {
            out.resize(to + WINDOW + rest.len().min(STRIDE), 0);
        }
        let text = out[to..].first_chunk_mut().expect("there is room for a window");
        let (read, saved) = unescape_block(simd, window, text).ok_or(ProjectError::Syntax)?;
        let read = read.min(rest.len());
        (from, to) = (from + read, to + read - saved);
    }
    out.truncate(to);
    Ok(())
}

/// Decodes the first block of `raw`. Gives how many bytes it read, and how many fewer it wrote.
/// Every copy has a fixed size, and the next one overwrites its excess.
#[inline(always)]
fn unescape_block<S: Simd>(
    simd: S,
    raw: &[u8; WINDOW],
    text: &mut [u8; WINDOW],
) -> Option<(usize, usize)> {
    let (bytes, next) =
        (u8x64::from_slice(simd, &raw[..BLOCK]), u8x64::from_slice(simd, &raw[1..=BLOCK]));
    let (mut marks, mut from, mut saved) = (bytes.simd_eq(b'\\').to_bitmask(), 0, 0);
    // In JSON that is sent as text, most blocks escape nothing but quotes, so the backslashes just go.
    if marks & !next.simd_eq(b'"').to_bitmask() == 0 {
        for at in (0..BLOCK).step_by(RUN) {
            let bytes = u8x16::from_slice(simd, &raw[at..][..RUN]);
            bytes.compress(!bytes.simd_eq(b'\\')).store_slice(&mut text[at - saved..][..RUN]);
            saved += ((marks >> at) as u16).count_ones() as usize;
        }
        return Some((BLOCK, saved));
    }
    text[..BLOCK].copy_from_slice(&raw[..BLOCK]);
    while marks != 0 {
        let at = marks.trailing_zeros() as usize;
        marks &= marks - 1;
        if at < from {
            continue;
        }
        // The `%` never changes the value. It lets the compiler drop the bounds check.
        let mut to = (at - saved) % BLOCK;
        let meaning = ESCAPES[usize::from(raw[at + 1])];
        if meaning == 0 {
            let (character, length) = code_point(&raw[at..])?;
            (from, to) = (at + length, to + character.encode_utf8(&mut text[to..]).len());
        } else {
            text[to] = meaning;
            (from, to) = (at + 2, to + 1);
        }
        saved = from - to;
        text[to..to + RUN].copy_from_slice(&raw[from..from + RUN]);
        // If the next backslash is part of this escape, it does not end the run. The subtraction then
        // wraps to a large number.
        if (marks.trailing_zeros() as usize).wrapping_sub(from) > RUN {
            text[to + RUN..to + BLOCK].copy_from_slice(&raw[from + RUN..from + BLOCK]);
        }
    }
    Some((from.max(BLOCK), saved))
}

/// The character that a `\u` escape or a pair of them stands for, and how many bytes spell it.
#[inline]
fn code_point(escape: &[u8]) -> Option<(char, usize)> {
    let unit = code_unit(escape)?;
    if let Some(character) = char::from_u32(unit.into()) {
        return Some((character, 6));
    }
    let pair = code_unit(&escape[6..]).and_then(|low| char::decode_utf16([unit, low]).next()?.ok());
    Some(pair.map_or((char::REPLACEMENT_CHARACTER, 6), |character| (character, 12)))
}

#[inline(always)]
pub(super) fn code_unit(escape: &[u8]) -> Option<u16> {
    /// The value of each hexadecimal digit; for any other byte, one too large for a code unit.
    const DIGITS: [u32; 256] = {
        let (mut table, mut byte) = ([1 << 16; 256], 0);
        while byte < table.len() {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                table[byte] = value;
            }
            byte += 1;
        }
        table
    };
    let [b'\\', b'u', digits @ ..] = escape.first_chunk::<6>()? else { return None };
    digits.iter().fold(0, |unit, &digit| unit << 4 | DIGITS[usize::from(digit)]).try_into().ok()
}
