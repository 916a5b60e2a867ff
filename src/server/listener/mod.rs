//! Accepting connections, up to a limit, and letting them finish when the service stops.

mod pace;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::engine::Outbox;
use crate::error::{Error, ErrorCode};
use pace::{Pace, Paced, Stall};

pub(crate) const MAX_CONNECTIONS: u32 = 8192;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// How many connections past the limit are told why, at one time. The rest are just closed.
const MAX_REFUSALS: usize = 256;
const LINGER: Duration = Duration::from_secs(2);

/// A bound port.
pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// `address` is `HOST:PORT`.
    pub(crate) async fn bind(address: &str) -> io::Result<Self> {
        // Clients that are given `localhost` all try IPv4, and not all try IPv6.
        let address = tokio::net::lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6);
        let address = address.ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows it would let another process take the port over.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// With the port that the system chose, where 0 was asked for.
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns when `stop` is cancelled and the requests under way have been answered.
    pub(super) async fn serve(
        self,
        router: Router,
        limit: u32,
        outbox: &Outbox,
        stop: CancellationToken,
    ) {
        let seats = Arc::new(Semaphore::new(limit as usize));
        let refusals = Arc::new(Semaphore::new(MAX_REFUSALS));
        let connections = TaskTracker::new();
        while let Some(accepted) = stop.run_until_cancelled(self.socket.accept()).await {
            let mut stream = match accepted {
                Ok((stream, _)) => stream,
                Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    sleep(Duration::from_millis(250)).await;
                    continue;
                }
            };
            if let Ok(seat) = seats.clone().try_acquire_owned() {
                let (router, outbox, stop) = (router.clone(), outbox.clone(), stop.child_token());
                connections.spawn(async move {
                    converse(&mut stream, router, &outbox, &stop).await;
                    stop.run_until_cancelled(linger(stream)).await;
                    drop(seat);
                });
            } else if let Ok(turn) = refusals.clone().try_acquire_owned() {
                tokio::spawn(async move {
                    let why =
                        format!("all {limit} connections that --max-connections allows are in use");
                    refuse(&mut stream, &Error::new(ErrorCode::UpstreamUnavailable, why)).await;
                    linger(stream).await;
                    drop(turn);
                });
            }
        }
        drop(self.socket);
        connections.close();
        connections.wait().await;
    }
}

/// When the client hangs up, the connection's future ends and drops the call that it was running.
async fn converse(
    stream: &mut TcpStream,
    router: Router,
    outbox: &Outbox,
    stop: &CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let (pace, router) = (&Pace::new(), TowerToHyperService::new(router));
    let service = service_fn(|request| {
        pace.request_began();
        let response = router.call(request);
        async move { response.await.inspect(|_| pace.response_began()) }
    });
    let stall = {
        let io = TokioIo::new(Paced { stream, pace, outbox, in_the_way: None });
        let mut builder = http1::Builder::new();
        builder.header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
        let mut connection = pin!(builder.serve_connection(io, service));
        let (mut stopping, mut stalled) = (pin!(stop.cancelled()), pin!(pace.stalled(stop)));
        let mut is_stopping = false;
        loop {
            tokio::select! {
                biased;
                _ = &mut connection => return,
                stall = &mut stalled => break stall,
                () = &mut stopping, if !is_stopping => {
                    is_stopping = true;
                    connection.as_mut().graceful_shutdown();
                }
            }
        }
    };
    if stall == Stall::Head {
        let why = format!("the request's headers did not arrive within {:?}", pace::HEAD_PATIENCE);
        refuse(stream, &Error::new(ErrorCode::InvalidArguments, why)).await;
    }
}

/// Answers a connection on which no request has been read.
async fn refuse(stream: &mut TcpStream, error: &Error) {
    let status = http::StatusCode::from_u16(error.code().http_status()).unwrap_or_default();
    let (body, retry) =
        (error.to_json(), if error.is_retryable() { "retry-after: 1\r\n" } else { "" });
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         {retry}connection: close\r\n\r\n{body}",
        body.len()
    );
    let _ = timeout(LINGER, stream.write_all(response.as_bytes())).await;
}

/// Closing a socket with unread input resets it, and the client would lose the refusal that it has
/// not read yet because it is still sending.
async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let mut scrap = vec![0; 8 << 10];
    let drain = async { while stream.read(&mut scrap).await.is_ok_and(|length| length > 0) {} };
    let _ = timeout(LINGER, drain).await;
}
