//! Finds the manifests in a folder and reads the policy files. It parses only the files that changed
//! since the last scan.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Code, Diagnostic, File, FileFingerprint, file_metadata, read_limited};

const REMOVE_LINK: &str = "remove the link, or point it elsewhere";
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FOLDER_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub(crate) enum Folder {
    Disk(PathBuf),
    Memory(Vec<(PathBuf, String)>),
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "built by commands"))]
    Parsed(Vec<Arc<File>>),
}

impl Folder {
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Disk(path) => path,
            Self::Memory(_) | Self::Parsed(_) => Path::new(""),
        }
    }
}

/// The result of scanning a folder once.
#[derive(Debug, Default)]
pub(crate) struct Scan {
    /// The policy files, and then the folder's files sorted by path. An unreadable file is included,
    /// with its diagnostic.
    pub(crate) files: Vec<Arc<File>>,
    /// Errors that cannot be hiding a manifest, such as a dangling symlink.
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The canonical paths of the directories to watch for changes.
    pub(crate) watch: BTreeSet<PathBuf>,
}

/// A file as it was last read.
#[derive(Clone)]
struct KnownFile {
    file: Arc<File>,
    fingerprint: Option<FileFingerprint>,
    /// The modification time, or `None` if the file changed while it was being read.
    modified: Option<SystemTime>,
}

type KnownFiles = HashMap<PathBuf, KnownFile>;
type ParseFn = fn(PathBuf, &[u8]) -> File;

/// Caches the files of its last scan. It is cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Scanner {
    known: Arc<KnownFiles>,
}

impl Scanner {
    /// A file whose canonical path is in `open` is still being written, so its old content is used.
    pub(crate) fn scan(
        &mut self,
        folder: &Folder,
        policy_files: &[PathBuf],
        open: &HashSet<PathBuf>,
    ) -> Scan {
        let (scan, known, seen) = Default::default();
        let mut folder_scan =
            FolderScan { before: &self.known, open, scan, known, seen, ancestors: Vec::new() };
        // These come first, so that one that lies in the folder is not read again as a manifest.
        policy_files.iter().for_each(|path| folder_scan.policy_file(path));
        match folder {
            Folder::Disk(root) => folder_scan.root(root),
            Folder::Parsed(files) => folder_scan.scan.files.extend_from_slice(files),
            Folder::Memory(files) => {
                files.iter().for_each(|(path, text)| folder_scan.memory_file(path, text));
            }
        }
        let FolderScan { scan, known, .. } = folder_scan;
        self.known = Arc::new(known);
        scan
    }

    /// Returns the modification time of the content that the last scan read for this file.
    pub(crate) fn modified(&self, path: &Path) -> Option<SystemTime> {
        self.known.get(path)?.modified
    }
}

struct FolderScan<'a> {
    before: &'a KnownFiles,
    open: &'a HashSet<PathBuf>,
    scan: Scan,
    known: KnownFiles,
    /// The canonical paths visited so far, so that a target of several symlinks is loaded once.
    seen: HashSet<PathBuf>,
    ancestors: Vec<PathBuf>,
}

