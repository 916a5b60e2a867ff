//! How an attempt failed, in the terms that decide whether to try again. Every transport ends here.

use std::fmt::Display;

use reqwest::Response;

use crate::error::{Error, ErrorCode};
use crate::http::{Failure, read_head, too_many_requests};
use crate::mcp::{Incoming, RpcError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The token was not accepted.
    Unauthorized,
    /// The session, or the revision that it spoke, is no longer known there.
    SessionGone,
    /// The request never left.
    Unreachable,
    /// The request may have arrived, and no definite answer came.
    Broken,
    /// Something came that is no answer. The upstream is there, and asking again would not help.
    Garbled,
    /// The token service could not be reached. That says nothing about the upstream.
    TokenService,
    /// The deadline passed.
    Timeout,
    /// Trying again would change nothing.
    Final,
}

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) cause: Cause,
    pub(crate) error: Error,
    /// What the upstream itself said: unprojected data, for `result.errors: show` alone.
    pub(crate) said: Option<String>,
}

impl Fault {
    fn new(cause: Cause, code: ErrorCode, message: &'static str, detail: impl Display) -> Self {
        Self { cause, error: Error::new(code, message).logged_as(detail.to_string()), said: None }
    }

    pub(crate) fn unauthorized(detail: impl Display) -> Self {
        let message = "the upstream did not accept this user's credential";
        Self::new(Cause::Unauthorized, ErrorCode::UpstreamAuthFailed, message, detail)
    }

    pub(crate) fn denied(detail: impl Display) -> Self {
        Self::new(Cause::Final, ErrorCode::UpstreamDenied, "the upstream refuses this user", detail)
    }

    pub(crate) fn failed(detail: impl Display, said: String) -> Self {
        let fault = Self::new(
            Cause::Final,
            ErrorCode::UpstreamError,
            "the tool reported a failure",
            detail,
        );
        Self { said: Some(said), ..fault }
    }

    pub(crate) fn timeout(detail: impl Display) -> Self {
        Self::new(
            Cause::Timeout,
            ErrorCode::UpstreamTimeout,
            "the upstream did not answer in time",
            detail,
        )
    }

    pub(super) fn session_gone(detail: impl Display) -> Self {
        Self::new(
            Cause::SessionGone,
            ErrorCode::UpstreamUnavailable,
            "the upstream lost the session",
            detail,
        )
    }

    pub(super) fn unreachable(detail: impl Display) -> Self {
        Self { cause: Cause::Unreachable, ..Self::broken(detail) }
    }

    pub(super) fn broken(detail: impl Display) -> Self {
        Self::new(
            Cause::Broken,
            ErrorCode::UpstreamUnavailable,
            "the upstream is unavailable",
            detail,
        )
    }

    pub(super) fn unexpected(detail: impl Display) -> Self {
        let message = "the upstream's answer does not fit the protocol";
        Self::new(Cause::Garbled, ErrorCode::UnexpectedResult, message, detail)
    }

    /// A mistake in the manifest that only shows on the wire. The message says how to mend it.
    pub(super) fn misconfigured(message: impl Into<String>) -> Self {
        Error::new(ErrorCode::UpstreamError, message.into()).into()
    }

    pub(super) fn rpc(error: RpcError) -> Self {
        Self::failed(format_args!("JSON-RPC error {}", error.code), error.message)
    }

    /// From the token step.
    pub(super) fn minting(error: Error) -> Self {
        let unavailable = error.code() == ErrorCode::UpstreamUnavailable;
        Self {
            cause: if unavailable { Cause::TokenService } else { Cause::Final },
            error,
            said: None,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { cause: Cause::Final, error, said: None }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Connect(_) => Self::unreachable(failure),
            Failure::Broken(_) => Self::broken(failure),
            Failure::TooLarge(limit) => {
                let message = format!(
                    "the upstream's answer is over {limit} bytes (`maxResponseBytes`); \
                     ask for less, with a narrower query or a smaller page"
                );
                Error::new(ErrorCode::ResultTooLarge, message).into()
            }
        }
    }
}

/// An HTTP answer other than a success, whose meaning depends on what was asked.
pub(super) struct Refusal {
    pub(super) status: u16,
    pub(super) rpc: Option<RpcError>,
    pub(super) body: String,
}

impl Refusal {
    /// Statuses that mean the same on every transport and at every step become their fault at once.
    pub(super) async fn read(response: Response) -> Result<Self, Fault> {
        let status = response.status().as_u16();
        let detail = format!("status {status}");
        match status {
            401 => return Err(Fault::unauthorized(detail)),
            403 => return Err(Fault::denied(detail)),
            429 => return Err(too_many_requests(&response).logged_as(detail).into()),
            502..=504 => return Err(Fault::broken(detail)),
            300..=399 => {
                let message = "the upstream redirects, and only a 307 or 308 within its own origin \
                               is followed; set its `url` to where it has moved";
                return Err(Fault::misconfigured(message));
            }
            _ => {}
        }
        let body = read_head(response).await;
        let rpc = match Incoming::read(&body) {
            Some(Incoming::Error { error, .. }) => Some(error),
            _ => None,
        };
        Ok(Self { status, rpc, body: String::from_utf8_lossy(&body).into_owned() })
    }

    /// Whether this, in answer to a request within a session, says that the session is unknown. The
    /// specification asks for 404; several SDKs and their examples send 400 and say so in words. With
    /// any other status it takes their very words, since a tool may have sessions of its own.
    pub(super) fn disowns_session(&self) -> bool {
        const PLAINLY: [&str; 3] = ["session not found", "no valid session", "invalid session id"];
        /// The codes that SDKs refuse a message with before any tool has seen it.
        const OF_TRANSPORTS: [i64; 3] = [-32000, -32001, -32600];

        let said =
            self.rpc.as_ref().map_or(&self.body, |error| &error.message).to_ascii_lowercase();
        let code = self.rpc.as_ref().map(|error| error.code);
        match self.status {
            404 | 410 => true,
            _ if code == Some(crate::mcp::code::INVALID_PARAMS) => false,
            200 if !code.is_some_and(|code| OF_TRANSPORTS.contains(&code)) => false,
            400 => {
                let words: Vec<&str> = said.split(|c: char| !c.is_ascii_alphabetic()).collect();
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
                    || said.contains("not initialized")
            }
            _ => PLAINLY.iter().any(|words| said.contains(words)),
        }
    }
}

impl From<Refusal> for Fault {
    fn from(Refusal { status, rpc, body }: Refusal) -> Self {
        match rpc {
            Some(error) if status == 200 => Self::rpc(error),
            Some(error) => Self::failed(
                format_args!("status {status}, JSON-RPC error {}", error.code),
                error.message,
            ),
            None => Self::failed(format_args!("status {status}"), body),
        }
    }
}

/// A JSON-RPC error that came the ordinary way.
impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Self {
        Self { status: 200, rpc: Some(error), body: String::new() }
    }
}
