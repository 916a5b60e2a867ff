//! The mock's side of each wire.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State as Shared;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::reply::Content;
use super::{CALL, Received, Reply, Server, Session, State, TOKEN, Wire};

pub(super) async fn listen(server: Arc<Server>, listener: TcpListener) {
    if server.wire == Wire::Stdio {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(talk_to_child(server.clone(), socket));
        }
    } else {
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        axum::serve(listener, Router::new().fallback(http).with_state(server)).await.unwrap();
    }
}

/// Runs when a request, or a stream, has ended in whatever way.
struct Finally(Arc<Server>, Box<dyn Fn(&mut State) + Send + Sync>);

impl Drop for Finally {
    fn drop(&mut self) {
        (self.1)(&mut self.0.state.lock());
    }
}

async fn http(Shared(server): Shared<Arc<Server>>, parts: Parts, body: Bytes) -> Response {
    let mut request = read(server.wire, parts, &body);
    let reply = server.receive(&mut request);
    server.state.lock().unfinished += 1;
    let unfinished = Finally(server.clone(), Box::new(|state| state.unfinished -= 1));
    let is_usual = matches!(reply.content, Content::Usual);
    if server.wire == Wire::Sse && request.session.is_some() && reply.status == 200 {
        tokio::spawn(answer_on_stream(server, request, reply));
        return (StatusCode::ACCEPTED, "Accepted").into_response();
    }
    reply.released().await;

    let mut response = Response::builder().status(reply.status);
    match (server.wire, request.step.as_str(), &request.session) {
        (Wire::Sse, "GET", _) if is_usual => return open_stream(server, request.user),
        (_, "GET", _) if is_usual => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
        (_, "DELETE", Some(id)) if is_usual => drop(server.state.lock().sessions.remove(id)),
        (Wire::Handshake, "initialize", _) if reply.status == 200 => {
            let id = server.open(Session { user: request.user.clone(), stream: None });
            response = response.header("mcp-session-id", id);
        }
        (Wire::Handshake, ..) if is_usual && request.body["id"].is_null() => {
            response = response.status(202);
        }
        _ => {}
    }
    let is_framed = !matches!(reply.content, Content::Raw(_)) && request.body["id"] != Value::Null;
    let (kind, frame) = match is_framed && server.state.lock().streams_replies {
        true => ("text/event-stream", EVENT),
        false => ("application/json", ["", ""]),
    };
    let mut chunks = server.render(&request, &reply, frame);
    if !reply.headers.iter().any(|(name, _)| *name == "content-type") {
        response = response.header("content-type", kind);
    }
    let response =
        reply.headers.iter().fold(response, |all, (name, value)| all.header(*name, value));
    let body = if chunks.len() <= 1 && reply.ends_plainly() {
        Body::from(chunks.pop().unwrap_or_default())
    } else {
        Body::from_stream(reply.stream(chunks).inspect(move |_| _ = &unfinished))
    };
    response.body(body).unwrap()
}

fn read(wire: Wire, parts: Parts, bytes: &[u8]) -> Received {
    let Parts { method, uri, headers, .. } = parts;
    let body = match uri.path() {
        "/oauth/token" => url::form_urlencoded::parse(bytes).collect(),
        _ => serde_json::from_slice(bytes).unwrap_or(Value::Null),
    };
    let step = match uri.path() {
        "/open/token/ensure" | "/oauth/token" => TOKEN,
        _ if wire == Wire::Rest => CALL,
        _ if method == Method::POST => rpc_step(&body),
        _ => method.as_str(),
    };
    let in_header = headers.get("mcp-session-id").map(|id| id.to_str().unwrap());
    let in_query = uri.query().and_then(|query| query.strip_prefix("session="));
    let (step, session) = (step.to_owned(), in_header.or(in_query).map(str::to_owned));
    let text = String::from_utf8_lossy(bytes).into_owned();
    Received { step, method, uri, headers, text, body, session, user: None }
}

fn rpc_step(message: &Value) -> &str {
    message["method"].as_str().unwrap_or("response")
}

