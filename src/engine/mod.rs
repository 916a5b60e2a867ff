//! The engine runs every call through one pipeline. A reload swaps its catalog, and keeps the
//! tokens and sessions of unchanged upstreams. Start reading at [`pipeline`].

mod admission;
mod audit;
mod authenticate;
mod authorize;
mod builder;
mod cache;
mod cached_call;
mod call;
mod core;
mod discovery;
mod empty_pages;
#[cfg(feature = "cli")]
mod eviction;
mod in_flight;
#[cfg(feature = "cli")]
mod inspect;
mod large_projection;
mod limits;
mod listing;
mod logout;
mod mapping;
#[cfg(feature = "cli")]
mod path_sampler;
mod pipeline;
#[cfg(feature = "cli")]
mod recent_calls;
mod redact;
mod reload;
#[cfg(feature = "redis")]
mod replicas;
mod retry;
mod search;
mod snapshot;
#[cfg(feature = "otel")]
mod spans;
mod stages;
mod status;
mod steps;
mod trace;
#[cfg(feature = "cli")]
mod unmatched;
#[cfg(feature = "cli")]
mod upstream_health;
mod upstream_state;
mod validate;

use std::sync::Arc;
use std::time::Duration;

use crate::caller::Caller;
use crate::catalog::Catalog;
use crate::error::Error;
use crate::projection::Projected;

use self::core::Core;
pub use audit::{AuditDetails, AuditHealth, AuditLog, AuditRecord, AuditSink, AuditStatus};
#[cfg(feature = "cli")]
pub(crate) use authorize::Rights;
pub use builder::Builder;
pub use call::Call;
pub(crate) use call::{McpRequest, Stage};
#[cfg(feature = "cli")]
pub(crate) use eviction::evict_older_half;
#[cfg(feature = "cli")]
pub(crate) use inspect::ConnectError;
#[cfg(feature = "server")]
pub(crate) use limits::backpressure::ResponseBackpressure;
#[cfg(feature = "server")]
pub(crate) use listing::ListFormat;
pub use listing::ToolInfo;
pub use reload::{ChangedItem, Changes, ItemKind};
pub use status::{BreakerState, Status, UpstreamStatus};
#[cfg(feature = "cli")]
pub(crate) use trace::Trace;

/// How long a shutdown waits for sessions and child processes to close.
const CLOSING_TIME: Duration = Duration::from_secs(11);

/// Runs the tools that a folder of manifests declares. Clones share everything.
#[derive(Clone)]
pub struct Engine(Arc<Core>);

impl Engine {
    /// Runs one call through the pipeline. Dropping the future cancels the call upstream.
    pub async fn call(&self, caller: &Caller, call: Call<'_>) -> Result<Projected, Error> {
        self.0.dispatch(caller, &call, None, None).await
    }

    /// Refuses new calls, waits for those in flight, closes every session and child process, and
    /// flushes the audit sinks.
    pub async fn shutdown(&self) {
        let core = &self.0;
        core.in_flight.drain().await;
        core.snapshot.load().forget_everyone();
        if !core.shared.background.finish(CLOSING_TIME).await {
            tracing::warn!("some upstream sessions did not close within {CLOSING_TIME:?}");
        }
        let sinks = core.audit.clone();
        let _ =
            tokio::task::spawn_blocking(move || sinks.iter().for_each(|sink| sink.flush())).await;
    }

    /// Refuses new calls, and waits for those in flight.
    #[cfg(feature = "cli")]
    pub(crate) async fn finish_calls(&self) {
        self.0.in_flight.drain().await;
    }

    #[cfg(feature = "server")]
    pub(crate) fn backpressure(&self) -> &ResponseBackpressure {
        &self.0.backpressure
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.0.snapshot.load().catalog.clone()
    }

    /// Whether [`tools`](Self::tools) would list this tool for this caller.
    #[cfg(feature = "server")]
    pub(crate) fn offers(&self, caller: &Caller, tool: &crate::catalog::Tool) -> bool {
        authorize::Rights::of(&self.catalog(), caller).is_ok_and(|rights| rights.permit(tool))
    }

    /// Whether the user holds a capability, directly or through a role. An agent's capabilities do
    /// not count, because this check is for rights of people, such as `toolgate.admin`.
    #[cfg(feature = "server")]
    pub(crate) fn user_may(&self, caller: &Caller, capability: &str) -> bool {
        authorize::Rights::granted(&self.catalog(), caller)
            .is_ok_and(|rights| rights.user_has(capability))
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("revision", &self.catalog().revision).finish_non_exhaustive()
    }
}
