//! No user, and no upstream, can take more than its share of calls, time or memory.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolgate::{BreakerState, Call, ErrorCode};

use super::PAST_THE_DEADLINE;
use crate::support::{
    CALL, ENSURE, Latch, Manifests, Mock, READ, Reply, Rig, TOKEN, Wire, closed_port, code, skip,
    until, user, user_of,
};

#[tokio::test]
async fn rate_limits_count_each_user_and_each_tenant() {
    let limit = "rateLimit: {perUser: 2/h, perTenant: 3/h}";
    for (upstream, tools) in [(limit, ""), ("", limit)] {
        let rig = Rig::new(Wire::Rest, upstream, tools).await;
        let callers = [("li", true), ("li", true), ("li", false), ("wang", true), ("wang", false)];
        for (name, is_let_in) in callers {
            let refusal = rig.read_as(&user(name)).await.err();
            assert_eq!(refusal.is_none(), is_let_in, "{name}");
            assert!(refusal.is_none_or(|e| e.code() == ErrorCode::RateLimited && e.retry_after().is_some()));
        }
        rig.read_as(&user_of("other", "li")).await.unwrap();
        assert_eq!(rig.mock.count(CALL), 4);
        assert_eq!(
            rig.write().await.is_ok(),
            upstream.is_empty(),
            "an upstream's limit spans its tools"
        );
    }
}

#[tokio::test]
async fn one_user_holds_at_most_a_quarter_of_the_concurrency() {
    let (rig, latch) = (Rig::new(Wire::Rest, "maxConcurrency: 8", "").await, Latch::default());
    rig.mock.always(CALL, Reply::usual().after(&latch));
    let mut calls: Vec<_> = (0..10).map(|_| rig.begin_read("greedy")).collect();
    rig.mock.until_received(2, CALL).await;
    rig.mock.queue(CALL, Reply::usual());
    rig.read().await.expect("another user is not held up");
    assert_eq!((rig.mock.count(CALL), rig.status().in_flight), (3, 2));

    calls.extend((0..10).map(|number| rig.begin_read(&format!("user-{number}"))));
    rig.mock.until_received(9, CALL).await;
    assert_eq!((rig.mock.unfinished(), rig.status().in_flight), (8, 8));
    latch.open();
    assert!(join_all(calls).await.into_iter().all(|call| call.unwrap().is_ok()));
    assert_eq!(rig.status().in_flight, 0);
}

#[tokio::test]
async fn the_queue_is_bounded_and_the_deadline_runs_in_it() {
    let rig = Rig::new(Wire::Rest, "maxConcurrency: 1", "").await;
    rig.mock.always(CALL, Reply::hang());
    let calls: Vec<_> = (0..200).map(|_| rig.begin_read("li")).collect();
    until("the last is refused", || calls[199].is_finished()).await;
    skip(PAST_THE_DEADLINE).await;
    let codes: Vec<_> = join_all(calls).await.into_iter().map(|call| code(call.unwrap())).collect();
    assert_eq!(
        (codes[1], codes[199]),
        (ErrorCode::UpstreamTimeout, ErrorCode::UpstreamUnavailable)
    );
    assert_eq!(rig.status().in_flight, 0);
}

#[tokio::test]
async fn the_breaker_opens_on_a_run_of_outages_and_closes_on_a_success() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    rig.mock.always(CALL, Reply::status(503));
    for number in 0..5 {
        rig.read_as(&user_of(&format!("tenant-{number}"), "li")).await.unwrap_err();
    }
    assert_eq!(rig.status().breaker, BreakerState::Open);
    let refusal = rig.read().await.unwrap_err();
    assert_eq!((refusal.code(), rig.mock.count(CALL)), (ErrorCode::UpstreamUnavailable, 10));

    rig.mock.always(CALL, Reply::usual());
    skip(refusal.retry_after().unwrap()).await;
    rig.read().await.unwrap();
    assert_eq!(rig.status().breaker, BreakerState::Closed);
}

#[tokio::test]
async fn an_upstream_that_answers_does_not_trip_its_breaker() {
    let refusals = [401, 403, 429, 500, 200].map(|status| (CALL, status));
    for (step, status) in refusals.into_iter().chain([(TOKEN, 503)]) {
        let rig = Rig::new(Wire::Stateless, ENSURE, "").await;
        rig.mock.always(step, Reply::status(status));
        for number in 0..6 {
            rig.read_as(&user(&format!("user-{number}"))).await.unwrap_err();
        }
        assert_eq!(rig.status().breaker, BreakerState::Closed, "{step} {status}");
    }
}