impl FolderScan<'_> {
    fn root(&mut self, root: &Path) {
        let diagnostic = match root.canonicalize() {
            Ok(canonical) if canonical.is_dir() => {
                self.watch_link(root);
                return self.directory(root, canonical);
            }
            Ok(_) => "is a file, not a folder of manifests",
            Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist",
            Err(error) => return self.refuse(unreadable(root, &error)),
        };
        let message = format!("`{}` {diagnostic}", root.display());
        let fix = "name the folder with `-m DIR` or TOOLGATE_MANIFESTS, or run `toolgate init`";
        self.scan.diagnostics.push(Diagnostic::new(Code::NoManifests, root, 1, message, fix));
    }

    /// A policy file that cannot be read is an error and never a deletion, which would lift it.
    fn policy_file(&mut self, path: &Path) {
        self.watch_link(path);
        let folder = std::path::absolute(path).ok();
        self.scan.watch.extend(folder.and_then(|path| path.parent()?.canonicalize().ok()));
        let read = path.canonicalize().and_then(|canonical| {
            self.scan.watch.extend(canonical.parent().map(Path::to_owned));
            // A folder must stay unseen, or naming the manifest folder here would hide its files.
            if canonical.is_file() && !self.seen.insert(canonical.clone()) {
                return Ok(None);
            }
            if !self.open.contains(&canonical) {
                return self.read(path, &canonical, File::parse_policies).map(Some);
            }
            let known = self.before.get(path).ok_or(io::Error::other("it is being written"))?;
            Ok(Some(KnownFile { fingerprint: None, ..known.clone() }))
        });
        match read {
            Ok(known) => known.into_iter().for_each(|known| self.keep(path, known)),
            Err(error) => {
                let message = match error.kind() {
                    io::ErrorKind::NotFound => "this policy file does not exist".into(),
                    _ => format!("this policy file cannot be read: {error}"),
                };
                let fix = "restore it, or correct its name in `--policy` or TOOLGATE_POLICY";
                self.refuse(Diagnostic::new(Code::InvalidPolicyFile, path, 1, message, fix));
            }
        }
    }

    /// Deployments often switch releases by repointing a symlink above the folder, so watch those
    /// too.
    fn watch_link(&mut self, root: &Path) {
        let Ok(root) = std::path::absolute(root) else { return };
        let links = root.ancestors().filter(|path| path.components().as_path().is_symlink());
        self.scan.watch.extend(links.filter_map(|link| link.parent()?.canonicalize().ok()));
    }

    fn directory(&mut self, path: &Path, canonical: PathBuf) {
        if self.ancestors.contains(&canonical) {
            let message = "this symlink leads back to a folder that holds it, which is a loop";
            return self.bad_link(Code::SymlinkLoop, path, message);
        }
        if self.ancestors.len() > MAX_FOLDER_DEPTH {
            let message = format!("folders are nested deeper than {MAX_FOLDER_DEPTH}");
            let fix = "move the manifests up";
            return self.refuse(Diagnostic::new(Code::TooDeep, path, 1, message, fix));
        }
        if !self.seen.insert(canonical.clone()) {
            return;
        }
        let mut entries =
            match fs::read_dir(&canonical).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
                Ok(entries) => entries,
                Err(error) if error.kind() == io::ErrorKind::NotFound => return,
                // The root of a mounted volume has this folder, and only root may read it.
                Err(_) if path.ends_with("lost+found") => return,
                Err(error) => return self.refuse(unreadable(path, &error)),
            };
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        self.scan.watch.insert(canonical.clone());
        self.ancestors.push(canonical);
        for entry in entries {
            let path = path.join(entry.file_name());
            match entry.file_type() {
                Ok(kind) if kind.is_symlink() => self.link(&path, &entry.path()),
                Ok(kind) if kind.is_dir() => self.directory(&path, entry.path()),
                _ => self.file(&path, entry.path()),
            }
        }
        self.ancestors.pop();
    }

    fn link(&mut self, path: &Path, link: &Path) {
        match link.canonicalize() {
            Ok(target) if target.is_dir() => self.directory(path, target),
            // It may have led to a folder, such as a volume that is not mounted, with a Policy in it.
            Err(error) if path.extension().is_none_or(|end| end == "d") => {
                let message =
                    format!("this symlink may be a folder's, and cannot be followed: {error}");
                self.refuse(Diagnostic::new(Code::Unreadable, path, 1, message, REMOVE_LINK));
            }
            _ if !is_manifest(path) => {}
            Ok(target) => {
                self.scan.watch.extend(target.parent().map(Path::to_owned));
                self.file(path, target);
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.bad_link(Code::Unreadable, path, "this symlink leads nowhere");
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.refuse(unreadable(path, &error));
            }
            Err(error) => {
                let message = format!("this symlink cannot be followed, or is a loop: {error}");
                self.bad_link(Code::SymlinkLoop, path, &message);
            }
        }
    }

    fn bad_link(&mut self, code: Code, path: &Path, message: &str) {
        self.scan.diagnostics.push(Diagnostic::new(code, path, 1, message, REMOVE_LINK));
    }

    fn file(&mut self, path: &Path, canonical: PathBuf) {
        if !is_manifest(path) || !self.seen.insert(canonical.clone()) {
            return;
        }
        if self.open.contains(&canonical) {
            if let Some(known) = self.before.get(path) {
                self.keep(path, KnownFile { fingerprint: None, ..known.clone() });
            }
            return;
        }
        match self.read(path, &canonical, File::parse) {
            Ok(known) => self.keep(path, known),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                self.refuse(too_large(path))
            }
            Err(error) => self.refuse(unreadable(path, &error)),
        }
    }

    /// A folder on disk may hold other files, but here each was handed over on purpose. Skipping one
    /// for its name could drop a Policy without a word.
    fn memory_file(&mut self, path: &Path, text: &str) {
        if path.as_os_str().as_encoded_bytes().ends_with(b".lock.json") {
            return;
        }
        if !is_manifest(path) {
            let message = "this is not the name of a manifest or of a lock file";
            let fix = "end the name in `.yaml`";
            return self.refuse(Diagnostic::new(Code::Unreadable, path, 1, message, fix));
        }
        if text.len() as u64 > MAX_FILE_BYTES {
            return self.refuse(too_large(path));
        }
        let file = self.parse(path, text.as_bytes(), File::parse);
        self.keep(path, KnownFile { file, fingerprint: None, modified: None });
    }

    fn read(&self, path: &Path, canonical: &Path, parse: ParseFn) -> io::Result<KnownFile> {
        let metadata = file_metadata(canonical, MAX_FILE_BYTES)?;
        let fingerprint = FileFingerprint::of(&metadata);
        if let Some(known) = self
            .before
            .get(path)
            .filter(|known| fingerprint.is_some() && known.fingerprint == fingerprint)
        {
            return Ok(known.clone());
        }
        let bytes = read_limited(canonical, &metadata, MAX_FILE_BYTES)?;
        let modified = metadata.modified().ok().filter(|_| metadata.len() == bytes.len() as u64);
        Ok(KnownFile { file: self.parse(path, &bytes, parse), fingerprint, modified })
    }

    fn parse(&self, path: &Path, bytes: &[u8], parse: ParseFn) -> Arc<File> {
        match self.before.get(path) {
            Some(KnownFile { file, .. }) if file.holds(bytes) => Arc::clone(file),
            _ => Arc::new(parse(path.to_owned(), bytes)),
        }
    }

    fn keep(&mut self, path: &Path, known: KnownFile) {
        self.scan.files.push(Arc::clone(&known.file));
        self.known.insert(path.to_owned(), known);
    }

    fn refuse(&mut self, diagnostic: Diagnostic) {
        self.scan.files.push(Arc::new(File::refused(diagnostic)));
    }
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}

fn too_large(path: &Path) -> Diagnostic {
    let message = format!("this file is larger than {} MiB", MAX_FILE_BYTES >> 20);
    Diagnostic::new(Code::FileTooLarge, path, 1, message, "split it into several")
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let fix = "let toolgate's user read it, or move it out of the folder";
    Diagnostic::new(Code::Unreadable, path, 1, format!("this cannot be read: {error}"), fix)
}
