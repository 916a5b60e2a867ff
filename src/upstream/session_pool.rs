//! The pool of an upstream's sessions. It picks the session for each call, and evicts idle ones.
//!
//! Nothing here closes a session directly. The table and each call hold a reference, and the
//! connection closes when the last one is dropped. So a session cannot close while a call uses it,
//! and no error or dropped future can leave one open.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::Instant;

use super::connection::Connection;
use super::login_end::LoginEnd;
use super::{AttemptError, Cause, ConnectParams, UpstreamContext, UserAccess, stdio};
use crate::caller::{UserId, fingerprint};
use crate::catalog::{SessionMode, Transport};
use crate::correlation::{Correlation, log_call};
use crate::credential::{Grant, RevocationFlags, Token};
use crate::per_user::PerUser;

/// At shutdown, a running handshake gets this long to return its session id, so that it can be
/// closed.
const HANDSHAKE_GRACE: Duration = Duration::from_millis(500);

/// A handshake that has timed out gets this much longer, for the same reason.
const LATE_HANDSHAKE: Duration = Duration::from_secs(10);

/// Identifies one of a user's sessions. It sorts the sessions of one conversation together.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SessionKey {
    lifetime: Lifetime,
    grant: Grant,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Lifetime {
    #[default]
    User,
    Conversation(Arc<str>),
    Call(u64),
}

type Key = (UserId, SessionKey);

pub(super) struct Session {
    profile_fingerprint: u64,
    opened_with: Option<Token>,
    access: Arc<Mutex<UserAccess>>,
    connection: SetOnce<Result<Connection, Box<AttemptError>>>,
}

impl Session {
    pub(super) fn connection(&self) -> Option<&Connection> {
        self.connection.get()?.as_ref().ok()
    }

    pub(super) fn access(&self) -> UserAccess {
        self.access.lock().clone()
    }

    /// Prevents minting a token just to close this session, after a logout or a rejected token.
    fn forbid_minting(&self) {
        let principal = &mut self.access.lock().principal;
        principal.caller = principal.caller.clone().with_login_expiry(std::time::UNIX_EPOCH);
    }

    fn is_usable(&self) -> bool {
        self.connection.get().is_none_or(|opened| opened.as_ref().is_ok_and(|it| !it.is_dead()))
    }
}

struct PooledSession {
    session: Arc<Session>,
    leases: usize,
    last_used: Instant,
    /// The latest end of the logins that have used it.
    login_end: LoginEnd,
}

#[derive(Default)]
pub(super) struct SessionPool {
    table: Mutex<PerUser<SessionKey, PooledSession>>,
    /// No session's `login_end` is earlier. It is locked after `table`.
    first_login_end: Mutex<LoginEnd>,
    /// Notified when a session becomes idle or is removed, to wake the calls that wait for a slot.
    room: Notify,
}

