//! A session is shared by exactly those whom its mode names, and always closes.

use std::time::Duration;

use toolgate::{Call, ErrorCode};

use super::{ensure, signed_in};
use crate::support::{CALL, ENSURE, Latch, READ, Reply, Rig, Wire, code, skip, until, user};

const WITH_SESSIONS: [Wire; 3] = [Wire::Handshake, Wire::Sse, Wire::Stdio];

/// The number of the session that a call is made in.
async fn session_of(rig: &Rig, name: &str, chat: Option<&str>) -> u32 {
    rig.call(&user(name), Call::new(READ, "").conversation(chat)).await.unwrap();
    rig.mock.last(CALL).session.unwrap()["session-".len()..].parse().unwrap()
}

#[tokio::test]
async fn each_mode_shares_sessions_as_it_says_and_a_shutdown_closes_them() {
    let calls = [
        ("li", Some("a")),
        ("li", Some("a")),
        ("li", Some("b")),
        ("wang", Some("a")),
        ("li", None),
        ("li", None),
    ];
    let modes = [
        ("", [1, 1, 1, 2, 1, 1], 2),
        ("session: conversation", [1, 1, 2, 3, 4, 5], 3),
        ("session: call", [1, 2, 3, 4, 5, 6], 0),
        ("session: shared", [1, 1, 1, 1, 1, 1], 1),
    ];
    for wire in WITH_SESSIONS {
        for (mode, expected, left_open) in modes {
            let rig = Rig::new(wire, mode, "").await;
            for ((name, chat), session) in calls.into_iter().zip(expected) {
                assert_eq!(session_of(&rig, name, chat).await, session, "{wire:?} {mode}");
            }
            rig.mock.until_open_sessions(left_open).await;
            rig.engine.shutdown().await;
            assert_eq!(rig.status().open_sessions, 0);
            rig.mock.until_open_sessions(0).await;
        }
    }
}

#[tokio::test]
async fn two_users_with_the_same_credential_still_have_two_sessions() {
    let rig =
        Rig::new(Wire::Handshake, "auth:\n  type: bearer\n  token: ${secret:CRM_KEY}", "").await;
    assert_eq!([session_of(&rig, "li", None).await, session_of(&rig, "wang", None).await], [1, 2]);
}

