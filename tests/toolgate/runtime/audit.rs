//! Every call leaves one record, and neither that nor the log holds anything personal.

use serde_json::json;
use toolgate::{Call, Caller};

use super::ensure;
use crate::support::{CALL, Manifests, Mock, READ, Reply, Rig, TOKEN, Wire, run, toolgate, user};

const PERSONAL: [&str; 7] =
    ["13800000001", "li@example.com", "X-1", "minted-", "sample-key", "login-1", "session-1"];
const BY_MOBILE: &str = "
auth:
  headers:
    X-Open-Key: ${secret:CRM_KEY}
  body:
    mobile: ${profile.mobile}";

#[tokio::test]
async fn each_call_has_one_record_however_it_ends() {
    let rig = Rig::new(Wire::Handshake, &ensure(BY_MOBILE), "").await;
    let li = user("li@example.com").with_profile("mobile", "13800000001");
    let private = r#"{"q": "X-1"}"#;
    for reply in [
        Reply::status(401),
        Reply::usual(),
        Reply::rpc_error(1, "X-1"),
        Reply::data(json!({"X-1": 1})),
    ] {
        rig.mock.queue(CALL, reply);
    }
    let calls = [
        (&li, Call::new("crm_list", private).request_id("r-1"), "ok", 2),
        (&li, Call::new(READ, private), "upstream_error", 1),
        (&li, Call::new(READ, private), "unexpected_result", 1),
        (&li, Call::new(READ, r#"{"X-1": 1, "q": ["13800000001"]}"#), "invalid_arguments", 0),
        (&li, Call::new(READ, "X-1"), "invalid_arguments", 0),
        (&li, Call::new("crm.other", private), "unknown_tool", 0),
        (&Caller::new("acme", "li@example.com"), Call::new(READ, private), "forbidden", 0),
        (&user(""), Call::new(READ, private), "unauthenticated", 0),
    ];
    for (index, (caller, call, status, attempts)) in calls.into_iter().enumerate() {
        let _ = rig.call(caller, call).await;
        let records = rig.audited();
        assert_eq!(
            (records.len(), records[index].status, records[index].attempts),
            (index + 1, status, attempts)
        );
        assert_eq!(records[index].error.is_none(), status == "ok");
    }
    assert_eq!(rig.mock.count(CALL), 4);

    rig.mock.queue(CALL, Reply::hang());
    let dropped = rig.begin(li, Call::new(READ, private));
    rig.mock.until_received(5, CALL).await;
    dropped.abort();
    dropped.await.unwrap_err();
    let records = rig.audited();
    assert_eq!((records.len(), records[8].status), (9, "cancelled"));
    assert_eq!((records[0].tool.as_str(), records[0].request_id.as_str()), (READ, "r-1"));
    assert_ne!(records[1].request_id, records[2].request_id);
    let all = format!("{records:?}");
    assert!(!PERSONAL.iter().any(|text| all.contains(text)), "{all}");
}

#[tokio::test]
async fn the_log_holds_nothing_personal_at_any_level() {
    let said = PERSONAL.join(" ");
    for (wire, step, reply) in [
        (Wire::Handshake, CALL, Reply::status(401)),
        (Wire::Sse, CALL, Reply::rpc_error(-32603, &said)),
        (Wire::Stateless, CALL, Reply::events([format!(": {said}\n\ndata: {said}\n\n")])),
        (Wire::Rest, CALL, Reply::raw([said.clone()]).with_status(500)),
        (Wire::Rest, CALL, Reply::status(307).header("location", "/api/list?q=X-1")),
        (Wire::Rest, TOKEN, Reply::raw([said.clone()]).with_status(400)),
    ] {
        let mock = Mock::start(wire).await;
        mock.queue(step, reply);
        let folder = Manifests::crm(&mock, &ensure(BY_MOBILE), "result: {errors: show}");
        let mut command = toolgate(&folder);
        command.envs([
            ("RUST_LOG", "trace"),
            ("CRM_KEY", "sample-key"),
            ("TOOLGATE_CALLER_TOKEN", "login-1"),
        ]);
        command.args(["call", READ, "--args", r#"{"q": "X-1"}"#, "--tenant", "acme"]);
        command.args(["--user", "li@example.com", "--profile", "mobile=13800000001"]);
        let ran = run(command.args(["--capability", "crm.read", "--data-scope", "crm:read"])).await;
        assert!(ran.code < 2 && !ran.stderr.is_empty(), "{ran:?}");
        assert!(!PERSONAL.iter().any(|text| ran.stderr.contains(text)), "{wire:?}: {}", ran.stderr);
    }
}

#[tokio::test]
async fn a_record_names_the_declared_argument_at_fault_and_nothing_that_the_caller_made_up() {
    let rig =
        Rig::new(Wire::Stateless, "", "parameters: {properties: {page: {type: integer}}}").await;
    let call = toolgate::Call::new("crm.list", r#"{"page": "canary", "canary": 1}"#);
    rig.call(&crate::support::user("li"), call).await.unwrap_err();
    assert_eq!(rig.audited()[0].error.as_deref(), Some("the argument `page` is missing or wrong"));
}
