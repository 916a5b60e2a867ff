//! Handing each message of a shared stream to the request that waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::connection::RpcResult;
use super::{AttemptError, UpstreamResponse};
use crate::http::{Buffered, HttpError};
use crate::mcp::{self, Incoming};

type Delivery = Result<RpcResult, AttemptError>;

/// A stream that has said nothing through this many requests, given up one after another, is hung.
const TIMEOUTS_UNTIL_HUNG: u32 = 3;

/// A request given up sooner than this shows nothing.
const MIN_COUNTED_WAIT: Duration = Duration::from_millis(250);

/// How much is kept of each end of a message that is too long, to find its id in.
const KEPT_ENDS: usize = 256;

/// The requests that wait for an answer; `None` once the stream has ended.
pub(super) struct PendingRequests {
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Delivery>>>>,
    limit: usize,
    /// Set once a message with no id could be meant for a request other than the one that waits.
    requires_ids: AtomicBool,
    /// How many requests have been given up since the last message, and when the last of them was.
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

    /// From now on, a message with no id reaches nobody. It might hold another user's data.
    pub(super) fn require_ids(&self) {
        self.requires_ids.store(true, Ordering::Relaxed);
    }

    /// Whether its stream has ended, or hangs.
    pub(super) fn is_dead(&self) -> bool {
        let is_hung =
            self.unanswered_run.lock().is_some_and(|(count, _)| count >= TIMEOUTS_UNTIL_HUNG);
        is_hung || self.waiting.lock().is_none()
    }

    /// Puts a request on the list, for as long as the second value lives.
    pub(super) fn expect(
        &self,
        id: u64,
    ) -> Result<(oneshot::Receiver<Delivery>, PendingGuard<'_>), AttemptError> {
        let (waiter, answer) = oneshot::channel();
        self.waiting.lock().as_mut().ok_or_else(closed)?.insert(id, waiter);
        Ok((answer, PendingGuard { pending: self, id, since: Instant::now() }))
    }

    /// Hands a message to its request, and returns what to send back if it is the server's own.
    /// Anything else, such as a banner, is skipped.
    pub(super) fn deliver(&self, message: Buffered) -> Option<Vec<u8>> {
        *self.unanswered_run.lock() = None;
        let too_large = message.bytes.len() > self.limit;
        let is_log_line = || memchr::memmem::find(&message.bytes, b"\"jsonrpc\"").is_none();
        let (id, outcome) = match Incoming::read(&message.bytes)? {
            // A structured log has members named `error`, `id` and `method` too.
            Incoming::Request { .. } | Incoming::Error { id: None, .. } if is_log_line() => {
                return None;
            }
            Incoming::Request { id, method } => return Some(mcp::answer_to(&id, &method)),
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

    /// For a message past the limit, of which `ends` holds the beginning and the end.
    pub(super) fn refuse(&self, ends: &[u8]) {
        let id = match Incoming::read(ends) {
            Some(Incoming::Result { id, .. }) => id,
            _ => None,
        };
        self.complete(id, Err(HttpError::TooLarge(self.limit).into()));
    }

    /// For a message past the limit that has not ended, and may never.
    pub(super) fn refuse_early(&self, beginning: &[u8]) {
        let beginning = &beginning[..beginning.len().min(KEPT_ENDS)];
        // The mark keeps a cut that falls after an inner `"id":7}` from passing for the message's end.
        let marked = [beginning, b"?"].concat();
        if let Some(Incoming::Result { id: id @ Some(_), .. }) = Incoming::read(&marked) {
            self.complete(id, Err(HttpError::TooLarge(self.limit).into()));
        }
    }

    /// An answer with no id can be placed only while a single request waits, on one user's session on
    /// which none has been abandoned.
    fn complete(&self, id: Option<u64>, outcome: Delivery) {
        let mut waiting = self.waiting.lock();
        let Some(waiting) = waiting.as_mut() else { return };
        let is_certain = waiting.len() == 1 && !self.requires_ids.load(Ordering::Relaxed);
        let id = id.or_else(|| waiting.keys().next().copied().filter(|_| is_certain));
        if let Some(waiter) = id.and_then(|id| waiting.remove(&id)) {
            let _ = waiter.send(outcome);
        }
    }

    pub(super) fn close(&self, attempt_error: &AttemptError) {
        for (_, waiter) in self.waiting.lock().take().into_iter().flatten() {
            let _ = waiter.send(Err(attempt_error.clone()));
        }
    }
}

/// All that is needed of a message that is too long.
pub(super) fn both_ends(message: &[u8]) -> Vec<u8> {
    let (beginning, rest) = message.split_at(message.len().min(KEPT_ENDS));
    [beginning, &rest[rest.len().saturating_sub(KEPT_ENDS)..]].concat()
}

pub(super) fn closed() -> AttemptError {
    AttemptError::unreachable("the session had already ended")
}

/// Takes a request off the list when it is dropped unanswered.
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
            // Requests that waited side by side were one silence.
            if unanswered_run.is_none_or(|(_, last)| last <= self.since) {
                *unanswered_run =
                    Some((unanswered_run.map_or(0, |(count, _)| count) + 1, Instant::now()));
            }
        }
    }
}
