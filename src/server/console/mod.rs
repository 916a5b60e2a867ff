//! The console: a page that holds no data, and the routes that give an admin that data.
//!
//! No route hands over a compiled upstream or target. Each names the members that it shows, so a
//! URL, a header or a variable's value has no way out. JSON that users wrote travels as text, since
//! a browser would round its numbers.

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
