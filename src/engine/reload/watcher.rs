//! Watches the manifest directories, and tracks which files are being written. Half of a file must
//! never be applied, because a manifest that stops just before a `mask:` line is valid.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::event::{AccessKind, CreateKind, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::catalog::Loaded;

/// A file counts as complete when nobody has written to it for this long. Only Linux reports that
/// a writer closed a file; there, this is for changes that open no file, such as `truncate(2)`.
const ABANDONED_AFTER: Duration =
    Duration::from_secs(if cfg!(target_os = "linux") { 60 } else { 2 });
/// How long a new directory is watched before its files are loaded. A writer that opened a file
/// before the watch began shows itself only by its next write.
const NEW_DIRECTORY_DELAY: Duration = Duration::from_secs(1);
/// How long to wait after a read for the events of writes that overlapped it.
const EVENT_LAG: Duration = Duration::from_millis(15);
/// A rename or a swapped symlink repeats a read at most this often, so that a busy folder cannot
/// postpone a reload for ever.
const MAX_REREADS: usize = 3;
/// A Policy that has gone may be on its way to another file, or its file may be about to be written
/// anew. The folder is read again after this long, and up to [`MAX_REREADS`] more times while a file is open.
const LIFTED_POLICY_DELAY: Duration = Duration::from_millis(500);

pub(super) struct FolderWatcher {
    watcher: Mutex<RecommendedWatcher>,
    /// The directories that could not be watched, so that each is logged only once.
    unwatchable: Mutex<HashSet<PathBuf>>,
    activity: Arc<Mutex<Activity>>,
    /// Notified when an event may have completed a change.
    pub(super) changed: Arc<Notify>,
}

#[derive(Default)]
struct Activity {
    /// The files that were written to and are not closed yet, with the time of the last write.
    open: HashMap<PathBuf, Instant>,
    /// The files that were written to since the current read began.
    written: HashSet<PathBuf>,
    /// Whether anything was closed, renamed, linked or removed since the current read began.
    rearranged: bool,
}

impl Activity {
    /// Returns whether the event may have completed a change.
    fn record(&mut self, event: Event) -> bool {
        let mut is_complete = event.need_rescan();
        for path in event.paths {
            let is_empty_file =
                || path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let begins_writing = match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => true,
                // Creating a link causes this event too, and no close event follows it.
                EventKind::Create(CreateKind::File) => is_empty_file(),
                EventKind::Modify(ModifyKind::Metadata(_)) => {
                    is_complete = true;
                    continue;
                }
                EventKind::Access(kind) if !matches!(kind, AccessKind::Close(_)) => continue,
                _ => false,
            };
            if begins_writing {
                self.written.insert(path.clone());
                self.open.insert(path, Instant::now());
            } else {
                self.open.remove(&path);
                (self.rearranged, is_complete) = (true, true);
            }
        }
        is_complete
    }
}

impl FolderWatcher {
    pub(super) fn new() -> notify::Result<Self> {
        let (activity, changed) = <(Arc<Mutex<Activity>>, Arc<Notify>)>::default();
        let on_event = {
            let (activity, changed) = (activity.clone(), changed.clone());
            move |event: notify::Result<Event>| {
                if event.map_or(true, |event| activity.lock().record(event)) {
                    changed.notify_one();
                }
            }
        };
        // Leave out the events of opening and reading, which our own loads would cause.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let watcher = Mutex::new(RecommendedWatcher::new(on_event, config)?);
        Ok(Self { watcher, unwatchable: Mutex::default(), activity, changed })
    }

    /// Watches these directories and no others. Returns those whose watch began just now.
    pub(super) fn watch_only(&self, directories: &[PathBuf]) -> Vec<PathBuf> {
        let wanted: HashSet<PathBuf> = directories.iter().cloned().collect();
        let (mut watcher, mut unwatchable) = (self.watcher.lock(), self.unwatchable.lock());
        // Ask each time, because a directory that was deleted and made again has lost its watch.
        let watched = watcher.watched_paths().unwrap_or_default();
        let watched: HashSet<PathBuf> = watched.into_iter().map(|watched| watched.path).collect();
        for gone in watched.difference(&wanted) {
            let _ = watcher.unwatch(gone);
        }
        unwatchable.retain(|path| wanted.contains(path));
        let mut added = Vec::new();
        for path in wanted.difference(&watched) {
            match watcher.watch(path, RecursiveMode::NonRecursive) {
                Ok(()) => added.push(path.clone()),
                Err(error) if unwatchable.insert(path.clone()) => tracing::warn!(
                    "{} is only rescanned now and then, since it cannot be watched: {error}",
                    path.display()
                ),
                Err(_) => {}
            }
        }
        added
    }

    /// Calls `load` until one run overlaps no write. `load` is given the files whose previous
    /// content it must keep. A run that finds nothing new cannot have read half of a file.
    pub(super) fn load_complete<T>(
        &self,
        mut load: impl FnMut(&HashSet<PathBuf>) -> (Loaded, T),
        is_new: impl Fn(&Loaded) -> bool,
        lifts_policy: impl Fn(&Loaded) -> bool,
    ) -> (Loaded, T) {
        let (mut unfinished, mut awaited, mut rereads) = (HashSet::new(), HashSet::new(), 0);
        let mut delays = 0;
        loop {
            let mut activity = self.activity.lock();
            activity.open.retain(|_, last_write| last_write.elapsed() < ABANDONED_AFTER);
            unfinished.extend(activity.open.keys().cloned());
            (activity.written, activity.rearranged) = Default::default();
            drop(activity);

            let outcome = load(&unfinished);
            let mut added = self.watch_only(&outcome.0.watch);
            added.retain(|directory| awaited.insert(directory.clone()));
            if !added.is_empty() {
                // The whole reload waits, so that a switch to a new release is still one swap.
                std::thread::sleep(NEW_DIRECTORY_DELAY);
                unfinished.clear();
                // One more reload follows, so that this wait does not count as the cost of a rescan.
                self.changed.notify_one();
                continue;
            }
            if !is_new(&outcome.0) {
                return outcome;
            }
            let may_delay = delays == 0 || (!unfinished.is_empty() && delays <= MAX_REREADS);
            if may_delay && lifts_policy(&outcome.0) {
                std::thread::sleep(LIFTED_POLICY_DELAY);
                unfinished.clear();
                delays += 1;
                continue;
            }
            rereads += 1;
            std::thread::sleep(EVENT_LAG);
            let (activity, before) = (self.activity.lock(), unfinished.len());
            // A file that no longer exists was a writer's temporary file.
            unfinished.extend(activity.written.iter().filter(|path| path.exists()).cloned());
            if unfinished.len() == before && !(activity.rearranged && rereads <= MAX_REREADS) {
                return outcome;
            }
        }
    }
}
