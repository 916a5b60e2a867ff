//! The retry table, the deadline and the size limit are the same on every transport, and a write is
//! never sent twice.

use std::time::Duration;

use serde_json::json;
use toolgate::Call;
use toolgate::ErrorCode::{
    self, OutcomeUnknown, RateLimited, ResultTooLarge, UpstreamAuthFailed, UpstreamDenied,
    UpstreamError, UpstreamTimeout, UpstreamUnavailable,
};

use super::{PAST_THE_DEADLINE, ensure, signed_in};
use crate::support::{
    CALL, READ, Reply, Rig, TOKEN, WRITE, Wire, closed_port, code, skip, until, user,
};

const HTTP: &[Wire] = &[Wire::Stateless, Wire::Handshake, Wire::Sse, Wire::Rest];
const MCP: &[Wire] = &[Wire::Stateless, Wire::Handshake, Wire::Sse, Wire::Stdio];
const HTTP_SESSIONS: &[Wire] = &[Wire::Handshake, Wire::Sse];

struct Row {
    name: &'static str,
    wires: &'static [Wire],
    replies: Vec<Reply>,
    /// How a read ends, and how often it is sent.
    read: (Option<ErrorCode>, usize),
    write: ErrorCode,
}

fn table() -> Vec<Row> {
    let row = |name, wires, replies, read, write| Row { name, wires, replies, read, write };
    let statuses = |all: &[u16]| all.iter().copied().map(Reply::status).collect::<Vec<_>>();
    let (mended, once, twice) = ((None, 2), |code| (Some(code), 1), |code| (Some(code), 2));
    let is_error =
        Reply::result(json!({"isError": true, "content": [{"type": "text", "text": "no"}]}));
    let sized = |bytes| Reply::data(json!({"total": 1, "padding": "x".repeat(bytes)}));
    let (all, lost) = (&Wire::ALL[..], UpstreamUnavailable);
    vec![
        row("401", HTTP, statuses(&[401]), mended, UpstreamAuthFailed),
        row(
            "401 twice",
            HTTP,
            statuses(&[401, 401]),
            twice(UpstreamAuthFailed),
            UpstreamAuthFailed,
        ),
        row("403", HTTP, statuses(&[403]), once(UpstreamDenied), UpstreamDenied),
        row("session gone", HTTP_SESSIONS, statuses(&[404]), mended, lost),
        row("session gone twice", HTTP_SESSIONS, statuses(&[404, 404]), twice(lost), lost),
        row("reset", all, vec![Reply::reset()], mended, OutcomeUnknown),
        row("reset twice", all, vec![Reply::reset(); 2], twice(lost), OutcomeUnknown),
        row("cut short", all, vec![Reply::raw(["{\"tot"]).then_reset()], mended, OutcomeUnknown),
        row("502", HTTP, statuses(&[502]), mended, OutcomeUnknown),
        row("503", HTTP, statuses(&[503]), mended, OutcomeUnknown),
        row("504 twice", HTTP, statuses(&[504, 504]), twice(lost), OutcomeUnknown),
        row("503, 401", HTTP, statuses(&[503, 401]), twice(UpstreamAuthFailed), OutcomeUnknown),
        row("401, 503", HTTP, statuses(&[401, 503]), twice(lost), UpstreamAuthFailed),
        row("401, 403", HTTP, statuses(&[401, 403]), twice(UpstreamDenied), UpstreamAuthFailed),
        row("429", HTTP, statuses(&[429]), once(RateLimited), RateLimited),
        row("400", HTTP, statuses(&[400]), once(UpstreamError), UpstreamError),
        row(
            "404",
            &[Wire::Stateless, Wire::Rest],
            statuses(&[404]),
            once(UpstreamError),
            UpstreamError,
        ),
        row("500", HTTP, statuses(&[500]), once(UpstreamError), UpstreamError),
        row(
            "JSON-RPC",
            MCP,
            vec![Reply::rpc_error(-32603, "no")],
            once(UpstreamError),
            UpstreamError,
        ),
        row("isError", MCP, vec![is_error], once(UpstreamError), UpstreamError),
        row("too large", all, vec![sized(5_000)], once(ResultTooLarge), ResultTooLarge),
        row("far too large", all, vec![sized(600_000)], once(ResultTooLarge), ResultTooLarge),
    ]
}

#[tokio::test]
async fn every_transport_follows_the_retry_table() {
    for Row { name, wires, replies, read, write } in table() {
        for &wire in wires {
            let cases = [(READ, &replies[..], read), (WRITE, &replies[..1], (Some(write), 1))];
            for (tool, replies, expected) in cases {
                let rig = Rig::new(wire, &signed_in(wire, "maxResponseBytes: 4096"), "").await;
                replies.iter().for_each(|reply| _ = rig.mock.queue(CALL, reply.clone()));
                let error = rig.call(&user("li"), Call::new(tool, "")).await.err();
                let case = format!("{name}, {tool}, {wire:?}: {:?}", rig.audited());
                assert_eq!((error.map(|e| e.code()), rig.mock.count(CALL)), expected, "{case}");
                assert_eq!(usize::from(rig.audited()[0].attempts), expected.1, "{case}");
                assert!(name.contains("401") || rig.mock.mints() <= 1, "only a 401 mints: {case}");

                assert!(rig.read().await.is_ok(), "the next call succeeds: {case}");
                rig.engine.shutdown().await;
                until(&format!("all is closed: {case}"), || rig.mock.open_sessions() == 0).await;
            }
        }
    }
}

