//! The state that all sessions of one upstream share: its HTTP client, credentials and MCP
//! revision.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::TryFutureExt;
use http::header::CONNECTION;
use http::{HeaderMap, HeaderValue, Method};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Url;

use super::AttemptError;
use super::child_process::ChildHistory;
use super::error::with_timeout;
use super::error_response::ErrorResponse;
use crate::background::Background;
use crate::caller::UserId;
use crate::catalog::{SessionMode, Transport, Upstream};
use crate::correlation::log_call;
use crate::credential::{Credentials, Principal, Token, TokenSource};
use crate::error::Error;
use crate::http::{Client, Clients, MemoryBudget, Meter, UpstreamBudget, render_headers};
use crate::mcp::Revision;
use crate::mcp::header::HeaderParams;

/// A child process may take this long to start, even if the first call times out sooner. `npx` and
/// `uvx` download the program first, and would never finish if each call killed them.
const MIN_STARTUP_TIME: Duration = Duration::from_secs(30);
/// The timeout of a request that no call waits for, such as a cancellation or a session's DELETE.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);
/// A shutdown may close 100,000 sessions, and must not open a socket for each at once.
const CONCURRENT_CLEANUPS: usize = 32;

/// The resources that the clients of all upstreams share.
pub(crate) struct SharedResources {
    pub(crate) clients: Clients,
    pub(crate) budget: MemoryBudget,
    pub(crate) background: Background,
    /// The number of minted tokens, by upstream name. It is kept here so that it survives a reload.
    pub(crate) mints: Mutex<HashMap<String, Arc<AtomicU64>>>,
}

/// The user for whom a request is made, and their upstream token.
#[derive(Clone)]
pub(crate) struct UserAccess {
    pub(crate) principal: Principal,
    pub(crate) token: Option<Token>,
}

impl UserAccess {
    pub(super) fn user(&self) -> &UserId {
        self.principal.caller.id()
    }
}

/// What a transport needs to open a session.
pub(super) struct ConnectParams {
    pub(super) context: Arc<UpstreamContext>,
    /// The user and token of the session's latest call. Cancellations and the DELETE use them.
    pub(super) access: Arc<Mutex<UserAccess>>,
    pub(super) slot: OwnedSemaphorePermit,
}

pub(super) struct UpstreamContext {
    pub(super) spec: Arc<Upstream>,
    pub(super) credentials: Arc<Credentials>,
    pub(super) background: Background,
    /// Each session holds one of these permits until it has fully closed.
    pub(super) session_slots: Arc<Semaphore>,
    pub(super) probing: tokio::sync::Mutex<()>,
    pub(super) header_params: Mutex<HashMap<String, Arc<HeaderParams>>>,
    pub(super) children: Arc<ChildHistory>,
    pub(super) client: Arc<Client>,
    pub(super) budget: Arc<UpstreamBudget>,
    detected_revision: Mutex<Option<Revision>>,
    next_id: AtomicU64,
    cleanup_permits: Semaphore,
}

impl UpstreamContext {
    pub(super) fn new(
        spec: Arc<Upstream>,
        shared: &SharedResources,
        source: Option<Arc<dyn TokenSource>>,
    ) -> Self {
        let client = shared.clients.client(&spec.network, spec.uses_tls());
        let background = shared.background.clone();
        let mints = shared.mints.lock().entry(spec.name.clone()).or_default().clone();
        let credentials =
            Credentials::new(spec.clone(), client.clone(), source, background.clone(), mints);
        let max_sessions = spec.session.max_sessions.min(Semaphore::MAX_PERMITS);
        Self {
            credentials: Arc::new(credentials),
            background,
            session_slots: Arc::new(Semaphore::new(max_sessions)),
            probing: tokio::sync::Mutex::new(()),
            header_params: Mutex::default(),
            children: Arc::default(),
            client,
            budget: shared.budget.account(),
            detected_revision: Mutex::new(None),
            next_id: AtomicU64::new(1),
            cleanup_permits: Semaphore::new(CONCURRENT_CLEANUPS),
            spec,
        }
    }

    pub(super) fn mcp_url(&self) -> Result<&Url, AttemptError> {
        match &self.spec.transport {
            Transport::StreamableHttp(url) | Transport::Sse(url) => Ok(url),
            _ => Err(not_mcp()),
        }
    }

