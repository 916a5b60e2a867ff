//! Answers a call from the [result cache](super::cache), or runs it and keeps its result.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use super::admission::{deadline_passed, time_limit};
use super::audit::PendingRecord;
use super::cache::ResultCache;
use super::limits::rate_limit;
use super::mapping::require_valid_secrets;
use super::snapshot::Snapshot;
use super::stages::{OuterCall, ValidCall};
use super::trace::Tracer;
use super::{Call, Core, Stage};
use crate::caller::UserId;
use crate::catalog::Tool;
use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::projection::Projected;

impl ValidCall<'_, '_> {
    pub(super) async fn execute_cached<'b>(
        self,
        (cache, lifetime): (&ResultCache, Duration),
        arguments: Json,
        audit: &mut PendingRecord<'b>,
        trace: &mut Tracer<'b>,
    ) -> Result<Projected, Error> {
        let Self { outer: OuterCall { snapshot, caller, .. }, call, tool, .. } = self;
        let began = Instant::now();
        let limit = time_limit(tool, call.deadline, began);
        let (deadline, late) = (began + limit, |stage| deadline_passed(limit, stage).error);
        let mut profile = None;
        if snapshot.profiles.is_some() && reads_profile(snapshot, tool, caller.tenant()) {
            let lookup = timeout_at(deadline, snapshot.profile(caller, true)).await;
            profile = Some(lookup.map_err(|_| late(Stage::Map))??);
        }
        let own = ValidCall { call: &Call { deadline: Some(deadline), ..*call }, ..self };
        let key = cache.key(caller, profile, call.conversation, tool, &arguments, audit.began);
        let Some(key) = key else { return Box::pin(own.execute(arguments, audit, trace)).await };

        let outcome = loop {
            let is_fetching = AtomicBool::new(false);
            let fetch = async {
                is_fetching.store(true, Ordering::Relaxed);
                Box::pin(own.execute(arguments.clone(), audit, trace)).await
            };
            // A call that fetches enforces its own deadline, and reports that to the breaker.
            let waited_too_long = async {
                sleep_until(deadline).await;
                if is_fetching.load(Ordering::Relaxed) {
                    std::future::pending::<()>().await;
                }
            };
            let outcome = tokio::select! {
                biased;
                outcome = cache.get(&key, lifetime, fetch) => outcome,
                () = waited_too_long => return Err(late(Stage::Admit)),
            };
            if is_fetching.into_inner() {
                return outcome.map(Arc::unwrap_or_clone);
            }
            // The call that this one waited for may have had far less time.
            let is_late = matches!(&outcome, Err(it) if it.code() == ErrorCode::UpstreamTimeout);
            if !is_late || began.elapsed() > limit / 2 {
                break outcome;
            }
        };
        let result = outcome?;
        trace.enter(Stage::Admit);
        self.admit_hit(&result).await?;
        audit.cached = true;
        // Copy it only now. Hits take no concurrency slot, so any number may have been waiting for room.
        Ok(Arc::unwrap_or_clone(result))
    }

    /// Applies those checks of a call that are about the caller, and not about the upstream's load.
    async fn admit_hit(self, result: &Projected) -> Result<(), Error> {
        let (OuterCall { core, snapshot, caller, .. }, tool) = (self.outer, self.tool);
        let upstream =
            tool.upstream_name().map(|it| snapshot.upstreams[it].of_tenant(caller.tenant()));
        let upstream = upstream.transpose()?;
        check_secrets(snapshot, tool, caller.tenant())?;
        let limiters =
            [snapshot.tool_limits.get(&tool.name), upstream.and_then(|it| it.limits.as_ref())];
        core.charge(&rate_limit::charges(limiters, caller.id())).await?;
        core.wait_for_room(caller.id(), result).await
    }
}

/// Fails if a secret of the tool's upstream, or of a step's, has been revoked.
fn check_secrets(snapshot: &Snapshot, tool: &Tool, tenant: &str) -> Result<(), Error> {
    if let Some(name) = tool.upstream_name() {
        require_valid_secrets(snapshot.upstreams[name].of_tenant(tenant)?.client.spec())?;
    }
    tool.steps.iter().try_for_each(|step| check_secrets(snapshot, &step.tool, tenant))
}

/// Whether the tool, its token or one of its steps depends on the caller's profile.
fn reads_profile(snapshot: &Snapshot, tool: &Tool, tenant: &str) -> bool {
    let mints = |name| {
        let upstream = snapshot.upstreams[name].of_tenant(tenant);
        upstream.is_ok_and(|it| it.client.credentials().mints_per_user())
    };
    tool.needs_profile
        || tool.upstream_name().is_some_and(mints)
        || tool.steps.iter().any(|step| reads_profile(snapshot, &step.tool, tenant))
}

/// Drops a user's cached results when their write ends, however it ends, so that they read their own
/// changes.
pub(super) struct ForgetAfterWrite<'a>(pub(super) &'a Core, pub(super) &'a UserId);

impl Drop for ForgetAfterWrite<'_> {
    fn drop(&mut self) {
        self.0.snapshot.load().results.iter().for_each(|results| results.forget(self.1));
    }
}
