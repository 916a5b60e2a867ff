//! A catalog together with the state that serves it. A reload builds the next one from the last,
//! keeping whatever has not changed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::Core;
use super::limits::circuit_breaker::CircuitBreaker;
use super::limits::concurrency::ConcurrencyLimiter;
use super::limits::rate_limit::{self, Charge, Limits};
use crate::caller::{Caller, UserId};
use crate::catalog::{Catalog, Code, SessionMode, Tool, Upstream};
use crate::credential::Principal;
use crate::error::Error;
use crate::identity::{LookupStore, Profiles, Verifier};
use crate::manifest::LoadError;
use crate::upstream::UpstreamClient;

pub(super) struct Snapshot {
    pub(super) catalog: Arc<Catalog>,
    pub(super) since: SystemTime,
    /// One for each of the catalog's upstreams.
    pub(super) upstreams: HashMap<String, Arc<UpstreamState>>,
    pub(super) verifier: Option<Arc<Verifier>>,
    pub(super) profiles: Option<Arc<Profiles>>,
    tool_limits: HashMap<String, Arc<Limits>>,
}

/// All that is kept for one upstream. A changed upstream gets a new one; the old one drains with the
/// calls that hold it, and closes its sessions when the last has gone.
pub(super) struct UpstreamState {
    pub(super) client: UpstreamClient,
    pub(super) gate: ConcurrencyLimiter,
    pub(super) breaker: CircuitBreaker,
    limits: Option<Arc<Limits>>,
}

impl Snapshot {
    pub(super) fn empty() -> Self {
        Self {
            catalog: Arc::default(),
            since: SystemTime::now(),
            upstreams: HashMap::new(),
            verifier: None,
            profiles: None,
            tool_limits: HashMap::new(),
        }
    }

    pub(super) fn next_snapshot(&self, core: &Core, catalog: Catalog) -> Result<Self, LoadError> {
        refuse_shared_sessions(core, &catalog)?;
        let upstreams = catalog.upstreams.iter().map(|(name, spec)| {
            let previous = self.upstreams.get(name);
            let upstream_state = previous
                .filter(|upstream_state| upstream_state.client.spec() == spec)
                .cloned()
                .unwrap_or_else(|| {
                    Arc::new(UpstreamState {
                        client: UpstreamClient::new(
                            spec.clone(),
                            &core.shared,
                            core.token_sources.get(name).cloned(),
                        ),
                        gate: ConcurrencyLimiter::new(spec.max_concurrency, most_for_users(spec)),
                        breaker: CircuitBreaker::new(name, !spec.transport.is_stdio()),
                        limits: Limits::renew(
                            previous.and_then(|upstream_state| upstream_state.limits.as_ref()),
                            spec.rate_limit,
                            "upstream",
                            name,
                        ),
                    })
                });
            (name.clone(), upstream_state)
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
        let clients = &core.shared.clients;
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
            upstreams: upstreams.collect(),
            verifier,
            profiles: core.profiles.clone().or(lookup),
            tool_limits: tool_limits.collect(),
            catalog: Arc::new(catalog),
        })
    }

    /// Closes the sessions of upstreams that `next` has changed or removed, each as its last call ends.
    /// They cannot wait for this to be dropped: a slow call to any other upstream keeps it alive.
    pub(super) fn drain(&self, next: &Self) {
        let is_kept = |name, upstream_state| {
            next.upstreams.get(name).is_some_and(|kept| Arc::ptr_eq(kept, upstream_state))
        };
        self.upstreams
            .iter()
            .filter(|(name, upstream_state)| !is_kept(*name, *upstream_state))
            .for_each(|(_, upstream_state)| upstream_state.client.clear());
    }

    /// The profile store is asked only where its answer matters, so that its failure takes down no
    /// other tool. A minted token depends on the profile: it is dropped when that changes.
    pub(super) async fn principal(
        &self,
        caller: &Caller,
        upstream_state: &UpstreamState,
        scope: Option<Arc<str>>,
        needs_profile: bool,
    ) -> Result<Principal, Error> {
        let profile = match &self.profiles {
            Some(store) if needs_profile || upstream_state.client.credentials().mints() => {
                Box::pin(store.get(caller)).await?
            }
            _ => caller.profile().clone(),
        };
        let grant = upstream_state.client.credentials().grant(caller, scope);
        Ok(Principal { caller: caller.clone(), profile, grant })
    }

    pub(super) fn charges<'a>(
        &'a self,
        tool: &Tool,
        upstream_state: &'a UpstreamState,
        user: &UserId,
    ) -> Vec<Charge<'a>> {
        rate_limit::charges(
            [self.tool_limits.get(&tool.name), upstream_state.limits.as_ref()],
            user,
        )
    }

    /// Drops every user's tokens, sessions and profile.
    pub(super) fn forget_everyone(&self) {
        self.upstreams.values().for_each(|upstream_state| upstream_state.client.clear());
        self.profiles.iter().for_each(|profiles| profiles.forget_all());
        self.verifier.iter().for_each(|verifier| verifier.forget_all());
    }

    pub(super) fn sweep_upstreams(&self) {
        self.upstreams.values().for_each(|upstream_state| upstream_state.client.sweep());
    }

    pub(super) fn sweep_limits(&self) {
        let of_upstreams =
            self.upstreams.values().filter_map(|upstream_state| upstream_state.limits.as_ref());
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
