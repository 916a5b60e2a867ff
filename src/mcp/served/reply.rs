//! What our server sends. Every message is one line, and an `id` is the JSON text that came in.

use std::borrow::Cow;

use crate::error::Error;
use crate::json::{Json, write_string};
use crate::mcp::{IMPLEMENTATION, Revision, code};

const CAPABILITIES: &str = r#""capabilities":{"tools":{"listChanged":true}}"#;
const SUBSCRIPTION_ID: &str = r#""io.modelcontextprotocol/subscriptionId":"#;
/// Room for all of a tool result but its id and its data.
const FRAME_BYTES: usize = 256;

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
    let mut out = open_result(id, revision, size);
    members(&mut out);
    append(&mut out, ["}}"]);
    out
}

/// A response as far as its result's own members, with room for `size` bytes of them.
pub(super) fn open_result(id: &str, revision: Revision, size: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(FRAME_BYTES + id.len() + size);
    append(&mut out, [r#"{"jsonrpc":"2.0","id":"#, id, r#","result":{"#]);
    if revision.is_stateless() {
        let opening = r#""resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":"#;
        append(&mut out, [opening, IMPLEMENTATION, "},"]);
    }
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
