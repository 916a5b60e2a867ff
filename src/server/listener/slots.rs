//! Limits the number of open connections. At the limit, the connection that has been idle longest
//! is evicted, so that idle connections cannot lock new clients out.

use std::cmp::Reverse;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::timeouts::ConnectionTimeouts;

/// A connection that has been idle for less is probably about to be used.
const MIN_IDLE: Duration = Duration::from_secs(1);
/// The search for idle connections scans all of them, so it runs at most this often.
const SEARCH_EVERY: Duration = Duration::from_millis(100);
const CLOSING_TIME: Duration = Duration::from_millis(100);

pub(super) struct ConnectionSlots {
    free: Arc<Semaphore>,
    open: Vec<Weak<ConnectionSlot>>,
    /// The idle connections that the last search found, with the longest idle at the end.
    idle: Vec<(Instant, Weak<ConnectionSlot>)>,
    next_search: Instant,
    stop: CancellationToken,
}

/// One connection's slot, which is released when this is dropped.
pub(super) struct ConnectionSlot {
    pub(super) timeouts: ConnectionTimeouts,
    /// Cancelled when the listener stops, or needs the slot for another connection.
    pub(super) closing: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

impl ConnectionSlot {
    pub(super) fn is_long_idle(&self) -> bool {
        self.timeouts.idle_since().is_some_and(|since| since.elapsed() >= MIN_IDLE)
    }
}

impl ConnectionSlots {
    pub(super) fn new(limit: u32, stop: CancellationToken) -> Self {
        let free = Arc::new(Semaphore::new(limit as usize));
        Self { free, open: Vec::new(), idle: Vec::new(), next_search: Instant::now(), stop }
    }

    /// Takes a slot, evicting an idle connection if necessary. Returns `None` if all are busy.
    pub(super) async fn acquire(&mut self) -> Option<Arc<ConnectionSlot>> {
        let _permit = match self.free.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) if self.close_longest_idle() => {
                timeout(CLOSING_TIME, self.free.clone().acquire_owned()).await.ok()?.ok()?
            }
            Err(_) => return None,
        };
        let slot = Arc::new(ConnectionSlot {
            timeouts: ConnectionTimeouts::new(),
            closing: self.stop.child_token(),
            _permit,
        });
        if self.open.len() == self.open.capacity() {
            self.open.retain(|slot| slot.strong_count() > 0);
            self.open.reserve(self.open.len());
        }
        self.open.push(Arc::downgrade(&slot));
        Some(slot)
    }

    /// Evicts the connection that has been idle longest, and returns whether there was one.
    pub(super) fn close_longest_idle(&mut self) -> bool {
        let now = Instant::now();
        if now >= self.next_search {
            self.next_search = now + SEARCH_EVERY;
            let idle = |slot: &Weak<ConnectionSlot>| {
                Some((slot.upgrade()?.timeouts.idle_since()?, slot.clone()))
            };
            self.idle = self.open.iter().filter_map(idle).collect();
            self.idle.sort_unstable_by_key(|(since, _)| Reverse(*since));
        }
        while let Some((_, slot)) = self.idle.pop_if(|(since, _)| now >= *since + MIN_IDLE) {
            if let Some(slot) = slot.upgrade()
                && slot.is_long_idle()
                && !slot.closing.is_cancelled()
            {
                slot.closing.cancel();
                return true;
            }
        }
        false
    }
}
