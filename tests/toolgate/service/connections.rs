//! Connections and descriptors: idle clients, or one busy user, lock nobody else out.

use serde_json::json;
use tokio::net::TcpStream;

use super::unread::{ask, status};
use crate::support::{
    CALL, Events, INVOKE, Latch, Manifests, Mock, Reply, Served, Wire, eventually, login, rest_of,
    send, token,
};

async fn with_connections(limit: &str) -> Served {
    let mock = Mock::start(Wire::Rest).await;
    Served::over(Manifests::served(&mock), mock, |it| it.args(["--max-connections", limit])).await
}

#[cfg(unix)]
async fn with_descriptors(limit: u32, folder: Manifests, mock: Mock) -> Served {
    crate::support::allow_many_descriptors(4096);
    Served::over(folder, mock, |command| {
        let mut shell = tokio::process::Command::new("sh");
        let plain = command.as_std();
        shell.args(["-c", &format!(r#"ulimit -n {limit} && exec "$@""#), "sh"]);
        shell.arg(plain.get_program()).args(plain.get_args()).kill_on_drop(true);
        shell.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
        *command = shell;
        command
    })
    .await
}

#[cfg(unix)]
#[tokio::test]
async fn more_idle_connections_than_descriptors_stop_neither_calls_nor_the_audit() {
    let mock = Mock::start(Wire::Rest).await;
    let served = with_descriptors(1024, Manifests::served(&mock), mock).await;
    let mut idle = Vec::new();
    for _ in 0..1100 {
        idle.push(TcpStream::connect(served.address).await.unwrap());
    }
    // Each attempt is answered: with 503 until some connection has been idle for a second.
    eventually(served.invoke(&token("li")), |got| {
        assert!(got.status == 200 || got.text.contains("no connection is free"), "{got:?}");
        got.status == 200
    })
    .await;
    assert_eq!(served.audited(1).await, ["ok"]);
    assert_eq!(send(served.get_admin("/readyz")).await.status, 200);
    assert!(rest_of(idle.remove(0)).await.starts_with("HTTP/1.1 503"), "the oldest made way");
    assert!(!served.process.stderr.text().contains("cannot accept"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_client_is_answered_even_when_upstream_sessions_have_taken_every_descriptor() {
    let mock = Mock::start(Wire::Sse).await;
    let served = with_descriptors(96, Manifests::served(&mock), mock).await;
    let mut users = (0..).map(|index| token(&format!("user-{index}")));
    while send(served.invoke(&users.next().unwrap())).await.status == 200 {}
    let mut held = Vec::new();
    for _ in 0..4 {
        held.push(ask(served.address, "GET /v1/tools", &token("li"), "").await);
    }
    let answered = async { futures_util::future::join_all(held.iter_mut().map(status)).await };
    let statuses = tokio::time::timeout(crate::support::PATIENCE, answered).await.unwrap();
    assert!(statuses.contains(&503), "{statuses:?}");
}

#[tokio::test]
async fn the_longest_idle_connection_makes_way_but_no_call_or_stream_does() {
    let (served, latch) = (with_connections("4").await, Latch::default());
    served.mock.queue(CALL, Reply::usual().after(&latch));
    let mut stream = Events::open(served.get("/mcp").bearer_auth(token("li"))).await;
    let call = tokio::spawn(send(served.invoke(&token("wang"))));
    served.mock.until_received(1, CALL).await;
    let mut kept_alive = ask(served.address, "GET /healthz", "", "").await;
    assert_eq!(status(&mut kept_alive).await, 200);
    let _younger = served.raw("").await;

    eventually(served.get("/healthz"), |got| got.status == 200).await;
    assert!(rest_of(kept_alive).await.ends_with(r#"{"status":"ok"}"#));
    latch.open();
    assert_eq!(call.await.unwrap().status, 200);
    served.folder.save_tool("crm.more", &served.mock, "");
    assert_eq!(stream.next().await.unwrap()["method"], "notifications/tools/list_changed");
}

#[tokio::test]
async fn one_users_calls_and_streams_take_only_a_share_of_the_connections() {
    let (served, li) = (with_connections("16").await, token("li"));
    let stream = || served.get("/mcp").bearer_auth(&li).header("accept", "text/event-stream");
    let _streams = [Events::open(stream()).await, Events::open(stream()).await];
    assert_eq!(send(stream()).await.failure(), (429, "rate_limited".into()));

    let mut calls = Vec::new();
    for _ in 0..4 {
        served.mock.queue(CALL, Reply::hang());
        calls.push(ask(served.address, &format!("POST {INVOKE}"), &li, "").await);
    }
    served.mock.until_received(4, CALL).await;
    let got = send(served.invoke(&li)).await;
    assert!(got.status == 503 && got.text.contains("share of the connections"), "{got:?}");
    assert_eq!(send(served.invoke(&login("li", json!({"tenant": "globex"})))).await.status, 200);
}
