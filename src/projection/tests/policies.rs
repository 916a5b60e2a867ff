//! `neverReturn` and `scrub`.

use super::assert_unfit;
use super::yaml::{seen, tool};
use crate::projection::{FieldError, FieldErrorKind, Projector};

const NEVER: &str = r#"{neverReturn: [password, idCard, "*secret*"]}"#;
const SCRUB: &str = "{scrub: [phone, email], except: [login], unmaskFor: {capabilities: [pii]}}";

fn under(policy: &str, projection: &str) -> Result<Projector, Vec<FieldError>> {
    tool(&format!("{{projection: {projection}, policies: [{policy}]}}"))
}

#[test]
fn a_path_may_not_name_a_member_that_is_never_returned() {
    for projection in [
        "[$.user.ID_CARD]",
        "[{path: $.password, mask: redact}]",
        r#"["$[?@.clientSecretKey == 'a'].id"]"#,
        r#"[{path: $.a, view: {projection: ["$['id','@password']"]}}]"#,
    ] {
        let errors = under(NEVER, projection).unwrap_err();
        assert_eq!(errors[0].kind, FieldErrorKind::NeverReturn, "{projection}");
    }
}

#[test]
fn such_a_member_is_dropped_wherever_it_would_pass_unnamed() {
    let tool = under(NEVER, r#"[{path: $.a, subtree: true}, {path: "$.m.*", anyKey: true}]"#);
    let body = r#"{"a":[{"b":{"Pass\u0057ord":{"x":1},"id":1,"raw":"{\"id-card\":1}"}}],
        "m":{"top_secret":1,"open":2}}"#;
    assert_eq!(seen(&tool.unwrap(), "{}", body), r#"{"a":[{"b":{"id":1}}],"m":{"open":2}}"#);
    let named = under(NEVER, r#"["$['id','raw']"]"#).unwrap();
    assert_eq!(seen(&named, "{}", r#"{"raw":"{\"password\":1}","id":"[1]"}"#), r#"{"id":"[1]"}"#);
    let prose = under(NEVER, "text").unwrap();
    assert_unfit(&seen(&prose, "{}", r#"user: {"password": "SECRET"}"#), "never returns");
    assert_eq!(seen(&prose, "{}", "wrong password"), r#"{"text":"wrong password"}"#);
}

#[test]
fn every_string_that_leaves_is_scrubbed() {
    let projection = r#"["$['note','login','mobile','id','raw']", {path: $.map, subtree: true},
        {path: $.mail, mask: email}, {path: "$.rows[*]", view: {rows: {where: {k: 1}}, projection: [$.n]}}]"#;
    let tool = under(SCRUB, projection).unwrap();
    let body = r#"{"note":"请拨\u0031\u00338 0013 8000","login":"li@example.com","mobile":13800138000,
        "id":13800138000,"raw":"{\"to\":\"li\\u0040example.com\"}","mail":"li@example.com",
        "map":{"a@example.com":["b@example.com"],"c@example.com":1},"rows":[{"n":"a@example.com","k":1}]}"#;
    assert_eq!(
        seen(&tool, "{}", body),
        concat!(
            r#"{"note":"请拨[phone]","login":"li@example.com","mobile":"[phone]","id":13800138000,"#,
            r#""raw":"{\"to\":\"[email]\"}","mail":"l***@example.com","#,
            r#""map":{"[email]":["[email]"],"[email] (2)":1},"rows":[{"n":"[email]"}]}"#
        )
    );
    assert!(seen(&tool, "{holds: [pii]}", body).contains(r#""map":{"a@example.com":["b@"#));
    let prose = under(SCRUB, "text").unwrap();
    assert_eq!(
        seen(&prose, "{}", r"C:\Users li\u0040example.com"),
        r#"{"text":"C:\\Users [email]"}"#
    );
    assert_eq!(seen(&prose, "{}", "mail li@example.com"), r#"{"text":"mail [email]"}"#);
}

#[test]
fn one_policy_cannot_lift_another() {
    let tool = under(&format!("{SCRUB}, {{scrub: [email]}}"), "[$.login]").unwrap();
    assert_eq!(
        seen(&tool, "{holds: [pii]}", r#"{"login":"li@example.com"}"#),
        r#"{"login":"[email]"}"#
    );
}

#[test]
fn a_quoted_member_is_found_behind_escapes_and_after_prose() {
    for projection in ["[{path: $, subtree: true}]", r#"["$['id','raw']"]"#] {
        let tool = under("{neverReturn: [password, 密码]}", projection).unwrap();
        for raw in [
            r#""{\"\\u5bc6\\u7801\": 1}""#,
            r#""{\"a\":\"{\\\"pass\\\\u0077ord\\\":1}\"}""#,
            r#""\"{\\\"password\\\": 1}\"""#,
            r#""request body: {\"password\":1}""#,
        ] {
            let body = format!(r#"{{"raw":{raw},"id":"a {{password}}"}}"#);
            assert_eq!(seen(&tool, "{}", &body), r#"{"id":"a {password}"}"#, "{raw}");
        }
    }
}

#[test]
fn the_numbers_of_scrubbed_keys_do_not_count_hidden_records() {
    let map = r#"[{path: "$.*", anyKey: true, view: {rows: {where: {k: 1}}, projection: [$.k]}}]"#;
    let body = r#"{"a@example.com":{"k":2},"b@example.com":{"k":1}}"#;
    assert_eq!(seen(&under(SCRUB, map).unwrap(), "{}", body), r#"{"[email]":{"k":1}}"#);
}

#[test]
fn such_a_member_is_found_in_a_column_in_xml_and_in_a_printed_map() {
    let whole = under(NEVER, "[{path: $, subtree: true}]").unwrap();
    let body = r#"{"ID Card":1,"user.password":2,"x:password":3,"raw":"<password>4</password>","a.b":"<b>5</b>"}"#;
    assert_eq!(seen(&whole, "{}", body), r#"{"a.b":"<b>5</b>"}"#);
    let prose = under(NEVER, "text").unwrap();
    for text in [
        "<u><password>SECRET</password></u>",
        "id,Password\n1,SECRET",
        "{ id: 1, password: 'SECRET' }",
        "Users:\n\n| id | password |\n|:--|--|\n| 1 | SECRET |",
        "User(id=1, idCard=SECRET)",
        r#"<u password="SECRET"/>"#,
        r#"{"password"=>"SECRET"}"#,
    ] {
        assert_unfit(&seen(&prose, "{}", text), "never returns");
    }
    assert!(seen(&prose, "{}", "Hi {name}, password: see <password>").starts_with(r#"{"text""#));
}

#[test]
fn a_member_labels_the_value_or_number_inside_it() {
    let whole = under(SCRUB, "[{path: $, subtree: true}]").unwrap();
    let body = r#"{"mobile":{"value":"4155550132","at":4155550132},"phones":[{"number":4155550132}],
        "order":{"number":"4155550132"}}"#;
    let expected = r#"{"mobile":{"value":"[phone]","at":4155550132},"phones":[{"number":"[phone]"}],"order":{"number":"4155550132"}}"#;
    assert_eq!(seen(&whole, "{}", body), expected);
}