#[tokio::test]
async fn ending_a_conversation_closes_that_users_chat_alone() {
    for wire in WITH_SESSIONS {
        let rig = Rig::new(wire, &signed_in(wire, "session: conversation"), "").await;
        for (name, chat) in [("li", "a"), ("li", "ab"), ("wang", "a")] {
            session_of(&rig, name, Some(chat)).await;
        }
        rig.engine.end_conversation("acme", "li", "a").await;
        rig.mock.until_open_sessions(2).await;
        for (name, chat, session) in [("li", "ab", 2), ("wang", "a", 3), ("li", "a", 4)] {
            assert_eq!(session_of(&rig, name, Some(chat)).await, session);
        }
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn a_session_in_use_outlasts_its_conversation_and_its_idle_time() {
    let (rig, latch) = (
        Rig::new(Wire::Handshake, "session: conversation\nidleTimeout: 1s", "").await,
        Latch::default(),
    );
    rig.mock.queue(CALL, Reply::usual().after(&latch));
    let call = rig.begin(user("li"), Call::new(READ, "").conversation("a"));
    rig.mock.until_received(1, CALL).await;
    skip(Duration::from_secs(5)).await;
    rig.engine.end_conversation("acme", "li", "a").await;
    session_of(&rig, "wang", None).await;
    rig.mock.until_open_sessions(1).await;
    assert_eq!(rig.mock.last("DELETE").session.unwrap(), "session-2");

    latch.open();
    call.await.unwrap().unwrap();
    rig.mock.until_open_sessions(0).await;
}

#[tokio::test]
async fn an_idle_session_closes_after_five_minutes() {
    for wire in WITH_SESSIONS {
        let rig = Rig::new(wire, &signed_in(wire, ""), "").await;
        for name in ["li", "wang"] {
            session_of(&rig, name, None).await;
        }
        skip(Duration::from_secs(200)).await;
        session_of(&rig, "li", None).await;
        skip(Duration::from_secs(101)).await;
        rig.mock.until_open_sessions(1).await;
        assert_eq!(session_of(&rig, "li", None).await, 1);
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn a_session_closes_even_when_its_token_is_no_longer_good() {
    for idle in [301, 3601] {
        let rig = Rig::new(Wire::Handshake, ENSURE, "").await;
        rig.read().await.unwrap();
        rig.mock.expire_tokens();
        skip(Duration::from_secs(idle)).await;
        rig.mock.until_open_sessions(0).await;
    }
}

#[tokio::test]
async fn a_users_newer_token_closes_the_sessions_that_an_older_one_opened() {
    let rig = Rig::new(Wire::Handshake, &ensure("session: conversation"), "").await;
    for chat in ["a", "b", "c"] {
        session_of(&rig, "li", Some(chat)).await;
    }
    rig.mock.expire_tokens();
    session_of(&rig, "li", Some("a")).await;
    rig.engine.end_conversation("acme", "li", "b").await;
    rig.engine.logout("acme", "li").await;
    rig.mock.until_open_sessions(0).await;
    assert_eq!(rig.mock.mints(), 2);
}

#[tokio::test]
async fn a_write_that_meets_a_401_leaves_no_session_and_the_next_gets_a_new_token() {
    let rig = Rig::new(Wire::Handshake, ENSURE, "").await;
    rig.read().await.unwrap();
    rig.mock.expire_tokens();
    assert_eq!(code(rig.write().await), ErrorCode::UpstreamAuthFailed);
    rig.mock.until_open_sessions(0).await;
    rig.write().await.unwrap();
    assert_eq!(rig.mock.mints(), 2);
}

#[tokio::test]
async fn an_upstream_that_accepts_no_token_costs_a_call_two_mints() {
    let rig = Rig::new(Wire::Handshake, ENSURE, "").await;
    rig.mock.always(CALL, Reply::status(401)).always("DELETE", Reply::status(401));
    assert_eq!(code(rig.read().await), ErrorCode::UpstreamAuthFailed);
    rig.engine.shutdown().await;
    assert_eq!(rig.mock.mints(), 2);
}

#[tokio::test]
async fn at_max_sessions_the_longest_idle_one_closes_first() {
    for wire in WITH_SESSIONS {
        let rig = Rig::new(wire, "maxSessions: 2", "").await;
        for (name, session) in [("a", 1), ("b", 2), ("a", 1), ("c", 3), ("a", 1), ("b", 4)] {
            assert_eq!(session_of(&rig, name, None).await, session, "{wire:?}");
            assert!(rig.status().open_sessions <= 2);
        }
        rig.mock.until_open_sessions(2).await;
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn with_every_session_in_use_a_call_waits_for_one() {
    let (rig, latch) = (Rig::new(Wire::Handshake, "maxSessions: 1", "").await, Latch::default());
    rig.mock.queue(CALL, Reply::usual().after(&latch));
    let first = rig.begin_read("li");
    rig.mock.until_received(1, CALL).await;
    let others = ["wang", "zhao"].map(|name| rig.begin_read(name));
    until("the others wait", || rig.status().in_flight == 3).await;
    assert_eq!((rig.mock.count("initialize"), rig.mock.count("DELETE")), (1, 0));
    latch.open();
    for call in others.into_iter().chain([first]) {
        call.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_call_dropped_at_any_step_leaves_no_session() {
    for wire in WITH_SESSIONS {
        for step in ["initialize", "notifications/initialized", CALL] {
            let (rig, latch) = (Rig::new(wire, "session: call", "").await, Latch::default());
            rig.mock.queue(step, Reply::usual().after(&latch));
            let call = rig.begin_read("li");
            rig.mock.until_received(1, step).await;
            call.abort();
            let _ = call.await;
            latch.open();
            until("the engine has closed it", || rig.status().open_sessions == 0).await;
            rig.mock.until_open_sessions(0).await;
        }
    }
}

#[tokio::test]
async fn a_handshake_that_fails_halfway_leaves_no_session() {
    for (step, reply) in [
        ("initialize", Reply::rpc_error(-32603, "no")),
        ("initialize", Reply::raw(["<html>"])),
        ("notifications/initialized", Reply::status(500)),
    ] {
        let rig = Rig::new(Wire::Handshake, ENSURE, "").await;
        rig.mock.queue(step, reply);
        rig.read().await.unwrap_err();
        rig.mock.until_open_sessions(0).await;
        rig.read().await.unwrap();
    }
}

#[tokio::test]
async fn a_shutdown_waits_for_calls_under_way_and_refuses_new_ones() {
    let (rig, latch) = (Rig::new(Wire::Handshake, ENSURE, "").await, Latch::default());
    rig.mock.queue(CALL, Reply::usual().after(&latch));
    let call = rig.begin_read("li");
    rig.mock.until_received(1, CALL).await;
    tokio::join!(rig.engine.shutdown(), async {
        assert_eq!(code(rig.read().await), ErrorCode::UpstreamUnavailable);
        latch.open();
    });
    assert_eq!(rig.mock.open_sessions(), 0);
    call.await.unwrap().unwrap();
}

#[tokio::test]
async fn an_engine_that_is_merely_dropped_closes_its_sessions() {
    for wire in WITH_SESSIONS {
        let rig = Rig::new(wire, &signed_in(wire, ""), "").await;
        rig.read().await.unwrap();
        drop(rig.engine);
        rig.mock.until_open_sessions(0).await;
    }
}
