//! One upstream's tokens and sessions, and the steps of a call that need them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::connection::{self, Connection};
use super::session_pool::SessionPool;
use super::{
    AttemptError, Lease, Request, SendOptions, UpstreamContext, UpstreamResponse, UserAccess, rest,
    tools, version_negotiation,
};
use crate::background::Background;
use crate::caller::UserId;
use crate::catalog::{Transport, Upstream};
use crate::credential::{Credentials, Principal, RevocationFlags, Token, TokenOrigin, TokenSource};
use crate::http::{Budget, Clients};
use crate::json::Json;
use crate::mcp::Revision;
use crate::per_user::SHARES;
use crate::secret::Secret;
use crate::template::Part;

/// What the pools of all upstreams share.
pub(crate) struct SharedResources {
    pub(crate) clients: Clients,
    pub(crate) budget: Budget,
    pub(crate) background: Background,
    /// By upstream name, so that a count goes on across reloads.
    pub(crate) mints: Mutex<HashMap<String, Arc<AtomicU64>>>,
}

/// Dropping it closes its sessions, each once its last call has ended.
pub(crate) struct UpstreamClient {
    pub(super) context: Arc<UpstreamContext>,
    sessions: SessionPool,
}

impl UpstreamClient {
    pub(crate) fn new(
        spec: Arc<Upstream>,
        shared: &SharedResources,
        source: Option<Arc<dyn TokenSource>>,
    ) -> Self {
        Self {
            context: Arc::new(UpstreamContext::new(spec, shared, source)),
            sessions: SessionPool::default(),
        }
    }

    pub(crate) fn spec(&self) -> &Arc<Upstream> {
        &self.context.spec
    }

    pub(crate) fn credentials(&self) -> &Credentials {
        &self.context.credentials
    }

    pub(crate) async fn token(
        &self,
        principal: &Principal,
        revoked: &RevocationFlags,
        time_limit: Duration,
    ) -> Result<Option<(Token, TokenOrigin)>, AttemptError> {
        self.context
            .credentials
            .token(principal, revoked, time_limit)
            .await
            .map_err(AttemptError::minting)
    }

    /// The longest that opening a session may take.
    pub(crate) fn startup_time(&self) -> Duration {
        self.context.handshake_time(self.context.spec.timeout)
    }

    /// The session that this call belongs in, opened if need be.
    pub(crate) async fn session(
        &self,
        access: &UserAccess,
        revoked: &RevocationFlags,
        time_limit: Duration,
    ) -> Result<Lease<'_>, AttemptError> {
        let context = &self.context;
        let lease = |revision| self.sessions.lease(context, access, revoked, revision, time_limit);
        match &context.spec.transport {
            Transport::Rest(_) => Ok(Lease::none()),
            Transport::Sse(_) | Transport::Stdio(_) => lease(context.era()).await,
            Transport::StreamableHttp(url) => {
                match version_negotiation::detect_revision(context, url, access, time_limit).await?
                {
                    Some(revision) if revision.is_stateless() => Ok(Lease::none()),
                    // Silence proves nothing until a handshake succeeds: the server may be unwell.
                    revision => lease(revision).await.inspect(|_| {
                        if revision.is_none() {
                            context.set_revision(Some(Revision::LATEST_WITH_HANDSHAKE));
                        }
                    }),
                }
            }
        }
    }

    pub(crate) async fn send(
        &self,
        lease: &Lease<'_>,
        access: &UserAccess,
        request: &Request<'_>,
        options: &SendOptions<'_>,
    ) -> Result<UpstreamResponse, AttemptError> {
        match request {
            Request::Rest(request) => rest::send(&self.context, access, request, options).await,
            Request::Mcp { target, arguments } => {
                tools::call(&self.channel(lease, access), target, arguments, options).await
            }
        }
    }

    /// Every tool that an MCP upstream lists, as it describes them.
    pub(crate) async fn list_tools(
        &self,
        lease: &Lease<'_>,
        access: &UserAccess,
    ) -> Result<Vec<Json>, AttemptError> {
        tools::list(&self.channel(lease, access)).await
    }

    /// The MCP revision that a lease speaks; `None` for REST.
    pub(crate) fn revision(&self, lease: &Lease) -> Option<Revision> {
        self.context
            .spec
            .transport
            .is_mcp()
            .then(|| lease.connection().map_or(Revision::LATEST, Connection::revision))
    }

    fn channel<'a>(&'a self, lease: &'a Lease, access: &'a UserAccess) -> connection::Channel<'a> {
        connection::Channel { context: &self.context, session: lease.session(), access }
    }

    /// Every secret that a request for this user or their token carries, to strike from an upstream's error text.
    pub(crate) fn secrets(&self, lease: &Lease, access: &UserAccess) -> Vec<Secret> {
        let in_manifest = self.context.spec.parts().filter_map(|part| match part {
            Part::Secret(source) => Some(source.current()),
            _ => None,
        });
        let tokens = [
            access.token.as_ref().map(Token::secret),
            access.principal.caller.login_token().cloned(),
        ];
        in_manifest
            .chain(tokens.into_iter().flatten())
            .chain(lease.connection().and_then(Connection::id))
            .collect()
    }

    pub(crate) fn logout(&self, user: &UserId) {
        // Sessions first: one may need the user's newest token to close with.
        self.sessions.close_user(user);
        self.context.credentials.cache().forget(user);
    }

    pub(crate) fn end_conversation(&self, user: &UserId, conversation: &str) {
        self.sessions.close_conversation(user, conversation);
    }

    /// Drops every token and closes every session.
    pub(crate) fn clear(&self) {
        self.sessions.close_all();
        self.context.credentials.cache().clear();
    }

    /// Lets go of idle sessions and spent tokens.
    pub(crate) fn sweep(&self) {
        self.sessions.close_idle(self.context.spec.session.idle_timeout);
        self.context.credentials.cache().sweep();
    }

    /// Counts those that are still opening or closing.
    pub(crate) fn open_sessions(&self) -> usize {
        self.context
            .spec
            .session
            .max_sessions
            .saturating_sub(self.context.session_slots.available_permits())
    }

    /// Whether a call may have to wait for another's session to close.
    pub(crate) fn is_crowded(&self) -> bool {
        self.context.session_slots.available_permits()
            <= self.context.spec.session.max_sessions / SHARES
    }

    pub(crate) fn has_waited_for_memory_since(&self, time: Instant) -> bool {
        self.context.budget.has_waited_since(time)
    }

    /// The end of what this upstream's children wrote to stderr. It may hold anybody's data.
    pub(crate) fn stderr_tail(&self) -> String {
        self.context.children.stderr_tail()
    }
}
