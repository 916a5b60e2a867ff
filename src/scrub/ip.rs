//! IPv4 and IPv6 addresses.

use std::net::Ipv6Addr;

use super::chars::{next, previous, skip, value};
use super::digits::Candidate;
use super::find::Evidence;
use super::{Find, Kind};

pub(super) fn v4(candidate: Candidate<'_>) -> Option<Evidence> {
    let is_octet = |part: &[u8]| match part {
        [_] | [b'1'..=b'9', _] => true,
        [b'1' | b'2', _, _] => value(part) <= 255,
        _ => false,
    };
    if candidate.separators != b"..." || !candidate.parts().all(is_octet) {
        return None;
    }
    Some(match (candidate.groups, candidate.digits) {
        // Versions and section numbers look like `2.1.104.7`, `2.10.0.14` and `120.0.0.0`.
        ([1, 1, _, _] | [1, 2, 1 | 2, 1 | 2], _) => Evidence::Moderate,
        ([_, 1, 1, 1], [.., b'0', b'0', b'0']) => Evidence::Moderate,
        _ => Evidence::Strong,
    })
}

/// Looks for an address whose first colon is at `colon`. Returns the offset up to which no other
/// colon can start one.
pub(super) fn find_v6(text: &str, colon: usize, finds: &mut Vec<Find<'_>>) -> usize {
    let mut start = colon;
    for _ in 0..4 {
        match previous(text, start) {
            (c, before) if c.is_ascii_hexdigit() => start = before,
            _ => break,
        }
    }
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    // A colon after a word belongs to a label or a path such as `std::fs`.
    if is_word(previous(text, start).0) || (start == colon && !text[colon..].starts_with("::")) {
        return colon;
    }
    let end = skip(text, colon, |c| c.is_ascii_hexdigit() || c == ':' || c == '.');
    // `fe80::1` is about the shortest that identifies a host, and `a::b` is more often source code.
    if end - start < 7 || is_word(next(text, end).0) {
        return end;
    }
    let (mut ascii, mut ends) = ([0; 52], [0; 52]);
    let (mut at, mut length, mut colons) = (start, 0, 0);
    while at < end {
        let (c, after) = next(text, at);
        let Some(byte) = ascii.get_mut(length) else { return end };
        (*byte, ends[length]) = (c as u8, after);
        (at, length, colons) = (after, length + 1, colons + usize::from(c == ':'));
    }
    let run = str::from_utf8(&ascii[..length]).unwrap_or_default().trim_end_matches('.');
    // Times and MAC addresses have too few groups, and an EUI-64 has two digits in each.
    let is_eui = colons == 7 && run.split(':').all(|group| group.len() == 2);
    if (colons >= 6 || run.contains("::")) && !is_eui && run.contains(|c: char| c.is_ascii_digit())
    {
        // A port or the sentence's own colon may follow the address.
        let without_port = run.rsplit_once(':').map_or(run, |(address, _)| address);
        let address = [run, without_port].into_iter().find(|s| s.parse::<Ipv6Addr>().is_ok());
        finds.extend(address.map(|address| Kind::Ip.at(start..ends[address.len() - 1])));
    }
    end
}
