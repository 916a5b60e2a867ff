//! One call: authorize → validate arguments → token → session → upstream → project → audit.
//!
//! Every interface comes through here, and nothing else reaches an upstream's tool. Between [`call`]
//! and each [`CallContext::attempt`] stand [`admission`](super::admission) and [`retry`](super::retry).

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::audit::PendingRecord;
use super::authorize::Rights;
use super::snapshot::{Snapshot, UpstreamState};
use super::trace::{Stage, Trace, Tracer};
use super::{Call, Core};
use crate::caller::Caller;
use crate::catalog::Tool;
use crate::credential::RevocationFlags;
use crate::error::Error;
use crate::json::Json;
use crate::projection::{Projected, ResultError};
use crate::upstream::{
    AttemptError, Lease, MockUpstream, Request, SendOptions, UpstreamResponse, UserAccess,
};

/// A larger answer is projected off the async threads, so that it does not hold up small calls.
const INLINE_PROJECTION_BYTES: usize = 256 * 1024;
/// Likewise for checking arguments, which takes longer for each byte.
const INLINE_ARGUMENT_BYTES: usize = 64 * 1024;

pub(super) async fn call(
    core: &Core,
    caller: &Caller,
    call: Call<'_>,
    trace: Option<&mut Trace>,
    mock: Option<&MockUpstream<'_>>,
) -> Result<Projected, Error> {
    // A call keeps the catalog that it started with.
    let live = core.live.load_full();
    // Declared before the audit entry, so that a shutdown waits until the record is written.
    let in_flight_call = core.in_flight.begin(caller.id(), call.conversation);
    let sent = AtomicBool::new(false);
    let mut audit =
        PendingRecord::begin(core, Some(caller), call, live.catalog.tool(call.tool), &sent);
    let mut trace = Tracer::new(trace);
    #[cfg(feature = "otel")]
    trace.begin_spans(core.tracer.as_ref(), live.catalog.tool(call.tool), call.traceparent);

    let outcome = async {
        let revoked = in_flight_call.as_ref().map_err(Error::clone)?.revoked();
        let tool = Rights::of(&live.catalog, caller)?.authorize(call.tool)?;
        trace.authorized(tool);
        audit.check_health()?;

        call.check_ids()?;
        let arguments = validate(core, caller, tool, call.arguments).await?;
        trace.validated(&arguments);

        let upstream_state = &live.upstreams[&tool.upstream.name];
        let (sent, audit, trace) = (&sent, &mut audit, &mut trace);
        let run = CallContext {
            core,
            live: &live,
            upstream_state,
            tool,
            caller,
            call,
            revoked,
            mock,
            sent,
            audit,
            trace,
        };
        run.within_deadline(arguments).await
    };
    let outcome = outcome.await;
    trace.finished(&outcome);
    audit.finish(&outcome);
    outcome
}

async fn validate(
    core: &Core,
    caller: &Caller,
    tool: &Arc<Tool>,
    arguments: &[u8],
) -> Result<Json, Error> {
    if arguments.len() <= INLINE_ARGUMENT_BYTES {
        return tool.parameters.check(arguments);
    }
    let (tool, arguments) = (tool.clone(), arguments.to_vec());
    Box::pin(core.run_blocking(caller.id(), move || tool.parameters.check(&arguments))).await?
}

/// A call that is allowed and well formed, on its way to the upstream and back.
pub(super) struct CallContext<'a, 'b, 's> {
    pub(super) core: &'a Core,
    pub(super) live: &'a Snapshot,
    pub(super) upstream_state: &'a UpstreamState,
    pub(super) tool: &'a Arc<Tool>,
    pub(super) caller: &'a Caller,
    pub(super) call: Call<'a>,
    pub(super) revoked: &'a RevocationFlags,
    pub(super) mock: Option<&'a MockUpstream<'s>>,
    pub(super) sent: &'a AtomicBool,
    pub(super) audit: &'a mut PendingRecord<'b>,
    pub(super) trace: &'a mut Tracer<'b>,
}

impl<'a> CallContext<'a, '_, '_> {
    /// `lease` comes in holding the session of the attempt before, if there was one.
    pub(super) async fn attempt(
        &mut self,
        access: &mut UserAccess,
        lease: &mut Lease<'a>,
        request: &Request<'_>,
    ) -> Result<Projected, AttemptError> {
        let (client, tool) = (&self.upstream_state.client, self.tool);
        self.sent.store(false, Ordering::Relaxed);
        if let Some(mock) = self.mock {
            self.sent.store(true, Ordering::Relaxed);
            let reply = Box::pin(mock.play(client, access, request)).await?;
            return self.project(reply).await;
        }
        let time_limit = tool.timeout.max(tool.upstream.timeout);

        self.trace.enter(Stage::Token);
        let (token, origin) =
            client.token(&access.principal, self.revoked, time_limit).await?.unzip();
        access.token = token;
        self.trace.token(origin);

        self.trace.enter(Stage::Session);
        std::mem::replace(lease, Lease::none()).close_with(access.token.as_ref());
        *lease = client.session(access, self.revoked, time_limit).await?;
        self.trace.session(client.revision(lease), lease.is_new());

        self.trace.enter(Stage::Upstream);
        let own = self.trace.traceparent();
        let traceparent = own.as_deref().or(self.call.traceparent);
        let dispatch = SendOptions { read_only: tool.read_only, traceparent, sent: self.sent };
        let reply = client.send(lease, access, request, &dispatch).await?;
        self.project(reply).await
    }

    async fn project(&mut self, reply: UpstreamResponse) -> Result<Projected, AttemptError> {
        self.audit.bytes_in = reply.size();
        self.trace.answered(&self.tool.projector, &reply);
        // The projection takes the answer's place in the budget, for as long as it has to wait.
        let project =
            move |tool: &Tool| (tool.projector.project(reply.answer()), reply.into_reservation());
        let (projected, _share) = if self.audit.bytes_in <= INLINE_PROJECTION_BYTES {
            project(self.tool)
        } else {
            let tool = self.tool.clone();
            Box::pin(self.core.run_blocking(self.caller.id(), move || project(&tool))).await?
        };
        let size = projected.as_ref().map_or(0, |text| text.as_str().len());
        // A write has waited before it was sent, so that its result is never refused.
        if self.tool.read_only {
            self.core.backpressure.wait_for_room(self.caller.id(), size).await?;
        }
        projected.map_err(|rejection| match rejection {
            ResultError::Unauthorized => AttemptError::unauthorized("`result.unauthorized` held"),
            ResultError::Denied => AttemptError::denied("`result.denied` held"),
            ResultError::Failed { text } => {
                AttemptError::failed("the result reports an error", text)
            }
            ResultError::Mismatch(error) => error.into(),
        })
    }
}
