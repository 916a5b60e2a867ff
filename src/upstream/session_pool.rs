//! Which session a call belongs in, and when each one closes.
//!
//! Nothing here closes a session directly. The table holds one reference and each call holds
//! another, and the link closes when the last one goes. So a session in use cannot be closed under
//! its call, and no error or dropped future can leave one open.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::Instant;

use super::connection::{ConnectParams, Connection};
use super::{AttemptError, Cause, UpstreamContext, UserAccess, stdio};
use crate::caller::{UserId, fingerprint};
use crate::catalog::{SessionMode, Transport};
use crate::credential::{Grant, RevocationFlags, Token};
use crate::mcp::Revision;
use crate::per_user::PerUser;

/// When the engine stops, a handshake gets this long to learn the id of the session to close.
const HANDSHAKE_GRACE: Duration = Duration::from_millis(500);

/// And one that every call has given up on gets this long.
const LATE_HANDSHAKE: Duration = Duration::from_secs(10);

/// Which of a user's sessions. The order puts those of one conversation side by side.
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

    /// After a logout or a refused token, none is minted merely to close the session.
    fn forbid_minting(&self) {
        let principal = &mut self.access.lock().principal;
        principal.caller = principal.caller.clone().with_login_expiry(std::time::UNIX_EPOCH);
    }

    fn is_usable(&self) -> bool {
        self.connection.get().is_none_or(|connection| {
            connection.as_ref().is_ok_and(|connection| !connection.is_dead())
        })
    }
}

struct Entry {
    session: Arc<Session>,
    leases: usize,
    last_used: Instant,
}

#[derive(Default)]
pub(super) struct SessionPool {
    table: Mutex<PerUser<SessionKey, Entry>>,
    /// Rung when a session falls idle or leaves, for calls that found every place in use.
    room: Notify,
}

impl SessionPool {
    pub(super) async fn lease(
        &self,
        context: &Arc<UpstreamContext>,
        access: &UserAccess,
        revoked: &RevocationFlags,
        revision: Option<Revision>,
        time_limit: Duration,
    ) -> Result<Lease<'_>, AttemptError> {
        let profile_fingerprint = profile_fingerprint(context, access)?;
        loop {
            let room = self.room.notified();
            let Some(held) = self.try_acquire(context, access, revoked, profile_fingerprint) else {
                room.await;
                continue;
            };
            if held.is_new {
                open(context.clone(), held.session.clone(), revision, time_limit);
            } else {
                *held.session.access.lock() = access.clone();
            }
            let tokens = held.session.opened_with.as_ref().zip(access.token.as_ref());
            let is_anothers = || {
                tokens.is_some_and(|(theirs, ours)| theirs.header_value() != ours.header_value())
            };
            match held.session.connection.wait().await {
                Ok(_) => return Ok(Lease(Some(held))),
                // The handshake that this call joined began with an older token, so ours is untried.
                Err(attempt_error)
                    if attempt_error.cause == Cause::Unauthorized && is_anothers() => {}
                Err(attempt_error) => return Err(AttemptError::clone(attempt_error)),
            }
        }
    }

    /// `None` while there is no room for this user, and no idle session to close for it.
    fn try_acquire(
        &self,
        context: &UpstreamContext,
        access: &UserAccess,
        revoked: &RevocationFlags,
        profile_fingerprint: u64,
    ) -> Option<HeldSession<'_>> {
        let mut table = self.table.lock();
        // The ticket is read under the lock: a logout marks it first, and empties the table second.
        let key = key(context, access, revoked);
        if let Some(entry) = table.touch(&key) {
            if entry.session.profile_fingerprint == profile_fingerprint && entry.session.is_usable()
            {
                entry.leases += 1;
                return Some(HeldSession {
                    sessions: self,
                    key,
                    session: entry.session.clone(),
                    is_new: false,
                });
            }
        } else if !table.make_room(&key.0, context.spec.session.max_sessions, |it| it.leases == 0) {
            return None;
        }
        let (opened_with, access) = (access.token.clone(), Arc::new(Mutex::new(access.clone())));
        let session = Arc::new(Session {
            profile_fingerprint,
            opened_with,
            access,
            connection: SetOnce::new(),
        });
        table.insert(
            key.clone(),
            Entry { session: session.clone(), leases: 1, last_used: Instant::now() },
        );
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
        self.table.lock().remove_run(user, first, |which| which.lifetime == lifetime);
        self.room.notify_waiters();
    }

    pub(super) fn close_all(&self) {
        let _dropped_outside_the_lock = std::mem::take(&mut *self.table.lock());
        self.room.notify_waiters();
    }

    pub(super) fn close_idle(&self, timeout: Duration) {
        let is_due = |entry: &Entry| entry.last_used.elapsed() >= timeout;
        while self.table.lock().remove_oldest(|entry| entry.leases == 0, is_due).is_some() {}
    }
}

