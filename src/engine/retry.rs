//! Decides which failures are retried once, and what the caller is told about the last failure.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Stage;
use super::redact::redact;
use super::stages::CallContext;
use crate::catalog::{Target, Tool};
use crate::correlation::log_call;
use crate::error::{Error, ErrorCode};
use crate::projection::{Projected, Viewer};
use crate::upstream::{AttemptError, Cause, Effect, Lease, Request, UserAccess};

impl CallContext<'_, '_, '_> {
    pub(super) async fn attempt_with_one_retry(
        &mut self,
        mut access: UserAccess,
        request: &Request<'_>,
        viewer: &Viewer,
    ) -> Result<Projected, AttemptError> {
        let client = &self.upstream.client;
        let mut lease = Lease::none();
        loop {
            self.audit.attempts += 1;
            self.audit.sent.store(false, Ordering::Relaxed);
            let failure = match self.attempt(&mut access, &mut lease, request, viewer).await {
                Ok(projected) => {
                    client.credentials().accept(&access.principal);
                    return Ok(projected);
                }
                Err(failure) => failure,
            };
            if let (Cause::Unauthorized, Some(token)) = (failure.cause, &access.token) {
                client.credentials().reject(&access.principal, token);
            }
            if matches!(failure.cause, Cause::Unauthorized | Cause::SessionGone) {
                lease.retire();
            }
            let sent = self.audit.sent.load(Ordering::Relaxed);
            match retry_delay(self.tool, &failure, sent).filter(|_| self.audit.attempts == 1) {
                Some(delay) => {
                    self.trace.retrying(&failure);
                    if !delay.is_zero() {
                        tokio::time::sleep(delay).await;
                    }
                }
                None if failure.cause == Cause::Unauthorized && self.audit.attempts == 1 => {
                    // A write is not sent again, but closing its session needs a valid token.
                    self.audit.sent.store(failure.effect == Effect::Unknown, Ordering::Relaxed);
                    if lease.is_new().is_some() {
                        let renewed =
                            client.token(&access.principal, self.flags, self.tool.timeout);
                        if let Ok(Some((token, _))) = Box::pin(renewed).await {
                            lease.close_with(Some(&token));
                        }
                    }
                    return Err(failure);
                }
                None => {
                    let secrets = || client.secrets(&lease, &access);
                    return Err(redact(self.tool, viewer, failure, &access, secrets));
                }
            }
        }
    }
}

/// Returns the delay before a retry, or `None` if the call must not be repeated.
fn retry_delay(tool: &Tool, failure: &AttemptError, sent: bool) -> Option<Duration> {
    let never_left = !sent
        || (matches!(failure.cause, Cause::Unreachable | Cause::Broken)
            && failure.effect == Effect::None);
    let is_asked_to_wait = failure.error.retry_after().is_some();
    if is_asked_to_wait || (!tool.read_only && !never_left) {
        return None;
    }
    match failure.cause {
        Cause::Unauthorized | Cause::SessionGone => Some(Duration::ZERO),
        // Add jitter, so that calls that failed together do not retry together.
        Cause::Unreachable | Cause::Broken | Cause::TokenService => {
            Some(Duration::from_millis(fastrand::u64(10..50)).min(tool.timeout / 10))
        }
        Cause::Malformed | Cause::Timeout | Cause::Final => None,
    }
}

/// The manifest's words for a failure. Every `not_found` has the same ones, whatever caused it, so that
/// a caller cannot tell a hidden record from none.
fn own_message(tool: &Tool, failure: &AttemptError) -> Option<String> {
    let message = |key: &str| Some(tool.projector.rules().messages.get(key)?.to_string());
    if failure.error.code() == ErrorCode::NotFound {
        let own = message("404").or_else(|| message("410"));
        return Some(own.unwrap_or_else(|| Error::not_found().message().to_owned()));
    }
    let by_value = failure.failed_value.as_deref().and_then(message);
    // An MCP server's 404 is about its URL or its session, and never about a record.
    let is_mcp = matches!(tool.target(), Some(Target::Mcp(_)));
    let status = failure.status.filter(|_| !(is_mcp && failure.is_missing()));
    by_value.or_else(|| message(&status?.to_string()))
}

/// Turns the last attempt's failure into the caller's error, and logs it.
pub(super) fn final_error(tool: &Tool, failure: AttemptError, sent: bool, stage: Stage) -> Error {
    let message = own_message(tool, &failure);
    let AttemptError { effect, mut error, .. } = failure;
    if let Some(message) = message {
        error = error.with_message(message);
    }
    if sent && !tool.read_only {
        // A retryable code would invite the caller to send the write again.
        if effect == Effect::Unknown || (effect != Effect::None && error.is_retryable()) {
            let message = "the request was sent and no definite answer came, so it may or may not \
                           have taken effect; check before repeating it";
            error = error.reworded(ErrorCode::OutcomeUnknown, message);
        } else if matches!(error.code(), ErrorCode::UnexpectedResult | ErrorCode::ResultTooLarge) {
            let advice = "the write was sent and answered, so check before repeating it";
            error = error.reworded(error.code(), format!("{advice}; but {}", error.message()));
        }
    }
    let (upstream, step, code) = (tool.upstream_name(), stage.name(), error.code().as_str());
    // Refusals by a limit come in floods, and a missing record is no fault. The audit log and the
    // metrics already count both.
    let is_limited = stage == Stage::Admit && error.code() != ErrorCode::UpstreamTimeout;
    // A step that fails is logged as a call of its own. An output that cannot be used is not.
    let is_logged = stage == Stage::Steps && error.code() != ErrorCode::UnexpectedResult;
    if is_limited || is_logged || error.code() == ErrorCode::NotFound {
        log_call!(debug, tool = tool.name, upstream, step, code, "{}", error.for_log());
    } else {
        log_call!(warn, tool = tool.name, upstream, step, code, "{}", error.for_log());
    }
    error
}
