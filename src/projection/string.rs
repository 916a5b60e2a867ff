//! JSON strings: finding their end, and undoing their escapes. Most bytes of a reply are in one, so
//! these loops take a word or a block at a time.

use std::borrow::Cow;

use super::fault::Fault;
use crate::json::write_string;

const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;
const BLOCK: usize = 64;
/// Copying a fixed number of bytes is an instruction or two; copying any other is a call.
const SHORT_RUN: usize = 32;

/// What each one-letter escape stands for; zero for any other letter.
const ESCAPES: [u8; 256] = {
    let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut i) = ([0; 256], 0);
    while i < letters.len() {
        table[letters[i] as usize] = meanings[i];
        i += 1;
    }
    table
};

/// A string as it was written, quotes included.
#[derive(Clone, Copy)]
pub(super) struct Quoted<'a> {
    written: &'a [u8],
    escaped: bool,
}

impl<'a> Quoted<'a> {
    /// What is between the quotes, escapes and all.
    #[inline(always)]
    pub(super) fn inner(self) -> &'a [u8] {
        &self.written[1..self.written.len() - 1]
    }

    #[inline(always)]
    pub(super) fn is(self, text: &str) -> bool {
        if self.escaped {
            self.decoded().is_ok_and(|decoded| *decoded == *text.as_bytes())
        } else {
            self.inner() == text.as_bytes()
        }
    }

    pub(super) fn decoded(self) -> Result<Cow<'a, [u8]>, Fault> {
        if !self.escaped {
            return Ok(self.inner().into());
        }
        let mut text = Vec::new();
        unescape(self.inner(), &mut text)?;
        Ok(text.into())
    }

    /// The same as [`Self::decoded`], with no allocation once `scratch` has grown.
    #[inline(always)]
    pub(super) fn decoded_in<'s>(self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8], Fault>
    where
        'a: 's,
    {
        if !self.escaped {
            return Ok(self.inner());
        }
        unescape(self.inner(), scratch)?;
        Ok(scratch)
    }

    /// Appends it with only the escapes that JSON demands, so that equal strings are equal bytes.
    #[inline(always)]
    pub(super) fn write(self, out: &mut Vec<u8>, scratch: &mut Vec<u8>) -> Result<(), Fault> {
        if self.escaped {
            write_string(out, utf8(self.decoded_in(scratch)?)?);
        } else {
            out.extend_from_slice(self.written);
        }
        Ok(())
    }
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str, Fault> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Fault::NotUtf8)
}

/// Checks the string whose opening quote is at `open`, and gives the offset past it.
#[inline(always)]
pub(super) fn read(bytes: &[u8], open: usize) -> Result<(Quoted<'_>, usize), Fault> {
    let mut close = next_special(bytes, open + 1);
    let escaped = bytes.get(close) != Some(&b'"');
    if escaped {
        close = close_of_escaped(bytes, close)?;
    }
    Ok((Quoted { written: &bytes[open..=close], escaped }, close + 1))
}

/// The first quote, backslash or control character from `at` on, or the end.
#[inline(always)]
fn next_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(word) = bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*word);
        // Flipping bit 1 moves the quote to 0x20, next to the control characters. A borrow can mark
        // a byte wrongly only after one that is marked rightly.
        let quote_or_control = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
        let marks = (quote_or_control | backslash) & !word & HIGH_BITS;
        if marks != 0 {
            return at + marks.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
        at += 1;
    }
    at
}

fn close_of_escaped(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    loop {
        match bytes[at..] {
            [b'"', ..] => return Ok(at),
            [b'\\', letter, ..] if ESCAPES[usize::from(letter)] != 0 => at += 2,
            _ if code_unit(&bytes[at..]).is_some() => at += 6,
            _ => return Err(Fault::Syntax),
        }
        if bytes.get(at) != Some(&b'\\') {
            at = next_special(bytes, at);
        }
    }
}

