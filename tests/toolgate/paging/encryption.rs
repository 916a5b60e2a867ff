//! A cursor shows nothing of the rows and fields that its tool hides.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use toolgate::{Engine, ErrorCode};

use super::{BY_PATH, OWN_ROWS, call, items, layers, page};
use crate::support::{CALL, CALLER, Manifests, Mock, READ, Reply, Rig, Wire, run, toolgate};

const KEY: &str = "TOOLGATE_CURSOR_KEY";
const BY_OFFSET: &str = "target: {query: {after: '${page.token:-700000}'}}\npage: {next: offset}";
const FILTER: &str = "projection: [\"$.items[?@.owner == 'li'].id\"]";
const SLICE: &str = "projection: ['$.items[:1].id']";
const MASK: &str = "projection: ['$.items[*].id', {path: '$.items[*].owner', mask: redact}]";
const REQUIRES: &str =
    "projection: ['$.items[*].id', {path: '$.items[*].owner', requires: {capabilities: [hr]}}]";

fn folder(mock: &Mock, yaml: &[&str]) -> Manifests {
    let yaml = layers(&[&[BY_PATH], yaml].concat());
    Manifests::new().upstream("crm", mock, "").tool(READ, mock, &yaml)
}

async fn rig(yaml: &[&str], key: &str) -> Rig {
    let mock = Mock::start(Wire::Rest).await;
    Rig::over(folder(&mock, yaml), mock, |builder| builder.variable(KEY, key)).await
}

/// The upstream goes on after its last row, which is somebody else's.
fn response(token: &str) -> Value {
    json!({"items": [{"id": 1, "owner": "li"}, {"id": 2, "owner": "wang"}], "next": token})
}

async fn first_cursor(rig: &Rig, token: &str) -> Value {
    page(rig, &Value::Null, response(token)).await.unwrap()["next"].take()
}

fn shows(cursor: &Value, token: &str) -> bool {
    let bytes = URL_SAFE_NO_PAD.decode(cursor.as_str().unwrap()).unwrap();
    String::from_utf8_lossy(&bytes).contains(token)
}

#[tokio::test]
async fn a_token_can_be_read_only_if_it_tells_of_nothing_hidden() {
    for (yaml, token, is_readable) in [
        (&[OWN_ROWS][..], "wang-2", false),
        (&[FILTER], "wang-2", false),
        (&[SLICE], "wang-2", false),
        (&[MASK], "wang-2", false),
        (&[REQUIRES], "wang-2", false),
        (&[OWN_ROWS, BY_OFFSET], "700002", false),
        (&[FILTER, BY_OFFSET], "700002", false),
        (&[MASK, BY_OFFSET], "700002", true),
        (&[], "wang-2", true),
    ] {
        let rig = rig(yaml, "").await;
        let cursor = first_cursor(&rig, token).await;
        assert_eq!(shows(&cursor, token), is_readable, "{yaml:?}");
        page(&rig, &cursor, json!({"items": []})).await.unwrap();
        assert_eq!(rig.mock.last(CALL).uri.query(), Some(&*format!("after={token}")));
    }
}

#[tokio::test]
async fn a_token_cannot_be_read_under_a_policy_that_hides_values() {
    for (policy, is_readable) in [
        ("neverReturn: [owner]", false),
        ("scrub: {find: [email]}", false),
        ("forbid: [showErrors]", true),
    ] {
        let mock = Mock::start(Wire::Rest).await;
        let policy = format!("apiVersion: toolgate/v1\nkind: Policy\nname: p\n{policy}");
        let folder = folder(&mock, &[]).file("policy.yaml", &policy);
        let rig = Rig::over(folder, mock, |builder| builder).await;
        assert_eq!(shows(&first_cursor(&rig, "wang-2").await, "wang-2"), is_readable, "{policy}");
    }
}

#[tokio::test]
async fn a_shown_error_cannot_quote_an_encrypted_token() {
    const SHOW: &str = "result: {errors: show}";
    for (yaml, is_shown) in [(&[SHOW, OWN_ROWS][..], false), (&[SHOW], true)] {
        let rig = rig(yaml, "").await;
        let cursor = first_cursor(&rig, "wang-2").await;
        rig.mock.always(CALL, Reply::data(json!({"message": "no row wang-2"})).with_status(400));
        for (cursor, is_shown) in [(cursor, is_shown), (Value::Null, true)] {
            let error = call(&rig, READ, json!({"cursor": cursor})).await.unwrap_err();
            assert_eq!(error.message().contains("wang-2"), is_shown, "{yaml:?} {error}");
        }
    }
}

#[tokio::test]
async fn a_cursor_does_not_show_the_exact_length_of_its_token() {
    let rig = rig(&[OWN_ROWS], "").await;
    let (short, long) = (first_cursor(&rig, "a").await, first_cursor(&rig, "abcdefghijklmn").await);
    assert_eq!(short.as_str().unwrap().len(), long.as_str().unwrap().len());
}

#[tokio::test]
async fn an_encrypted_cursor_works_only_under_its_own_key() {
    let (ours, theirs) = ("a".repeat(32), "b".repeat(32));
    let cursor = first_cursor(&rig(&[OWN_ROWS], &ours).await, "t").await;
    let last = || json!({"items": [{"id": 3, "owner": "li"}]});
    let replica = rig(&[OWN_ROWS], &ours).await;
    assert_eq!(page(&replica, &cursor, last()).await.unwrap()["data"]["items"], items(&[3]));

    // Anyone can make a plain cursor, so this stands for a forged one.
    let plain = first_cursor(&rig(&[], &ours).await, "t").await;
    for (key, cursor) in [(&*theirs, &cursor), ("", &cursor), (&ours, &plain)] {
        let other = rig(&[OWN_ROWS], key).await;
        let error = page(&other, cursor, last()).await.unwrap_err();
        assert_eq!((error.code(), other.mock.count(CALL)), (ErrorCode::InvalidArguments, 0));
        assert!(error.for_log().contains(KEY), "{}", error.for_log());
    }
}

#[tokio::test]
async fn a_short_key_is_refused() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = folder(&mock, &[OWN_ROWS]);
    let built = Engine::builder(folder.as_ref()).variable(KEY, "guessable").build().await;
    let said = built.err().unwrap().to_string();
    assert!(
        said.contains("TOOLGATE_CURSOR_KEY is shorter") && !said.contains("guessable"),
        "{said}"
    );
}

#[tokio::test]
async fn call_takes_the_cursor_of_an_earlier_run() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = folder(&mock, &[FILTER]);
    let mut cursor = Value::Null;
    for token in ["t1", "t2"] {
        mock.always(CALL, Reply::data(response(token)));
        let arguments = json!({"cursor": cursor}).to_string();
        let ran =
            run(toolgate(&folder).args(["call", READ, "--args", &arguments]).args(CALLER)).await;
        cursor = ran.json()["next"].take();
    }
    assert_eq!(mock.last(CALL).uri.query(), Some("after=t1"));
}
