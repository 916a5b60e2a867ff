//! A child gets nothing that it was not given, may be as noisy as it likes, and leaves no orphan.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolgate::{Engine, ErrorCode};

use super::{ANSWER, DISCOVER};
use crate::support::{
    CALL, CALLER, Manifests, Mock, PATIENCE, READ, Reply, Rig, WRITE, Wire, code, keep_trying, run,
    skip, toolgate, until, user,
};

/// The manifests of a mock's child that a shell script wraps; in it, `"$@"` is the child.
fn wrapped(mock: &Mock, script: &str, more: &str) -> Manifests {
    let mut command = vec![json!("sh"), json!("-c"), json!(script), json!("sh")];
    command.extend(mock.address()["command"].as_array().unwrap().iter().cloned());
    Manifests::crm(mock, &format!("command: {}\ncwd: .\n{more}", json!(command)), "")
}

/// One that has exited and waits for `init` to collect it does not run.
fn is_running(pid: &str) -> bool {
    let state = match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => stat.rsplit(") ").next().unwrap().to_owned(),
        Err(_) if cfg!(target_os = "linux") => return false,
        Err(_) => {
            let ps = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap();
            String::from_utf8(ps.stdout).unwrap()
        }
    };
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

#[tokio::test]
async fn whatever_else_a_child_prints_on_stdout_is_skipped() {
    let rig = Rig::new(Wire::Stdio, "", "").await;
    let noise: [&[u8]; 8] = [
        b"\x1b[32mServer running on stdio\x1b[0m\r\n\n",
        b"\xb7\xfe\xce\xf1\n",
        b"42\n[INFO] ready\n{unfinished\n",
        b"{\"level\":30,\"msg\":\"listening\"}\n",
        b"{\"level\":\"warn\",\"error\":\"no config file\"}\n",
        b"{\"level\":\"warn\",\"error\":{\"code\":2,\"message\":\"no cache\"}}\n",
        b"{\"level\":\"warn\",\"id\":$ID,\"error\":\"redis timeout\"}\n",
        b"{\"level\":\"info\",\"id\":\"r-1\",\"method\":\"GET\"}\n",
    ];
    for line in noise {
        rig.mock.queue(CALL, Reply::raw([line.to_vec(), format!("{ANSWER}\r\n").into()]));
        assert_eq!(rig.read().await.unwrap()["total"], 7, "{}", line.escape_ascii());
    }
    assert_eq!((rig.mock.count("spawn"), rig.mock.count("response")), (1, 0));
    rig.engine.shutdown().await;
}

#[tokio::test]
async fn stderr_is_drained_kept_from_the_log_and_shown_by_explain() {
    let mock = Mock::start(Wire::Stdio).await;
    let script = r#"yes 'row X-1' | head -c 262144 >&2; echo 'last words' >&2; exec "$@""#;
    let folder = wrapped(&mock, script, "");
    let call = || {
        let mut command = toolgate(&folder);
        command
            .env("RUST_LOG", "trace")
            .args(["call", READ, "--allow-sensitive", "crm"])
            .args(CALLER);
        command
    };
    let plain = run(&mut call()).await;
    assert_eq!(plain.json()["total"], 1);
    assert!(!plain.stderr.contains("X-1") && !plain.stderr.contains("last words"), "{plain:?}");

    for reply in [Reply::usual(), Reply::rpc_error(-32603, "no")] {
        mock.queue(CALL, reply);
        let explained = run(call().arg("--explain")).await;
        assert!(explained.stderr.contains("last words"), "{explained:?}");
        assert!(explained.stderr.len() < 16_384);
    }
}

