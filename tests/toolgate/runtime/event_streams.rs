//! The answer is found in any well-formed event stream, over Streamable HTTP and HTTP+SSE alike.

use std::time::Duration;

use serde_json::json;
use toolgate::ErrorCode;

use super::{ANSWER, ensure};
use crate::support::{CALL, Latch, Mock, Reply, Rig, Wire, code, until};

const STREAMING: [Wire; 3] = [Wire::Stateless, Wire::Handshake, Wire::Sse];

fn event(data: &str) -> String {
    format!("data: {data}\n\n")
}

#[tokio::test]
async fn the_answer_is_found_in_every_shape_of_stream() {
    let log = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"hi"}}"#;
    let long = ANSWER.replace("[]", &format!(r#"[],"_meta":{{"a":"{}"}}"#, "汉".repeat(70_000)));
    let shapes = [
        vec![format!(": ping\r\n\r\nretry: 3000\r\n\r\nevent: message\r\ndata: {ANSWER}\r\n\r\n")],
        vec![format!("data: {ANSWER}\r\r")],
        vec![format!("data:{ANSWER}\r"), "\n\r".into(), "\n".into()],
        vec!["id: 1\ndata: \n\n".into(), event(ANSWER)],
        vec![event(&ANSWER.replace(',', ",\ndata: "))],
        vec![event(&long)],
        vec!["da".into(), "ta: ".into(), ANSWER[..9].into(), ANSWER[9..].into(), "\n\n".into()],
        vec![
            "event: ping\ndata: {}\n\nunknown: field\n\n".into(),
            event("keep-alive"),
            event(ANSWER),
        ],
        vec![event(log), event(&ANSWER.replace("$ID", "9$ID").replace(":7", ":8")), event(ANSWER)],
        vec![event(ANSWER), event(&ANSWER.replace(":7", ":8"))],
    ];
    for wire in STREAMING {
        let rig = Rig::new(wire, "", "").await;
        for (index, shape) in shapes.iter().enumerate() {
            rig.mock.queue(CALL, Reply::events(shape.clone()));
            assert_eq!(rig.read().await.unwrap(), json!({"total": 7}), "{wire:?}, shape {index}");
        }
        assert_eq!(rig.mock.count(CALL), shapes.len());
    }
}

#[tokio::test]
async fn a_stream_is_known_by_its_media_type_alone() {
    let rig = Rig::new(Wire::Stateless, "", "").await;
    for kind in
        ["text/event-stream; charset=utf-8", "text/event-stream;charset=UTF-8", "Text/Event-Stream"]
    {
        let stream = Reply::raw([format!("\u{feff}{}", event(ANSWER))]);
        rig.mock.queue(CALL, stream.header("content-type", kind));
        assert_eq!(rig.read().await.expect(kind)["total"], 7);
    }
}

#[tokio::test]
async fn the_probe_and_the_handshake_may_be_streams_too() {
    for wire in [Wire::Stateless, Wire::Handshake] {
        let rig = Rig::new(wire, "", "").await;
        rig.mock.stream_replies();
        assert_eq!(rig.read().await.unwrap()["total"], 1);
        assert_eq!(rig.mock.count("initialize"), usize::from(wire == Wire::Handshake));
    }
}

#[tokio::test]
async fn a_stream_that_stays_open_holds_neither_the_call_nor_its_connection() {
    let rig = Rig::new(Wire::Handshake, "", "").await;
    let answer = Reply::events([event(ANSWER)]);
    let chatty = answer.clone().then_repeat(event("{}"), Duration::from_millis(1));
    for reply in [answer.then_stay_open(), chatty] {
        rig.mock.queue(CALL, reply);
        assert_eq!(rig.read().await.unwrap()["total"], 7);
        until("the stream is let go", || rig.mock.unfinished() == 0).await;
    }
}

#[tokio::test]
async fn a_servers_ping_is_answered_and_its_other_requests_are_declined() {
    for wire in [Wire::Handshake, Wire::Sse, Wire::Stdio] {
        let rig = Rig::new(wire, &super::signed_in(wire, ""), "").await;
        let messages = [
            r#"{"jsonrpc":"2.0","id":$ID,"method":"ping"}"#,
            r#"{"jsonrpc":"2.0","id":"s-1","method":"sampling/createMessage","params":{}}"#,
            ANSWER,
        ];
        let frame =
            |message| if wire == Wire::Stdio { format!("{message}\n") } else { event(message) };
        rig.mock.queue(CALL, Reply::events(messages.map(frame)));
        assert_eq!(rig.read().await.unwrap()["total"], 7);

        rig.mock.until_received(2, "response").await;
        let (answers, id) = (rig.mock.received("response"), &rig.mock.last(CALL).body["id"]);
        assert_eq!(answers[0].body, json!({"jsonrpc": "2.0", "id": id, "result": {}}));
        assert_eq!(
            (&answers[1].body["id"], &answers[1].body["error"]["code"]),
            (&json!("s-1"), &json!(-32601))
        );
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn a_primed_stream_is_resumed_and_the_request_is_not_sent_again() {
    let primed = Reply::events(["id: e-1\nretry: 10\ndata: \n\n"]);
    for first in [primed.clone(), primed.then_reset()] {
        let (rig, latch) = (Rig::new(Wire::Handshake, &ensure(""), "").await, Latch::default());
        rig.mock
            .queue(CALL, first)
            .queue("GET", Reply::events(["id: e-2\ndata: \n\n"]).after(&latch));
        let script = async {
            rig.mock.until_received(1, "GET").await;
            let answer = ANSWER.replace("$ID", &rig.mock.last(CALL).body["id"].to_string());
            rig.mock.queue("GET", Reply::events([event(&answer)]));
            latch.open();
        };
        assert_eq!(tokio::join!(rig.write(), script).0.unwrap()["total"], 7);

        let resumed = rig.mock.received("GET");
        let ids: Vec<_> = resumed.iter().map(|get| get.header("last-event-id")).collect();
        assert_eq!((ids, rig.mock.count(CALL)), (vec![Some("e-1"), Some("e-2")], 1));
        assert!(resumed.iter().all(|get| get.session.is_some() && get.user.is_some()));
    }
}

#[tokio::test]
async fn a_stream_that_ends_unanswered_is_a_broken_connection() {
    for ending in [": bye\n\n", "id: e-1\ndata: \n\n"] {
        let rig = Rig::new(Wire::Handshake, "", "").await;
        rig.mock.queue(CALL, Reply::events([ending]));
        assert_eq!((rig.read().await.is_ok(), rig.mock.count(CALL)), (true, 2));
        rig.mock.queue(CALL, Reply::events([ending]));
        assert_eq!((code(rig.write().await), rig.mock.count(CALL)), (ErrorCode::OutcomeUnknown, 3));
    }
}

#[tokio::test]
async fn keep_alive_comments_do_not_add_up_to_the_size_limit() {
    for wire in STREAMING {
        let rig = Rig::new(wire, "maxResponseBytes: 1024", "").await;
        let comments = vec![format!(": ping - {}\r\n\r\n", "0".repeat(40)); 100];
        rig.mock.queue(CALL, Reply::events(comments.into_iter().chain([event(ANSWER)])));
        assert_eq!(rig.read().await.unwrap()["total"], 7, "{wire:?}");
    }
}

#[tokio::test]
async fn an_sse_server_that_comes_back_with_another_endpoint_gets_a_new_handshake() {
    let rig = Rig::new(Wire::Sse, &ensure(""), "").await;
    rig.read().await.unwrap();
    assert_eq!(rig.mock.last(CALL).uri, "/messages?session=session-1");
    rig.mock.forget_sessions();
    assert_eq!(rig.read().await.unwrap()["user"], "acme/li");
    assert_eq!(rig.mock.last(CALL).uri, "/messages?session=session-2");
    assert_eq!(rig.mock.count("initialize"), 2);
}

#[tokio::test]
async fn an_endpoint_on_another_origin_is_sent_nothing() {
    let elsewhere = Mock::start(Wire::Sse).await;
    let rig = Rig::new(Wire::Sse, &ensure(""), "").await;
    for endpoint in [elsewhere.url(), format!("//{}/messages", elsewhere.socket())] {
        let announcement = format!("event: endpoint\ndata: {endpoint}\n\n");
        rig.mock.queue("GET", Reply::events([announcement]).then_stay_open());
        assert_eq!(code(rig.read().await), ErrorCode::UnexpectedResult);
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn answers_that_share_a_stream_reach_their_own_calls_in_any_order() {
    for wire in [Wire::Sse, Wire::Stdio] {
        let (rig, latch) = (Rig::new(wire, "", "").await, Latch::default());
        rig.mock.queue(CALL, Reply::data(json!({"total": 8})).after(&latch));
        let slow = rig.begin_read("li");
        rig.mock.until_received(1, CALL).await;
        assert_eq!(rig.read().await.unwrap()["total"], 1);
        latch.open();
        assert_eq!(slow.await.unwrap().unwrap()["total"], 8);
        assert_eq!(rig.mock.count("initialize"), 1);
        rig.engine.shutdown().await;
    }
}
