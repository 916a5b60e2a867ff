//! What the authoring commands and the console ask of the engine beyond a plain call.

use std::fmt;
use std::sync::Arc;

use super::{Call, Engine, Trace, pipeline};
use crate::caller::Caller;
use crate::catalog::Lock;
use crate::credential::Ticket;
use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::projection::Projected;
use crate::secret::Secret;
use crate::upstream::{Access, Fault, Lease, Pool, Script};

/// A shorter secret would be found in honest words.
const MIN_STRUCK: usize = 8;

/// Why a visit to an upstream failed. It displays as what a log may hold.
#[derive(Debug)]
pub(crate) struct Unreached {
    pub(crate) error: Error,
    /// The end of what its child wrote, which is for the terminal alone.
    pub(crate) stderr: String,
}

impl fmt::Display for Unreached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.error.code(), self.error.for_log())
    }
}

impl Engine {
    /// A real call, with each step's decision and time.
    pub(crate) async fn explain(
        &self,
        caller: &Caller,
        call: Call<'_>,
    ) -> (Result<Projected, Error>, Trace) {
        let mut trace = Trace::default();
        let outcome = pipeline::call(&self.0, caller, call, Some(&mut trace), None).await;
        (outcome, trace)
    }

    /// A call in which `script` plays the upstream. No token is minted and no limit is counted.
    pub(crate) async fn rehearse(
        &self,
        caller: &Caller,
        call: Call<'_>,
        script: &Script<'_>,
    ) -> Result<Projected, Error> {
        pipeline::call(&self.0, caller, call, None, Some(script)).await
    }

    /// Lists all of an MCP upstream's tools.
    pub(crate) async fn list_upstream(
        &self,
        name: &str,
        caller: Option<&Caller>,
    ) -> Result<Lock, Unreached> {
        self.visit(name, caller, async |pool, lease, access| {
            let (mut tools, secrets) =
                (pool.list_tools(lease, access).await?, pool.secrets(lease, access));
            tools.iter_mut().for_each(|tool| strike(tool, &secrets));
            Ok(Lock::new(name, &tools))
        })
        .await
    }

    /// Whether a live upstream can be reached only as some user.
    pub(crate) fn needs_caller(&self, name: &str) -> bool {
        self.0.token_sources.contains_key(name)
            || self.catalog().upstreams.get(name).is_some_and(|spec| spec.needs_caller())
    }

    /// Does some work over a connection of its own, which shares no token or session with calls and
    /// closes afterwards.
    pub(crate) async fn visit<T>(
        &self,
        upstream: &str,
        caller: Option<&Caller>,
        work: impl AsyncFnOnce(&Pool, &Lease<'_>, &Access) -> Result<T, Fault>,
    ) -> Result<T, Unreached> {
        let (core, live) = (&self.0, self.0.live.load_full());
        let lane = live.lanes.get(upstream).ok_or_else(|| Unreached {
            error: Error::new(ErrorCode::UnknownTool, "no such upstream is live"),
            stderr: String::new(),
        })?;
        let spec = lane.pool.spec();
        let pool =
            Pool::new(spec.clone(), &core.services, core.token_sources.get(upstream).cloned());
        let scope = spec.auth.as_ref().and_then(|auth| auth.scope.as_deref()).map(Arc::from);
        let ticket = Ticket::default();
        let visit = async {
            let principal = match caller {
                Some(caller) => live.principal(caller, lane, scope, true).await?,
                None => {
                    let nobody = Caller::new("", "");
                    crate::credential::Principal {
                        profile: nobody.profile().clone(),
                        grant: pool.credentials().grant(&nobody, scope),
                        caller: nobody,
                    }
                }
            };
            let token =
                pool.token(&principal, &ticket, spec.timeout).await?.map(|(token, _)| token);
            let access = Access { principal, token };
            let lease = pool.session(&access, &ticket, spec.timeout).await?;
            let late = |_| Err(Fault::timeout(format_args!("no answer within {:?}", spec.timeout)));
            tokio::time::timeout(spec.timeout, work(&pool, &lease, &access))
                .await
                .unwrap_or_else(late)
        };
        // Each step has its own bound; this one is for the detection of the era, which has none.
        let outcome = tokio::time::timeout(pool.startup_time() + spec.timeout, visit).await;
        outcome
            .unwrap_or_else(|_| Err(Fault::timeout("no answer in time")))
            .map_err(|fault| Unreached { error: fault.error, stderr: pool.stderr_tail() })
    }
}

/// A server may quote its own settings in a description or a default, and a lock file is committed.
fn strike(value: &mut Json, secrets: &[Secret]) {
    match value {
        Json::String(text) => {
            for secret in secrets.iter().map(Secret::expose).filter(|it| it.len() >= MIN_STRUCK) {
                *text = text.replace(secret, "***");
            }
        }
        Json::List(items) => items.iter_mut().for_each(|item| strike(item, secrets)),
        Json::Object(members) => members.iter_mut().for_each(|(_, member)| strike(member, secrets)),
        _ => {}
    }
}
