//! The one way from a folder to a catalog, for `validate`, start-up and reload alike.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::assemble::{Assembly, Memory};
use super::revoke::Declared;
use super::{Catalog, Code, Folder, LoadOptions};
use crate::manifest::{Diagnostic, Document, File, LoadError, Scan, Scanner};

/// Remembers its last load, so that the next one parses and compiles only what changed.
#[derive(Clone)]
pub(crate) struct Loader {
    folder: Arc<Folder>,
    options: Arc<LoadOptions>,
    scanner: Scanner,
    memory: Arc<Memory>,
}

pub(crate) struct Loaded {
    /// Where there are errors, only what compiled: not to be served.
    pub(crate) catalog: Catalog,
    /// In the order of files and lines.
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The canonical directories whose events matter. Each is to be watched alone, not recursively.
    pub(crate) watch: Vec<PathBuf>,
    pub(crate) files: Vec<Arc<File>>,
    pub(super) declared: Declared,
}

impl Loader {
    pub(crate) fn new(folder: Folder, options: LoadOptions) -> Self {
        let (scanner, memory) = Default::default();
        Self { folder: Arc::new(folder), options: Arc::new(options), scanner, memory }
    }

    /// `held` has the canonical paths of files that a writer still has open: their previous content,
    /// or none, is used.
    pub(crate) fn load(&mut self, held: &HashSet<PathBuf>) -> Loaded {
        let root = self.folder.path();
        let scan = self.scanner.scan(&self.folder, held);
        let mut assembly = Assembly::of(&scan.files, &self.folder, &self.options, &self.memory);
        let locks = assembly.memory.locks.clone();
        let revision = scan.revision(root, locks.values().map(|lock| &lock.digest[..]));
        let Scan { files, mut diagnostics, watch } = scan;
        diagnostics.extend(files.iter().flat_map(|file| &file.diagnostics).cloned());
        if diagnostics.is_empty() && documents(&files).next().is_none() {
            let message = format!("`{}` holds no manifest", root.display());
            let fix =
                "add a .yaml file, or name another folder with `-m DIR` or TOOLGATE_MANIFESTS";
            diagnostics.push(Diagnostic::new(Code::NoManifests, root, 1, message, fix));
        }

        diagnostics.append(&mut assembly.diagnostics);
        let Assembly { catalog, declared, memory, .. } = assembly;
        self.memory = Arc::new(memory);

        let watch = watch.into_iter().collect();
        let catalog = Catalog { revision, locks, ..catalog };
        Loaded { catalog, diagnostics, watch, files, declared }.in_order()
    }
}

fn place(diagnostic: &Diagnostic) -> impl Ord {
    (diagnostic.file().as_os_str(), diagnostic.line(), diagnostic.column())
}

impl Loaded {
    pub(super) fn in_order(mut self) -> Self {
        self.diagnostics.sort_by(|a, b| place(a).cmp(&place(b)));
        // An anchored value is compiled once for each alias of it.
        self.diagnostics.dedup();
        self
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Itself, unless it has an error.
    pub(crate) fn checked(self) -> Result<Self, LoadError> {
        if self.has_errors() { Err(LoadError::new(self.diagnostics)) } else { Ok(self) }
    }

    pub(crate) fn documents(&self) -> impl Iterator<Item = (&Arc<File>, &Document)> {
        documents(&self.files)
    }
}

pub(super) fn documents(files: &[Arc<File>]) -> impl Iterator<Item = (&Arc<File>, &Document)> {
    files.iter().flat_map(|file| file.documents.iter().map(move |document| (file, document)))
}
