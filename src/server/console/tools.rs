//! The console's list of all declared tools, and its details of one live tool.

use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::route::{Asked, json};
use super::{exposure, form};
use crate::arguments::Format;
use crate::catalog::{Origin, Target, UnregisteredReason};
use crate::error::{Error, ErrorCode};

/// Descriptions are truncated because the page downloads the whole list, to search it locally.
const MAX_SUMMARY_BYTES: usize = 400;

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum ToolSummary<'a> {
    Live {
        name: &'a str,
        title: Option<&'a str>,
        summary: &'a str,
        upstream: &'a str,
        read_only: bool,
        fields: String,
    },
    Unregistered {
        name: &'a str,
        #[serde(rename = "withheld")]
        reason: String,
        source: String,
    },
}

/// Lists the live tools, then the unregistered ones.
pub(super) fn list(asked: &Asked) -> Result<Response, Error> {
    let catalog = asked.catalog();
    let live = catalog.tools.iter().map(|tool| ToolSummary::Live {
        name: &tool.name,
        title: tool.title.as_deref(),
        summary: &tool.description[..tool.description.floor_char_boundary(MAX_SUMMARY_BYTES)],
        upstream: &tool.upstream.name,
        read_only: tool.read_only,
        fields: exposure::names(&tool.projector),
    });
    let mut unregistered: Vec<_> =
        catalog.unregistered.iter().filter(|off| !off.is_upstream).collect();
    unregistered.sort_by_key(|off| &off.name);
    let unregistered = unregistered.into_iter().map(|off| ToolSummary::Unregistered {
        name: &off.name,
        reason: describe_reason(&off.reason),
        source: source(&off.origin),
    });
    json(&live.chain(unregistered).collect::<Vec<_>>())
}

#[derive(Deserialize)]
struct ToolQuery {
    tool: String,
}

pub(super) fn show(asked: &Asked) -> Result<Response, Error> {
    let (catalog, ToolQuery { tool }) = (asked.catalog(), asked.query()?);
    let unknown = || Error::new(ErrorCode::UnknownTool, "no tool of this name is live");
    let tool = catalog.tool(&tool).ok_or_else(unknown)?;
    let bound = catalog.agents.iter().filter(|(_, agent)| agent.binds(&tool.name));
    let mut agents: Vec<_> = bound.map(|(name, _)| name).collect();
    agents.sort();
    let policies = catalog.policies.iter().filter(|policy| policy.applies_to(&tool.name));
    json(&json!({
        "name": tool.name,
        "title": tool.title,
        "description": tool.description,
        "readOnly": tool.read_only,
        "upstream": tool.upstream.name,
        // A REST tool's path is part of a URL, and may hold a variable's value.
        "target": match &tool.target {
            Target::Mcp(target) => target.tool.as_str(),
            Target::Rest(target) => target.method.as_str(),
        },
        "source": source(&tool.origin),
        "capabilities": tool.requires.capabilities,
        "dataScopes": tool.requires.data_scopes,
        "agents": agents,
        "inputs": form::inputs(&tool.parameters.exported(Format::Anthropic)),
        "schema": tool.parameters.schema().to_string(),
        "projections": exposure::projections(&tool.projector),
        "policies": Vec::from_iter(policies.map(|policy| exposure::policy(policy))),
        "audit": tool.audit.as_ref().map(exposure::audit),
    }))
}

pub(super) fn source(origin: &Origin) -> String {
    format!("{}:{}", origin.file.display(), origin.line)
}

pub(super) fn describe_reason(reason: &UnregisteredReason) -> String {
    match reason {
        UnregisteredReason::Disabled => "its manifest disables it".into(),
        UnregisteredReason::UpstreamDisabled(name) => format!("its upstream `{name}` is disabled"),
        UnregisteredReason::NotAllowed(name) => format!("it needs `--allow-sensitive {name}`"),
    }
}
