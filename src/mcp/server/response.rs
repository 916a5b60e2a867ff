//! The messages that toolgate sends as an MCP server. An `id` is the JSON text that the client sent.

use std::borrow::Cow;

use crate::error::Error;
use crate::json::Json;
use crate::mcp::{Encoder, IMPLEMENTATION, Revision, code};

const CAPABILITIES: &str = r#"{"tools":{"listChanged":true}}"#;
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// A JSON-RPC error. Its message quotes nothing that the client sent, so it may be logged.
#[derive(Clone, Debug)]
pub(crate) struct ProtocolError {
    pub(crate) code: i64,
    pub(crate) message: Cow<'static, str>,
    data: Option<String>,
}

impl ProtocolError {
    pub(crate) fn new(code: i64, message: impl Into<Cow<'static, str>>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Wraps an engine error. Its `data` is the same error object that `/v1` returns.
    pub(crate) fn of(code: i64, error: &Error) -> Self {
        Self { data: Some(error.to_json()), ..Self::new(code, error.to_string()) }
    }

    pub(crate) fn unsupported(requested: &str, oldest: Revision) -> Self {
        let (supported, requested) = (revisions_from(oldest), Json::from(requested));
        let data = Some(format!(r#"{{"supported":{supported},"requested":{requested}}}"#));
        Self { data, ..Self::new(code::UNSUPPORTED_VERSION, "Unsupported protocol version") }
    }

    pub(crate) fn encode(&self, id: Option<&str>) -> Vec<u8> {
        let error = Encoder::error(id, self.code, &self.message);
        error.optional("data", self.data.as_ref(), Encoder::raw).finish()
    }
}

pub(crate) fn initialized(id: &str, revision: Revision) -> Vec<u8> {
    result(id, revision, 0)
        .string("protocolVersion", revision.as_str())
        .raw("capabilities", CAPABILITIES)
        .raw("serverInfo", IMPLEMENTATION)
        .finish()
}

pub(crate) fn discovered(id: &str, oldest: Revision) -> Vec<u8> {
    let result = result(id, Revision::LATEST, 0).json("supportedVersions", &revisions_from(oldest));
    cacheable(result.raw("capabilities", CAPABILITIES), "300000").finish()
}

/// `list` is the text of `{"tools":[…]}`. Its time to live is zero, since any reload may change it.
pub(crate) fn tools(id: &str, revision: Revision, list: &[u8]) -> Vec<u8> {
    let array = &list[br#"{"tools":"#.len()..list.len() - 1];
    let result = result(id, revision, list.len()).raw("tools", array);
    if revision.is_stateless() { cacheable(result, "0").finish() } else { result.finish() }
}

pub(crate) fn tool_error(id: &str, revision: Revision, error: &Error) -> Vec<u8> {
    let text = Json::object([("type", "text".into()), ("text", error.to_json().into())]);
    result(id, revision, 0).json("content", &Json::List(vec![text])).raw("isError", "true").finish()
}

pub(crate) fn acknowledged(id: &str, tool_changes: bool) -> Vec<u8> {
    notification("notifications/subscriptions/acknowledged", Some(id))
        .open("notifications")
        .optional("toolsListChanged", tool_changes.then_some("true"), Encoder::raw)
        .finish()
}

/// `subscription` is `None` in the stateful revisions, which have no subscription ids.
pub(crate) fn tools_changed(subscription: Option<&str>) -> Vec<u8> {
    notification("notifications/tools/list_changed", subscription).finish()
}

pub(crate) fn subscription_ended(id: &str) -> Vec<u8> {
    let result = Encoder::result(id, 0).string("resultType", "complete");
    result.open("_meta").raw(SUBSCRIPTION_ID, id).finish()
}

fn notification(method: &str, subscription: Option<&str>) -> Encoder {
    let params = Encoder::request(None, method).open("params");
    match subscription {
        Some(id) => params.open("_meta").raw(SUBSCRIPTION_ID, id).close(),
        None => params,
    }
}

/// Begins a result with the members that its revision requires of every result.
pub(super) fn result(id: &str, revision: Revision, capacity: usize) -> Encoder {
    let result = Encoder::result(id, capacity);
    if !revision.is_stateless() {
        return result;
    }
    let meta = result.raw("resultType", r#""complete""#).open("_meta");
    meta.raw("io.modelcontextprotocol/serverInfo", IMPLEMENTATION).close()
}

fn cacheable(result: Encoder, ttl_ms: &str) -> Encoder {
    result.raw("ttlMs", ttl_ms).string("cacheScope", "private")
}

/// Lists the revisions from `oldest` on, newest first.
fn revisions_from(oldest: Revision) -> Json {
    let revisions = Revision::ALL.into_iter().rev().filter(|revision| *revision >= oldest);
    Json::List(revisions.map(|revision| revision.as_str().into()).collect())
}
