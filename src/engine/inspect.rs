//! What the authoring commands and the console ask of the engine beyond a plain call.

use std::sync::Arc;

use super::{Call, Engine, Trace, pipeline};
use crate::caller::Caller;
use crate::credential::Ticket;
use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::mcp::Revision;
use crate::projection::Projected;
use crate::upstream::{Access, Fault, Lease, Pool, Script};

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

    /// Lists all of an MCP upstream's tools, and says which revision it speaks. With no caller, an
    /// upstream that needs one fails `forbidden`.
    pub(crate) async fn list_upstream(
        &self,
        name: &str,
        caller: Option<&Caller>,
    ) -> Result<(Vec<Json>, Option<Revision>), Error> {
        self.visit(name, caller, async |pool, lease, access| {
            Ok((pool.list_tools(lease, access).await?, pool.revision(lease)))
        })
        .await
    }

    /// Does some work over a connection of its own, which shares no token or session with calls and
    /// closes afterwards.
    pub(crate) async fn visit<T>(
        &self,
        upstream: &str,
        caller: Option<&Caller>,
        work: impl AsyncFnOnce(&Pool, &Lease<'_>, &Access) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let (core, live) = (&self.0, self.0.live.load_full());
        let lane = live
            .lanes
            .get(upstream)
            .ok_or_else(|| Error::new(ErrorCode::UnknownTool, "no such upstream is live"))?;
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
                        caller: nobody,
                        scope,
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
            .map_err(|fault| fault.error)
    }
}
