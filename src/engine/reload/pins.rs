//! What each allowed sensitive name ran at start-up.
//!
//! The operator allowed a name for what it did then. If a reload could point it elsewhere, or give
//! an unused name a meaning, whoever may edit a manifest could run any command.

use std::collections::HashMap;
use std::sync::Arc;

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

    pub(super) fn violations(&self, catalog: &Catalog) -> Vec<Diagnostic> {
        let moved_children = children(catalog)
            .filter(|now| {
                self.children.get(&now.name).is_none_or(|then| then.transport != now.transport)
            })
            .filter_map(|now| {
                Some(needs_restart(&now.name, catalog.upstream_origins.get(&now.name)?))
            });
        let same = |then: &Tool, now: &Tool| {
            (&then.target, &then.scope) == (&now.target, &now.scope)
                && then.upstream.transport == now.upstream.transport
                && then.upstream.network.proxy == now.upstream.network.proxy
                // A new argument, such as `force`, is a new thing that it can be made to do.
                && now.parameters.names().iter().all(|name| then.parameters.names().contains(name))
                && now.parameters.is_open() <= then.parameters.is_open()
        };
        let moved_writes = (catalog.tools.iter())
            .filter(|now| {
                self.writes.get(&now.name).map_or(!now.read_only, |then| !same(then, now))
            })
            .map(|now| needs_restart(&now.name, &now.origin));
        moved_children.chain(moved_writes).collect()
    }
}

fn children(catalog: &Catalog) -> impl Iterator<Item = &Arc<Upstream>> {
    catalog.upstreams.values().filter(|upstream| upstream.transport.is_stdio())
}

fn writes(catalog: &Catalog) -> impl Iterator<Item = &Arc<Tool>> {
    catalog.tools.iter().filter(|tool| !tool.read_only)
}

fn needs_restart(name: &str, origin: &Origin) -> Diagnostic {
    let message =
        format!("`{name}` is sensitive, and this is not what it ran when toolgate started");
    origin.diagnostic(
        Code::NeedsRestart,
        message,
        "restart toolgate to apply this change, or undo it",
    )
}
