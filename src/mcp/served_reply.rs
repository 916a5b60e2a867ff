//! What our server sends. Every message is one line, and an `id` is the JSON text that came in.

use std::borrow::Cow;

use super::{IMPLEMENTATION, Revision, code};
use crate::error::Error;
use crate::json::{Json, write_string};
use crate::projection::Projected;

const CAPABILITIES: &str = r#""capabilities":{"tools":{"listChanged":true}}"#;
const SUBSCRIPTION_ID: &str = r#""io.modelcontextprotocol/subscriptionId":"#;
/// Room for all of a tool result but its id and its data.
const FRAME_BYTES: usize = 256;
/// How many bytes are escaped together: one for each bit of a `u64`.
const BLOCK: usize = 64;

/// A JSON-RPC error. Its message quotes nothing that the client sent, so it may be logged.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) code: i64,
    pub(crate) message: Cow<'static, str>,
    data: Option<String>,
}

impl Fault {
    pub(crate) fn new(code: i64, message: impl Into<Cow<'static, str>>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Its `data` is the error object that the other interfaces give.
    pub(crate) fn of(code: i64, error: &Error) -> Self {
        Self { data: Some(error.to_json()), ..Self::new(code, error.to_string()) }
    }

    pub(crate) fn unsupported(requested: &str, oldest: Revision) -> Self {
        let (supported, requested) = (revisions_from(oldest), Json::from(requested));
        let data = Some(format!(r#"{{"supported":{supported},"requested":{requested}}}"#));
        Self { data, ..Self::new(code::UNSUPPORTED_VERSION, "Unsupported protocol version") }
    }

    pub(crate) fn encode(&self, id: Option<&str>) -> Vec<u8> {
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        let data = self.data.as_ref().map(|data| format!(r#","data":{data}"#)).unwrap_or_default();
        let (code, message) = (self.code, Json::from(&*self.message));
        format!(r#"{{"jsonrpc":"2.0",{id}"error":{{"code":{code},"message":{message}{data}}}}}"#)
            .into_bytes()
    }
}

pub(crate) fn initialized(id: &str, revision: Revision) -> Vec<u8> {
    let version = revision.as_str();
    let members =
        format!(r#""protocolVersion":"{version}",{CAPABILITIES},"serverInfo":{IMPLEMENTATION}"#);
    result(id, revision, 0, |out| append(out, [&members]))
}

pub(crate) fn pong(id: &str) -> Vec<u8> {
    result(id, Revision::LATEST_WITH_HANDSHAKE, 0, |_| ())
}

pub(crate) fn discovered(id: &str, oldest: Revision) -> Vec<u8> {
    let versions = revisions_from(oldest);
    let members = format!(
        r#""supportedVersions":{versions},{CAPABILITIES},"ttlMs":300000,"cacheScope":"private""#
    );
    result(id, Revision::LATEST, 0, |out| append(out, [&members]))
}

/// `list` is the text of `{"tools": […]}`. It is stale at once, since any reload may change it.
pub(crate) fn tools(id: &str, revision: Revision, list: &[u8]) -> Vec<u8> {
    result(id, revision, list.len(), |out| {
        out.extend_from_slice(&list[1..list.len() - 1]);
        if revision.is_stateless() {
            append(out, [r#","ttlMs":0,"cacheScope":"private""#]);
        }
    })
}

pub(crate) fn tool_result(id: &str, revision: Revision, projected: &Projected) -> Vec<u8> {
    let json = projected.as_str();
    result(id, revision, json.len() * 5 / 2, |out| {
        append(out, [r#""content":[{"type":"text","text":""#]);
        escape(out, json.as_bytes());
        append(out, [r#""}],"isError":false"#]);
        if revision.is_stateless() || json.starts_with('{') {
            append(out, [r#","structuredContent":"#, json]);
        }
    })
}

pub(crate) fn tool_error(id: &str, revision: Revision, error: &Error) -> Vec<u8> {
    result(id, revision, 256, |out| {
        append(out, [r#""content":[{"type":"text","text":"#]);
        write_string(out, &error.to_json());
        append(out, [r#"}],"isError":true"#]);
    })
}

pub(crate) fn acknowledged(id: &str, tool_changes: bool) -> Vec<u8> {
    let filter = if tool_changes { r#"{"toolsListChanged":true}"# } else { "{}" };
    let params = format!(r#""_meta":{{{SUBSCRIPTION_ID}{id}}},"notifications":{filter}"#);
    notification("notifications/subscriptions/acknowledged", &params)
}

/// Revisions with a handshake have no subscription to name.
pub(crate) fn tools_changed(subscription: Option<&str>) -> Vec<u8> {
    let params = subscription.map(|id| format!(r#""_meta":{{{SUBSCRIPTION_ID}{id}}}"#));
    notification("notifications/tools/list_changed", &params.unwrap_or_default())
}

pub(crate) fn subscription_ended(id: &str) -> Vec<u8> {
    let result = format!(r#"{{"resultType":"complete","_meta":{{{SUBSCRIPTION_ID}{id}}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).into_bytes()
}

fn notification(method: &str, params: &str) -> Vec<u8> {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{{{params}}}}}"#).into_bytes()
}

fn result(
    id: &str,
    revision: Revision,
    size: usize,
    members: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    let mut out = Vec::with_capacity(FRAME_BYTES + id.len() + size);
    append(&mut out, [r#"{"jsonrpc":"2.0","id":"#, id, r#","result":{"#]);
    if revision.is_stateless() {
        let opening = r#""resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":"#;
        append(&mut out, [opening, IMPLEMENTATION, "},"]);
    }
    members(&mut out);
    append(&mut out, ["}}"]);
    out
}

fn append<const N: usize>(out: &mut Vec<u8>, pieces: [&str; N]) {
    pieces.iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
}

/// Newest first.
fn revisions_from(oldest: Revision) -> Json {
    let served = Revision::ALL.into_iter().rev().filter(|revision| *revision >= oldest);
    Json::List(served.map(|revision| revision.as_str().into()).collect())
}

/// Appends compact JSON as the inside of a string. It has no control characters, so only `"` and `\`
/// need a backslash. About every fifth byte is one, and a general escaper mispredicts a branch at
/// each; this finds a block's at once, and moves the bytes after each by a copy of a fixed size.
fn escape(out: &mut Vec<u8>, json: &[u8]) {
    let mut escaped = [0; 4 * BLOCK];
    let mut rest = json;
    while !rest.is_empty() {
        let padded;
        let window = match rest.first_chunk::<{ 2 * BLOCK }>() {
            Some(window) => window,
            None => {
                padded = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
                &padded
            }
        };
        let (mut marks, mut added) = (needing_escape(window), 0);
        escaped[..BLOCK].copy_from_slice(&window[..BLOCK]);
        while marks != 0 {
            let from = marks.trailing_zeros() as usize;
            // It never wraps. Saying so removes the bounds checks, and a third of the time.
            let to = (from + added) % (2 * BLOCK);
            escaped[to] = b'\\';
            escaped[to + 1..][..BLOCK].copy_from_slice(&window[from..][..BLOCK]);
            (marks, added) = (marks & (marks - 1), added + 1);
        }
        let taken = rest.len().min(BLOCK);
        out.extend_from_slice(&escaped[..taken + added]);
        rest = &rest[taken..];
    }
}

/// A bit for each `"` and `\` in the window's first block.
fn needing_escape(window: &[u8; 2 * BLOCK]) -> u64 {
    /// Multiplying by it gathers the lowest bits of eight bytes in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags: [u8; BLOCK] = std::array::from_fn(|at| matches!(window[at], b'"' | b'\\').into());
    let words = flags.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    words.rev().fold(0, |marks, word| marks << 8 | word.wrapping_mul(GATHER) >> 56)
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn the_text_block_is_what_a_general_escaper_writes() {
        let mut random = fastrand::Rng::with_seed(7);
        for length in 0..400 {
            let alphabet = &['"', '\\', 'a', '房', '{'][..=length % 5];
            let text: String = (0..length).filter_map(|_| random.choice(alphabet)).collect();
            let mut out = b"\"".to_vec();
            escape(&mut out, text.as_bytes());
            out.push(b'"');
            assert_eq!(out, serde_json::to_vec(&text).unwrap());
        }
    }
}
