//! A changed View reaches every tool at once, and no tool is ever served without its View.

use toolgate::{Engine, ErrorCode};

use super::{call, held, passing, policy, reload, tool_names};
use crate::support::{CALL, Manifests, Mock, Reply, Wire};

const OWN_ROWS: &str = "rows:\n  where:\n    tenant: ${caller.tenant}\n";
const ALL: &str = r#"{"items":[{"id":1},{"id":2}]}"#;
const OWN: &str = r#"{"items":[{"id":1}]}"#;

fn view(name: &str, rows: &str, paths: &str) -> String {
    format!("apiVersion: toolgate/v1\nkind: View\nname: {name}\nprojection: [{paths}]\n{rows}")
}

fn customer(rows: &str) -> String {
    view("customer", rows, "$.id")
}

fn listing(name: &str) -> String {
    passing(name, r#"{path: "$.items[*]", view: customer}"#)
}

/// The tools `crm.a` and `crm.b` list customers, each from a file of its own.
async fn through(views: &str) -> (Mock, Manifests, Engine) {
    let mock = Mock::start(Wire::Stateless).await;
    let rows = r#"{"items":[{"id":1,"tenant":"acme"},{"id":2,"tenant":"other"}]}"#;
    mock.always(CALL, Reply::data(rows));
    let (a, b) = (listing("crm.a"), listing("crm.b"));
    let folder = Manifests::of(&[("view.yaml", views), ("a.yaml", &a), ("b.yaml", &b)])
        .upstream("crm", &mock, "");
    let engine = Engine::builder(folder.as_ref()).build().await.unwrap();
    (mock, folder, engine)
}

async fn both(engine: &Engine) -> [String; 2] {
    [call(engine, "crm.a").await.unwrap(), call(engine, "crm.b").await.unwrap()]
}

#[tokio::test]
async fn a_changed_view_reaches_its_tools_and_is_named() {
    let (_mock, folder, engine) = through(&customer("")).await;
    assert_eq!(both(&engine).await, [ALL, ALL]);
    folder.write("view.yaml", &customer(OWN_ROWS));
    let changes = engine.reload().await.unwrap();
    assert_eq!(changes.to_string(), "changed view customer, tool crm.a, tool crm.b");
    assert_eq!(both(&engine).await, [OWN, OWN]);
}

#[tokio::test]
async fn a_tightened_view_goes_live_although_its_file_and_its_tool_are_held() {
    let (_mock, folder, engine) = through(&customer("")).await;
    folder.write("a.yaml", &format!("{}colour: red\n", listing("crm.a")));
    let other = view("other", "", "'$[['");
    folder.write("view.yaml", &format!("{other}---\n{}", customer(OWN_ROWS)));
    reload(&engine).await;
    assert_eq!(held(&engine), ["a.yaml", "view.yaml"]);
    assert_eq!(both(&engine).await, [OWN, OWN]);
}

#[tokio::test]
async fn a_tightened_view_goes_live_although_a_view_that_it_names_is_broken() {
    let outer = |rows| view("customer", rows, "$.id, {path: $.boss, view: person}");
    let views = |rows, paths| format!("{}---\n{}", outer(rows), view("person", "", paths));
    let (_mock, folder, engine) = through(&views("", "$.name")).await;
    folder.write("view.yaml", &views(OWN_ROWS, "'$[['"));
    reload(&engine).await;
    assert_eq!(held(&engine), ["view.yaml"]);
    assert_eq!(both(&engine).await, [OWN, OWN]);
}

#[tokio::test]
async fn a_broken_view_keeps_its_last_good_version_and_holds_no_tool_back() {
    let (_mock, folder, engine) = through(&customer(OWN_ROWS)).await;
    let nested = view("customer", "", "$.id, {path: $.boss, view: person}");
    let mistakes = [
        customer("rows: [unclosed"),
        customer("rows: {where: {tenant: '${args.q}'}}"),
        view("customer", "", "'$[['"),
        format!("{nested}---\n{}", view("person", "", "'$[['")),
        nested,
    ];
    for (round, broken) in mistakes.iter().enumerate() {
        folder.write("view.yaml", broken);
        folder.write("c.yaml", &listing(&format!("crm.c{round}")));
        reload(&engine).await;
        assert_eq!(held(&engine), ["view.yaml"], "{broken}");
        assert_eq!(both(&engine).await, [OWN, OWN], "{broken}");
        assert_eq!(call(&engine, &format!("crm.c{round}")).await.unwrap(), OWN);
    }
}

#[tokio::test]
async fn a_view_that_one_tools_policy_rules_out_can_still_be_tightened_for_the_others() {
    let (_mock, folder, engine) = through(&customer("")).await;
    folder.write("policy.yaml", &policy("some", "tools: [crm.a]\nneverReturn: [id]"));
    assert_eq!(reload(&engine).await, ["view.yaml never-return"]);
    assert_eq!(tool_names(&engine), ["crm.b"]);

    folder.write("view.yaml", &customer(OWN_ROWS));
    assert_eq!(reload(&engine).await, ["view.yaml never-return"]);
    assert_eq!(tool_names(&engine), ["crm.b"]);
    assert_eq!(call(&engine, "crm.b").await.unwrap(), OWN);
}

#[tokio::test]
async fn an_edit_that_makes_a_view_break_a_policy_withdraws_nothing() {
    let (_mock, folder, engine) = through(&customer(OWN_ROWS)).await;
    folder.write("policy.yaml", &policy("company", "neverReturn: [tenant]"));
    folder.write("view.yaml", &view("customer", OWN_ROWS, "$.id, $.tenant"));
    assert_eq!(reload(&engine).await, ["view.yaml never-return"]);
    assert_eq!(both(&engine).await, [OWN, OWN]);
}

#[tokio::test]
async fn a_deleted_view_withdraws_the_tools_that_name_it_even_if_they_are_held() {
    let (_mock, folder, engine) = through(&customer(OWN_ROWS)).await;
    folder.write("a.yaml", &format!("{}title: [unclosed\n", listing("crm.a")));
    folder.write("plain.yaml", &passing("crm.plain", "$.total"));
    folder.remove("view.yaml");
    reload(&engine).await;
    assert_eq!(tool_names(&engine), ["crm.plain"]);
    assert_eq!(call(&engine, "crm.a").await, Err(ErrorCode::UnknownTool));

    folder.write("elsewhere.yaml", &customer(OWN_ROWS));
    assert_eq!(reload(&engine).await, ["a.yaml yaml-syntax"]);
    assert_eq!(both(&engine).await, [OWN, OWN]);
}

#[tokio::test]
async fn a_view_that_is_cut_off_before_its_row_rule_is_held() {
    let (_mock, folder, engine) = through(&customer(OWN_ROWS)).await;
    folder.write("view.yaml", &customer(""));
    assert_eq!(reload(&engine).await, ["view.yaml truncated-file"]);
    assert_eq!(both(&engine).await, [OWN, OWN]);
}
