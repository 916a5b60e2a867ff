//! Audit records as JSON lines, written by a thread of their own so that no call waits for a disk.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use super::target::{NamedFile, Stream, Target};
use super::{AuditHealth, AuditRecord, AuditSink};
use crate::caller::Caller;

/// How long lines gather before they are written together.
const GATHER: Duration = Duration::from_millis(10);
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A write that takes longer counts as failing: nobody reads the pipe, or the disk hangs.
const STALLED_AFTER: Duration = Duration::from_secs(2);
const FLUSH_PATIENCE: Duration = Duration::from_secs(5);
/// With this much unwritten, calls are refused.
const FULL_BYTES: usize = 16 << 20;
/// Refusals are recorded too, and past this they are only counted.
const MAX_BYTES: usize = 2 * FULL_BYTES;

/// An [`AuditSink`] that writes one JSON line for each call.
///
/// Lines that cannot be written are kept and tried again. Meanwhile the engine reports that it is not
/// ready, and once 16 MiB are waiting it refuses calls.
pub struct AuditLog {
    queue: Arc<Queue>,
    names_callers: bool,
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// The size of what the writer has taken and not yet written, and when it took it.
    taken: Option<(usize, Instant)>,
    is_failing: bool,
    is_closed: bool,
    left_out: u64,
}

impl AuditLog {
    /// Writes to standard output.
    pub fn stdout() -> io::Result<Self> {
        Self::start(Stream(io::stdout()))
    }

    /// Writes to standard error.
    pub fn stderr() -> io::Result<Self> {
        Self::start(Stream(io::stderr()))
    }

    /// Appends to a file, and fails if that cannot be opened now. The file may be rotated, by renaming
    /// or truncating it, with no signal.
    pub fn file(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::start(NamedFile::open(path.as_ref())?)
    }

    /// Adds the caller's `tenant` and `user` to each line. A user id is often personal data.
    #[must_use]
    pub fn with_callers(mut self, names_callers: bool) -> Self {
        self.names_callers = names_callers;
        self
    }

    fn start(target: impl Target) -> io::Result<Self> {
        let queue = Arc::<Queue>::default();
        let writers = queue.clone();
        std::thread::Builder::new()
            .name("toolgate-audit".into())
            .spawn(move || writers.drain(target))?;
        Ok(Self { queue, names_callers: false })
    }
}

impl AuditSink for AuditLog {
    fn record(&self, record: &AuditRecord<'_>) {
        let caller = record.caller.filter(|_| self.names_callers);
        let line = Line {
            time: jiff::Timestamp::try_from(record.time).unwrap_or_default(),
            request_id: record.request_id,
            tool: record.tool,
            agent: record.caller.and_then(Caller::agent),
            status: record.status,
            duration_ms: record.duration.as_micros() as f64 / 1000.0,
            attempts: record.attempts,
            error: record.error,
            tenant: caller.map(Caller::tenant),
            user: caller.map(Caller::user),
        };
        let mut state = self.queue.state.lock();
        if state.unwritten() >= MAX_BYTES && record.attempts == 0 {
            state.left_out += 1;
            return;
        }
        serde_json::to_writer(&mut state.waiting, &line).expect("a Vec takes any JSON");
        state.waiting.push(b'\n');
        self.queue.filled.notify_one();
    }

    fn health(&self) -> AuditHealth {
        let state = self.queue.state.lock();
        if state.unwritten() >= FULL_BYTES {
            AuditHealth::Full
        } else if state.is_failing
            || state.taken.is_some_and(|(_, at)| at.elapsed() > STALLED_AFTER)
        {
            AuditHealth::Failing
        } else {
            AuditHealth::Good
        }
    }

    fn flush(&self) {
        let mut state = self.queue.state.lock();
        self.queue.drained.wait_while_for(
            &mut state,
            |state| state.unwritten() > 0,
            FLUSH_PATIENCE,
        );
        if state.unwritten() > 0 {
            tracing::error!("{} bytes of the audit log could not be written", state.unwritten());
        }
    }
}

/// The writer ends when it has written what is left, or at its first failure.
impl Drop for AuditLog {
    fn drop(&mut self) {
        self.queue.state.lock().is_closed = true;
        self.queue.filled.notify_one();
    }
}

impl std::fmt::Debug for AuditLog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AuditLog").field("health", &self.health()).finish_non_exhaustive()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(serialize_with = "to_the_millisecond")]
    time: jiff::Timestamp,
    request_id: &'a str,
    tool: &'a str,
    agent: Option<&'a str>,
    status: &'a str,
    duration_ms: f64,
    attempts: u8,
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<&'a str>,
}

fn to_the_millisecond<S: serde::Serializer>(
    time: &jiff::Timestamp,
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_str(&format_args!("{time:.3}"))
}

impl State {
    fn unwritten(&self) -> usize {
        self.waiting.len() + self.taken.map_or(0, |(size, _)| size)
    }
}

impl Queue {
    fn drain(&self, mut target: impl Target) {
        while let Some(batch) = self.take() {
            let mut rest = batch.as_slice();
            while let Err(cause) = target.write(&mut rest) {
                let mut state = self.state.lock();
                let (was_failing, is_closed) = (state.is_failing, state.is_closed);
                state.is_failing = true;
                drop(state);
                if !was_failing {
                    tracing::error!(
                        "the audit log cannot be written; its lines are held back: {cause}"
                    );
                }
                if is_closed {
                    return;
                }
                std::thread::sleep(RETRY_AFTER);
            }
            self.report_written();
        }
    }

    fn take(&self) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        self.filled.wait_while(&mut state, |state| state.waiting.is_empty() && !state.is_closed);
        drop(state);
        std::thread::sleep(GATHER);
        let mut state = self.state.lock();
        let batch = Some(std::mem::take(&mut state.waiting)).filter(|batch| !batch.is_empty())?;
        state.taken = Some((batch.len(), Instant::now()));
        Some(batch)
    }

    fn report_written(&self) {
        let mut state = self.state.lock();
        state.taken = None;
        let was_failing = std::mem::take(&mut state.is_failing);
        let lost = std::mem::take(&mut state.left_out);
        drop(state);
        self.drained.notify_all();
        if was_failing {
            tracing::info!("the audit log is being written again");
        }
        if lost > 0 {
            tracing::error!("{lost} refusals were left out of the audit log while it was full");
        }
    }
}
