//! What `validate`, `diff`, `access`, `test` and `call --explain` say of steps.

use serde_json::{Value, json};

use super::{BOTH, FIND, STEP, folder, policy};
use crate::support::{CALL, CALLER, Manifests, Mock, Reply, Wire, run, toolgate};

const ROLES: &str = "{apiVersion: toolgate/v1, kind: Identity, roles: {sales: {capabilities: [crm.read], dataScopes: ['crm:read']}}}";

async fn codes(folder: &Manifests) -> Vec<String> {
    run(toolgate(folder).args(["validate", "--format", "json"])).await.codes()
}

#[tokio::test]
async fn each_mistake_has_one_diagnostic() {
    let mock = Mock::start(Wire::Rest).await;
    let step = |more: &str| format!("steps: [{{name: a, tool: crm.find, {more}}}]");
    let with_id = |rest: &str| format!("{}\n{rest}", step("outputs: {id: '$.items[*].id'}"));
    let cases = [
        ("", "steps: [{name: a, tool: crm.fnid}]".into(), "unknown-step"),
        ("", with_id("target: {path: '/${steps.b.id}'}"), "unknown-step"),
        ("", with_id("target: {path: '/${steps.a.key}'}"), "unknown-step"),
        ("", with_id("target: {path: '/${steps.a}'}"), "invalid-reference"),
        ("", with_id("target: {scope: '${steps.a.id}'}"), "misplaced-reference"),
        (
            "",
            with_id("target: {query: {f: '${caller.user} ${steps.a.id}'}}"),
            "unconstrained-argument",
        ),
        ("", step("arguments: {q: '${caller.user} ${args.q}'}"), "unconstrained-argument"),
        ("", step("arguments: {q: '${args.other}'}"), "unknown-argument"),
        ("", step("arguments: {other: 1}"), "unknown-argument"),
        ("parameters: {required: [q]}", step("arguments: {}"), "missing-key"),
        ("", step("outputs: {id: $.id}"), "unmatched-output"),
        (
            "{target: {query: {p: '${page.token:-1}'}}, page: {next: number}}",
            STEP.into(),
            "unmatched-output",
        ),
        ("", with_id("target: {query: {f: '${steps.a.id} ${args.q}'}}"), "argument-beside-output"),
        ("", step("outputs: {a.b: $.items}"), "invalid-name"),
        ("", step("outputs: {id: $.items}, arguments: {q: '${steps.a.id}'}"), "step-cycle"),
        ("", "steps: [{name: a, tool: crm_list}]".into(), "step-cycle"),
        (
            "",
            "steps: [{name: a, tool: crm.find}, {name: a, tool: crm.find}]".into(),
            "duplicate-name",
        ),
        ("", "steps: []".into(), "invalid-value"),
        ("readOnly: false", STEP.into(), "not-read-only"),
        ("timeout: soon", STEP.into(), "invalid-value"),
        ("", format!("{STEP}\n---\ntarget: null"), "misplaced-key"),
        ("", format!("{BOTH}\nresult: {{errors: show}}"), "misplaced-key"),
        ("", format!("{BOTH}\nreadOnly: false"), "invalid-value"),
        ("", format!("{BOTH}\nparameters: {{properties: {{n: {{}}}}}}"), "unsent-argument"),
        (
            "",
            format!("{BOTH}\naudit: {{result: ['$.a.items[*].id', $.c]}}"),
            "unmatched-audit-path",
        ),
        ("", format!("{BOTH}\npage: {{size: 1}}"), "misplaced-key"),
        ("", step("arguments: {q: '${page.token}'}"), "misplaced-reference"),
        ("", "target: null".into(), "missing-key"),
    ];
    for (find, outer, expected) in cases {
        assert_eq!(codes(&folder(&mock, find, &outer)).await, [expected], "{find} {outer}");
    }
}

