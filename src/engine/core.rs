//! The state that all clones of an engine share, and that survives a reload.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;

use super::AuditSink;
use super::in_flight::InFlightCalls;
use super::limits::rate_limit;
use super::reload::Reloader;
use super::snapshot::Snapshot;
use crate::caller::UserId;
use crate::credential::TokenSource;
use crate::error::Error;
use crate::fair_queue::FairQueue;
use crate::identity::ProfileCache;
use crate::projection::CursorKey;
use crate::quota::MemoryQuota;
use crate::upstream::SharedResources;

pub(super) struct Core {
    pub(super) snapshot: ArcSwap<Snapshot>,
    pub(super) reloader: Reloader,
    pub(super) in_flight: InFlightCalls,
    pub(super) shared: SharedResources,
    pub(super) audit: Vec<Arc<dyn AuditSink>>,
    /// The embedder's profile store, which replaces the Identity manifest's lookup.
    pub(super) profiles: Option<Arc<ProfileCache>>,
    pub(super) cache_size: usize,
    pub(super) cursor_key: CursorKey,
    pub(super) token_sources: HashMap<String, Arc<dyn TokenSource>>,
    /// Limits how many large requests or responses are processed on blocking threads at once.
    pub(super) blocking: FairQueue,
    /// The memory for what steps have found, while their calls wait for something else.
    pub(super) step_memory: MemoryQuota,
    /// This is set only if there is a console.
    #[cfg(feature = "cli")]
    pub(super) path_sampler: std::sync::OnceLock<Arc<super::path_sampler::PathSampler>>,
    #[cfg(feature = "server")]
    pub(super) backpressure: super::ResponseBackpressure,
    #[cfg(feature = "redis")]
    pub(super) replicas: Option<Arc<super::replicas::Replicas>>,
    #[cfg(feature = "otel")]
    pub(super) tracer: Option<opentelemetry::global::BoxedTracer>,
}

impl Core {
    pub(super) async fn run_blocking<T: Send + 'static>(
        &self,
        user: &UserId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.blocking.wait(user).await.run_blocking(work).await
    }

    /// Charges a call to its rate limits, in Redis if that is reachable and locally if not.
    pub(super) async fn charge(&self, charges: &[rate_limit::Charge<'_>]) -> Result<(), Error> {
        let locally = || rate_limit::charge_all(charges);
        #[cfg(feature = "redis")]
        if let Some(replicas) = self.replicas.as_ref().filter(|_| !charges.is_empty())
            && let Some(verdict) = Box::pin(replicas.charge(charges)).await
        {
            // Count locally too, so that losing Redis does not reset everybody's allowance.
            return verdict.map(|()| locally().unwrap_or_default());
        }
        locally()
    }
}

#[cfg(feature = "redis")]
impl Drop for Core {
    fn drop(&mut self) {
        self.replicas.iter().for_each(|replicas| replicas.stop.cancel());
    }
}
