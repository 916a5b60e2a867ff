//! MCP over stdin and stdout, for one caller whom the command line names.

use std::io::{self, BufRead, Read};
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use futures_util::future::try_join;
use futures_util::stream::FuturesUnordered;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::dispatch::{Dispatched, Peer};
use super::subscription::Subscription;
use crate::arguments::MAX_BYTES;
use crate::caller::Caller;
use crate::engine::Engine;
use crate::mcp::server::ProtocolError;
use crate::mcp::{Revision, code};
use crate::server::request::CorrelationIds;
use crate::server::service::DRAIN_TIME;
use crate::server::{MAX_CONNECTIONS, Options, Service, body};

/// No more lines are read while this many requests are running.
const MAX_RUNNING: usize = 128;
const QUEUED_LINES: usize = 16;

/// A line of stdin, or `None` for one that is too long.
type InputLine = Option<Vec<u8>>;

struct StdioServer {
    service: Arc<Service>,
    caller: Caller,
    agreed: OnceLock<Revision>,
    out: mpsc::Sender<Vec<u8>>,
}

/// Serves until stdin ends or `stop` completes, then finishes the requests already read. If stdout
/// closes, the running calls are dropped. After `stop`, a client that does not read its responses
/// is waited for only briefly.
pub(crate) async fn serve(engine: Engine, caller: Caller, stop: impl Future<Output = ()>) {
    let (lines_in, mut lines) = mpsc::channel(QUEUED_LINES);
    // A read of stdin cannot be interrupted, so it gets a thread that the runtime does not wait for.
    std::thread::spawn(move || read_lines(io::stdin().lock(), &lines_in));
    let (out, responses) = mpsc::channel(QUEUED_LINES);
    let stopping = CancellationToken::new();
    let options = Options::new().stop_on(stopping.clone().cancelled_owned());
    let service = Service::new(engine.clone(), options, MAX_CONNECTIONS);
    let session = StdioServer { service, caller, agreed: OnceLock::new(), out };

    let out_of_time = async {
        stop.await;
        stopping.cancel();
        engine.finish_calls().await;
        tokio::time::sleep(DRAIN_TIME).await;
    };
    let stopping = &stopping;
    let answering = async move {
        // Futures are first polled in order, so a cancellation cannot overtake its request.
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(()) = running.next() => {}
                line = lines.recv(), if running.len() < MAX_RUNNING => match line {
                    Some(line) => running.push(session.handle(line)),
                    None => break,
                },
                () = stopping.cancelled() => break,
            }
        }
        stopping.cancel();
        running.collect::<()>().await;
        Ok(())
    };
    tokio::select! {
        written = try_join(answering, write_lines(responses)) => {
            if let Err(cause) = written {
                tracing::warn!("the client stopped reading: {cause}");
            }
        }
        () = out_of_time => tracing::warn!("stopping with replies that the client has not read"),
    }
}

impl StdioServer {
    async fn handle(&self, line: InputLine) {
        let peer = Peer {
            service: &self.service,
            caller: &self.caller,
            ids: CorrelationIds::default(),
            headers: None,
            credentials: None,
            revision: self.agreed.get().map(|revision| revision.as_str()),
        };
        let Some(line) = line else {
            let error = body::too_large();
            self.service.engine.record_refusal(Some(&self.caller), peer.ids.call("", ""), &error);
            return self.send(ProtocolError::of(code::INVALID_REQUEST, &error).encode(None)).await;
        };
        let message = match peer.dispatch(&line).await {
            Dispatched::Message(_, message) | Dispatched::LoggedOut(_, message) => message,
            Dispatched::Result(result) => result.into_bytes(),
            Dispatched::Batch(responses) => responses.into_bytes().unwrap_or_else(|cause| {
                ProtocolError::new(code::INVALID_REQUEST, cause.to_string()).encode(None)
            }),
            Dispatched::Handshake(revision, message) => {
                let is_first = self.agreed.set(revision).is_ok();
                let subscription = is_first.then(|| Subscription::open(&peer, None, true));
                self.send(message).await;
                if let Some(Ok(subscription)) = subscription {
                    self.relay(subscription).await;
                }
                return;
            }
            Dispatched::Subscription { id, tool_changes } => {
                match Subscription::open(&peer, Some(id.clone()), tool_changes) {
                    Ok(subscription) => {
                        let relay = pin!(self.relay(subscription));
                        self.service.cancellations.run(peer.request_key(&id), relay).await;
                        return;
                    }
                    Err(error) => {
                        ProtocolError::of(code::INVALID_REQUEST, &error).encode(Some(&id))
                    }
                }
            }
            Dispatched::Accepted | Dispatched::Cancelled => return,
        };
        self.send(message).await;
    }

    async fn relay(&self, mut subscription: Subscription) {
        while let Some(message) = subscription.next().await {
            self.send(message).await;
        }
    }

    async fn send(&self, message: Vec<u8>) {
        // This fails only if the writer has failed, and that already ends the session.
        let _ = self.out.send(message).await;
    }
}

fn read_lines(mut input: impl BufRead, lines: &mpsc::Sender<InputLine>) -> io::Result<()> {
    let longest = (MAX_BYTES + "\r\n".len()) as u64;
    loop {
        let mut line = Vec::new();
        let length = (&mut input).take(longest).read_until(b'\n', &mut line)?;
        let is_cut = length as u64 == longest && !line.ends_with(b"\n");
        let line = match line.trim_ascii().len() {
            _ if length == 0 => return Ok(()),
            size if is_cut || size > MAX_BYTES => None,
            0 => continue,
            _ => Some(line),
        };
        if lines.blocking_send(line).is_err() {
            return Ok(());
        }
        if is_cut {
            input.skip_until(b'\n')?;
        }
    }
}

async fn write_lines(mut messages: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    while let Some(mut message) = messages.recv().await {
        message.push(b'\n');
        stdout.write_all(&message).await?;
        stdout.flush().await?;
    }
    Ok(())
}
