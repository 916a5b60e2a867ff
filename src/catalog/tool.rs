//! A compiled Tool.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::Method;

use super::{Code, Grants, Headers, Origin, RateLimit, Upstream};
use crate::arguments::Parameters;
use crate::mcp::header::Mirrors;
use crate::projection::Projector;
use crate::template::{Passthrough, Template, Text};

#[derive(Debug)]
pub(crate) struct Tool {
    pub(crate) name: String,
    /// The name with `.` turned into `_`.
    pub(crate) provider_name: String,
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    pub(crate) read_only: bool,
    pub(crate) requires: Grants,
    pub(crate) parameters: Parameters,
    /// What `parameters` has our own MCP clients send in headers too.
    #[cfg(feature = "server")]
    pub(crate) mirrored: Mirrors,
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) target: Target,
    /// The top-level arguments that `target` mentions, and the names of the values that it sets.
    /// No argument passes under one of these names.
    pub(crate) reserved: Vec<String>,
    pub(crate) passthrough: Passthrough,
    /// `target.scope`, else the upstream's.
    pub(crate) scope: Option<Arc<str>>,
    /// Its own, else the upstream's.
    pub(crate) timeout: Duration,
    /// Its own only; the upstream's is counted across all of that upstream's tools.
    pub(crate) rate_limit: RateLimit,
    pub(crate) projector: Projector,
    /// `result.errors: show`.
    pub(crate) shows_errors: bool,
    /// Whether it, or its upstream, refers to a profile value.
    pub(crate) needs_profile: bool,
    /// Each code in an `accept`, with the index of its path where it stands on one.
    pub(super) accepted: BTreeSet<(Code, Option<usize>)>,
    pub(crate) origin: Origin,
    /// Of its document, to tell a changed tool from one that was only compiled again.
    pub(crate) digest: u64,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Target {
    Mcp(McpTarget),
    Rest(RestTarget),
}

#[derive(Debug)]
pub(crate) struct McpTarget {
    pub(crate) tool: String,
    pub(crate) arguments: Vec<(String, Template)>,
    /// What the upstream wants in headers too, where the lock file knows it.
    pub(crate) mirrored: Option<Mirrors>,
}

/// A new lock file does not change what a tool runs, so it needs no restart.
impl PartialEq for McpTarget {
    fn eq(&self, other: &Self) -> bool {
        (&self.tool, &self.arguments) == (&other.tool, &other.arguments)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct RestTarget {
    pub(crate) method: Method,
    /// Empty, or begins with `/`; holds no `?` or `#`.
    pub(crate) path: Text,
    pub(crate) query: Vec<(String, Template)>,
    pub(crate) headers: Headers,
    pub(crate) body: Option<Template>,
}

impl Tool {
    /// Model providers refuse dots in a name.
    pub(crate) fn provider_name(name: &str) -> String {
        name.replace('.', "_")
    }
}
