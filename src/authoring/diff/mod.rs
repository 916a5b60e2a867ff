//! What a change to a folder of manifests exposes or breaks.
//!
//! It compares meaning: documents are paired by name, defaults are filled in and paths are parsed.
//! A reference is compared as it is written, since its value is not known here. A difference that
//! cannot be shown to be harmless is widening.

mod assertions;
mod callers;
mod change;
mod parameters;
mod projection;
mod reach;
mod target;
mod tool;
mod upstream;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(crate) use change::{Change, Effect, code};

use self::change::Notes;
use self::written::Switch;
use crate::catalog::{Catalog, Loaded, Origin};
use crate::json::Json;
use crate::manifest::{Choice, Kind};

/// A folder that was loaded offline and has no error, or that holds nothing.
pub(crate) struct Side<'a> {
    root: &'a Path,
    catalog: &'a Catalog,
    /// By the word of their kind, and their name.
    documents: BTreeMap<(&'static str, &'a str), Written>,
}

/// A document as it is written.
struct Written {
    json: Json,
    origin: Origin,
}

impl<'a> Side<'a> {
    pub(crate) fn new(root: &'a Path, loaded: &'a Loaded) -> Self {
        let documents = loaded.documents().filter_map(|(file, document)| {
            let kind = document.kind().filter(|kind| *kind != Kind::Test)?;
            let name = if kind == Kind::Identity { "" } else { document.name()? };
            let written =
                Written { json: document.root.to_json(), origin: Origin::of(file, document) };
            Some(((kind.word(), name), written))
        });
        Self { root, catalog: &loaded.catalog, documents: documents.collect() }
    }

    fn get(&self, kind: Kind, name: &'a str) -> Option<&Written> {
        self.documents.get(&(kind.word(), name))
    }
}

/// Every change: the widening ones, then the breaking ones, then the rest.
pub(crate) fn compare<'a>(old: &Side<'a>, new: &Side<'a>) -> Vec<Change> {
    let names: BTreeSet<_> = old.documents.keys().chain(new.documents.keys()).copied().collect();
    let mut changes = Vec::new();
    for &kind in Kind::VALUES {
        for &(_, name) in names.iter().filter(|(word, _)| *word == kind.word()) {
            let mut notes = Notes::default();
            match kind {
                Kind::Upstream => upstream::compare(old, new, name, &mut notes),
                Kind::Tool => tool::compare(old, new, name, &mut notes),
                Kind::Identity => callers::identity(old, new, &mut notes),
                Kind::Agent => callers::agent(old, new, name, &mut notes),
                Kind::Test => {}
            }
            if let Some(written) = new.get(kind, name).or_else(|| old.get(kind, name)) {
                changes.extend(notes.about(kind, name, &written.origin));
            }
        }
    }
    changes.sort_by_key(|change| change.effect);
    changes
}

/// Notes a change of `enabled`.
fn compare_switches(old: &Switch, new: &Switch, notes: &mut Notes) {
    match (old, new) {
        _ if old == new => {}
        (_, Switch::On) => notes.widening("enabled", "is now enabled"),
        (_, Switch::Off) => notes.breaking("disabled", "is now disabled"),
        (_, Switch::Depends(text)) => {
            let message = format!("is now enabled by {}", code(text));
            if *old != Switch::Off && !new.is_on_by_default() && old.is_on_by_default() {
                notes.breaking("disabled", &message);
            }
            if *old != Switch::On {
                notes.widening("enabled", message);
            }
        }
    }
}
