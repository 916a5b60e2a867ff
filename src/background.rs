//! Runs work that outlives the call that began it, such as mints, handshakes and closing sessions.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// The engine's task tracker. It holds the runtime's handle, so a `Drop` on any thread can spawn.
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

    /// Runs a job until it returns or the engine stops. If it panics, it is logged and started again.
    pub(crate) fn supervise<F>(&self, job: &'static str, start: impl Fn() -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send,
    {
        self.spawn_until_stopped(async move {
            while AssertUnwindSafe(start()).catch_unwind().await.is_err() {
                tracing::error!("the task that {job} panicked, and is started again");
                tokio::time::sleep(RESTART_DELAY).await;
            }
        });
    }

    pub(crate) async fn stopping(&self) {
        self.stopping.cancelled().await;
    }

    /// Stops the background work and waits for it. Returns whether all of it ended in time.
    pub(crate) async fn finish(&self, timeout: Duration) -> bool {
        self.stopping.cancel();
        self.tasks.close();
        tokio::time::timeout(timeout, self.tasks.wait()).await.is_ok()
    }
}

/// Makes this thread's writes past `ulimit -f` fail with an error. The kernel also sends the writing
/// thread SIGXFSZ, which would kill the process; a library may block that, but not install a handler.
pub(crate) fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGXFSZ).thread_block();
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::{Background, RESTART_DELAY};

    #[tokio::test(start_paused = true)]
    async fn a_job_is_started_again_after_each_panic_and_not_after_it_returns() {
        let starts = Arc::new(AtomicU32::new(0));
        let counter = starts.clone();
        Background::on_this_runtime().supervise("counts", move || {
            let earlier = counter.fetch_add(1, Ordering::Relaxed);
            async move { assert_eq!(earlier, 2, "this job panics on purpose") }
        });
        tokio::time::sleep(10 * RESTART_DELAY).await;
        assert_eq!(starts.load(Ordering::Relaxed), 3);
    }
}
