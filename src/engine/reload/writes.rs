//! Which files are being written, so that half of one is never applied: a manifest cut off just
//! before a `mask:` line is perfectly valid.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, CreateKind, ModifyKind};
use notify::{Event, EventKind};
use parking_lot::Mutex;

use super::writers::Writer;

/// Only inotify says when a writer closes a file. Elsewhere, a pause this long has to stand for it.
/// On Linux it covers changes that open no file, such as `truncate(2)`.
const ABANDONED_AFTER: Duration =
    Duration::from_secs(if cfg!(target_os = "linux") { 60 } else { 2 });
/// For the event of a write that overlapped a read to reach us.
const EVENT_LAG: Duration = Duration::from_millis(15);
/// Reads that are repeated for any change at all, such as a swapped symlink. Later ones are repeated
/// only for a file's content, so that a busy folder cannot hold a reload off for ever.
const FUSSY_READS: usize = 3;

/// `None` until the folder is watched.
#[derive(Default)]
pub(super) struct Writes(Mutex<Option<Seen>>);

#[derive(Default)]
struct Seen {
    /// Written to and not yet closed, with the time of the last write.
    open: HashMap<PathBuf, Instant>,
    /// Since the current read began.
    written: HashSet<PathBuf>,
    rearranged: bool,
    /// Those found in new directories, until they close.
    writers: Vec<Writer>,
}

impl Writes {
    /// Returns whether this is the first time.
    pub(super) fn start(&self) -> bool {
        let mut seen = self.0.lock();
        let is_first = seen.is_none();
        seen.get_or_insert_default();
        is_first
    }

    pub(super) fn is_started(&self) -> bool {
        self.0.lock().is_some()
    }

    pub(super) fn stop(&self) {
        *self.0.lock() = None;
    }

    /// Returns whether the event may have finished a change.
    pub(super) fn note(&self, event: Event) -> bool {
        let mut seen = self.0.lock();
        let Some(seen) = seen.as_mut() else { return false };
        let mut finished = event.need_rescan();
        for path in event.paths {
            let is_empty_file =
                || path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let begins_writing = match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => true,
                // A link is created too, and is never closed.
                EventKind::Create(CreateKind::File) => is_empty_file(),
                EventKind::Modify(ModifyKind::Metadata(_)) => {
                    finished = true;
                    continue;
                }
                EventKind::Access(kind) if !matches!(kind, AccessKind::Close(_)) => continue,
                _ => false,
            };
            if begins_writing {
                seen.written.insert(path.clone());
                seen.open.insert(path, Instant::now());
            } else {
                seen.open.remove(&path);
                seen.rearranged = true;
                finished = true;
            }
        }
        finished
    }

    /// Counts the files that are open in directories that no watch covers yet as just written to.
    pub(super) fn look_into(&self, directories: &HashSet<&Path>) {
        if directories.is_empty() || self.0.lock().is_none() {
            return;
        }
        let writers = Writer::all_in(directories);
        if let Some(seen) = self.0.lock().as_mut() {
            seen.written.extend(writers.iter().map(|writer| writer.file.clone()));
            seen.writers.extend(writers);
        }
    }

    /// Calls `read` with the files to leave as they were, until one run has overlapped no write.
    /// `read` says whether it found anything new; if not, it cannot have seen half of anything.
    pub(super) fn read_whole<T>(&self, mut read: impl FnMut(&HashSet<PathBuf>) -> (bool, T)) -> T {
        let mut unfinished = HashSet::new();
        let mut reads = 0;
        loop {
            let watching = self.0.lock().as_mut().map(|seen| {
                seen.open.retain(|_, last| last.elapsed() < ABANDONED_AFTER);
                seen.writers.retain(Writer::is_writing);
                unfinished.extend(
                    seen.open.keys().chain(seen.writers.iter().map(|writer| &writer.file)).cloned(),
                );
                (seen.written, seen.rearranged) = Default::default();
            });
            let (is_news, outcome) = read(&unfinished);
            if !is_news || watching.is_none() {
                return outcome;
            }
            reads += 1;
            std::thread::sleep(EVENT_LAG);
            let seen = self.0.lock();
            let Some(seen) = seen.as_ref() else { return outcome };
            // A file that is gone again was some writer's temporary one.
            let before = unfinished.len();
            unfinished.extend(seen.written.iter().filter(|path| path.exists()).cloned());
            if unfinished.len() == before && !(seen.rearranged && reads <= FUSSY_READS) {
                return outcome;
            }
        }
    }
}
