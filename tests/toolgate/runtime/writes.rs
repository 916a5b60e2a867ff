//! A write that may have happened is on record as such, and is never offered for a retry.

use serde_json::json;
use toolgate::Call;
use toolgate::ErrorCode::{OutcomeUnknown, UpstreamError, UpstreamUnavailable};

use crate::support::{CALL, ENSURE, Mock, Reply, Rig, WRITE, Wire, code, user};

fn see_other(location: &str) -> Reply {
    Reply::status(303).header("location", location)
}

#[tokio::test]
async fn a_write_that_is_abandoned_after_it_was_sent_is_recorded_as_unknown() {
    let sent = Wire::ALL.map(|wire| (wire, CALL, "outcome_unknown"));
    for (wire, step, status) in
        sent.into_iter().chain([(Wire::Handshake, "initialize", "cancelled")])
    {
        let rig = Rig::new(wire, "", "").await;
        rig.mock.queue(step, Reply::hang());
        let call = rig.begin(user("li"), Call::new(WRITE, ""));
        rig.mock.until_received(1, step).await;
        call.abort();
        call.await.unwrap_err();

        let [started, ended] = &rig.all_records()[..] else { panic!("{:?}", rig.all_records()) };
        assert_eq!([started.status, ended.status], ["started", status], "{wire:?}");
        assert_eq!(started.request_id, ended.request_id);
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn words_about_a_lost_session_do_not_make_a_write_retryable() {
    let said = Reply::rpc_error(-32000, "charged, but checkout session not found");
    for (reply, expected) in [
        (said.clone(), OutcomeUnknown),
        (said.clone().with_status(400), OutcomeUnknown),
        (said.clone().with_status(404), OutcomeUnknown),
        (said.with_status(500), OutcomeUnknown),
        (Reply::status(404), UpstreamUnavailable),
    ] {
        let rig = Rig::new(Wire::Handshake, "", "").await;
        rig.mock.queue(CALL, reply);
        assert_eq!((code(rig.write().await), rig.mock.count(CALL)), (expected, 1));
    }
}

#[tokio::test]
async fn a_303_is_followed_with_a_get() {
    let rig = Rig::new(Wire::Rest, ENSURE, "").await;
    rig.mock.queue(CALL, see_other("/api/orders/7")).queue(CALL, Reply::data(json!({"total": 7})));
    assert_eq!(rig.write().await.unwrap(), json!({"total": 7}));
    let followed = rig.mock.last(CALL);
    assert_eq!((followed.method.as_str(), followed.uri.path()), ("GET", "/api/orders/7"));
    assert_eq!((followed.text.as_str(), followed.user.as_deref()), ("", Some("acme/li")));
}

#[tokio::test]
async fn a_redirected_write_with_no_result_is_in_doubt() {
    let elsewhere = Mock::start(Wire::Rest).await;
    let then = |status| vec![see_other("/api/orders/7"), Reply::status(status)];
    let others = [
        vec![see_other(&elsewhere.url())],
        vec![see_other("/api/again"); 6],
        vec![Reply::status(302).header("location", "/api/orders/7")],
    ];
    for replies in [401, 404, 429, 503].map(then).into_iter().chain(others) {
        let rig = Rig::new(Wire::Rest, ENSURE, "").await;
        replies.iter().for_each(|reply| _ = rig.mock.queue(CALL, reply.clone()));
        assert_eq!(
            (code(rig.write().await), rig.mock.count(CALL)),
            (OutcomeUnknown, replies.len())
        );
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_proxy_that_gives_up_leaves_a_write_unknown() {
    for (wire, reply, expected) in [
        (Wire::Rest, Reply::status(524), OutcomeUnknown),
        (Wire::Stateless, Reply::rpc_error(-32001, "Request timed out"), OutcomeUnknown),
        (Wire::Stateless, Reply::rpc_error(-32001, "no such order"), UpstreamError),
    ] {
        let rig = Rig::new(wire, "", "").await;
        rig.mock.always(CALL, reply);
        assert_eq!([code(rig.write().await), code(rig.read().await)], [expected, UpstreamError]);
    }
}
