//! Classifies the failures of every transport, so that the engine can decide whether to retry.

use std::fmt::Display;
use std::time::Duration;

use crate::error::{Error, ErrorCode};
use crate::http::HttpError;
use crate::mcp::RpcError;
use crate::projection::ResultError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The token was not accepted.
    Unauthorized,
    /// The upstream no longer knows the session, or no longer speaks its revision.
    SessionGone,
    /// No connection could be made, so any other request would fail too.
    Unreachable,
    /// No definite response came. Unless its [`Effect`] says otherwise, the request may have arrived.
    Broken,
    /// The response broke the protocol. The upstream is reachable, so a retry would not help.
    Malformed,
    /// The token service could not be reached. That says nothing about the upstream.
    TokenService,
    /// The deadline passed.
    Timeout,
    /// Trying again would change nothing.
    Final,
}

/// What a failure says about a write that was sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    /// The protocol guarantees that it was not carried out, so the caller may repeat it.
    None,
    /// The upstream responded, and the error says what happened.
    Answered,
    /// It may or may not have been carried out.
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct AttemptError {
    pub(crate) cause: Cause,
    pub(crate) effect: Effect,
    pub(crate) error: Error,
    /// The upstream's own error text. It is not projected, so only `result.errors: show` may use
    /// it.
    pub(crate) upstream_text: Option<String>,
    /// The upstream's HTTP status, or the one that a condition under `result` stands for.
    pub(crate) status: Option<u16>,
    /// The text of the value that failed `result.success`. It only serves to choose a message.
    pub(crate) failed_value: Option<Box<str>>,
    /// The code of the upstream's JSON-RPC error, for its span. Every code that JSON-RPC or MCP
    /// defines fits, and a wider type would enlarge each result that can hold this error.
    #[cfg_attr(not(feature = "otel"), expect(dead_code))]
    pub(crate) rpc_code: Option<std::num::NonZeroI16>,
}

impl AttemptError {
    fn new(cause: Cause, code: ErrorCode, message: &'static str, detail: impl Display) -> Self {
        let effect = match cause {
            Cause::Unauthorized | Cause::Final => Effect::Answered,
            _ => Effect::Unknown,
        };
        Self { cause, effect, ..Error::new(code, message).logged_as(detail.to_string()).into() }
    }

    /// Marks a failure that, by the protocol, happens before the request is carried out.
    pub(super) fn without_effect(self) -> Self {
        Self { effect: Effect::None, ..self }
    }

    /// Marks a failure after which a write may have been carried out, whatever its code says.
    pub(super) fn in_doubt(self) -> Self {
        Self { effect: Effect::Unknown, ..self }
    }

    pub(super) fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Whether the upstream responded that there is nothing at the request's URL.
    pub(crate) fn is_missing(&self) -> bool {
        matches!(self.status, Some(404 | 410))
    }

    pub(crate) fn unauthorized(detail: impl Display) -> Self {
        let message = "the upstream did not accept this user's credential";
        Self::new(Cause::Unauthorized, ErrorCode::UpstreamAuthFailed, message, detail)
    }

    pub(crate) fn denied(detail: impl Display) -> Self {
        Self::new(Cause::Final, ErrorCode::UpstreamDenied, "the upstream refuses this user", detail)
    }

    pub(crate) fn failed(detail: impl Display, upstream_text: String) -> Self {
        let message = "the tool reported a failure";
        let failure = Self::new(Cause::Final, ErrorCode::UpstreamError, message, detail);
        Self { upstream_text: Some(upstream_text), ..failure }
    }

    pub(crate) fn timeout(detail: impl Display) -> Self {
        let message = "the upstream did not answer in time";
        Self::new(Cause::Timeout, ErrorCode::UpstreamTimeout, message, detail)
    }

    pub(super) fn session_gone(detail: impl Display) -> Self {
        let message = "the upstream lost the session";
        Self::new(Cause::SessionGone, ErrorCode::UpstreamUnavailable, message, detail)
    }

    pub(super) fn unreachable(detail: impl Display) -> Self {
        Self { cause: Cause::Unreachable, ..Self::broken(detail) }.without_effect()
    }

    pub(super) fn broken(detail: impl Display) -> Self {
        let message = "the upstream is unavailable";
        Self::new(Cause::Broken, ErrorCode::UpstreamUnavailable, message, detail)
    }

    pub(super) fn unexpected(detail: impl Display) -> Self {
        let message = "the upstream's answer does not fit the protocol";
        Self::new(Cause::Malformed, ErrorCode::UnexpectedResult, message, detail)
    }

    /// Reports a mistake in the manifest that only the upstream's response reveals. `advice` gives
    /// the fix to its author.
    pub(super) fn misconfigured(advice: impl Into<String>) -> Self {
        let message = "this tool is not set up correctly for its upstream";
        Error::new(ErrorCode::UpstreamError, message).logged_as(advice.into()).into()
    }

    pub(super) fn rpc(error: RpcError) -> Self {
        Self::failed(format_args!("JSON-RPC error {}", error.code), error.message)
    }

    /// Classifies a failure to get a token.
    pub(super) fn minting(error: Error) -> Self {
        let unavailable = error.code() == ErrorCode::UpstreamUnavailable;
        Self { cause: if unavailable { Cause::TokenService } else { Cause::Final }, ..error.into() }
    }
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        let (cause, effect) = (Cause::Final, Effect::Answered);
        Self {
            cause,
            effect,
            error,
            upstream_text: None,
            status: None,
            failed_value: None,
            rpc_code: None,
        }
    }
}

impl From<HttpError> for AttemptError {
    fn from(failure: HttpError) -> Self {
        match failure {
            HttpError::Connect(_) => Self::unreachable(failure),
            HttpError::Unread(_) => Self::broken(failure).without_effect(),
            HttpError::UrlTooLong => {
                let message = "the arguments make a URL of over 64 KiB, which cannot be sent";
                Self::from(Error::new(ErrorCode::RequestTooLarge, message)).without_effect()
            }
            HttpError::Broken(_) => Self::broken(failure),
            HttpError::Undecodable => Self::unexpected(failure),
            HttpError::TooLarge(limit) => {
                let fix = "raise the upstream's `maxResponseBytes`, or have the tool ask for less";
                Error::too_large("the upstream's answer", limit, fix).into()
            }
        }
    }
}

impl From<ResultError> for AttemptError {
    fn from(error: ResultError) -> Self {
        let (failure, failed_value) = match error {
            ResultError::Unauthorized { value } => {
                (Self::unauthorized("`result.unauthorized` held").with_status(401), value)
            }
            ResultError::Denied { value } => {
                (Self::denied("`result.denied` held").with_status(403), value)
            }
            ResultError::Failed { text, value } => {
                (Self::failed("the result reports an error", text), value)
            }
            ResultError::Mismatch(error) | ResultError::TooLargeAsJson(error) => {
                (error.into(), None)
            }
        };
        Self { failed_value, ..failure }
    }
}

pub(crate) async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, AttemptError>>,
) -> Result<T, AttemptError> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or_else(|_| Err(AttemptError::timeout(format!("no answer within {limit:?}"))))
}
