//! What a new user pastes: the lines that the demo prints, the README's manifest, and Getting started.
#![cfg(unix)]

use std::path::Path;

use serde_json::Value;
use tokio::process::Command;

use crate::support::{Manifests, PROGRAM, Running, blocks, client, root, run, skipped, toolgate};

struct Demo {
    printed: String,
    _process: Running,
}

impl Demo {
    async fn serve() -> Self {
        let mut command = toolgate("no-such-folder");
        let process = Running::start(command.args(["demo", "--serve", "--listen", "127.0.0.1:0"]));
        let printed = process.stdout.until_said("# The audit log follows").await;
        assert!(printed.contains("export "), "{printed}{}", process.stderr.text());
        Self { printed, _process: process }
    }

    /// Runs a script, which must succeed, in a shell that has had the `export` line pasted into it.
    async fn shell(&self, folder: impl AsRef<Path>, script: &str) -> String {
        let export = self.printed.lines().find(|line| line.starts_with("export ")).unwrap();
        let programs = Path::new(PROGRAM).parent().unwrap();
        let mut shell = Command::new("sh");
        shell
            .env_clear()
            .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        let ran =
            run(shell.args(["-ec", &format!("{export}\n{script}")]).current_dir(folder)).await;
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.stdout
    }
}

#[tokio::test]
async fn the_lines_that_the_demo_prints_work_when_pasted() {
    let demo = Demo::serve().await;
    let (script, rest) = demo.printed.split_once("# An entry for an MCP client:").unwrap();

    let entry: Value = serde_json::from_str(rest.split("# The console").next().unwrap()).unwrap();
    let server = &entry["mcpServers"]["toolgate-demo"];
    let ping = client().post(server["url"].as_str().unwrap());
    let ping = ping.header("authorization", server["headers"]["Authorization"].as_str().unwrap());
    let ping = ping
        .header("content-type", "application/json")
        .body(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#);
    assert_eq!(ping.send().await.unwrap().status(), 200);

    if Command::new("curl").arg("--version").output().await.is_err() {
        return skipped("the pasted lines need curl");
    }
    let output = demo.shell(root(), script).await;
    for expected in ["xiaoqu.property_list", "Li Si", "Zhao Liu", "业主501"] {
        assert!(output.contains(expected), "{expected} is not in {output}");
    }
}

#[tokio::test]
async fn getting_started_works_in_both_languages() {
    let demo = Demo::serve().await;
    for page in [
        include_str!("../../docs/getting-started.md"),
        include_str!("../../docs/getting-started.zh.md"),
    ] {
        let output =
            demo.shell(tempfile::tempdir().unwrap().path(), &blocks(page, "sh").concat()).await;
        assert!(
            output.contains(blocks(page, "json")[0]) && output.contains("crm_find_agents"),
            "{output}"
        );
    }
}

#[tokio::test]
async fn the_readmes_manifest_works_beside_the_shipped_upstream() {
    let folder = Manifests::new()
        .file("tool.yaml", blocks(include_str!("../../README.md"), "yaml")[0])
        .file("upstream.yaml", include_str!("../../tool-manifests/xiaoqu/upstream.yaml"));
    let call = r#"toolgate -m . call xiaoqu.find_agents --args '{"keyword":"li"}' --tenant north --user u1 \
        --capability xiaoqu.read --data-scope agent:read --profile mobile=13800000001"#;
    let output = Demo::serve().await.shell(&folder, call).await;
    assert_eq!(output.trim(), r#"{"items":[{"id":102,"name":"Li Si","mobile":"*******0102"}]}"#);
}
