//! One call: authorize → validate arguments → token → session → upstream → project → audit.
//!
//! Every interface comes through here, and nothing else reaches an upstream's tool. Between [`call`]
//! and each [`Run::attempt`] stand [`admission`](super::admission) and [`retry`](super::retry).

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::audit::Entry;
use super::authorize::Rights;
use super::live::{Lane, Live};
use super::trace::{Stage, Trace, Tracer};
use super::{Call, Core};
use crate::caller::Caller;
use crate::catalog::Tool;
use crate::credential::Ticket;
use crate::error::Error;
use crate::json::Json;
use crate::projection::{Projected, Rejection};
use crate::upstream::{Access, Dispatch, Fault, Lease, Reply, Request, Script};

/// A larger answer is projected off the async threads, so that it does not hold up small calls.
const INLINE_PROJECTION_BYTES: usize = 256 * 1024;
/// Likewise for checking arguments, which takes longer for each byte.
const INLINE_ARGUMENT_BYTES: usize = 64 * 1024;

pub(super) async fn call(
    core: &Core,
    caller: &Caller,
    call: Call<'_>,
    trace: Option<&mut Trace>,
    script: Option<&Script<'_>>,
) -> Result<Projected, Error> {
    // A call keeps the catalog that it started with.
    let live = core.live.load_full();
    // Declared before the audit entry, so that a shutdown waits until the record is written.
    let flight = core.flights.begin(caller.id(), call.conversation);
    let sent = AtomicBool::new(false);
    let mut audit = Entry::begin(core, Some(caller), call, live.catalog.tool(call.tool), &sent);
    let mut trace = Tracer::new(trace);
    #[cfg(feature = "otel")]
    trace.begin_spans(core.tracer.as_ref(), live.catalog.tool(call.tool), call.traceparent);

    let outcome = async {
        let ticket = flight.as_ref().map_err(Error::clone)?.ticket();
        let tool = Rights::of(&live.catalog, caller)?.authorize(call.tool)?;
        trace.authorized(tool);
        audit.check_room()?;

        call.check_ids()?;
        let arguments = validate(core, caller, tool, call.arguments).await?;
        trace.validated(&arguments);

        let lane = &live.lanes[&tool.upstream.name];
        let (sent, audit, trace) = (&sent, &mut audit, &mut trace);
        let run =
            Run { core, live: &live, lane, tool, caller, call, ticket, script, sent, audit, trace };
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
    Box::pin(core.aside(caller.id(), move || tool.parameters.check(&arguments))).await?
}

/// A call that is allowed and well formed, on its way to the upstream and back.
pub(super) struct Run<'a, 'b, 's> {
    pub(super) core: &'a Core,
    pub(super) live: &'a Live,
    pub(super) lane: &'a Lane,
    pub(super) tool: &'a Arc<Tool>,
    pub(super) caller: &'a Caller,
    pub(super) call: Call<'a>,
    pub(super) ticket: &'a Ticket,
    pub(super) script: Option<&'a Script<'s>>,
    pub(super) sent: &'a AtomicBool,
    pub(super) audit: &'a mut Entry<'b>,
    pub(super) trace: &'a mut Tracer<'b>,
}

impl<'a> Run<'a, '_, '_> {
    /// `lease` comes in holding the session of the attempt before, if there was one.
    pub(super) async fn attempt(
        &mut self,
        access: &mut Access,
        lease: &mut Lease<'a>,
        request: &Request<'_>,
    ) -> Result<Projected, Fault> {
        let (pool, tool) = (&self.lane.pool, self.tool);
        self.sent.store(false, Ordering::Relaxed);
        if let Some(script) = self.script {
            self.sent.store(true, Ordering::Relaxed);
            let reply = Box::pin(script.play(pool, access, request)).await?;
            return self.project(reply).await;
        }
        let patience = tool.timeout.max(tool.upstream.timeout);

        self.trace.enter(Stage::Token);
        let (token, provenance) =
            pool.token(&access.principal, self.ticket, patience).await?.unzip();
        access.token = token;
        self.trace.token(provenance);

        self.trace.enter(Stage::Session);
        std::mem::replace(lease, Lease::none()).close_with(access.token.as_ref());
        *lease = pool.session(access, self.ticket, patience).await?;
        self.trace.session(pool.revision(lease), lease.is_new());

        self.trace.enter(Stage::Upstream);
        let own = self.trace.traceparent();
        let traceparent = own.as_deref().or(self.call.traceparent);
        let dispatch = Dispatch { read_only: tool.read_only, traceparent, sent: self.sent };
        let reply = pool.send(lease, access, request, &dispatch).await?;
        self.project(reply).await
    }

    async fn project(&mut self, reply: Reply) -> Result<Projected, Fault> {
        self.audit.bytes_in = reply.size();
        self.trace.answered(&self.tool.projector, &reply);
        // The projection takes the answer's place in the budget, for as long as it has to wait.
        let project =
            move |tool: &Tool| (tool.projector.project(reply.answer()), reply.into_share());
        let (projected, _share) = if self.audit.bytes_in <= INLINE_PROJECTION_BYTES {
            project(self.tool)
        } else {
            let tool = self.tool.clone();
            Box::pin(self.core.aside(self.caller.id(), move || project(&tool))).await?
        };
        let size = projected.as_ref().map_or(0, |text| text.as_str().len());
        // A write has waited before it was sent, so that its result is never refused.
        if self.tool.read_only {
            self.core.outbox.wait_for_room(self.caller.id(), size).await?;
        }
        projected.map_err(|rejection| match rejection {
            Rejection::Unauthorized => Fault::unauthorized("`result.unauthorized` held"),
            Rejection::Denied => Fault::denied("`result.denied` held"),
            Rejection::Failed { text } => Fault::failed("the result reports an error", text),
            Rejection::Unfit(error) => error.into(),
        })
    }
}
