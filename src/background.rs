//! Work that outlives the call that began it: mints, handshakes and the closing of sessions.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Holds its runtime's handle, so that a `Drop` on any thread can start a task.
#[derive(Clone)]
pub(crate) struct Background {
    runtime: Handle,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Background {
    pub(crate) fn on_this_runtime() -> Self {
        Self {
            runtime: Handle::current(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }
    }

    /// Runs work that [`finish`](Self::finish) waits for.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(work, &self.runtime);
    }

    /// Runs work that is of no use once the engine stops, and drops it then.
    pub(crate) fn spawn_until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.stopping.clone();
        self.spawn(async move {
            stopping.run_until_cancelled(work).await;
        });
    }

    pub(crate) async fn stopping(&self) {
        self.stopping.cancelled().await;
    }

    /// Whether everything ended in time.
    pub(crate) async fn finish(&self, patience: Duration) -> bool {
        self.stopping.cancel();
        self.tasks.close();
        tokio::time::timeout(patience, self.tasks.wait()).await.is_ok()
    }
}
