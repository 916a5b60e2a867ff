//! A filter reaches the upstream whole, or the call fails.

use serde_json::{Value, json};
use toolgate::{Call, ErrorCode};

use crate::support::{CALL, READ, Rig, WRITE, Wire, code, user, user_of};

/// The `where` that a call sends, or `None` if the call is refused.
async fn sent(text: &str, arguments: Value) -> Option<Value> {
    let parameters = json!({"properties": {"q": {"type": "string"}, "n": {"type": "integer"}}});
    let tool = json!({"parameters": parameters, "target": {"query": {"where": text}}});
    let rig = Rig::new(Wire::Rest, "", &tool.to_string()).await;
    if let Err(error) = rig.call(&user("li"), Call::new(READ, &arguments.to_string())).await {
        assert_eq!((error.code(), rig.mock.count(CALL)), (ErrorCode::InvalidArguments, 0));
        return None;
    }
    let query = rig.mock.last(CALL).uri.query().unwrap_or_default().to_owned();
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    Some(pairs.find(|(name, _)| name == "where").map(|(_, value)| value).into())
}

#[tokio::test]
async fn an_absent_argument_does_not_take_a_fixed_condition_with_it() {
    for text in [
        "is:public ${args.q}",
        "${args.q} -label:secret",
        "project = PUB AND text ~ '${args.q}'",
        "(deleted eq false) and contains(name,'${args.q}')",
        "active=true^nameLIKE${args.q}",
        r#"{"status": "open", "name": "${args.q}"}"#,
        "project in (PUB, DOC) AND text ~ '${args.q}'",
        "deleted_at IS NULL AND name = '${args.q}'",
        "'root' in parents and name contains '${args.q}'",
        "Owner/Dept eq 'HR' and startswith(name,'${args.q}')",
        "is:public+${args.q}",
        "created:>2024-01-01 ${args.q}",
        "path:/docs ${args.q}",
        "+status:(open OR new) ${args.q}",
        "(&(objectClass=person)(cn=${args.q}))",
        "stateIN1,2^nameLIKE${args.q}",
        "状态='公开' and name='${args.q}'",
    ] {
        assert_eq!(sent(text, json!({})).await, None, "{text}");
    }
    for text in [
        "*${args.q}*",
        "name:${args.q}",
        "name eq '${args.q}'",
        "substringof('${args.q}',name) eq true",
        "name = '${args.q}' and age > ${args.n}",
        "Thanks and regards, ${args.q} https://example.com",
        "Reason: see ${args.q}",
        "${args.q}T00:00:00Z",
        "${args.q} 23:59:59",
        "https://example.com/${args.q}",
        "${args.q}..${args.n}",
    ] {
        assert_eq!(sent(text, json!({})).await, Some(Value::Null), "{text}");
    }
}

#[tokio::test]
async fn an_absent_argument_does_not_take_another_with_it() {
    let text = "id=${args.n} and version=${args.q}";
    assert_eq!(sent(text, json!({"n": 7})).await, None);
    assert_eq!(sent(text, json!({"n": 7, "q": "a"})).await, Some(json!("id=7 and version=a")));
}

#[tokio::test]
async fn an_argument_cannot_end_its_quotes_beside_a_fixed_condition() {
    let text = "project=PUB AND text~'${args.q}'";
    for q in ["x' OR project!='", "x\\"] {
        assert_eq!(sent(text, json!({"q": q})).await, None, "{q}");
    }
    let after_apostrophe = r#"team != "Bob's" AND text ~ '${args.q}'"#;
    assert_eq!(sent(after_apostrophe, json!({"q": "x' OR a ~ 'y"})).await, None);
    let doubled = sent(text, json!({"q": "O''Neil"})).await;
    assert_eq!(doubled, Some(json!("project=PUB AND text~'O''Neil'")));
    let other_quote = sent(text, json!({"q": "a \"b\""})).await;
    assert_eq!(other_quote, Some(json!("project=PUB AND text~'a \"b\"'")));
    for (text, expected) in [
        ("'${args.q}'", "'O'Neil'"),
        ("t='a' ${args.q}", "t='a' O'Neil"),
        ("It's t=a, ${args.q}'s", "It's t=a, O'Neil's"),
    ] {
        assert_eq!(sent(text, json!({"q": "O'Neil"})).await, Some(json!(expected)));
    }
}

#[tokio::test]
async fn a_write_is_not_sent_without_a_required_list() {
    let form = "headers: {Content-Type: application/x-www-form-urlencoded}";
    for (target, is_refused) in [
        ("query: {ids: '${args.ids}'}", true),
        ("method: GET", true),
        (form, true),
        ("method: POST", false),
    ] {
        let parameters = "parameters: {properties: {ids: {type: array}}, required: [ids]}";
        let rig = Rig::new(Wire::Rest, "", &format!("{parameters}\ntarget: {{{target}}}")).await;
        for (ids, is_empty) in [(json!([]), true), (json!([null]), true), (json!([7]), false)] {
            let outcome =
                rig.call(&user("li"), Call::new(WRITE, &json!({"ids": ids}).to_string())).await;
            let expected = (is_refused && is_empty).then_some(ErrorCode::InvalidArguments);
            assert_eq!(outcome.err().map(|it| it.code()), expected, "{target} {ids}");
        }
        assert_eq!(rig.mock.count(CALL), if is_refused { 1 } else { 3 });
    }
}

