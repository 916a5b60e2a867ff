//! Compiles manifests into a [`Catalog`], the immutable set of tools, upstreams and identities that
//! the engine serves.

pub(crate) mod access;
mod assemble;
pub(crate) mod built_in;
mod compile;
pub(crate) mod diff;
mod excerpt;
mod grant_names;
mod identity;
mod loader;
mod lock;
mod options;
mod origin;
mod policy;
mod selection;
#[cfg(test)]
mod tests;
mod tool;
mod tool_patterns;
mod unregistered;
mod upstream;
mod withheld;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

pub(crate) use excerpt::Excerpts;
pub(crate) use identity::{
    Agent, Claim, Claims, Gateway, Identity, Introspection, Issuer, ProfileLookup, Verification,
    VerificationEndpoint,
};
pub(crate) use loader::{Loaded, Loader};
#[cfg(feature = "cli")]
pub(crate) use lock::{Drift, Lock, LockError};
pub(crate) use lock::{LockFile, LockedTool};
pub(crate) use options::{Environment, LoadOptions};
pub(crate) use origin::Origin;
pub(crate) use policy::Policy;
pub(crate) use selection::VersionSelector;
use tool::Accepted;
pub(crate) use tool::{AuditRules, Backend, Grants, McpTarget, RestTarget, Target, Tool, ToolStep};
use tool_patterns::ToolPatterns;
#[cfg(feature = "cli")]
pub(crate) use tool_patterns::matches as matches_pattern;
pub(crate) use unregistered::{Unregistered, UnregisteredReason};
pub(crate) use upstream::{
    Auth, Command, Credential, Ensure, Expiry, Headers, Network, OAuth, RateLimit, Route,
    SessionPolicy, Tenants, Transport, Upstream,
};

pub(crate) use crate::manifest::{Code, Folder, Forbidden, Rate, SessionMode};
use crate::projection::View;

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    /// A short digest of the files that it was compiled from.
    pub(crate) revision: String,
    pub(crate) upstreams: BTreeMap<String, Arc<Upstream>>,
    /// Where each upstream is declared. It is not part of `Upstream`, so that an upstream that
    /// moves to another file stays equal and keeps its sessions.
    pub(crate) upstream_origins: BTreeMap<String, Origin>,
    /// Sorted by name.
    pub(crate) tools: Vec<Arc<Tool>>,
    /// Each tool under its name and under its provider name. The [`built_in`] tools are here too,
    /// if some agent has them, though they are not in `tools`.
    by_name: HashMap<String, Arc<Tool>>,
    pub(crate) unregistered: Vec<Unregistered>,
    /// The compiled form of each unregistered tool.
    unregistered_tools: Vec<Arc<Tool>>,
    /// The lock file of each upstream, including those that have not been synced.
    pub(crate) locks: BTreeMap<String, LockFile>,
    /// Whether some upstream hands a `result.root` down to its tools.
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the console reads it"))]
    pub(crate) has_inherited_root: bool,
    /// Every valid View, including those that no tool uses.
    pub(crate) views: BTreeMap<String, Arc<View>>,
    /// Every valid Policy, sorted by name. Each is already compiled into the tools that it matches.
    pub(crate) policies: Vec<Arc<Policy>>,
    /// What each role adds to a caller.
    pub(crate) roles: HashMap<String, Grants>,
    pub(crate) agents: HashMap<String, Arc<Agent>>,
    /// This is compiled only if callers are verified, because it needs secrets.
    pub(crate) identity: Option<Arc<Identity>>,
    pub(crate) identity_origin: Option<Origin>,
    /// The Identity's gateways. Like its issuers, they are compiled only if callers are verified.
    pub(crate) gateways: Vec<Gateway>,
    /// The Identity's `requireAgent`, which holds whether or not callers are verified.
    pub(crate) requires_agent: bool,
}

impl Catalog {
    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name).or_else(|| {
            let tool = self.by_name.get(name.strip_prefix('_')?)?;
            (Tool::gemini_name(&tool.name) == name).then_some(tool)
        })
    }

    /// The key of each issuer and gateway, with the tenant that it is pinned to, if any.
    pub(crate) fn issuer_pins(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let issuers = self.identity.iter().flat_map(|identity| &identity.issuers);
        let issuers = issuers.map(|issuer| match &issuer.claims.tenant {
            Claim::Literal(only) => (&*issuer.key, only.first().map(String::as_str)),
            Claim::Paths(_) => (&*issuer.key, None),
        });
        issuers.chain(self.gateways.iter().map(|it| (&*it.issuer_key, it.tenant.as_deref())))
    }

    /// Whether there is an issuer or a gateway.
    pub(crate) fn has_issuer(&self) -> bool {
        self.issuer_pins().next().is_some()
    }

    /// Every tool that compiled, whether or not it is registered.
    pub(crate) fn declared_tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools.iter().chain(&self.unregistered_tools)
    }

    fn offer(&mut self, mut tools: Vec<Arc<Tool>>) {
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        let names = |tool: &Arc<Tool>| {
            [&tool.name, &tool.provider_name].map(|name| (name.clone(), Arc::clone(tool)))
        };
        self.by_name = tools.iter().flat_map(names).collect();
        self.tools = tools;
    }
}

#[cfg(feature = "cli")]
impl Drift {
    /// Compares an upstream's present tools with the catalog's lock file for it.
    pub(crate) fn of(catalog: &Catalog, now: &Lock) -> Self {
        let before = catalog.locks.get(&now.upstream).and_then(|file| file.lock());
        Self::between(catalog.declared_tools().map(Arc::as_ref), before, now)
    }
}
