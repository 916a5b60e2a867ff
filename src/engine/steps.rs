//! Runs a tool's `steps`. Each is a call through the [pipeline](super::pipeline), as the same caller.
//!
//! The outer call holds no concurrency slot and no session meanwhile, so its steps never wait for it.

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use super::admission::{deadline_passed, time_limit};
use super::audit::PendingRecord;
use super::limits::rate_limit;
use super::retry::final_error;
use super::stages::{OuterCall, ValidCall};
use super::trace::{Trace, Tracer};
use super::{Call, Stage};
use crate::catalog::{Tool, ToolStep};
use crate::correlation::Correlation;
use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::projection::{OutputError, Projected, Viewer};
use crate::quota::QuotaPermit;
use crate::template::{Scope, StepOutput, Text, render_query};
use crate::upstream::MockUpstream;

pub(super) struct FinishedSteps<'a> {
    pub(super) outputs: Vec<(StepOutput, Json)>,
    /// Each step's name and result, in the manifest's order, if the tool returns them.
    pub(super) results: Vec<(&'a str, Projected)>,
    /// The deadline for the rest of the call, if it is not the tool's whole `timeout`.
    pub(super) deadline: Option<Instant>,
    /// It pays for the outputs and the results.
    pub(super) memory: Option<QuotaPermit>,
}

impl FinishedSteps<'_> {
    pub(super) fn none(deadline: Option<Instant>) -> Self {
        Self { outputs: Vec::new(), results: Vec::new(), deadline, memory: None }
    }
}

impl<'a> ValidCall<'a, '_> {
    /// Starts each step as soon as the outputs that it needs are there. The first failure cancels
    /// the steps that are still running.
    pub(super) async fn run_steps(
        self,
        arguments: &Json,
        audit: &mut PendingRecord<'_>,
        trace: &mut Tracer<'_>,
    ) -> Result<FinishedSteps<'a>, Error> {
        let Self { outer, call, tool, rights, mock, .. } = self;
        let outer = OuterCall { is_write: outer.is_write || !tool.read_only, ..outer };
        let (now, caller) = (Instant::now(), outer.caller);
        let limit = time_limit(tool, call.deadline, now);
        let deadline = now + limit;
        let late = |_| Err(deadline_passed(limit, Stage::Steps).error);
        let profile = outer.snapshot.profile(caller, tool.needs_profile);
        let profile = timeout_at(deadline, profile).await.unwrap_or_else(late)?;
        let vars = tool.upstream().map_or(&[][..], |upstream| upstream.vars_of(caller.tenant()));
        let trusted =
            Scope { caller: Some(caller), profile: Some(&profile), vars, ..Scope::default() };
        let viewer = tool.projector.viewer(&trusted, &|needed| rights.hold(needed))?;
        // The tool's own limit is charged first, or a refused call could still run all its steps.
        let own_limit = outer.snapshot.tool_limits.get(&tool.name).filter(|_| mock.is_none());
        outer.core.charge(&rate_limit::charges([own_limit, None], caller.id())).await?;

        // The steps go on with this call's trace, as children of its span if it has one.
        let ids = Correlation::current();
        let given = ids.as_ref().map(Correlation::trace).unwrap_or_default();
        let call = call.request_id(audit.request_id());
        let call = Call { deadline: Some(deadline), trace: given, mcp: None, ..call };
        let mut finished = FinishedSteps::none(Some(deadline));
        let mut waiting = Vec::from_iter(tool.steps.iter().enumerate());
        let (mut running, mut held_bytes) = (FuturesUnordered::new(), 0);
        loop {
            let scope = Scope { args: Some(arguments), outputs: &finished.outputs, ..trusted };
            let is_there = |output: &StepOutput| scope.outputs.iter().any(|(it, _)| it == output);
            let is_ready = |(_, step): &mut (_, &ToolStep)| step.awaited().all(is_there);
            for (index, step) in waiting.extract_if(.., is_ready) {
                let arguments = render_arguments(step, &scope)?;
                // Under a mock, no step may reach a real upstream.
                let mock = mock.map(|mock| mock.steps.get(index).unwrap_or(mock));
                running.push(outer.run_step(step, call, arguments, trace.begin_step(), mock));
            }
            let Some((step, outcome, own_trace)) = running.next().await else { break };
            let outcome = outcome.and_then(|result| Ok((read_outputs(step, &result)?, result)));
            trace.step_ended(step, outcome.is_err(), own_trace);
            let (outputs, result) = outcome.map_err(|it| outer_error(tool, &viewer, step, it))?;
            held_bytes += outputs.iter().map(|(_, value)| value.to_text().len()).sum::<usize>();
            held_bytes += if tool.backend.is_none() { result.as_str().len() } else { 0 };
            // Fail rather than wait for room: the results are in memory already, and no concurrency slot
            // limits how many calls hold some.
            if tool.backend.is_some() || !running.is_empty() || !waiting.is_empty() {
                outer.core.step_memory.charge(caller.id(), &mut finished.memory, held_bytes)?;
            }
            finished.outputs.extend(outputs);
            finished.results.extend(tool.backend.is_none().then_some((&*step.name, result)));
        }
        finished.results.sort_by_key(|(name, _)| tool.steps.iter().position(|it| it.name == *name));
        trace.enter(if tool.backend.is_some() { Stage::Map } else { Stage::Project });
        Ok(finished)
    }

    /// Makes the result of a tool that has no `target`.
    pub(super) fn return_steps(self, results: &[(&str, Projected)]) -> Result<Projected, Error> {
        let (result, limit) = (Projected::of_steps(results), self.tool.projector.rules().max_bytes);
        if result.as_str().len() > limit {
            return Err(Error::too_large("the result", limit, "raise `result.maxBytes`"));
        }
        Ok(result)
    }
}