#[tokio::test]
async fn the_deadline_cancels_the_request_on_every_transport() {
    for wire in Wire::ALL {
        for (tool, expected) in [(READ, UpstreamTimeout), (WRITE, OutcomeUnknown)] {
            let rig = Rig::new(wire, &signed_in(wire, ""), "").await;
            rig.mock.queue(CALL, Reply::hang());
            let call = rig.begin(user("li"), Call::new(tool, ""));
            rig.mock.until_received(1, CALL).await;
            skip(PAST_THE_DEADLINE).await;
            assert_eq!(
                (code(call.await.unwrap()), rig.mock.count(CALL)),
                (expected, 1),
                "{wire:?}"
            );

            until("the request is abandoned", || rig.mock.unfinished() == 0).await;
            if !matches!(wire, Wire::Stateless | Wire::Rest) {
                rig.mock.until_received(1, "notifications/cancelled").await;
                let notice = rig.mock.last("notifications/cancelled");
                assert_eq!(notice.body["params"]["requestId"], rig.mock.last(CALL).body["id"]);
            }
            rig.read().await.unwrap();
            rig.engine.shutdown().await;
        }
    }
}

#[tokio::test]
async fn one_deadline_covers_token_handshake_and_retry() {
    for step in [TOKEN, "initialize", "notifications/initialized"] {
        let rig = Rig::new(Wire::Handshake, &ensure(""), "").await;
        rig.mock.always(step, Reply::hang());
        let call = rig.begin(user("li"), Call::new(WRITE, ""));
        rig.mock.until_received(1, step).await;
        skip(PAST_THE_DEADLINE).await;
        assert_eq!(
            code(call.await.unwrap()),
            UpstreamTimeout,
            "a write that was never sent: {step}"
        );
    }

    let (rig, latch) = (Rig::new(Wire::Rest, "", "").await, Default::default());
    rig.mock.queue(CALL, Reply::status(503).after(&latch)).queue(CALL, Reply::hang());
    let call = rig.begin_read("li");
    rig.mock.until_received(1, CALL).await;
    skip(Duration::from_secs(15)).await;
    latch.open();
    rig.mock.until_received(2, CALL).await;
    skip(Duration::from_secs(15)).await;
    until("the call has ended", || call.is_finished()).await;
    assert_eq!(code(call.await.unwrap()), UpstreamTimeout);
}

#[tokio::test]
async fn a_tools_own_timeout_replaces_its_upstreams() {
    let rig = Rig::new(Wire::Rest, "timeout: 1h", "timeout: 50ms").await;
    rig.mock.always(CALL, Reply::hang());
    let call = rig.begin_read("li");
    until("the call has ended", || call.is_finished()).await;
    assert_eq!(code(call.await.unwrap()), UpstreamTimeout);
}

#[tokio::test]
async fn a_refused_connection_is_tried_again_even_for_a_write() {
    let (_reserved, address) = closed_port();
    for wire in Wire::ALL {
        let dead = match wire {
            Wire::Stdio => "command: [./no-such-program]".into(),
            _ => format!("url: http://{address}/"),
        };
        let rig = Rig::new(wire, &dead, "").await;
        for error in [rig.read().await.unwrap_err(), rig.write().await.unwrap_err()] {
            assert_eq!(
                (error.code(), error.is_retryable()),
                (UpstreamUnavailable, true),
                "{wire:?}"
            );
            assert!(!error.to_json().contains("127.0.0.1"), "{error}");
        }
        assert!(rig.audited().iter().all(|record| record.attempts == 2), "{wire:?}");
    }
}

#[tokio::test]
async fn a_write_is_sent_once_after_its_handshake_was_retried() {
    for status in [401, 503] {
        let rig = Rig::new(Wire::Handshake, &ensure(""), "").await;
        rig.mock.queue("initialize", Reply::status(status));
        rig.write().await.unwrap();
        assert_eq!((rig.mock.count("initialize"), rig.mock.count(CALL)), (2, 1));
    }
}

#[tokio::test]
async fn a_429_passes_on_how_long_to_wait() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    let in_an_hour = jiff::Timestamp::now() + Duration::from_secs(3600);
    let date = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&in_an_hour);
    for (header, seconds) in [("7", 7..=7), ("soon", 1..=1), (&date.unwrap(), 3500..=3600)] {
        rig.mock.queue(CALL, Reply::status(429).header("retry-after", header));
        let wait = rig.read().await.unwrap_err().retry_after().unwrap();
        assert!(seconds.contains(&wait.as_secs()), "{header}: {wait:?}");
    }
}

#[tokio::test]
async fn a_garbled_answer_leaves_a_write_in_doubt() {
    for wire in [Wire::Handshake, Wire::Stateless] {
        let rig = Rig::new(wire, "", "").await;
        rig.mock.queue(CALL, Reply::raw(["<html>Welcome</html>"]));
        assert_eq!((code(rig.write().await), rig.mock.count(CALL)), (OutcomeUnknown, 1));
    }
}

#[tokio::test]
async fn a_write_whose_answer_does_not_fit_is_said_to_have_been_sent() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    rig.mock.always(CALL, Reply::data(r#"{"saved": true}"#));
    let [write, read] = [rig.write().await.unwrap_err(), rig.read().await.unwrap_err()];
    assert_eq!([write.code(), read.code()], [ErrorCode::UnexpectedResult; 2]);
    assert!(write.message().contains("was sent") && !read.message().contains("was sent"));
}

#[tokio::test]
async fn a_missing_program_is_named_unless_its_arguments_were_written_into_its_name() {
    for (command, named) in
        [("./no-such-program", "./no-such-program"), ("no-such --token canary", "command")]
    {
        let rig = Rig::new(Wire::Stdio, &format!("command: ['{command}']"), "").await;
        rig.read().await.unwrap_err();
        let audited = format!("{:?}", rig.audited());
        assert!(
            audited.contains(&format!("cannot start `{named}`")) && !audited.contains("canary"),
            "{audited}"
        );
    }
}