fn key(context: &UpstreamContext, access: &UserAccess, revoked: &RevocationFlags) -> Key {
    let own = || Lifetime::Call(context.request_id());
    let grant = access.principal.grant.clone();
    let lifetime = match (context.spec.session.mode, &revoked.conversation) {
        (SessionMode::Shared, _) => {
            let grant = Grant { rights: 0, ..grant };
            return (UserId::nobody(), SessionKey { lifetime: Lifetime::User, grant });
        }
        _ if revoked.logged_out.load(Ordering::Relaxed) => own(),
        (SessionMode::User, _) => Lifetime::User,
        (SessionMode::Conversation, Some(id))
            if !revoked.conversation_ended.load(Ordering::Relaxed) =>
        {
            Lifetime::Conversation(id.clone())
        }
        (SessionMode::Conversation | SessionMode::Call, _) => own(),
    };
    (access.principal.caller.id().clone(), SessionKey { lifetime, grant })
}

/// A digest of what a session was opened with. A call that brings anything else gets a new one.
fn profile_fingerprint(
    context: &UpstreamContext,
    access: &UserAccess,
) -> Result<u64, AttemptError> {
    Ok(match &context.spec.transport {
        Transport::Stdio(command) => fingerprint(stdio::environment(command, access)?),
        _ if context.spec.session.mode == SessionMode::Shared => 0,
        _ => context.credentials.profile_fingerprint(&access.principal),
    })
}

/// In a task of its own: a handshake dropped halfway would leave a session that nobody knows of.
fn open(
    context: Arc<UpstreamContext>,
    session: Arc<Session>,
    revision: Option<Revision>,
    time_limit: Duration,
) {
    let background = context.background.clone();
    context.background.clone().spawn(async move {
        let time_limit = context.handshake_time(time_limit);
        // On the other transports, hanging up ends the session.
        let needs_id = matches!(context.spec.transport, Transport::StreamableHttp(_));
        let late_answer = if needs_id { LATE_HANDSHAKE } else { Duration::ZERO };
        let handshake = Box::pin(AssertUnwindSafe(async {
            let slot = context.session_slots.clone().acquire_owned().await.map_err(AttemptError::unreachable)?;
            Connection::open(ConnectParams { context, access: session.access.clone(), revision, slot }).await
        }).catch_unwind());
        let complete = |connection: Result<Connection, AttemptError>| drop(session.connection.set(connection.map_err(Box::new)));
        let giving_up = async {
            tokio::time::sleep(time_limit).await;
            complete(Err(AttemptError::broken("the handshake got no answer in time")));
            tokio::time::sleep(late_answer).await;
        };
        let stopped = async {
            background.stopping().await;
            tokio::time::sleep(HANDSHAKE_GRACE).await;
            complete(Err(AttemptError::broken("the engine is shutting down")));
        };
        // A link that comes after the calls have been told otherwise is dropped, and so closed.
        tokio::select! {
            connection = handshake => complete(connection.unwrap_or_else(|_| Err(AttemptError::broken("the handshake panicked")))),
            () = giving_up => {}
            () = stopped => {}
        }
    });
}

/// A call's hold on its session. Stateless and REST upstreams have none to hold.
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

    /// Keeps later calls out of this session. It closes when its last lease goes.
    pub(crate) fn retire(&self) {
        if let Some(held) = &self.0 {
            held.session.forbid_minting();
            held.sessions.table.lock().remove_if(&held.key, |entry| held.is(entry));
        }
    }

    /// Lets go of a session whose token was refused, leaving it a good one to close with.
    pub(crate) fn close_with(self, token: Option<&Token>) {
        if let Some(session) = self.session() {
            session.access.lock().token = token.cloned();
        }
    }
}

impl HeldSession<'_> {
    fn is(&self, entry: &Entry) -> bool {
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
