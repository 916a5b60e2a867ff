//! Policies and guards apply to the upstream's error text as they do to a result.

use toolgate::Caller;

use crate::support::{CALL, Manifests, Mock, READ, Reply, Rig, Wire, run, toolgate, user};

const POLICY: &str = "
apiVersion: toolgate/v1
kind: Policy
name: company
neverReturn: [idCard]
scrub: {find: [phone, email, credential], unmaskFor: {capabilities: [pii.read]}}
";

/// The part of the caller's message that comes from an upstream that says `said`.
async fn shown(caller: &Caller, said: &str) -> String {
    let mock = Mock::start(Wire::Stateless).await;
    mock.queue(CALL, Reply::rpc_error(1, said));
    let folder = Manifests::crm(&mock, "result: {errors: show}", "").file("policy.yaml", POLICY);
    let error = Rig::over(folder, mock, |it| it).await.read_as(caller).await.unwrap_err();
    error.message().strip_prefix("the tool reported a failure").unwrap().to_owned()
}

#[tokio::test]
async fn an_error_is_scrubbed_unless_the_caller_may_see_it() {
    let said = r"call 13800001234 or zhang\u0040example.com";
    assert_eq!(shown(&user("li"), said).await, ": call [phone] or [email]");
    let trusted = user("li").with_capabilities(["crm.read", "pii.read"]);
    assert_eq!(shown(&trusted, said).await, ": call 13800001234 or zhang@example.com");
}

#[tokio::test]
async fn neither_the_cut_nor_a_removed_profile_value_hides_a_find() {
    let padding = "x".repeat(489);
    let cut = shown(&user("li"), &format!("{padding} 13800001234 and so on")).await;
    assert_eq!(cut, format!(": {padding} [phone] an…"));

    let in_store = user("li").with_profile("store", "3");
    assert_eq!(shown(&in_store, "store 3: call 13800001234").await, ": store ***: call [phone]");

    let line = format!("{}\n", "MIIEvQIBADANBgkq".repeat(4));
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----", line.repeat(70));
    assert_eq!(shown(&user("li"), &format!("bad {key}")).await, ": bad [credential]");
}

#[tokio::test]
async fn an_error_that_quotes_a_member_which_is_never_returned_is_not_shown() {
    assert_eq!(shown(&user("li"), r#"the row with "id_card": "X-1" is locked"#).await, "");
}

#[tokio::test]
async fn a_guarded_field_of_a_record_is_not_taken_for_the_message() {
    let json = r#"{"id":1,"tenant":"south","detail":"PRIVATE"}"#;
    let xml = "<r><id>1</id><detail>PRIVATE</detail></r>";
    let rows = "{rows: {where: {tenant: '${caller.tenant}'}}, projection: [$.detail]}";
    let never = POLICY.replace("idCard", "detail");
    for (format, projection, policy, body, is_shown) in [
        ("json", "[$.id]", &*never, json, false),
        ("json", "[$.id, {path: $.detail, requires: {capabilities: [hr]}}]", POLICY, json, false),
        ("json", "[{path: $.detail, mask: redact}]", POLICY, json, false),
        ("json", &format!("[{{path: $, view: {rows}}}]"), POLICY, json, false),
        (
            "json",
            &format!("[{{path: $, view: {}}}]", rows.replace("detail", "id")),
            POLICY,
            json,
            false,
        ),
        ("json", &format!("[$.detail, {{path: '$.items[*]', view: {rows}}}]"), POLICY, json, true),
        ("xml", "[{path: $.r.detail, mask: redact}]", POLICY, xml, false),
        ("csv", "['$[*].id']", POLICY, "id;note\n1;PRIVATE", false),
        ("json", &format!("[{{path: '$.items[*]', view: {rows}}}]"), POLICY, json, true),
        ("xml", "[$.r.id]", POLICY, xml, true),
    ] {
        let mock = Mock::start(Wire::Rest).await;
        mock.queue(CALL, Reply::data(body).with_status(409));
        let tool = format!("result: {{errors: show, format: {format}}}\nprojection: {projection}");
        let folder = Manifests::new().upstream("crm", &mock, "").tool(READ, &mock, &tool);
        let rig = Rig::over(folder.file("policy.yaml", policy), mock, |it| it).await;
        let error = rig.read().await.unwrap_err();
        assert_eq!(error.message().contains("PRIVATE"), is_shown, "{projection}: {error}");
    }
}

#[tokio::test]
async fn a_policy_covers_a_tool_by_the_name_that_it_is_listed_under() {
    let mock = Mock::start(Wire::Rest).await;
    mock.queue(CALL, Reply::data(r#"{"user": "li@example.com"}"#));
    let policy = format!("{POLICY}tools: ['crm_*']");
    let folder = Manifests::crm(&mock, "", "").file("policy.yaml", &policy);
    let rig = Rig::over(folder, mock, |it| it).await;
    assert_eq!(rig.read().await.unwrap()["user"], "[email]");
    let (_, said) = run(toolgate(&rig.folder).arg("validate")).await.outcome();
    assert!(!said.contains("unknown-tool"), "{said}");
}
