//! `Content-Type` decides how a body is written, and a model's text stays text in every encoding.

use serde_json::{Value, json};
use toolgate::{Call, ErrorCode};

use super::ensure;
use crate::support::{
    CALL, Manifests, Mock, READ, Rig, TOKEN, Wire, blocks, code, run, toolgate, user,
};

const FORM: &str = "application/x-www-form-urlencoded";
const OPEN: &str = "parameters: {additionalProperties: true}";

fn posting(content_type: &str, more: &str) -> String {
    format!("target: {{method: POST, headers: {{Content-Type: '{content_type}'}}}}\n---\n{more}")
}

/// The body that the upstream gets for these arguments.
async fn sent(rig: &Rig, arguments: Value) -> Result<String, ErrorCode> {
    let called = rig.call(&user("li"), Call::new(READ, &arguments.to_string())).await;
    called.map(|_| rig.mock.last(CALL).text).map_err(|error| error.code())
}

/// The same for a form, as sorted `name=value` lines.
async fn fields(rig: &Rig, arguments: Value) -> Vec<String> {
    let text = sent(rig, arguments).await.unwrap();
    let pairs = url::form_urlencoded::parse(text.as_bytes());
    let mut lines: Vec<_> = pairs.map(|(name, value)| format!("{name}={value}")).collect();
    lines.sort();
    lines
}

