//! Between a well-formed call and its first attempt: the deadline, the request that will be sent,
//! rate limits, the circuit breaker and the queue.

use std::sync::atomic::Ordering;

use tokio::time::{Instant, timeout_at};

use super::pipeline::CallContext;
use super::trace::Stage;
use super::{mapping, retry};
use crate::catalog::Tool;
use crate::error::Error;
use crate::json::Json;
use crate::projection::Projected;
use crate::upstream::{AttemptError, Cause, UserAccess};

impl CallContext<'_, '_, '_> {
    pub(super) async fn within_deadline(mut self, arguments: Json) -> Result<Projected, Error> {
        let (tool, upstream_state, user) = (self.tool, self.upstream_state, self.caller.id());
        let deadline = Instant::now() + tool.timeout;
        let (mut breaker_permit, mut admitted_at) = (None, deadline);
        let work = async {
            let principal = self
                .live
                .principal(self.caller, upstream_state, tool.scope.clone(), tool.needs_profile)
                .await?;
            let request = mapping::request(tool, arguments, &principal)?;
            self.trace.mapped(&request);
            if !tool.read_only {
                self.core.backpressure.wait_for_room(user, usize::MAX).await?;
            }
            // Rate limits are charged last, so that a call that is refused costs nothing.
            let mut permit = upstream_state.gate.join(user)?;
            if self.mock.is_none() {
                breaker_permit = Some(upstream_state.breaker.admit(user, &tool.name)?);
                self.core.charge(&self.live.charges(tool, upstream_state, user)).await?;
            }
            permit.wait().await;
            if !tool.read_only {
                Box::pin(self.audit.record_start()).await?;
            }
            admitted_at = Instant::now();
            self.trace.admitted();
            self.with_one_retry(UserAccess { principal, token: None }, &request).await
        };
        let outcome = timeout_at(deadline, work).await;
        let outcome = outcome.unwrap_or_else(|_| Err(timed_out(tool, self.trace.stage())));
        let (cause, stage) =
            (outcome.as_ref().err().map(|attempt_error| attempt_error.cause), self.trace.stage());
        // A call that spent its time waiting for a seat, a session or memory says nothing of the upstream.
        let only_waited = cause == Some(Cause::Timeout)
            && (admitted_at + tool.timeout / 2 > deadline
                || (stage == Stage::Session && upstream_state.client.is_crowded())
                || upstream_state.client.has_waited_for_memory_since(admitted_at));
        if let Some(breaker_permit) = breaker_permit.filter(|_| !only_waited) {
            breaker_permit.report(cause, stage);
        }
        self.trace.stderr(|| upstream_state.client.stderr_tail());
        outcome.map_err(|attempt_error| {
            retry::final_error(tool, attempt_error, self.sent.load(Ordering::Relaxed), stage)
        })
    }
}

fn timed_out(tool: &Tool, stage: Stage) -> AttemptError {
    AttemptError::timeout(format_args!(
        "the deadline of {:?} passed at the {} step",
        tool.timeout,
        stage.name()
    ))
}
