//! `tools/call` and `tools/list`, the same over every MCP transport.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::HeaderMap;

use super::link::Channel;
use super::refusal::Refusal;
use super::{Dispatch, Fault, Reply};
use crate::catalog::McpTarget;
use crate::error::{Error, ErrorCode};
use crate::http::Failure;
use crate::json::Json;
use crate::mcp::header::Mirrors;
use crate::mcp::{self, Continuation, Request, code, header};

/// How often a server may answer one call with "ask again".
const MAX_ROUNDS: usize = 8;
const MAX_PAGES: usize = 10_000;

pub(super) async fn call(
    channel: &Channel<'_>,
    target: &McpTarget,
    arguments: &Json,
    dispatch: &Dispatch<'_>,
) -> Result<Reply, Fault> {
    let mirroring = channel.session.is_none();
    let mut learnt =
        mirroring.then(|| channel.site.mirrors.lock().get(&target.tool).cloned()).flatten();
    // A write is sent only once, so it cannot learn of its headers by being refused.
    if mirroring && !dispatch.read_only && learnt.is_none() && target.mirrored.is_none() {
        learnt = Box::pin(learn_mirrors(channel, &target.tool)).await.ok();
    }
    let mut may_learn = mirroring;
    let mut state = None;
    for _ in 0..MAX_ROUNDS {
        let mut headers = dispatch.headers();
        let mirrors = learnt.as_deref().or(target.mirrored.as_ref()).filter(|_| mirroring);
        for (name, path) in mirrors.into_iter().flatten() {
            headers.extend(
                arguments.at(path).and_then(header::mirror).map(|value| (name.clone(), value)),
            );
        }
        let traceparent = dispatch.traceparent;
        let request = Request::CallTool {
            name: &target.tool,
            arguments,
            state: state.as_deref(),
            traceparent,
        };
        dispatch.sent.store(true, Ordering::Relaxed);
        // Whatever becomes of a later round, an earlier one did arrive.
        let outcome = channel.request(request, headers).await;
        let outcome =
            outcome.map_err(|fault| if state.is_some() { fault.in_doubt() } else { fault })?;
        if channel.site.spec.transport.is_stdio() {
            channel.site.children.record_answer(&channel.site.session_owner(channel.access));
        }
        match outcome {
            Ok(reply) => match mcp::continuation(reply.result()) {
                None => return Ok(reply),
                Some(Continuation::State(next)) => state = Some(next),
                Some(Continuation::Input) => {
                    return Err(gave_up(
                        "the tool asks for more input, which toolgate cannot give it",
                    ));
                }
            },
            Err(refusal) if is_header_mismatch(&refusal) && std::mem::take(&mut may_learn) => {
                dispatch.sent.store(false, Ordering::Relaxed);
                learnt = Some(Box::pin(learn_mirrors(channel, &target.tool)).await?);
                if !dispatch.read_only {
                    return Err(refusal.into());
                }
            }
            Err(refusal) => return Err(refusal.into()),
        }
    }
    Err(gave_up("the tool kept asking to be called again, and gave no result"))
}

fn gave_up(message: &'static str) -> Fault {
    Error::new(ErrorCode::UpstreamError, message).into()
}

fn is_header_mismatch(refusal: &Refusal) -> bool {
    refusal.rpc.as_ref().is_some_and(|error| error.code == code::HEADER_MISMATCH)
}

async fn learn_mirrors(channel: &Channel<'_>, tool: &str) -> Result<Arc<Mirrors>, Fault> {
    let tools = list(channel).await?;
    let listed =
        tools.iter().find(|listed| listed.get("name").and_then(Json::as_str) == Some(tool));
    let schema = listed.and_then(|listed| listed.get("inputSchema"));
    let mirrors = Arc::new(schema.map(header::mirrored).unwrap_or_default());
    channel.site.mirrors.lock().insert(tool.to_owned(), mirrors.clone());
    Ok(mirrors)
}

/// All pages, each tool once. Together they count against `maxResponseBytes`.
pub(super) async fn list(channel: &Channel<'_>) -> Result<Vec<Json>, Fault> {
    let limit = channel.site.spec.max_response_bytes;
    let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
    let (mut cursor, mut total) = (None, 0);
    while cursors.len() < MAX_PAGES {
        let request = Request::ListTools { cursor: cursor.as_deref() };
        let reply = channel.request(request, HeaderMap::new()).await??;
        total += reply.size();
        if total > limit {
            return Err(Failure::TooLarge(limit).into());
        }
        let page = reply.parse()?;
        let Some(Json::List(listed)) = page.get("tools") else {
            return Err(Fault::unexpected("the result of tools/list has no `tools`"));
        };
        let is_new = |tool: &&Json| {
            tool.get("name").and_then(Json::as_str).is_some_and(|n| names.insert(n.to_owned()))
        };
        tools.extend(listed.iter().filter(is_new).cloned());
        // An empty cursor is a cursor, and some servers send the same one for ever.
        match page.get("nextCursor").and_then(Json::as_str) {
            Some(next) if cursors.insert(next.to_owned()) => cursor = Some(next.to_owned()),
            _ => return Ok(tools),
        }
    }
    Err(Fault::unexpected(format_args!("tools/list has over {MAX_PAGES} pages")))
}
