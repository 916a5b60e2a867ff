//! How far a call has got and, when asked for, what each step decided and how long it took.

use std::time::{Duration, Instant};

use crate::catalog::Tool;
use crate::credential::TokenOrigin;
use crate::error::Error;
use crate::json::Json;
use crate::mcp::Revision;
use crate::projection::{Explanation, Projected, Projector};
use crate::upstream::{AttemptError, Request, UpstreamResponse};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    Authorize,
    Validate,
    Map,
    /// Rate limits, the circuit breaker and the queue.
    Admit,
    Token,
    Session,
    Upstream,
    Project,
}

impl Stage {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Authorize => "authorize",
            Self::Validate => "validate",
            Self::Map => "map",
            Self::Admit => "admit",
            Self::Token => "token",
            Self::Session => "session",
            Self::Upstream => "upstream",
            Self::Project => "project",
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// These hold names and sizes, and no value of an argument, a profile or a result.
    pub(crate) steps: Vec<Step>,
    /// Its dropped paths hold the upstream's own keys, which are for an operator at a terminal only.
    pub(crate) paths: Option<Explanation>,
    /// The end of what a stdio upstream wrote to stderr: likewise.
    pub(crate) stderr: String,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) stage: Stage,
    pub(crate) passed: bool,
    pub(crate) decision: String,
    pub(crate) took: Duration,
}

/// Costs a branch for each step when nobody is looking.
pub(super) struct Tracer<'a> {
    stage: Stage,
    out: Option<(&'a mut Trace, Instant)>,
    #[cfg(feature = "otel")]
    spans: Option<Box<super::spans::Spans<'a>>>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(out: Option<&'a mut Trace>) -> Self {
        Self {
            stage: Stage::Authorize,
            out: out.map(|trace| (trace, Instant::now())),
            #[cfg(feature = "otel")]
            spans: None,
        }
    }

    #[cfg(feature = "otel")]
    pub(super) fn begin_spans(
        &mut self,
        tracer: Option<&'a opentelemetry::global::BoxedTracer>,
        tool: Option<&std::sync::Arc<Tool>>,
        traceparent: Option<&str>,
    ) {
        let begin =
            |tracer| super::spans::Spans::begin(tracer, tool.map(AsRef::as_ref), traceparent);
        self.spans = tracer.map(begin).map(Box::new);
    }

    pub(super) fn stage(&self) -> Stage {
        self.stage
    }

    pub(super) fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        #[cfg(feature = "otel")]
        self.spans.iter_mut().for_each(|spans| spans.enter(stage));
    }

    /// Our own span's, where we make spans.
    pub(super) fn traceparent(&self) -> Option<String> {
        #[cfg(feature = "otel")]
        return self.spans.as_ref()?.traceparent();
        #[cfg(not(feature = "otel"))]
        None
    }

    pub(super) fn authorized(&mut self, tool: &Tool) {
        self.note(true, || {
            let (capabilities, scopes) =
                (tool.requires.capabilities.join(", "), tool.requires.data_scopes.join(", "));
            format!("holds {capabilities} and {scopes}")
        });
        self.enter(Stage::Validate);
    }

    pub(super) fn validated(&mut self, arguments: &Json) {
        self.note(true, || format!("accepted {}", names(arguments.members())));
        self.enter(Stage::Map);
    }

    pub(super) fn mapped(&mut self, request: &Request) {
        self.note(true, || match request {
            Request::Mcp { target, arguments } => {
                format!("{} with {}", target.tool, names(arguments.members()))
            }
            Request::Rest(rest) => {
                let members =
                    [&rest.query[..], rest.body.as_ref().map_or(&[][..], Json::members)].concat();
                format!("{} with {}", rest.method, names(&members))
            }
        });
        self.enter(Stage::Admit);
    }

    pub(super) fn admitted(&mut self) {
        self.note(true, || "within the rate and concurrency limits".into());
    }

    pub(super) fn token(&mut self, origin: Option<TokenOrigin>) {
        let decision = match origin {
            None => "none: the upstream has no auth",
            Some(TokenOrigin::Given) => "given, so none was minted",
            Some(TokenOrigin::Kept) => "reused this user's token",
            Some(TokenOrigin::Minted) => "minted a token for this user",
        };
        self.note(true, || decision.into());
    }

    pub(super) fn session(&mut self, revision: Option<Revision>, is_new: Option<bool>) {
        self.note(true, || match (revision.map(Revision::as_str), is_new) {
            (None, _) => "none: REST".into(),
            (Some(revision), None) => format!("none: MCP {revision} is stateless"),
            (Some(revision), Some(true)) => format!("opened, on MCP {revision}"),
            (Some(revision), Some(false)) => format!("reused, on MCP {revision}"),
        });
    }

    pub(super) fn answered(&mut self, projector: &Projector, reply: &UpstreamResponse) {
        self.enter(Stage::Upstream);
        self.note(true, || format!("answered with {} bytes", reply.size()));
        if let Some((trace, since)) = &mut self.out {
            trace.paths = Some(projector.explain(reply.answer()));
            // Explaining is not part of the call.
            *since = Instant::now();
        }
        self.enter(Stage::Project);
    }

    pub(super) fn retrying(&mut self, attempt_error: &AttemptError) {
        #[cfg(feature = "otel")]
        self.spans.iter_mut().for_each(|spans| spans.step_failed(&attempt_error.error));
        self.note(false, || format!("{}; trying once more", attempt_error.error.for_log()));
    }

    pub(super) fn stderr(&mut self, tail: impl FnOnce() -> String) {
        if let Some((trace, _)) = &mut self.out {
            trace.stderr = tail();
        }
    }

    pub(super) fn finished(&mut self, outcome: &Result<Projected, Error>) {
        #[cfg(feature = "otel")]
        if let (Some(spans), Err(error)) = (&mut self.spans, outcome) {
            spans.call_failed(error);
        }
        self.note(outcome.is_ok(), || match outcome {
            Ok(projected) => format!("kept {} bytes", projected.as_str().len()),
            Err(error) => format!("{}: {}", error.code(), error.for_log()),
        });
    }

    fn note(&mut self, passed: bool, decision: impl FnOnce() -> String) {
        if let Some((trace, since)) = &mut self.out {
            let took = since.elapsed();
            trace.steps.push(Step { stage: self.stage, passed, decision: decision(), took });
            *since = Instant::now();
        }
    }
}

fn names(members: &[(String, Json)]) -> String {
    if members.is_empty() {
        return "no arguments".into();
    }
    members.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
}
