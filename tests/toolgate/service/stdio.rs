//! `serve --stdio`.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::{
    CALL, CALLER, Latch, Manifests, Mock, NEW, OLD, READ, Reply, Running, Wire, call, cancellation,
    message, toolgate, until,
};

pub struct Desktop {
    pub process: Running,
}

impl Desktop {
    pub fn start<'a>(folder: &Manifests, args: impl IntoIterator<Item = &'a str>) -> Self {
        let mut command = toolgate(folder);
        Self {
            process: Running::start(command.args(args).current_dir(folder).stdin(Stdio::piped())),
        }
    }

    fn over(folder: &Manifests) -> Self {
        Self::start(folder, ["serve", "--stdio"].into_iter().chain(CALLER))
    }

    pub async fn say(&mut self, line: impl ToString) {
        let line = line.to_string() + "\r\n";
        self.process.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
    }

    /// Closes its input, and gives all that it answered and the statuses that it audited.
    async fn finish(mut self) -> (Vec<Value>, Vec<String>) {
        let code = self.process.exit_code().await;
        self.process.stdout.ended().await;
        let log = self.process.stderr.ended().await;
        assert_eq!(code, Some(0), "{log}");
        let audited = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        (
            self.process.stdout.json(0).await,
            audited.map(|line| line["status"].as_str().unwrap().into()).collect(),
        )
    }
}

fn with_id(id: u32, mut message: Value) -> Value {
    message["id"] = id.into();
    message
}

#[tokio::test]
async fn calls_of_both_eras_run_side_by_side_and_are_finished_after_the_input_ends() {
    let (mock, latch) = (Mock::start(Wire::Handshake).await, Latch::default());
    mock.queue(CALL, Reply::usual().after(&latch)).queue(CALL, Reply::hang());
    let folder = Manifests::served(&mock);
    let mut desktop = Desktop::over(&folder);
    for (id, revision) in [(1, OLD), (2, NEW), (3, NEW)] {
        desktop.say(with_id(id, call(revision))).await;
        mock.until_received(id as usize, CALL).await;
    }
    assert_eq!(desktop.process.stdout.json(1).await[0]["id"], 3);
    desktop.say(cancellation(json!(2))).await;
    desktop.process.child.stdin.take();
    until("the second is dropped", || desktop.process.stderr.text().contains("cancelled")).await;
    latch.open();

    let (replies, audited) = desktop.finish().await;
    assert_eq!(replies.iter().map(|reply| &reply["id"]).collect::<Vec<_>>(), [3, 1]);
    assert!(replies.iter().all(|reply| reply["result"]["structuredContent"]["user"] == "acme/li"));
    assert_eq!(audited, ["ok", "cancelled", "ok"]);
    assert_eq!(mock.open_sessions(), 0);
}

#[tokio::test]
async fn a_bad_or_endless_line_gets_an_error_and_the_next_is_served() {
    let mock = Mock::start(Wire::Stateless).await;
    let folder = Manifests::served(&mock);
    let mut desktop = Desktop::over(&folder);
    for line in ["rubbish".into(), String::new(), "x".repeat(3 << 20), call(NEW).to_string()] {
        desktop.say(line).await;
    }
    let (replies, _) = desktop.finish().await;
    assert_eq!(replies[0]["error"]["code"], -32700);
    assert_eq!(replies[1]["error"]["data"]["error"]["code"], "request_too_large");
    assert_eq!((replies.len(), &replies[2]["result"]["isError"]), (3, &json!(false)));
}

#[tokio::test]
async fn a_saved_tool_is_announced_after_a_handshake_and_to_each_live_subscription() {
    let mock = Mock::start(Wire::Stateless).await;
    let folder = Manifests::served(&mock);
    let mut desktop = Desktop::over(&folder);
    let listen =
        message(NEW, "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    desktop.say(message(OLD, "initialize", json!({"protocolVersion": "2024-11-05"}))).await;
    for line in [with_id(2, listen.clone()), with_id(3, listen), cancellation(json!(2))] {
        desktop.say(line).await;
    }
    desktop.say(with_id(4, message(OLD, "ping", json!({})))).await;
    assert_eq!(desktop.process.stdout.json(4).await[0]["result"]["protocolVersion"], "2024-11-05");
    folder.save_tool(READ, &mock, "title: Records");
    desktop.process.stdout.json(6).await;

    let (lines, _) = desktop.finish().await;
    let id =
        |line: &Value| line["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"].as_u64();
    let mut told: Vec<_> = lines[4..6].iter().map(id).collect();
    told.sort();
    assert_eq!(told, [None, Some(3)]);
    assert_eq!((lines.len(), &lines[6]["id"]), (7, &json!(3)));
}
