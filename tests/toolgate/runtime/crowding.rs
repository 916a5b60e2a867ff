//! One call's trouble is not taken out on other calls, and leaves nothing behind.

use std::time::Duration;

use toolgate::{BreakerState, Call, ErrorCode};

use super::PAST_THE_DEADLINE;
use crate::support::{CALL, ENSURE, Latch, READ, Reply, Rig, Wire, code, skip, user};

#[tokio::test]
async fn calls_that_time_out_after_queueing_do_not_open_the_breaker() {
    let rig = Rig::new(Wire::Stateless, "maxConcurrency: 6", "").await;
    let latch = Latch::default();
    rig.mock.always(CALL, Reply::hang());
    for _ in 0..6 {
        rig.mock.queue(CALL, Reply::usual().after(&latch));
    }
    let calls: Vec<_> = (0..12).map(|n| rig.begin_read(&format!("user-{n}"))).collect();
    rig.mock.until_received(6, CALL).await;
    skip(Duration::from_secs(20)).await;
    latch.open();
    rig.mock.until_received(12, CALL).await;
    skip(Duration::from_secs(10)).await;

    let outcomes = futures_util::future::join_all(calls).await;
    let failures = outcomes.into_iter().filter_map(|outcome| outcome.unwrap().err());
    let codes: Vec<_> = failures.map(|error| error.code()).collect();
    assert_eq!(codes, [ErrorCode::UpstreamTimeout; 6]);
    assert_eq!(rig.status().breaker, BreakerState::Closed);
}

#[tokio::test]
async fn one_users_slow_calls_do_not_take_every_session() {
    let rig = Rig::new(Wire::Handshake, "session: call\nmaxSessions: 4", "").await;
    rig.mock.queue(CALL, Reply::hang());
    let _slow = ["li"; 4].map(|name| rig.begin_read(name));
    rig.mock.until_received(1, CALL).await;
    rig.read_as(&user("wang")).await.unwrap();
    assert_eq!(rig.mock.count(CALL), 2);
}

#[tokio::test]
async fn a_session_whose_handshake_is_answered_too_late_is_closed() {
    let rig = Rig::new(Wire::Handshake, "", "").await;
    let latch = Latch::default();
    rig.mock.queue("initialize", Reply::usual().after(&latch));
    let call = rig.begin_read("li");
    rig.mock.until_received(1, "initialize").await;
    skip(PAST_THE_DEADLINE).await;
    assert_eq!(code(call.await.unwrap()), ErrorCode::UpstreamTimeout);

    latch.open();
    rig.mock.until_received(1, "DELETE").await;
    rig.mock.until_open_sessions(0).await;
}

#[tokio::test]
async fn chats_that_close_together_share_one_mint() {
    let rig = Rig::new(Wire::Handshake, &format!("{ENSURE}session: conversation"), "").await;
    for chat in ["a", "b", "c", "d"] {
        rig.call(&user("li"), Call::new(READ, "").conversation(chat)).await.unwrap();
    }
    rig.mock.expire_tokens();
    skip(Duration::from_hours(2)).await;
    rig.mock.until_open_sessions(0).await;
    assert_eq!(rig.mock.mints(), 2);
}