#[tokio::test]
async fn a_dead_upstream_takes_no_other_down() {
    let (mock, (_reserved, address)) = (Mock::start(Wire::Stateless).await, closed_port());
    let folder =
        Manifests::crm(&mock, "", "").upstream("dead", &mock, &format!("url: http://{address}/"));
    let rig = Rig::over(folder.tool("dead.list", &mock, ""), mock, |builder| builder).await;
    for _ in 0..6 {
        assert_eq!(
            code(rig.call(&user("li"), Call::new("dead.list", "")).await),
            ErrorCode::UpstreamUnavailable
        );
    }
    rig.read().await.unwrap();
    let status = rig.engine.status();
    assert_eq!((status.ready, status.upstreams[1].breaker), (true, BreakerState::Open));
}

#[tokio::test]
async fn answers_larger_than_the_whole_budget_all_arrive() {
    for wire in Wire::ALL {
        let mock = Mock::start(wire).await;
        mock.always(CALL, Reply::data(json!({"total": 2, "padding": "x".repeat(300_000)})));
        let folder = Manifests::crm(&mock, "", "");
        let rig = Rig::over(folder, mock, |builder| builder.response_budget(128 * 1024)).await;
        for result in
            join_all(["a", "b", "c", "a", "b", "c"].map(|name| rig.begin_read(name))).await
        {
            assert_eq!(result.unwrap().unwrap(), json!({"total": 2}), "{wire:?}");
        }
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn a_stalled_answer_holds_up_no_small_one_and_gives_its_budget_back() {
    let mock = Mock::start(Wire::Rest).await;
    mock.queue(CALL, Reply::raw([" ".repeat(500_000)]).then_stay_open());
    let folder = Manifests::crm(&mock, "", "");
    let rig = Rig::over(folder, mock, |builder| builder.response_budget(128 * 1024)).await;
    let stalled = rig.begin_read("wang");
    rig.mock.until_received(1, CALL).await;
    rig.read().await.unwrap();

    stalled.abort();
    rig.mock.queue(CALL, Reply::data(json!({"total": 2, "padding": "x".repeat(500_000)})));
    assert_eq!(rig.read().await.unwrap()["total"], 2);
}

#[tokio::test]
async fn an_endless_answer_is_cut_off_at_the_size_limit() {
    let (start, filler) = (r#"{"jsonrpc":"2.0","id":$ID,"result":{"a":""#, "x".repeat(8192));
    let notice =
        format!("data: {}\n\n", json!({"jsonrpc": "2.0", "method": "notice", "params": [filler]}));
    let stream = Reply::events([format!("data: {start}")]);
    for (wire, reply, chunk) in [
        (Wire::Rest, Reply::raw([start]), &filler),
        (Wire::Stateless, Reply::raw([start]), &filler),
        (Wire::Stdio, Reply::raw([start]), &filler),
        (Wire::Handshake, stream, &filler),
        (Wire::Handshake, Reply::events([""]), &notice),
    ] {
        let rig = Rig::new(wire, "maxResponseBytes: 64KiB", "").await;
        rig.mock.queue(CALL, reply.then_repeat(chunk.clone(), Duration::ZERO));
        assert_eq!(code(rig.read().await), ErrorCode::ResultTooLarge, "{wire:?}");
        until("the answer is abandoned", || rig.mock.unfinished() == 0).await;
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn a_trickle_does_not_put_off_the_deadline() {
    for wire in Wire::ALL {
        let rig = Rig::new(wire, "", "").await;
        let trickle =
            if wire == Wire::Rest { Reply::raw([" "]) } else { Reply::events([": hi\n"]) };
        rig.mock.queue(CALL, trickle.then_repeat("\n", Duration::from_millis(1)));
        let call = rig.begin_read("li");
        rig.mock.until_received(1, CALL).await;
        for _ in 0..31 {
            skip(Duration::from_secs(1)).await;
            // Lets some of the trickle through.
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        until("the call has ended", || call.is_finished()).await;
        assert_eq!(code(call.await.unwrap()), ErrorCode::UpstreamTimeout, "{wire:?}");
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn an_error_with_an_endless_body_is_still_that_error() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    rig.mock.queue(CALL, Reply::status(500).then_repeat("x".repeat(4096), Duration::ZERO));
    rig.mock.queue(CALL, Reply::status(403).then_stay_open());
    assert_eq!(code(rig.read().await), ErrorCode::UpstreamError);
    assert_eq!(code(rig.read().await), ErrorCode::UpstreamDenied);
}

#[tokio::test]
async fn an_oversized_request_never_leaves() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    for arguments in
        [json!({"q": "x".repeat(1 << 20)}).to_string(), "[".repeat(65) + &"]".repeat(65)]
    {
        assert_eq!(
            code(rig.call(&user("li"), Call::new(READ, &arguments)).await),
            ErrorCode::RequestTooLarge
        );
    }
    assert!(rig.mock.requests().is_empty());
}
