//! The lock check and the drift check follow views, and read their row rules.

use serde_json::{Value, json};

use super::{Scene, list};

const USES_VIEW: &str = "projection: [{path: '$.items[*]', view: item}]";

fn save_view(scene: &Scene, yaml: &str) {
    let view = format!("apiVersion: toolgate/v1\nkind: View\nname: item\n{yaml}\n");
    scene.folder.write("view.yaml", &view);
}

async fn scene() -> Scene {
    let scene = Scene::synced(json!([list(&[])])).await;
    scene.declare(USES_VIEW);
    save_view(&scene, "projection: [$.id]");
    scene
}

#[tokio::test]
async fn a_views_paths_are_checked_at_its_record_however_it_recurs() {
    let scene = scene().await;
    for (paths, codes) in [
        ("$.id, {path: $.parent, view: item}", ""),
        ("$.total", "unknown-field"),
        ("$.parent", "field-type"),
        ("$.idd, {path: $.parent, view: item}", "unknown-field"),
        ("$.id, {path: $.parent, view: {projection: [$.idd]}}", "unknown-field"),
        ("{path: $.idd, accept: [unknown-field]}", ""),
        ("{path: $.idd, accept: [unknown-field]}, $.other", "unknown-field"),
        ("{path: $.parent, view: {projection: [{path: $.idd, accept: [unknown-field]}]}}", ""),
    ] {
        save_view(&scene, &format!("projection: [{paths}]"));
        assert_eq!(scene.codes().await.join(" "), codes, "{paths}");
    }
    save_view(&scene, "projection: [$.id]");
    scene.declare("projection: [{path: $.items, view: item}]");
    let said = scene.run("validate").await.outcome().1;
    assert!(said.contains("write `$.items[*]`, so that each item is a record"), "{said}");
}

#[tokio::test]
async fn a_row_rule_needs_a_member_that_can_equal_its_values() {
    let scene = scene().await;
    for (condition, codes) in [
        ("id: '${caller.tenant}'", ""),
        ("id: '${profile.stores}'", ""),
        ("id: ['7', true]", ""),
        ("mobile: 7", ""),
        ("parent: null", ""),
        ("$.parent.id: 7", ""),
        ("'$.tags[*]': vip", ""),
        ("tenant: '${caller.tenant}'", "unknown-field"),
        ("deletedAt: null", "unknown-field"),
        ("id: false", "field-type"),
        ("id: seven", "field-type"),
        ("id: 1.5", "field-type"),
        ("tags: vip", "field-type"),
        ("parent: '${caller.user}'", "field-type"),
    ] {
        save_view(&scene, &format!("rows: {{where: {{{condition}}}}}\nprojection: [$.id]"));
        assert_eq!(scene.codes().await.join(" "), codes, "{condition}");
    }
    save_view(&scene, "rows: {where: {hidden: 1}}\nprojection: [$.idd]\naccept: [unknown-field]");
    assert_eq!(scene.codes().await, [""; 0]);
}

#[tokio::test]
async fn a_finding_points_into_the_views_file_once_and_a_tool_can_accept_it() {
    let scene = scene().await;
    save_view(
        &scene,
        "rows:
  anyOf:
    - where: {id: 1}
    - where:
        id: 2
        tags: vip
projection:
  - $.id
  - path: $.parent
    view:
      projection:
        - $.id
        - $.idd",
    );
    scene.folder.save_tool(
        "crm.other",
        &scene.mock,
        &format!("target: {{tool: list}}\n{USES_VIEW}"),
    );
    let found = scene.run("validate --format json").await.diagnostics();
    let lines = Vec::from_iter(found.iter().map(|it| it["line"].clone()));
    assert_eq!(lines, [9, 16], "{found:#?}");
    assert!(found.iter().all(|it| it["file"].as_str().unwrap().ends_with("view.yaml")));
    assert_eq!(found[0]["fix"], "write the key as `$.tags[*]`, to compare each item");
    assert_eq!(
        found[1]["message"],
        "the result of `list` has no `$.items[*].parent.idd` (in the view `item`)"
    );

    scene.declare(
        "projection: [{path: '$.items[*]', view: item, accept: [field-type, unknown-field]}]",
    );
    assert_eq!(scene.codes().await.len(), 2, "the other tool has accepted nothing");
    scene.folder.remove("crm.other.yaml");
    assert_eq!(scene.codes().await, [""; 0]);
}

#[tokio::test]
async fn views_that_fan_out_are_not_expanded() {
    let scene = scene().await;
    let node = json!({"$ref": "#"});
    let tree = json!({"type": "object", "properties": {"a": node, "b": node, "id": {}}});
    scene.offer(json!([list(&[("/outputSchema", tree)])]));
    let view = |level: usize| {
        let next = format!("v{}", (level + 1) % 60);
        let paths = format!("{{path: $.a, view: {next}}}, {{path: $.b, view: {next}}}");
        let last = if level == 59 { ", $.idd" } else { "" };
        format!(
            "apiVersion: toolgate/v1\nkind: View\nname: v{level}\nprojection: [{paths}{last}]\n"
        )
    };
    scene.folder.write("view.yaml", &Vec::from_iter((0..60).map(view)).join("---\n"));
    scene.declare("projection: [{path: $, view: v0}]");
    scene.ok("sync crm").await;
    let codes = scene.codes().await;
    assert!(
        matches!(codes.len(), 1 | 2) && codes.iter().all(|it| it == "unknown-field"),
        "{codes:?}"
    );
}

#[tokio::test]
async fn a_member_that_a_view_reads_may_not_go_or_change_its_type() {
    let scene = scene().await;
    save_view(&scene, "rows: {where: {id: '${caller.tenant}'}}\nprojection: [$.tags]");
    let rule = "(in a row rule of the view `item`)";
    for (member, schema, reason) in [
        ("id", Value::Null, format!("has no `$.items[*].id` {rule}")),
        ("id", json!({"type": "boolean"}), "is a boolean, so it never equals".into()),
        ("id", json!({"type": "string"}), format!("`$.id` {rule} was an integer and is now a")),
        ("tags", Value::Null, "has no `$.items[*].tags` (in the view `item`)".into()),
    ] {
        let pointer = format!("/outputSchema/$defs/Item/properties/{member}");
        scene.offer(json!([list(&[(&pointer, schema)])]));
        let ran = scene.run("sync --check").await;
        assert!(ran.code == 1 && ran.stdout.contains(&reason), "{reason}: {ran:#?}");
    }
}
