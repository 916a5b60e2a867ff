//! Writes the log to stderr from its own thread, so that a stalled or closed pipe blocks no call.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tracing::{Level, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Lines are dropped once this many bytes are queued. Errors get twice the room: any caller can
/// cause a warning, and a flood of warnings must not push out the error of a failed reload.
const MAX_WAITING: usize = 1 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

static QUEUE: Mutex<LogQueue> = Mutex::new(LogQueue { lines: Vec::new(), is_writing: false });
static CHANGED: Condvar = Condvar::new();
/// How many lines have been dropped since the process started.
pub(super) static DROPPED: AtomicU64 = AtomicU64::new(0);

struct LogQueue {
    lines: Vec<u8>,
    is_writing: bool,
}

/// Installs the log, and sends panic messages through it.
pub(super) fn start() -> io::Result<()> {
    std::thread::Builder::new().name("toolgate-log".into()).spawn(write_forever)?;
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = std::backtrace::Backtrace::capture();
        enqueue(format!("{panic}\nbacktrace: {backtrace}\n").as_bytes(), Level::ERROR);
        flush();
    }));
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new("warn,toolgate=info,toolgate::audit=off"));
    let colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(QueueWriter(Level::INFO))
        .with_ansi(colour)
        .finish()
        // Drop other crates' events whatever RUST_LOG says: they may contain a URL or a header.
        .with(filter_fn(|event| event.target().starts_with("toolgate")))
        .init();
    Ok(())
}

/// Waits briefly for the lines so far to be written.
pub(super) fn flush() {
    let is_behind = |queue: &mut LogQueue| queue.is_writing || !queue.lines.is_empty();
    CHANGED.wait_while_for(&mut QUEUE.lock(), is_behind, FLUSH_TIMEOUT);
}

fn enqueue(line: &[u8], level: Level) {
    let room = if level == Level::ERROR { 2 * MAX_WAITING } else { MAX_WAITING };
    let mut queue = QUEUE.lock();
    if queue.lines.len() >= room {
        DROPPED.fetch_add(1, Ordering::Relaxed);
    } else {
        queue.lines.extend_from_slice(line);
        CHANGED.notify_all();
    }
}

fn write_forever() {
    crate::background::survive_file_size_limit();
    let mut reported = 0;
    loop {
        let mut queue = QUEUE.lock();
        queue.is_writing = false;
        CHANGED.notify_all();
        CHANGED.wait_while(&mut queue, |queue| queue.lines.is_empty());
        queue.is_writing = true;
        let batch = std::mem::take(&mut queue.lines);
        drop(queue);

        if io::stderr().write_all(&batch).is_err() {
            let lines = memchr::memchr_iter(b'\n', &batch).count();
            DROPPED.fetch_add(lines as u64, Ordering::Relaxed);
        } else if let dropped @ 1.. = DROPPED.load(Ordering::Relaxed) - reported {
            reported += dropped;
            tracing::error!("{dropped} log lines were dropped while stderr was not being read");
        }
    }
}

/// Queues each write as one log line. The subscriber writes a whole event in a single call.
struct QueueWriter(Level);

impl MakeWriter<'_> for QueueWriter {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self(self.0)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Self {
        Self(*event.level())
    }
}

impl Write for QueueWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        enqueue(line, self.0);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
