//! The liveness and readiness probes. Neither depends on an upstream.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use futures_util::FutureExt;
use http::{Method, StatusCode};

use super::openapi::Operation;
use super::{Service, response};
use crate::engine::AuditHealth;
use crate::error::{Error, ErrorCode};

pub(super) fn operations() -> [Operation; 2] {
    [
        Operation::new(Method::GET, "/healthz", "health", async || ok())
            .about("Whether the process answers")
            .without_token()
            .gives::<String>("status"),
        Operation::new(Method::GET, "/readyz", "readiness", ready)
            .about("Whether it takes calls and can record them")
            .without_token()
            .gives::<String>("status"),
    ]
}

async fn ready(State(service): State<Arc<Service>>) -> Response {
    if service.engine.is_ready() && service.stopping.clone().now_or_never().is_none() {
        return ok();
    }
    let why = match service.engine.status().audit {
        AuditHealth::Good => "toolgate is shutting down",
        AuditHealth::Failing | AuditHealth::Full => "the audit log cannot be written",
    };
    response::error(&Error::new(ErrorCode::UpstreamUnavailable, why))
}

fn ok() -> Response {
    response::json(StatusCode::OK, r#"{"status":"ok"}"#)
}
