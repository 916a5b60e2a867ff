//! Times out slow and idle clients, without setting a timer for each request.
//!
//! hyper uses one timeout for both an idle connection and a request's headers, and has none for a
//! client that stops reading. We need them apart: the idle timeout must exceed the load balancer's,
//! while the header timeout can be short.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};

pub(super) const HEAD_PATIENCE: Duration = Duration::from_secs(10);
/// A client's pool may open a connection well before it has a request for it.
const SILENT_PATIENCE: Duration = Duration::from_secs(30);
const IDLE_PATIENCE: Duration = Duration::from_secs(75);

pub(super) struct Pace(Mutex<Phase>);

#[derive(Clone, Copy)]
enum Phase {
    /// The client has connected and has sent nothing yet.
    Silent(Instant),
    /// The headers are arriving. Holds the time of their first byte.
    Head(Instant),
    /// The request is being served. Its body and its call have their own timeouts.
    Serving,
    /// A response has begun or ended. Holds the time when the client last accepted a byte.
    Idle(Instant),
    /// Like `Idle`, but for an event stream, which must not be evicted for being quiet.
    Streaming(Instant),
}

#[derive(PartialEq)]
pub(super) enum Stall {
    Head,
    Idle,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Phase::Silent(Instant::now())))
    }

    pub(super) fn request_began(&self) {
        *self.0.lock() = Phase::Serving;
    }

    pub(super) fn response_began(&self, is_stream: bool) {
        let now = Instant::now();
        *self.0.lock() = if is_stream { Phase::Streaming(now) } else { Phase::Idle(now) };
    }

    /// Returns `None` while a request or an event stream is using the connection.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        match *self.0.lock() {
            Phase::Silent(since) | Phase::Head(since) | Phase::Idle(since) => Some(since),
            Phase::Serving | Phase::Streaming(_) => None,
        }
    }

    /// Whether the client may be waiting for a response to a request that has not been read.
    pub(super) fn is_before_request(&self) -> bool {
        matches!(*self.0.lock(), Phase::Silent(_) | Phase::Head(_))
    }

    /// Completes when the client has run out of time.
    pub(super) async fn stalled(&self) -> Stall {
        loop {
            let (now, phase) = (Instant::now(), *self.0.lock());
            let (deadline, stall) = match phase {
                Phase::Silent(since) => (since + SILENT_PATIENCE, Stall::Idle),
                Phase::Head(since) => (since + HEAD_PATIENCE, Stall::Head),
                Phase::Serving => (now + HEAD_PATIENCE, Stall::Idle),
                Phase::Idle(since) | Phase::Streaming(since) => {
                    (since + IDLE_PATIENCE, Stall::Idle)
                }
            };
            if deadline <= now {
                return stall;
            }
            // The phase can change during the sleep, but no new phase has an earlier deadline.
            sleep_until(deadline.min(now + HEAD_PATIENCE)).await;
        }
    }

    fn received(&self) {
        let mut phase = self.0.lock();
        if matches!(*phase, Phase::Silent(_) | Phase::Idle(_) | Phase::Streaming(_)) {
            *phase = Phase::Head(Instant::now());
        }
    }

    fn sent(&self) {
        let mut phase = self.0.lock();
        match *phase {
            Phase::Serving => {}
            Phase::Streaming(_) => *phase = Phase::Streaming(Instant::now()),
            _ => *phase = Phase::Idle(Instant::now()),
        }
    }
}

/// A socket that reports each read and write to its connection's timeouts.
pub(super) struct Paced<'a> {
    pub(super) stream: &'a mut TcpStream,
    pub(super) pace: &'a Pace,
}

impl AsyncRead for Paced<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_read(cx, buffer).map_ok(|()| self.pace.received())
    }
}

impl AsyncWrite for Paced<'_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.stream).poll_write_vectored(cx, pieces);
        if written.is_ready() {
            self.pace.sent();
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, timeout};

    use super::{HEAD_PATIENCE, IDLE_PATIENCE, Pace, SILENT_PATIENCE, Stall};

    #[tokio::test(start_paused = true)]
    async fn a_long_call_is_no_stall_but_an_idle_or_trickling_client_is() {
        let pace = Pace::new();
        let began = Instant::now();
        assert!(pace.stalled().await == Stall::Idle);
        assert_eq!(began.elapsed(), SILENT_PATIENCE);

        pace.request_began();
        assert!(timeout(IDLE_PATIENCE * 4, pace.stalled()).await.is_err());

        pace.response_began(false);
        let began = Instant::now();
        assert!(pace.stalled().await == Stall::Idle);
        assert_eq!(began.elapsed(), IDLE_PATIENCE);

        let began = Instant::now();
        pace.received();
        assert!(timeout(HEAD_PATIENCE / 2, pace.stalled()).await.is_err());
        pace.received();
        assert!(pace.stalled().await == Stall::Head);
        assert_eq!(began.elapsed(), HEAD_PATIENCE);
    }
}