impl SessionPool {
    pub(super) async fn lease(
        &self,
        context: &Arc<UpstreamContext>,
        access: &UserAccess,
        flags: &RevocationFlags,
        timeout: Duration,
    ) -> Result<Lease<'_>, AttemptError> {
        let profile_fingerprint = profile_fingerprint(context, access)?;
        loop {
            let room = self.room.notified();
            let Some(held) = self.try_acquire(context, access, flags, profile_fingerprint) else {
                room.await;
                continue;
            };
            if held.is_new {
                open(context.clone(), held.session.clone(), timeout);
            } else {
                *held.session.access.lock() = access.clone();
            }
            let tokens = held.session.opened_with.as_ref().zip(access.token.as_ref());
            let used_older_token = || {
                tokens.is_some_and(|(theirs, ours)| theirs.header_value() != ours.header_value())
            };
            match held.session.connection.wait().await {
                Ok(_) => return Ok(Lease(Some(held))),
                // The handshake failed with an older token than ours, so try again with ours.
                Err(failure) if failure.cause == Cause::Unauthorized && used_older_token() => {}
                Err(failure) => return Err(AttemptError::clone(failure)),
            }
        }
    }

    /// Returns `None` if the user has no free session slot, and no idle session can be evicted.
    fn try_acquire(
        &self,
        context: &UpstreamContext,
        access: &UserAccess,
        flags: &RevocationFlags,
        profile_fingerprint: u64,
    ) -> Option<HeldSession<'_>> {
        let mut table = self.table.lock();
        // Read the flags under the lock, because a logout sets them before it empties the table.
        let key = key(context, access, flags);
        let login_end = LoginEnd::of(access, &key.0);
        if let Some(entry) = table.touch(&key) {
            if entry.session.profile_fingerprint == profile_fingerprint && entry.session.is_usable()
            {
                entry.leases += 1;
                entry.login_end = entry.login_end.max(login_end);
                let session = entry.session.clone();
                return Some(HeldSession { sessions: self, key, session, is_new: false });
            }
        } else if !table.make_room(&key.0, context.spec.session.max_sessions, |it| it.leases == 0) {
            return None;
        }
        let (opened_with, access) = (access.token.clone(), Arc::new(Mutex::new(access.clone())));
        let connection = SetOnce::new();
        let session = Arc::new(Session { profile_fingerprint, opened_with, access, connection });
        let entry = PooledSession {
            session: session.clone(),
            leases: 1,
            last_used: Instant::now(),
            login_end,
        };
        let mut first = self.first_login_end.lock();
        *first = login_end.min(*first);
        table.insert(key.clone(), entry);
        Some(HeldSession { sessions: self, key, session, is_new: true })
    }

    pub(super) fn close_user(&self, user: &UserId) {
        for entry in self.table.lock().remove_user(user) {
            entry.session.forbid_minting();
        }
        self.room.notify_waiters();
    }

    pub(super) fn close_conversation(&self, user: &UserId, conversation: &str) {
        let lifetime = Lifetime::Conversation(conversation.into());
        let first = SessionKey { lifetime: lifetime.clone(), grant: Grant::default() };
        self.table.lock().remove_run(user, first, |key| key.lifetime == lifetime);
        self.room.notify_waiters();
    }

    pub(super) fn close_all(&self) {
        let _dropped_outside_the_lock = std::mem::take(&mut *self.table.lock());
        self.room.notify_waiters();
    }

    /// Closes the unused sessions whose logins have all expired.
    pub(super) fn close_expired(&self) {
        let due = LoginEnd::due();
        if *self.first_login_end.lock() > due {
            return;
        }
        let (mut table, mut first) = (self.table.lock(), LoginEnd::Never);
        let _dropped_outside_the_lock = table.remove_all(|entry| {
            let is_due = entry.leases == 0 && entry.login_end <= due;
            if !is_due {
                first = first.min(entry.login_end);
            }
            is_due
        });
        *self.first_login_end.lock() = first;
        drop(table);
    }

    pub(super) fn close_idle(&self, timeout: Duration) {
        let is_due = |entry: &PooledSession| entry.last_used.elapsed() >= timeout;
        while self.table.lock().remove_oldest(|entry| entry.leases == 0, is_due).is_some() {}
    }
}

fn key(context: &UpstreamContext, access: &UserAccess, flags: &RevocationFlags) -> Key {
    let own = || Lifetime::Call(context.request_id());
    let grant = access.principal.grant.clone();
    let lifetime = match (context.spec.session.mode, &flags.conversation) {
        (SessionMode::Shared, _) => {
            let grant = Grant { rights: 0, ..grant };
            return (UserId::nobody(), SessionKey { lifetime: Lifetime::User, grant });
        }
        _ if flags.logged_out.load(Ordering::Relaxed) => own(),
        (SessionMode::User, _) => Lifetime::User,
        (SessionMode::Conversation, Some(id))
            if !flags.conversation_ended.load(Ordering::Relaxed) =>
        {
            Lifetime::Conversation(id.clone())
        }
        (SessionMode::Conversation | SessionMode::Call, _) => own(),
    };
    (access.principal.caller.id().clone(), SessionKey { lifetime, grant })
}

/// A digest of the values that a session is opened with. When they change, the session is replaced.
fn profile_fingerprint(
    context: &UpstreamContext,
    access: &UserAccess,
) -> Result<u64, AttemptError> {
    Ok(match &context.spec.transport {
        Transport::Stdio(command) => fingerprint(stdio::environment(command, access)?),
        _ if context.spec.session.mode == SessionMode::Shared => 0,
        // A server may take a user's role from the handshake's headers, and keep it for the session.
        _ if context.spec.headers.iter().any(|(_, text)| text.has_profile()) => {
            fingerprint(&access.principal.profile)
        }
        _ => context.credentials.profile_fingerprint(&access.principal),
    })
}

