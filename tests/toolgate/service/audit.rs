//! The audit log keeps every line.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;
use toolgate::{AuditHealth, AuditLog, Call, Engine, ErrorCode};

use crate::support::{Manifests, Mock, READ, Served, Wire, eventually, send, token, until, user};

fn lines(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap_or_default();
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).expect(line)).collect()
}

async fn engine_over(folder: &Path, log: &Path) -> Engine {
    Engine::builder(folder).audit(AuditLog::file(log).unwrap()).build().await.unwrap()
}

#[tokio::test]
async fn a_file_is_followed_through_rotation() {
    let (mock, logs) = (Mock::start(Wire::Stateless).await, tempfile::tempdir().unwrap());
    let (path, rotated) = (logs.path().join("audit.jsonl"), logs.path().join("audit.1"));
    fs::write(&path, "{}\n").unwrap();
    let served = Served::over(Manifests::served(&mock), mock, |c| {
        c.args(["--audit-caller", "--audit"]).arg(&path)
    })
    .await;
    let call = async |name, count| {
        send(served.invoke(&token(name))).await;
        until("the line is written", || lines(&path).len() == count).await;
        let line = lines(&path).pop().unwrap();
        assert!(line["tenant"] == "acme" && line["user"] == name, "{line}");
    };
    call("li", 2).await;
    fs::rename(&path, &rotated).unwrap();
    call("wang", 1).await;
    fs::write(&path, "").unwrap();
    call("zhao", 1).await;
    assert_eq!((lines(&rotated).len(), served.process.stdout.text()), (2, String::new()));
}

#[tokio::test]
async fn a_log_that_cannot_be_written_turns_readiness_red_and_loses_nothing() {
    let (mock, logs) = (Mock::start(Wire::Stateless).await, tempfile::tempdir().unwrap());
    let path = logs.path().join("audit.jsonl");
    let served =
        Served::over(Manifests::served(&mock), mock, |command| command.arg("--audit").arg(&path))
            .await;
    fs::remove_dir_all(&logs).unwrap();
    assert_eq!(send(served.invoke(&token("li"))).await.status, 200);
    eventually(served.get("/readyz"), |got| got.status == 503 && got.text.contains("audit log"))
        .await;
    assert_eq!(send(served.get("/healthz")).await.status, 200);
    assert_eq!(send(served.invoke(&token("li"))).await.status, 200);

    fs::create_dir(&logs).unwrap();
    eventually(served.get("/readyz"), |got| got.status == 200).await;
    until("both lines are written", || lines(&path).len() == 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_line_is_lost_or_torn_under_load_and_rotation() {
    let (mock, logs) = (Mock::start(Wire::Stateless).await, tempfile::tempdir().unwrap());
    let (folder, path) = (Manifests::served(&mock), logs.path().join("audit.jsonl"));
    let engine = engine_over(folder.as_ref(), &path).await;
    let callers = (0..4).map(|task| {
        let (engine, path, li) = (engine.clone(), path.clone(), user("li"));
        tokio::spawn(async move {
            for index in 0..2500 {
                let id = format!("{task}-{index}");
                engine.call(&li, Call::new("nothing\n", "").request_id(&*id)).await.unwrap_err();
                if index % 500 == 0 {
                    // It is absent between one rotation and the next batch.
                    let _ = fs::rename(&path, path.with_extension(id));
                }
            }
        })
    });
    futures_util::future::try_join_all(callers).await.unwrap();
    engine.shutdown().await;
    let all: Vec<Value> =
        fs::read_dir(&logs).unwrap().flat_map(|file| lines(&file.unwrap().path())).collect();
    let ids: BTreeSet<_> = all.iter().map(|line| line["requestId"].as_str()).collect();
    assert_eq!((all.len(), ids.len()), (10_000, 10_000));
}

#[tokio::test]
async fn calls_are_refused_rather_than_run_unrecorded() {
    let (mock, logs) = (Mock::start(Wire::Stateless).await, tempfile::tempdir().unwrap());
    let (folder, li) = (Manifests::served(&mock), user("li"));
    let engine = engine_over(folder.as_ref(), &logs.path().join("audit.jsonl")).await;
    fs::remove_dir_all(&logs).unwrap();
    // Each of these is six bytes in the log, which fills it in few calls.
    let long = "\u{1}".repeat(256);
    while engine.status().audit != AuditHealth::Full {
        engine.call(&li, Call::new(&long, "").request_id(&*long)).await.unwrap_err();
    }
    let refused = engine.call(&li, Call::new(READ, "")).await.unwrap_err();
    assert!(refused.code() == ErrorCode::UpstreamUnavailable && mock.requests().is_empty());

    fs::create_dir(&logs).unwrap();
    until("it recovers", || engine.status().ready).await;
    engine.call(&li, Call::new(READ, "")).await.unwrap();
    engine.shutdown().await;
}

#[tokio::test]
async fn a_line_names_its_caller_only_when_asked() {
    for flags in [&[][..], &["--audit-caller"]] {
        let mock = Mock::start(Wire::Stateless).await;
        let served = Served::over(Manifests::served(&mock), mock, |it| it.args(flags)).await;
        send(served.invoke(&token("user-li"))).await;
        assert_eq!(served.audited(1).await, ["ok"]);
        let line = served.process.stdout.text();
        assert_eq!(
            ["acme", "user-li"].map(|id| line.contains(id)),
            [!flags.is_empty(); 2],
            "{line}"
        );
    }
}
