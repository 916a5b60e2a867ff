//! Telling a client why its connection is not served, with a bounded number of descriptors.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::MAX_HEAD_BYTES;
use crate::error::Error;

/// Some clients take a response that comes before their request for a broken connection.
const REQUEST_WAIT: Duration = Duration::from_millis(500);
const LINGER: Duration = Duration::from_secs(2);

/// The refused connections that may still be open, oldest first.
pub(super) struct Refusals {
    open: VecDeque<(CancellationToken, JoinHandle<()>)>,
    limit: usize,
}

impl Refusals {
    pub(super) fn new(limit: u32) -> Self {
        Self { open: VecDeque::new(), limit: limit as usize }
    }

    pub(super) async fn add(&mut self, stream: TcpStream, error: Error) {
        if self.open.len() >= self.limit {
            self.close_oldest().await;
        }
        let hurry = CancellationToken::new();
        let own = hurry.clone();
        let task = tokio::spawn(async move {
            own.run_until_cancelled(timeout(REQUEST_WAIT, stream.peek(&mut [0]))).await;
            if let Ok(stream) = refuse(stream, &error) {
                own.run_until_cancelled(linger(stream)).await;
            }
        });
        self.open.push_back((hurry, task));
    }

    /// It still gets its response. Returns once its descriptor is free.
    pub(super) async fn close_oldest(&mut self) {
        if let Some((hurry, task)) = self.open.pop_front() {
            hurry.cancel();
            let _ = task.await;
        }
    }
}

/// Answers a connection on which no request has been read, with no wait.
pub(super) fn refuse(stream: TcpStream, error: &Error) -> io::Result<TcpStream> {
    let status = http::StatusCode::from_u16(error.code().http_status()).unwrap_or_default();
    let (body, retry) =
        (error.to_json(), if error.is_retryable() { "retry-after: 1\r\n" } else { "" });
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         {retry}connection: close\r\n\r\n{body}",
        body.len()
    );
    // Tokio may not touch a socket until its reactor has seen that it is ready.
    let mut stream = stream.into_std()?;
    // What has come is taken now, in case there is no time to linger.
    let _ = stream.read(&mut vec![0; MAX_HEAD_BYTES]);
    stream.write_all(response.as_bytes())?;
    TcpStream::from_std(stream)
}

/// Closing a socket with unread input resets it, and the client would lose the refusal that it has
/// not read yet because it is still sending.
pub(super) async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let mut scrap = vec![0; 8 << 10];
    let drain = async { while stream.read(&mut scrap).await.is_ok_and(|length| length > 0) {} };
    let _ = timeout(LINGER, drain).await;
}