/// Runs the handshake in its own task. Dropping it halfway would leak a session on the server.
fn open(context: Arc<UpstreamContext>, session: Arc<Session>, timeout: Duration) {
    let background = context.background.clone();
    context.background.clone().spawn(Correlation::inherit(async move {
        let timeout = context.handshake_time(timeout);
        // Only an HTTP session needs its id to be closed. Disconnecting ends any other.
        let needs_id = matches!(context.spec.transport, Transport::StreamableHttp(_));
        let grace = if needs_id { LATE_HANDSHAKE } else { Duration::ZERO };
        let handshake = async {
            let slot = context.session_slots.clone().acquire_owned().await;
            let (slot, access) = (slot.map_err(AttemptError::unreachable)?, session.access.clone());
            log_call!(debug, upstream = context.spec.name, "opening a session");
            Connection::open(ConnectParams { context, access, slot }).await
        };
        let handshake = Box::pin(AssertUnwindSafe(handshake).catch_unwind());
        let panicked = |_| Err(AttemptError::broken("the handshake panicked"));
        let complete =
            |opened: Result<_, _>| drop(session.connection.set(opened.map_err(Box::new)));
        let timed_out = async {
            tokio::time::sleep(timeout).await;
            complete(Err(AttemptError::broken("the handshake got no answer in time")));
            tokio::time::sleep(grace).await;
        };
        let stopped = async {
            background.stopping().await;
            tokio::time::sleep(HANDSHAKE_GRACE).await;
            complete(Err(AttemptError::broken("the engine is shutting down")));
        };
        // A connection that arrives after the timeout was reported is dropped, which closes it.
        tokio::select! {
            connection = handshake => complete(connection.unwrap_or_else(panicked)),
            () = timed_out => {}
            () = stopped => {}
        }
    }));
}

/// Keeps a session open while a call uses it. It is empty for stateless and REST upstreams.
pub(crate) struct Lease<'a>(Option<HeldSession<'a>>);

struct HeldSession<'a> {
    sessions: &'a SessionPool,
    key: Key,
    session: Arc<Session>,
    is_new: bool,
}

impl Lease<'_> {
    pub(crate) fn none() -> Self {
        Self(None)
    }

    pub(super) fn session(&self) -> Option<&Arc<Session>> {
        self.0.as_ref().map(|held| &held.session)
    }

    pub(super) fn connection(&self) -> Option<&Connection> {
        self.session()?.connection()
    }

    /// Whether this call opened the session; `None` where there is none.
    pub(crate) fn is_new(&self) -> Option<bool> {
        self.0.as_ref().map(|held| held.is_new)
    }

    /// Removes the session from the pool. It closes when its last lease is dropped.
    pub(crate) fn retire(&self) {
        if let Some(held) = &self.0 {
            held.session.forbid_minting();
            held.sessions.table.lock().remove_if(&held.key, |entry| held.is(entry));
        }
    }

    /// Releases a session whose token was rejected, and gives it a valid token for its DELETE.
    pub(crate) fn close_with(self, token: Option<&Token>) {
        if let Some(session) = self.session() {
            session.access.lock().token = token.cloned();
        }
    }
}

impl HeldSession<'_> {
    fn is(&self, entry: &PooledSession) -> bool {
        Arc::ptr_eq(&entry.session, &self.session)
    }
}

impl Drop for HeldSession<'_> {
    fn drop(&mut self) {
        let mut table = self.sessions.table.lock();
        if matches!(self.key.1.lifetime, Lifetime::Call(_)) || !self.session.is_usable() {
            table.remove_if(&self.key, |entry| self.is(entry));
        } else if let Some(entry) = table.touch(&self.key).filter(|entry| self.is(entry)) {
            entry.leases -= 1;
            entry.last_used = Instant::now();
        }
        drop(table);
        self.sessions.room.notify_waiters();
    }
}
