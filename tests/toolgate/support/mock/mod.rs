//! A scriptable upstream and its token service, which record all that they are sent.
//!
//! Requests are known by their *step*: a JSON-RPC method, [`CALL`] (also any REST request),
//! [`TOKEN`], `GET`, `DELETE`, `response` (our answer to the server's request) or `spawn` (a child
//! has started; its `params` hold `pid`, `env` and `cwd`).

mod child;
mod reply;
mod wires;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

pub use self::reply::{Latch, Reply};
use super::until;

/// A tool call, on any wire.
pub const CALL: &str = "tools/call";
pub const LIST: &str = "tools/list";
/// A POST to `/open/token/ensure` or `/oauth/token`.
pub const TOKEN: &str = "token";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    /// Streamable HTTP, 2026-07-28.
    Stateless,
    /// Streamable HTTP, 2025-11-25, with sessions.
    Handshake,
    Sse,
    /// A child of 2025-11-25. The upstream has to be allowed as sensitive.
    Stdio,
    Rest,
}

impl Wire {
    pub const ALL: [Self; 5] =
        [Self::Stateless, Self::Handshake, Self::Sse, Self::Stdio, Self::Rest];
}

/// One request, or one line that a child read.
#[derive(Clone, Debug, Default)]
pub struct Received {
    pub step: String,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub text: String,
    /// The body as JSON, or a form as an object; else null.
    pub body: Value,
    pub session: Option<String>,
    /// Whom its token was minted for.
    pub user: Option<String>,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap())
    }
}

struct Session {
    user: Option<String>,
    /// Where answers go, over HTTP+SSE and stdio.
    stream: Option<mpsc::Sender<io::Result<Bytes>>>,
}

#[derive(Default)]
struct State {
    received: Vec<Received>,
    queued: HashMap<String, VecDeque<Reply>>,
    standing: HashMap<String, Reply>,
    /// The tokens that are good, each with its user.
    tokens: HashMap<String, String>,
    mints: usize,
    sessions: HashMap<String, Session>,
    sessions_opened: usize,
    unfinished: usize,
    mix_ups: usize,
    streams_replies: bool,
}

struct Server {
    wire: Wire,
    state: Mutex<State>,
}

/// It refuses a token of its own that is no longer good, and a session used with another user's
/// token. The latter also fails the test, when the mock is dropped.
pub struct Mock {
    server: Arc<Server>,
    socket: SocketAddr,
    _serving: AbortOnDropHandle<()>,
}

impl Mock {
    pub async fn start(wire: Wire) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = listener.local_addr().unwrap();
        let server = Arc::new(Server { wire, state: Mutex::default() });
        let serving = AbortOnDropHandle::new(tokio::spawn(wires::listen(server.clone(), listener)));
        Self { server, socket, _serving: serving }
    }

    pub fn wire(&self) -> Wire {
        self.server.wire
    }

    pub fn socket(&self) -> SocketAddr {
        self.socket
    }

    /// For an Upstream's `url`.
    pub fn url(&self) -> String {
        let path = match self.wire() {
            Wire::Rest => "api",
            Wire::Sse => "sse",
            _ => "mcp",
        };
        format!("http://{}/{path}", self.socket)
    }

    /// The keys of an Upstream that say how to reach it.
    pub fn address(&self) -> Value {
        match self.wire() {
            Wire::Stateless | Wire::Handshake => json!({"url": self.url()}),
            Wire::Sse => json!({"transport": "sse", "url": self.url()}),
            Wire::Rest => json!({"transport": "rest", "url": self.url()}),
            Wire::Stdio => child::manifest(self.socket),
        }
    }

    /// Answers the next request of this step so, after those already queued.
    pub fn queue(&self, step: &str, reply: Reply) -> &Self {
        self.server.state.lock().queued.entry(step.into()).or_default().push_back(reply);
        self
    }

    /// Answers this step so whenever nothing is queued.
    pub fn always(&self, step: &str, reply: Reply) -> &Self {
        self.server.state.lock().standing.insert(step.into(), reply);
        self
    }

    /// Over Streamable HTTP, answers in event streams from now on.
    pub fn stream_replies(&self) {
        self.server.state.lock().streams_replies = true;
    }

    /// Every token minted so far gets a 401 from now on.
    pub fn expire_tokens(&self) {
        self.server.state.lock().tokens.clear();
    }

    /// As a restart does: streams end, and children exit.
    pub fn forget_sessions(&self) {
        self.server.state.lock().sessions.clear();
    }

    /// Everything so far, oldest first.
    pub fn requests(&self) -> Vec<Received> {
        self.server.state.lock().received.clone()
    }

    pub fn received(&self, step: &str) -> Vec<Received> {
        self.server.state.lock().received.iter().filter(|r| r.step == step).cloned().collect()
    }

    #[track_caller]
    pub fn last(&self, step: &str) -> Received {
        self.received(step).pop().expect(step)
    }

    pub fn count(&self, step: &str) -> usize {
        self.server.state.lock().received.iter().filter(|request| request.step == step).count()
    }

    /// Waits for at least this many requests of a step.
    pub async fn until_received(&self, count: usize, step: &str) {
        until(&format!("the mock has {count} of {step}"), || self.count(step) >= count).await;
    }

    /// The tokens handed out, which are `minted-1`, `minted-2` and so on.
    pub fn mints(&self) -> usize {
        self.server.state.lock().mints
    }

    pub fn open_sessions(&self) -> usize {
        self.server.state.lock().sessions.len()
    }

    pub async fn until_open_sessions(&self, count: usize) {
        until(&format!("{count} sessions are open"), || self.open_sessions() == count).await;
    }

    /// HTTP requests whose reply is neither complete nor abandoned by the client.
    pub fn unfinished(&self) -> usize {
        self.server.state.lock().unfinished
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.forget_sessions();
        let mix_ups = self.server.state.lock().mix_ups;
        assert!(mix_ups == 0 || std::thread::panicking(), "a session was used as another user");
    }
}
