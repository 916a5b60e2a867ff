//! Enforces `maxConcurrency`: it limits an upstream's concurrent calls, gives each user a fair
//! share of the slots, and keeps a bounded queue for the other calls.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::caller::UserId;
use crate::error::{Error, ErrorCode};
use crate::per_user::SHARES;

/// The queue holds this many calls for each slot, and at least `MIN_QUEUE`.
const QUEUE_PER_SLOT: usize = 4;
const MIN_QUEUE: usize = 128;

pub(crate) struct ConcurrencyLimiter {
    slots: Semaphore,
    size: usize,
    share: usize,
    queue: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The number of calls that are running or queued, in total and for each user.
    present: usize,
    users: HashMap<UserId, (usize, Arc<Semaphore>)>,
}

impl ConcurrencyLimiter {
    pub(crate) fn new(max_concurrency: usize, shared_slots: usize) -> Self {
        let size = max_concurrency.clamp(1, Semaphore::MAX_PERMITS / (2 * QUEUE_PER_SLOT));
        Self {
            slots: Semaphore::new(size),
            size,
            share: (shared_slots.min(size) / SHARES).max(1),
            queue: (size * QUEUE_PER_SLOT).max(MIN_QUEUE),
            state: Mutex::default(),
        }
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.size - self.slots.available_permits()
    }

    /// Joins the queue, or fails at once if that is full.
    pub(crate) fn join<'a>(&'a self, user: &'a UserId) -> Result<Permit<'a>, Error> {
        let Self { share, queue, .. } = *self;
        let mut state = self.state.lock();
        if state.present >= self.size + queue {
            return Err(full(
                "the upstream is overloaded: its `maxConcurrency` and its queue are full",
            ));
        }
        let (present, own) =
            state.users.entry(user.clone()).or_insert_with(|| (0, Arc::new(Semaphore::new(share))));
        if *present >= share + queue / SHARES {
            return Err(full(
                "this user's share of the upstream's `maxConcurrency` and of its queue is full",
            ));
        }
        *present += 1;
        let own = own.clone();
        state.present += 1;
        Ok(Permit { limiter: self, user, own, permits: None })
    }
}

fn full(cause: &'static str) -> Error {
    let message = "too many calls are waiting for the upstream; try again shortly";
    Error::new(ErrorCode::UpstreamUnavailable, message)
        .logged_as(cause)
        .with_retry_after(Duration::from_secs(1))
}

/// A call's entry in the queue. After [`wait`](Self::wait), it also holds a concurrency slot.
pub(crate) struct Permit<'a> {
    limiter: &'a ConcurrencyLimiter,
    user: &'a UserId,
    own: Arc<Semaphore>,
    permits: Option<(OwnedSemaphorePermit, SemaphorePermit<'a>)>,
}

impl Permit<'_> {
    pub(crate) async fn wait(&mut self) {
        // Wait for the user's own share first, so that their backlog does not delay other users.
        let own = self.own.clone().acquire_owned().await.ok();
        self.permits = own.zip(self.limiter.slots.acquire().await.ok());
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.permits = None;
        let mut state = self.limiter.state.lock();
        state.present -= 1;
        if let Some((present, _)) = state.users.get_mut(self.user) {
            *present -= 1;
            if *present == 0 {
                state.users.remove(self.user);
            }
        }
    }
}
