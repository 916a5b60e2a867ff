//! Tracks the running MCP requests, so that `notifications/cancelled` can stop one.
//!
//! There are no sessions and every client numbers its requests from 1, so a JSON-RPC id alone
//! identifies nothing. A cancellation must come from the same user, with the same credentials and
//! conversation, and must match exactly one request.

use std::collections::HashMap;
use std::hash::RandomState;
use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::caller::UserId;

#[derive(Default)]
pub(super) struct Cancellations {
    running: Mutex<HashMap<RequestKey, Vec<Arc<Notify>>>>,
    pub(super) hasher: RandomState,
}

/// The user, and a hash of the JSON-RPC id, the credentials and the conversation.
pub(super) type RequestKey = (UserId, u64);

impl Cancellations {
    /// Runs `work` until it completes, or returns `None` if a cancellation arrives first.
    pub(super) async fn run<T>(
        &self,
        key: RequestKey,
        work: Pin<&mut impl Future<Output = T>>,
    ) -> Option<T> {
        let entry = Registration { owner: self, key, cancelled: Arc::default() };
        self.running.lock().entry(entry.key.clone()).or_default().push(entry.cancelled.clone());
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = entry.cancelled.notified() => None,
        }
    }

    pub(super) fn cancel(&self, key: &RequestKey) {
        if let Some([only]) = self.running.lock().get(key).map(Vec::as_slice) {
            only.notify_one();
        }
    }
}

struct Registration<'a> {
    owner: &'a Cancellations,
    key: RequestKey,
    cancelled: Arc<Notify>,
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let mut running = self.owner.running.lock();
        if let Some(mut others) = running.remove(&self.key).filter(|all| all.len() > 1) {
            others.retain(|other| !Arc::ptr_eq(other, &self.cancelled));
            running.insert(self.key.clone(), others);
        }
    }
}
