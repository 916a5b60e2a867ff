//! A REST request is encoded so that an argument stays data, and its body is the result.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use toolgate::{Call, ErrorCode};

use super::ensure;
use crate::support::{CALL, Manifests, Mock, READ, Reply, Rig, WRITE, Wire, code, user};

async fn send(rig: &Rig, tool: &str, arguments: Value) -> Result<Value, toolgate::Error> {
    rig.call(&user("li"), Call::new(tool, &arguments.to_string())).await
}

#[tokio::test]
async fn a_path_argument_is_one_encoded_segment() {
    let tools = "parameters: {required: [q]}\ntarget:\n  path: /customers/${args.q}/notes";
    let rig = Rig::new(Wire::Rest, "", tools).await;
    for (given, segment) in [
        ("../../admin", "..%2F..%2Fadmin"),
        ("a?x=1#y", "a%3Fx%3D1%23y"),
        ("a/b\\c", "a%2Fb%5Cc"),
        ("%2e%2e", "%252e%252e"),
        ("..;", "..%3B"),
        (".\t.", ".%09."),
        ("李 雷", "%E6%9D%8E%20%E9%9B%B7"),
    ] {
        send(&rig, READ, json!({"q": given})).await.unwrap();
        assert_eq!(rig.mock.last(CALL).uri.to_string(), format!("/api/customers/{segment}/notes"));
    }
    for given in ["", ".", ".."] {
        assert_eq!(code(send(&rig, READ, json!({"q": given})).await), ErrorCode::InvalidArguments);
    }
    assert_eq!(rig.mock.count(CALL), 7);
}

#[tokio::test]
async fn other_arguments_go_to_the_query_of_a_get_and_the_body_of_a_post() {
    let tools = "
parameters: {properties: {ids: {type: array, items: {type: integer}}, open: {type: boolean}}}
target:
  query:
    tenant: ${caller.tenant}";
    let rig = Rig::new(Wire::Rest, "", tools).await;
    let arguments = json!({"q": "a&tenant=b +李", "ids": [1, 2], "open": true});

    send(&rig, READ, arguments.clone()).await.unwrap();
    let get = rig.mock.last(CALL);
    let pairs = url::form_urlencoded::parse(get.uri.query().unwrap().as_bytes());
    let mut pairs: Vec<_> = pairs.map(|(name, value)| format!("{name}: {value}")).collect();
    pairs.sort();
    assert_eq!(pairs, ["ids: 1", "ids: 2", "open: true", "q: a&tenant=b +李", "tenant: acme"]);
    assert_eq!((get.method.as_str(), get.text.as_str()), ("GET", ""));

    send(&rig, WRITE, arguments.clone()).await.unwrap();
    let post = rig.mock.last(CALL);
    assert_eq!((post.method.as_str(), post.uri.query()), ("POST", Some("tenant=acme")));
    assert_eq!((post.header("content-type"), &post.body), (Some("application/json"), &arguments));
}

#[tokio::test]
async fn the_base_url_keeps_its_path_and_query() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = Manifests::crm(&mock, &format!("url: {}/v2/?version=7", mock.url()), "");
    let rig = Rig::over(folder, mock, |builder| builder).await;
    send(&rig, READ, json!({"q": "a"})).await.unwrap();
    assert_eq!(rig.mock.last(CALL).uri, "/api/v2/list?version=7&q=a");
}

#[tokio::test]
async fn an_argument_in_a_header_cannot_begin_another() {
    let rig = Rig::new(Wire::Rest, &ensure(""), "target:\n  headers:\n    X-Note: ${args.q}").await;
    send(&rig, READ, json!({"q": "北 1"})).await.unwrap();
    assert_eq!(rig.mock.last(CALL).header("x-note"), Some("北 1"));
    send(&rig, READ, json!({})).await.unwrap();
    assert_eq!(rig.mock.last(CALL).header("x-note"), None);

    let broken = send(&rig, READ, json!({"q": "a\r\nX-Tenant: other"})).await;
    assert_eq!((code(broken), rig.mock.count(CALL)), (ErrorCode::InvalidArguments, 2));
}

#[tokio::test]
async fn any_success_is_a_result_and_no_body_is_null() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    for (reply, expected) in [
        (Reply::data(r#"{"total": 2}"#).with_status(201), json!({"total": 2})),
        (Reply::data("\u{feff}{\"total\": 2}\r\n"), json!({"total": 2})),
        (Reply::status(204), Value::Null),
        (Reply::status(202), Value::Null),
    ] {
        rig.mock.queue(CALL, reply);
        assert_eq!(rig.write().await.unwrap(), expected);
    }
    for body in [&b"<html>Sign in</html>"[..], b"{\"total\": 2", b"{\"total\": \"\xb1\xb1\"}"] {
        rig.mock.queue(CALL, Reply::raw([body]));
        assert_eq!(code(rig.read().await), ErrorCode::UnexpectedResult);
    }
}

#[tokio::test]
async fn gzip_is_inflated_and_counts_against_the_limit_afterwards() {
    let zipped = |padding: usize| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        write!(encoder, r#"{{"total":2,"padding":"{}"}}"#, "x".repeat(padding)).unwrap();
        let bytes = encoder.finish().unwrap();
        assert!(bytes.len() < 4096);
        Reply::raw([bytes]).header("content-encoding", "gzip")
    };
    let rig = Rig::new(Wire::Rest, "maxResponseBytes: 4096", "").await;
    rig.mock.queue(CALL, zipped(4072)).queue(CALL, zipped(4073)).queue(CALL, zipped(500_000));
    assert_eq!(rig.read().await.unwrap(), json!({"total": 2}));
    for _ in 0..2 {
        assert_eq!(code(rig.read().await), ErrorCode::ResultTooLarge);
    }
}

#[tokio::test]
async fn arguments_that_make_too_long_a_url_stop_nobody_else() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    let arguments = json!({"q": "李".repeat(7400)}).to_string();
    for _ in 0..10 {
        let outcome = rig.call(&user("li"), Call::new(READ, &arguments)).await;
        assert_eq!(code(outcome), ErrorCode::RequestTooLarge);
    }
    rig.read_as(&user("wu")).await.unwrap();
}
