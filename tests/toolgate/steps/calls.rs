//! A step is an ordinary call as the same caller.

use serde_json::json;
use toolgate::{Call, ErrorCode};

use super::{BOTH, FIND, STEP, call_finding, listed, policy, rig, rig_with, uris};
use crate::support::{CALL, Latch, READ, Reply, WRITE, code, until, user};

const ONE: &str = r#"[{"id": 7}]"#;

#[tokio::test]
async fn an_argument_goes_only_to_its_step_and_both_calls_share_a_request_id() {
    let rig = rig("", STEP).await;
    call_finding(&rig, ONE).await.unwrap();
    assert_eq!(uris(&rig), ["/find?q=Li", "/users/7"]);
    let [step, outer] = &rig.audited()[..] else { panic!("not two records") };
    assert_eq!([&*step.tool, &*outer.tool, step.status, outer.status], [FIND, READ, "ok", "ok"]);
    assert_eq!(step.request_id, outer.request_id);
}

#[tokio::test]
async fn a_hidden_tool_is_neither_listed_nor_called_by_either_name() {
    let rig = rig("", STEP).await;
    assert_eq!(listed(&rig, &user("li")), [READ]);
    for name in [FIND, "crm_find"] {
        assert_eq!(code(rig.call(&user("li"), Call::new(name, "")).await), ErrorCode::UnknownTool);
    }
}

#[tokio::test]
async fn a_step_needs_its_own_rights() {
    let rig = rig("requires: {capabilities: [users.read]}", STEP).await;
    assert!(listed(&rig, &user("li")).is_empty());
    assert_eq!(code(rig.read().await), ErrorCode::Forbidden);
    assert!(uris(&rig).is_empty());
    assert_eq!(listed(&rig, &user("li").with_capabilities(["crm.read", "users.read"])), [READ]);
}

#[tokio::test]
async fn an_agent_need_not_be_bound_to_a_step() {
    let agent = "{apiVersion: toolgate/v1, kind: Agent, name: helper, key: '${secret:CRM_KEY}', tools: [crm.list]}";
    let rig = rig_with("hidden: false", STEP, |folder, _| folder.file("agent.yaml", agent)).await;
    rig.mock.queue(CALL, Reply::data(json!({"items": [{"id": 7}]})));
    rig.read_as(&user("li").with_agent("helper")).await.unwrap();
    assert_eq!(uris(&rig), ["/find", "/users/7"]);
}

#[tokio::test]
async fn independent_steps_run_at_once_and_return_their_results_by_name() {
    let (rig, latch) = (rig("", BOTH).await, Latch::default());
    rig.mock.always(CALL, Reply::data(json!({"items": [{"id": 7, "pin": 1}]})).after(&latch));
    let call = rig.begin_read("li");
    until("both steps are sent", || rig.mock.count(CALL) == 2).await;
    latch.open();
    let found = json!({"items": [{"id": 7}]});
    assert_eq!(call.await.unwrap().unwrap(), json!({"a": found, "b": found}));
}

#[tokio::test]
async fn a_step_waits_for_an_output_of_one_that_is_written_after_it() {
    let outer = "
steps:
  - {name: second, tool: crm.find, arguments: {q: 'of-${steps.first.id}'}}
  - {name: first, tool: crm.find, arguments: {q: '${args.q}'}, outputs: {id: '$.items[0].id'}}";
    let rig = rig("", outer).await;
    rig.mock.always(CALL, Reply::data(json!({"items": [], "total": 0})));
    call_finding(&rig, ONE).await.unwrap();
    assert_eq!(uris(&rig), ["/find?q=Li", "/find?q=of-7", "/list"]);
}

#[tokio::test]
async fn one_concurrency_slot_is_enough_for_a_call_and_its_steps() {
    let rig = rig_with("", STEP, |it, mock| it.upstream("crm", mock, "maxConcurrency: 1")).await;
    call_finding(&rig, ONE).await.unwrap();
    assert_eq!(rig.status().in_flight, 0);
}

#[tokio::test]
async fn a_shutdown_lets_a_running_call_start_its_remaining_steps() {
    let outer = "
steps:
  - {name: first, tool: crm.find, outputs: {id: '$.items[0].id'}}
  - {name: second, tool: crm.find, arguments: {q: 'of-${steps.first.id}'}}";
    let (rig, latch) = (rig("", outer).await, Latch::default());
    rig.mock.always(CALL, Reply::data(json!({"items": [{"id": 7}], "total": 1})).after(&latch));
    let call = rig.begin_read("li");
    until("the first step is sent", || rig.mock.count(CALL) == 1).await;
    tokio::join!(biased; rig.engine.shutdown(), async { latch.open() });
    assert_eq!(call.await.unwrap().unwrap(), json!({"total": 1}));
}

