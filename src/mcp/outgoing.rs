//! The messages that toolgate sends as an MCP client.

use super::{IMPLEMENTATION, Revision, code};
use crate::json::{Json, write_string};

#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Discover,
    Initialize,
    ListTools {
        cursor: Option<&'a str>,
    },
    CallTool {
        name: &'a str,
        arguments: &'a Json,
        state: Option<&'a str>,
        traceparent: Option<&'a str>,
    },
}

impl Request<'_> {
    pub(crate) fn method(&self) -> &'static str {
        match self {
            Self::Discover => "server/discover",
            Self::Initialize => "initialize",
            Self::ListTools { .. } => "tools/list",
            Self::CallTool { .. } => "tools/call",
        }
    }

    pub(crate) fn encode(&self, id: u64, revision: Revision) -> Vec<u8> {
        let mut out = Object(Vec::with_capacity(512));
        out.open(None);
        out.string("jsonrpc", "2.0");
        out.raw("id", &id.to_string());
        out.string("method", self.method());
        out.open(Some("params"));
        let mut trace = None;
        match *self {
            Self::Discover | Self::ListTools { cursor: None } => {}
            Self::ListTools { cursor: Some(cursor) } => out.string("cursor", cursor),
            Self::Initialize => {
                out.string("protocolVersion", revision.as_str());
                out.raw("capabilities", "{}");
                out.raw("clientInfo", IMPLEMENTATION);
            }
            Self::CallTool { name, arguments, state, traceparent } => {
                out.string("name", name);
                arguments.write(out.member("arguments"));
                if let Some(state) = state {
                    out.string("requestState", state);
                }
                trace = traceparent;
            }
        }
        if revision.is_stateless() || trace.is_some() {
            out.open(Some("_meta"));
            if revision.is_stateless() {
                out.string("io.modelcontextprotocol/protocolVersion", revision.as_str());
                out.raw("io.modelcontextprotocol/clientInfo", IMPLEMENTATION);
                out.raw("io.modelcontextprotocol/clientCapabilities", "{}");
            }
            if let Some(trace) = trace {
                out.string("traceparent", trace);
            }
            out.0.push(b'}');
        }
        out.0.extend_from_slice(b"}}");
        out.0
    }
}

/// Writes members whose names need no escaping, with the commas between them.
struct Object(Vec<u8>);

impl Object {
    fn open(&mut self, name: Option<&str>) {
        if let Some(name) = name {
            self.member(name);
        }
        self.0.push(b'{');
    }

    fn member(&mut self, name: &str) -> &mut Vec<u8> {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        self.0.push(b'"');
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b"\":");
        &mut self.0
    }

    fn raw(&mut self, name: &str, json: &str) {
        self.member(name).extend_from_slice(json.as_bytes());
    }

    fn string(&mut self, name: &str, text: &str) {
        write_string(self.member(name), text);
    }
}

pub(crate) fn initialized() -> Vec<u8> {
    br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.to_vec()
}

pub(crate) fn cancelled(id: u64) -> Vec<u8> {
    format!(
        r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#
    )
    .into_bytes()
}

/// The answer to a server's own request. We declare no capability, so only `ping` is served.
pub(crate) fn answer_to(id: &Json, method: &str) -> Vec<u8> {
    let outcome = match method {
        "ping" => r#""result":{}"#.to_owned(),
        _ => {
            format!(r#""error":{{"code":{},"message":"Method not found"}}"#, code::METHOD_NOT_FOUND)
        }
    };
    format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#).into_bytes()
}
