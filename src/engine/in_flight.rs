//! Tracks the calls in flight, so that a logout can reach them and a shutdown can wait for them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::caller::UserId;
use crate::credential::RevocationFlags;
use crate::error::{Error, ErrorCode};

#[derive(Default)]
pub(super) struct InFlightCalls {
    state: Mutex<State>,
    emptied: Notify,
}

#[derive(Default)]
struct State {
    by_user: HashMap<UserId, Vec<Arc<RevocationFlags>>>,
    closed: bool,
}

impl InFlightCalls {
    pub(super) fn begin<'a>(
        &'a self,
        user: &'a UserId,
        conversation: Option<&str>,
    ) -> Result<InFlightCall<'a>, Error> {
        let flags = Arc::new(RevocationFlags {
            conversation: conversation.map(Arc::from),
            ..RevocationFlags::default()
        });
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::new(ErrorCode::UpstreamUnavailable, "toolgate is shutting down"));
        }
        state.by_user.entry(user.clone()).or_default().push(flags.clone());
        Ok(InFlightCall { calls: self, user, flags })
    }

    pub(super) fn mark_logged_out(&self, user: &UserId) {
        for flags in self.state.lock().by_user.get(user).into_iter().flatten() {
            flags.logged_out.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn mark_ended(&self, user: &UserId, conversation: &str) {
        for flags in self.state.lock().by_user.get(user).into_iter().flatten() {
            if flags.conversation.as_deref() == Some(conversation) {
                flags.conversation_ended.store(true, Ordering::Relaxed);
            }
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// Refuses new calls and waits for the others. Each has a deadline, so the wait is bounded.
    pub(super) async fn drain(&self) {
        self.state.lock().closed = true;
        loop {
            let emptied = self.emptied.notified();
            if self.state.lock().by_user.is_empty() {
                return;
            }
            emptied.await;
        }
    }
}

pub(super) struct InFlightCall<'a> {
    calls: &'a InFlightCalls,
    user: &'a UserId,
    flags: Arc<RevocationFlags>,
}

impl InFlightCall<'_> {
    pub(super) fn flags(&self) -> &RevocationFlags {
        &self.flags
    }
}

impl Drop for InFlightCall<'_> {
    fn drop(&mut self) {
        let mut state = self.calls.state.lock();
        let Some(own) = state.by_user.get_mut(self.user) else { return };
        own.retain(|flags| !Arc::ptr_eq(flags, &self.flags));
        if own.is_empty() {
            state.by_user.remove(self.user);
        }
        if state.closed && state.by_user.is_empty() {
            self.calls.emptied.notify_waiters();
        }
    }
}
