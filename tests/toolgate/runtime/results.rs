//! What goes up is what the manifest maps, and what comes back is what it names.

use serde_json::json;
use toolgate::{Call, Engine, ErrorCode, Secret};

use super::{ensure, signed_in};
use crate::support::{CALL, Manifests, Mock, READ, Reply, Rig, WRITE, Wire, code, user};

fn text_block(text: &str) -> Reply {
    Reply::result(json!({"content": [{"type": "text", "text": text}]}))
}

#[tokio::test]
async fn a_field_that_no_path_names_is_nowhere_in_the_result() {
    let rig = Rig::new(Wire::Handshake, "", "").await;
    let data = json!({"total": 2, "idCard": "X-1"});
    let content =
        json!([{"type": "text", "text": data.to_string()}, {"type": "text", "text": "X-1"}]);
    let result = json!({"content": content, "structuredContent": data, "_meta": {"idCard": "X-1"}});
    rig.mock.queue(CALL, Reply::result(result));
    assert_eq!(rig.read().await.unwrap(), json!({"total": 2}));
}

#[tokio::test]
async fn long_numbers_keep_their_digits_both_ways() {
    let tools = "parameters: {properties: {id: {type: integer}}}\nprojection: [$.id]";
    for wire in Wire::ALL {
        let rig = Rig::new(wire, "", tools).await;
        for digits in ["1234567890123456789", "-123456789012345678901234567890"] {
            let json = format!(r#"{{"id":{digits}}}"#);
            rig.mock.queue(CALL, Reply::data(&json));
            let result = rig.engine.call(&user("li"), Call::new(WRITE, &json)).await.unwrap();
            assert_eq!(result.as_str(), json);
            assert!(rig.mock.last(CALL).text.contains(&json), "{wire:?}");
        }
        rig.engine.shutdown().await;
    }
}

#[tokio::test]
async fn json_inside_a_string_is_decoded_once() {
    let rig = Rig::new(Wire::Stateless, "", "").await;
    let once = r#"{"total":1,"idCard":"X-1"}"#;
    let twice = json!(once).to_string();
    for reply in [text_block(once), text_block(&twice), Reply::data(json!({"result": once}))] {
        rig.mock.queue(CALL, reply);
        assert_eq!(rig.read().await.unwrap(), json!({"total": 1}));
    }
    for reply in [text_block(&json!(twice).to_string()), text_block("There is 1: X-1")] {
        rig.mock.queue(CALL, reply);
        let error = rig.read().await.unwrap_err();
        assert!(error.code() == ErrorCode::UnexpectedResult && !error.message().contains("X-1"));
    }
}

#[tokio::test]
async fn an_error_sent_with_status_200_counts_as_the_manifest_says() {
    let rules = "result:
      success: {path: $.code, equals: 0}
      unauthorized: {path: $.code, equals: 401}
      denied: {path: $.code, equals: 403}";
    let coded = |code: u32| Reply::data(json!({"code": code, "msg": "expired"}));
    for wire in [Wire::Handshake, Wire::Rest] {
        for (upstream, tools) in [(rules, ""), ("", rules)] {
            let rig = Rig::new(wire, &ensure(upstream), tools).await;
            rig.mock
                .queue(CALL, coded(401))
                .queue(CALL, Reply::data(json!({"code": 0, "total": 3})));
            assert_eq!((rig.read().await.unwrap(), rig.mock.mints()), (json!({"total": 3}), 2));

            for (said, expected) in
                [(403, ErrorCode::UpstreamDenied), (500, ErrorCode::UpstreamError)]
            {
                rig.mock.queue(CALL, coded(said));
                assert_eq!(code(rig.read().await), expected);
            }
            assert_eq!((rig.mock.count(CALL), rig.mock.mints()), (4, 2));
            rig.mock.always(CALL, coded(401));
            assert_eq!(code(rig.read().await), ErrorCode::UpstreamAuthFailed);
        }
        let undeclared = Rig::new(wire, "", "").await;
        undeclared.mock.queue(CALL, coded(401));
        assert_eq!(code(undeclared.read().await), ErrorCode::UnexpectedResult);
    }
}

#[tokio::test]
async fn arguments_go_where_the_target_says_and_trusted_values_win() {
    let tools = "
parameters: {properties: {page: {type: integer, default: 1}}}
target:
  arguments:
    query: ${args.q}
    tenantId: ${caller.tenant}";
    let rig = Rig::new(Wire::Stateless, "", tools).await;
    for (given, sent) in [
        (
            r#"{"q": "${caller.user}"}"#,
            json!({"query": "${caller.user}", "page": 1, "tenantId": "acme"}),
        ),
        (r#"{"page": "2"}"#, json!({"page": 2, "tenantId": "acme"})),
    ] {
        rig.call(&user("li"), Call::new("crm_list", given)).await.unwrap();
        assert_eq!(rig.mock.last(CALL).body["params"]["arguments"], sent);
    }
    let claimed = rig.call(&user("li"), Call::new(READ, r#"{"tenantId": "other"}"#)).await;
    assert_eq!((code(claimed), rig.mock.count(CALL)), (ErrorCode::InvalidArguments, 2));
}

#[tokio::test]
async fn a_schemas_dialect_is_honoured_and_a_dangling_ref_is_refused_at_load() {
    let draft_7 = "
parameters:
  $schema: http://json-schema.org/draft-07/schema#
  properties: {pair: {type: array, items: [{type: string}, {type: boolean}], additionalItems: false}}";
    let rig = Rig::new(Wire::Stateless, "", draft_7).await;
    rig.call(&user("li"), Call::new(READ, r#"{"pair": ["a", true]}"#)).await.unwrap();
    let too_long = rig.call(&user("li"), Call::new(READ, r#"{"pair": ["a", true, 1]}"#)).await;
    assert_eq!(code(too_long), ErrorCode::InvalidArguments);

    let schemas = Mock::start(Wire::Rest).await;
    for target in ["#/$defs/missing".into(), schemas.url()] {
        let tools = format!("parameters: {{properties: {{id: {{$ref: '{target}'}}}}}}");
        let folder = Manifests::crm(&schemas, "", &tools);
        let error = Engine::builder(folder.as_ref()).build().await.unwrap_err();
        assert_eq!(error.diagnostics()[0].code(), "invalid-schema", "{error}");
    }
    assert!(schemas.requests().is_empty());
}

#[tokio::test]
async fn an_upstreams_error_text_is_withheld_or_else_shown_cleared_and_short() {
    let said = format!(
        "no such store for 13800000001 with minted-1, sample-key or login-1 at http://crm.test/x{}",
        " and more".repeat(500)
    );
    let is_error = json!({"isError": true, "content": [{"type": "text", "text": said}]});
    let cases = [
        (Wire::Handshake, Reply::result(is_error)),
        (Wire::Sse, Reply::rpc_error(-32603, &said)),
        (Wire::Stateless, Reply::rpc_error(-32602, &said).with_status(400)),
        (Wire::Rest, Reply::raw([said.clone()]).with_status(422)),
    ];
    let caller =
        user("li").with_profile("mobile", "13800000001").with_login_token(Secret::new("login-1"));
    for (wire, reply) in cases {
        for (tools, is_shown) in [("", false), ("result: {errors: show}", true)] {
            let rig =
                Rig::new(wire, &signed_in(wire, "headers:\n  X-Api-Key: ${secret:CRM_KEY}"), tools)
                    .await;
            rig.mock.queue(CALL, reply.clone());
            let error = rig.read_as(&caller).await.unwrap_err();
            assert_eq!(error.code(), ErrorCode::UpstreamError);
            assert_eq!(error.message().contains("no such store"), is_shown, "{wire:?}: {error}");
            for hidden in ["13800000001", "minted-1", "sample-key", "login-1", "crm.test"] {
                assert!(!format!("{error:?}").contains(hidden), "{wire:?}: {error:?}");
            }
            assert!(error.message().len() < 1000);
            assert!(!rig.audited()[0].error.as_ref().unwrap().contains("no such store"));
        }
    }
}

#[tokio::test]
async fn the_key_that_mints_tokens_is_cleared_from_a_shown_error_too() {
    let upstream = ensure("auth:\n  headers:\n    X-Open-Key: ${secret:CRM_KEY}");
    let rig = Rig::new(Wire::Rest, &upstream, "result: {errors: show}").await;
    rig.mock.queue(CALL, Reply::raw(["the app sample-key may not list"]).with_status(400));
    assert!(rig.read().await.unwrap_err().message().ends_with("the app *** may not list"));
}
