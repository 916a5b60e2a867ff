//! The path of every call: authorize and validate it, run its steps, map and admit it; then get a
//! token and a session, send the request and project the response for its caller, with at most one
//! retry; and last, audit it.
//!
//! Every interface comes through here, and so does each [step](super::steps). The stages are in
//! [`stages`](super::stages), [`admission`](super::admission) and [`retry`](super::retry).

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::admission::Admission;
use super::audit::PendingRecord;
use super::authorize::Rights;
use super::cached_call::ForgetAfterWrite;
use super::in_flight::InFlightCall;
use super::stages::{CallContext, OuterCall, ValidCall};
use super::steps::FinishedSteps;
use super::trace::{Trace, Tracer};
use super::{Call, Core};
use crate::caller::Caller;
use crate::catalog::Tool;
use crate::correlation::Correlation;
use crate::error::Error;
use crate::json::Json;
use crate::projection::{Projected, Viewer};
use crate::upstream::{AttemptError, Lease, MockUpstream, Request, UserAccess};

impl Core {
    pub(super) async fn call(
        &self,
        caller: &Caller,
        call: &Call<'_>,
        trace: Option<&mut Trace>,
        mock: Option<&MockUpstream<'_>>,
    ) -> Result<Projected, Error> {
        // A call keeps the catalog that it started with, whatever a reload does meanwhile.
        let snapshot = &*self.snapshot.load_full();
        // This is dropped after the audit record, so that a shutdown waits for the record.
        let in_flight = self.in_flight.begin(caller.id(), call.conversation);
        let flags = in_flight.as_ref().map(InFlightCall::flags);
        let step = mock.filter(|it| it.is_step).and_then(|_| snapshot.catalog.tool(call.tool));
        OuterCall { core: self, snapshot, caller, flags, is_write: false }
            .run(call, step, trace, mock)
            .await
    }
}

impl<'a> OuterCall<'a> {
    /// Runs the call itself, or one of its steps. For a step, `step` is the tool that it calls.
    pub(super) async fn run(
        self,
        call: &'a Call<'a>,
        step: Option<&'a Arc<Tool>>,
        trace: Option<&mut Trace>,
        mock: Option<&'a MockUpstream<'_>>,
    ) -> Result<Projected, Error> {
        let Self { core, snapshot, caller, flags, is_write } = self;
        let (catalog, sent) = (&*snapshot.catalog, AtomicBool::new(false));
        let audit = &mut PendingRecord::begin(&core.audit, catalog, Some(caller), call, &sent);
        let mut ids = Correlation::new(audit.request_id(), call.trace);
        let trace = &mut Tracer::new(core, audit.tool, caller.tenant(), &mut ids, call.mcp, trace);
        audit.own_trace_id = trace.own_trace_id();
        let outcome = async {
            let flags = flags.map_err(Error::clone)?;
            let rights = &Rights::of(catalog, caller)?;
            let tool = rights.authorize(step.map_or_else(|| rights.find(call.tool), Ok)?)?;
            trace.authorized(tool);
            audit.check_health()?;
            let (arguments, named_fields) = core.validate(caller, tool, call).await?;
            trace.validated(tool, &arguments);
            audit.validated(&arguments);
            tool.withheld.check(&named_fields, &|needed| rights.hold(needed))?;
            if tool.is_built_in() {
                return Box::pin(core.run_built_in(caller, tool, &arguments)).await;
            }

            let is_step = step.is_some();
            let valid = ValidCall { outer: self, call, tool, rights, flags, is_step, mock };
            let _forget = (!tool.read_only).then(|| ForgetAfterWrite(core, caller.id()));
            // A Test and a trace are about the upstream's response, so they need a real one.
            let must_fetch = is_write || mock.is_some() || trace.is_recording();
            match snapshot.results.as_ref().zip(tool.cache).filter(|_| !must_fetch) {
                Some(cache) => Box::pin(valid.execute_cached(cache, arguments, audit, trace)).await,
                None => valid.execute(arguments, audit, trace).await,
            }
        };
        let outcome = ids.scope(outcome).await;
        trace.finished(&outcome);
        audit.finish(&outcome);
        outcome
    }
}

impl ValidCall<'_, '_> {
    /// Runs the tool's steps, and then sends its `target`.
    pub(super) async fn execute<'b>(
        &self,
        arguments: Json,
        audit: &mut PendingRecord<'b>,
        trace: &mut Tracer<'b>,
    ) -> Result<Projected, Error> {
        let Self { outer, call, tool, rights, flags, is_step, mock } = *self;
        let OuterCall { core, snapshot, caller, .. } = outer;
        // A tenant whom the upstream does not serve is refused before any step has run.
        let upstream =
            tool.upstream_name().map(|it| snapshot.upstreams[it].of_tenant(caller.tenant()));
        let upstream = upstream.transpose()?;
        let FinishedSteps { outputs, results, deadline, memory: _memory } =
            match tool.steps.is_empty() {
                true => FinishedSteps::none(call.deadline),
                false => Box::pin(self.run_steps(&arguments, audit, trace)).await?,
            };
        let Some((backend, upstream)) = tool.backend.as_ref().zip(upstream) else {
            return self.return_steps(&results);
        };
        let outputs = &*outputs;
        CallContext {
            core,
            snapshot,
            backend,
            upstream,
            tool,
            caller,
            rights,
            flags,
            is_step,
            outputs,
            mock,
            audit,
            trace,
            look_ahead: None,
        }
        .run_with_deadline(arguments, deadline)
        .await
    }
}

impl<'a> CallContext<'a, '_, '_> {
    pub(super) async fn run(
        &mut self,
        arguments: Json,
        admission: &mut Admission<'a>,
    ) -> Result<Projected, AttemptError> {
        let paged = (self.tool.page.is_some() && self.mock.is_none()).then(|| arguments.clone());
        let (access, request, viewer) = self.map(arguments).await?;
        let _slot = self.admit(admission).await?;
        let result = self.attempt_with_one_retry(access, &request, &viewer).await?;
        match paged.filter(|_| self.look_ahead.is_some()) {
            Some(arguments) => Box::pin(self.skip_empty_pages(&arguments, result)).await,
            None => Ok(result),
        }
    }

    /// `lease` still holds the session of the previous attempt, if there was one.
    pub(super) async fn attempt(
        &mut self,
        access: &mut UserAccess,
        lease: &mut Lease<'a>,
        request: &Request<'_>,
        viewer: &Viewer,
    ) -> Result<Projected, AttemptError> {
        if self.mock.is_none() {
            self.get_token(access).await?;
            self.get_session(access, lease).await?;
        }
        match self.send(access, lease, request).await {
            Ok(response) => self.project(response, viewer).await,
            Err(failure) => Err(self.hide_missing_record(failure)),
        }
    }
}
