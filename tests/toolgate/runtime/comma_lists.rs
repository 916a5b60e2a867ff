//! A comma list reaches the upstream with the items that it was given.

use serde_json::json;
use toolgate::{Call, Caller, ErrorCode};

use crate::support::{CALL, READ, Rig, Wire, code, run, toolgate, user};

const IDS: &str = "
parameters: {properties: {ids: {type: array}}}
target: {query: {ids: '${args.ids}', z: 1}, commaLists: [ids]}";

#[tokio::test]
async fn only_the_commas_between_items_are_separators() {
    let rig = Rig::new(Wire::Rest, "", IDS).await;
    for (ids, query) in [
        (json!(["a,b", "c"]), "ids=a%2Cb,c&z=1"),
        (json!([3, null, "x&y=1 #", "李,"]), "ids=3,x%26y%3D1+%23,%E6%9D%8E%2C&z=1"),
        (json!(["a"]), "ids=a&z=1"),
        (json!([]), "z=1"),
        (json!([null]), "z=1"),
    ] {
        rig.call(&user("li"), Call::new(READ, &json!({"ids": ids}).to_string())).await.unwrap();
        assert_eq!(rig.mock.last(CALL).uri.query(), Some(query));
    }
}

#[tokio::test]
async fn a_trusted_list_that_is_empty_or_holds_a_comma_is_refused() {
    let target = "target: {query: {s: '${profile.stores?}'}, commaLists: [s]}";
    let rig = Rig::new(Wire::Rest, "", target).await;
    let with =
        |stores: &[&str]| -> Caller { user("li").with_profile_list("stores", stores.to_vec()) };
    rig.read_as(&with(&["3", "7"])).await.unwrap();
    assert_eq!(rig.mock.last(CALL).uri.query(), Some("s=3,7"));
    for stores in [&[][..], &["3,7"]] {
        assert_eq!(code(rig.read_as(&with(stores)).await), ErrorCode::Forbidden);
    }
}

#[tokio::test]
async fn a_test_case_expects_the_list_as_one_text() {
    let rig = Rig::new(Wire::Rest, "", IDS).await;
    let case = |ids, sent| {
        let upstream = json!({"result": {"total": 1, "user": "li"}});
        json!({"arguments": {"ids": ids}, "upstream": upstream, "expect": {"sent": sent}})
    };
    let cases =
        [case(json!([3, 7]), json!({"ids": "3,7", "z": 1})), case(json!([]), json!({"z": 1}))];
    let test = json!({"apiVersion": "toolgate/v1", "kind": "Test", "tool": READ, "cases": cases});
    rig.folder.write("test.yaml", &test.to_string());
    let (code, said) = run(toolgate(&rig.folder).arg("test")).await.outcome();
    assert_eq!(code, 0, "{said}");
}
