//! What goes to an upstream and what comes back, on any transport.

use std::sync::atomic::AtomicBool;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::{AttemptError, RestRequest};
use crate::catalog::McpTarget;
use crate::http::{Buffered, Reservation};
use crate::json::Json;
use crate::projection::ResponseBody;

/// A tool's target with one call's values filled in.
pub(crate) enum Request<'a> {
    Mcp { target: &'a McpTarget, arguments: Json },
    Rest(RestRequest),
}

/// What a transport needs to know of the call, beside its request.
pub(crate) struct SendOptions<'a> {
    pub(crate) read_only: bool,
    pub(crate) traceparent: Option<&'a str>,
    /// Set just before the request leaves. After that, a write that gets no answer may have happened.
    pub(crate) sent: &'a AtomicBool,
}

impl SendOptions<'_> {
    pub(super) fn headers(&self) -> HeaderMap {
        let value = self.traceparent.and_then(|value| HeaderValue::from_str(value).ok());
        value.map(|value| (HeaderName::from_static("traceparent"), value)).into_iter().collect()
    }
}

/// An upstream's answer, not yet projected.
pub(crate) struct UpstreamResponse {
    message: Buffered,
    /// Where the result begins in an MCP message. A REST body has none.
    result_start: Option<usize>,
}

impl UpstreamResponse {
    pub(super) fn mcp(message: Buffered, result_start: usize) -> Self {
        Self { message, result_start: Some(result_start) }
    }

    pub(super) fn rest(body: Buffered) -> Self {
        Self { message: body, result_start: None }
    }

    pub(crate) fn answer(&self) -> ResponseBody<'_> {
        if self.result_start.is_some() {
            ResponseBody::Mcp(self.result())
        } else {
            ResponseBody::Rest(self.result())
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.message.bytes.len()
    }

    /// Frees the answer, and keeps its part of the budget.
    pub(crate) fn into_reservation(self) -> Reservation {
        self.message.reservation
    }

    pub(super) fn result(&self) -> &[u8] {
        &self.message.bytes[self.result_start.unwrap_or(0)..]
    }

    /// For the small results that the client reads itself.
    pub(super) fn parse(&self) -> Result<Json, AttemptError> {
        Json::parse_prefix(self.result(), 256)
            .map_err(|_| AttemptError::unexpected("the result is not JSON"))
    }
}
