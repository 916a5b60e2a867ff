//! Times out slow and idle clients, without setting a timer for each request.
//!
//! hyper uses one timeout for both an idle connection and a request's headers, and has none for a
//! client that stops reading. We need them apart: the idle timeout must exceed the load balancer's,
//! while the header timeout can be short.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::HttpBody;
use axum::response::Response;
use http::header::CONTENT_LENGTH;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep_until};

use super::limits::MAX_READ_BYTES;

pub(super) const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A client's pool may open a connection well before it has a request for it.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(30);
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// Up to this size, copying a response's chunks for `send` costs less than `writev` adds in the kernel.
const JOINED_BYTES: usize = 4096;

pub(super) struct ConnectionTimeouts(Mutex<Phase>);

#[derive(Clone, Copy)]
pub(super) enum Phase {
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

impl ConnectionTimeouts {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Phase::Silent(Instant::now())))
    }

    /// A TLS handshake has ended, and the first request has not begun.
    pub(super) fn handshake_ended(&self) {
        *self.0.lock() = Phase::Silent(Instant::now());
    }

    pub(super) fn head_began(&self) {
        *self.0.lock() = Phase::Head(Instant::now());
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

    /// Completes when the client has run out of time, and returns the phase in which it did.
    pub(super) async fn expired(&self) -> Phase {
        loop {
            let (now, phase) = (Instant::now(), *self.0.lock());
            let deadline = match phase {
                Phase::Silent(since) => since + FIRST_BYTE_TIMEOUT,
                Phase::Head(since) => since + HEADER_TIMEOUT,
                Phase::Serving => now + HEADER_TIMEOUT,
                Phase::Idle(since) | Phase::Streaming(since) => since + IDLE_TIMEOUT,
            };
            if deadline <= now {
                return phase;
            }
            // The phase can change during the sleep, but no new phase has an earlier deadline.
            sleep_until(deadline.min(now + HEADER_TIMEOUT)).await;
        }
    }

    fn received(&self) {
        let mut phase = self.0.lock();
        if matches!(*phase, Phase::Silent(_) | Phase::Idle(_) | Phase::Streaming(_)) {
            *phase = Phase::Head(Instant::now());
        }
    }

    pub(super) fn sent(&self, at: Instant) {
        let mut phase = self.0.lock();
        match *phase {
            Phase::Serving => {}
            Phase::Streaming(_) => *phase = Phase::Streaming(at),
            _ => *phase = Phase::Idle(at),
        }
    }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    response.body().size_hint().exact().is_none()
        && !response.headers().contains_key(CONTENT_LENGTH)
}

/// A socket that reports each read and write to its connection's timeouts.
pub(super) struct TimedStream<'a, C> {
    pub(super) stream: &'a mut C,
    pub(super) timeouts: &'a ConnectionTimeouts,
}

impl<C: AsyncRead + Unpin> AsyncRead for TimedStream<'_, C> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let mut capped = (&mut *self.stream).take(MAX_READ_BYTES);
        let read = Pin::new(&mut capped).poll_read(cx, buffer);
        read.map_ok(|()| self.timeouts.received())
    }
}

impl<C: AsyncWrite + Unpin> AsyncWrite for TimedStream<'_, C> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        chunks: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        // Read the clock first. After the write, the client may already have opened a newer connection.
        let began = Instant::now();
        let stream = Pin::new(&mut *self.stream);
        let written = match chunks.iter().map(|chunk| chunk.len()).sum() {
            length @ ..=JOINED_BYTES => {
                let mut joined = Vec::with_capacity(length);
                chunks.iter().for_each(|chunk| joined.extend_from_slice(chunk));
                stream.poll_write(cx, &joined)
            }
            _ => stream.poll_write_vectored(cx, chunks),
        };
        if written.is_ready() {
            self.timeouts.sent(began);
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

    use super::{ConnectionTimeouts, FIRST_BYTE_TIMEOUT, HEADER_TIMEOUT, IDLE_TIMEOUT, Phase};

    #[tokio::test(start_paused = true)]
    async fn a_long_call_is_no_stall_but_an_idle_or_trickling_client_is() {
        let timeouts = ConnectionTimeouts::new();
        let began = Instant::now();
        assert!(matches!(timeouts.expired().await, Phase::Silent(_)));
        assert_eq!(began.elapsed(), FIRST_BYTE_TIMEOUT);

        timeouts.request_began();
        assert!(timeout(IDLE_TIMEOUT * 4, timeouts.expired()).await.is_err());

        timeouts.response_began(false);
        let began = Instant::now();
        assert!(matches!(timeouts.expired().await, Phase::Idle(_)));
        assert_eq!(began.elapsed(), IDLE_TIMEOUT);

        let began = Instant::now();
        timeouts.received();
        assert!(timeout(HEADER_TIMEOUT / 2, timeouts.expired()).await.is_err());
        timeouts.received();
        assert!(matches!(timeouts.expired().await, Phase::Head(_)));
        assert_eq!(began.elapsed(), HEADER_TIMEOUT);
    }
}