type StepOutcome<'a> = (&'a ToolStep, Result<Projected, Error>, Option<Trace>);

impl<'a> OuterCall<'a> {
    /// The future is boxed because the pipeline calls itself here.
    fn run_step<'s: 'c, 'c>(
        self,
        step: &'s ToolStep,
        call: Call<'c>,
        arguments: String,
        mut trace: Option<Trace>,
        mock: Option<&'c MockUpstream<'_>>,
    ) -> BoxFuture<'c, StepOutcome<'s>>
    where
        'a: 'c,
    {
        Box::pin(async move {
            let call = &Call { tool: &step.tool.name, arguments: arguments.as_bytes(), ..call };
            (step, self.run(call, Some(&step.tool), trace.as_mut(), mock).await, trace)
        })
    }
}

/// Validation reads `""` and `"null"` as no value for some optional arguments, since models write
/// them so. A trusted value or an output may be a filter, and must not be left out in that way.
fn render_arguments(step: &ToolStep, scope: &Scope) -> Result<String, Error> {
    fn has_blank(value: &Json) -> bool {
        matches!(value.as_str(), Some("" | "null")) || value.children().any(has_blank)
    }
    let arguments = Json::Object(render_query(&step.arguments, scope)?);
    let text = arguments.to_string();
    for (name, template) in &step.arguments {
        if arguments.get(name).is_some_and(has_blank)
            && template.texts().into_iter().any(Text::is_binding)
            && let Ok(checked) = step.tool.parameters.check(text.as_bytes())
            && checked.get(name) != arguments.get(name)
        {
            let message = format!("the step `{}` has no usable value for `{name}`", step.name);
            return Err(Error::new(ErrorCode::UnexpectedResult, message));
        }
    }
    Ok(text)
}

/// Every output must have its value, even one that nothing refers to: it may be there as a guard.
fn read_outputs(step: &ToolStep, result: &Projected) -> Result<Vec<(StepOutput, Json)>, Error> {
    let read = |(name, path): &(String, _)| {
        let (code, what) = match result.output(path) {
            Ok(value) => {
                return Ok((StepOutput { step: step.name.clone(), name: name.clone() }, value));
            }
            Err(OutputError::None) => (ErrorCode::NotFound, "found no value"),
            Err(OutputError::Several) => (
                ErrorCode::InvalidArguments,
                "found several values, and needs one; be more specific",
            ),
            Err(OutputError::FurtherPages) => (
                ErrorCode::InvalidArguments,
                "needs one value, and the result has further pages; be more specific",
            ),
            Err(OutputError::Altered) => (
                ErrorCode::UnexpectedResult,
                "is masked, scrubbed or cut for this caller, so it cannot be passed on",
            ),
        };
        Err(Error::new(code, format!("its output `{name}` {what}")))
    };
    step.outputs.iter().map(read).collect()
}

/// Turns a step's error into the outer call's, with the same code.
fn outer_error(tool: &Tool, viewer: &Viewer, step: &ToolStep, error: Error) -> Error {
    let opening = format!("the step `{}` failed", step.name);
    // The message may hold an upstream's text, which the outer tool's policies have not seen.
    let message = match tool.projector.scrub(viewer, error.message()) {
        Some(shown) => format!("{opening}: {shown}"),
        None => opening.clone(),
    };
    let logged = format!("{opening}: {}", error.for_log());
    let error = error.with_message(message).logged_as(logged);
    // This gives a `not_found` the outer tool's one message, whichever record is missing or hidden.
    final_error(tool, error.into(), false, Stage::Steps)
}
