//! A response is read in the charset that it declares.

use serde_json::json;
use toolgate::ErrorCode;

use super::ensure;
use crate::support::{CALL, Reply, Rig, TOKEN, Wire, code};

/// 郑伟 in GBK, which is also valid UTF-8 for other letters.
const NAME: &[u8] = b"\xD6\xA3\xCE\xB0";

fn declared(content_type: &str, parts: &[&[u8]]) -> Reply {
    Reply::raw([parts.concat()]).header("content-type", content_type)
}

fn named(content_type: &str, name: &[u8]) -> Reply {
    declared(content_type, &[br#"{"user":""#, name, br#""}"#])
}

#[tokio::test]
async fn a_declared_charset_is_honoured() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    for (content_type, name, expected) in [
        ("application/json;charset=GBK", NAME, "郑伟"),
        (r#"text/plain; v=1; Charset="gb2312""#, NAME, "郑伟"),
        ("application/json; charset=ISO-8859-1", b"Jos\xE9", "José"),
        // Its second byte is a backslash in ASCII.
        ("application/json; charset=Shift_JIS", b"\x95\x5C", "表"),
        ("application/json; charset=utf8", "郑伟".as_bytes(), "郑伟"),
        ("application/json; charset=binary", b"li", "li"),
    ] {
        rig.mock.queue(CALL, named(content_type, name));
        assert_eq!(rig.read().await.unwrap(), json!({"user": expected}), "{content_type}");
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_read_in_its_charset_fails() {
    let rig = Rig::new(Wire::Rest, "", "").await;
    for (charset, name) in [("GBK", &b"\xFF\xFF"[..]), ("x-unknown", NAME)] {
        rig.mock.queue(CALL, named(&format!("application/json; charset={charset}"), name));
        assert_eq!(code(rig.read().await), ErrorCode::UnexpectedResult, "{charset}");
    }
}

#[tokio::test]
async fn error_messages_and_token_services_have_charsets_too() {
    let gbk = "application/json;charset=GBK";
    let rig = Rig::new(Wire::Rest, &ensure(""), "result: {errors: show}").await;
    rig.mock.queue(
        TOKEN,
        declared(gbk, &[b"{\"msg\":\"\xB3\xC9\",", br#""data":{"token":"t-123456"}}"#]),
    );
    rig.mock.queue(CALL, declared(gbk, &[br#"{"msg":""#, NAME, br#""}"#]).with_status(400));
    assert!(rig.read().await.unwrap_err().message().contains("郑伟"));
}

#[tokio::test]
async fn a_manifest_can_overrule_a_wrong_or_missing_charset() {
    for (charset, content_type, name) in [
        ("utf-8", "application/json; charset=ISO-8859-1", "郑伟".as_bytes()),
        ("utf-8", "application/json; charset=utf8mb4", "郑伟".as_bytes()),
        ("gbk", "application/json", NAME),
    ] {
        let rig = Rig::new(Wire::Rest, &format!("charset: {charset}"), "").await;
        rig.mock.queue(CALL, named(content_type, name));
        assert_eq!(rig.read().await.unwrap(), json!({"user": "郑伟"}), "{content_type}");
    }
}
