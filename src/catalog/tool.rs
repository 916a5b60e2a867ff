//! The compiled form of a Tool.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::Method;

use super::withheld::WithheldFields;
use super::{Code, Headers, Origin, RateLimit, Upstream};
use crate::arguments::Parameters;
pub(crate) use crate::grants::Grants;
use crate::json::Json;
use crate::mcp::header::HeaderParams;
use crate::projection::{Page, Projector, Query};
use crate::template::{Passthrough, StepOutput, Template, Text};

/// Each code in an `accept` list, with the index of its path if the list is on a path.
pub(super) type Accepted = BTreeSet<(Code, Option<usize>)>;

#[derive(Debug)]
pub(crate) struct Tool {
    pub(crate) name: String,
    /// The name with `.` turned into `_`.
    pub(crate) provider_name: String,
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    /// What the model is told to do instead of calling it.
    pub(crate) deprecated: Option<String>,
    /// The object that MCP lists as `_meta`.
    pub(crate) meta: Option<Json>,
    pub(crate) read_only: bool,
    /// Whether only another tool's step can call it.
    pub(crate) hidden: bool,
    pub(crate) requires: Grants,
    pub(crate) parameters: Parameters,
    /// The arguments that our MCP clients must repeat in `Mcp-Param-*` headers.
    #[cfg(feature = "server")]
    pub(crate) mirrored: HeaderParams,
    /// The calls that are made first, in the manifest's order.
    pub(crate) steps: Vec<ToolStep>,
    /// `None` if the tool has no `target`, and returns `{name: result}` for each of its steps.
    pub(crate) backend: Option<Backend>,
    /// The top-level arguments that `target` or a step refers to, and the names that `target` sets. No
    /// argument is forwarded under one of these names.
    pub(crate) reserved: Vec<String>,
    pub(crate) passthrough: Passthrough,
    /// `target.scope`, or else the upstream's `auth.scope`, unless the upstream has `tenants`.
    pub(crate) scope: Option<Arc<str>>,
    /// The tool's timeout, or else the upstream's, or else the longest of its steps' tools.
    pub(crate) timeout: Duration,
    /// The tool's own limit. The upstream's limit is counted separately, across all of its tools.
    pub(crate) rate_limit: RateLimit,
    /// How long a result is kept.
    pub(crate) cache: Option<Duration>,
    /// With no `target` it selects nothing, and only holds the policies and `result.maxBytes`.
    pub(crate) projector: Projector,
    /// The fields that an argument may name only for a caller who gets them.
    pub(crate) withheld: WithheldFields,
    /// With a `page`, `parameters` also has the `cursor`, and the result is wrapped.
    pub(crate) page: Option<Box<Page>>,
    /// Whether the manifest says `result.errors: show`.
    pub(crate) shows_errors: bool,
    /// `None` if the tool's audit lines record no user, argument or result.
    pub(crate) audit: Option<AuditRules>,
    /// Whether it, its upstream or one of its views refers to a profile value.
    pub(crate) needs_profile: bool,
    pub(super) accepted: Accepted,
    pub(crate) origin: Origin,
    /// A digest of the document, of the views and tools that it reaches and of the policies that match
    /// it. It tells a changed tool from one that was only recompiled.
    pub(crate) digest: u64,
}

/// Where a tool sends its request, and what it sends.
#[derive(Debug)]
pub(crate) struct Backend {
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) target: Target,
}

/// One entry of a tool's `steps`.
#[derive(Debug)]
pub(crate) struct ToolStep {
    pub(crate) name: String,
    /// If the outer tool returns this step's result, it is compiled with that tool's policies too,
    /// and then has another digest than the catalog's tool of the same name.
    pub(crate) tool: Arc<Tool>,
    pub(crate) arguments: Vec<(String, Template)>,
    /// Each output's name, and its path into the step's result.
    pub(crate) outputs: Vec<(String, Query)>,
}

impl ToolStep {
    /// Every scalar of its arguments that holds a reference.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &Text> {
        self.arguments.iter().flat_map(|(_, value)| value.texts())
    }

    /// The outputs of other steps that it needs.
    pub(crate) fn awaited(&self) -> impl Iterator<Item = &StepOutput> {
        self.texts().flat_map(Text::outputs)
    }
}

/// What a tool's audit lines record, besides the caller's tenant and user.
#[derive(Debug, PartialEq)]
pub(crate) struct AuditRules {
    /// The names of declared parameters.
    pub(crate) arguments: Vec<String>,
    /// Paths into the result as the caller gets it.
    pub(crate) result: Vec<Query>,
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
    /// The arguments that the upstream wants repeated in headers, if the lock file has the tool.
    pub(crate) mirrored: Option<HeaderParams>,
}

/// Ignores what comes from the lock file, so that a new lock file does not need a restart.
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
    /// The keys of `query`, or of a form, whose lists are sent as `a,b`.
    pub(crate) comma_lists: Vec<String>,
    pub(crate) headers: Headers,
    pub(crate) body: Option<Template>,
}

impl Target {
    /// Its `arguments`, or its `query` and a `body` that is a map.
    pub(super) fn maps(&self) -> Vec<&[(String, Template)]> {
        match self {
            Self::Mcp(target) => vec![&target.arguments],
            Self::Rest(RestTarget { query, body: Some(Template::Object(body)), .. }) => {
                vec![query, body]
            }
            Self::Rest(target) => vec![&target.query],
        }
    }

    /// Every scalar that holds a reference, except a REST `path`.
    pub(crate) fn values(&self) -> Vec<&Text> {
        match self {
            Self::Mcp(target) => target.arguments.iter().flat_map(|(_, it)| it.texts()).collect(),
            Self::Rest(target) => {
                let templates = target.query.iter().map(|(_, value)| value).chain(&target.body);
                let headers = target.headers.iter().map(|(_, text)| text);
                templates.flat_map(Template::texts).chain(headers).collect()
            }
        }
    }
}

impl Tool {
    pub(crate) fn upstream(&self) -> Option<&Arc<Upstream>> {
        Some(&self.backend.as_ref()?.upstream)
    }

    pub(crate) fn upstream_name(&self) -> Option<&str> {
        Some(&self.upstream()?.name)
    }

    pub(crate) fn target(&self) -> Option<&Target> {
        Some(&self.backend.as_ref()?.target)
    }

    /// The steps whose results make up the tool's own. There are none if it has a `target`.
    pub(crate) fn returned_steps(&self) -> &[ToolStep] {
        if self.backend.is_some() { &[] } else { &self.steps }
    }

    /// This tool, and then every tool that its steps call, directly or not.
    pub(crate) fn with_steps(&self) -> Vec<&Self> {
        let called = self.steps.iter().flat_map(|step| step.tool.with_steps());
        std::iter::once(self).chain(called).collect()
    }

    /// The name of each View that the tool reaches.
    pub(crate) fn view_names(&self) -> impl Iterator<Item = &str> {
        self.projector.views().filter_map(|(_, view)| view.name.as_deref())
    }

    /// Model providers refuse dots in a name.
    pub(crate) fn provider_name(name: &str) -> String {
        name.replace('.', "_")
    }

    /// The provider name as Gemini takes it, which is only with a letter or `_` in front.
    pub(crate) fn gemini_name(name: &str) -> String {
        let is_legal = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let name = Self::provider_name(name);
        if is_legal { name } else { format!("_{name}") }
    }
}
