//! Compares two compiled catalogs. A change is widening unless it can be shown to be harmless.
//!
//! Each compiled struct is taken apart with no `..`, so that a new field does not compile until it is
//! compared or is passed over with a reason. Most fields become [`facts`], and a fact that differs is
//! widening unless a rule says otherwise.

mod callers;
mod change;
mod facts;
mod projection;
mod reach;
mod target;
mod tool;
mod upstream;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

#[cfg(feature = "cli")]
pub(crate) use change::quoted;
pub(crate) use change::{Change, Effect};

use self::change::{Notes, Show};
use self::written::Written;
use super::{Catalog, Loaded, Origin, Tool};
use crate::manifest::{Choice, Kind};

/// Whether `new` may let more be seen or done than `old`, or by more callers.
pub(crate) fn widens(old: &Catalog, new: &Catalog) -> bool {
    let [old, new] = [old, new].map(|catalog| Side { catalog, documents: BTreeMap::new() });
    changes(&old, &new, |_, _| None).iter().any(|change| change.effect == Effect::Widening)
}

/// Whether `new` can be made to send its upstream anything that `old` could not. The upstreams
/// themselves are not compared.
pub(crate) fn sends_more(old: &Tool, new: &Tool) -> bool {
    let mut notes = Notes::new(|_, _| None);
    target::compare([(old, Written::NONE), (new, Written::NONE)], &mut notes);
    notes.widens()
}

/// One of the two catalogs.
pub(crate) struct Side<'a> {
    catalog: &'a Catalog,
    /// By the word of their kind, and their name. Empty where every reference has been resolved.
    documents: BTreeMap<(&'static str, &'a str), Written>,
}

impl<'a> Side<'a> {
    /// A folder that was loaded offline. Its documents tell what its catalog leaves open: which values
    /// come from variables or files, and what is disabled.
    pub(crate) fn offline(root: &Path, loaded: &'a Loaded) -> Self {
        let (mut documents, mut tools) = (BTreeMap::new(), Vec::new());
        for (file, document) in loaded.documents() {
            let Some(kind) = document.kind().filter(|kind| *kind != Kind::Test) else { continue };
            let name = document.name().filter(|_| kind != Kind::Identity).unwrap_or_default();
            let written = Written::new(root, Origin::of(file, document), document.root.to_json());
            match loaded.catalog.tool(name).filter(|_| kind == Kind::Tool) {
                Some(tool) => tools.push((name, written, tool.upstream.name.as_str())),
                None => _ = documents.insert((kind.word(), name), written),
            }
        }
        for (name, written, upstream) in tools {
            let upstream = documents.get(&(Kind::Upstream.word(), upstream));
            let written = written.through(upstream.unwrap_or(Written::NONE));
            documents.insert((Kind::Tool.word(), name), written);
        }
        Self { catalog: &loaded.catalog, documents }
    }

    fn written<'s>(&'s self, kind: Kind, name: &'s str) -> &'s Written {
        let documents: &BTreeMap<(&str, &str), _> = &self.documents;
        documents.get(&(kind.word(), name)).unwrap_or(Written::NONE)
    }

    fn names(&self, kind: Kind) -> Vec<&'a str> {
        let Catalog {
            upstreams,
            tools,
            agents,
            // These belong to the one Identity.
            identity: _,
            roles: _,
            // These say where things came from, and index the tools.
            revision: _,
            upstream_origins: _,
            identity_origin: _,
            by_name: _,
            // What is withheld cannot be called, and a lock file describes only the upstream.
            withheld: _,
            withheld_tools: _,
            locks: _,
        } = self.catalog;
        match kind {
            Kind::Upstream => upstreams.keys().map(String::as_str).collect(),
            Kind::Tool => tools.iter().map(|tool| tool.name.as_str()).collect(),
            Kind::Identity => vec![""],
            Kind::Agent => agents.keys().map(String::as_str).collect(),
            Kind::Test => Vec::new(),
        }
    }
}

/// Every change: the widening ones, then the breaking ones, then the rest.
pub(crate) fn changes(old: &Side, new: &Side, show: Show) -> Vec<Change> {
    let mut changes = Vec::new();
    for &kind in Kind::VALUES {
        for name in BTreeSet::from_iter([old.names(kind), new.names(kind)].concat()) {
            let mut notes = Notes::new(show);
            match kind {
                Kind::Upstream => upstream::compare([old, new], name, &mut notes),
                Kind::Tool => tool::compare([old, new], name, &mut notes),
                Kind::Identity => callers::identity([old, new], &mut notes),
                Kind::Agent => callers::agent([old, new], name, &mut notes),
                Kind::Test => {}
            }
            let origin = [new, old].into_iter().find_map(|side| side.written(kind, name).origin());
            changes.extend(notes.about(kind, name, origin.cloned().unwrap_or_default()));
        }
    }
    changes.sort_by_key(|change| change.effect);
    changes
}
