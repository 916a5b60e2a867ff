//! Starts a child process with a clean environment, drains its stderr, and stops it without leaving
//! orphans.

use std::collections::{HashMap, VecDeque};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::AttemptError;
use crate::caller::UserId;
use crate::catalog::Command;
use crate::template::{Part, Scope};

/// The only variables that a child process inherits. Programs need them, and none is a secret.
const INHERITED: [&str; 22] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "TMPDIR",
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];
/// The wait between closing stdin and SIGTERM, and again between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_TAIL: usize = 2048;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// The backoff starts afresh when the last crash is this old.
const BACKOFF_RESET_AFTER: Duration = Duration::from_secs(30);

/// The recent crashes and stderr output of an upstream's child processes.
#[derive(Default)]
pub(super) struct ChildHistory {
    /// For each session owner, the number of crashes in a row and the time of the last.
    crashes: Mutex<HashMap<UserId, (u32, Instant)>>,
    stderr: Mutex<VecDeque<u8>>,
}

impl ChildHistory {
    pub(super) fn record_crash(&self, owner: &UserId) {
        let mut crashes = self.crashes.lock();
        crashes.retain(|_, (_, last)| last.elapsed() < BACKOFF_RESET_AFTER);
        let run = crashes.get(owner).map_or(0, |(run, _)| *run);
        crashes.insert(owner.clone(), (run + 1, Instant::now()));
    }

    pub(super) fn reset_backoff(&self, owner: &UserId) {
        self.crashes.lock().remove(owner);
    }

    /// Waits before a restart. There is no wait after the first crash, and each further one doubles
    /// it.
    pub(super) async fn back_off(&self, owner: &UserId) {
        let Some((run @ 2.., last)) = self.crashes.lock().get(owner).copied() else { return };
        let delay = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(run - 2));
        sleep_until(last + delay.min(MAX_BACKOFF)).await;
    }

    pub(super) fn stderr_tail(&self) -> String {
        String::from_utf8_lossy(self.stderr.lock().make_contiguous()).into_owned()
    }
}

/// A child process. It leads its own process group, so that its descendants are stopped with it.
pub(super) struct Child {
    process: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    group: Option<nix::unistd::Pid>,
    _stderr: AbortOnDropHandle<()>,
}

impl Child {
    pub(super) fn spawn(
        history: &Arc<ChildHistory>,
        spec: &Command,
        env: &[(&str, String)],
    ) -> Result<(Self, ChildStdin, ChildStdout), AttemptError> {
        let argv = spec.argv.iter().filter_map(|word| word.render(&Scope::default()).transpose());
        let argv = argv.collect::<Result<Vec<_>, _>>()?;
        let (program, arguments) =
            argv.split_first().ok_or_else(|| AttemptError::unreachable("no command"))?;
        let mut command = CommandWrap::with_new(program, |command| {
            command.args(arguments).env_clear();
            command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
            command.envs(env.iter().map(|(name, value)| (name, value)));
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            if let Some(cwd) = &spec.cwd {
                command.current_dir(cwd);
            }
        });
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);

        let mut process = command.spawn().map_err(|error| {
            // A whole command line that was written as one word may hold a credential.
            let name = match spec.argv[0].parts.as_slice() {
                [Part::Literal(name)] if !name.contains([' ', '\t', '\n', '=', '@']) => {
                    name.as_str()
                }
                _ => "command",
            };
            AttemptError::unreachable(format_args!("cannot start `{name}`: {error}"))
        })?;
        let pipes = (process.stdin().take(), process.stdout().take(), process.stderr().take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(AttemptError::unreachable("the child has no pipes"));
        };
        let draining = AbortOnDropHandle::new(tokio::spawn(drain(history.clone(), stderr)));
        let child = Self {
            #[cfg(unix)]
            group: process.id().and_then(|id| id.try_into().ok()).map(nix::unistd::Pid::from_raw),
            process,
            _stderr: draining,
        };
        Ok((child, stdin, stdout))
    }

    /// Waits for the process to exit, which stdout does not show if a descendant holds it open. The
    /// pause lets its last response be read.
    pub(super) async fn exited(&mut self) {
        let _ = self.process.inner_mut().wait().await;
        sleep(Duration::from_millis(100)).await;
    }

    /// Stops the process group, and returns the exit status as text. Close stdin first.
    pub(super) async fn stop(mut self) -> String {
        let _ = timeout(GRACE, self.process.inner_mut().wait()).await;
        #[cfg(unix)]
        {
            use nix::sys::signal::{Signal, killpg};
            // Signalling a group fails once nothing is left in it.
            let until = Instant::now() + GRACE;
            let mut signal = Some(Signal::SIGTERM);
            while self.group.is_some_and(|group| killpg(group, signal.take()).is_ok())
                && Instant::now() < until
            {
                sleep(Duration::from_millis(10)).await;
                let _ = self.process.inner_mut().try_wait();
            }
        }
        let _ = self.process.start_kill();
        let status = self.process.inner_mut().wait().await;
        status.map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

/// Kills the process if `stop` did not finish, as when the runtime shuts down.
impl Drop for Child {
    fn drop(&mut self) {
        if self.process.id().is_some() {
            let _ = self.process.start_kill();
        }
    }
}

/// Reads stderr, since a full pipe would block the process. It may hold data, so it is not logged.
async fn drain(history: Arc<ChildHistory>, mut stderr: ChildStderr) {
    let mut chunk = vec![0; 8 * 1024];
    while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
        let mut tail = history.stderr.lock();
        tail.extend(&chunk[..read]);
        let excess = tail.len().saturating_sub(STDERR_TAIL);
        tail.drain(..excess);
    }
}
