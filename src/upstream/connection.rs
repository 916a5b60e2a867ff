//! One MCP request and its answer, over whichever transport a session runs on.

use std::sync::Arc;

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::duplex::Duplex;
use super::error_response::ErrorResponse;
use super::session_pool::Session;
use super::streamable::{self, Endpoint, HttpSession};
use super::{AttemptError, UpstreamContext, UpstreamResponse, UserAccess, sse, stdio};
use crate::catalog::{SessionMode, Transport};
use crate::json::Json;
use crate::mcp::{self, Request, Revision};
use crate::secret::Secret;

/// What the server said to a request: a result, or a refusal that the asker has to interpret.
pub(super) type RpcResult = Result<UpstreamResponse, ErrorResponse>;

/// An open session. Dropping it closes it.
pub(super) enum Connection {
    Http(HttpSession),
    Duplex(Duplex),
}

/// What a transport is given to open a session with.
pub(super) struct ConnectParams {
    pub(super) context: Arc<UpstreamContext>,
    /// The latest that a call has brought, for requests that no call makes.
    pub(super) access: Arc<Mutex<UserAccess>>,
    pub(super) revision: Option<Revision>,
    pub(super) slot: OwnedSemaphorePermit,
}

impl Connection {
    pub(super) async fn open(opening: ConnectParams) -> Result<Self, AttemptError> {
        let spec = opening.context.spec.clone();
        let connection = match &spec.transport {
            Transport::StreamableHttp(url) => streamable::open(opening, url).await.map(Self::Http),
            Transport::Sse(url) => sse::open(opening, url).await.map(Self::Duplex),
            Transport::Stdio(command) => stdio::open(opening, command).await.map(Self::Duplex),
            Transport::Rest(_) => Err(not_mcp()),
        }?;
        if let (Self::Duplex(duplex), SessionMode::Shared) = (&connection, spec.session.mode) {
            duplex.pending.require_ids();
        }
        Ok(connection)
    }

    pub(super) fn revision(&self) -> Revision {
        match self {
            Self::Http(session) => session.revision,
            Self::Duplex(duplex) => duplex.revision,
        }
    }

    pub(super) fn id(&self) -> Option<Secret> {
        let Self::Http(session) = self else { return None };
        session.id.as_ref().and_then(|id| id.to_str().ok()).map(Secret::new)
    }

    pub(super) fn is_dead(&self) -> bool {
        matches!(self, Self::Duplex(duplex) if duplex.pending.is_dead())
    }
}

/// The revision that a server chose in answer to `initialize`.
pub(super) fn agreed_revision(reply: &UpstreamResponse) -> Result<Revision, AttemptError> {
    let chosen =
        reply.parse()?.get("protocolVersion").and_then(Json::as_str).and_then(Revision::parse);
    let chosen = chosen
        .ok_or_else(|| AttemptError::unexpected("the server chose an unknown MCP revision"))?;
    // A server that merely echoes the newest revision has still just shaken hands.
    Ok(chosen.min(Revision::LATEST_WITH_HANDSHAKE))
}

fn not_mcp() -> AttemptError {
    AttemptError::misconfigured("this upstream is a REST service, and speaks no MCP")
}

/// One call's way to an MCP server. It has no session where the server is stateless.
pub(super) struct Channel<'a> {
    pub(super) context: &'a Arc<UpstreamContext>,
    pub(super) session: Option<&'a Arc<Session>>,
    pub(super) access: &'a UserAccess,
}

impl Channel<'_> {
    /// `extra` is for the transports that have headers.
    pub(super) async fn request(
        &self,
        request: Request<'_>,
        extra: HeaderMap,
    ) -> Result<RpcResult, AttemptError> {
        let (id, user) = (self.context.request_id(), self.access.user());
        let mut headers = self.context.headers(self.access)?;
        headers.extend(extra);
        let Some((session, connection)) =
            self.session.and_then(|session| Some((session, session.connection()?)))
        else {
            let Transport::StreamableHttp(url) = &self.context.spec.transport else {
                return Err(not_mcp());
            };
            // Here, closing the connection is the cancellation.
            return Endpoint::stateless(self.context, url, user, headers)
                .request(id, request)
                .await;
        };
        let mut unanswered = CancelOnDrop { context: self.context, session: Some(session), id };
        let outcome = match connection {
            Connection::Http(session) => session.endpoint(user, headers).request(id, request).await,
            Connection::Duplex(duplex) => duplex.request(id, request, headers).await,
        };
        unanswered.session = None;
        outcome
    }
}

/// Tells the server when a request is dropped, by its deadline or by its caller, before an answer.
struct CancelOnDrop<'a> {
    context: &'a Arc<UpstreamContext>,
    session: Option<&'a Arc<Session>>,
    id: u64,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        // The chore holds the session, so that the notice arrives before the session closes.
        let Some(session) = self.session.cloned() else { return };
        let notice = mcp::cancelled(self.id);
        self.context.spawn_cleanup("cancel a request", |context| async move {
            let access = session.access();
            let headers = context.headers(&access)?;
            match session.connection() {
                Some(Connection::Http(session)) => {
                    session.endpoint(access.user(), headers).notify(notice).await
                }
                Some(Connection::Duplex(duplex)) => duplex.notify(notice, headers).await,
                None => Ok(()),
            }
        });
    }
}
