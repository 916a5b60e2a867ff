//! An answer other than a result. What it means depends on what was asked, so the asker reads it.

use reqwest::Response;

use super::AttemptError;
use crate::http::{read_head, too_many_requests};
use crate::mcp::{Incoming, RpcError};

pub(super) struct ErrorResponse {
    pub(super) status: u16,
    pub(super) rpc: Option<RpcError>,
    pub(super) body: String,
    /// Whether `rpc` carries a request's id, which shows that the server read the request.
    has_id: bool,
}

impl ErrorResponse {
    /// Statuses that mean the same on every transport and at every step become their fault at once.
    pub(super) async fn read(response: Response) -> Result<Self, AttemptError> {
        let status = response.status().as_u16();
        let detail = format!("the upstream answered with status {status}");
        match status {
            401 => return Err(AttemptError::unauthorized(detail)),
            403 => return Err(AttemptError::denied(detail)),
            429 => {
                let attempt_error =
                    AttemptError::from(too_many_requests(&response).logged_as(detail));
                return Err(attempt_error.without_effect());
            }
            502..=504 => return Err(AttemptError::broken(detail)),
            300..=399 => {
                let message = "the upstream redirects in a way that is not followed; set its `url` \
                               to where it has moved";
                let attempt_error = AttemptError::misconfigured(message);
                // Web applications answer a write that succeeded with 302 or 303.
                return Err(if matches!(status, 307 | 308) {
                    attempt_error
                } else {
                    attempt_error.in_doubt()
                });
            }
            _ => {}
        }
        let body = read_head(response).await;
        let (rpc, has_id) = match Incoming::read(&body) {
            Some(Incoming::Error { error, id }) => (Some(error), id.is_some()),
            _ => (None, false),
        };
        Ok(Self { status, rpc, body: String::from_utf8_lossy(&body).into_owned(), has_id })
    }

    /// For a refusal that calls for a new session. Only the signals that the specification defines
    /// show that a write was not carried out: the same words may come from a tool.
    pub(super) fn into_session_gone(self) -> AttemptError {
        let attempt_error =
            AttemptError::session_gone(format_args!("status {}: the session is gone", self.status));
        let is_unknown_session = self.status == 404 && !self.has_id;
        let is_other_era = self.status == 400 && self.rpc.is_some_and(|it| it.is_stateless_era());
        if is_unknown_session || is_other_era {
            attempt_error.without_effect()
        } else {
            attempt_error
        }
    }

    /// Whether this, in answer to a request within a session, says that the session is unknown. The
    /// specification asks for 404; several SDKs and their examples send 400 and say so in words. With
    /// any other status it takes their very words, since a tool may have sessions of its own.
    pub(super) fn is_session_unknown(&self) -> bool {
        const PLAINLY: [&str; 3] = ["session not found", "no valid session", "invalid session id"];
        /// The codes that SDKs refuse a message with before any tool has seen it.
        const OF_TRANSPORTS: [i64; 3] = [-32000, -32001, -32600];

        let upstream_text =
            self.rpc.as_ref().map_or(&self.body, |error| &error.message).to_ascii_lowercase();
        let code = self.rpc.as_ref().map(|error| error.code);
        match self.status {
            404 | 410 => true,
            _ if code == Some(crate::mcp::code::INVALID_PARAMS) => false,
            200 if !code.is_some_and(|code| OF_TRANSPORTS.contains(&code)) => false,
            400 => {
                let words: Vec<&str> =
                    upstream_text.split(|c: char| !c.is_ascii_alphabetic()).collect();
                let lost = [
                    "id",
                    "valid",
                    "invalid",
                    "found",
                    "expired",
                    "unknown",
                    "missing",
                    "terminated",
                ];
                (words.contains(&"session") && lost.iter().any(|word| words.contains(word)))
                    || words.contains(&"sessionid")
                    || upstream_text.contains("not initialized")
            }
            _ => PLAINLY.iter().any(|words| upstream_text.contains(words)),
        }
    }
}

impl From<ErrorResponse> for AttemptError {
    fn from(ErrorResponse { status, rpc, body, .. }: ErrorResponse) -> Self {
        match rpc {
            Some(error) if status == 200 => Self::rpc(error),
            Some(error) => Self::failed(
                format_args!(
                    "the upstream answered with status {status}, JSON-RPC error {}",
                    error.code
                ),
                error.message,
            ),
            None => Self::failed(format_args!("the upstream answered with status {status}"), body),
        }
    }
}

/// A JSON-RPC error that came the ordinary way.
impl From<RpcError> for ErrorResponse {
    fn from(error: RpcError) -> Self {
        Self { status: 200, rpc: Some(error), body: String::new(), has_id: true }
    }
}
