//! A caller cannot filter or sort by a field that `requires` withholds from them.

use serde_json::{Value, json};
use toolgate::{Call, Caller, ErrorCode};

use crate::support::{CALL, Manifests, READ, Reply, Rig, Wire, program, run, user};

const TOOL: &str = "
parameters:
  properties: {minBasePay: {type: integer}, sort: {type: string}, where: {type: object, additionalProperties: true}, id: {type: integer}}
projection:
  - path: $.items[*]
    view:
      projection:
        - $['id','customfield_16']
        - {path: $.customfield_20, requires: {capabilities: [hr]}}
        - {path: $.basePay, requires: {capabilities: [hr]}}
        - {path: $.boss.id, requires: {capabilities: [hr]}}";

async fn rig(yaml: &str) -> Rig {
    let rig = Rig::new(Wire::Rest, "", &format!("{TOOL}\n---\n{yaml}")).await;
    rig.mock.always(CALL, Reply::data(json!({"items": []})));
    rig
}

async fn is_sent(rig: &Rig, caller: &Caller, arguments: &Value) -> bool {
    let before = rig.mock.count(CALL);
    let outcome = rig.call(caller, Call::new(READ, &arguments.to_string())).await;
    let is_sent = rig.mock.count(CALL) > before;
    assert_eq!(outcome.err().map(|it| it.code()), (!is_sent).then_some(ErrorCode::Forbidden));
    is_sent
}

#[tokio::test]
async fn only_a_caller_who_gets_a_field_may_name_it() {
    let open = rig("parameters: {additionalProperties: true}").await;
    let accepting =
        rig("parameters: {additionalProperties: true}\naccept: [withheld-field-argument]").await;
    let (li, hr) = (user("li"), user("ma").with_capabilities(["crm.read", "hr"]));
    for arguments in [
        json!({"minBasePay": 9}),
        json!({"base_pay__gt": 9}),
        json!({"sort": "id,-basepay"}),
        json!({"options": {"orderBy": "customfield_20"}}),
        json!({"bossId": 7}),
        json!({"where": {"or": [{"basePay": {"gt": 9}}]}}),
    ] {
        assert!(!is_sent(&open, &li, &arguments).await, "{arguments}");
        assert!(is_sent(&open, &hr, &arguments).await, "{arguments}");
        assert!(is_sent(&accepting, &li, &arguments).await, "{arguments}");
    }
    let harmless =
        json!({"q": "base pay", "sort": "customfield_16", "id": 7, "includeBasePay": false});
    assert!(is_sent(&open, &li, &harmless).await);
}

#[tokio::test]
async fn an_edit_that_lets_such_an_argument_through_is_widening() {
    let closed = "parameters: {properties: {minBasePay: null, sort: null, where: null}}";
    let without = "projection: [{path: '$.items[*]', view: {projection: [$.id]}}]";
    let stricter = TOOL.replace("[hr]", "[hr, payroll]");
    let mock = rig("").await.mock;
    for (both, edit, widens) in [
        ("", without, true),
        ("", "parameters: {required: [minBasePay]}", true),
        ("", &stricter, false),
        (closed, without, false),
    ] {
        let [old, new] = ["", edit].map(|edit| {
            let yaml = [TOOL, both, edit].join("\n---\n");
            Manifests::new().upstream("crm", &mock, "").tool(READ, &mock, &yaml)
        });
        let mut diff = program();
        diff.arg("diff").args([old.as_ref(), new.as_ref()]).args(["--fail-on", "widening"]);
        let (status, said) = run(&mut diff).await.outcome();
        assert_eq!((status == 1, said.contains("filter or sort")), (widens, widens), "{said}");
    }
}

#[tokio::test]
async fn an_argument_counts_by_the_key_that_it_is_sent_under() {
    let yaml = "
parameters: {properties: {low: {type: integer}, key: {type: string}}}
target: {query: {base_pay__gte: '${args.low}', ordering: '${args.key}', filter: \"name eq '${args.q}'\"}}";
    let rig = rig(yaml).await;
    for (arguments, expected) in [
        (json!({"low": 9}), false),
        (json!({"key": "base_pay"}), false),
        (json!({"key": "id", "q": "base pay"}), true),
    ] {
        assert_eq!(is_sent(&rig, &user("li"), &arguments).await, expected, "{arguments}");
    }
}