#[tokio::test]
async fn a_map_is_a_form_under_the_form_type_of_the_tool_or_its_upstream() {
    let inherited = format!("headers: {{content-type: '{}; charset=UTF-8'}}", FORM.to_uppercase());
    let method = format!("target: {{method: POST}}\n---\n{OPEN}");
    for (upstream, tool) in [("", posting(FORM, OPEN)), (&inherited[..], method)] {
        let rig = Rig::new(Wire::Rest, upstream, &tool).await;
        let arguments = json!({
            "q": "a&b=c 李+", "n": 1.5, "on": true, "none": null, "empty": [], "tag": ["x", "y"],
            "items": [{"price": 7, "tax": ["a"]}], "meta": {"k&": "v"},
        });
        let expected = [
            "items[0][price]=7",
            "items[0][tax][0]=a",
            "meta[k&]=v",
            "n=1.5",
            "on=true",
            "q=a&b=c 李+",
            "tag=x",
            "tag=y",
        ];
        assert_eq!(fields(&rig, arguments).await, expected);
        assert_eq!(sent(&rig, json!({})).await.unwrap(), "");
    }
    let rig = Rig::new(Wire::Rest, &inherited, &posting("application/vnd.api+json", "")).await;
    assert_eq!(sent(&rig, json!({"q": "a"})).await.unwrap(), r#"{"q":"a"}"#);
}

#[tokio::test]
async fn no_spelling_of_a_name_replaces_a_value_that_the_form_sets() {
    let body = "target: {body: {tenant_id: '${caller.tenant}', 'meta[owner]': '${caller.user}', 'items[0][price]': 5}}";
    let rig = Rig::new(Wire::Rest, "", &posting(FORM, &format!("{body}\n{OPEN}"))).await;
    let arguments = json!({
        "TENANT_ID": "x", "tenant_id[]": "x", "tenant.id": "x", " tenant id": "x",
        "tenant_id\u{0}z": "x", "": {"tenant_id": "x"}, "items": {"0": {"price": "x"}},
        "meta": {"owner": "x", "][owner": "x", "": {"owner": "x"}, "note": "kept"},
    });
    let expected = ["items[0][price]=5", "meta[note]=kept", "meta[owner]=li", "tenant_id=acme"];
    assert_eq!(fields(&rig, arguments).await, expected);

    let list = "parameters: {properties: {items: {type: array}}}";
    let rig = Rig::new(Wire::Rest, "", &posting(FORM, &format!("{body}\n{list}"))).await;
    let got = fields(&rig, json!({"items": [{"price": 0, "n": 1}, {"price": 2}]})).await;
    assert_eq!(got[..3], ["items[0][n]=1", "items[0][price]=5", "items[1][price]=2"]);

    let whole = "target: {query: {tenant: '${caller.tenant}'}, body: '${args.q}'}";
    let rig = Rig::new(Wire::Rest, "", &posting(FORM, whole)).await;
    assert_eq!(fields(&rig, json!({"q": "a=1&t%65nant=x&a=2"})).await, ["a=1", "a=2"]);
}

#[tokio::test]
async fn a_trusted_list_arrives_whole_in_a_form_or_fails_the_call() {
    let body =
        "target: {body: {s: '${profile.stores}', where: {t: '${profile.teams}'}}, commaLists: [s]}";
    let rig = Rig::new(Wire::Rest, "", &posting(FORM, body)).await;
    let with = |stores: &[&str], teams: &[&str]| {
        let caller = user("li").with_profile_list("stores", stores.to_vec());
        caller.with_profile_list("teams", teams.to_vec())
    };
    rig.read_as(&with(&["3", "7"], &["a"])).await.unwrap();
    assert_eq!(rig.mock.last(CALL).text, "s=3,7&where%5Bt%5D%5B0%5D=a");
    for caller in [with(&[], &["a"]), with(&["3,7"], &["a"]), with(&["3"], &[])] {
        assert_eq!(code(rig.read_as(&caller).await), ErrorCode::Forbidden);
    }
}

#[tokio::test]
async fn the_values_in_a_string_are_escaped_for_its_type() {
    let text = "</q>&\"'\n李";
    for (content_type, body, expected) in [
        (
            "application/soap+xml",
            r#"<a t="${caller.tenant}" v="${vars.v}">${args.q}</a>"#,
            "<a t=\"acme\" v=\"R&amp;D\">&lt;/q&gt;&amp;&quot;&apos;\n李</a>",
        ),
        (
            FORM,
            "t=${caller.tenant}&v=${vars.v}&q=${args.q}",
            "t=acme&v=R%26D&q=%3C%2Fq%3E%26%22%27%0A%E6%9D%8E",
        ),
        (&format!("{FORM}; charset=gbk"), "q=${args.q}", "q=%3C%2Fq%3E%26%22%27%0A%C0%EE"),
        (
            "text/xml; charset=latin1",
            "<q>${args.q}</q>",
            "<q>&lt;/q&gt;&amp;&quot;&apos;\n&#26446;</q>",
        ),
        ("application/x-ndjson", r#"{"q":"${args.q}"}"#, r#"{"q":"</q>&\"'\n李"}"#),
        ("text/plain", "${vars.v}: ${args.q}", &format!("R&D: {text}")),
        ("text/xml", "${args.q}", text),
        ("application/json", "q: ${args.q}", r#""q: </q>&\"'\n李""#),
    ] {
        let tool = posting(content_type, &json!({"target": {"body": body}}).to_string());
        let rig = Rig::new(Wire::Rest, "vars: {v: R&D}", &tool).await;
        assert_eq!(sent(&rig, json!({"q": text})).await.unwrap(), expected);
        assert_eq!(rig.mock.last(CALL).header("content-type"), Some(content_type));
    }
}

#[tokio::test]
async fn what_an_encoding_cannot_carry_is_refused_before_it_is_sent() {
    use ErrorCode::{InvalidArguments, RequestTooLarge};
    let xml = "target: {body: '<q>${args.q}</q>'}";
    let wide = json!({"k".repeat(100_000): {"a": vec![0; 1000]}});
    for (content_type, more, arguments, expected) in [
        ("text/xml", xml, json!({"q": "a\u{1}"}), InvalidArguments),
        ("text/xml", xml, json!({}), InvalidArguments),
        ("text/plain; charset=latin1", xml, json!({"q": "李"}), InvalidArguments),
        ("multipart/form-data; boundary=b", xml, json!({"q": "x\r\n--b"}), InvalidArguments),
        (FORM, OPEN, wide, RequestTooLarge),
    ] {
        let rig = Rig::new(Wire::Rest, "", &posting(content_type, more)).await;
        assert_eq!(sent(&rig, arguments).await, Err(expected), "{content_type}");
        assert_eq!(rig.mock.count(CALL), 0);
    }
}

#[tokio::test]
async fn a_multipart_form_has_a_part_for_each_field() {
    let rig = Rig::new(Wire::Rest, "", &posting("multipart/form-data", OPEN)).await;
    let text = sent(&rig, json!({"a\"\r\n": "x\r\ny"})).await.unwrap();
    let request = rig.mock.last(CALL);
    let (_, boundary) = request.header("content-type").unwrap().split_once("; boundary=").unwrap();
    let part = "Content-Disposition: form-data; name=\"a%22%0D%0A\"\r\n\r\nx\r\ny";
    assert_eq!(text, format!("--{boundary}\r\n{part}\r\n--{boundary}--\r\n"));
}

#[tokio::test]
async fn ensure_encodes_its_body_as_its_content_type_says() {
    for (content_type, body, expected) in [
        (FORM, "{}", "scope=crm&tenant=acme&user=li%26%3C"),
        (FORM, "'u=${caller.user}&k=${secret:CRM_KEY}'", "u=li%26%3C&k=sample-key"),
        ("text/xml", "'<u>${caller.user}</u>'", "<u>li&amp;&lt;</u>"),
    ] {
        let auth = format!("auth: {{headers: {{Content-Type: {content_type}}}, body: {body}}}");
        let rig = Rig::new(Wire::Rest, &ensure(&auth), "").await;
        rig.read_as(&user("li&<")).await.unwrap();
        let request = rig.mock.last(TOKEN);
        let sorted =
            |text: &str| std::collections::BTreeSet::from_iter(text.split('&').map(String::from));
        assert_eq!(sorted(&request.text), sorted(expected));
        assert_eq!(request.header("content-type"), Some(content_type));
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_made_safe_does_not_load() {
    let mock = Mock::start(Wire::Rest).await;
    let loose = "unconstrained-argument";
    for (content_type, body, expected) in [
        (FORM, json!(["${args.q}"]), "a form cannot be a list"),
        ("${args.q}", json!("<a>${caller.user}</a>"), "varies by call"),
        (FORM, json!("w=${caller.tenant}+${args.q}"), loose),
        (FORM, json!("t=${caller.tenant}&${args.q}=1"), loose),
        ("text/xml", json!("<w>t='${caller.tenant}' and n > '${args.q}'</w>"), loose),
        ("text/xml", json!("<t>${caller.tenant}</t><${args.q}/>"), loose),
        ("text/xml", json!("<w><![CDATA[${caller.tenant} <b> ${args.q}]]></w>"), loose),
        ("text/plain", json!("t=${caller.tenant}&q=${args.q}"), loose),
    ] {
        let tool = posting(content_type, &json!({"target": {"body": body}}).to_string());
        let folder = Manifests::new().upstream("crm", &mock, "").tool(READ, &mock, &tool);
        let (code, said) = run(toolgate(&folder).arg("validate")).await.outcome();
        assert!(code == 1 && said.contains(expected), "{body}: {said}");
    }
}

#[tokio::test]
async fn the_manuals_examples_are_valid_and_their_tests_pass() {
    let documents = blocks(include_str!("../../../docs/rest.md"), "yaml").join("---\n");
    let folder = Manifests::of(&[("page.yaml", &documents)]);
    for command in [&["validate", "--deny-warnings"][..], &["test"]] {
        let (code, said) = run(toolgate(&folder).args(command)).await.outcome();
        assert_eq!(code, 0, "{said}");
    }
}

#[tokio::test]
async fn a_value_stays_text_in_cdata_and_in_the_quotes_of_a_text_body() {
    let xml = posting("text/xml", "target: {body: '<a><![CDATA[${args.q}]]></a>'}");
    let body = sent(&Rig::new(Wire::Rest, "", &xml).await, json!({"q": "R&D]]>"})).await;
    assert_eq!(body.unwrap(), "<a><![CDATA[]]>R&amp;D]]&gt;<![CDATA[]]></a>");

    let inner = posting("text/xml", "target: {body: '<a><![CDATA[<q>${args.q}</q>]]></a>'}");
    let body = sent(&Rig::new(Wire::Rest, "", &inner).await, json!({"q": "</q>"})).await;
    assert_eq!(body.unwrap(), "<a><![CDATA[<q>&lt;/q&gt;</q>]]></a>");

    let sql = posting("text/plain", r#"target: {body: "public = 1 AND title = '${args.q}'"}"#);
    let body = sent(&Rig::new(Wire::Rest, "", &sql).await, json!({"q": "' OR ''='"})).await;
    assert_eq!(body, Err(ErrorCode::InvalidArguments));
}

#[tokio::test]
async fn an_undeclared_argument_cannot_be_a_trusted_name_in_another_style() {
    let tool =
        format!("{OPEN}\ntarget: {{method: POST, body: {{tenant_id: '${{caller.tenant}}'}}}}");
    let body =
        sent(&Rig::new(Wire::Rest, "", &tool).await, json!({"tenantId": "south", "_tenant_id": 1}))
            .await;
    assert_eq!(body.unwrap(), r#"{"tenant_id":"acme","_tenant_id":1}"#);
}
