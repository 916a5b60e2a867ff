//! Routes each message of a shared stream to the request that waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::batch::without_brackets;
use super::{AttemptError, RpcResult, UpstreamResponse};
use crate::http::{Buffered, HttpError};
use crate::mcp::{self, Incoming};

type Delivery = Result<RpcResult, AttemptError>;

/// A stream counts as hung when this many requests in a row have timed out with no message on it.
const TIMEOUTS_UNTIL_HUNG: u32 = 3;

/// A request that is dropped sooner than this does not count as a timeout.
const MIN_COUNTED_WAIT: Duration = Duration::from_millis(250);

/// Of an oversized message, this many bytes at each end are kept, to find its id in.
const KEPT_ENDS: usize = 256;

/// The requests that wait for a response. `waiting` is `None` once the stream has ended.
pub(super) struct PendingRequests {
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Delivery>>>>,
    limit: usize,
    /// Set once a message with no id could be meant for a request other than the one that waits.
    requires_ids: AtomicBool,
    /// How many requests have timed out since the last message, and when the last of them did.
    unanswered_run: Mutex<Option<(u32, Instant)>>,
}

impl PendingRequests {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            waiting: Mutex::new(Some(HashMap::new())),
            limit,
            requires_ids: AtomicBool::new(false),
            unanswered_run: Mutex::new(None),
        })
    }

    /// From now on, discards any message with no id, since it might hold another user's data.
    pub(super) fn require_ids(&self) {
        self.requires_ids.store(true, Ordering::Relaxed);
    }

    /// Whether the stream has ended or is hung.
    pub(super) fn is_dead(&self) -> bool {
        let is_hung =
            self.unanswered_run.lock().is_some_and(|(count, _)| count >= TIMEOUTS_UNTIL_HUNG);
        is_hung || self.waiting.lock().is_none()
    }

    /// Registers a request, until the returned guard is dropped.
    pub(super) fn expect(
        &self,
        id: u64,
    ) -> Result<(oneshot::Receiver<Delivery>, PendingGuard<'_>), AttemptError> {
        let (waiter, response) = oneshot::channel();
        self.waiting.lock().as_mut().ok_or_else(closed)?.insert(id, waiter);
        Ok((response, PendingGuard { pending: self, id, since: Instant::now() }))
    }

    /// Hands a response to its request. If the message is the server's own request, this returns
    /// the response to send back. Anything else, such as a start-up banner, is skipped.
    pub(super) fn deliver(&self, message: Buffered) -> Option<Vec<u8>> {
        *self.unanswered_run.lock() = None;
        let too_large = message.bytes.len() > self.limit;
        let is_log_line = || memchr::memmem::find(&message.bytes, b"\"jsonrpc\"").is_none();
        let (id, outcome) = match Incoming::read(&message.bytes)? {
            // A structured log has members named `error`, `id` and `method` too.
            Incoming::Request { .. } | Incoming::Error { id: None, .. } if is_log_line() => {
                return None;
            }
            // JSON-RPC's own error is an object with a code.
            Incoming::Error { error, .. } if error.code == 0 && is_log_line() => return None,
            Incoming::Request { id, method } => return Some(mcp::response_to(&id, &method)),
            Incoming::Notification => return None,
            Incoming::Result { id, .. } if too_large => {
                (id, Err(HttpError::TooLarge(self.limit).into()))
            }
            Incoming::Result { id, start } => {
                (Some(id?), Ok(Ok(UpstreamResponse::mcp(message, start))))
            }
            Incoming::Error { id, error } => (id, Ok(Err(error.into()))),
        };
        self.complete(id, outcome);
        None
    }

    /// Fails the request of an oversized message. `ends` holds the message's beginning and end.
    pub(super) fn fail_oversized(&self, ends: &[u8]) {
        let id = match Incoming::read(without_brackets(ends)) {
            Some(Incoming::Result { id, .. }) => id,
            _ => None,
        };
        self.complete(id, Err(HttpError::TooLarge(self.limit).into()));
    }

    /// Fails the request of an oversized message without waiting for its end, which may never come.
    pub(super) fn fail_oversized_early(&self, beginning: &[u8]) {
        let beginning = &beginning[..beginning.len().min(KEPT_ENDS)];
        // Append a byte, so that a cut just after a nested `"id":7}` is not taken for the message's
        // end.
        let marked = [beginning, b"?"].concat();
        if let Some(Incoming::Result { id: id @ Some(_), .. }) =
            Incoming::read(without_brackets(&marked))
        {
            self.complete(id, Err(HttpError::TooLarge(self.limit).into()));
        }
    }

    /// A response with no id is delivered only if exactly one request waits, the session has one
    /// user, and no earlier request was abandoned.
    fn complete(&self, id: Option<u64>, outcome: Delivery) {
        let mut waiting = self.waiting.lock();
        let Some(waiting) = waiting.as_mut() else { return };
        let is_certain = waiting.len() == 1 && !self.requires_ids.load(Ordering::Relaxed);
        let id = id.or_else(|| waiting.keys().next().copied().filter(|_| is_certain));
        if let Some(waiter) = id.and_then(|id| waiting.remove(&id)) {
            let _ = waiter.send(outcome);
        }
    }

    pub(super) fn close(&self, failure: &AttemptError) {
        for (_, waiter) in self.waiting.lock().take().into_iter().flatten() {
            let _ = waiter.send(Err(failure.clone()));
        }
    }
}

/// Keeps the beginning and the end of an oversized message, one of which holds its id.
pub(super) fn both_ends(message: &[u8]) -> Vec<u8> {
    let (beginning, rest) = message.split_at(message.len().min(KEPT_ENDS));
    [beginning, &rest[rest.len().saturating_sub(KEPT_ENDS)..]].concat()
}

pub(super) fn closed() -> AttemptError {
    AttemptError::broken("the session had already ended").without_effect()
}

/// Unregisters a request that is dropped before its response.
pub(super) struct PendingGuard<'a> {
    pending: &'a PendingRequests,
    id: u64,
    since: Instant,
}

impl Drop for PendingGuard<'_> {
    fn drop(&mut self) {
        let unanswered =
            self.pending.waiting.lock().as_mut().and_then(|waiting| {
                waiting.remove(&self.id).inspect(|_| self.pending.require_ids())
            });
        if unanswered.is_some() && self.since.elapsed() >= MIN_COUNTED_WAIT {
            let mut unanswered_run = self.pending.unanswered_run.lock();
            // Requests that waited at the same time count as one timeout.
            if unanswered_run.is_none_or(|(_, last)| last <= self.since) {
                *unanswered_run =
                    Some((unanswered_run.map_or(0, |(count, _)| count) + 1, Instant::now()));
            }
        }
    }
}
