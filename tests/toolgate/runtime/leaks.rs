//! After many chats, some failing and some abandoned, nothing is left over.
#![cfg(target_os = "linux")]

use std::time::{Duration, Instant};

use futures_util::stream::{self, StreamExt};
use toolgate::Call;

use super::signed_in;
use crate::support::{CALL, PATIENCE, READ, Reply, Rig, Wire, skip, until, user};

const ALONE: &str = "ALONE_IN_ITS_PROCESS";

#[test]
fn ten_thousand_chats_leave_no_session_socket_child_or_task() {
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--ignored", "--exact", "runtime::leaks::chats_come_and_go"]).env(ALONE, "1");
    let output = again.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains(" 1 passed"), "{report}");
}

#[derive(Debug, PartialEq)]
struct Held {
    sessions_there: usize,
    sessions_here: usize,
    descriptors: usize,
    /// With those that have exited and were not collected.
    children: usize,
    tasks: usize,
}

fn held(rig: &Rig) -> Held {
    let me = std::process::id().to_string();
    let is_child = |stat: &String| stat.rsplit(") ").next().unwrap().split(' ').nth(1) == Some(&me);
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let stats =
        processes.filter_map(|process| std::fs::read_to_string(process.path().join("stat")).ok());
    Held {
        sessions_there: rig.mock.open_sessions(),
        sessions_here: rig.status().open_sessions,
        children: stats.filter(is_child).count(),
        descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
        tasks: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
    }
}

/// Whether its call succeeded.
async fn chat(rig: &Rig, number: usize) -> bool {
    let (name, id) = (format!("user-{}", number % 50), format!("chat-{number}"));
    let caller = user(&name);
    let call = rig.call(&caller, Call::new(READ, "").conversation(id.as_str()));
    let patience = async {
        match number % 7 {
            // Each gives up at another step.
            0 => stream::iter(0..number % 40).for_each(|_| tokio::task::yield_now()).await,
            _ => std::future::pending().await,
        }
    };
    let succeeded = tokio::select! {
        biased;
        outcome = call => outcome.is_ok(),
        () = patience => false,
    };
    // The others are left to fall idle.
    if !number.is_multiple_of(100) {
        rig.engine.end_conversation("acme", &name, &id).await;
    }
    succeeded
}

#[tokio::test]
#[ignore = "counts descriptors, so another test runs it in a process of its own"]
async fn chats_come_and_go() {
    if std::env::var_os(ALONE).is_none() {
        return;
    }
    let shares = [
        (Wire::Handshake, 1_500),
        (Wire::Sse, 200),
        (Wire::Stdio, 50),
        (Wire::Stateless, 3_000),
        (Wire::Rest, 5_250),
    ];
    for (wire, chats) in shares {
        let mode = if wire == Wire::Rest { "" } else { "session: conversation" };
        let rig = Rig::new(wire, &signed_in(wire, mode), "").await;
        let faults = [
            Reply::rpc_error(-32603, "no"),
            Reply::reset(),
            Reply::status(401),
            Reply::status(404),
        ];
        let faults = if wire == Wire::Stdio { &faults[..2] } else { &faults };
        for number in 0..chats {
            let is_faulty = number % 11 == 0;
            rig.mock.queue(
                CALL,
                if is_faulty { faults[number % faults.len()].clone() } else { Reply::usual() },
            );
        }
        // Lets the last round's mock go.
        tokio::task::yield_now().await;
        let before = held(&rig);

        let outcomes = stream::iter(0..chats).map(|number| chat(&rig, number)).buffer_unordered(16);
        let successes = outcomes.filter(|succeeded| std::future::ready(*succeeded)).count().await;
        assert!((chats / 2..chats).contains(&successes), "{wire:?}: {successes}");

        let left_idle = chats.div_ceil(100);
        until("the ended chats have closed", || rig.status().open_sessions <= left_idle).await;
        skip(Duration::from_secs(301)).await;
        let began = Instant::now();
        while held(&rig) != before && began.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_millis(20)).await;
            if rig.status().open_sessions == 0 {
                // Past the time for which idle connections are kept.
                skip(Duration::from_secs(5)).await;
            }
        }
        assert_eq!(held(&rig), before, "{wire:?}");
        rig.engine.shutdown().await;
    }
}
