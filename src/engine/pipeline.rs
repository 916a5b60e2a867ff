//! One call: authorize → validate arguments → token → session → upstream → project → audit.
//!
//! Every interface comes through here, and nothing else reaches an upstream's tool.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::time::{Instant, sleep, timeout_at};

use super::audit::Entry;
use super::authorize::Rights;
use super::live::{Lane, Live};
use super::trace::{Stage, Trace, Tracer};
use super::{Call, Core, mapping, retry};
use crate::caller::Caller;
use crate::catalog::Tool;
use crate::credential::Ticket;
use crate::error::Error;
use crate::json::Json;
use crate::projection::{Projected, Rejection};
use crate::upstream::{Access, Cause, Dispatch, Fault, Lease, Reply, Request, Script};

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
    let mut audit = Entry::begin(core, Some(caller), call, live.catalog.tool(call.tool));
    let mut trace = Tracer::new(trace);
    #[cfg(feature = "otel")]
    if let Some(tracer) = &core.tracer {
        let tool = live.catalog.tool(call.tool).map(Arc::as_ref);
        trace.spans = Some(Box::new(super::spans::Spans::begin(tracer, tool, call.traceparent)));
    }

    let outcome = async {
        let ticket = flight.as_ref().map_err(Error::clone)?.ticket();
        audit.check_room()?;
        let tool = Rights::of(&live.catalog, caller)?.authorize(call.tool)?;
        trace.authorized(tool);

        call.check_ids()?;
        let arguments = if call.arguments.len() <= INLINE_ARGUMENT_BYTES {
            tool.parameters.check(call.arguments)?
        } else {
            let (tool, text) = (tool.clone(), call.arguments.to_vec());
            Box::pin(core.aside(move || tool.parameters.check(&text))).await??
        };
        trace.validated(&arguments);

        let lane = &live.lanes[&tool.upstream.name];
        let (sent, audit, trace) = (AtomicBool::new(false), &mut audit, &mut trace);
        let run =
            Run { core, live: &live, lane, tool, caller, call, ticket, script, sent, audit, trace };
        run.within_deadline(arguments).await
    };
    let outcome = outcome.await;
    trace.finished(&outcome);
    audit.finish(&outcome);
    outcome
}

/// A call that is allowed and well formed, on its way to the upstream and back.
struct Run<'a, 'b, 's> {
    core: &'a Core,
    live: &'a Live,
    lane: &'a Lane,
    tool: &'a Arc<Tool>,
    caller: &'a Caller,
    call: Call<'a>,
    ticket: &'a Ticket,
    script: Option<&'a Script<'s>>,
    sent: AtomicBool,
    audit: &'a mut Entry<'b>,
    trace: &'a mut Tracer<'b>,
}

impl<'a> Run<'a, '_, '_> {
    async fn within_deadline(mut self, arguments: Json) -> Result<Projected, Error> {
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
            if self.script.is_none() {
                self.core.charge(&self.live.charges(tool, lane, user)).await?;
                pass = Some(lane.breaker.admit(user)?);
            }
            let _seat = lane.gate.enter(user).await?;
            seated = Instant::now();
            self.trace.admitted();
            self.with_one_retry(Access { principal, token: None }, &request).await
        };
        let outcome = timeout_at(deadline, work).await;
        let outcome = outcome.unwrap_or_else(|_| Err(retry::timed_out(tool, self.trace.stage())));
        let (cause, stage) = (outcome.as_ref().err().map(|fault| fault.cause), self.trace.stage());
        // A call that spent its time waiting for a seat or a session says nothing of the upstream.
        let only_waited = cause == Some(Cause::Timeout)
            && (seated + tool.timeout / 2 > deadline
                || (stage == Stage::Session && lane.pool.is_full()));
        if let Some(pass) = pass.filter(|_| !only_waited) {
            pass.report(cause, stage);
        }
        self.trace.stderr(|| lane.pool.stderr_tail());
        outcome
            .map_err(|fault| retry::conclude(tool, fault, self.sent.load(Ordering::Relaxed), stage))
    }

    async fn with_one_retry(
        &mut self,
        mut access: Access,
        request: &Request<'_>,
    ) -> Result<Projected, Fault> {
        let pool = &self.lane.pool;
        let mut lease = Lease::none();
        loop {
            self.audit.attempts += 1;
            let fault = match self.attempt(&mut access, &mut lease, request).await {
                Ok(projected) => return Ok(projected),
                Err(fault) => fault,
            };
            if let (Cause::Unauthorized, Some(token)) = (fault.cause, &access.token) {
                pool.credentials().reject(&access.principal, token);
            }
            if matches!(fault.cause, Cause::Unauthorized | Cause::SessionGone) {
                lease.retire();
            }
            let sent = self.sent.load(Ordering::Relaxed);
            match retry::pause(self.tool, fault.cause, sent).filter(|_| self.audit.attempts == 1) {
                Some(pause) => {
                    self.trace.retrying(&fault);
                    if !pause.is_zero() {
                        sleep(pause).await;
                    }
                }
                None if fault.cause == Cause::Unauthorized && self.audit.attempts == 1 => {
                    // A write is not sent again, but its session still needs a good token to close.
                    self.sent.store(false, Ordering::Relaxed);
                    if lease.is_new().is_some() {
                        let renewed = pool.token(&access.principal, self.ticket, self.tool.timeout);
                        if let Ok(Some((token, _))) = Box::pin(renewed).await {
                            lease.close_with(Some(&token));
                        }
                    }
                    return Err(fault);
                }
                None => {
                    return Err(retry::disclose(self.tool, fault, &access, || {
                        pool.secrets(&lease, &access)
                    }));
                }
            }
        }
    }

    /// `lease` comes in holding the session of the attempt before, if there was one.
    async fn attempt(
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
        let dispatch = Dispatch { read_only: tool.read_only, traceparent, sent: &self.sent };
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
            self.core.aside(move || project(&tool)).await?
        };
        self.core.outbox.room_for(projected.as_ref().map_or(0, |text| text.as_str().len())).await;
        projected.map_err(|rejection| match rejection {
            Rejection::Unauthorized => Fault::unauthorized("`result.unauthorized` held"),
            Rejection::Denied => Fault::denied("`result.denied` held"),
            Rejection::Failed { text } => Fault::failed("the result reports an error", text),
            Rejection::Unfit(error) => error.into(),
        })
    }
}
