//! A policy applies to the upstream's error text as it does to a result.

use toolgate::Caller;

use crate::support::{CALL, Manifests, Mock, Reply, Rig, Wire, user};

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
