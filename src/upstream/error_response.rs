//! An HTTP or JSON-RPC error from an upstream. Its meaning depends on the request, so the sender
//! interprets it.

use reqwest::Response;

use super::AttemptError;
use super::batch::Messages;
use crate::http::{Buffered, read_head, too_many_requests, with_requested_wait};
use crate::mcp::{Incoming, Revision, RpcError};

/// The Language Server Protocol's code for a request before the handshake, which some MCP servers
/// borrow. In MCP it means that a resource was not found, so the code alone proves nothing.
const NOT_INITIALIZED: i64 = -32002;

pub(super) struct ErrorResponse {
    pub(super) status: u16,
    pub(super) rpc: Option<RpcError>,
    pub(super) body: String,
    /// Whether `rpc` carries a request's id, which shows that the server read the request.
    has_id: bool,
}

impl ErrorResponse {
    /// Reads an error response. A status that always means the same becomes an `AttemptError` at
    /// once.
    pub(super) async fn read(response: Response) -> Result<Self, AttemptError> {
        let status = response.status().as_u16();
        if let Some(failure) = Self::by_status(&response) {
            return Err(failure.with_status(status));
        }
        let head = read_head(response).await;
        let body = String::from_utf8_lossy(&head).into_owned();
        let mut messages = Messages::of(Buffered::unmetered(head.into()));
        let error = messages.find_map(|message| match Incoming::read(&message.bytes)? {
            Incoming::Error { error, id } => Some((Some(error), id.is_some())),
            _ => None,
        });
        let (rpc, has_id) = error.unwrap_or_default();
        Ok(Self { status, rpc, body, has_id })
    }

    fn by_status(response: &Response) -> Option<AttemptError> {
        let status = response.status().as_u16();
        let detail = format!("the upstream answered with status {status}");
        Some(match status {
            401 => AttemptError::unauthorized(detail),
            403 => AttemptError::denied(detail),
            429 => {
                AttemptError::from(too_many_requests(response).logged_as(detail)).without_effect()
            }
            502..=504 => {
                let failure = AttemptError::broken(detail);
                AttemptError { error: with_requested_wait(failure.error, response), ..failure }
            }
            300..=399 => {
                let advice = "the upstream redirects in a way that is not followed; set its `url` \
                              to where it has moved";
                let failure = AttemptError::misconfigured(advice);
                // Web applications respond to a successful write with 302 or 303.
                if matches!(status, 307 | 308) { failure } else { failure.in_doubt() }
            }
            _ => return None,
        })
    }

    /// Converts a REST error. Its `error` member may look like JSON-RPC's, but only its message counts.
    pub(super) fn into_rest_error(self) -> AttemptError {
        let body = self.rpc.map_or(self.body, |error| error.message);
        Self { rpc: None, body, ..self }.into()
    }

    /// Converts an error that calls for a new session. Only the signals that the MCP specification
    /// defines prove that a write was not carried out, since a tool could send the same text.
    pub(super) fn into_session_gone(self) -> AttemptError {
        let failure =
            AttemptError::session_gone(format_args!("status {}: the session is gone", self.status));
        let is_unknown_session = self.status == 404 && !self.has_id;
        let is_wrong_revision =
            self.status == 400 && self.rpc.is_some_and(|it| it.is_from_stateless_server());
        if is_unknown_session || is_wrong_revision { failure.without_effect() } else { failure }
    }

    /// Converts the refusal of the last handshake that was tried.
    pub(super) fn into_handshake_error(self) -> AttemptError {
        if self.offered_revisions().is_none() {
            return self.into();
        }
        AttemptError::misconfigured(
            "the upstream accepts no MCP revision that was proposed; if its manifest sets `protocol`, remove that",
        )
    }

    /// If this refuses a handshake for its revision, returns the revisions that it lists, if any.
    pub(super) fn offered_revisions(&self) -> Option<&[Revision]> {
        if self.rpc.as_ref().is_some_and(RpcError::is_from_stateless_server) {
            return None;
        }
        let (text, offered) = (self.text(), self.rpc.as_ref().map_or(&[][..], |it| &it.supported));
        let is_about_revision =
            text.contains("version") && (text.contains("protocol") || text.contains("support"));
        (is_about_revision || !offered.is_empty()).then_some(offered)
    }

