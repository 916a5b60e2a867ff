//! Asking Linux which files are open for writing. Events cannot say, of a file in a directory that
//! was not yet watched when the writing began.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// One process's open handle on a file.
pub(super) struct Writer {
    descriptor: PathBuf,
    pub(super) file: PathBuf,
}

impl Writer {
    /// The writers of files in these directories, among the processes that we may look at.
    pub(super) fn all_in(directories: &HashSet<&Path>) -> Vec<Self> {
        let entries = |path: PathBuf| {
            fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let is_process = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
        };
        let descriptors = entries("/proc".into())
            .filter(is_process)
            .flat_map(|process| entries(process.join("fd")));
        descriptors
            .filter_map(|descriptor| {
                Some(Self { file: fs::read_link(&descriptor).ok()?, descriptor })
            })
            .filter(|writer| {
                writer.file.parent().is_some_and(|parent| directories.contains(parent))
            })
            .filter(Self::is_writing)
            .collect()
    }

    /// The link's own permissions are those that the file was opened with.
    pub(super) fn is_writing(&self) -> bool {
        fs::read_link(&self.descriptor).is_ok_and(|file| file == self.file)
            && self.descriptor.symlink_metadata().is_ok_and(|link| !link.permissions().readonly())
    }
}
