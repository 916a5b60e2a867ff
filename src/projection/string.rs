//! JSON strings: finding their end and copying them. Most bytes of a response are in one, so these
//! loops take a word or a block at a time.

use std::borrow::Cow;

use super::error::ProjectError;
use super::escape::{BLOCK, ESCAPES, code_unit, unescape};
use crate::json::write_string;

const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;

/// A string as it was written, quotes included.
#[derive(Clone, Copy)]
pub(super) struct Quoted<'a> {
    /// The input from the opening quote to its end, so that a short string can be copied as a fixed-
    /// size block.
    rest: &'a [u8],
    length: usize,
    escaped: bool,
}

impl<'a> Quoted<'a> {
    /// What is between the quotes, escapes and all.
    #[inline(always)]
    fn inner(self) -> &'a [u8] {
        &self.rest[1..self.length - 1]
    }

    /// The text, if it can be had with no decoding.
    #[inline(always)]
    pub(super) fn unescaped(self) -> Option<&'a [u8]> {
        if self.escaped { None } else { Some(self.inner()) }
    }

    #[inline(always)]
    pub(super) fn is(self, text: &str) -> bool {
        if self.escaped {
            // No byte takes more than six to spell, so a long string need not be decoded.
            self.inner().len() <= 6 * text.len()
                && self.decoded().is_ok_and(|decoded| *decoded == *text.as_bytes())
        } else {
            equal(self.inner(), text.as_bytes())
        }
    }

    #[inline]
    pub(super) fn decoded(self) -> Result<Cow<'a, [u8]>, ProjectError> {
        if !self.escaped {
            return Ok(self.inner().into());
        }
        let mut text = Vec::new();
        unescape(self.inner(), &mut text)?;
        Ok(text.into())
    }

    /// The same as [`Self::decoded`], with no allocation once `scratch` has grown.
    #[inline(always)]
    pub(super) fn decoded_in<'s>(self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8], ProjectError>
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
    pub(super) fn write(
        self,
        out: &mut Vec<u8>,
        scratch: &mut Vec<u8>,
    ) -> Result<(), ProjectError> {
        if self.escaped {
            write_string(out, utf8(self.decoded_in(scratch)?)?);
        } else {
            append(out, self.rest, self.length);
        }
        Ok(())
    }
}

/// Appends `from[..length]`. A copy of fixed size is a few instructions; any other is a call.
#[inline(always)]
pub(super) fn append(out: &mut Vec<u8>, from: &[u8], length: usize) {
    let end = out.len() + length;
    match from.first_chunk::<32>() {
        Some(short) if length <= short.len() => {
            out.extend_from_slice(short);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&from[..length]),
    }
}

/// `==`, without a call where the texts are as short as most keys.
#[inline(always)]
pub(super) fn equal(left: &[u8], right: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk()
            && left.last_chunk::<N>() == right.last_chunk()
    }
    left.len() == right.len()
        && match left.len() {
            1 => left[0] == right[0],
            2..4 => ends::<2>(left, right),
            4..8 => ends::<4>(left, right),
            8..=16 => ends::<8>(left, right),
            _ => left == right,
        }
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str, ProjectError> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| ProjectError::NotUtf8)
}

/// Checks the string whose opening quote is at `open`, and gives the offset past it.
#[inline(always)]
pub(super) fn read(bytes: &[u8], open: usize) -> Result<(Quoted<'_>, usize), ProjectError> {
    let mut close = next_special(bytes, open + 1);
    let escaped = bytes.get(close) != Some(&b'"');
    if escaped {
        close = close_of_escaped(bytes, close)?;
    }
    Ok((Quoted { rest: &bytes[open..], length: close + 1 - open, escaped }, close + 1))
}

/// The first quote, backslash or control character from `at` on, or the end.
#[inline(always)]
fn next_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(word) = bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*word);
        // Flipping bit 1 turns the quote into 0x20, so one subtraction finds it and the control
        // characters. A borrow may mark a wrong byte, but only after the first right one.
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

fn close_of_escaped(bytes: &[u8], mut at: usize) -> Result<usize, ProjectError> {
    loop {
        match bytes[at..] {
            [b'"', ..] => return Ok(at),
            [b'\\', letter, ..] if ESCAPES[usize::from(letter)] != 0 => at += 2,
            _ if code_unit(&bytes[at..]).is_some() => at += 6,
            _ => return Err(ProjectError::Syntax),
        }
        if bytes.get(at) != Some(&b'\\') {
            at = next_special(bytes, at);
        }
    }
}

/// Like [`read`], for a long string that is dense with escaped quotes and may never be needed. Its
/// escapes are checked only if it is decoded.
pub(super) fn pass_over(bytes: &[u8], open: usize) -> Result<(Quoted<'_>, usize), ProjectError> {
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
            return Ok((
                Quoted { rest: &bytes[open..], length: close + 1 - open, escaped: true },
                close + 1,
            ));
        }
        at += BLOCK;
    }
    Err(ProjectError::Syntax)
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