    /// Whether the server says that it has had no handshake, as one does after a restart. A tool may
    /// say the same of its own parts, so the words must be about the server.
    pub(super) fn is_uninitialized(&self) -> bool {
        const PHRASES: [&str; 5] = [
            "server not initialized",
            "server is not initialized",
            "session not initialized",
            "request before initialization",
            "during session initialization",
        ];
        let text = self.text();
        let has_code = self.rpc.as_ref().is_some_and(|error| error.code == NOT_INITIALIZED);
        PHRASES.iter().any(|words| text.contains(words)) || (has_code && text.contains("initializ"))
    }

    /// The error's message, or else the body, in lower case.
    fn text(&self) -> String {
        self.rpc.as_ref().map_or(&self.body, |error| &error.message).to_ascii_lowercase()
    }

    /// Whether this says that the server does not know the session. The specification asks for 404,
    /// but several SDKs send 400 with an explanation. Any other status must come with an SDK's
    /// exact phrase, since a tool may have sessions of its own.
    pub(super) fn is_session_unknown(&self) -> bool {
        const PHRASES: [&str; 3] = ["session not found", "no valid session", "invalid session id"];
        const OPENINGS: [&str; 3] = ["session expired", "session terminated", "unknown session"];
        const LOST: [&str; 8] =
            ["id", "valid", "invalid", "found", "expired", "unknown", "missing", "terminated"];
        /// SDKs reject a message with these codes before any tool has seen it.
        const TRANSPORT_CODES: [i64; 4] = [-32000, -32001, NOT_INITIALIZED, -32600];

        let upstream_text = self.text();
        let code = self.rpc.as_ref().map(|error| error.code);
        match self.status {
            404 | 410 => true,
            _ if self.is_uninitialized() => true,
            _ if code == Some(crate::mcp::code::INVALID_PARAMS) => false,
            200 if !code.is_some_and(|code| TRANSPORT_CODES.contains(&code)) => false,
            400 => {
                let words: Vec<&str> =
                    upstream_text.split(|c: char| !c.is_ascii_alphabetic()).collect();
                (words.contains(&"session") && LOST.iter().any(|word| words.contains(word)))
                    || words.contains(&"sessionid")
                    || upstream_text.contains("not initialized")
            }
            _ => {
                PHRASES.iter().any(|words| upstream_text.contains(words))
                    || OPENINGS.iter().any(|words| upstream_text.starts_with(words))
            }
        }
    }
}

impl From<ErrorResponse> for AttemptError {
    fn from(ErrorResponse { status, rpc, body, .. }: ErrorResponse) -> Self {
        let detail = format!("the upstream answered with status {status}");
        let rpc_code =
            rpc.as_ref().and_then(|error| i16::try_from(error.code).ok()?.try_into().ok());
        // A proxy sends these when it has given up waiting: nginx 499, Cloudflare 520 and 524, others
        // 598 and 599, and one that is built on an MCP SDK the two errors.
        let has_given_up = |it: &RpcError| {
            let says = |words| it.message.to_ascii_lowercase().contains(words);
            (it.code == -32001 && says("timed out"))
                || (it.code == -32000 && says("connection closed"))
        };
        let is_in_doubt =
            matches!(status, 499 | 520 | 524 | 598 | 599) || rpc.as_ref().is_some_and(has_given_up);
        let failure = match rpc {
            Some(error) if status == 200 => Self::rpc(error),
            Some(error) => {
                Self::failed(format!("{detail}, JSON-RPC error {}", error.code), error.message)
            }
            None => Self::failed(detail, body),
        };
        let failure = if is_in_doubt { failure.in_doubt() } else { failure };
        Self { status: (status != 200).then_some(status), rpc_code, ..failure }
    }
}

/// Wraps a JSON-RPC error that came without an HTTP error status.
impl From<RpcError> for ErrorResponse {
    fn from(error: RpcError) -> Self {
        Self { status: 200, rpc: Some(error), body: String::new(), has_id: true }
    }
}
