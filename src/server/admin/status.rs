//! `/status`: what is loaded, and the errors that block the latest edit.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use serde_json::{Value, json};

use super::Admin;
use crate::caller::Caller;
use crate::engine::Status;

pub(super) async fn show(State(admin): State<Arc<Admin>>, request: Request) -> Response {
    let handler = async |caller: &Caller, _: &[u8]| {
        let status = admin.service.engine.status();
        let upstreams = status.upstreams.iter().map(|upstream| {
            let mut shown = json!(upstream);
            shown["sync"] = json!(admin.drift_monitor.status_for(&upstream.name, Some(caller)));
            shown
        });
        let mut document = summary(&status);
        document["reloadErrors"] = json!(status.reload_errors);
        document["heldFiles"] =
            status.held_files.iter().map(|file| file.to_string_lossy()).collect();
        document["upstreams"] = upstreams.collect();
        Ok(document.to_string())
    };
    admin.serve(request, handler).await
}

/// The members that `/status` and the console's overview have in common.
pub(in crate::server) fn summary(status: &Status) -> Value {
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ready": status.ready,
        "audit": status.audit,
        "redisConnected": status.redis_connected,
        "revision": status.revision,
        "loadedAt": format!("{:.3}", jiff::Timestamp::try_from(status.loaded_at).unwrap_or_default()),
        "tools": status.tools,
        "reloads": status.reloads,
        "rejectedReloads": status.rejected_reloads,
    })
}
