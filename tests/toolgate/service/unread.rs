//! Replies that a client does not read hold up its own user, and nobody else.

use std::net::SocketAddr;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use toolgate::Engine;

use crate::support::{
    CALL, ENSURE, Got, INVOKE, Latch, Manifests, Mock, OLD, READ, Reply, SECRET, Served, WRITE,
    Wire, call, client, eventually, login, message, send, token,
};

/// More than the buffers of a connection take, and over a third of a user's share.
pub const LARGE: usize = 6 << 20;
const SAVE: &str = "/v1/tools/crm.save/invoke";

/// An upstream whose every result is [`LARGE`].
pub async fn large_results() -> (Manifests, Mock) {
    let mock = Mock::start(Wire::Rest).await;
    mock.always(CALL, Reply::data(json!({"total": 1, "user": "x".repeat(LARGE)})));
    let tools = format!("result: {{maxBytes: {}}}", 2 * LARGE);
    (Manifests::crm(&mock, ENSURE, &tools).identity(), mock)
}

/// Sends a request, and leaves its reply to the caller.
pub async fn ask(to: SocketAddr, route: &str, token: &str, body: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut stream = socket.connect(to).await.unwrap();
    let request = format!(
        "{route} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

/// Reads no more of the reply than its status.
pub async fn status(stream: &mut TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// Replies that are never read, which fill the user's share.
async fn fill_share(to: SocketAddr, route: &str, token: &str, body: &str) -> Vec<TcpStream> {
    let mut unread = Vec::new();
    // An MCP result holds its data twice.
    for _ in 0..if route.ends_with("/mcp") { 2 } else { 3 } {
        unread.push(ask(to, route, token, body).await);
        assert_eq!(status(unread.last_mut().unwrap()).await, 200);
    }
    unread
}

/// The library's routes, under a plain `axum::serve`.
async fn embed(folder: &Manifests) -> SocketAddr {
    let builder = Engine::builder(folder.as_ref()).variable("JWT_SECRET", SECRET);
    let routes = toolgate::server::routes(builder.verify_callers().build().await.unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

fn invoke(to: SocketAddr, token: &str) -> reqwest::RequestBuilder {
    client().post(format!("http://{to}{INVOKE}")).bearer_auth(token)
}

#[track_caller]
fn assert_refused_as_unread(got: &Got) {
    assert_eq!(got.failure().1, "upstream_unavailable");
    assert!(got.text.contains("yet to read"), "{}", got.text);
}

#[tokio::test]
async fn users_who_read_nothing_are_refused_and_another_tenant_is_served() {
    let (folder, mock) = large_results().await;
    let served = Served::over(folder, mock, |command| command).await;
    let ways = [
        (format!("POST {INVOKE}"), String::new()),
        ("POST /mcp".into(), call(OLD).to_string()),
        ("POST /mcp".into(), json!([call(OLD)]).to_string()),
    ];
    for to in [served.address, embed(&served.folder).await] {
        // Between them, these users ask for more than all the memory for unread replies.
        let mut unread = Vec::new();
        for (index, (route, body)) in ways.iter().cycle().take(5).enumerate() {
            let deaf = token(&format!("deaf-{index}"));
            unread.extend(fill_share(to, route, &deaf, body).await);
            assert_refused_as_unread(&send(invoke(to, &deaf)).await);
        }
        let got = send(invoke(to, &login("li", json!({"tenant": "globex"})))).await;
        assert_eq!(got.json["result"]["user"].as_str().map(str::len), Some(LARGE));

        let mut rest = Vec::new();
        unread[0].read_to_end(&mut rest).await.unwrap();
        assert!(rest.len() < LARGE, "the oldest reply was dropped to make room");
        drop(unread);
        eventually(invoke(to, &token("deaf-1")), |got| got.status == 200).await;
    }
}

#[tokio::test]
async fn unread_tool_lists_count_against_their_user_alone() {
    let mock = Mock::start(Wire::Rest).await;
    let wordy = format!("description: {}", "x".repeat(LARGE));
    let to = embed(&Manifests::served(&mock).tool(READ, &mock, &wordy)).await;
    let list = |name| client().get(format!("http://{to}/v1/tools")).bearer_auth(token(name));
    let _unread = fill_share(to, "GET /v1/tools", &token("deaf"), "").await;

    assert_refused_as_unread(&send(list("deaf")).await);
    let over_mcp = client().post(format!("http://{to}/mcp")).bearer_auth(token("deaf"));
    let over_mcp = over_mcp.body(message(OLD, "tools/list", json!({})).to_string());
    assert_refused_as_unread(&send(over_mcp).await);
    assert_eq!(send(list("li")).await.status, 200);
    assert_eq!(send(invoke(to, &token("deaf"))).await.status, 200, "a small reply still passes");
}

#[tokio::test]
async fn a_write_is_refused_for_unread_replies_before_it_is_sent_and_never_after() {
    let ((folder, mock), latch, li) = (large_results().await, Latch::default(), token("li"));
    let served = Served::over(folder, mock, |it| it.args(["--allow-sensitive", WRITE])).await;
    let result = json!({"total": 1, "user": "x".repeat(1 << 20)});
    served.mock.queue(CALL, Reply::data(&result).after(&latch));
    let under_way = tokio::spawn(send(served.post(SAVE, &li, "")));
    served.mock.until_received(1, CALL).await;
    let _unread = fill_share(served.address, &format!("POST {INVOKE}"), &li, "").await;

    assert_refused_as_unread(&send(served.post(SAVE, &li, "")).await);
    assert_eq!(served.mock.count(CALL), 4);
    latch.open();
    assert!(under_way.await.unwrap().json["result"] == result);
}

#[tokio::test]
async fn a_batch_of_large_and_small_replies_arrives_whole() {
    let (folder, mock) = large_results().await;
    let mut ping = message(OLD, "ping", json!({}));
    ping["id"] = "ping".into();
    let served = Served::over(folder, mock, |command| command).await;
    let got = send(served.post("/mcp", &token("li"), json!([call(OLD), ping]))).await;
    let user: &Value = &got.json[0]["result"]["structuredContent"]["user"];
    assert_eq!((user.as_str().map(str::len), &got.json[1]["id"]), (Some(LARGE), &json!("ping")));
}
