//! What may stand in front of a mock: a TLS terminator or a proxy, either of which can hang up.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, copy_bidirectional, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Mock, PATIENCE};

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    closing: CancellationToken,
}

/// Passes every connection on to one mock, whichever host its requests name.
pub struct Relay {
    pub socket: SocketAddr,
    accepted: Arc<AtomicUsize>,
    connections: Arc<Mutex<Connections>>,
    _accepting: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start(mock: &Mock, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (socket, mock) = (listener.local_addr().unwrap(), mock.socket());
        let accepted = Arc::<AtomicUsize>::default();
        let connections = Arc::<Mutex<Connections>>::default();
        let (count, open) = (accepted.clone(), connections.clone());
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                client.set_nodelay(true).unwrap();
                let mut open = open.lock();
                let (tls, closing) = (tls.clone(), open.closing.clone());
                open.tasks.spawn(async move {
                    let Some(tls) = tls else { return pass_on(client, mock, closing).await };
                    if let Ok(client) = tls.accept(client).await {
                        pass_on(client, mock, closing).await;
                    }
                });
            }
        });
        Self { socket, accepted, connections, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn accepted(&self) -> usize {
        self.accepted.load(Ordering::Relaxed)
    }

    /// Closes every connection, and goes on listening.
    pub async fn hang_up(&self) {
        let mut connections = std::mem::take(&mut *self.connections.lock());
        connections.tasks.shutdown().await;
    }

    /// Closes its side of every connection, and returns once the client has noticed and closed its own.
    pub async fn close_politely(&self) {
        let Connections { tasks, closing } = std::mem::take(&mut *self.connections.lock());
        closing.cancel();
        timeout(PATIENCE, tasks.join_all()).await.expect("the client closes its side too");
    }
}

async fn pass_on(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    mock: SocketAddr,
    closing: CancellationToken,
) {
    let mut mock = TcpStream::connect(mock).await.unwrap();
    mock.set_nodelay(true).unwrap();
    if closing.run_until_cancelled(copy_bidirectional(&mut client, &mut mock)).await.is_none() {
        let _ = client.shutdown().await;
        let _ = copy(&mut client, &mut sink()).await;
    }
}
