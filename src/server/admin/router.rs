//! The admin listener's routes.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::header::CONTENT_TYPE;

use super::{Admin, status};
use crate::server::{console, health, reply};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

impl Admin {
    pub(in crate::server) fn router(self: Arc<Self>) -> Router {
        let health = health::operations()
            .into_iter()
            .fold(Router::new(), |router, operation| router.route(operation.path, operation.route));
        Router::new()
            .route("/metrics", get(metrics))
            .route("/status", get(status::show))
            .merge(console::routes())
            .merge(health.with_state(self.service.clone()))
            .method_not_allowed_fallback(reply::wrong_method)
            .fallback(reply::unknown_route)
            .with_state(self)
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    // With thousands of tools, the text takes long enough to hold up calls.
    let text = tokio::task::spawn_blocking(move || admin.metrics.render(&admin.service.engine));
    ([(CONTENT_TYPE, OPEN_METRICS)], text.await.expect("writing text does not panic"))
}
