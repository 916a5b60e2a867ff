//! Between a well-formed call and its first attempt: the deadline, the request that will be sent,
//! rate limits, the circuit breaker and the queue.

use std::sync::atomic::Ordering;

use tokio::time::{Instant, timeout_at};

use super::pipeline::Run;
use super::trace::Stage;
use super::{mapping, retry};
use crate::catalog::Tool;
use crate::error::Error;
use crate::json::Json;
use crate::projection::Projected;
use crate::upstream::{Access, Cause, Fault};

impl Run<'_, '_, '_> {
    pub(super) async fn within_deadline(mut self, arguments: Json) -> Result<Projected, Error> {
        let (tool, lane, user) = (self.tool, self.lane, self.caller.id());
        let deadline = Instant::now() + tool.timeout;
        let (mut pass, mut seated) = (None, deadline);
        let work = async {
            let principal = self
                .live
                .principal(self.caller, lane, tool.scope.clone(), tool.needs_profile)
                .await?;
            let request = mapping::request(tool, arguments, &principal)?;
            self.trace.mapped(&request);
            if !tool.read_only {
                self.core.outbox.wait_for_room(user, usize::MAX).await?;
            }
            // Rate limits are charged last, so that a call that is refused costs nothing.
            let mut seat = lane.gate.join(user)?;
            if self.script.is_none() {
                pass = Some(lane.breaker.admit(user, &tool.name)?);
                self.core.charge(&self.live.charges(tool, lane, user)).await?;
            }
            seat.wait().await;
            if !tool.read_only {
                Box::pin(self.audit.record_start()).await?;
            }
            seated = Instant::now();
            self.trace.admitted();
            self.with_one_retry(Access { principal, token: None }, &request).await
        };
        let outcome = timeout_at(deadline, work).await;
        let outcome = outcome.unwrap_or_else(|_| Err(timed_out(tool, self.trace.stage())));
        let (cause, stage) = (outcome.as_ref().err().map(|fault| fault.cause), self.trace.stage());
        // A call that spent its time waiting for a seat, a session or memory says nothing of the upstream.
        let only_waited = cause == Some(Cause::Timeout)
            && (seated + tool.timeout / 2 > deadline
                || (stage == Stage::Session && lane.pool.is_crowded())
                || lane.pool.has_waited_for_memory_since(seated));
        if let Some(pass) = pass.filter(|_| !only_waited) {
            pass.report(cause, stage);
        }
        self.trace.stderr(|| lane.pool.stderr_tail());
        outcome
            .map_err(|fault| retry::conclude(tool, fault, self.sent.load(Ordering::Relaxed), stage))
    }
}

fn timed_out(tool: &Tool, stage: Stage) -> Fault {
    Fault::timeout(format_args!(
        "the deadline of {:?} passed at the {} step",
        tool.timeout,
        stage.name()
    ))
}
