//! The engine: one pipeline for every call, over a catalog that can be swapped and pools that
//! outlast it. Start reading at [`pipeline`].

mod audit;
mod audit_log;
mod authorize;
mod breaker;
mod builder;
mod call;
mod flights;
mod gate;
mod inspect;
mod listing;
mod live;
mod mapping;
mod outbox;
mod pins;
mod pipeline;
mod rate;
mod reload;
#[cfg(feature = "redis")]
mod replicas;
mod retry;
#[cfg(feature = "otel")]
mod spans;
mod status;
mod trace;
mod watch;
mod writers;
mod writes;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::Semaphore;

use crate::caller::{Caller, UserId};
use crate::catalog::Catalog;
use crate::credential::TokenSource;
use crate::error::{Error, ErrorCode};
use crate::identity::{self, Profiles};
use crate::projection::Projected;
use crate::upstream::Services;

#[cfg(feature = "server")]
pub(crate) use audit::random_request_id;
pub use audit::{AuditHealth, AuditRecord, AuditSink};
pub use audit_log::AuditLog;
pub use builder::Builder;
pub use call::Call;
use flights::Flights;
pub(crate) use inspect::Unreached;
pub use listing::ToolInfo;
use live::Live;
pub(crate) use outbox::Outbox;
pub use reload::Changes;
use reload::Reloader;
pub use status::{BreakerState, Status, UpstreamStatus};
pub(crate) use trace::{Stage, Trace};

/// How long a shutdown waits for sessions and children to close.
const CLOSING_TIME: Duration = Duration::from_secs(20);

/// Runs the tools that a folder of manifests declares. Clones share everything.
#[derive(Clone)]
pub struct Engine(Arc<Core>);

struct Core {
    live: ArcSwap<Live>,
    reloader: Reloader,
    flights: Flights,
    services: Services,
    audit: Vec<Arc<dyn AuditSink>>,
    /// The embedder's, which stands in for the Identity manifest's lookup.
    profiles: Option<Arc<Profiles>>,
    token_sources: HashMap<String, Arc<dyn TokenSource>>,
    /// Turns at work on a large request or answer, off the async threads.
    heavy_work: Arc<Semaphore>,
    outbox: Outbox,
    #[cfg(feature = "redis")]
    replicas: Option<Arc<replicas::Replicas>>,
    #[cfg(feature = "otel")]
    tracer: Option<opentelemetry::global::BoxedTracer>,
}

impl Engine {
    /// Starts to build an engine over the manifests in `folder`.
    pub fn builder(folder: impl Into<std::path::PathBuf>) -> Builder {
        Builder::new(crate::catalog::Folder::Disk(folder.into()))
    }

    /// Runs one call through the pipeline. Dropping the future cancels the call upstream.
    pub async fn call(&self, caller: &Caller, call: Call<'_>) -> Result<Projected, Error> {
        pipeline::call(&self.0, caller, call, None, None).await
    }

    /// The tools that this caller may call, sorted by name.
    pub fn tools(&self, caller: &Caller) -> Vec<ToolInfo> {
        let catalog = self.catalog();
        let Ok(rights) = authorize::Rights::of(&catalog, caller) else { return Vec::new() };
        catalog
            .tools
            .iter()
            .filter(|tool| rights.permit(tool))
            .cloned()
            .map(ToolInfo::new)
            .collect()
    }

    /// Turns a login token into a caller, as the Identity manifest says, and binds it to an agent.
    /// Needs [`Builder::verify_callers`].
    pub async fn authenticate(
        &self,
        token: &str,
        agent: Option<&str>,
        agent_key: Option<&str>,
    ) -> Result<Caller, Error> {
        let live = self.0.live.load_full();
        let verifier = live.verifier.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unauthenticated, "no issuer is set up to verify callers")
        })?;
        identity::admit_agent(&live.catalog, verifier.verify(token).await?, agent, agent_key)
    }

    /// Drops a user's upstream tokens, sessions and cached profile. Calls already under way mint and
    /// store nothing more. The login token itself stays valid: revoking it is its issuer's job.
    pub async fn logout(&self, tenant: &str, user: &str) {
        self.0.logout(&UserId::new(tenant, user));
        #[cfg(feature = "redis")]
        if let Some(replicas) = &self.0.replicas {
            replicas
                .announce(replicas::Notice::Logout { tenant: tenant.into(), user: user.into() })
                .await;
        }
    }

    /// Closes the sessions that `session: conversation` upstreams hold for one chat of one user.
    pub async fn end_conversation(&self, tenant: &str, user: &str, conversation: &str) {
        self.0.end_conversation(&UserId::new(tenant, user), conversation);
        #[cfg(feature = "redis")]
        if let Some(replicas) = &self.0.replicas {
            let [tenant, user, conversation] = [tenant, user, conversation].map(str::to_owned);
            replicas
                .announce(replicas::Notice::ConversationEnded { tenant, user, conversation })
                .await;
        }
    }

    /// Refuses new calls, waits for those under way, closes every session and child, and flushes the
    /// audit sinks.
    pub async fn shutdown(&self) {
        let core = &self.0;
        core.flights.land().await;
        core.live.load().forget_everyone();
        if !core.services.background.finish(CLOSING_TIME).await {
            tracing::warn!("some upstream sessions did not close within {CLOSING_TIME:?}");
        }
        let sinks = core.audit.clone();
        let _ =
            tokio::task::spawn_blocking(move || sinks.iter().for_each(|sink| sink.flush())).await;
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.0.outbox
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.0.live.load().catalog.clone()
    }

    /// Whether the caller holds a capability, as their own or through a role. An agent's does not
    /// count: this is for what people may do, such as `toolgate.admin`.
    pub(crate) fn user_may(&self, caller: &Caller, capability: &str) -> bool {
        authorize::Rights::of(&self.catalog(), caller)
            .is_ok_and(|rights| rights.user_has(capability))
    }
}

impl Core {
    /// The turn goes with the work, which runs on even if its call is dropped.
    async fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.heavy_work.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await;
        done.map_err(|_| {
            Error::new(ErrorCode::Internal, "a large request or answer could not be processed")
        })
    }

    /// Counts a call against its rate limits: the shared ones while Redis answers, else our own.
    async fn charge(&self, charges: &[rate::Charge<'_>]) -> Result<(), Error> {
        let locally = || charges.iter().try_for_each(rate::Charge::take);
        #[cfg(feature = "redis")]
        if let Some(replicas) = self.replicas.as_ref().filter(|_| !charges.is_empty())
            && let Some(verdict) = Box::pin(replicas.charge(charges)).await
        {
            // Counted here too, so that losing Redis does not hand everybody a fresh allowance.
            return verdict.map(|()| locally().unwrap_or_default());
        }
        locally()
    }

    fn logout(&self, user: &UserId) {
        self.flights.mark_logged_out(user);
        let live = self.live.load();
        live.lanes.values().for_each(|lane| lane.pool.logout(user));
        live.profiles.iter().for_each(|profiles| profiles.forget(user));
        live.verifier.iter().for_each(|verifier| verifier.forget(user));
    }

    fn end_conversation(&self, user: &UserId, conversation: &str) {
        self.flights.mark_ended(user, conversation);
        self.live
            .load()
            .lanes
            .values()
            .for_each(|lane| lane.pool.end_conversation(user, conversation));
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("revision", &self.catalog().revision).finish_non_exhaustive()
    }
}
