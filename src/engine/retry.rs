//! The one retry: which failures get it, and what the last failure tells the caller.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::pipeline::CallContext;
use super::redact::redact;
use super::trace::Stage;
use crate::catalog::Tool;
use crate::error::{Error, ErrorCode};
use crate::projection::Projected;
use crate::upstream::{AttemptError, Cause, Effect, Lease, Request, UserAccess};

impl CallContext<'_, '_, '_> {
    pub(super) async fn with_one_retry(
        &mut self,
        mut access: UserAccess,
        request: &Request<'_>,
    ) -> Result<Projected, AttemptError> {
        let client = &self.upstream_state.client;
        let mut lease = Lease::none();
        loop {
            self.audit.attempts += 1;
            let attempt_error = match self.attempt(&mut access, &mut lease, request).await {
                Ok(projected) => return Ok(projected),
                Err(attempt_error) => attempt_error,
            };
            if let (Cause::Unauthorized, Some(token)) = (attempt_error.cause, &access.token) {
                client.credentials().cache().reject(&access.principal, token);
            }
            if matches!(attempt_error.cause, Cause::Unauthorized | Cause::SessionGone) {
                lease.retire();
            }
            let sent = self.sent.load(Ordering::Relaxed);
            match pause(self.tool, &attempt_error, sent).filter(|_| self.audit.attempts == 1) {
                Some(pause) => {
                    self.trace.retrying(&attempt_error);
                    if !pause.is_zero() {
                        tokio::time::sleep(pause).await;
                    }
                }
                None if attempt_error.cause == Cause::Unauthorized && self.audit.attempts == 1 => {
                    // A write is not sent again, but its session still needs a good token to close.
                    self.sent.store(attempt_error.effect == Effect::Unknown, Ordering::Relaxed);
                    if lease.is_new().is_some() {
                        let renewed =
                            client.token(&access.principal, self.revoked, self.tool.timeout);
                        if let Ok(Some((token, _))) = Box::pin(renewed).await {
                            lease.close_with(Some(&token));
                        }
                    }
                    return Err(attempt_error);
                }
                None => {
                    return Err(redact(self.tool, attempt_error, &access, || {
                        client.secrets(&lease, &access)
                    }));
                }
            }
        }
    }
}

/// How long to wait before trying again, or `None` where the call must not be repeated.
fn pause(tool: &Tool, attempt_error: &AttemptError, sent: bool) -> Option<Duration> {
    let never_left =
        !sent || (attempt_error.cause, attempt_error.effect) == (Cause::Unreachable, Effect::None);
    if !tool.read_only && !never_left {
        return None;
    }
    match attempt_error.cause {
        Cause::Unauthorized | Cause::SessionGone => Some(Duration::ZERO),
        // Jittered, so that the calls that failed together do not return together.
        Cause::Unreachable | Cause::Broken | Cause::TokenService => {
            Some(Duration::from_millis(fastrand::u64(10..50)).min(tool.timeout / 10))
        }
        Cause::Malformed | Cause::Timeout | Cause::Final => None,
    }
}

/// The error that a call ends in, which the operator's log gets too.
pub(super) fn final_error(
    tool: &Tool,
    attempt_error: AttemptError,
    sent: bool,
    stage: Stage,
) -> Error {
    let AttemptError { effect, mut error, .. } = attempt_error;
    // A retryable code invites the caller to send the write again.
    let is_in_doubt = effect == Effect::Unknown || (effect != Effect::None && error.is_retryable());
    if sent && !tool.read_only && is_in_doubt {
        let message = "the request was sent and no definite answer came, so it may or may not have taken \
                       effect; check before repeating it";
        error =
            Error::new(ErrorCode::OutcomeUnknown, message).logged_as(error.for_log().to_owned());
    }
    if sent
        && !tool.read_only
        && matches!(error.code(), ErrorCode::UnexpectedResult | ErrorCode::ResultTooLarge)
    {
        let message = format!(
            "the write was sent and answered, so check before repeating it; but {}",
            error.message()
        );
        error = Error::new(error.code(), message).logged_as(error.for_log().to_owned());
    }
    let (upstream, step, code) = (&tool.upstream.name, stage.name(), error.code().as_str());
    // Refusals at the door come in floods, and the audit log and the metrics count them.
    if stage == Stage::Admit && error.code() != ErrorCode::UpstreamTimeout {
        tracing::debug!(tool = tool.name, upstream, step, code, "{}", error.for_log());
    } else {
        tracing::warn!(tool = tool.name, upstream, step, code, "{}", error.for_log());
    }
    error
}
