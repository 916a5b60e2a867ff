//! `add` and `import` draft nothing that a policy refuses.

use serde_json::{Value, json};

use super::{Scene, list};
use crate::support::{CALL, Manifests, Reply, Wire, run, toolgate};

fn policy(yaml: &str) -> String {
    format!("apiVersion: toolgate/v1\nkind: Policy\nname: company\n{yaml}\n")
}

/// Returns the draft of `list`, which must be valid once it is enabled.
async fn add(upstream: &str, rules: &str, changes: &[(&str, Value)]) -> String {
    let scene = Scene::new(Wire::Stateless, upstream).await;
    scene.offer(json!([list(changes)]));
    let prose = json!({"content": [{"type": "text", "text": "All is well."}]});
    scene.mock.always(CALL, Reply::result(prose));
    scene.folder.write("policy.yaml", &policy(rules));
    scene.ok("add crm list").await;
    let draft = scene.folder.read("crm.list.yaml");
    scene.folder.write("crm.list.yaml", &draft.replace("enabled: false", "enabled: true"));
    scene.ok("validate").await;
    draft
}

#[tokio::test]
async fn add_comments_out_what_a_policy_refuses_and_says_why() {
    let never = "  # - $.total # the policy `company` never returns `total`\n";
    assert!(add("", "neverReturn: [TO_TAL]", &[]).await.contains(never));
    let elsewhere = add("", "tools: [hr.*]\nneverReturn: [total]", &[]).await;
    assert!(elsewhere.contains("\n  - $.total\n"), "{elsewhere}");

    let map = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let draft = add("", "forbid: [anyKey]", &[("/outputSchema", map)]).await;
    assert!(draft.contains("forbids `anyKey`") && draft.contains("- $.REPLACE_ME"), "{draft}");

    let draft = add("", "forbid: [text]", &[("/outputSchema", Value::Null)]).await;
    assert!(draft.contains("forbids `text`") && draft.contains("- $.REPLACE_ME"), "{draft}");

    let draft = add("result: {errors: show}", "forbid: [showErrors]", &[]).await;
    assert!(draft.contains("errors: hide # the policy `company` forbids"), "{draft}");
}

#[tokio::test]
async fn import_follows_a_policy_file() {
    let get = |id: &str, kind: &str, schema: Value| {
        let response = json!({"description": "", "content": {kind: {"schema": schema}}});
        json!({"get": {"operationId": id, "responses": {"200": response}}})
    };
    let text = json!({"type": "string"});
    let user = json!({"type": "object", "properties": {"id": text, "grade": text}});
    let description = json!({
        "openapi": "3.0.0",
        "servers": [{"url": "https://hr.example.com"}],
        "paths": {"/me": get("me", "application/json", user), "/log": get("log", "text/plain", text)},
    });
    let outside = Manifests::new()
        .file("hr.json", &description.to_string())
        .file("policy.yaml", &policy("neverReturn: [grade]\nforbid: [text]"));
    let folder = Manifests::new();
    let under_policy = || {
        let mut command = toolgate(&folder);
        command.arg("--policy").arg(outside.path("policy.yaml"));
        command
    };
    let import = ["import", "openapi", "--name", "hr"];
    let (code, said) =
        run(under_policy().args(import).arg(outside.path("hr.json"))).await.outcome();
    assert!(code == 0 && said.contains("in prose, and the policy `company` forbids"), "{said}");
    assert!(folder.read("hr/me.yaml").contains("# - $.grade # the policy `company` never"));
    assert_eq!(run(under_policy().arg("validate")).await.code, 0);
}

#[tokio::test]
async fn a_new_member_that_a_policy_drops_from_a_subtree_breaks_nothing() {
    let scene = Scene::synced(json!([list(&[])])).await;
    scene.folder.write("policy.yaml", &policy("neverReturn: [password]"));
    scene.declare("projection: [{path: $.items, subtree: true}]");
    let password = ("/outputSchema/$defs/Item/properties/password", json!({"type": "string"}));
    scene.offer(json!([list(&[password])]));
    let said = scene.ok("sync --check").await.stdout;
    assert!(said.contains("differs harmlessly") && !said.contains("password"), "{said}");
}
