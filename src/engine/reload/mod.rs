//! Load, compile, compare, swap. Start-up is the first reload.

mod changes;
mod pins;
mod watch;
mod writers;
mod writes;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch::{Receiver, Sender};

pub use self::changes::Changes;
use self::pins::Pins;
use self::writes::Writes;
use super::{Core, Engine};
use crate::catalog::{Catalog, Code, Loaded, Loader};
use crate::manifest::{Diagnostic, LoadError};

pub(super) struct Reloader {
    /// Held throughout a reload, so that they happen one at a time.
    state: Mutex<State>,
    pub(super) history: Mutex<History>,
    writes: Arc<Writes>,
    swapped: Sender<()>,
}

struct State {
    loader: Loader,
    /// Taken from the first catalog.
    pins: Option<Pins>,
    /// The revision and the findings of the last load, applied or not.
    seen: Option<(String, Vec<Diagnostic>)>,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) applied: u64,
    pub(super) rejected: u64,
    pub(super) errors: Vec<Diagnostic>,
    /// The directories that the last load read.
    directories: Vec<PathBuf>,
}

impl Reloader {
    pub(super) fn new(loader: Loader) -> Self {
        Self {
            state: Mutex::new(State { loader, pins: None, seen: None }),
            history: Mutex::default(),
            writes: Arc::default(),
            swapped: Sender::new(()),
        }
    }
}

impl Engine {
    /// Reads the folder again and swaps the result in whole. If it has an error, the last good
    /// catalog stays, less any tool that has been deleted or disabled.
    pub async fn reload(&self) -> Result<Changes, LoadError> {
        let core = self.0.clone();
        match tokio::task::spawn_blocking(move || core.reload()).await {
            Ok(outcome) => outcome,
            Err(failure) if failure.is_panic() => std::panic::resume_unwind(failure.into_panic()),
            // The runtime is going away.
            Err(_) => Ok(Changes::default()),
        }
    }

    /// Changes each time that another catalog goes live.
    pub fn reloads(&self) -> Receiver<()> {
        self.0.reloader.swapped.subscribe()
    }
}

impl Core {
    fn reload(&self) -> Result<Changes, LoadError> {
        let reloader = &self.reloader;
        let mut state = reloader.state.lock();
        let is_news = |loaded: &Loaded| {
            state.seen.as_ref().is_none_or(|(revision, diagnostics)| {
                *revision != loaded.catalog.revision || *diagnostics != loaded.diagnostics
            })
        };
        let (loader, loaded) = reloader.writes.read_whole(|held| {
            let mut loader = state.loader.clone();
            let loaded = loader.load(held);
            let mut unwatched: HashSet<&Path> = loaded.watch.iter().map(PathBuf::as_path).collect();
            for known in &reloader.history.lock().directories {
                unwatched.remove(known.as_path());
            }
            reloader.writes.look_into(&unwatched);
            (is_news(&loaded), (loader, loaded))
        });
        let is_news = is_news(&loaded);
        state.loader = loader;
        reloader.history.lock().directories.clone_from(&loaded.watch);
        if !is_news {
            let errors = reloader.history.lock().errors.clone();
            return if errors.is_empty() {
                Ok(Changes::default())
            } else {
                Err(LoadError::new(errors))
            };
        }
        state.seen = Some((loaded.catalog.revision.clone(), loaded.diagnostics.clone()));

        // The other warnings are about the manifests, and for `validate`. This one is about the deployment.
        for weak in
            loaded.diagnostics.iter().filter(|found| found.code() == Code::WeakSecret.as_str())
        {
            tracing::warn!("{weak}");
        }

        let Some(pins) = &state.pins else {
            let catalog = loaded.checked()?.catalog;
            state.pins = Some(Pins::of(&catalog));
            return self.swap(catalog);
        };
        let outcome = self.apply(&loaded, pins);
        let mut history = reloader.history.lock();
        match &outcome {
            Ok(changes) => {
                tracing::info!(
                    revision = loaded.catalog.revision,
                    "reloaded the manifests: {changes}"
                );
                history.applied += 1;
                history.errors.clear();
            }
            Err(error) => {
                tracing::error!(
                    "the last good catalog stays, less any deleted or disabled tool, since {error}"
                );
                history.rejected += 1;
                history.errors = error.diagnostics().to_vec();
            }
        }
        outcome
    }

    fn apply(&self, loaded: &Loaded, pins: &Pins) -> Result<Changes, LoadError> {
        let mut errors: Vec<_> =
            loaded.diagnostics.iter().filter(|found| found.is_error()).cloned().collect();
        errors.extend(pins.violations(&loaded.catalog));
        if errors.is_empty() {
            errors.extend(locks_everybody_out(&self.live.load().catalog, &loaded.catalog));
        }
        if errors.is_empty() {
            match self.swap(loaded.catalog.clone()) {
                Ok(changes) => return Ok(changes),
                Err(error) => errors.extend_from_slice(error.diagnostics()),
            }
        }
        let remaining = self.live.load().catalog.without_revoked(loaded);
        if let Some(Ok(changes)) = remaining.map(|catalog| self.swap(catalog)) {
            tracing::warn!("withdrew tools in spite of errors in the manifests: {changes}");
        }
        Err(LoadError::new(errors))
    }

    fn swap(&self, catalog: Catalog) -> Result<Changes, LoadError> {
        let last = self.live.load_full();
        let changes = Changes::between(&last.catalog, &catalog);
        let next = Arc::new(last.succeed(self, catalog)?);
        self.live.store(next.clone());
        last.drain(&next);
        self.reloader.swapped.send_replace(());
        Ok(changes)
    }
}

/// The service would not start on such a folder, and nobody could sign in to see why.
fn locks_everybody_out(live: &Catalog, next: &Catalog) -> Option<Diagnostic> {
    let has_issuer = |catalog: &Catalog| catalog.identity.iter().any(|it| !it.issuers.is_empty());
    let origin = next.identity_origin.as_ref().or(live.identity_origin.as_ref())?;
    (has_issuer(live) && !has_issuer(next)).then(|| {
        let message = "no issuer is left, so no caller could be verified";
        origin.diagnostic(
            Code::NoIssuer,
            message,
            "restore the Identity, or name another issuer in it",
        )
    })
}
