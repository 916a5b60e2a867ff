//! Tracks the running MCP requests, so that `notifications/cancelled` can stop one.
//!
//! There are no sessions and every client numbers its requests from 1, so a JSON-RPC id alone
//! identifies nothing. A cancellation must come from the same user, with the same credentials and
//! conversation, and must match exactly one request.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::dispatch::Peer;
use crate::caller::UserId;

#[derive(Default)]
pub(in crate::server) struct Cancellations {
    running: Mutex<HashMap<Key, Vec<Arc<Notify>>>>,
    hasher: RandomState,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    user: UserId,
    /// A hash of the JSON-RPC id, the credentials and the conversation.
    request: u64,
}

impl Cancellations {
    /// Runs `work` until it completes, or returns `None` if a cancellation arrives first.
    pub(super) async fn run<T>(
        &self,
        peer: &Peer<'_>,
        id: &str,
        work: Pin<&mut impl Future<Output = T>>,
    ) -> Option<T> {
        let entry = Entry { owner: self, key: self.key(peer, id), cancelled: Arc::default() };
        self.running.lock().entry(entry.key.clone()).or_default().push(entry.cancelled.clone());
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = entry.cancelled.notified() => None,
        }
    }

    pub(super) fn cancel(&self, peer: &Peer<'_>, id: &str) {
        if let Some([only]) = self.running.lock().get(&self.key(peer, id)).map(Vec::as_slice) {
            only.notify_one();
        }
    }

    fn key(&self, peer: &Peer<'_>, id: &str) -> Key {
        let request = self.hasher.hash_one((id, peer.credentials, peer.ids.conversation));
        Key { user: peer.caller.id().clone(), request }
    }
}

struct Entry<'a> {
    owner: &'a Cancellations,
    key: Key,
    cancelled: Arc<Notify>,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let mut running = self.owner.running.lock();
        if let Some(mut others) = running.remove(&self.key).filter(|all| all.len() > 1) {
            others.retain(|other| !Arc::ptr_eq(other, &self.cancelled));
            running.insert(self.key.clone(), others);
        }
    }
}
