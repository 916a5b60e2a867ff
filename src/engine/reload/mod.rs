//! Reloads the manifests: reads and compiles the folder, compares the result with the live catalog,
//! and swaps it in. Start-up is the first reload.

mod changes;
mod sensitive;
mod truncation;
mod watcher;

use std::collections::{BTreeSet, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{sleep, timeout};

pub use self::changes::{ChangedItem, Changes, ItemKind};
use self::sensitive::SensitiveBaseline;
use self::truncation::{ReportedTruncations, Truncations};
use self::watcher::FolderWatcher;
use super::{Core, Engine};
use crate::catalog::{Catalog, Code, Loaded, Loader, VersionSelector};
use crate::manifest::{Diagnostic, LoadError};
use crate::suggest::first_few;

/// An editor's save causes several events. The folder is read this long after the first.
const DEBOUNCE: Duration = Duration::from_millis(25);
/// The folder is also read on a timer, because network and container mounts send no events.
const MIN_RESCAN_INTERVAL: Duration = Duration::from_secs(2);
const MAX_RESCAN_INTERVAL: Duration = Duration::from_secs(30);
/// The interval is this many times what a rescan takes, so rescans use about 1% of a core.
const RESCAN_FACTOR: u32 = 100;

pub(super) struct Reloader {
    /// A reload holds this lock throughout, so that reloads run one at a time.
    state: Mutex<State>,
    pub(super) history: Mutex<ReloadHistory>,
    /// The task that [`Engine::watch`] starts owns the watcher, so a shutdown closes it.
    watcher: Mutex<Weak<FolderWatcher>>,
    swapped: Sender<()>,
}

struct State {
    loader: Loader,
    /// `None` until the first catalog is live.
    serving: Option<Serving>,
    /// The revision and the diagnostics of the last load, whether or not it went live.
    seen: Option<(String, Vec<Diagnostic>)>,
}

struct Serving {
    /// The version of each file that is live.
    live: Loaded,
    /// What the sensitive tools and upstreams did in the first catalog.
    sensitive: SensitiveBaseline,
    truncated: ReportedTruncations,
}

#[derive(Default)]
pub(super) struct ReloadHistory {
    pub(super) applied: u64,
    pub(super) rejected: u64,
    pub(super) errors: Vec<Diagnostic>,
    pub(super) held: Vec<PathBuf>,
    /// The tools that reloads have removed since the last one that had no error.
    pub(super) withdrawn: BTreeSet<String>,
    /// The directories that the last load read.
    directories: Vec<PathBuf>,
}

/// What a reload did, and what it could not do.
struct ReloadResult {
    /// `None` if the live catalog was not replaced.
    changes: Option<Changes>,
    held: Vec<PathBuf>,
    errors: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq)]
enum Trigger {
    /// An event in the folder, or a periodic rescan.
    Watcher,
    /// SIGHUP, or the embedder.
    Request,
}

impl Reloader {
    pub(super) fn new(loader: Loader) -> Self {
        Self {
            state: Mutex::new(State { loader, serving: None, seen: None }),
            history: Mutex::default(),
            watcher: Mutex::default(),
            swapped: Sender::new(()),
        }
    }

    /// Reads the folder, and also returns whether it differs from the last read.
    fn load(&self, state: &mut State) -> (Loaded, bool) {
        let is_new = |loaded: &Loaded| {
            state.seen.as_ref().is_none_or(|(revision, diagnostics)| {
                *revision != loaded.catalog.revision || *diagnostics != loaded.diagnostics
            })
        };
        let lifts_policy = |loaded: &Loaded| {
            let saved = HashSet::<_>::from_iter(loaded.catalog.policies.iter().map(|it| &it.name));
            let mut live = state.serving.iter().flat_map(|it| &it.live.catalog.policies);
            live.any(|it| !saved.contains(&it.name))
        };
        let load = |open: &HashSet<PathBuf>| {
            let mut loader = state.loader.clone();
            (loader.load(open), loader)
        };
        let watcher = self.watcher.lock().upgrade();
        let (loaded, loader) = match watcher {
            Some(watcher) => watcher.load_complete(load, is_new, lifts_policy),
            None => load(&HashSet::new()),
        };
        let is_new = is_new(&loaded);
        state.loader = loader;
        state.seen = Some((loaded.catalog.revision.clone(), loaded.diagnostics.clone()));
        self.history.lock().directories.clone_from(&loaded.watch);
        (loaded, is_new)
    }

