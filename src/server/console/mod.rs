//! The console: a page that holds no data, and the routes that give an admin that data.
//!
//! No route hands over a compiled upstream or target. Each names the members that it shows, so a
//! URL, a header or a variable's value has no way out. JSON that users wrote travels as text, since
//! a browser would round its numbers.

mod activity;
mod form;
mod overview;
mod page;
mod series;
mod tools;
mod trial;
mod workbench;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use http::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::admin::Admin;
use super::reply;
use crate::error::{Error, ErrorCode};
pub(crate) use activity::Activity;

pub(super) fn routes() -> Router<Arc<Admin>> {
    let api = Router::new()
        .route("/overview", get(overview::show))
        .route("/sync", post(overview::sync))
        .route("/activity", get(activity::show))
        .route("/tools", get(tools::list))
        .route("/tool", get(tools::show))
        .route("/try", post(trial::run))
        .route("/schemas", get(workbench::schemas))
        .route("/sample", get(workbench::sample))
        .route("/project", post(workbench::project));
    page::routes().nest("/console/api", api).layer(map_response(page::confine))
}

/// Names travel in the query, where any text is safe: a browser would resolve `..` in a path.
fn query<T: DeserializeOwned>(request: &Request) -> Result<T, Error> {
    axum::extract::Query::try_from_uri(request.uri())
        .map(|query| query.0)
        .map_err(|cause| Error::new(ErrorCode::InvalidArguments, cause.body_text()))
}

fn json(value: &impl Serialize) -> Response {
    reply::json(StatusCode::OK, serde_json::to_vec(value).expect("plain data always serializes"))
}

/// With thousands of tools or a large sample, an answer takes long enough to hold up calls.
async fn off_thread(
    work: impl FnOnce() -> Result<Response, Error> + Send + 'static,
) -> Result<Response, Error> {
    let failed = |_| Error::new(ErrorCode::Internal, "the console could not make its answer");
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

fn timestamp(time: std::time::SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
