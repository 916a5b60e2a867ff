//! Queues expensive work, such as serializing a long tool list. Each user runs one job at a time,
//! so another user waits for one of their jobs and not for their whole backlog.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::caller::UserId;
use crate::error::{Error, ErrorCode};

pub(super) struct FairQueue {
    users: Mutex<HashMap<UserId, Weak<Semaphore>>>,
    threads: Arc<Semaphore>,
}

pub(super) struct QueuePermit {
    _own: OwnedSemaphorePermit,
    threads: Arc<Semaphore>,
}

impl Default for FairQueue {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self { users: Mutex::default(), threads: Arc::new(Semaphore::new(cores)) }
    }
}

impl FairQueue {
    pub(super) async fn wait(&self, user: &UserId) -> QueuePermit {
        let own = {
            let mut users = self.users.lock();
            if users.len() == users.capacity() {
                users.retain(|_, own| own.strong_count() > 0);
            }
            let known = users.entry(user.clone()).or_default();
            let own = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(1)));
            *known = Arc::downgrade(&own);
            own
        };
        let own = own.acquire_owned().await.expect("the semaphore is never closed");
        QueuePermit { _own: own, threads: self.threads.clone() }
    }
}

impl QueuePermit {
    /// Runs the work on a blocking thread, so that it does not delay calls.
    pub(super) async fn run_blocking<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let thread = self.threads.clone().acquire_owned().await;
        // The permits move into the closure: a blocking task keeps running after its client hangs up.
        let done = tokio::task::spawn_blocking(move || (work(), drop((self, thread))).0).await;
        done.map_err(|_| Error::new(ErrorCode::Internal, "the response could not be written"))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::FairQueue;
    use crate::caller::UserId;

    #[tokio::test]
    async fn a_users_backlog_stands_in_nobody_elses_way() {
        let fair_queue = FairQueue::default();
        let [li, wang] = ["li", "wang"].map(|name| UserId::new("issuer", "acme", name));
        let first = fair_queue.wait(&li).await;
        let mut backlog: Vec<_> = (0..100).map(|_| fair_queue.wait(&li).boxed()).collect();
        assert!(backlog.iter_mut().all(|permit| permit.now_or_never().is_none()));
        assert_eq!(fair_queue.wait(&wang).await.run_blocking(|| 7).await.unwrap(), 7);
        drop(first);
        backlog.remove(0).await;
    }
}
