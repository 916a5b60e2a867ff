//! Helpers that work on JSON text without parsing it.

/// Strips the byte order mark that Windows editors, .NET and PHP may add.
pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Yields the bytes outside string literals. The text need not be valid JSON.
#[cfg(feature = "server")]
pub(crate) fn outside_strings(mut rest: &[u8]) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let (&byte, after) = rest.split_first()?;
        rest = after;
        if byte == b'"' {
            rest = after_string(rest);
        }
        Some(byte)
    })
}

#[cfg(feature = "server")]
fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}
