//! Reloading when the folder changes.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Trigger;
use crate::engine::{Core, Engine};

/// An editor's save is several events: they are let pass before the folder is read.
const SETTLE: Duration = Duration::from_millis(25);
/// Network and container mounts change without an event.
const RESCAN: Duration = Duration::from_secs(2);
/// A large folder is read less often, so that rescans take no more than this fraction of a core.
const RESCAN_SHARE: u32 = 100;
const SLOWEST_RESCAN: Duration = Duration::from_secs(30);

impl Engine {
    /// Reloads whenever a manifest is saved, until the engine is shut down or dropped.
    pub fn watch(&self) -> io::Result<()> {
        let writes = self.0.reloader.writes.clone();
        if !writes.start() {
            return Ok(());
        }
        let changed = Arc::new(Notify::new());
        let on_event = {
            let (writes, changed) = (writes.clone(), changed.clone());
            move |event: notify::Result<notify::Event>| {
                if event.map_or(true, |event| writes.note(event)) {
                    changed.notify_one();
                }
            }
        };
        // Without the events of opening and reading, which our own loads would cause.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let watcher = RecommendedWatcher::new(on_event, config).inspect_err(|_| writes.stop());
        let mut directories =
            Directories { watcher: watcher.map_err(io::Error::other)?, failing: HashSet::new() };
        directories.follow(&self.0);
        // The folder may have changed between the last load and the first watch.
        changed.notify_one();
        let (core, directories) = (Arc::downgrade(&self.0), Arc::new(Mutex::new(directories)));
        let start = move || run(core.clone(), directories.clone(), changed.clone());
        self.0.shared.background.supervise("watches the manifests", start);
        Ok(())
    }
}

async fn run(core: Weak<Core>, directories: Arc<Mutex<Directories>>, changed: Arc<Notify>) {
    let mut rescan = RESCAN;
    loop {
        if timeout(rescan, changed.notified()).await.is_ok() {
            sleep(SETTLE).await;
        }
        let Some(engine) = core.upgrade().map(Engine) else { return };
        let (began, reloads) = (Instant::now(), engine.reloads());
        // The reload logs its own outcome, and a panic too.
        let _ = engine.reload_on(Trigger::Watcher).await;
        if reloads.has_changed().is_ok_and(|has_changed| !has_changed) {
            rescan = (began.elapsed() * RESCAN_SHARE).clamp(RESCAN, SLOWEST_RESCAN);
        }
        if directories.lock().follow(&engine.0) {
            changed.notify_one();
        }
    }
}

struct Directories {
    watcher: RecommendedWatcher,
    /// Those that could not be watched, so that each is reported once.
    failing: HashSet<PathBuf>,
}

impl Directories {
    /// Watches what the last load read, and no more. Returns whether a directory is new, since its
    /// files may have changed before its watch began.
    fn follow(&mut self, core: &Core) -> bool {
        let wanted: HashSet<PathBuf> =
            core.reloader.history.lock().directories.iter().cloned().collect();
        // Asked each time: a directory that was deleted and made again has lost its watch.
        let watched = self.watcher.watched_paths().unwrap_or_default();
        let watched: HashSet<PathBuf> = watched.into_iter().map(|watched| watched.path).collect();
        for gone in watched.difference(&wanted) {
            let _ = self.watcher.unwatch(gone);
        }
        self.failing.retain(|path| wanted.contains(path));
        let mut any_new = false;
        for path in wanted.difference(&watched) {
            match self.watcher.watch(path, RecursiveMode::NonRecursive) {
                Ok(()) => any_new = true,
                Err(error) if self.failing.insert(path.clone()) => {
                    tracing::warn!(
                        "{} is only rescanned now and then, since it cannot be watched: {error}",
                        path.display()
                    );
                }
                Err(_) => {}
            }
        }
        any_new
    }
}
