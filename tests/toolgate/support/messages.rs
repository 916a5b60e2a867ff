//! What an MCP client sends, in either era.

use serde_json::{Value, json};

use super::READ;

pub const NEW: &str = "2026-07-28";
pub const OLD: &str = "2025-11-25";

/// A request in the given revision.
pub fn message(revision: &str, method: &str, mut params: Value) -> Value {
    if revision == NEW {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = NEW.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    }
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub fn call(revision: &str) -> Value {
    message(revision, "tools/call", json!({"name": READ}))
}

pub fn cancellation(id: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}