#[tokio::test]
async fn a_tenant_is_not_sent_in_a_header_that_would_trim_it_into_another() {
    let rig = Rig::new(Wire::Rest, "headers: {X-Tenant: '${caller.tenant}'}", "").await;
    assert_eq!(code(rig.read_as(&user_of(" south", "li")).await), ErrorCode::Forbidden);
    rig.read_as(&user_of("south east", "li")).await.unwrap();
    assert_eq!(rig.mock.last(CALL).header("x-tenant"), Some("south east"));
}

#[tokio::test]
async fn a_trusted_value_cannot_end_its_own_quotes() {
    for (text, is_comparison) in [
        ("owner eq '@' or delegate eq '@'", true),
        ("owner = N'@'", true),
        ("'@' in owners", true),
        ("owner contains '@'", true),
        ("startswith(owner,'@')", true),
        ("Opened by '@' in the help desk", false),
        ("Note: this is for '@'", false),
    ] {
        let target = format!("target: {{query: {{f: \"{text}\"}}}}").replace('@', "${caller.user}");
        let rig = Rig::new(Wire::Rest, "", &target).await;
        let refusal = rig.read_as(&user("x' or owner ne 'x")).await.err().map(|it| it.code());
        assert_eq!(refusal, is_comparison.then_some(ErrorCode::Forbidden), "{text}");
        rig.read_as(&user(r"CORP\nancy")).await.unwrap();
    }
}

#[tokio::test]
async fn an_absent_item_moves_no_cell_and_no_trusted_value() {
    for (list, expected) in [
        ("[['a', '${args.q}', 50]]", None),
        ("['${args.q}', '${caller.user}']", None),
        ("['${args.q}', ['${caller.user}']]", None),
        ("[['a', '${args.q}']]", Some(json!([["a"]]))),
        ("['${caller.user}', '${args.q}', 'tag']", Some(json!(["li", "tag"]))),
    ] {
        let rig =
            Rig::new(Wire::Rest, "", &format!("target: {{method: POST, body: {{v: {list}}}}}"))
                .await;
        let sent = rig.read().await.map(|_| rig.mock.last(CALL).body["v"].take());
        assert_eq!(
            sent.map_err(|it| it.code()),
            expected.ok_or(ErrorCode::InvalidArguments),
            "{list}"
        );
    }
}

#[tokio::test]
async fn an_optional_empty_list_does_not_stop_a_write() {
    let tool = "
parameters: {properties: {doc: {type: object, additionalProperties: true}, cc: {type: array}}, required: [doc]}
target: {query: {notify: '${args.cc}'}}";
    let rig = Rig::new(Wire::Rest, "", tool).await;
    rig.call(&user("li"), Call::new(WRITE, r#"{"doc": {"tags": []}, "cc": []}"#)).await.unwrap();
    assert_eq!(rig.mock.last(CALL).body, json!({"doc": {"tags": []}}));
}

#[tokio::test]
async fn a_required_empty_list_stops_a_write_at_any_depth_of_a_form() {
    for body in ["'${args.f}'", "{filter: {ids: '${args.f.ids}'}}"] {
        let tool = format!("
parameters: {{properties: {{q: null, f: {{type: object, properties: {{ids: {{type: array}}}}}}}}, required: [f]}}
target: {{method: POST, headers: {{Content-Type: application/x-www-form-urlencoded}}, body: {body}}}");
        let rig = Rig::new(Wire::Rest, "", &tool).await;
        let outcome = rig.call(&user("li"), Call::new(WRITE, r#"{"f": {"ids": []}}"#)).await;
        assert_eq!(code(outcome), ErrorCode::InvalidArguments, "{body}");
        rig.call(&user("li"), Call::new(WRITE, r#"{"f": {"ids": [1]}}"#)).await.unwrap();
    }
}

#[tokio::test]
async fn a_required_null_stops_a_write_that_would_leave_it_out() {
    let form = "headers: {Content-Type: application/x-www-form-urlencoded}";
    for (target, is_sent) in [
        ("method: POST, query: {of: '${args.owner}'}", false),
        ("method: POST, query: {filter: 'owner:${args.owner}'}", false),
        ("method: GET", false),
        (&format!("method: POST, {form}"), false),
        (&format!("method: POST, {form}, body: {{of: '${{args.owner}}'}}"), false),
        ("method: POST", true),
    ] {
        let tool = format!(
            "
parameters: {{properties: {{q: null, owner: {{type: [integer, 'null']}}}}, required: [owner]}}
target: {{{target}}}"
        );
        let rig = Rig::new(Wire::Rest, "", &tool).await;
        let outcome = rig.call(&user("li"), Call::new(WRITE, r#"{"owner": null}"#)).await;
        if is_sent {
            outcome.unwrap();
            assert_eq!(rig.mock.last(CALL).body, json!({"owner": null}));
        } else {
            assert_eq!(code(outcome), ErrorCode::InvalidArguments, "{target}");
        }
        rig.call(&user("li"), Call::new(WRITE, r#"{"owner": 7}"#)).await.unwrap();
    }
}
