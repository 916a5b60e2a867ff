//! One upstream's tokens and sessions, and the steps of a call that need them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::link::{self, Link};
use super::sessions::Sessions;
use super::{Access, Dispatch, Fault, Lease, Reply, Request, Site, era, rest, tools};
use crate::background::Background;
use crate::caller::UserId;
use crate::catalog::{Transport, Upstream};
use crate::credential::{Credentials, Principal, Provenance, Ticket, Token, TokenSource};
use crate::http::{Budget, Clients};
use crate::json::Json;
use crate::mcp::Revision;
use crate::per_user::SHARES;
use crate::secret::Secret;
use crate::template::Part;

/// What the pools of all upstreams share.
pub(crate) struct Services {
    pub(crate) clients: Clients,
    pub(crate) budget: Budget,
    pub(crate) background: Background,
    /// By upstream name, so that a count goes on across reloads.
    pub(crate) mints: Mutex<HashMap<String, Arc<AtomicU64>>>,
}

/// Dropping it closes its sessions, each once its last call has ended.
pub(crate) struct Pool {
    pub(super) site: Arc<Site>,
    sessions: Sessions,
}

impl Pool {
    pub(crate) fn new(
        spec: Arc<Upstream>,
        services: &Services,
        source: Option<Arc<dyn TokenSource>>,
    ) -> Self {
        Self { site: Arc::new(Site::new(spec, services, source)), sessions: Sessions::default() }
    }

    pub(crate) fn spec(&self) -> &Arc<Upstream> {
        &self.site.spec
    }

    pub(crate) fn credentials(&self) -> &Credentials {
        &self.site.credentials
    }

    pub(crate) async fn token(
        &self,
        principal: &Principal,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Option<(Token, Provenance)>, Fault> {
        self.site.credentials.token(principal, ticket, patience).await.map_err(Fault::minting)
    }

    /// The longest that opening a session may take.
    pub(crate) fn startup_time(&self) -> Duration {
        self.site.handshake_time(self.site.spec.timeout)
    }

    /// The session that this call belongs in, opened if need be.
    pub(crate) async fn session(
        &self,
        access: &Access,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Lease<'_>, Fault> {
        let site = &self.site;
        let lease = |revision| self.sessions.lease(site, access, ticket, revision, patience);
        match &site.spec.transport {
            Transport::Rest(_) => Ok(Lease::none()),
            Transport::Sse(_) | Transport::Stdio(_) => lease(site.era()).await,
            Transport::StreamableHttp(url) => {
                match era::of_endpoint(site, url, access, patience).await? {
                    Some(revision) if revision.is_stateless() => Ok(Lease::none()),
                    // Silence proves nothing until a handshake succeeds: the server may be unwell.
                    revision => lease(revision).await.inspect(|_| {
                        if revision.is_none() {
                            site.learn_era(Some(Revision::LATEST_WITH_HANDSHAKE));
                        }
                    }),
                }
            }
        }
    }

    pub(crate) async fn send(
        &self,
        lease: &Lease<'_>,
        access: &Access,
        request: &Request<'_>,
        dispatch: &Dispatch<'_>,
    ) -> Result<Reply, Fault> {
        match request {
            Request::Rest(request) => rest::send(&self.site, access, request, dispatch).await,
            Request::Mcp { target, arguments } => {
                tools::call(&self.channel(lease, access), target, arguments, dispatch).await
            }
        }
    }

    /// Every tool that an MCP upstream lists, as it describes them.
    pub(crate) async fn list_tools(
        &self,
        lease: &Lease<'_>,
        access: &Access,
    ) -> Result<Vec<Json>, Fault> {
        tools::list(&self.channel(lease, access)).await
    }

    /// The MCP revision that a lease speaks; `None` for REST.
    pub(crate) fn revision(&self, lease: &Lease) -> Option<Revision> {
        self.site
            .spec
            .transport
            .is_mcp()
            .then(|| lease.link().map_or(Revision::LATEST, Link::revision))
    }

    fn channel<'a>(&'a self, lease: &'a Lease, access: &'a Access) -> link::Channel<'a> {
        link::Channel { site: &self.site, session: lease.session(), access }
    }

    /// Every secret that a request for this user or their token carries, to strike from an upstream's error text.
    pub(crate) fn secrets(&self, lease: &Lease, access: &Access) -> Vec<Secret> {
        let in_manifest = self.site.spec.parts().filter_map(|part| match part {
            Part::Secret(source) => Some(source.current()),
            _ => None,
        });
        let tokens = [
            access.token.as_ref().map(Token::secret),
            access.principal.caller.login_token().cloned(),
        ];
        in_manifest
            .chain(tokens.into_iter().flatten())
            .chain(lease.link().and_then(Link::id))
            .collect()
    }

    pub(crate) fn logout(&self, user: &UserId) {
        // Sessions first: one may need the user's newest token to close with.
        self.sessions.close_user(user);
        self.site.credentials.cache().forget(user);
    }

    pub(crate) fn end_conversation(&self, user: &UserId, conversation: &str) {
        self.sessions.close_conversation(user, conversation);
    }

    /// Drops every token and closes every session.
    pub(crate) fn clear(&self) {
        self.sessions.close_all();
        self.site.credentials.cache().clear();
    }

    /// Lets go of idle sessions and spent tokens.
    pub(crate) fn sweep(&self) {
        self.sessions.close_idle(self.site.spec.session.idle_timeout);
        self.site.credentials.cache().sweep();
    }

    /// Counts those that are still opening or closing.
    pub(crate) fn open_sessions(&self) -> usize {
        self.site.spec.session.max_sessions.saturating_sub(self.site.places.available_permits())
    }

    /// Whether a call may have to wait for another's session to close.
    pub(crate) fn is_crowded(&self) -> bool {
        self.site.places.available_permits() <= self.site.spec.session.max_sessions / SHARES
    }

    pub(crate) fn has_waited_for_memory_since(&self, time: Instant) -> bool {
        self.site.budget.has_waited_since(time)
    }

    /// The end of what this upstream's children wrote to stderr. It may hold anybody's data.
    pub(crate) fn stderr_tail(&self) -> String {
        self.site.children.stderr_tail()
    }
}
