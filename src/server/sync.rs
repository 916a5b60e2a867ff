//! Checks in the background whether each MCP upstream has drifted from its lock file. A check uses
//! its own connection, and never delays or fails a call.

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

/// Limits concurrent checks, so that start-up does not launch every upstream's child process at
/// once.
const AT_ONCE: usize = 8;

pub(super) struct Syncs {
    engine: Engine,
    checks: Mutex<HashMap<Key, Check>>,
    /// Allows each admin one check at a time, because a check bypasses the upstream's own limits.
    turns: Turns,
}

/// An upstream that authenticates each user may offer different tools to each tenant. The result of
/// an admin's check on such an upstream is therefore stored for that admin's tenant only.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    upstream: String,
    tenant: Option<String>,
}

/// The latest check of one upstream.
struct Check {
    /// The upstream as it was configured then. The check is void once that configuration changes.
    of: Arc<Upstream>,
    time: Timestamp,
    listed: Result<Lock, String>,
    /// The drift from one catalog. After a reload it is recomputed from `listed`, with no request.
    judged: Option<(Weak<Catalog>, Drift)>,
}

/// An upstream's drift, as `/status` and the console show it.
#[derive(Debug, Serialize)]
pub(super) struct SyncStatus {
    state: State,
    /// The time of the latest check.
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

    /// Checks each upstream that needs no user, now and whenever it is added or changed. This never
    /// returns. Dropping the future cancels the running checks.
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
                        // This fails only if a reload has removed the upstream in the meantime.
                        let _ = syncs.recheck(&name, None).await;
                    });
                }
            }
            before = catalog;
            let _ = reloads.changed().await;
            while tasks.try_join_next().is_some() {}
        }
    }

    /// Checks one upstream now, as `caller` if it needs a user, and returns its new status.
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

    /// Returns the upstream's status, from the latest check that this admin may see.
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
