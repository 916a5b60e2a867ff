//! Changes to views, policies, `requires`, `unmaskFor` and `audit`, and whom they affect.

use serde_json::{Value, json};

use super::{diff, folder};

pub const GUARDED: &str = include_str!("../../fixtures/authoring/guarded.yaml");

pub async fn changes(old: &str, new: &str) -> Vec<Value> {
    let (_, output) = diff(folder(old), folder(new), &["--format", "json"]).await;
    let report: Value = serde_json::from_str(&output).expect(&output);
    report["changes"].as_array().unwrap().clone()
}

#[tokio::test]
async fn each_edit_is_classified_and_says_whom_it_affects() {
    let mut wrong = Vec::new();
    for line in include_str!("../../fixtures/authoring/guarded_edits.txt").lines().skip(1) {
        let edit = line.replace("\\n", "\n");
        let [from, to, code, words] = edit.split(" => ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        assert!(GUARDED.contains(from), "{line}");
        let new = GUARDED.replacen(from, to, 1);
        let (status, text) = diff(folder(GUARDED), folder(&new), &["--fail-on", "widening"]).await;
        let widens = |it: &Value| it["effect"] == "widening" && it["code"] == code;
        let is_right = match code {
            "harmless" => status == 0,
            _ => status == 1 && changes(GUARDED, &new).await.iter().any(widens),
        };
        if !is_right || !text.contains(words) {
            wrong.push(format!("{line}\n{text}\n"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

#[tokio::test]
async fn renaming_a_view_affects_nobody_and_deleting_a_policy_widens() {
    let renamed = GUARDED.replace(": customer", ": client");
    let found = changes(GUARDED, &renamed).await;
    assert!(found.len() == 2 && found.iter().all(|it| it["effect"] == "other"), "{found:?}");

    let others = GUARDED.split("---\n").filter(|document| !document.contains("kind: Policy"));
    let found = changes(GUARDED, &Vec::from_iter(others).join("---\n")).await;
    assert!(found.len() == 5 && found.iter().all(|it| it["effect"] == "widening"), "{found:?}");
}

#[tokio::test]
async fn a_view_is_reported_once_however_many_tools_reach_it() {
    let tool = GUARDED.rsplit("---\n").next().unwrap();
    let copies =
        (0..30).map(|n| format!("---\n{}", tool.replace("crm.search", &format!("crm.t{n}"))));
    let old = GUARDED.to_owned() + &copies.collect::<String>();
    let new = old.replace("$.salary, requires: {capabilities: [hr.read]}", "$.salary");
    let [change] = &changes(&old, &new).await[..] else { panic!("expected one change") };
    assert_eq!(json!([change["kind"], change["name"]]), json!(["View", "customer"]));
    assert_eq!(json!([change["roles"], change["agents"]]), json!([["sales", "store"], ["helper"]]));
    assert_eq!(change["tools"].as_array().unwrap().len(), 31);
    assert_eq!(change["affects"][0], "roles `sales` and `store` can now read `salary`");

    let (_, markdown) = diff(folder(&old), folder(&new), &["--format", "markdown"]).await;
    assert!(markdown.contains("and 21 more\n"), "{markdown}");
    assert!(markdown.contains("\n    - agent `helper` can now read `salary`"), "{markdown}");
}

#[tokio::test]
async fn two_edits_that_cancel_out_for_a_role_do_not_name_it() {
    let found = changes(GUARDED, &GUARDED.replace("hr.read", "payroll.read")).await;
    assert!(!found.is_empty() && found.iter().all(|it| it["roles"] == json!([])), "{found:?}");
}

/// Each view leads to the next by two paths, so there are 2^40 ways to reach the last.
pub fn fanned_out(last: &str) -> String {
    let view = |n: usize, paths: &str| {
        format!("---\napiVersion: toolgate/v1\nkind: View\nname: v{n}\nprojection: [{paths}]\n")
    };
    let step =
        |n| view(n, &format!("$.id, {{path: $.a, view: v{0}}}, {{path: $.b, view: v{0}}}", n + 1));
    let start = GUARDED.replace("\"$.deals[*]['id','title']\"", "$.tree, view: v0");
    start + &(0..40).map(step).collect::<String>() + &view(40, last)
}

#[tokio::test]
async fn views_that_fan_out_are_compared_once_each() {
    let found = changes(&fanned_out("$.id"), &fanned_out("$.id, $.city")).await;
    assert!(found.len() == 1 && found[0]["name"] == "v40", "{found:?}");

    let whole = fanned_out("$.id").replace("$.tree, view: v0", "$.tree, subtree: true");
    let found = changes(&fanned_out("$.id"), &whole).await;
    assert!(found.iter().any(|it| it["effect"] == "widening"), "{found:?}");
}

#[tokio::test]
async fn a_filter_that_reads_the_root_cannot_move_into_a_view() {
    let with = |entry| GUARDED.replace("\"$.deals[*]['id','title']\"", entry);
    let old = with("\"$.deal.lines[?$.open==true].id\"");
    let new = with("$.deal, view: {projection: [\"$.lines[?$.open==true].id\"]}");
    assert!(changes(&old, &new).await.iter().any(|it| it["code"] == "view-changed"));
}

#[tokio::test]
async fn dropping_the_record_that_hid_its_wrapper_widens() {
    let with = |entry| GUARDED.replace("\"$.deals[*]['id','title']\"", entry);
    let new = with("\"$.edges[*].cursor\"");
    let old = format!("{}\n  - {{path: \"$.edges[*].node\", view: customer}}\n", new.trim_end());
    assert!(changes(&old, &new).await.iter().any(|it| it["code"] == "rows-widened"));
}

#[tokio::test]
async fn dropping_the_guard_that_kept_a_member_out_of_shown_errors_widens() {
    let new = format!("{}\nresult: {{errors: show}}\n", GUARDED.trim_end());
    let old = new.replace(
        "$.shop.rent,",
        "$.shop.rent, requires: {capabilities: [hr.read]}}\n  - {path: $.detail,",
    );
    assert!(changes(&old, &new).await.iter().any(|it| it["code"] == "errors-shown"));
}
