//! A catalog together with the state that serves it. A reload builds the next one from the last,
//! keeping whatever has not changed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::Core;
use super::limits::breaker::Breaker;
use super::limits::gate::Gate;
use super::limits::rate::{self, Charge, Limits};
use crate::caller::{Caller, UserId};
use crate::catalog::{Catalog, Code, SessionMode, Tool, Upstream};
use crate::credential::Principal;
use crate::error::Error;
use crate::identity::{LookupStore, Profiles, Verifier};
use crate::manifest::LoadError;
use crate::upstream::Pool;

pub(super) struct Live {
    pub(super) catalog: Arc<Catalog>,
    pub(super) since: SystemTime,
    /// One for each of the catalog's upstreams.
    pub(super) lanes: HashMap<String, Arc<Lane>>,
    pub(super) verifier: Option<Arc<Verifier>>,
    pub(super) profiles: Option<Arc<Profiles>>,
    tool_limits: HashMap<String, Arc<Limits>>,
}

/// All that is kept for one upstream. A changed upstream gets a new one; the old one drains with the
/// calls that hold it, and closes its sessions when the last has gone.
pub(super) struct Lane {
    pub(super) pool: Pool,
    pub(super) gate: Gate,
    pub(super) breaker: Breaker,
    limits: Option<Arc<Limits>>,
}

impl Live {
    pub(super) fn empty() -> Self {
        Self {
            catalog: Arc::default(),
            since: SystemTime::now(),
            lanes: HashMap::new(),
            verifier: None,
            profiles: None,
            tool_limits: HashMap::new(),
        }
    }

    pub(super) fn succeed(&self, core: &Core, catalog: Catalog) -> Result<Self, LoadError> {
        refuse_shared_sessions(core, &catalog)?;
        let lanes = catalog.upstreams.iter().map(|(name, spec)| {
            let previous = self.lanes.get(name);
            let lane =
                previous.filter(|lane| lane.pool.spec() == spec).cloned().unwrap_or_else(|| {
                    Arc::new(Lane {
                        pool: Pool::new(
                            spec.clone(),
                            &core.services,
                            core.token_sources.get(name).cloned(),
                        ),
                        gate: Gate::new(spec.max_concurrency, most_for_users(spec)),
                        breaker: Breaker::new(name, !spec.transport.is_stdio()),
                        limits: Limits::renew(
                            previous.and_then(|lane| lane.limits.as_ref()),
                            spec.rate_limit,
                            "upstream",
                            name,
                        ),
                    })
                });
            (name.clone(), lane)
        });
        let tool_limits = catalog.tools.iter().filter_map(|tool| {
            let limits = Limits::renew(
                self.tool_limits.get(&tool.name),
                tool.rate_limit,
                "tool",
                &tool.name,
            )?;
            Some((tool.name.clone(), limits))
        });
        let clients = &core.services.clients;
        let (verifier, lookup) = match &catalog.identity {
            None => (None, None),
            same if *same == self.catalog.identity => {
                (self.verifier.clone(), self.profiles.clone())
            }
            Some(identity) => (
                Verifier::of(&catalog, clients)?.map(Arc::new),
                LookupStore::new(identity.clone(), clients)
                    .map(|store| Arc::new(Profiles::new(Arc::new(store)))),
            ),
        };
        Ok(Self {
            since: SystemTime::now(),
            lanes: lanes.collect(),
            verifier,
            profiles: core.profiles.clone().or(lookup),
            tool_limits: tool_limits.collect(),
            catalog: Arc::new(catalog),
        })
    }

    /// Closes the sessions of upstreams that `next` has changed or removed, each as its last call ends.
    /// They cannot wait for this to be dropped: a slow call to any other upstream keeps it alive.
    pub(super) fn drain(&self, next: &Self) {
        let is_kept = |name, lane| next.lanes.get(name).is_some_and(|kept| Arc::ptr_eq(kept, lane));
        self.lanes
            .iter()
            .filter(|(name, lane)| !is_kept(*name, *lane))
            .for_each(|(_, lane)| lane.pool.clear());
    }

    /// The profile store is asked only where its answer matters, so that its failure takes down no
    /// other tool. A minted token depends on the profile: it is dropped when that changes.
    pub(super) async fn principal(
        &self,
        caller: &Caller,
        lane: &Lane,
        scope: Option<Arc<str>>,
        needs_profile: bool,
    ) -> Result<Principal, Error> {
        let profile = match &self.profiles {
            Some(store) if needs_profile || lane.pool.credentials().mints() => {
                Box::pin(store.get(caller)).await?
            }
            _ => caller.profile().clone(),
        };
        let grant = lane.pool.credentials().grant(caller, scope);
        Ok(Principal { caller: caller.clone(), profile, grant })
    }

    pub(super) fn charges<'a>(
        &'a self,
        tool: &Tool,
        lane: &'a Lane,
        user: &UserId,
    ) -> Vec<Charge<'a>> {
        rate::charges([self.tool_limits.get(&tool.name), lane.limits.as_ref()], user)
    }

    /// Drops every user's tokens, sessions and profile.
    pub(super) fn forget_everyone(&self) {
        self.lanes.values().for_each(|lane| lane.pool.clear());
        self.profiles.iter().for_each(|profiles| profiles.forget_all());
        self.verifier.iter().for_each(|verifier| verifier.forget_all());
    }

    pub(super) fn sweep_pools(&self) {
        self.lanes.values().for_each(|lane| lane.pool.sweep());
    }

    pub(super) fn sweep_limits(&self) {
        let of_upstreams = self.lanes.values().filter_map(|lane| lane.limits.as_ref());
        of_upstreams.chain(self.tool_limits.values()).for_each(|limits| limits.sweep());
    }
}

/// A token source mints for each user, and a session belongs to the user whose token opened it.
fn refuse_shared_sessions(core: &Core, catalog: &Catalog) -> Result<(), LoadError> {
    let shared = catalog.upstreams.values().filter(|upstream| {
        upstream.session.mode == SessionMode::Shared
            && core.token_sources.contains_key(&upstream.name)
    });
    let errors: Vec<_> = (shared.map(|upstream| &upstream.name))
        .map(|name| {
            catalog.upstream_origins[name].diagnostic(
                Code::SharedSession,
                format!("`{name}` has a token source, so its users cannot share one session"),
                "remove `session: shared`, or give the upstream one `bearer` token",
            )
        })
        .collect();
    if errors.is_empty() { Ok(()) } else { Err(LoadError::new(errors)) }
}

/// What users' shares are cut from. Where each call may take a session, one user must not take them all.
fn most_for_users(spec: &Upstream) -> usize {
    match spec.session.mode {
        SessionMode::Call | SessionMode::Conversation => {
            spec.max_concurrency.min(spec.session.max_sessions)
        }
        SessionMode::User | SessionMode::Shared => spec.max_concurrency,
    }
}