#[tokio::test]
async fn a_wrapper_and_all_that_it_started_are_ended_in_three_steps() {
    let mock = Mock::start(Wire::Stdio).await;
    let script = r#"
        (trap '' TERM; exec sleep 300) & echo $! $$ > pids
        trap 'echo term >> steps' TERM
        "$@"; echo eof >> steps
        while :; do sleep 1; done"#;
    let rig = Rig::over(wrapped(&mock, script, ""), mock, |builder| builder).await;
    rig.read().await.unwrap();
    let file = |name| rig.folder.read(name);
    let pids = format!("{} {}", file("pids"), rig.mock.last("spawn").body["params"]["pid"]);
    assert!(pids.split_whitespace().all(is_running));

    rig.engine.shutdown().await;
    until("no process is left", || !pids.split_whitespace().any(is_running)).await;
    assert_eq!(file("steps"), "eof\nterm\n");
}

#[tokio::test]
async fn a_child_sees_none_of_the_engines_environment() {
    let mock = Mock::start(Wire::Stdio).await;
    let env = "env:\n  API_KEY: ${secret:FOR_THE_CHILD}\n  WHO: ${caller.tenant}:${caller.user}";
    let folder = Manifests::crm(&mock, env, "");
    let mut command = toolgate(&folder);
    command.envs([
        ("FOR_THE_CHILD", "k-1"),
        ("OTHER_SECRET", "k-2"),
        ("TOOLGATE_CALLER_TOKEN", "k-3"),
    ]);
    let ran = run(command.args(["call", READ, "--allow-sensitive", "crm"]).args(CALLER)).await;
    assert_eq!(ran.code, 0, "{ran:?}");

    let seen = &mock.last("spawn").body["params"]["env"];
    assert_eq!((&seen["API_KEY"], &seen["WHO"]), (&json!("k-1"), &json!("acme:li")));
    assert!(seen["PATH"].is_string());
    let names: Vec<_> = seen.as_object().unwrap().keys().collect();
    assert!(
        !names.iter().any(|name| name.contains("TOOLGATE") || name.contains("SECRET")),
        "{names:?}"
    );
    assert!(seen["FOR_THE_CHILD"].is_null());
}

#[tokio::test]
async fn each_user_has_a_child_of_their_own_and_no_name_climbs_out_of_a_path() {
    let rig = Rig::new(Wire::Stdio, "env:\n  DATA: /data/${caller.user}", "").await;
    for name in ["li", "wang", "li"] {
        rig.read_as(&user(name)).await.unwrap();
    }
    for name in ["..", ".", "../wang"] {
        assert_eq!(code(rig.read_as(&user(name)).await), ErrorCode::Forbidden, "{name}");
    }
    let spawned = rig.mock.received("spawn");
    let paths: Vec<&Value> =
        spawned.iter().map(|child| &child.body["params"]["env"]["DATA"]).collect();
    assert_eq!(paths, ["/data/li", "/data/wang"]);
    rig.engine.shutdown().await;
}

#[tokio::test]
async fn a_child_that_exits_on_the_probe_is_started_again_and_spared_it() {
    let rig = Rig::new(Wire::Stdio, "", "").await;
    rig.mock.always(DISCOVER, Reply::reset());
    rig.write().await.unwrap();
    rig.read_as(&user("wang")).await.unwrap();
    assert_eq!(
        (rig.mock.count("spawn"), rig.mock.count(DISCOVER), rig.mock.count(CALL)),
        (3, 1, 2)
    );
    rig.engine.shutdown().await;
}

#[tokio::test]
async fn a_child_that_ignores_the_probe_gets_a_handshake() {
    let rig = Rig::new(Wire::Stdio, "", "").await;
    rig.mock.always(DISCOVER, Reply::hang());
    let call = rig.begin_read("li");
    rig.mock.until_received(1, DISCOVER).await;
    skip(Duration::from_secs(1)).await;
    call.await.unwrap().unwrap();
    assert_eq!((rig.mock.count("spawn"), rig.mock.count("initialize")), (1, 1));
    rig.engine.shutdown().await;
}

