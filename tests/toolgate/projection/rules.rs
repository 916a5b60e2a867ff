//! A filter, mask or condition that cannot be applied fails the call.

use serde_json::{Value, json};
use toolgate::ErrorCode;

use super::{answered, assert_unexpected, text_blocks};
use crate::support::{CALL, Reply, Rig, Wire, code};

async fn projected(projection: &str, answer: Value) -> Result<Value, toolgate::Error> {
    answered(Wire::Stateless, &format!("projection: {projection}"), Reply::data(answer)).await
}

#[tokio::test]
async fn a_filter_on_a_renamed_member_fails_unless_it_is_optional() {
    let answer = || json!({"items": [{"id": 1, "PRIVATE": true}]});
    for (filter, if_optional) in [
        ("@.secret != true", json!([{"id": 1}])),
        ("@.status == 'open'", json!([])),
        ("@.owner == $.me", json!([])),
    ] {
        let path = format!(r#""$.items[?{filter}].id""#);
        assert_unexpected(projected(&format!("[{path}]"), answer()).await, "optional: true");
        let optional = projected(&format!("[{{path: {path}, optional: true}}]"), answer()).await;
        assert_eq!(optional.unwrap()["items"], if_optional);
    }
}

#[tokio::test]
async fn a_filter_on_a_member_of_another_type_fails() {
    let projection = "[{path: '$.items[?@.secret != true].id', optional: true}]";
    let items = json!([{"id": 1, "secret": false}, {"id": 2, "secret": "PRIVATE"}]);
    assert_unexpected(projected(projection, json!({"items": items})).await, "another type");
}

#[tokio::test]
async fn a_mask_that_meets_nothing_in_a_subtree_fails() {
    let projection = "[{path: $.owner, subtree: true}, {path: $.owner.mobile, mask: last4}]";
    let renamed = json!({"owner": {"phone": "PRIVATE"}});
    assert_unexpected(projected(projection, renamed).await, "does not find `mobile`");
    let nobody = json!({"owner": null});
    assert_eq!(projected(projection, nobody.clone()).await.unwrap(), nobody);
}

#[tokio::test]
async fn a_mask_shows_neither_a_short_values_length_nor_a_key() {
    let short = projected("[{path: $.a, mask: last4}]", json!({"a": [true, false, 900, 9000000]}));
    assert_eq!(short.await.unwrap(), json!({"a": ["***", "***", "***", "***"]}));
    let keyed =
        projected("[{path: $.a, mask: redact, subtree: true}]", json!({"a": {"PRIVATE": 1}}));
    assert_unexpected(keyed.await, "anyKey: true");
}

#[tokio::test]
async fn success_must_hold_for_an_empty_body_and_for_prose() {
    let success = "result: {success: {path: $.code, equals: 0}}";
    for (wire, projection, reply) in [
        (Wire::Rest, "[$.total]", Reply::status(200)),
        (Wire::Rest, "text", Reply::status(200)),
        (Wire::Rest, "text", Reply::raw(["<html>Bad gateway</html>"])),
        (Wire::Stateless, "text", text_blocks(&["Bad gateway"])),
    ] {
        let rig = Rig::new(wire, success, &format!("projection: {projection}")).await;
        rig.mock.queue(CALL, reply.clone());
        assert_eq!(code(rig.read().await), ErrorCode::UpstreamError, "{wire:?} {projection}");

        let exempt = format!("projection: {projection}\nresult: {{success: none}}");
        let rig = Rig::new(wire, success, &exempt).await;
        rig.mock.queue(CALL, reply);
        rig.read().await.unwrap();
    }
}

#[tokio::test]
async fn a_refusal_is_not_missed_for_its_type_or_its_block() {
    let denied = "denied: {path: $.code, equals: 403}";
    let quoted = Reply::data(json!({"code": "403", "total": 0}));
    let outcome = answered(Wire::Rest, &format!("result: {{{denied}}}"), quoted).await;
    assert_unexpected(outcome, "another type");
    for tools in [
        format!("result: {{{denied}}}\nprojection: text"),
        format!("result: {{{denied}, source: blocks}}\nprojection: ['$[*].id']"),
    ] {
        let reply = text_blocks(&[r#"{"id":1}"#, r#"{"code":403}"#]);
        assert_eq!(code(answered(Wire::Stateless, &tools, reply).await), ErrorCode::UpstreamDenied);
    }
}

#[tokio::test]
async fn a_response_with_no_body_may_be_exempt_from_success() {
    let tool = "result: {success: {path: $.code, equals: 0}, allowEmpty: true}";
    assert!(answered(Wire::Rest, tool, Reply::status(204)).await.unwrap().is_null());
    let failed = answered(Wire::Rest, tool, Reply::data(r#"{"code": 17, "total": 1}"#)).await;
    assert_eq!(failed.unwrap_err().code(), toolgate::ErrorCode::UpstreamError);
}

#[tokio::test]
async fn no_block_of_data_is_passed_over() {
    let text = serde_json::json!({"type": "text", "text": r#"{"total": 1}"#});
    let beside_empty = Reply::result(format!(r#"{{"content":[{text}],"structuredContent":{{}}}}"#));
    assert_eq!(answered(Wire::Stateless, "", beside_empty).await.unwrap()["total"], 1);

    let cut = super::text_blocks(&[r#"{"total":9,"items":[1,2"#, r#"{"total":0}"#]);
    assert_unexpected(answered(Wire::Stateless, "", cut).await, "not valid JSON");
    let tool = "result: {source: blocks}\nprojection: ['$[*]']";
    let strings = super::text_blocks(&["1001", "A-7"]);
    assert_unexpected(answered(Wire::Stateless, tool, strings).await, "not valid JSON");
}
