//! A log that cannot be written stops nothing, and an audit log that cannot be written stops writes.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

use crate::support::{
    CALL, CALLER, INVOKE, Manifests, Mock, NEW, PATIENCE, PROGRAM, READ, Reply, Running, SECRET,
    Served, WRITE, Wire, addresses, call, client, eventually, send, serve, signal, token, toolgate,
    until,
};

const SAVE: &str = "/v1/tools/crm.save/invoke";

/// Starts the service, and reads its stderr only until it listens.
async fn start_unread(folder: &Manifests) -> (Child, BufReader<ChildStderr>, [SocketAddr; 2]) {
    let mut child = serve(folder).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    while addresses(&said).is_none() {
        assert_ne!(stderr.read_line(&mut said).await.unwrap(), 0, "{said}");
    }
    (child, stderr, addresses(&said).unwrap())
}

async fn stop(child: &mut Child) -> Option<i32> {
    signal(child, Signal::SIGTERM);
    timeout(PATIENCE, child.wait()).await.expect("it exits").unwrap().code()
}

/// Every line of a file, each of which must be whole.
fn lines(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

async fn served_with_writes(audit: &Path) -> Served {
    let mock = Mock::start(Wire::Rest).await;
    let flags = ["--allow-sensitive", WRITE, "--audit"];
    Served::over(Manifests::served(&mock), mock, |command| command.args(flags).arg(audit)).await
}

#[tokio::test]
async fn calls_go_on_while_nobody_reads_stderr_and_dropped_lines_are_counted() {
    let mock = Mock::start(Wire::Rest).await;
    mock.always(CALL, Reply::status(500));
    // Long names make long lines, which fill the log's queue in fewer calls.
    let name = format!("crm.{}", "x".repeat(60));
    let folder = Manifests::crm(&mock, "", "").identity().tool(&name, &mock, "");
    let (mut child, mut stderr, [address, admin]) = start_unread(&folder).await;
    let (http, token) = (client(), token("li"));
    let has_dropped = async || {
        let metrics = send(http.get(format!("http://{admin}/metrics"))).await.text;
        assert!(metrics.contains("toolgate_log_lines_dropped_total"));
        !metrics.contains("toolgate_log_lines_dropped_total 0")
    };
    while !has_dropped().await {
        let fail = |_| {
            send(http.post(format!("http://{address}/v1/tools/{name}/invoke")).bearer_auth(&token))
        };
        let replies = futures_util::future::join_all((0..50).map(fail)).await;
        assert!(replies.iter().all(|got| got.status == 502));
    }

    let mut line = String::new();
    while !line.contains("log lines were dropped") {
        line.clear();
        timeout(PATIENCE, stderr.read_line(&mut line)).await.expect("it says so").unwrap();
    }
    assert_eq!(stop(&mut child).await, Some(0));
}

#[tokio::test]
async fn reloading_and_stopping_go_on_after_stderr_is_closed() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = Manifests::served(&mock);
    let (mut child, stderr, [address, _]) = start_unread(&folder).await;
    drop(stderr);
    let invoke = || client().post(format!("http://{address}{INVOKE}")).bearer_auth(token("li"));
    for _ in 0..2 {
        folder.remove("crm.list.yaml");
        eventually(invoke(), |got| got.status == 404).await;
        folder.save_tool(READ, &mock, "");
        eventually(invoke(), |got| got.status == 200).await;
    }
    assert_eq!(stop(&mut child).await, Some(0));
}

#[tokio::test]
async fn a_call_over_stdio_is_audited_after_stderr_is_closed() {
    let mock = Mock::start(Wire::Rest).await;
    mock.always(CALL, Reply::status(500));
    let folder = Manifests::crm(&mock, "", "");
    let (audit, (reader, closed)) = (folder.path("audit.jsonl"), std::io::pipe().unwrap());
    drop(reader);
    let mut command = toolgate(&folder);
    command.args(["serve", "--stdio", "--audit"]).arg(&audit).args(CALLER);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(closed).spawn().unwrap();
    child.stdin.take().unwrap().write_all(format!("{}\n", call(NEW)).as_bytes()).await.unwrap();
    assert!(timeout(PATIENCE, child.wait()).await.unwrap().unwrap().success());
    assert_eq!(lines(&audit)[0]["status"], "upstream_error");
}

#[tokio::test]
async fn a_write_is_on_record_before_it_is_sent() {
    let logs = tempfile::tempdir().unwrap();
    let audit = logs.path().join("audit.jsonl");
    let mut served = served_with_writes(&audit).await;
    served.mock.always(CALL, Reply::hang());
    let _pending =
        tokio::spawn(served.post(SAVE, &token("li"), "").header("x-request-id", "r-1").send());
    served.mock.until_received(1, CALL).await;
    served.process.child.kill().await.unwrap();

    let [line] = &lines(&audit)[..] else { panic!("{:?}", lines(&audit)) };
    assert_eq!(["status", "tool", "requestId"].map(|key| &line[key]), ["started", WRITE, "r-1"]);
}

#[tokio::test]
async fn no_write_runs_while_the_audit_log_is_full_and_held_lines_go_to_stderr() {
    let mut served = served_with_writes(Path::new("/dev/full")).await;
    for _ in 0..50 {
        let refused = send(served.post(SAVE, &token("li"), "")).await;
        assert_eq!(refused.failure(), (503, "upstream_unavailable".into()));
    }
    assert_eq!(served.mock.count(CALL), 0);
    assert_eq!(send(served.invoke(&token("li"))).await.status, 200);

    assert_eq!(stop(&mut served.process.child).await, Some(1));
    let said = served.process.stderr.ended().await;
    let count = |status| said.matches(&format!(r#""status":"{status}""#)).count();
    assert_eq!([count("upstream_unavailable"), count("ok")], [50, 1], "{said}");
}

#[tokio::test]
async fn a_file_size_limit_kills_nothing_and_rotation_splits_no_line() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = Manifests::served(&mock);
    let audit = folder.path("audit.0");
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"ulimit -f 2 && exec "$@""#, "sh", PROGRAM, "serve", "-m"])
        .arg(folder.as_ref());
    command
        .args(["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--audit"])
        .arg(&audit);
    let mut process = Running::start(command.env("JWT_SECRET", SECRET).kill_on_drop(true));
    let [address, _] = addresses(&process.stderr.until_said("admin on").await).unwrap();

    let (http, mut calls) = (client(), 0);
    while send(http.get(format!("http://{address}/readyz"))).await.status == 200 {
        let invoke = http.post(format!("http://{address}{INVOKE}")).bearer_auth(token("li"));
        assert_eq!(send(invoke).await.status, 200);
        calls += 1;
    }
    let mut rotated = Vec::new();
    until("every line is written", || {
        let path = folder.path(&format!("audit.{}", rotated.len() + 1));
        rotated.extend(std::fs::rename(&audit, &path).ok().map(|()| path));
        let text: String =
            rotated.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
        text.matches('\n').count() == calls
    })
    .await;
    assert_eq!(stop(&mut process.child).await, Some(0));
    assert_eq!(rotated.iter().map(|path| lines(path).len()).sum::<usize>(), calls);
}