#[tokio::test]
async fn the_limit_of_eight_counts_the_steps_of_steps() {
    let mock = Mock::start(Wire::Rest).await;
    let steps = |tool: &str, count| {
        let each = (0..count).map(|n| json!({"name": format!("s{n}"), "tool": tool}));
        json!({"steps": each.collect::<Value>()}).to_string()
    };
    for (outer, inner, expected) in [(8, 0, 0), (9, 0, 1), (2, 3, 0), (3, 2, 1), (5000, 0, 1)] {
        let find = if inner == 0 { String::new() } else { steps("crm.leaf", inner) };
        let folder = folder(&mock, &find, &steps(FIND, outer)).tool("crm.leaf", &mock, "");
        assert_eq!(codes(&folder).await, vec!["too-many-steps"; expected], "{outer} of {inner}");
    }
}

#[tokio::test]
async fn the_outer_tool_s_policy_rules_only_on_what_it_passes_on() {
    let mock = Mock::start(Wire::Rest).await;
    let rules = policy("tools: [crm.list], neverReturn: [id], forbid: [showErrors]");
    for (find, outer, expected) in [
        ("", STEP, &[][..]),
        ("", BOTH, &["never-return"; 2]),
        ("result: {errors: show}", STEP, &["forbidden-by-policy"]),
    ] {
        assert_eq!(codes(&folder(&mock, find, outer).file("policy.yaml", &rules)).await, expected);
    }
}

#[tokio::test]
async fn diff_reports_what_steps_and_hidden_tools_widen() {
    let mock = Mock::start(Wire::Rest).await;
    let more = "projection: ['$.items[*].id', '$.items[*].salary']";
    let other_argument = STEP.replace("'${args.q}'", "'x${args.q}'");
    let cases = [
        (STEP, "hidden: false", STEP, "hidden-changed", "role `sales` can now call"),
        (STEP, "", &other_argument, "step-changed", ""),
        (STEP, "projection: [{path: '$.items[*].id', map: {7: 1}}]", STEP, "step-changed", ""),
        (BOTH, more, BOTH, "field-added", "role `sales` can now read `items[*].salary`"),
        (STEP, "", BOTH, "step-changed", "role `sales` can now read `items[*].id`"),
    ];
    for (before, find, after, code, affects) in cases {
        let [old, new] = [("", before), (find, after)]
            .map(|(find, outer)| folder(&mock, find, outer).file("roles.yaml", ROLES));
        let mut command = toolgate(&new);
        command.arg("diff").args([old.as_ref(), new.as_ref()]).args(["--format", "json"]);
        let report = run(&mut command).await.json();
        let is_expected = |it: &Value| {
            it["code"] == code
                && it["effect"] == "widening"
                && it["affects"].to_string().contains(affects)
        };
        assert!(report["changes"].as_array().unwrap().iter().any(is_expected), "{report:#}");
    }
}

#[tokio::test]
async fn a_mask_in_a_returned_step_is_widening_where_the_outer_tool_s_policy_scrubbed_the_value() {
    let mock = Mock::start(Wire::Rest).await;
    for (outer, mask, widens) in
        [(BOTH, "last4", true), (BOTH, "redact", false), (STEP, "last4", false)]
    {
        let masked = format!("projection: [{{path: '$.items[*].id', mask: {mask}}}]");
        let rules = policy("tools: [crm.list], scrub: {find: [phone]}");
        let [old, new] =
            ["", &masked].map(|find| folder(&mock, find, outer).file("policy.yaml", &rules));
        let mut command = toolgate(&new);
        command.arg("diff").args([old.as_ref(), new.as_ref()]).args(["--format", "json"]);
        let report = run(&mut command).await.json();
        let changes = report["changes"].as_array().unwrap();
        assert_eq!(changes.iter().any(|it| it["effect"] == "widening"), widens, "{report:#}");
    }
}

