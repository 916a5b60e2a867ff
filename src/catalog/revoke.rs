//! Withdrawing a tool must work even while another file is broken: that is when it is most urgent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Catalog, Loaded, Tool, Withheld, WithheldReason};
use crate::manifest::{Body, Document, File, Kind, Quantity};

/// What a folder says, whether or not it compiles.
#[derive(Default)]
pub(super) struct Declared {
    /// Each tool's name, and whether it is enabled.
    pub(super) tools: BTreeMap<String, bool>,
    /// The files that declare each tool.
    homes: HashMap<String, Vec<PathBuf>>,
    /// Broken files that can hold one tool at most, and plainly disable it.
    disabling: HashSet<PathBuf>,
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
                Some(name) => self.note_tool(file, name, enabled != Some(false)),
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

    /// Finds `enabled: false` where a parser does not: after a syntax error, or as a duplicate key.
    pub(super) fn note_plain_lines(&mut self, file: &File) {
        let lines: Vec<_> = file.source.text.lines().collect();
        let documents = lines.split(|line| line.starts_with("---"));
        let mut tools = Vec::new();
        for lines in
            documents.filter(|lines| !lines.iter().all(|line| uncommented(line).is_empty()))
        {
            let kind = stated(lines, "kind").find_map(Kind::parse);
            let is_off = stated(lines, "enabled").any(|value| bool::parse(value) == Some(false));
            let disabled = stated(lines, "name").next().filter(|_| is_off);
            if kind.is_none_or(|kind| kind == Kind::Tool) {
                tools.push(is_off);
                disabled.into_iter().for_each(|name| self.note_tool(file, name, false));
            }
            if kind.is_none_or(|kind| kind == Kind::Upstream) {
                self.disabled_upstreams.extend(disabled.map(str::to_owned));
            }
        }
        if tools == [true] {
            self.disabling.insert(file.source.path.clone());
        }
    }

    /// Of two documents with one name, the one that disables it counts.
    pub(super) fn note_tool(&mut self, file: &File, name: &str, enabled: bool) {
        self.homes.entry(name.to_owned()).or_default().push(file.source.path.clone());
        *self.tools.entry(name.to_owned()).or_insert(true) &= enabled;
    }

    /// Whether the lack of this upstream may only follow from an error that is already reported.
    pub(super) fn may_hide_upstream(&self, name: &str) -> bool {
        self.is_hiding_upstreams || self.unreadable_upstreams.contains(name)
    }

    pub(super) fn may_hide_tools(&self) -> bool {
        !self.hiding_tools.is_empty()
    }

    /// A tool can move to a file that is fine. A `faulty` one that takes its name does not keep it.
    fn still_has(&self, tool: &Tool, faulty: &HashSet<&Path>) -> bool {
        let mut homes = self.homes.get(&tool.name).into_iter().flatten();
        homes.any(|home| *home == tool.origin.file || !faulty.contains(home.as_path()))
            || tool.origin.file.ancestors().any(|path| self.hiding_tools.contains(path))
    }

    /// `is_alone`: it was the only tool of its file.
    fn disables(&self, tool: &Tool, is_alone: bool) -> Option<WithheldReason> {
        let upstream = &tool.upstream.name;
        if self.tools.get(&tool.name) == Some(&false)
            || is_alone && self.disabling.contains(&tool.origin.file)
        {
            return Some(WithheldReason::Disabled);
        }
        self.disabled_upstreams
            .contains(upstream)
            .then(|| WithheldReason::UpstreamDisabled(upstream.clone()))
    }
}

/// The values of the unindented lines that set `key`.
fn stated<'a>(lines: &[&'a str], key: &str) -> impl Iterator<Item = &'a str> {
    let values =
        lines.iter().filter_map(move |line| line.strip_prefix(key)?.trim_start().strip_prefix(':'));
    values.map(|value| uncommented(value).trim_matches(['"', '\'']))
}

fn uncommented(text: &str) -> &str {
    text.split('#').next().unwrap_or_default().trim()
}

impl Catalog {
    /// This catalog without the tools that a folder with errors has removed or disabled. `None` where
    /// there are none.
    pub(crate) fn without_revoked(&self, broken: &Loaded) -> Option<Self> {
        let declared = &broken.declared;
        let errors = broken.diagnostics.iter().filter(|found| found.is_error());
        let faulty = errors.map(|error| error.file()).collect();
        let mut counts = HashMap::<&Path, usize>::new();
        for tool in self.declared_tools() {
            *counts.entry(&tool.origin.file).or_default() += 1;
        }
        let disables = |tool: &Tool| {
            declared.disables(tool, counts.get(tool.origin.file.as_path()) == Some(&1))
        };
        let (kept, revoked): (Vec<_>, Vec<_>) = (self.tools.iter().cloned())
            .partition(|tool| declared.still_has(tool, &faulty) && disables(tool).is_none());
        if revoked.is_empty() {
            return None;
        }
        let mut catalog = self.clone();
        catalog.offer(kept);
        catalog
            .withheld
            .extend(revoked.iter().filter_map(|tool| Some(Withheld::tool(tool, disables(tool)?))));
        for name in &declared.disabled_upstreams {
            if let (Some(upstream), Some(origin)) =
                (catalog.upstreams.remove(name), self.upstream_origins.get(name))
            {
                catalog.withheld.push(Withheld::upstream(
                    &upstream,
                    origin.clone(),
                    WithheldReason::Disabled,
                ));
            }
        }
        Some(catalog)
    }
}
