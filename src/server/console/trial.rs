//! Trying a tool: a real call, as the admin who asks, with what each step decided.
//!
//! Only the trace's steps leave here. Its paths and a child's stderr are unprojected data.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::{json, milliseconds, query};
use crate::caller::Caller;
use crate::engine::{Call, random_request_id};
use crate::error::{Error, ErrorCode};
use crate::projection::Projected;
use crate::server::admin::Admin;

#[derive(Deserialize)]
struct Trial {
    tool: String,
    /// The admin has been asked. The page's idea of the tool may be older than the catalog's.
    #[serde(default)]
    confirmed: bool,
}

/// The body is the arguments, as a model would write them.
pub(super) async fn run(State(admin): State<Arc<Admin>>, request: Request) -> Response {
    let trial = query::<Trial>(&request);
    let answer = async |caller: &Caller, arguments: &[u8]| {
        let (engine, Trial { tool, confirmed }) = (&admin.service.engine, trial?);
        let request_id = format!("console-{}", &random_request_id()[..12]);
        let call = Call::new(&tool, arguments).request_id(request_id.as_str());
        if !confirmed && engine.catalog().tool(&tool).is_some_and(|tool| !tool.read_only) {
            let why = "this tool changes data, so a call from the console must be confirmed";
            let error = Error::new(ErrorCode::InvalidArguments, why);
            engine.record_refusal(Some(caller), call, &error);
            return Err(error);
        }
        let (outcome, trace) = engine.explain(caller, call).await;
        let steps = trace.steps.iter().map(|step| {
            json!({
                "stage": step.stage.name(),
                "passed": step.passed,
                "decision": step.decision,
                "tookMs": milliseconds(step.took),
            })
        });
        Ok(json(&json!({
            "requestId": request_id,
            "steps": steps.collect::<Vec<_>>(),
            "result": outcome.as_ref().ok().map(Projected::as_str),
            "error": outcome.as_ref().err(),
        })))
    };
    admin.serve(request, answer).await
}