    /// Stores a reload's result for the status, and logs it unless it repeats the last one.
    fn record(
        &self,
        outcome: ReloadResult,
        is_new: bool,
        revision: &str,
    ) -> Result<Changes, LoadError> {
        let ReloadResult { changes, held, errors } = outcome;
        let mut history = self.history.lock();
        let is_applied = changes.is_some() || is_new && errors.is_empty();
        let is_rejected = !errors.is_empty() && (is_new || errors != history.errors);
        history.applied += u64::from(is_applied);
        history.rejected += u64::from(is_rejected);
        history.errors.clone_from(&errors);
        history.held.clone_from(&held);
        let changes = changes.unwrap_or_default();
        match errors.is_empty() {
            true => history.withdrawn.clear(),
            false => changes.track_removed_tools(&mut history.withdrawn),
        }
        drop(history);

        if is_applied {
            tracing::info!(revision, "reloaded the manifests: {changes}");
        }
        if errors.is_empty() {
            return Ok(changes);
        }
        let error = LoadError::new(errors);
        if is_rejected {
            let files: Vec<_> = held.iter().map(|file| file.display()).collect();
            match files.is_empty() {
                true => tracing::error!("{error}"),
                false => tracing::error!(
                    "held back {}, since {error}",
                    first_few(&files, changes::NAMES_LOGGED)
                ),
            }
        }
        Err(error)
    }

    /// Stores a panic as a reload error, which makes the next reload check the whole folder again.
    fn record_panic(&self) -> LoadError {
        let message = "a reload failed inside toolgate, so the latest change may not be live";
        let error = Diagnostic::new(Code::Unreadable, Path::new(""), 1, message, "report this bug");
        let mut history = self.history.lock();
        history.rejected += 1;
        history.errors = vec![error.clone()];
        drop(history);
        // The log subscriber may be what panicked.
        let _ = catch_unwind(|| tracing::error!("{message}"));
        LoadError::new(vec![error])
    }
}

impl Engine {
    /// Reads the folder again, and makes every change live in one swap. A file with an error keeps
    /// its last good version, without any rights that the new version revokes. The other files'
    /// changes are then live although this returns an error, and
    /// [`Status::held_files`](crate::Status::held_files) names the files that are not.
    ///
    /// On an engine that [watches](Self::watch) its folder, this also accepts each file that has been
    /// reported as `truncated-file`. On any other it does not, since it may be called on a timer.
    pub async fn reload(&self) -> Result<Changes, LoadError> {
        self.reload_on(Trigger::Request).await
    }

    async fn reload_on(&self, trigger: Trigger) -> Result<Changes, LoadError> {
        let core = self.0.clone();
        let reload = move || {
            catch_unwind(AssertUnwindSafe(|| core.reload(trigger)))
                .unwrap_or_else(|_| Err(core.reloader.record_panic()))
        };
        // The task fails only when the runtime is shutting down.
        tokio::task::spawn_blocking(reload).await.unwrap_or_else(|_| Ok(Changes::default()))
    }

    /// Reloads whenever a manifest is saved, until the engine is shut down or dropped.
    pub fn watch(&self) -> std::io::Result<()> {
        let reloader = &self.0.reloader;
        let mut current = reloader.watcher.lock();
        if current.strong_count() > 0 {
            return Ok(());
        }
        let watcher = Arc::new(FolderWatcher::new().map_err(std::io::Error::other)?);
        let directories = reloader.history.lock().directories.clone();
        watcher.watch_only(&directories);
        // The folder may have changed between the last load and the first watch.
        watcher.changed.notify_one();
        *current = Arc::downgrade(&watcher);
        let core = Arc::downgrade(&self.0);
        let start = move || reload_on_changes(core.clone(), watcher.clone());
        self.0.shared.background.supervise("watches the manifests", start);
        Ok(())
    }

    /// Returns a channel that is notified each time that a new catalog goes live.
    pub fn reloads(&self) -> Receiver<()> {
        self.0.reloader.swapped.subscribe()
    }
}