/// Like [`read`], for a long string that is dense with escaped quotes and may never be needed. Its
/// escapes are checked only if it is decoded.
pub(super) fn pass_over(bytes: &[u8], open: usize) -> Result<(Quoted<'_>, usize), Fault> {
    let closes = |&at: &usize| {
        bytes[at] == b'"'
            && bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
    };
    let mut at = open + 1;
    while at < bytes.len() {
        let window =
            bytes.get(at.saturating_sub(4)..).and_then(<[u8]>::first_chunk).filter(|_| at >= 4);
        if window.is_none_or(may_close)
            && let Some(close) = (at..bytes.len().min(at + BLOCK)).find(closes)
        {
            return Ok((Quoted { written: &bytes[open..=close], escaped: true }, close + 1));
        }
        at += BLOCK;
    }
    Err(Fault::Syntax)
}

/// Whether a block, after four bytes of context, has a quote that does not follow exactly one or
/// exactly three backslashes. It has no branch for each byte, so it compiles to vector instructions.
#[inline(always)]
fn may_close(window: &[u8; BLOCK + 4]) -> bool {
    let slash = |i: usize| window[i] == b'\\';
    let after_one = |i: usize| slash(i + 3) & !slash(i + 2);
    let after_three = |i: usize| slash(i + 3) & slash(i + 1) & !slash(i);
    (0..BLOCK).fold(false, |found, i| found | ((window[i + 4] == b'"') & !after_one(i)))
        && (0..BLOCK).fold(false, |found, i| {
            found | ((window[i + 4] == b'"') & !after_one(i) & !after_three(i))
        })
}

/// Replaces `out` by the text that `raw` spells. Half a surrogate pair, which is what an emoji cut
/// in two leaves and which many parsers refuse, becomes U+FFFD.
fn unescape(raw: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
    out.resize(raw.len() + SHORT_RUN, 0);
    let text = out.as_mut_slice();
    let (mut from, mut to) = (0, 0);
    for block in (0..raw.len()).step_by(BLOCK) {
        let mut marks = backslashes(&raw[block..]);
        while marks != 0 {
            let at = block + marks.trailing_zeros() as usize;
            marks &= marks - 1;
            let Some(run) = at.checked_sub(from) else { continue };
            match raw.get(from..from + SHORT_RUN) {
                Some(short) if run <= SHORT_RUN => text[to..to + SHORT_RUN].copy_from_slice(short),
                _ => copy_run(&raw[from..at], &mut text[to..]),
            }
            to += run;
            let meaning = ESCAPES[usize::from(*raw.get(at + 1).ok_or(Fault::Syntax)?)];
            if meaning == 0 {
                let (character, length) = code_point(&raw[at..]).ok_or(Fault::Syntax)?;
                (from, to) = (at + length, to + character.encode_utf8(&mut text[to..]).len());
            } else {
                text[to] = meaning;
                (from, to) = (at + 2, to + 1);
            }
        }
    }
    copy_run(&raw[from..], &mut text[to..]);
    out.truncate(to + raw.len() - from);
    Ok(())
}

/// Out of line, or the compiler merges it with the copy of fixed size and makes both a call.
#[inline(never)]
fn copy_run(run: &[u8], to: &mut [u8]) {
    to[..run.len()].copy_from_slice(run);
}

/// One bit for each backslash in the first block of `bytes`.
#[inline(always)]
fn backslashes(bytes: &[u8]) -> u64 {
    let Some(block) = bytes.first_chunk::<BLOCK>() else {
        return bytes.iter().rev().fold(0, |marks, &byte| marks << 1 | u64::from(byte == b'\\'));
    };
    let flags: [u8; BLOCK] = std::array::from_fn(|i| u8::from(block[i] == b'\\'));
    // The product gathers the low bit of each of eight bytes into its top byte.
    let gather =
        |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |marks, word| marks << 8 | gather(word))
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
fn code_unit(escape: &[u8]) -> Option<u16> {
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