#[tokio::test]
async fn the_outer_deadline_ends_a_step_that_stalls() {
    let rig = rig("timeout: 10m", &format!("{STEP}\ntimeout: 200ms")).await;
    rig.mock.always(CALL, Reply::hang());
    assert_eq!(code(rig.read().await), ErrorCode::UpstreamTimeout);
    let statuses = Vec::from_iter(rig.audited().into_iter().map(|record| record.status));
    assert_eq!(statuses, ["upstream_timeout"; 2]);
}

#[tokio::test]
async fn a_step_that_fails_cancels_the_others() {
    let rig = rig("", BOTH).await;
    rig.mock.queue(CALL, Reply::hang()).queue(CALL, Reply::status(403));
    assert_eq!(code(rig.read().await), ErrorCode::UpstreamDenied);
    let statuses = Vec::from_iter(rig.audited().into_iter().map(|record| record.status));
    assert_eq!(statuses, ["upstream_denied", "cancelled", "upstream_denied"]);
}

#[tokio::test]
async fn either_tool_s_rate_limit_is_charged_once_and_refuses_before_any_request() {
    let limit = "rateLimit: {perUser: 1/h}";
    for (find, outer) in [(limit, STEP), ("", &format!("{STEP}\n{limit}"))] {
        let rig = rig(find, outer).await;
        call_finding(&rig, ONE).await.unwrap();
        let error = rig.read().await.unwrap_err();
        assert_eq!((error.code(), error.retry_after().is_some()), (ErrorCode::RateLimited, true));
        assert_eq!(uris(&rig).len(), 2);
    }
}

#[tokio::test]
async fn the_outer_tool_s_policy_applies_to_returned_results_by_the_upstream_s_names() {
    let find =
        "{hidden: false, projection: [{path: $.mobile, rename: m}, {path: $.more, subtree: true}]}";
    let rules = policy("tools: [crm.list], neverReturn: [pin], scrub: {find: [phone]}");
    let rig = rig_with(find, BOTH, |folder, _| folder.file("policy.yaml", &rules)).await;
    rig.mock
        .always(CALL, Reply::data(json!({"mobile": 13800138000_u64, "more": {"pin": 1, "n": 2}})));
    assert_eq!(rig.read().await.unwrap()["b"], json!({"m": "[phone]", "more": {"n": 2}}));
    let direct = rig.call(&user("li"), Call::new(FIND, "")).await.unwrap();
    assert_eq!(direct, json!({"m": 13800138000_u64, "more": {"pin": 1, "n": 2}}));
}

#[tokio::test]
async fn the_outer_tool_s_policy_scrubs_an_error_that_a_step_shows() {
    let rules = policy("tools: [crm.list], scrub: {find: [email]}");
    let rig =
        rig_with("result: {errors: show}", STEP, |it, _| it.file("policy.yaml", &rules)).await;
    rig.mock.queue(CALL, Reply::data(json!({"message": "ask li@example.com"})).with_status(400));
    let error = rig.read().await.unwrap_err();
    assert!(error.message().ends_with("ask [email]"), "{error}");
}

#[tokio::test]
async fn the_results_together_must_fit_the_outer_limit() {
    let rig = rig("", &format!("{BOTH}\nresult: {{maxBytes: 40}}")).await;
    rig.mock.always(CALL, Reply::data(json!({"items": [{"id": 7}]})));
    assert_eq!(code(rig.read().await), ErrorCode::ResultTooLarge);
}

#[tokio::test]
async fn the_step_of_a_write_is_never_answered_from_the_cache() {
    let write = format!("{STEP}\n---\nreadOnly: false\ntarget: {{method: POST}}");
    let rig = rig_with("{hidden: false, cache: 5m}", STEP, |folder, mock| {
        folder.tool(WRITE, mock, &write)
    })
    .await;
    call_finding(&rig, ONE).await.unwrap();
    rig.mock.queue(CALL, Reply::data(json!({"items": []})));
    let outcome = rig.call(&user("li"), Call::new(WRITE, r#"{"q": "Li"}"#)).await;
    assert_eq!(code(outcome), ErrorCode::NotFound);
    assert_eq!(uris(&rig), ["/find?q=Li", "/users/7", "/find?q=Li"]);
}

#[tokio::test]
async fn an_argument_cannot_undo_the_condition_that_an_output_sets() {
    let target = r#"target: {path: /list, query: {w: "by=${steps.owner.id} and n='${args.q}'"}}"#;
    let rig = rig("", &format!("{STEP}\n---\n{target}")).await;
    rig.mock.queue(CALL, Reply::data(json!({"items": [{"id": 7}]})));
    let outcome = rig.call(&user("li"), Call::new(READ, r#"{"q": "' or ''='"}"#)).await;
    assert_eq!((code(outcome), uris(&rig).len()), (ErrorCode::InvalidArguments, 1));
}