async fn reload_on_changes(core: Weak<Core>, watcher: Arc<FolderWatcher>) {
    let mut interval = MIN_RESCAN_INTERVAL;
    loop {
        if timeout(interval, watcher.changed.notified()).await.is_ok() {
            sleep(DEBOUNCE).await;
        }
        let Some(engine) = core.upgrade().map(Engine) else { return };
        let (began, reloads) = (Instant::now(), engine.reloads());
        // The reload logs its own outcome, even if it panics.
        let _ = engine.reload_on(Trigger::Watcher).await;
        if reloads.has_changed().is_ok_and(|has_changed| !has_changed) {
            interval =
                (began.elapsed() * RESCAN_FACTOR).clamp(MIN_RESCAN_INTERVAL, MAX_RESCAN_INTERVAL);
        }
    }
}

impl Core {
    fn reload(&self, trigger: Trigger) -> Result<Changes, LoadError> {
        let reloader = &self.reloader;
        let state = &mut *reloader.state.lock();
        let (saved, is_new) = reloader.load(state);
        // Check a held file again every time, since a restored key file or a second save can
        // release it.
        if !is_new && reloader.history.lock().errors.is_empty() {
            return Ok(Changes::default());
        }
        let outcome = match &mut state.serving {
            Some(serving) => {
                let accepts_truncation =
                    trigger == Trigger::Request && reloader.watcher.lock().strong_count() > 0;
                let outcome = self.apply(&state.loader, &saved, serving, accepts_truncation);
                reloader.record(outcome, is_new, &serving.live.catalog.revision)
            }
            None => saved.clone().checked().and_then(|live| {
                let changes = self.swap(&live.catalog)?;
                let (sensitive, truncated) =
                    (SensitiveBaseline::of(&live.catalog), ReportedTruncations::default());
                state.serving = Some(Serving { live, sensitive, truncated });
                Ok(changes.unwrap_or_default())
            }),
        };
        // Log only weak secrets, which depend on the deployment. `validate` reports other warnings.
        let is_weak = |found: &&Diagnostic| is_new && found.code() == Code::WeakSecret;
        saved.diagnostics.iter().filter(is_weak).for_each(|weak| tracing::warn!("{weak}"));
        outcome
    }

    /// Makes every saved file live that can be, and holds the others back.
    fn apply(
        &self,
        loader: &Loader,
        saved: &Loaded,
        serving: &mut Serving,
        accepts_truncation: bool,
    ) -> ReloadResult {
        let Serving { live, sensitive, truncated } = &*serving;
        let truncations = Truncations::find(loader, saved, live, truncated, accepts_truncation);
        let mut selection = VersionSelector::new(loader, saved, live);
        let swapped = loop {
            let next = selection.resolve(|catalog, is_changing| {
                let mut errors = truncations.violations(catalog, is_changing);
                errors.extend(sensitive.violations(catalog, &live.catalog, is_changing));
                errors
            });
            match self.swap(&next.catalog) {
                Ok(changes) => break Ok((next, changes)),
                Err(error) if selection.refuse(error.diagnostics()) => {}
                Err(error) => break Err(error),
            }
        };
        let (held, errors) = selection.finish();
        let mut outcome = ReloadResult { changes: None, held, errors };
        serving.truncated = ReportedTruncations::among(&outcome.errors, loader, saved);
        match swapped {
            Ok((next, changes)) => (serving.live, outcome.changes) = (next, changes),
            Err(error) => outcome.errors.extend_from_slice(error.diagnostics()),
        }
        outcome
    }

    /// Makes a catalog live. Returns `None` if it is live already.
    fn swap(&self, catalog: &Catalog) -> Result<Option<Changes>, LoadError> {
        let last = self.snapshot.load_full();
        let changes = Changes::between(&last.catalog, catalog);
        if catalog.revision == last.catalog.revision && changes == Changes::default() {
            return Ok(None);
        }
        let next = Arc::new(self.next_snapshot(&last, catalog.clone())?);
        self.snapshot.store(next.clone());
        self.reloader.swapped.send_replace(());
        last.drain(&next);
        Ok(Some(changes))
    }
}
