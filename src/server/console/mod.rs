//! The admin console: a static page, and the authenticated routes that supply its data.
//!
//! No route serializes a compiled upstream or target. Each lists the members that it returns, so a
//! URL, a header or a variable's value cannot leak. JSON that users wrote is sent as a string,
//! because a browser would round its numbers.

mod activity;
mod form;
mod history;
mod overview;
mod page;
mod route;
mod series;
mod tools;
mod trial;
mod workbench;

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;
use axum::routing::MethodFilter;

use super::admin::Admin;
pub(crate) use activity::Activity;
use route::{computed, for_admins};

pub(super) fn routes() -> Router<Arc<Admin>> {
    let (get, post) = (MethodFilter::GET, MethodFilter::POST);
    let api = Router::new()
        .route("/overview", computed(get, overview::show))
        .route("/sync", for_admins(post, overview::sync))
        .route("/activity", computed(get, activity::show))
        .route("/tools", computed(get, tools::list))
        .route("/tool", computed(get, tools::show))
        .route("/try", for_admins(post, trial::run))
        .route("/schemas", computed(get, workbench::schemas))
        .route("/sample", computed(get, workbench::sample))
        .route("/project", computed(post, workbench::project));
    page::routes().nest("/console/api", api).layer(map_response(page::confine))
}

fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
