//! A name that the operator allowed does no more after a reload than it did at start-up.

use toolgate::Engine;

use super::{descriptions, reload, tool};
use crate::support::{Manifests, Mock, Wire};

const UPSTREAM: &str = "vars: {mode: soft}\nheaders: {X-Dry-Run: 'yes'}";
const OPTIONS: &str = "notify: {enum: [none, owner]}, count: {type: integer, maximum: 9}";

fn write(description: &str) -> String {
    let tool = tool("crm.save", description).replace("readOnly: true", "readOnly: false");
    tool.replace("tool: list", "tool: save, arguments: {mode: '${vars.mode}'}")
        + &format!(
            "parameters: {{properties: {{options: {{type: object, properties: {{{OPTIONS}}}}}}}}}\n"
        )
}

async fn allowed() -> (Mock, Manifests, Engine) {
    let mock = Mock::start(Wire::Handshake).await;
    let folder =
        Manifests::of(&[("save.yaml", &write("save1")), ("list.yaml", &tool("crm.list", "list1"))])
            .upstream("crm", &mock, UPSTREAM);
    let builder =
        Engine::builder(folder.as_ref()).variable("KEY", "sample-key").allow_sensitive("crm.save");
    let engine = builder.allow_sensitive("unused").build().await.unwrap();
    (mock, folder, engine)
}

#[tokio::test]
async fn an_allowed_write_cannot_be_made_to_send_anything_new() {
    let (_mock, folder, engine) = allowed().await;
    let child = "---\napiVersion: toolgate/v1\nkind: Upstream\nname: unused\ntransport: stdio\ncommand: [sh]\n";
    let edited = write("save2");
    folder.write("list.yaml", &tool("crm.list", "list2"));
    for edit in [
        edited.replace("notify:", "force: {type: boolean}, notify:"),
        edited.replace("options:", "force: {type: boolean}, options:"),
        edited.replace("owner]", "owner, everyone]"),
        edited.replace(", maximum: 9", ""),
        edited.replace("tool: save", "tool: erase"),
        edited.clone() + child,
        format!("{edited}---\n{}", edited.replace("crm.save", "unused")),
    ] {
        folder.write("save.yaml", &edit);
        assert_eq!(reload(&engine).await, ["save.yaml needs-restart"], "{edit}");
        assert_eq!(descriptions(&engine), ["list2", "save1"]);
    }
}

#[tokio::test]
async fn an_allowed_write_can_be_reworded_narrowed_and_restored() {
    let (_mock, folder, engine) = allowed().await;
    for edit in [write("save2").replace("none, owner", "none"), "# gone".into(), write("save3")] {
        folder.write("save.yaml", &edit);
        assert_eq!(reload(&engine).await, [""; 0], "{edit}");
    }
    assert_eq!(descriptions(&engine), ["list1", "save3"]);
}

#[tokio::test]
async fn an_upstream_that_would_change_a_write_is_the_file_that_is_held() {
    let (mock, folder, engine) = allowed().await;
    for edit in [
        "vars: {mode: hard}",
        "headers: {X-Force: 'yes'}",
        "headers: null",
        "url: http://127.0.0.1:1/mcp",
        "auth: {type: bearer, token: '${secret:KEY}'}",
    ] {
        folder.save_upstream("crm", &mock, &format!("{UPSTREAM}\n---\n{edit}"));
        assert_eq!(reload(&engine).await, ["crm.yaml needs-restart"], "{edit}");
        assert_eq!(descriptions(&engine), ["list1", "save1"]);
    }
    folder.save_upstream("crm", &mock, &format!("{UPSTREAM}\ntimeout: 5s"));
    engine.reload().await.unwrap();
}

#[tokio::test]
async fn a_held_write_does_not_come_back_through_another_upstream() {
    let (mock, folder, engine) = allowed().await;
    folder.remove("crm.yaml");
    folder.write("save.yaml", "\t[");
    reload(&engine).await;

    folder.save_upstream("crm", &mock, &UPSTREAM.replace("soft", "hard"));
    reload(&engine).await;
    assert_eq!(descriptions(&engine), ["list1"]);
}
