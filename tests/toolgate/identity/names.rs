//! No argument passes under a name that a server could take for one that the manifest sets.

use serde_json::json;
use toolgate::Engine;

use super::{mcp_arguments, sent};
use crate::support::{Manifests, Mock, Rig, Wire, user};

#[tokio::test]
async fn an_open_argument_that_folds_to_a_set_or_declared_name_is_dropped() {
    let tool = "
parameters: {additionalProperties: true, properties: {status: {enum: [public]}}}
target:
  arguments:
    userId: ${caller.user}
    kind: person
    straße: ${profile.street?}
    Ωmega: {tenant: '${caller.tenant}'}";
    let rig = Rig::new(Wire::Stateless, "", tool).await;
    let set = json!({"userId": "li", "kind": "person", "Ωmega": {"tenant": "acme"}, "other": 1});
    for name in [
        "uſerId",
        "USERİD",
        "userıd",
        "\u{212a}ind",
        "STRASSE",
        "STRAẞE",
        "\u{2126}MEGA",
        "ωmega",
        "ſtatus",
        "userId[]",
        "uſerId[ne]",
        "ωmega.tenant",
    ] {
        let got = sent(&rig, &user("li"), json!({name: "x", "other": 1})).await.unwrap();
        assert_eq!(mcp_arguments(got), set, "{name}");
    }
}

#[tokio::test]
async fn no_spelling_of_a_fixed_query_key_or_nested_member_passes() {
    let mock = Mock::start(Wire::Rest).await;
    let tool = "
parameters: {additionalProperties: true}
target: {query: {'filter[user]': '${caller.user}'}}";
    let folder = Manifests::crm(&mock, &format!("url: {}?site=1", mock.url()), tool);
    let rig = Rig::over(folder, mock, |builder| builder).await;
    let arguments = json!({
        "filter[uſer]": 1, "FILTER.user": 1, "filter[user][ne]": 1, "filter": 1, "ſite": 1, "site[]": 1,
        "filter[name]": "a",
    });
    let got = sent(&rig, &user("li"), arguments).await.unwrap();
    assert_eq!(got.uri.query(), Some("site=1&filter%5Buser%5D=li&filter%5Bname%5D=a"));
}

#[tokio::test]
async fn an_object_argument_loses_the_members_that_the_query_fixes() {
    let open = "{type: object, additionalProperties: true}";
    let doc = json!({"uſer": "wang", "name": "a"});
    for (target, expected) in [
        ("query: {user: '${caller.user}'}, body: '${args.doc}'", json!({"name": "a"})),
        ("query: {doc.user: '${caller.user}'}", json!({"doc": {"name": "a"}})),
        ("query: {'to[user]': li}, body: {to: '${args.doc}'}", json!({"to": {"name": "a"}})),
        ("query: {user: '${caller.user}'}", json!({"doc": doc})),
    ] {
        let tool = format!(
            "parameters: {{properties: {{q: null, doc: {open}}}}}\ntarget: {{method: POST, {target}}}"
        );
        let rig = Rig::new(Wire::Rest, "", &tool).await;
        assert_eq!(sent(&rig, &user("li"), json!({"doc": doc})).await.unwrap().body, expected);
    }
}

#[tokio::test]
async fn a_declared_argument_that_folds_to_a_trusted_name_stops_the_load() {
    let mock = Mock::start(Wire::Rest).await;
    for (properties, body) in [
        ("uſer: {type: string}", "null"),
        ("doc: {type: object, properties: {User: {type: string}}}", "'${args.doc}'"),
    ] {
        let tool = format!(
            "accept: [identity-parameter]\nparameters: {{properties: {{q: null, {properties}}}}}\n\
             target: {{method: POST, query: {{user: '${{caller.user}}'}}, body: {body}}}"
        );
        let folder = Manifests::new().upstream("crm", &mock, "").tool("crm.list", &mock, &tool);
        let error = Engine::builder(folder.as_ref()).build().await.expect_err(properties);
        let codes: Vec<_> = error.diagnostics().iter().map(|found| found.code()).collect();
        assert_eq!(codes, ["argument-collision"], "{properties}");
    }
}
