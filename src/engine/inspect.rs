//! The engine's extra entry points for the authoring commands and the console.

use std::fmt;

use super::redact::redact_json;
use super::{Call, Engine, Trace};
use crate::caller::Caller;
use crate::catalog::Lock;
use crate::credential::{Principal, RevocationFlags};
use crate::error::{Error, ErrorCode};
use crate::projection::Projected;
use crate::upstream::{
    AttemptError, Lease, MockUpstream, UpstreamClient, UserAccess, with_timeout,
};

/// The failure of [`Engine::with_own_connection`]. Its `Display` text is safe to log.
#[derive(Debug)]
pub(crate) struct ConnectError {
    pub(crate) error: Error,
    /// The end of the child process's stderr. It may hold data, so only a terminal shows it.
    pub(crate) stderr: String,
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.error.code(), self.error.for_log())
    }
}

impl Engine {
    /// Makes a real call, and records what each stage decided and how long it took.
    pub(crate) async fn explain(
        &self,
        caller: &Caller,
        call: Call<'_>,
    ) -> (Result<Projected, Error>, Trace) {
        let mut trace = Trace::default();
        let outcome = self.0.dispatch(caller, &call, Some(&mut trace), None).await;
        (outcome, trace)
    }

    /// Makes a call that `mock` responds to. No token is minted and no rate limit is charged.
    pub(crate) async fn call_with_mock(
        &self,
        caller: &Caller,
        call: Call<'_>,
        mock: &MockUpstream<'_>,
    ) -> (Result<Projected, Error>, Trace) {
        let mut trace = Trace::default();
        let outcome = self.0.dispatch(caller, &call, Some(&mut trace), Some(mock)).await;
        (outcome, trace)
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
            tools.iter_mut().for_each(|tool| redact_json(tool, &secrets));
            Ok(Lock::new(name, &tools))
        })
        .await
    }

    /// Whether the upstream needs a user's identity, or is another server for some tenants.
    pub(crate) fn needs_caller(&self, name: &str) -> bool {
        self.0.token_sources.contains_key(name)
            || self
                .catalog()
                .upstreams
                .get(name)
                .is_some_and(|it| it.tenants.is_some() || it.needs_caller())
    }

    /// Runs `work` over a new connection, which shares no token or session with ordinary calls.
    pub(crate) async fn with_own_connection<T>(
        &self,
        upstream: &str,
        caller: Option<&Caller>,
        work: impl AsyncFnOnce(&UpstreamClient, &Lease<'_>, &UserAccess) -> Result<T, AttemptError>,
    ) -> Result<T, ConnectError> {
        let (core, snapshot) = (&self.0, self.0.snapshot.load_full());
        let upstream = snapshot.upstreams.get(upstream).ok_or_else(|| ConnectError {
            error: Error::new(ErrorCode::UnknownTool, "no such upstream is live"),
            stderr: String::new(),
        })?;
        let upstream = (upstream.of_tenant(caller.map_or("", Caller::tenant)))
            .map_err(|error| ConnectError { error, stderr: String::new() })?;
        let spec = upstream.client.spec();
        let client = core.new_client(spec);
        let scope = spec.scope();
        let flags = RevocationFlags::default();
        let connect_and_work = async {
            let principal = match caller {
                Some(caller) => snapshot.principal(caller, upstream, scope, true).await?,
                None => Principal::nobody(scope),
            };
            let token =
                client.token(&principal, &flags, spec.timeout).await?.map(|(token, _)| token);
            let access = UserAccess { principal, token };
            let lease = client.session(&access, &flags, spec.timeout).await?;
            with_timeout(spec.timeout, work(&client, &lease, &access)).await
        };
        // Version negotiation has no timeout of its own, so this one covers it.
        let outcome = with_timeout(client.startup_time() + spec.timeout, connect_and_work).await;
        outcome.map_err(|failed| ConnectError { error: failed.error, stderr: client.stderr_tail() })
    }
}