    /// The MCP revision that the manifest names, or else the one that was detected.
    pub(super) fn known_revision(&self) -> Option<Revision> {
        self.spec.protocol.or_else(|| *self.detected_revision.lock())
    }

    /// Remembers the detected revision. A revision in the manifest still takes precedence.
    pub(super) fn set_revision(&self, revision: Option<Revision>) {
        *self.detected_revision.lock() = revision;
    }

    /// The revision to propose in a handshake: the known one, or else the latest that has one.
    pub(super) fn handshake_revision(&self) -> Revision {
        self.known_revision().unwrap_or(Revision::LATEST).min(Revision::LATEST_WITH_HANDSHAKE)
    }

    /// Picks the newest revision left to propose, if a handshake was refused for its revision. It is
    /// remembered at once, because a child process may exit after it refuses.
    pub(super) fn next_revision(
        &self,
        refusal: &ErrorResponse,
        tried: &[Revision],
    ) -> Option<Revision> {
        let offered = refusal.offered_revisions().filter(|_| self.spec.protocol.is_none())?;
        let is_left = |revision: &Revision| {
            !revision.is_stateless()
                && !tried.contains(revision)
                && (offered.is_empty() || offered.contains(revision))
        };
        let next = Revision::ALL.into_iter().rfind(is_left);
        self.set_revision(next);
        next
    }

    pub(super) fn handshake_time(&self, timeout: Duration) -> Duration {
        if self.spec.transport.is_stdio() { timeout.max(MIN_STARTUP_TIME) } else { timeout }
    }

    pub(super) fn request_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn meter(&self, user: &UserId) -> Meter {
        self.budget.meter(user, self.spec.max_response_bytes)
    }

    /// The owner of the session that a request uses: the caller, or nobody if the session is
    /// shared.
    pub(super) fn session_owner(&self, access: &UserAccess) -> UserId {
        match self.spec.session.mode {
            SessionMode::Shared => UserId::nobody(),
            _ => access.user().clone(),
        }
    }

    /// Builds the headers that every request carries: the manifest's, and the credential.
    pub(super) fn headers(&self, access: &UserAccess) -> Result<HeaderMap, Error> {
        let mut headers = render_headers(&self.spec.headers, &access.principal.trusted())?;
        if let Some(token) = &access.token {
            headers.insert(self.credentials.header_name(), token.header_value());
        }
        Ok(headers)
    }

    /// While memory is short, asks that the request's connection is not reused.
    ///
    /// A connection's read buffer grows with a large response and never shrinks, and reqwest cannot
    /// limit it. A response that waits for memory holds about 1 MiB on such a connection, and little
    /// on a new one. Over HTTP/2, hyper leaves the header out.
    pub(super) fn limit_reuse(&self, headers: &mut HeaderMap) {
        if self.budget.is_short_of_memory() {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
    }

    pub(super) fn send(
        &self,
        method: Method,
        url: Url,
        mut headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> impl Future<Output = Result<Response, AttemptError>> {
        self.limit_reuse(&mut headers);
        self.client.send(method, url, headers, body).err_into()
    }

    /// Sends a request in the background. It does not get the current call's ids, because a call
    /// can evict another user's session.
    pub(super) fn spawn_cleanup<F>(
        self: &Arc<Self>,
        what: &'static str,
        work: impl FnOnce(Arc<Self>) -> F,
    ) where
        F: Future<Output = Result<(), AttemptError>> + Send + 'static,
    {
        self.background.spawn(self.cleanup(what, work(self.clone())));
    }

    /// Makes a request that no call waits for. A failure is only logged.
    pub(super) fn cleanup<F>(
        self: &Arc<Self>,
        what: &'static str,
        work: F,
    ) -> impl Future<Output = ()> + use<F>
    where
        F: Future<Output = Result<(), AttemptError>> + Send + 'static,
    {
        let (context, work) = (self.clone(), Box::pin(work));
        async move {
            let _permit = context.cleanup_permits.acquire().await;
            if let Err(AttemptError { error, .. }) = with_timeout(CLEANUP_TIMEOUT, work).await {
                let upstream = &context.spec.name;
                log_call!(debug, upstream, "could not {what}: {}", error.for_log());
            }
        }
    }
}

pub(super) fn not_mcp() -> AttemptError {
    AttemptError::misconfigured("this upstream is a REST service, and speaks no MCP")
}
