//! In `toolgate test`, a case's caller decides the rows and fields, and policies apply.

use crate::support::{Manifests, run, toolgate};

const MANIFESTS: &str = r#"
apiVersion: toolgate/v1
kind: Upstream
name: api
transport: rest
url: ${UNSET_URL}
---
apiVersion: toolgate/v1
kind: Policy
name: company
scrub: {find: [email], unmaskFor: {capabilities: [pii.read]}}
---
apiVersion: toolgate/v1
kind: View
name: customer
rows:
  where: {tenant: "${caller.tenant}"}
  anyOf:
    - requires: {dataScopes: [customer:all]}
    - where: {store: "${profile.stores}"}
    - where: {owner: "${caller.user}"}
projection:
  - $.note
  - {path: $.grade, requires: {capabilities: [pii.read]}}
---
apiVersion: toolgate/v1
kind: Tool
name: api.customer
description: Gets a customer.
readOnly: true
requires: {capabilities: [read], dataScopes: [crm]}
target: {upstream: api, path: /customer}
projection: [{path: $, view: customer}]
"#;
const RECORD: &str = "{tenant: t1, store: 7, owner: u9, note: li@example.com, grade: 3}";
const READER: &str = "capabilities: [read], dataScopes: [crm]";
const SCRUBBED: &str = "result: {note: '[email]'}";

async fn test(document: &str) -> (i32, String) {
    let folder = Manifests::new().file("all.yaml", &format!("{MANIFESTS}{document}"));
    run(toolgate(&folder).arg("test")).await.outcome()
}

async fn case(caller: &str, expect: &str) -> (i32, String) {
    test(&format!(
        "---\napiVersion: toolgate/v1\nkind: Test\ntool: api.customer\ncases:
  - {{caller: {{{caller}}}, upstream: {{result: {RECORD}}}, expect: {{{expect}}}}}\n"
    ))
    .await
}

#[tokio::test]
async fn the_caller_of_a_case_decides_its_rows_and_fields() {
    for (caller, expect) in [
        (READER.into(), "error: not_found"),
        (format!("{READER}, user: u9"), SCRUBBED),
        (format!("{READER}, user: u9, tenant: t2"), "error: not_found"),
        (format!("{READER}, profile: {{stores: [3, 7]}}"), SCRUBBED),
        (format!("{READER}, profile: {{stores: [3]}}"), "error: not_found"),
        (format!("{READER}, profile: {{stores: {{id: 7}}}}"), "error: forbidden"),
        (
            "capabilities: [read, pii.read], dataScopes: [crm, customer:all]".into(),
            "result: {note: li@example.com, grade: 3}",
        ),
    ] {
        let (code, said) = case(&caller, expect).await;
        assert_eq!(code, 0, "{caller}: {said}");
    }
}

#[tokio::test]
async fn a_failure_says_which_rule_hid_rows() {
    for (caller, rule) in [("tenant: t2", "where `tenant`"), ("tenant: t1", "anyOf")] {
        let (code, said) = case(&format!("{READER}, {caller}"), SCRUBBED).await;
        let note = format!("note: 1 row hidden by {rule} in the view `customer`");
        assert!(code == 1 && said.contains(&note), "{said}");
    }
}

#[tokio::test]
async fn the_starter_test_for_a_view_passes_once_it_is_filled_in() {
    let said = test("").await.1;
    let starter = &said[said.find("apiVersion").expect(&said)..];
    let filled = starter
        .replace("\"FILL_IN\"", "[7]")
        .replace("upstream: {result: {}}", &format!("upstream: {{result: {RECORD}}}"))
        .replace("expect: {result: {}}", &format!("expect: {{{SCRUBBED}}}"));
    let (code, said) = test(&format!("---\n{filled}")).await;
    assert!(code == 0 && said.contains("2 passed"), "{filled}\n{said}");
}
