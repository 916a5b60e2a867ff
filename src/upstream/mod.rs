//! Reaching an upstream as one user: sessions, and one file for each transport.
//!
//! A transport makes one attempt and says how it failed. Retries, deadlines and limits are the
//! engine's.

mod child;
mod duplex;
mod era;
mod fault;
mod link;
mod rest;
mod script;
mod sessions;
mod site;
mod sse;
mod stdio;
mod streamable;
mod streamable_reply;
mod tools;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::Mutex;

use crate::background::Background;
use crate::caller::UserId;
use crate::catalog::{Credential, McpTarget, Transport, Upstream};
use crate::credential::{Credentials, Principal, Provenance, Ticket, Token, TokenSource};
use crate::http::{Budget, Buffered, Clients, Share};
use crate::json::Json;
use crate::mcp::Revision;
use crate::projection::Answer;
use crate::secret::Secret;
use crate::template::{Part, Template, Text};

pub(crate) use fault::{Cause, Fault};
use link::Link;
pub(crate) use rest::RestRequest;
pub(crate) use script::Script;
pub(crate) use sessions::Lease;
use sessions::Sessions;
pub(crate) use site::Access;
use site::Site;

/// What the pools of all upstreams share.
pub(crate) struct Services {
    pub(crate) clients: Clients,
    pub(crate) budget: Budget,
    pub(crate) background: Background,
    /// By upstream name, so that a count goes on across reloads.
    pub(crate) mints: Mutex<HashMap<String, Arc<AtomicU64>>>,
}

/// A tool's target with one call's values filled in.
pub(crate) enum Request<'a> {
    Mcp { target: &'a McpTarget, arguments: Json },
    Rest(RestRequest),
}

/// What a transport needs to know of the call, beside its request.
pub(crate) struct Dispatch<'a> {
    pub(crate) read_only: bool,
    pub(crate) traceparent: Option<&'a str>,
    /// Set just before the request leaves. After that, a write that gets no answer may have happened.
    pub(crate) sent: &'a AtomicBool,
}

impl Dispatch<'_> {
    fn headers(&self) -> HeaderMap {
        let value = self.traceparent.and_then(|value| HeaderValue::from_str(value).ok());
        value.map(|value| (HeaderName::from_static("traceparent"), value)).into_iter().collect()
    }
}

/// An upstream's answer, not yet projected.
pub(crate) struct Reply {
    message: Buffered,
    /// Where the result begins in an MCP message. A REST body has none.
    result_start: Option<usize>,
}

impl Reply {
    fn mcp(message: Buffered, result_start: usize) -> Self {
        Self { message, result_start: Some(result_start) }
    }

    fn rest(body: Buffered) -> Self {
        Self { message: body, result_start: None }
    }

    pub(crate) fn answer(&self) -> Answer<'_> {
        if self.result_start.is_some() {
            Answer::Mcp(self.result())
        } else {
            Answer::Rest(self.result())
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.message.bytes.len()
    }

    /// Frees the answer, and keeps its part of the budget.
    pub(crate) fn into_share(self) -> Share {
        self.message.share
    }

    fn result(&self) -> &[u8] {
        &self.message.bytes[self.result_start.unwrap_or(0)..]
    }

    /// For the small results that the client reads itself.
    fn parse(&self) -> Result<Json, Fault> {
        Json::parse_prefix(self.result(), 256)
            .map_err(|_| Fault::unexpected("the result is not JSON"))
    }
}

/// One upstream's tokens and sessions. Dropping it closes them, each once its last call has ended.
pub(crate) struct Pool {
    site: Arc<Site>,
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
        let is_mcp = !matches!(self.site.spec.transport, Transport::Rest(_));
        is_mcp.then(|| lease.link().map_or(Revision::LATEST, Link::revision))
    }

    fn channel<'a>(&'a self, lease: &'a Lease, access: &'a Access) -> link::Channel<'a> {
        link::Channel { site: &self.site, session: lease.session(), access }
    }

    /// Every secret that a request for this user or their token carries, to strike from an upstream's error text.
    pub(crate) fn secrets(&self, lease: &Lease, access: &Access) -> Vec<Secret> {
        let spec = &self.site.spec;
        let mut texts: Vec<&Text> = spec.headers.iter().map(|(_, text)| text).collect();
        if let Transport::Stdio(command) = &spec.transport {
            texts.extend(command.env.iter().map(|(_, text)| text).chain(&command.argv));
        }
        match spec.auth.as_ref().map(|auth| &auth.credential) {
            Some(Credential::Ensure(ensure)) => {
                texts.extend(ensure.headers.iter().map(|(_, text)| text));
                texts.extend(ensure.body.iter().flat_map(Template::texts));
            }
            Some(
                Credential::TokenExchange { client, .. } | Credential::ClientCredentials(client),
            ) => {
                texts.extend(
                    client.headers.iter().map(|(_, text)| text).chain(&client.client_secret),
                );
            }
            Some(Credential::Bearer(_) | Credential::Forward) | None => {}
        }
        let in_manifest =
            texts.into_iter().flat_map(|text| &text.parts).filter_map(|part| match part {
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

    pub(crate) fn is_full(&self) -> bool {
        self.site.places.available_permits() == 0
    }

    /// The end of what this upstream's children wrote to stderr. It may hold anybody's data.
    pub(crate) fn stderr_tail(&self) -> String {
        self.site.children.stderr_tail()
    }
}
