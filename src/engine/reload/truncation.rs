//! Holds back a file whose writer may have crashed. The system closes such a file like any other,
//! and a manifest that is cut off just before a `mask:` line is valid.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::catalog::diff::widens;
use crate::catalog::{Catalog, Code, Excerpts, Loaded, Loader};
use crate::manifest::{Diagnostic, File};

/// The text and modification time of each file that has been reported as truncated.
#[derive(Clone, Default)]
pub(super) struct ReportedTruncations(HashMap<PathBuf, (Arc<File>, Option<SystemTime>)>);

/// The saved and the live version of each file that looks truncated.
pub(super) struct Truncations<'a> {
    live: &'a Catalog,
    files: Vec<(&'a Arc<File>, &'a Arc<File>)>,
}

impl<'a> Truncations<'a> {
    /// Leaves out a reported file once it has been saved again, or if the operator `accepts` it.
    pub(super) fn find(
        loader: &Loader,
        saved: &'a Loaded,
        live: &'a Loaded,
        reported: &ReportedTruncations,
        accepts: bool,
    ) -> Self {
        let is_confirmed = |file: &File| {
            reported.0.get(&file.source.path).is_some_and(|(known, then)| {
                let is_saved_again =
                    then.zip(loader.modified(&file.source.path)).is_some_and(|(a, b)| a != b);
                known.source.text == file.source.text && (accepts || is_saved_again)
            })
        };
        // An extract has a later text than the live version of its file, so it takes that one's place.
        let before: HashMap<_, _> =
            live.files.iter().chain(&live.extracts).map(|file| (&file.source.path, file)).collect();
        let files = (saved.files.iter())
            // A file that is missing or unreadable has no text, and its own error already holds it.
            .filter(|file| !file.source.text.is_empty() || file.diagnostics.is_empty())
            .filter_map(|file| Some((file, *before.get(&file.source.path)?)))
            .filter(|(file, live)| is_truncated(&file.source.text, &live.source.text))
            .filter(|(file, _)| !is_confirmed(file));
        Self { live: &live.catalog, files: files.collect() }
    }

    /// Returns an error for each truncated file that would make `next` expose more.
    pub(super) fn violations(
        &self,
        next: &Catalog,
        is_changing: &dyn Fn(&Path) -> bool,
    ) -> Vec<Diagnostic> {
        if self.files.is_empty() {
            return Vec::new();
        }
        let (before, after) = (Excerpts::of(self.live), Excerpts::of(next));
        let exposes_more = |saved: &File, live: &File| {
            let documents = || saved.documents.iter().chain(&live.documents);
            (before.iter().zip(&after))
                .any(|(old, new)| widens(&old.excerpt(documents()), &new.excerpt(documents())))
        };
        (self.files.iter())
            .filter(|(saved, live)| is_changing(&saved.source.path) && exposes_more(saved, live))
            .map(|(saved, _)| {
                Diagnostic::new(
                    Code::TruncatedFile,
                    &saved.source.path,
                    saved.source.text.lines().count().max(1),
                    "the end of this file was cut off, and what is left would expose more",
                    "save the whole file; if the cut is meant, save it once more or send SIGHUP",
                )
            })
            .collect()
    }
}

impl ReportedTruncations {
    pub(super) fn among(errors: &[Diagnostic], loader: &Loader, saved: &Loaded) -> Self {
        let files: HashMap<_, _> =
            saved.files.iter().map(|file| (&*file.source.path, file)).collect();
        let cut = errors.iter().filter(|error| error.code() == Code::TruncatedFile);
        let save = |path: &Path| {
            Some((path.to_owned(), (Arc::clone(files.get(path)?), loader.modified(path))))
        };
        Self(cut.filter_map(|error| save(error.file())).collect())
    }
}

/// Whether `saved` is a prefix of `live`, or ends in the middle of one of its lines. A writer that
/// changed an earlier line and crashed at the end of a line cannot be detected.
fn is_truncated(saved: &str, live: &str) -> bool {
    if let Some(rest) = live.strip_prefix(saved) {
        return !rest.is_empty();
    }
    let last = saved.rsplit('\n').next().unwrap_or_default();
    !last.is_empty()
        && live.ends_with('\n')
        && live.lines().any(|line| line.starts_with(last))
        && live.lines().all(|line| line != last)
}
