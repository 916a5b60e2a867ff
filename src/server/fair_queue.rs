//! Queues expensive work, such as serializing a long tool list. Each user runs one job at a time,
//! so another user waits for one of their jobs and not for their whole backlog.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore};

use crate::caller::UserId;
use crate::error::{Error, ErrorCode};
use crate::per_user::upgrade_or_default;

pub(super) struct FairQueue {
    users: Mutex<HashMap<UserId, Weak<tokio::sync::Mutex<()>>>>,
    threads: Arc<Semaphore>,
}

pub(super) struct QueuePermit {
    _turn: OwnedMutexGuard<()>,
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
        let turn = upgrade_or_default(&mut self.users.lock(), user.clone());
        QueuePermit { _turn: turn.lock_owned().await, threads: self.threads.clone() }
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
        let done = tokio::task::spawn_blocking(move || {
            let _permits = (self, thread);
            work()
        });
        done.await.map_err(|_| Error::new(ErrorCode::Internal, "the response could not be written"))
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
