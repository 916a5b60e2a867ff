//! Holds each live MCP upstream against its lock file, in the background. A check has a connection
//! of its own, and no call waits for one or is refused because of one.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::turns::Turns;
use crate::caller::Caller;
use crate::catalog::{Catalog, Drift, Lock, Upstream};
use crate::engine::Engine;
use crate::error::{Error, ErrorCode};

/// A start with many upstreams must not run all their programs at once.
const AT_ONCE: usize = 8;

pub(super) struct Syncs {
    engine: Engine,
    checks: Mutex<HashMap<Key, Check>>,
    /// Each check opens a connection or starts a program, past the upstream's own limits.
    turns: Turns,
}

/// An upstream that is reached as a user may offer each tenant other tools, or refuse one of them.
/// So what an admin's check finds there is kept for their tenant alone.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    upstream: String,
    tenant: Option<String>,
}

/// The last look at one upstream.
struct Check {
    /// A check says nothing of an upstream that has changed since.
    of: Arc<Upstream>,
    time: Timestamp,
    listed: Result<Lock, String>,
    /// Manifests and lock files change too, which needs no new look at the upstream.
    judged: Option<(Weak<Catalog>, Drift)>,
}

/// How one upstream stands.
#[derive(Debug, Serialize)]
pub(super) struct SyncStatus {
    state: State,
    /// Of the last check.
    time: Option<String>,
    reason: Option<String>,
    #[serde(flatten)]
    drift: Drift,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    /// Nothing that has changed breaks a declared tool.
    Synced,
    Drifted,
    Failed,
    Never,
}

impl Syncs {
    pub(super) fn new(engine: Engine) -> Arc<Self> {
        Arc::new(Self { engine, checks: Mutex::default(), turns: Turns::default() })
    }

    /// Checks each upstream that needs no user, now and whenever it is added or changed. It never
    /// ends; dropping it ends the checks under way.
    pub(super) async fn follow(self: &Arc<Self>) {
        let (mut reloads, turns) = (self.engine.reloads(), Arc::new(Semaphore::new(AT_ONCE)));
        let (mut tasks, mut before) = (JoinSet::new(), Arc::new(Catalog::default()));
        loop {
            let catalog = self.engine.catalog();
            self.checks
                .lock()
                .retain(|key, check| catalog.upstreams.get(&key.upstream) == Some(&check.of));
            let is_new = |name: &String| before.upstreams.get(name) != catalog.upstreams.get(name);
            for name in catalog.locks.keys().filter(|name| is_new(name)) {
                if !self.engine.needs_caller(name) {
                    let (syncs, turns, name) = (self.clone(), turns.clone(), name.clone());
                    tasks.spawn(async move {
                        let _turn = turns.acquire().await;
                        // It fails only where the upstream has gone in the meantime.
                        let _ = syncs.recheck(&name, None).await;
                    });
                }
            }
            before = catalog;
            let _ = reloads.changed().await;
            while tasks.try_join_next().is_some() {}
        }
    }

    /// Checks one upstream now, as `caller` where it needs a user, and says how it then stands.
    pub(super) async fn recheck(
        &self,
        name: &str,
        caller: Option<&Caller>,
    ) -> Result<SyncStatus, Error> {
        let _turn = match caller {
            Some(caller) => Some(self.turns.wait(caller.id()).await),
            None => None,
        };
        let caller = caller.filter(|_| self.engine.needs_caller(name));
        let catalog = self.engine.catalog();
        let Some(of) =
            catalog.upstreams.get(name).filter(|_| catalog.locks.contains_key(name)).cloned()
        else {
            return Err(Error::new(
                ErrorCode::InvalidArguments,
                "no MCP upstream of this name is live",
            ));
        };
        let listed =
            self.engine.list_upstream(name, caller).await.map_err(|failure| failure.to_string());
        if self.engine.catalog().upstreams.get(name) == Some(&of) {
            self.checks.lock().insert(
                self.key(name, caller),
                Check { of, time: Timestamp::now(), listed, judged: None },
            );
        }
        let status = self.status_for(name, caller);
        if let (State::Drifted | State::Failed, Some(reason)) = (status.state, &status.reason) {
            tracing::warn!(upstream = name, state = ?status.state, reason, "checked the upstream's tools");
        }
        Ok(status)
    }

    fn key(&self, name: &str, caller: Option<&Caller>) -> Key {
        let tenant = caller.filter(|_| self.engine.needs_caller(name)).map(Caller::tenant);
        Key { upstream: name.to_owned(), tenant: tenant.map(str::to_owned) }
    }

    /// How the upstream stands, as far as this admin may know.
    pub(super) fn status_for(&self, name: &str, admin: Option<&Caller>) -> SyncStatus {
        let key = self.key(name, admin);
        let (catalog, mut checks) = (self.engine.catalog(), self.checks.lock());
        let file = catalog.locks.get(name);
        let Some(check) =
            checks.get_mut(&key).filter(|check| catalog.upstreams.get(name) == Some(&check.of))
        else {
            let reason = match file {
                None => "a REST upstream has no list of tools",
                Some(_) if self.engine.needs_caller(name) => {
                    "it is reached as a user, so it is checked only on request"
                }
                Some(_) => "the first check is under way",
            };
            return SyncStatus {
                state: State::Never,
                time: None,
                reason: Some(reason.into()),
                drift: Drift::default(),
            };
        };
        let (state, reason, drift) = match &check.listed {
            Err(reason) => (State::Failed, Some(reason.clone()), Drift::default()),
            Ok(lock) => {
                check.judged.take_if(|(by, _)| by.as_ptr() != Arc::as_ptr(&catalog));
                let judge = || (Arc::downgrade(&catalog), Drift::of(&catalog, lock));
                let drift = check.judged.get_or_insert_with(judge).1.clone();
                let (state, reason) =
                    match (drift.breaking.as_slice(), file.and_then(|file| file.problem())) {
                        ([first, rest @ ..], _) => {
                            let more = if rest.is_empty() {
                                String::new()
                            } else {
                                format!(", and {} more", rest.len())
                            };
                            (
                                State::Drifted,
                                Some(format!("{}: {}{more}", first.tool, first.reason)),
                            )
                        }
                        ([], Some(problem)) => (State::Failed, Some(problem.to_string())),
                        ([], None) if file.is_some_and(|file| file.lock().is_some()) => {
                            (State::Synced, None)
                        }
                        ([], None) => (
                            State::Synced,
                            Some("its tools fit, though it has no lock file".into()),
                        ),
                    };
                (state, reason, drift)
            }
        };
        SyncStatus { state, time: Some(format!("{:.3}", check.time)), reason, drift }
    }
}
