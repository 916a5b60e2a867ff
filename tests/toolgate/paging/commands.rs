//! What the commands show of a `page`.

use serde_json::{Value, json};

use super::{BY_PATH, items, layers};
use crate::support::{CALL, CALLER, Manifests, Mock, READ, Reply, Wire, program, run, toolgate};

fn folder(mock: &Mock, yaml: &str) -> Manifests {
    Manifests::new().upstream("crm", mock, "").tool(READ, mock, &layers(&[BY_PATH, yaml]))
}

#[tokio::test]
async fn call_follows_pages() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = folder(&mock, "");
    mock.always(CALL, Reply::data(json!({"items": items(&[1, 2, 3, 4, 5])})));
    let mut command = toolgate(&folder);
    command.args(["call", READ, "--pages", "9", "--explain"]).args(CALLER);
    let ran = run(&mut command).await;
    let lines = |text: &str, key: &str| {
        Value::from_iter(
            text.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()[key].take()),
        )
    };
    let pages = [&[1, 2][..], &[3, 4], &[5]];
    assert_eq!(
        lines(&ran.stdout, "data"),
        json!(pages.map(|ids| json!({"items": items(ids)}))),
        "{ran:?}"
    );
    assert_eq!(ran.stderr.matches("there is a next page").count(), 2);
}

#[tokio::test]
async fn a_test_fails_on_a_page_that_differs_or_never_comes() {
    let mock = Mock::start(Wire::Rest).await;
    let case = |ids: &[u32]| {
        let second = json!({"expect": {"result": {"data": {"items": items(&[3])}, "next": true}}});
        json!({"upstream": {"result": {"items": items(ids)}}, "expect": {"sent": {}}, "pages": [second]})
    };
    let test = json!({"apiVersion": "toolgate/v1", "kind": "Test", "tool": READ, "cases": [case(&[1, 2, 3]), case(&[1])]});
    let folder = folder(&mock, "").file("t.yaml", &test.to_string());
    let (code, output) = run(toolgate(&folder).arg("test")).await.outcome();
    assert!(code == 1 && output.contains("page 2: `result` differs"), "{output}");
    assert!(output.contains("there is no page 2"), "{output}");
}

#[tokio::test]
async fn diff_and_access_show_what_a_page_adds() {
    let mock = Mock::start(Wire::Rest).await;
    let (unpaged, total) = ("page: null\ntarget: {query: null}", "page: {total: {path: $.count}}");
    let masked = "projection: ['$.items[*].id', {path: '$.items[*].name', mask: redact}]";
    for (old, new, effects) in [
        ("", "page: {size: 9}", "other"),
        ("", total, "widening"),
        (total, "", "breaking"),
        (masked, "", "widening"),
        ("", masked, "other"),
        ("", "page: {next: {path: $.secret}}", "widening"),
        ("", "page: {more: {path: $.level, equals: 1}}", "widening"),
        (unpaged, "page: {next: null}\ntarget: {query: null}", "breaking widening"),
    ] {
        let [old, new] = [old, new].map(|yaml| folder(&mock, yaml));
        let ran =
            run(program().args(["diff", "--format", "json"]).args([old.as_ref(), new.as_ref()]))
                .await;
        let report = ran.json();
        let changes =
            report["changes"].as_array().unwrap().iter().filter(|it| it["code"] == "page-changed");
        let mut found = Vec::from_iter(changes.filter_map(|it| it["effect"].as_str()));
        found.sort_unstable();
        assert_eq!(found.join(" "), effects, "{report}");
    }
    let folder = folder(&mock, total);
    let shown = run(toolgate(&folder).arg("access")).await.stdout;
    assert!(
        shown.contains("page next: $.next") && shown.contains("page total: $.count"),
        "{shown}"
    );
}
