//! The operator's listener, and what its routes share.

mod metrics;
mod router;
mod status;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;

use super::intake::Visit;
use super::sync::Syncs;
use super::{ADMIN, Service};
use crate::caller::Caller;
use crate::error::Error;
pub(crate) use metrics::Metrics;

pub(super) struct Admin {
    pub(super) service: Arc<Service>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) syncs: Arc<Syncs>,
}

impl Admin {
    /// The whole of a route that shows data: `answer` gets an admin and the request's body, and
    /// anyone else is refused.
    async fn serve(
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
