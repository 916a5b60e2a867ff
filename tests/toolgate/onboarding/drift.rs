//! `sync --check` tells a change that breaks a declared tool from one that does not.

use serde_json::{Value, json};

use super::{LOCK, Scene, list, wrapper};
use crate::support::Wire;

const TOOL: &str =
    "target: {arguments: {order: old}}\nprojection: [$.total, $.user, '$.items[*].parent.id']";

#[tokio::test]
async fn a_breaking_change_exits_1_and_names_the_tool() {
    let scene = Scene::synced(json!([list(&[])])).await;
    scene.declare(TOOL);
    let before = scene.folder.read(LOCK);
    for (change, reason) in [
        (("/name", json!("list2")), "has no tool `list`"),
        (("/inputSchema/required", json!(["filter"])), "`filter` is required"),
        (("/inputSchema/required", json!(["q"])), ""),
        (("/inputSchema/properties/q", json!({"type": "integer"})), "`q` must be an integer"),
        (("/inputSchema/properties/q", Value::Null), "`q` is not one that"),
        (("/inputSchema/properties", json!({})), "`q` is gone"),
        (("/inputSchema/properties/order", json!({"enum": ["new"]})), "`order` can be sent with"),
        (("/outputSchema/properties/user", Value::Null), "has no `$.user`"),
        (
            ("/outputSchema/properties", json!({"user": {"type": "string"}, "items": {}})),
            "has no `$.total`",
        ),
        (("/outputSchema/$defs/Item/properties/id", Value::Null), "has no `$.items[*].parent.id`"),
        (
            ("/outputSchema/$defs/Item/properties/id", json!({"type": "string"})),
            "was an integer and is now a string",
        ),
        (
            ("/outputSchema/properties/total", json!({"type": "object"})),
            "`$.total` selects an object",
        ),
        (("/annotations/readOnlyHint", json!(false)), "is not read-only"),
        (("/annotations", Value::Null), "no longer says"),
    ] {
        // A required argument that has a default is not required.
        let no_default = ("/inputSchema/properties/filter/default", Value::Null);
        scene.offer(json!([list(&[no_default, change])]));
        let ran = scene.run("sync --check").await;
        let named = ran
            .stdout
            .lines()
            .any(|line| line.starts_with("  breaks crm.list: ") && line.contains(reason));
        assert_eq!(
            (ran.code, named),
            (i32::from(!reason.is_empty()), !reason.is_empty()),
            "{reason}: {ran:#?}"
        );
    }
    assert_eq!(scene.folder.read(LOCK), before);
}

#[tokio::test]
async fn a_harmless_change_is_listed_and_exits_0() {
    let scene = Scene::synced(json!([list(&[]), {"name": "unused"}])).await;
    scene.declare(TOOL);
    assert!(scene.ok("sync --check").await.stdout.contains("up to date"));
    for (change, listed) in [
        (("/description", json!("New\n\u{1b}[2Jwords")), "its description changed"),
        (
            ("/inputSchema/properties/page", json!({"type": "integer"})),
            "its arguments gained `page`",
        ),
        (("/inputSchema/properties/filter", Value::Null), "its arguments lost `filter`"),
        (
            ("/inputSchema/properties/q", json!({"type": ["string", "integer"]})),
            "its arguments changed",
        ),
        (
            (
                "/outputSchema/properties/total",
                json!({"anyOf": [{"type": "integer"}, {"type": "null"}]}),
            ),
            "result changed",
        ),
        (("/outputSchema/$defs/Item/properties/mobile", Value::Null), "result changed"),
        (("/outputSchema", Value::Null), "no longer described"),
        (wrapper(json!({"type": "string"})), "its result gained `result`"),
    ] {
        scene.offer(json!([list(&[change]), {"name": "fresh\n::error::x"}]));
        let said = scene.ok("sync --check").await.stdout;
        assert!(
            [listed, "`unused` is gone", "`fresh ::error::x` is new"]
                .iter()
                .all(|part| said.contains(part)),
            "{said}"
        );
    }
}

#[tokio::test]
async fn an_argument_that_becomes_required_or_narrower_breaks_calls_that_were_fine() {
    let input = |q: Value, required: &[&str]| {
        json!([list(&[("/inputSchema", json!({"properties": {"q": q}, "required": required}))])])
    };
    let scene = Scene::synced(input(json!({"type": "number"}), &[])).await;
    scene.declare("parameters: {properties: {q: {type: number}}}");
    for (tools, reason) in [
        (input(json!({"type": "number"}), &["q"]), "a call may leave it out"),
        (input(json!({"type": "integer"}), &[]), "was a number and is now an integer"),
    ] {
        scene.offer(tools);
        let ran = scene.run("sync crm --check").await;
        assert!(ran.code == 1 && ran.stdout.contains(reason), "{ran:#?}");
    }
}

#[tokio::test]
async fn a_field_that_goes_is_noticed_where_the_schema_stays_open_or_one_string_is_left() {
    let scene = Scene::synced(json!([list(&[])])).await;
    let only_user = ("/outputSchema/properties", json!({"user": {"type": "string"}}));
    scene.declare("projection: [$.total]");
    for changes in [
        vec![only_user],
        vec![
            ("/outputSchema/properties/total", Value::Null),
            ("/outputSchema/additionalProperties", json!(true)),
        ],
    ] {
        scene.offer(json!([list(&changes)]));
        let ran = scene.run("sync --check").await;
        assert!(ran.code == 1 && ran.stdout.contains("the field `$.total` is gone"), "{ran:#?}");
    }
}

#[tokio::test]
async fn with_no_lock_file_a_check_fails_and_writes_none() {
    let scene = Scene::new(Wire::Stateless, "").await;
    let (code, said) = scene.run("sync --check").await.outcome();
    assert!(code == 1 && said.contains(LOCK), "{said}");
    assert!(!scene.folder.has(LOCK));
}
