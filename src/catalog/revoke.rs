//! Withdrawing a tool must work even while another file is broken: that is when it is most urgent.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::{Catalog, Loaded, Tool, Withheld, WithheldReason};
use crate::manifest::{Body, Document, File, Kind, Quantity};

/// What a folder says, whether or not it compiles.
#[derive(Default)]
pub(super) struct Declared {
    /// Each tool's name, and whether it is enabled.
    pub(super) tools: BTreeMap<String, bool>,
    pub(super) disabled_upstreams: HashSet<String>,
    /// Upstreams whose documents are too broken to compile.
    unreadable_upstreams: HashSet<String>,
    /// Files and folders with a document that could be any tool.
    hiding_tools: HashSet<PathBuf>,
    is_hiding_upstreams: bool,
}

impl Declared {
    /// Notes what can still be told of a document that will not be compiled under a name.
    pub(super) fn note_broken(&mut self, file: &File, document: &Document) {
        let (kind, name) = (document.kind(), document.name());
        if name.is_some() && !matches!(document.body, Body::Unreadable) {
            return;
        }
        let enabled = document.root.get("enabled").and_then(|node| bool::parse(node.text()?));
        if kind.is_none_or(|kind| kind == Kind::Tool) {
            match name {
                Some(name) => self.note_tool(name, enabled != Some(false)),
                None => self.hiding_tools.extend([file.source.path.clone()]),
            }
        }
        if kind.is_none_or(|kind| kind == Kind::Upstream) {
            self.is_hiding_upstreams |= name.is_none();
            self.unreadable_upstreams.extend(name.map(str::to_owned));
            self.disabled_upstreams
                .extend(name.filter(|_| enabled == Some(false)).map(str::to_owned));
        }
    }

    /// Of two documents with one name, the one that disables it counts.
    pub(super) fn note_tool(&mut self, name: &str, enabled: bool) {
        *self.tools.entry(name.to_owned()).or_insert(true) &= enabled;
    }

    /// Whether the lack of this upstream may only follow from an error that is already reported.
    pub(super) fn may_hide_upstream(&self, name: &str) -> bool {
        self.is_hiding_upstreams || self.unreadable_upstreams.contains(name)
    }

    pub(super) fn may_hide_tools(&self) -> bool {
        !self.hiding_tools.is_empty()
    }

    fn still_has(&self, tool: &Tool) -> bool {
        self.tools.contains_key(&tool.name)
            || tool.origin.file.ancestors().any(|path| self.hiding_tools.contains(path))
    }

    fn disables(&self, tool: &Tool) -> Option<WithheldReason> {
        let upstream = &tool.upstream.name;
        if self.tools.get(&tool.name) == Some(&false) {
            return Some(WithheldReason::Disabled);
        }
        self.disabled_upstreams
            .contains(upstream)
            .then(|| WithheldReason::UpstreamDisabled(upstream.clone()))
    }
}

impl Catalog {
    /// This catalog without the tools that a folder with errors has removed or disabled. `None` where
    /// there are none.
    pub(crate) fn without_revoked(&self, broken: &Loaded) -> Option<Self> {
        let declared = &broken.declared;
        let (kept, revoked): (Vec<_>, Vec<_>) = (self.tools.iter().cloned())
            .partition(|tool| declared.still_has(tool) && declared.disables(tool).is_none());
        if revoked.is_empty() {
            return None;
        }
        let mut catalog = self.clone();
        catalog.offer(kept);
        catalog.withheld.extend(revoked.iter().filter_map(|tool| {
            let (name, origin) = (tool.name.clone(), tool.origin.clone());
            Some(Withheld { reason: declared.disables(tool)?, name, is_upstream: false, origin })
        }));
        for name in &declared.disabled_upstreams {
            if let (Some(_), Some(origin)) =
                (catalog.upstreams.remove(name), self.upstream_origins.get(name))
            {
                let (name, origin) = (name.clone(), origin.clone());
                catalog.withheld.push(Withheld {
                    name,
                    is_upstream: true,
                    reason: WithheldReason::Disabled,
                    origin,
                });
            }
        }
        Some(catalog)
    }
}