#[tokio::test]
async fn a_step_may_leave_out_an_argument_whose_default_is_behind_a_reference() {
    let mock = Mock::start(Wire::Rest).await;
    let find = "parameters: {$defs: {n: {default: 5}}, properties: {n: {$ref: '#/$defs/n'}}, required: [n]}";
    assert_eq!(codes(&folder(&mock, find, STEP)).await, [""; 0]);
}

#[tokio::test]
async fn access_shows_a_hidden_tool_only_under_the_steps_that_call_it() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = folder(&mock, "", BOTH).file("roles.yaml", ROLES);
    let access = async |format| {
        run(toolgate(&folder).args(["access", "--role", "sales", "--format", format])).await
    };
    let report = access("json").await.json();
    let [tool] = &report["access"][0]["tools"].as_array().unwrap()[..] else { panic!("{report}") };
    let step = &tool["steps"][0];
    assert_eq!([&step["returned"], &step["tool"]["name"]], [&json!(true), &json!(FIND)]);
    assert!(access("text").await.stdout.contains("in clear: $.items[*].id"));
    assert!(access("csv").await.stdout.contains("crm.list > crm.find,,field,$.items[*].id,clear"));
}

#[tokio::test]
async fn a_test_says_which_step_is_wrong_and_may_call_a_hidden_tool() {
    let mock = Mock::start(Wire::Rest).await;
    let found = "upstream: {result: {items: []}}";
    let fails = "expect: {error: not_found}";
    for (tool, case, exit, text) in [
        ("crm.list", fails.into(), 1, "no `steps.owner.upstream`"),
        ("crm.list", format!("steps: {{ownr: {{}}}}, {fails}"), 1, "no step `ownr`"),
        (
            "crm.list",
            format!("steps: {{owner: {{{found}, sent: {{q: x}}}}}}, {fails}"),
            1,
            "step `owner`: `sent` differs",
        ),
        (FIND, format!("{found}, expect: {{result: {{items: []}}}}"), 0, ""),
    ] {
        let test =
            format!("{{apiVersion: toolgate/v1, kind: Test, tool: {tool}, cases: [{{{case}}}]}}");
        let folder = folder(&mock, "", STEP).file("test.yaml", &test);
        let (code, output) = run(toolgate(&folder).arg("test")).await.outcome();
        assert!(code == exit && output.contains(text), "{output}");
    }
    assert_eq!(mock.count(CALL), 0);
}

#[tokio::test]
async fn explain_shows_each_step_s_own_stages_and_fields() {
    let mock = Mock::start(Wire::Rest).await;
    mock.queue(CALL, Reply::data(json!({"items": [{"id": 7, "pin": 1}]})));
    let folder = folder(&mock, "", STEP);
    let mut command = toolgate(&folder);
    command.args(["call", "crm.list", "--explain", "--format", "json"]).args(CALLER);
    let explain = &run(&mut command).await.json()["explain"];
    assert_eq!(explain["steps"][2]["stage"], "steps");
    assert_eq!(explain["calls"][0]["tool"], FIND);
    assert_eq!(explain["calls"][0]["explain"]["dropped"], json!(["$.items[*].pin"]));
}

#[tokio::test]
async fn a_guard_that_cannot_fail_is_refused() {
    let mock = Mock::start(Wire::Rest).await;
    let view = "{rows: {where: {owner: '${caller.user}'}}, projection: [$.id]}";
    let write = "{readOnly: false, steps: [{name: own, tool: crm.find}]}";
    for (path, expected) in [("$.items[*]", &["missing-key"][..]), ("$.item", &[])] {
        let find = format!("projection: [{{path: '{path}', view: {view}}}]");
        assert_eq!(codes(&folder(&mock, &find, write)).await, expected);
    }
    let inner = format!("{{projection: [{{path: '$.items[*]', view: {view}}}]}}");
    let find = format!("projection: [{{path: $, view: {inner}}}]");
    assert_eq!(codes(&folder(&mock, &find, write)).await, ["missing-key"]);
}
