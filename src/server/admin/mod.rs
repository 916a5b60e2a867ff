//! The operator's listener, and what its routes share.

mod metrics;
mod router;
mod status;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;

use super::console::Activity;
use super::intake::Visit;
use super::sync::Syncs;
use super::{ADMIN, Service};
use crate::caller::Caller;
use crate::engine::Builder;
use crate::error::Error;
use metrics::Metrics;
pub(super) use status::summary;

/// The audit sinks that the admin listener reads.
pub(crate) struct Recorders {
    pub(super) metrics: Arc<Metrics>,
    pub(super) activity: Arc<Activity>,
}

impl Recorders {
    /// With `names_callers`, the console's audit lines hold tenant and user ids.
    pub(crate) fn new(names_callers: bool) -> Self {
        Self { metrics: Arc::default(), activity: Arc::new(Activity::new(names_callers)) }
    }

    pub(crate) fn attach(&self, builder: Builder) -> Builder {
        builder.audit(self.metrics.clone()).audit(self.activity.clone())
    }
}

pub(super) struct Admin {
    pub(super) service: Arc<Service>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) activity: Arc<Activity>,
    pub(super) syncs: Arc<Syncs>,
}

impl Admin {
    /// The whole of a route that shows data: `answer` gets an admin and the request's body, and
    /// anyone else is refused.
    pub(super) async fn serve(
        &self,
        request: Request,
        answer: impl AsyncFnOnce(&Caller, &[u8]) -> Result<Response, Error>,
    ) -> Response {
        let guarded = async |caller: &Caller, body: &[u8]| {
            self.service.require(caller, ADMIN)?;
            answer(caller, body).await
        };
        Visit::serve(&self.service, request, guarded).await
    }
}
