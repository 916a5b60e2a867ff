//! The projection workbench: a sample and some ticks go in, and out come the real projector's
//! output and the YAML that gives it. Nothing is kept, written or asked of an upstream.

mod draft;
mod sample;
mod tree;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{json, off_thread, query};
use crate::caller::Caller;
use crate::catalog::Catalog;
use crate::error::{Error, ErrorCode};
use crate::json::{Json, ParseError};
use crate::projection::{
    Answer, Projected, Projector, Rejection, ResultRules, Selection, Source, source_value,
};
use crate::server::admin::Admin;
use draft::Picks;
use tree::Tree;

const MAX_DEPTH: usize = 128;

/// The tools whose output schema a lock file holds, by upstream.
pub(super) async fn schemas(State(admin): State<Arc<Admin>>, request: Request) -> Response {
    let answer = async |_: &Caller, _: &[u8]| {
        let catalog = admin.service.engine.catalog();
        off_thread(move || Ok(json(&described(&catalog)))).await
    };
    admin.serve(request, answer).await
}

fn described(catalog: &Catalog) -> Vec<Value> {
    let locks = catalog.locks.iter().filter_map(|(upstream, file)| Some((upstream, file.lock()?)));
    let entries = locks.filter_map(|(upstream, lock)| {
        let tools = lock.tools().iter().filter(|tool| tool.output().is_some());
        let tools: Vec<_> = tools.map(|tool| &tool.name).collect();
        (!tools.is_empty()).then(|| json!({"upstream": upstream, "tools": tools}))
    });
    entries.collect()
}

#[derive(Deserialize)]
struct Locked {
    upstream: String,
    tool: String,
}

/// A made-up result that fits a locked output schema.
pub(super) async fn sample(State(admin): State<Arc<Admin>>, request: Request) -> Response {
    let locked = query::<Locked>(&request);
    let answer = async |_: &Caller, _: &[u8]| {
        let (catalog, Locked { upstream, tool }) = (admin.service.engine.catalog(), locked?);
        off_thread(move || {
            let lock = catalog.locks.get(&upstream).and_then(|file| file.lock());
            let output = lock.and_then(|lock| lock.tool(&tool)?.output()).ok_or_else(|| {
                Error::new(
                    ErrorCode::UnknownTool,
                    "no lock file has an output schema for this tool",
                )
            })?;
            let (sample, is_cut) = sample::of(&output);
            Ok(json(&json!({"sample": format!("{sample:#}"), "isCut": is_cut})))
        })
        .await
    };
    admin.serve(request, answer).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Job {
    sample: String,
    /// Whether the sample is a whole MCP result, and not just its value. Left out, its look decides.
    is_mcp: Option<bool>,
    #[serde(default)]
    picks: Picks,
}

pub(super) async fn project(State(admin): State<Arc<Admin>>, request: Request) -> Response {
    let answer = async |_: &Caller, body: &[u8]| {
        let job: Job = serde_json::from_slice(body).map_err(invalid)?;
        off_thread(move || Ok(json(&job.run()?))).await
    };
    admin.serve(request, answer).await
}

impl Job {
    fn run(&self) -> Result<Value, Error> {
        let text = self.sample.trim_start_matches('\u{feff}').as_bytes();
        // Unlike the projector's, this parser's errors say where.
        let pasted = Json::parse(text, MAX_DEPTH).map_err(|cause| unreadable(text, &cause))?;
        let is_mcp = self.is_mcp.unwrap_or_else(|| looks_like_mcp(&pasted));
        let answer = if is_mcp { Answer::Mcp(text.trim_ascii_start()) } else { Answer::Rest(text) };
        let value = source_value(answer, Source::Auto).map_err(refusal)?;
        let tree = Tree::of(&value);
        let fields = draft::fields(&tree.rows, &self.picks);
        let yaml = (!fields.is_empty()).then(|| draft::yaml(&fields));
        let outcome = yaml.as_ref().map(|_| {
            let projector = Projector::compile(Selection::Fields(fields), ResultRules::default())
                .map_err(|problems| invalid(&problems[0].1))?;
            projector.project(answer).map_err(refusal)
        });
        let (output, error) = match &outcome {
            Some(outcome) => (outcome.as_ref().ok().map(Projected::as_str), outcome.as_ref().err()),
            None => (None, None),
        };
        Ok(json!({
            "isMcp": is_mcp,
            "rows": tree.rows,
            "isCut": tree.is_cut,
            "yaml": yaml,
            "output": output,
            "error": error,
            // Compact, as the output is, so that indentation does not count as a saving.
            "bytesIn": value.to_string().len(),
            "bytesOut": output.map(str::len),
        }))
    }
}

/// A page of a REST API is often called `content` too, but its items are no text blocks.
fn looks_like_mcp(value: &Json) -> bool {
    let is_text = |block: &Json| {
        block.get("type").and_then(Json::as_str) == Some("text") && block.get("text").is_some()
    };
    let is_known = |name: &str| matches!(name, "content" | "isError" | "resultType" | "_meta");
    value.get("structuredContent").is_some()
        || value.get("content").is_some_and(|blocks| blocks.items().iter().any(is_text))
            && value.members().iter().all(|(name, _)| is_known(name))
}

fn unreadable(text: &[u8], cause: &ParseError) -> Error {
    match cause {
        ParseError::Syntax(error) => {
            let line = error.get_position(&jiter::Jiter::new(text)).line;
            invalid(format!("the sample is not JSON: {}, on line {line}", error.error_type))
        }
        ParseError::TooDeep(_) => invalid(format!("the sample is {cause}")),
    }
}

fn refusal(rejection: Rejection) -> Error {
    match rejection {
        Rejection::Unfit(error) => invalid(error.message()),
        _ => invalid("the sample reports an error, so there is nothing to project"),
    }
}

fn invalid(why: impl ToString) -> Error {
    Error::new(ErrorCode::InvalidArguments, why.to_string())
}
