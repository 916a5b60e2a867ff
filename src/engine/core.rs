//! What all clones of an engine share, and what outlasts each catalog.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Semaphore;

use super::in_flight::InFlightCalls;
use super::limits::concurrency::ConcurrencyLimiter;
use super::limits::rate_limit;
use super::reload::Reloader;
use super::snapshot::Snapshot;
use super::{AuditSink, ResponseBackpressure};
use crate::caller::UserId;
use crate::credential::TokenSource;
use crate::error::{Error, ErrorCode};
use crate::identity::Profiles;
use crate::upstream::SharedResources;

pub(super) struct Core {
    pub(super) live: ArcSwap<Snapshot>,
    pub(super) reloader: Reloader,
    pub(super) in_flight: InFlightCalls,
    pub(super) shared: SharedResources,
    pub(super) audit: Vec<Arc<dyn AuditSink>>,
    /// The embedder's, which stands in for the Identity manifest's lookup.
    pub(super) profiles: Option<Arc<Profiles>>,
    pub(super) token_sources: HashMap<String, Arc<dyn TokenSource>>,
    /// Turns at work on a large request or answer, off the async threads.
    pub(super) blocking_permits: Arc<Semaphore>,
    /// Keeps one user's backlog of such work from standing before everybody else's.
    pub(super) blocking_by_user: ConcurrencyLimiter,
    pub(super) backpressure: ResponseBackpressure,
    #[cfg(feature = "redis")]
    pub(super) replicas: Option<Arc<super::replicas::Replicas>>,
    #[cfg(feature = "otel")]
    pub(super) tracer: Option<opentelemetry::global::BoxedTracer>,
}

impl Core {
    /// The turn goes with the work, which runs on even if its call is dropped.
    pub(super) async fn run_blocking<T: Send + 'static>(
        &self,
        user: &UserId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let mut permit = self.blocking_by_user.join(user)?;
        permit.wait().await;
        let turn = self.blocking_permits.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await;
        done.map_err(|_| {
            Error::new(ErrorCode::Internal, "a large request or answer could not be processed")
        })
    }

    /// Counts a call against its rate limits: the shared ones while Redis answers, else our own.
    pub(super) async fn charge(&self, charges: &[rate_limit::Charge<'_>]) -> Result<(), Error> {
        let locally = || rate_limit::take(charges);
        #[cfg(feature = "redis")]
        if let Some(replicas) = self.replicas.as_ref().filter(|_| !charges.is_empty())
            && let Some(verdict) = Box::pin(replicas.charge(charges)).await
        {
            // Counted here too, so that losing Redis does not hand everybody a fresh allowance.
            return verdict.map(|()| locally().unwrap_or_default());
        }
        locally()
    }
}
