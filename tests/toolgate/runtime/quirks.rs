//! Upstreams that restart, lag behind the protocol, batch, move or ask for time are still reached.

use std::time::Duration;

use serde_json::json;
use toolgate::ErrorCode::{OutcomeUnknown, ResultTooLarge, UpstreamError, UpstreamUnavailable};

use super::ANSWER;
use crate::support::{CALL, ENSURE, Mock, Reply, Rig, TOKEN, Wire, code};

const WITH_HANDSHAKE: [Wire; 3] = [Wire::Handshake, Wire::Sse, Wire::Stdio];

fn proposed(rig: &Rig) -> Vec<String> {
    let handshakes = rig.mock.received("initialize").into_iter();
    handshakes.map(|it| it.body["params"]["protocolVersion"].as_str().unwrap().into()).collect()
}

/// One message, or one batch, framed for the wire.
fn framed(wire: Wire, is_streamed: bool, text: &str) -> Reply {
    match wire {
        Wire::Stdio => Reply::raw([format!("{text}\n")]),
        Wire::Handshake if !is_streamed => Reply::raw([text.to_owned()]),
        _ => Reply::events([format!("data: {text}\n\n")]),
    }
}

#[tokio::test]
async fn a_server_that_forgot_its_handshake_gets_a_new_one_and_no_write_twice() {
    for wire in WITH_HANDSHAKE {
        let rig = Rig::new(wire, "", "").await;
        let lost = Reply::rpc_error(-32002, "Server not initialized");
        rig.mock.queue(CALL, lost.clone());
        rig.read().await.unwrap();
        assert_eq!((proposed(&rig).len(), rig.mock.count(CALL)), (2, 2), "{wire:?}");

        rig.mock.queue(CALL, lost);
        assert_eq!((code(rig.write().await), rig.mock.count(CALL)), (OutcomeUnknown, 3));
        rig.write().await.unwrap();
        assert_eq!(proposed(&rig).len(), 3);

        for (number, text) in [(-32002, "Resource not found"), (-32603, "index not initialized")] {
            rig.mock.queue(CALL, Reply::rpc_error(number, text));
            assert_eq!((code(rig.read().await), proposed(&rig).len()), (UpstreamError, 3));
        }
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn older_revisions_are_proposed_until_one_is_accepted_and_it_is_remembered() {
    let refusal = Reply::rpc_error(-32602, "Unsupported protocol version");
    let error = json!({"code": -32602, "message": "No", "data": {"supported": ["2024-11-05"]}});
    let listing = format!(r#"{{"jsonrpc":"2.0","id":$ID,"error":{error}}}"#);
    for wire in WITH_HANDSHAKE {
        for (replies, expected) in [
            (
                vec![refusal.clone(); 2],
                &["2025-11-25", "2025-06-18", "2025-03-26", "2025-03-26"][..],
            ),
            (vec![framed(wire, false, &listing)], &["2025-11-25", "2024-11-05", "2024-11-05"]),
        ] {
            let rig = Rig::new(wire, "session: call", "").await;
            replies.into_iter().for_each(|reply| _ = rig.mock.queue("initialize", reply));
            rig.write().await.unwrap();
            rig.read().await.unwrap();
            assert_eq!(proposed(&rig), expected, "{wire:?}");
            rig.engine.shutdown().await;
        }
        for (upstream, handshakes) in [("", 4), ("protocol: '2025-06-18'", 1)] {
            let rig = Rig::new(wire, upstream, "").await;
            rig.mock.always("initialize", refusal.clone());
            let error = rig.read().await.unwrap_err();
            assert!(error.for_log().contains("no MCP revision"), "{}", error.for_log());
            assert_eq!(proposed(&rig).len(), handshakes);
            rig.engine.shutdown().await;
        }
    }
}

#[tokio::test]
async fn a_batch_is_read_on_every_transport() {
    let note = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"],"}}"#;
    let ping = r#"{"jsonrpc":"2.0","id":"p","method":"ping"}"#;
    let other = r#"{"result":{"structuredContent":{"total":9}},"jsonrpc":"2.0","id":999}"#;
    let failure = r#"{"jsonrpc":"2.0","id":$ID,"error":{"code":-1,"message":"no"}}"#;
    let plain = (Wire::Handshake, false);
    for (wire, is_streamed) in WITH_HANDSHAKE.map(|wire| (wire, true)).into_iter().chain([plain]) {
        let rig = Rig::new(wire, "maxResponseBytes: 64KiB", "").await;
        let queue = |text: String| _ = rig.mock.queue(CALL, framed(wire, is_streamed, &text));
        for batch in
            [format!("[{ANSWER}]"), format!(" [ {note} , {ping},{other}, {ANSWER},{note} ]")]
        {
            queue(batch);
            assert_eq!(rig.read().await.unwrap(), json!({"total": 7}), "{wire:?}");
        }
        rig.mock.until_received(usize::from(is_streamed), "response").await;
        queue(format!("[{note},{failure}]"));
        assert_eq!(code(rig.read().await), UpstreamError);
        queue(format!("[{}]", ANSWER.replace('7', &"7".repeat(100_000))));
        assert_eq!(code(rig.read().await), ResultTooLarge);
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn a_get_follows_a_301_or_302_within_its_origin_unless_it_writes() {
    let elsewhere = Mock::start(Wire::Rest).await;
    for status in [301, 302] {
        let moved = |to: &str| Reply::status(status).header("location", to);
        let rig = Rig::new(Wire::Rest, ENSURE, "target: {method: GET}").await;
        rig.mock.queue(CALL, moved("/v2/list")).queue(CALL, moved("list/?a=1"));
        assert_eq!(rig.read().await.unwrap()["user"], "acme/li");
        assert_eq!(rig.mock.last(CALL).uri, "/v2/list/?a=1");

        rig.mock.queue(CALL, moved("/v2/save"));
        assert_eq!((code(rig.write().await), rig.mock.count(CALL)), (OutcomeUnknown, 4));
        rig.mock.queue(CALL, moved("/hop")).queue(CALL, moved(&elsewhere.url()));
        assert_eq!((code(rig.read().await), rig.mock.count(CALL)), (UpstreamError, 6));
        rig.mock.always(CALL, moved("/loop"));
        assert_eq!((code(rig.read().await), rig.mock.count(CALL)), (UpstreamError, 12));

        let rig = Rig::new(Wire::Sse, "", "").await;
        rig.mock.queue("GET", moved("/v2/sse"));
        rig.read().await.unwrap();
        assert_eq!(rig.mock.last(CALL).uri.path(), "/v2/messages");
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_server_that_asks_for_time_is_not_retried_and_its_wait_is_passed_on() {
    let busy = |wait: &str| Reply::status(503).header("retry-after", wait);
    for (wire, step) in [
        (Wire::Rest, CALL),
        (Wire::Rest, TOKEN),
        (Wire::Stateless, CALL),
        (Wire::Stateless, super::DISCOVER),
        (Wire::Handshake, "initialize"),
        (Wire::Sse, CALL),
    ] {
        let rig = Rig::new(wire, ENSURE, "result: {errors: show}").await;
        rig.mock.queue(step, busy("120"));
        let error = rig.read().await.unwrap_err();
        let wait = Some(Duration::from_secs(120));
        assert_eq!((error.code(), error.retry_after()), (UpstreamUnavailable, wait), "{step}");
        assert!(error.message().contains("120 s") && rig.mock.count(step) == 1, "{step}");
    }
    for wait in ["0", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"] {
        let rig = Rig::new(Wire::Rest, "", "").await;
        rig.mock.queue(CALL, busy(wait));
        rig.read().await.unwrap();
    }
}

#[tokio::test]
async fn a_redirect_that_drops_the_query_does_not_drop_a_trusted_filter() {
    let rig = Rig::new(Wire::Rest, "", "target: {query: {tenant: '${caller.tenant}'}}").await;
    for (location, sent) in [
        ("/api/list/", "/api/list/?tenant=acme"),
        ("/v2/list?sort=id", "/v2/list?sort=id&tenant=acme"),
        ("/v2/list?tenant=acme", "/v2/list?tenant=acme"),
    ] {
        for status in [301, 303, 307] {
            rig.mock.queue(CALL, Reply::status(status).header("location", location));
            rig.read().await.unwrap();
            assert_eq!(rig.mock.last(CALL).uri, sent);
        }
    }
    rig.mock.queue(CALL, Reply::status(307).header("location", "/v2/save"));
    assert!(rig.write().await.is_err());
    assert_eq!(rig.mock.last(CALL).uri, "/api/save?tenant=acme");
}