#[tokio::test]
async fn a_child_of_the_stateless_era_needs_no_handshake() {
    let rig = Rig::new(Wire::Stdio, "", "").await;
    rig.mock.always(DISCOVER, Reply::usual()).always("initialize", Reply::rpc_error(-32601, "no"));
    rig.read().await.unwrap();
    let meta = &rig.mock.last(CALL).body["params"]["_meta"];
    assert_eq!(meta["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
    rig.engine.shutdown().await;
}

#[tokio::test]
async fn a_child_that_keeps_crashing_is_restarted_ever_more_slowly() {
    let mock = Mock::start(Wire::Stdio).await;
    let folder = wrapped(&mock, "echo >> starts; exit 1", "").file("starts", "");
    let (rig, began) = (Rig::over(folder, mock, |builder| builder).await, Instant::now());
    let attempt = || async {
        assert!(rig.read().await.unwrap_err().is_retryable());
        (rig.folder.read("starts").lines().count() >= 5).then_some(())
    };
    keep_trying("it has started five times", PATIENCE, attempt).await;
    // The second start is at once. This is a floor, so a slow machine cannot fail it.
    assert!(began.elapsed() >= Duration::from_millis(100 + 200 + 400));
    rig.engine.shutdown().await;
}

#[tokio::test]
async fn an_oversized_line_fails_its_own_call_and_no_other() {
    let (rig, latch) =
        (Rig::new(Wire::Stdio, "maxResponseBytes: 4096", "").await, Default::default());
    rig.mock.queue(CALL, Reply::usual().after(&latch));
    let other = rig.begin_read("li");
    rig.mock.until_received(1, CALL).await;
    let result = json!({"content": [{"type": "text", "text": "x".repeat(200_000)}]});
    for line in [
        format!("{{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{result}}}\n"),
        format!("{{\"result\":{result},\"jsonrpc\":\"2.0\",\"id\":$ID}}\n"),
    ] {
        rig.mock.queue(CALL, Reply::raw([line]));
        assert_eq!(code(rig.read().await), ErrorCode::ResultTooLarge);
    }
    latch.open();
    other.await.unwrap().unwrap();
    assert_eq!(rig.mock.count("spawn"), 1);
    rig.engine.shutdown().await;
}

#[tokio::test]
async fn sensitive_things_are_left_out_unless_each_is_named() {
    let mock = Mock::start(Wire::Stdio).await;
    let folder = Manifests::crm(&mock, "", "");
    let cases: [(&[&str], &[&str]); 4] =
        [(&[], &[]), (&[WRITE], &[]), (&["crm"], &[READ]), (&["crm", WRITE], &[READ, WRITE])];
    for (allowed, offered) in cases {
        let builder = Engine::builder(folder.as_ref());
        let builder = allowed.iter().fold(builder, |builder, name| builder.allow_sensitive(*name));
        let engine = builder.build().await.unwrap();
        assert_eq!(engine.tools(&user("li")).unwrap().len(), offered.len(), "{allowed:?}");
        for tool in [READ, WRITE].into_iter().filter(|tool| !offered.contains(tool)) {
            let error = engine.call(&user("li"), toolgate::Call::new(tool, "")).await.unwrap_err();
            assert_eq!(error.code(), ErrorCode::UnknownTool);
        }
    }
    let ran = run(toolgate(&folder).args(["call", READ]).args(CALLER)).await;
    assert_eq!((ran.code, &ran.json()["error"]["code"]), (1, &json!("unknown_tool")));
    assert!(ran.stderr.contains("--allow-sensitive"), "{ran:?}");
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn a_child_that_stays_silent_through_three_calls_is_replaced() {
    let rig = Rig::new(Wire::Stdio, "", "").await;
    for call in 1..=3 {
        rig.mock.queue(CALL, Reply::hang());
        let waiting = rig.begin_read("li");
        rig.mock.until_received(call, CALL).await;
        skip(Duration::from_secs(30)).await;
        assert_eq!(code(waiting.await.unwrap()), ErrorCode::UpstreamTimeout);
    }
    assert_eq!(rig.mock.count("spawn"), 1);
    rig.read().await.unwrap();
    assert_eq!(rig.mock.count("spawn"), 2);
    rig.engine.shutdown().await;
}
