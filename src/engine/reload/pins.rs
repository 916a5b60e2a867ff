//! What each allowed sensitive name ran at start-up.
//!
//! The operator allowed a name for what it did then. If a reload could point it elsewhere, or give
//! an unused name a meaning, whoever may edit a manifest could run any command.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::catalog::diff::sends_more;
use crate::catalog::{Catalog, Code, Origin, Tool, Upstream};
use crate::manifest::Diagnostic;

pub(super) struct Pins {
    children: HashMap<String, Arc<Upstream>>,
    writes: HashMap<String, Arc<Tool>>,
}

impl Pins {
    /// A catalog holds only those sensitive things that were allowed.
    pub(super) fn of(catalog: &Catalog) -> Self {
        Self {
            children: children(catalog)
                .map(|upstream| (upstream.name.clone(), upstream.clone()))
                .collect(),
            writes: writes(catalog).map(|tool| (tool.name.clone(), tool.clone())).collect(),
        }
    }

    /// An error for each allowed name that `next` would let do something new. It stands in the file
    /// whose change is the cause, since that is the file to hold.
    pub(super) fn violations(
        &self,
        next: &Catalog,
        live: &Catalog,
        is_changing: &dyn Fn(&Path) -> bool,
    ) -> Vec<Diagnostic> {
        let moved_children = children(next)
            .filter(|now| {
                self.children.get(&now.name).is_none_or(|then| then.transport != now.transport)
            })
            .filter_map(|now| {
                Some(needs_restart(&now.name, next.upstream_origins.get(&now.name)?))
            });
        let moved_writes = next.tools.iter().filter_map(|now| {
            let Some(then) = self.writes.get(&now.name) else {
                return (!now.read_only).then(|| needs_restart(&now.name, &now.origin));
            };
            let is_rerouted = !sends_alike(&then.upstream, &now.upstream);
            if Arc::ptr_eq(then, now) || !is_rerouted && !sends_more(then, now) {
                return None;
            }
            // A tool whose own document is unchanged has taken something new from its upstream's `vars`.
            let is_unchanged = live.tool(&now.name).is_some_and(|live| live.digest == now.digest);
            let upstream = (next.upstream_origins.get(&now.upstream.name))
                .filter(|_| is_unchanged || is_rerouted && then.upstream.name == now.upstream.name)
                .filter(|origin| is_changing(&origin.file));
            Some(needs_restart(&now.name, upstream.unwrap_or(&now.origin)))
        });
        moved_children.chain(moved_writes).collect()
    }
}

/// Whether a request goes to the same place, with the same headers and the same credential. Every
/// field is named, so that a new one cannot be overlooked.
fn sends_alike(then: &Upstream, now: &Upstream) -> bool {
    let Upstream {
        transport,
        headers,
        auth,
        network,
        name: _,
        timeout: _,
        protocol: _,
        session: _,
        rate_limit: _,
        max_concurrency: _,
        max_response_bytes: _,
    } = then;
    (transport, auth, &network.proxy, &network.client_identity)
        == (&now.transport, &now.auth, &now.network.proxy, &now.network.client_identity)
        && headers.len() == now.headers.len()
        && now.headers.iter().all(|header| headers.contains(header))
}

fn children(catalog: &Catalog) -> impl Iterator<Item = &Arc<Upstream>> {
    catalog.upstreams.values().filter(|upstream| upstream.transport.is_stdio())
}

fn writes(catalog: &Catalog) -> impl Iterator<Item = &Arc<Tool>> {
    catalog.tools.iter().filter(|tool| !tool.read_only)
}

fn needs_restart(name: &str, origin: &Origin) -> Diagnostic {
    let message = format!(
        "`{name}` is sensitive, and could now run or send what it could not when toolgate started"
    );
    origin.diagnostic(
        Code::NeedsRestart,
        message,
        "restart toolgate to apply this change, or undo it",
    )
}
