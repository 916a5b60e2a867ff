//! `/status`: what is loaded, how each upstream is doing, and the errors that block the latest edit.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use serde_json::json;

use super::Admin;
use crate::caller::Caller;

pub(super) async fn show(State(admin): State<Arc<Admin>>, request: Request) -> Response {
    let handler = async |caller: &Caller, _: &[u8]| {
        // The first request after a reload checks every tool against its lock, which takes a while.
        let permit = admin.service.fair_queue.wait(caller.id()).await;
        let (admin, caller) = (admin.clone(), caller.clone());
        permit.run_blocking(move || describe(&admin, &caller)).await
    };
    admin.serve(request, handler).await
}

fn describe(admin: &Admin, caller: &Caller) -> String {
    let status = admin.service.engine.status();
    let mut document = json!(status);
    document["upstreams"] =
        status.upstreams.iter().map(|it| admin.describe_upstream(it, caller)).collect();
    // The quoted line of a manifest may hold another tenant's URL or vars.
    if admin.confined_tenant(caller).is_some() {
        let errors = document["reloadErrors"].as_array_mut().into_iter().flatten();
        errors.for_each(|error| error["snippet"] = json!(null));
    }
    document.to_string()
}
