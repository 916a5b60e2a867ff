//! Finds a message's MCP revision, and makes the checks that apply to every method.

use http::HeaderMap;

use super::dispatch::Peer;
use super::headers;
use crate::error::{Error, ErrorCode};
use crate::mcp::served::{CALL_TOOL, Message, ProtocolError};
use crate::mcp::{Revision, code};

impl Peer<'_> {
    /// The revision that applies to a message that declares none.
    pub(super) fn assumed_revision(&self) -> Result<Revision, ProtocolError> {
        self.revision.map_or(Ok(Revision::V2025_03_26), |name| self.supported(name))
    }

    pub(super) fn validate(&self, message: &Message) -> Result<Revision, ProtocolError> {
        message.fault.clone().map_or(Ok(()), Err)?;
        let revision = match (&message.declared, self.headers) {
            (Some(declared), Some(headers)) => {
                headers::check_revision(headers, declared)?;
                self.supported(declared)?
            }
            (Some(declared), None) => self.supported(declared)?,
            // `initialize` negotiates its revision through its own parameters.
            (None, _) if message.method == "initialize" => Revision::LATEST_WITH_HANDSHAKE,
            (None, _) => self.assumed_revision()?,
        };
        if message.id.is_none() {
            return Ok(revision);
        }
        let needs_meta = revision.is_stateless() || message.method == "server/discover";
        if needs_meta && !(message.declared.is_some() && message.declares_capabilities) {
            let why = "`_meta` needs `io.modelcontextprotocol/protocolVersion` and \
                       `io.modelcontextprotocol/clientCapabilities`";
            return Err(ProtocolError::new(code::INVALID_PARAMS, why));
        }
        if message.is_too_deep && message.method != CALL_TOOL {
            return Err(ProtocolError::of(code::INVALID_REQUEST, &too_deep()));
        }
        if let Some(headers) = self.headers {
            headers::check(headers, message, revision)?;
            if revision.is_stateless() && message.method == CALL_TOOL {
                self.check_parameters(headers, message)?;
            }
        }
        Ok(revision)
    }

    fn check_parameters(&self, headers: &HeaderMap, call: &Message) -> Result<(), ProtocolError> {
        let catalog = self.service.engine.catalog();
        let Some(tool) = call.name.as_ref().and_then(|name| catalog.tool(name)) else {
            return Ok(());
        };
        headers::check_parameters(headers, &tool.mirrored, call.arguments).or_else(|error| {
            // The mismatch would reveal the schema to a caller who may not use the tool. Let that
            // call through, so that the engine rejects it as usual.
            if self.service.engine.offers(self.caller, tool) { Err(error) } else { Ok(()) }
        })
    }

    /// The oldest revision that this transport serves. 2024-11-05 has a different HTTP transport.
    pub(super) fn oldest(&self) -> Revision {
        if self.headers.is_some() { Revision::V2025_03_26 } else { Revision::V2024_11_05 }
    }

    pub(super) fn supported(&self, name: &str) -> Result<Revision, ProtocolError> {
        let known = Revision::parse(name).filter(|revision| *revision >= self.oldest());
        known.ok_or_else(|| ProtocolError::unsupported(name, self.oldest()))
    }
}

pub(super) fn too_deep() -> Error {
    Error::new(ErrorCode::RequestTooLarge, "the request is nested deeper than 64")
}
