//! What all sessions with one upstream share: how it is reached, and what has been learnt about it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::{HeaderMap, Method};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::sync::Semaphore;
use url::Url;

use super::child_process::ChildHistory;
use super::{AttemptError, SharedResources};
use crate::background::Background;
use crate::caller::UserId;
use crate::catalog::{SessionMode, Upstream};
use crate::credential::{Credentials, Principal, Token, TokenSource};
use crate::error::Error;
use crate::http::{Account, Client, Meter, render_headers};
use crate::mcp::Revision;
use crate::mcp::header::Mirrors;

/// How long a request that nobody waits for may take: a cancellation, or a session's DELETE.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);
/// Shutting down may close 100,000 sessions, which must not mean as many sockets.
const CONCURRENT_CLEANUPS: usize = 32;

/// Whom a request is for, and with which token.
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

pub(super) struct UpstreamContext {
    pub(super) spec: Arc<Upstream>,
    pub(super) credentials: Arc<Credentials>,
    pub(super) background: Background,
    /// One for each session, held until it has really closed.
    pub(super) session_slots: Arc<Semaphore>,
    pub(super) probing: tokio::sync::Mutex<()>,
    pub(super) header_params: Mutex<HashMap<String, Arc<Mirrors>>>,
    pub(super) children: ChildHistory,
    client: Arc<Client>,
    pub(super) budget: Arc<Account>,
    era: Mutex<Option<Revision>>,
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
        Self {
            credentials: Arc::new(Credentials::new(
                spec.clone(),
                client.clone(),
                source,
                background.clone(),
                shared.mints.lock().entry(spec.name.clone()).or_default().clone(),
            )),
            background,
            session_slots: Arc::new(Semaphore::new(
                spec.session.max_sessions.min(Semaphore::MAX_PERMITS),
            )),
            probing: tokio::sync::Mutex::new(()),
            header_params: Mutex::default(),
            children: ChildHistory::default(),
            client,
            budget: shared.budget.account(),
            era: Mutex::new(None),
            next_id: AtomicU64::new(1),
            cleanup_permits: Semaphore::new(CONCURRENT_CLEANUPS),
            spec,
        }
    }

    /// The revision to open with: the manifest's, else the one that was detected.
    pub(super) fn era(&self) -> Option<Revision> {
        self.spec.protocol.or_else(|| *self.era.lock())
    }

    /// Of no effect where the manifest names a revision.
    pub(super) fn set_revision(&self, era: Option<Revision>) {
        *self.era.lock() = era;
    }

    pub(super) fn handshake_time(&self, time_limit: Duration) -> Duration {
        if self.spec.transport.is_stdio() {
            time_limit.max(super::stdio::MIN_STARTUP_TIME)
        } else {
            time_limit
        }
    }

    pub(super) fn request_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn meter(&self, user: &UserId) -> Meter {
        self.budget.meter(user, self.spec.max_response_bytes)
    }

    /// Whose session a request goes over: the caller's own, or nobody's where all share it.
    pub(super) fn session_owner(&self, access: &UserAccess) -> UserId {
        match self.spec.session.mode {
            SessionMode::Shared => UserId::nobody(),
            _ => access.user().clone(),
        }
    }

    /// The manifest's headers and the credential: what every request carries.
    pub(super) fn headers(&self, access: &UserAccess) -> Result<HeaderMap, Error> {
        let mut headers = render_headers(&self.spec.headers, &access.principal.trusted())?;
        if let Some(token) = &access.token {
            headers.insert(self.credentials.header_name(), token.header_value());
        }
        Ok(headers)
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response, AttemptError> {
        Ok(self.client.send(method, url, headers, body).await?)
    }

    /// Runs a request that nobody waits for, and whose failure can only be logged.
    pub(super) fn spawn_cleanup<F>(
        self: &Arc<Self>,
        what: &'static str,
        work: impl FnOnce(Arc<Self>) -> F,
    ) where
        F: Future<Output = Result<(), AttemptError>> + Send + 'static,
    {
        let (context, work) = (self.clone(), Box::pin(work(self.clone())));
        self.background.spawn(async move {
            let _turn = context.cleanup_permits.acquire().await;
            let outcome = tokio::time::timeout(CLEANUP_TIMEOUT, work).await;
            if let Err(attempt_error) =
                outcome.unwrap_or_else(|_| Err(AttemptError::timeout("no answer in time")))
            {
                tracing::debug!(
                    upstream = context.spec.name,
                    "could not {what}: {}",
                    attempt_error.error.for_log()
                );
            }
        });
    }
}
