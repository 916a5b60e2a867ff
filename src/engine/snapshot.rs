//! A catalog together with the clients and limiters that serve it. A reload builds a new snapshot.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use foldhash::HashMap;

use super::Core;
use super::cache::ResultCache;
use super::large_projection::ProjectionTimes;
use super::limits::rate_limit::RateLimiter;
use super::upstream_state::{UpstreamState, UpstreamStates};
use crate::caller::Caller;
use crate::catalog::{Catalog, Code, SessionMode, Upstream};
use crate::credential::Principal;
use crate::error::Error;
use crate::identity::{LookupStore, ProfileCache, Verifier};
use crate::manifest::LoadError;
use crate::profile::Profile;
use crate::search::Index;
use crate::upstream::UpstreamClient;

pub(super) struct Snapshot {
    pub(super) catalog: Arc<Catalog>,
    pub(super) since: SystemTime,
    /// Every upstream of the catalog has an entry here.
    pub(super) upstreams: HashMap<String, UpstreamStates>,
    pub(super) verifier: Option<Arc<Verifier>>,
    pub(super) profiles: Option<Arc<ProfileCache>>,
    pub(super) tool_limits: HashMap<String, Arc<RateLimiter>>,
    /// `None` if no tool has `cache`.
    pub(super) results: Option<ResultCache>,
    pub(super) projection_times: ProjectionTimes,
    /// The first search builds it, so that a load does not pay for it.
    pub(super) search_index: OnceLock<Index>,
}

impl Snapshot {
    pub(super) fn empty() -> Self {
        Self {
            catalog: Arc::default(),
            since: SystemTime::now(),
            upstreams: HashMap::default(),
            verifier: None,
            profiles: None,
            tool_limits: HashMap::default(),
            results: None,
            projection_times: ProjectionTimes::default(),
            search_index: OnceLock::new(),
        }
    }

    /// Closes the sessions of upstreams that `next` has changed or removed, each after its last
    /// call. Waiting for `Drop` would not do, since a slow call to any upstream keeps the snapshot
    /// alive.
    pub(super) fn drain(&self, next: &Self) {
        for (name, upstream) in &self.upstreams {
            upstream.replaced_in(next.upstreams.get(name)).for_each(|state| state.client.clear());
        }
    }

    /// The client of each upstream, and of each tenant that one lists.
    pub(super) fn clients(&self) -> impl Iterator<Item = &UpstreamClient> {
        self.upstreams.values().flat_map(UpstreamStates::all).map(|state| &state.client)
    }

    /// Asks the profile store only if the tool or its token needs a profile, so that an outage of
    /// the store affects no other tool. A minted token is replaced when the profile changes.
    /// With no `scope`, the upstream's own is used.
    pub(super) async fn principal(
        &self,
        caller: &Caller,
        upstream: &UpstreamState,
        scope: Option<Arc<str>>,
        needs_profile: bool,
    ) -> Result<Principal, Error> {
        let needs_profile = needs_profile || upstream.client.credentials().mints_per_user();
        let profile = self.profile(caller, needs_profile).await?;
        let scope = scope.or_else(|| upstream.client.spec().scope());
        let grant = upstream.client.credentials().grant(caller, scope);
        Ok(Principal { caller: caller.clone(), profile, grant })
    }

    pub(super) async fn profile(&self, caller: &Caller, is_needed: bool) -> Result<Profile, Error> {
        match &self.profiles {
            Some(store) if is_needed => Box::pin(store.get(caller)).await,
            _ => Ok(caller.profile().clone()),
        }
    }

    /// Drops every user's tokens, sessions, profile and results.
    pub(super) fn forget_everyone(&self) {
        self.clients().for_each(UpstreamClient::clear);
        self.profiles.iter().for_each(|profiles| profiles.forget_all());
        self.verifier.iter().for_each(|verifier| verifier.forget_all());
        self.results.iter().for_each(ResultCache::forget_all);
    }

    pub(super) fn sweep_upstreams(&self) {
        self.clients().for_each(UpstreamClient::sweep);
    }

    pub(super) fn sweep_limits(&self) {
        let of_upstreams = self.upstreams.values().filter_map(|upstream| upstream.limits.as_ref());
        of_upstreams.chain(self.tool_limits.values()).for_each(|limits| limits.sweep());
    }

    pub(super) fn sweep_results(&self) {
        self.results.iter().for_each(ResultCache::sweep);
    }
}

impl Core {
    /// Builds the successor of `last`, reusing the state of everything that has not changed.
    pub(super) fn next_snapshot(
        &self,
        last: &Snapshot,
        catalog: Catalog,
    ) -> Result<Snapshot, LoadError> {
        self.refuse_shared_sessions(&catalog)?;
        let upstreams = catalog.upstreams.iter().map(|(name, spec)| {
            let new_client = |spec: &Arc<Upstream>| self.new_client(spec);
            (name.clone(), UpstreamStates::renew(last.upstreams.get(name), spec, new_client))
        });
        let tool_limits = catalog.tools.iter().filter_map(|tool| {
            let previous = last.tool_limits.get(&tool.name);
            Some((
                tool.name.clone(),
                RateLimiter::renew(previous, tool.rate_limit, "tool", &tool.name)?,
            ))
        });
        let clients = &self.shared.clients;
        let (verifier, lookup) = match &catalog.identity {
            None => (None, None),
            same if *same == last.catalog.identity => {
                (last.verifier.clone(), last.profiles.clone())
            }
            Some(identity) => (
                Verifier::of(&catalog, clients)?.map(Arc::new),
                LookupStore::new(identity.clone(), clients)
                    .map(|store| Arc::new(ProfileCache::new(Arc::new(store)))),
            ),
        };
        Ok(Snapshot {
            since: SystemTime::now(),
            upstreams: upstreams.collect(),
            verifier,
            profiles: self.profiles.clone().or(lookup),
            tool_limits: tool_limits.collect(),
            results: ResultCache::of(&catalog, self.cache_size),
            projection_times: ProjectionTimes::default(),
            search_index: OnceLock::new(),
            catalog: Arc::new(catalog),
        })
    }

    pub(super) fn new_client(&self, spec: &Arc<Upstream>) -> UpstreamClient {
        UpstreamClient::new(spec.clone(), &self.shared, self.token_sources.get(&spec.name).cloned())
    }

    /// Refuses `session: shared` on an upstream that has a token source. Each user then has their own
    /// token, and a shared session would run everyone's calls as the user who opened it.
    fn refuse_shared_sessions(&self, catalog: &Catalog) -> Result<(), LoadError> {
        let shared = catalog.upstreams.values().filter(|upstream| {
            self.token_sources.contains_key(&upstream.name)
                && upstream.routes().any(|(_, it)| it.session.mode == SessionMode::Shared)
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
}
