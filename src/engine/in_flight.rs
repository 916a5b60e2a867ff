//! Tracks the calls in flight, so that a logout can reach them and a shutdown can wait for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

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
    flags: HashMap<UserId, Vec<Arc<RevocationFlags>>>,
    closed: bool,
}

impl InFlightCalls {
    pub(super) fn begin<'a>(
        &'a self,
        user: &'a UserId,
        conversation: Option<&str>,
    ) -> Result<InFlightCall<'a>, Error> {
        let revoked = Arc::new(RevocationFlags {
            conversation: conversation.map(Arc::from),
            ..RevocationFlags::default()
        });
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::new(ErrorCode::UpstreamUnavailable, "toolgate is shutting down"));
        }
        state.flags.entry(user.clone()).or_default().push(revoked.clone());
        Ok(InFlightCall { calls: self, user, revoked })
    }

    pub(super) fn mark_logged_out(&self, user: &UserId) {
        for revoked in self.state.lock().flags.get(user).into_iter().flatten() {
            revoked.logged_out.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn mark_ended(&self, user: &UserId, conversation: &str) {
        for revoked in self.state.lock().flags.get(user).into_iter().flatten() {
            if revoked.conversation.as_deref() == Some(conversation) {
                revoked.conversation_ended.store(true, Ordering::Relaxed);
            }
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// Refuses new calls and waits for the others. Each has a deadline, so the wait is bounded.
    pub(super) async fn drain(&self) {
        loop {
            let emptied = self.emptied.notified();
            {
                let mut state = self.state.lock();
                state.closed = true;
                if state.flags.is_empty() {
                    return;
                }
            }
            emptied.await;
        }
    }
}

pub(super) struct InFlightCall<'a> {
    calls: &'a InFlightCalls,
    user: &'a UserId,
    revoked: Arc<RevocationFlags>,
}

impl InFlightCall<'_> {
    pub(super) fn revoked(&self) -> &RevocationFlags {
        &self.revoked
    }
}

impl Drop for InFlightCall<'_> {
    fn drop(&mut self) {
        let mut state = self.calls.state.lock();
        let Some(flags) = state.flags.get_mut(self.user) else { return };
        flags.retain(|revoked| !Arc::ptr_eq(revoked, &self.revoked));
        if flags.is_empty() {
            state.flags.remove(self.user);
        }
        if state.closed && state.flags.is_empty() {
            self.calls.emptied.notify_waiters();
        }
    }
}
