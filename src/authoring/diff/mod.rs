//! What a change to a folder of manifests exposes or breaks.
//!
//! It compares meaning: documents are paired by name, defaults are filled in and paths are parsed.
//! A reference is compared as it is written, since its value is not known here. A difference that
//! cannot be shown to be harmless is widening.

mod assertions;
mod callers;
mod change;
mod facts;
mod parameters;
mod projection;
mod reach;
mod switch;
mod target;
mod tool;
mod upstream;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(crate) use change::{Change, Effect, quoted};

use self::change::Notes;
use super::load_offline;
use crate::catalog::{Catalog, Code, Folder, Loaded, Origin};
use crate::json::Json;
use crate::manifest::{Choice, Kind, LoadError};

/// A folder that was loaded offline and has no error, or that holds nothing.
struct Side<'a> {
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
    fn new(root: &'a Path, loaded: &'a Loaded) -> Self {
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

/// Every change: the widening ones, then the breaking ones, then the rest. An empty folder counts as
/// no manifests, and so does an `old` one that is missing.
pub(crate) fn compare(old: &Path, new: &Path) -> Result<Vec<Change>, LoadError> {
    let (before, after) = (load(old, !old.exists())?, load(new, false)?);
    Ok(changes(&Side::new(old, &before), &Side::new(new, &after)))
}

fn load(folder: &Path, may_be_missing: bool) -> Result<Loaded, LoadError> {
    let mut loaded = load_offline(Folder::Disk(folder.into()));
    if may_be_missing || folder.is_dir() {
        loaded.diagnostics.retain(|diagnostic| diagnostic.code() != Code::NoManifests.as_str());
    }
    loaded.checked()
}

fn changes<'a>(old: &Side<'a>, new: &Side<'a>) -> Vec<Change> {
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
