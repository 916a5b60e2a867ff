//! What all clones of an engine share, and what outlasts each catalog.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Semaphore;

use super::flights::Flights;
use super::limits::gate::Gate;
use super::limits::rate;
use super::live::Live;
use super::reload::Reloader;
use super::{AuditSink, Outbox};
use crate::caller::UserId;
use crate::credential::TokenSource;
use crate::error::{Error, ErrorCode};
use crate::identity::Profiles;
use crate::upstream::Services;

pub(super) struct Core {
    pub(super) live: ArcSwap<Live>,
    pub(super) reloader: Reloader,
    pub(super) flights: Flights,
    pub(super) services: Services,
    pub(super) audit: Vec<Arc<dyn AuditSink>>,
    /// The embedder's, which stands in for the Identity manifest's lookup.
    pub(super) profiles: Option<Arc<Profiles>>,
    pub(super) token_sources: HashMap<String, Arc<dyn TokenSource>>,
    /// Turns at work on a large request or answer, off the async threads.
    pub(super) heavy_work: Arc<Semaphore>,
    /// Keeps one user's backlog of such work from standing before everybody else's.
    pub(super) heavy_work_by_user: Gate,
    pub(super) outbox: Outbox,
    #[cfg(feature = "redis")]
    pub(super) replicas: Option<Arc<super::replicas::Replicas>>,
    #[cfg(feature = "otel")]
    pub(super) tracer: Option<opentelemetry::global::BoxedTracer>,
}

impl Core {
    /// The turn goes with the work, which runs on even if its call is dropped.
    pub(super) async fn aside<T: Send + 'static>(
        &self,
        user: &UserId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let mut seat = self.heavy_work_by_user.join(user)?;
        seat.wait().await;
        let turn = self.heavy_work.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await;
        done.map_err(|_| {
            Error::new(ErrorCode::Internal, "a large request or answer could not be processed")
        })
    }

    /// Counts a call against its rate limits: the shared ones while Redis answers, else our own.
    pub(super) async fn charge(&self, charges: &[rate::Charge<'_>]) -> Result<(), Error> {
        let locally = || rate::take(charges);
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
