//! What the authoring commands and the console ask of the engine beyond a plain call.

use std::fmt;
use std::sync::Arc;

use super::{Call, Engine, Trace, pipeline};
use crate::caller::Caller;
use crate::catalog::Lock;
use crate::credential::RevocationFlags;
use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::projection::Projected;
use crate::secret::Secret;
use crate::upstream::{AttemptError, Lease, MockUpstream, UpstreamClient, UserAccess};

/// A shorter secret would be found in honest words.
const MIN_REDACTED_LENGTH: usize = 8;

/// Why a visit to an upstream failed. It displays as what a log may hold.
#[derive(Debug)]
pub(crate) struct ConnectError {
    pub(crate) error: Error,
    /// The end of what its child wrote, which is for the terminal alone.
    pub(crate) stderr: String,
}

impl fmt::Display for ConnectError {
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
    pub(crate) async fn call_with_mock(
        &self,
        caller: &Caller,
        call: Call<'_>,
        mock: &MockUpstream<'_>,
    ) -> Result<Projected, Error> {
        pipeline::call(&self.0, caller, call, None, Some(mock)).await
    }

    /// Lists all of an MCP upstream's tools.
    pub(crate) async fn list_upstream(
        &self,
        name: &str,
        caller: Option<&Caller>,
    ) -> Result<Lock, ConnectError> {
        self.with_own_connection(name, caller, async |client, lease, access| {
            let (mut tools, secrets) =
                (client.list_tools(lease, access).await?, client.secrets(lease, access));
            tools.iter_mut().for_each(|tool| redact_values(tool, &secrets));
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
    pub(crate) async fn with_own_connection<T>(
        &self,
        upstream: &str,
        caller: Option<&Caller>,
        work: impl AsyncFnOnce(&UpstreamClient, &Lease<'_>, &UserAccess) -> Result<T, AttemptError>,
    ) -> Result<T, ConnectError> {
        let (core, live) = (&self.0, self.0.live.load_full());
        let upstream_state = live.upstreams.get(upstream).ok_or_else(|| ConnectError {
            error: Error::new(ErrorCode::UnknownTool, "no such upstream is live"),
            stderr: String::new(),
        })?;
        let spec = upstream_state.client.spec();
        let client = UpstreamClient::new(
            spec.clone(),
            &core.shared,
            core.token_sources.get(upstream).cloned(),
        );
        let scope = spec.auth.as_ref().and_then(|auth| auth.scope.as_deref()).map(Arc::from);
        let revoked = RevocationFlags::default();
        let with_own_connection = async {
            let principal = match caller {
                Some(caller) => live.principal(caller, upstream_state, scope, true).await?,
                None => {
                    let nobody = Caller::new("", "");
                    crate::credential::Principal {
                        profile: nobody.profile().clone(),
                        grant: client.credentials().grant(&nobody, scope),
                        caller: nobody,
                    }
                }
            };
            let token =
                client.token(&principal, &revoked, spec.timeout).await?.map(|(token, _)| token);
            let access = UserAccess { principal, token };
            let lease = client.session(&access, &revoked, spec.timeout).await?;
            let late =
                |_| Err(AttemptError::timeout(format_args!("no answer within {:?}", spec.timeout)));
            tokio::time::timeout(spec.timeout, work(&client, &lease, &access))
                .await
                .unwrap_or_else(late)
        };
        // Each step has its own bound; this one is for the detection of the era, which has none.
        let outcome =
            tokio::time::timeout(client.startup_time() + spec.timeout, with_own_connection).await;
        outcome.unwrap_or_else(|_| Err(AttemptError::timeout("no answer in time"))).map_err(
            |attempt_error| ConnectError {
                error: attempt_error.error,
                stderr: client.stderr_tail(),
            },
        )
    }
}

/// A server may quote its own settings in a description or a default, and a lock file is committed.
fn redact_values(value: &mut Json, secrets: &[Secret]) {
    match value {
        Json::String(text) => {
            for secret in
                secrets.iter().map(Secret::expose).filter(|it| it.len() >= MIN_REDACTED_LENGTH)
            {
                *text = text.replace(secret, "***");
            }
        }
        Json::List(items) => items.iter_mut().for_each(|item| redact_values(item, secrets)),
        Json::Object(members) => {
            members.iter_mut().for_each(|(_, member)| redact_values(member, secrets))
        }
        _ => {}
    }
}