/// What goes before and after a message.
type Frame = [&'static str; 2];
const EVENT: Frame = ["event: message\ndata: ", "\n\n"];

impl Server {
    /// Records a request and picks its reply. A refusal leaves the queue alone.
    fn receive(&self, request: &mut Received) -> Reply {
        let state = &mut *self.state.lock();
        let mut values = request.headers.values().filter_map(|value| value.to_str().ok());
        let token = values.find_map(|value| Some(&value[value.find("minted-")?..]));
        request.user = token.and_then(|token| state.tokens.get(token).cloned());
        state.received.push(request.clone());

        let session = request.session.as_ref().map(|id| state.sessions.get(id));
        let scripted = match session {
            _ if token.is_some() && request.user.is_none() => return Reply::status(401),
            Some(None) => return Reply::rpc_error(-32001, "Session not found").with_status(404),
            Some(Some(session)) if session.user != request.user => {
                state.mix_ups += 1;
                return Reply::status(403);
            }
            _ => state.queued.get_mut(&request.step).and_then(|queue| queue.pop_front()),
        };
        let scripted = scripted.or_else(|| state.standing.get(&request.step).cloned());
        scripted.unwrap_or_else(|| match (self.wire, request.step.as_str()) {
            (_, TOKEN | "GET") | (Wire::Handshake, "initialize") => Reply::usual(),
            (Wire::Handshake, _) if session.is_none() => {
                Reply::rpc_error(-32000, "Bad Request: No valid session ID").with_status(400)
            }
            (Wire::Sse, _) if session.is_none() => Reply::status(405),
            (Wire::Stateless, "initialize") => {
                Reply::rpc_error(-32601, "Method not found").with_status(404)
            }
            (Wire::Stdio, "server/discover") => Reply::rpc_error(-32601, "Method not found"),
            _ => Reply::usual(),
        })
    }

    fn open(&self, session: Session) -> String {
        let mut state = self.state.lock();
        state.sessions_opened += 1;
        let id = format!("session-{}", state.sessions_opened);
        state.sessions.insert(id.clone(), session);
        id
    }

    /// A session that lasts as long as its stream does.
    fn open_duplex(
        self: &Arc<Self>,
        user: Option<String>,
    ) -> (String, mpsc::Receiver<io::Result<Bytes>>, Finally) {
        let (stream, outgoing) = mpsc::channel(16);
        let id = self.open(Session { user, stream: Some(stream) });
        let key = id.clone();
        (
            id,
            outgoing,
            Finally(self.clone(), Box::new(move |state| drop(state.sessions.remove(&key)))),
        )
    }

    fn mint(&self, request: &Received) -> Value {
        let names = ["tenant", "user", "mobile", "email", "subject_token"];
        let user = names.iter().filter_map(|name| request.body[name].as_str()).collect::<Vec<_>>();
        let mut state = self.state.lock();
        state.mints += 1;
        let token = format!("minted-{}", state.mints);
        state.tokens.insert(token.clone(), user.join("/"));
        match request.uri.path() {
            "/oauth/token" => {
                json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600})
            }
            _ => json!({"data": {"token": token, "expiresIn": 3600}}),
        }
    }

    fn render(&self, request: &Received, reply: &Reply, [before, after]: Frame) -> Vec<Bytes> {
        let (id, step) = (&request.body["id"], request.step.as_str());
        let answer =
            |member: &str| format!(r#"{before}{{"jsonrpc":"2.0","id":{id},{member}}}{after}"#);
        let result = |members: &str| {
            let kind =
                if self.wire == Wire::Stateless { r#""resultType":"complete","# } else { "" };
            answer(&format!(r#""result":{{{kind}{members}}}"#))
        };
        let data = |json: &str| match (self.wire, step) {
            (Wire::Rest, _) | (_, TOKEN) => json.to_owned(),
            _ => {
                let block = json!({"type": "text", "text": json});
                result(&format!(r#""content":[{block}],"structuredContent":{json}"#))
            }
        };
        let text = match (&reply.content, step) {
            (Content::Raw(chunks), _) => {
                let fill = |text: &str| text.replace("$ID", &id.to_string()).into();
                return chunks.iter().map(|c| str::from_utf8(c).map_or(c.clone(), fill)).collect();
            }
            (Content::Member(member), _) => answer(member),
            (Content::Data(json), _) => data(json),
            (_, TOKEN) => self.mint(request).to_string(),
            (_, CALL) => {
                data(&format!(r#"{{"total":1,"user":{},"idCard":"X-1"}}"#, json!(request.user)))
            }
            (_, "initialize") => result(&format!(
                r#""protocolVersion":{},"capabilities":{{"tools":{{}}}},"serverInfo":{}"#,
                request.body["params"]["protocolVersion"],
                json!({"name": "mock", "version": "1"}),
            )),
            (_, "server/discover") => {
                result(r#""supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}"#)
            }
            (_, "tools/list") => {
                result(r#""tools":[{"name":"list","inputSchema":{"type":"object"}}]"#)
            }
            _ => return Vec::new(),
        };
        vec![text.into()]
    }
}

fn open_stream(server: Arc<Server>, user: Option<String>) -> Response {
    let (id, mut outgoing, closing) = server.open_duplex(user);
    let endpoint = Bytes::from(format!("event: endpoint\ndata: messages?session={id}\n\n"));
    let answers = stream::poll_fn(move |context| outgoing.poll_recv(context));
    let events = stream::iter([Ok(endpoint)]).chain(answers).inspect(move |_| _ = &closing);
    ([("content-type", "text/event-stream")], Body::from_stream(events)).into_response()
}

async fn answer_on_stream(server: Arc<Server>, request: Received, reply: Reply) {
    reply.released().await;
    let frame = if server.wire == Wire::Sse { EVENT } else { ["", "\n"] };
    let mut chunks = reply.stream(server.render(&request, &reply, frame));
    let session = request.session.unwrap();
    let stream = || server.state.lock().sessions.get(&session)?.stream.clone();
    while let (Some(chunk), Some(stream)) = (chunks.next().await, stream()) {
        let _ = stream.send(chunk).await;
    }
}

async fn talk_to_child(server: Arc<Server>, mut socket: TcpStream) {
    socket.set_nodelay(true).unwrap();
    let (id, mut outgoing, _closing) = server.open_duplex(None);
    let (stdin, mut stdout) = socket.split();
    let reading = async {
        let mut lines = BufReader::new(stdin).lines();
        while let Ok(Some(text)) = lines.next_line().await {
            let body: Value = serde_json::from_str(&text).expect("each line is one message");
            let (step, session) = (rpc_step(&body).to_owned(), Some(id.clone()));
            let mut request = Received { step, text, body, session, ..Received::default() };
            let reply = server.receive(&mut request);
            tokio::spawn(answer_on_stream(server.clone(), request, reply));
        }
    };
    let writing = async {
        while let Some(Ok(chunk)) = outgoing.recv().await {
            let _ = stdout.write_all(&chunk).await;
        }
    };
    tokio::select! {
        () = reading => {}
        () = writing => {}
    }
}
