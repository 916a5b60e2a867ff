//! Which value of an answer is projected, and when an answer is a failure.

use serde_json::Value;

use super::{assert_unfit, compile, outcome, project, text_block};
use crate::json::Json;
use crate::projection::{Condition, Query, ResponseBody, ResultRules, Source, source_value};

pub(super) fn condition(path: &str, equals: &str) -> Condition {
    Condition {
        path: Query::parse(path).unwrap(),
        equals: vec![Json::parse(equals.as_bytes(), 8).unwrap()],
    }
}

fn with_codes() -> ResultRules {
    ResultRules {
        success: Some(condition("$.code", "0")),
        unauthorized: Some(condition("$.code", "401")),
        denied: Some(condition("$.error.kind", r#""denied""#)),
        ..ResultRules::default()
    }
}

/// A tool result with these text blocks and further members, and the end of its envelope.
fn result(texts: &[&str], rest: &str) -> String {
    let blocks: Vec<_> = texts.iter().map(|text| text_block(text)).collect();
    format!(r#"{{"content":[{}]{rest}}},"id":1}}"#, blocks.join(","))
}

fn from(source: Source, projection: &str, result: &str) -> String {
    outcome(
        &compile(projection, ResultRules { source, ..ResultRules::default() }),
        ResponseBody::Mcp(result.as_bytes()),
    )
}

#[test]
fn structured_content_comes_first_unless_the_source_is_forced() {
    let both = result(
        &[r#"{"a":"text","x":1}"#],
        r#","structuredContent":{"a":"structured","x":1},"_meta":{"x":1}"#,
    );
    assert_eq!(from(Source::Auto, "[$.a]", &both), r#"{"a":"structured"}"#);
    assert_eq!(from(Source::Text, "[$.a]", &both), r#"{"a":"text"}"#);
    let reordered = r#" { "structuredContent" : {"a":1}, "resultType":"complete", "content":[], "isError":false } ☃"#;
    assert_eq!(from(Source::Structured, "[$.a]", reordered), r#"{"a":1}"#);
    for rest in ["", r#","structuredContent":null"#] {
        let text_only = result(&[r#"{"a":1}"#], rest);
        assert_eq!(from(Source::Auto, "[$.a]", &text_only), r#"{"a":1}"#);
        assert_unfit(&from(Source::Structured, "[$.a]", &text_only), "no `structuredContent`");
    }
}

#[test]
fn one_text_block_must_be_json_unless_blocks_are_asked_for() {
    let several = result(&["2 found:", "[1] and", r#"{"a":1,"x":1}"#, r#""{\"a\":2}""#], "");
    assert_unfit(&from(Source::Auto, "[$.a]", &several), "result.source: blocks");
    assert_eq!(from(Source::Blocks, "['$[*].a']", &several), r#"[{"a":1},{"a":2}]"#);
    assert_eq!(from(Source::Blocks, "['$[*].a']", &result(&[], "")), "[]");
    let cut = result(&[r#"{"a":1}"#, r#"{"a":"SECRET"#], "");
    assert_unfit(&from(Source::Blocks, "['$[*].a']", &cut), "not valid JSON");
    let resource = r#"{"type":"resource","resource":{"text":"{\"a\":2}"}}"#;
    for (text, expected) in [("Found:", r#"{"a":2}"#), (r#"{"a":1}"#, r#"{"a":1}"#)] {
        let both = format!(r#"{{"content":[{resource},{}]}}"#, text_block(text));
        assert_eq!(from(Source::Auto, "[$.a]", &both), expected);
    }
    let mixed = r#"{"content":[{"type":"image","text":"1"},{"text":"{\"a\":1}","type":"text"},{"type":"text","text":"[1] a note"}]}"#;
    assert_eq!(from(Source::Auto, "[$.a]", mixed), r#"{"a":1}"#);
    for source in [Source::Auto, Source::Blocks] {
        assert_unfit(&from(source, "['$[*].a']", &result(&["SECRET"], "")), "projection: text");
    }
}

#[test]
fn a_string_that_holds_json_is_decoded_once() {
    let once = Value::from("\n {\"total\":1,\"x\":2}").to_string();
    assert_eq!(from(Source::Auto, "[$.total]", &result(&[&once], "")), r#"{"total":1}"#);
    assert_eq!(project("[$.total]", &once), r#"{"total":1}"#);
    let wrapped = result(&[], &format!(r#","structuredContent":{{"result":{once}}}"#));
    assert_eq!(from(Source::Auto, "[$.total]", &wrapped), r#"{"total":1}"#);
    assert_eq!(from(Source::Auto, "[$.result]", &wrapped), format!(r#"{{"result":{once}}}"#));
    assert_unfit(&project("[$.total]", &Value::from(once.as_str()).to_string()), "meets a string");
    assert_unfit(
        &project("[$.total]", &format!(r#"{{"result":{once},"more":1}}"#)),
        "nothing in the result",
    );
    assert_eq!(project("[$]", r#""[draft] a title""#), r#""[draft] a title""#);
    assert_eq!(
        source_value(ResponseBody::Mcp(wrapped.as_bytes()), Source::Auto).unwrap().to_string(),
        r#"{"total":1,"x":2}"#
    );
}

#[test]
fn prose_passes_as_text() {
    assert_eq!(
        from(Source::Auto, "text", &result(&["a \"b\"", "李"], r#","structuredContent":{"x":1}"#)),
        r#"{"text":"a \"b\"\n李"}"#
    );
    assert_eq!(from(Source::Auto, "text", &result(&[], "")), r#"{"text":""}"#);
    assert_unfit(
        &from(Source::Auto, "text", &result(&[], r#","structuredContent":{"SECRET":1}"#)),
        "needs a text block",
    );
    let projector = compile("text", ResultRules { success: None, ..with_codes() });
    assert_eq!(
        outcome(&projector, ResponseBody::Rest("\u{feff}fine\n".as_bytes())),
        r#"{"text":"fine\n"}"#
    );
    assert_eq!(outcome(&projector, ResponseBody::Rest(br#"{"code":401}"#)), "Unauthorized");
}

#[test]
fn a_body_may_be_empty_or_start_with_a_bom() {
    assert_eq!(project("[$.a]", "\u{feff}{\"a\":1}"), r#"{"a":1}"#);
    for body in ["", "\r\n"] {
        assert_eq!(project("[$.a]", body), "null");
        let declared = compile("[$.a]", with_codes());
        assert_eq!(outcome(&declared, ResponseBody::Rest(body.as_bytes())), "failed: null");
    }
}

#[test]
fn a_number_that_is_not_finite_is_null_to_every_rule() {
    let body = r#"[{"a":NaN,"b":-Infinity,"c":Infinity,"d":"NaN"},{"a":1}]"#;
    let paths =
        "[{path: '$[?@.a == null].a', mask: last4}, '$[0].b.x', {path: '$[0].c', as: string}]";
    assert_eq!(project(paths, body), r#"[{"a":null,"b":null,"c":null}]"#);
    assert_eq!(
        source_value(ResponseBody::Rest(body.as_bytes()), Source::Auto).unwrap().to_string(),
        r#"[{"a":null,"b":null,"c":null,"d":"NaN"},{"a":1}]"#
    );
}

#[test]
fn conditions_outrank_the_projection() {
    let projector =
        compile("['$.data.items[*].id']", ResultRules { max_bytes: 30, ..with_codes() });
    let judged = |body: &str| outcome(&projector, ResponseBody::Rest(body.as_bytes()));
    assert_eq!(
        judged(r#"{"data":{"items":[{"id":1}]},"code":0.0}"#),
        r#"{"data":{"items":[{"id":1}]}}"#
    );
    assert_eq!(judged(r#"{"code":0,"data":null}"#), r#"{"data":null}"#);
    assert_eq!(judged(r#"{"code":401,"msg":"expired"}"#), "Unauthorized");
    assert_eq!(
        judged(r#"{"data":{"items":[{"id":1},{"id":2},{"id":3},{"id":4}]},"code":401}"#),
        "Unauthorized"
    );
    assert_eq!(judged(r#"{"code":0,"data":7,"error":{"kind":"denied"}}"#), "Denied");
    assert_eq!(judged(r#"{"code":"0","msg":"a@b"}"#), r#"failed: {"code":"0","msg":"a@b"}"#);
    assert_eq!(judged("{}"), "failed: {}");
    assert_unfit(&judged(r#"{"code":0,"data":null,"code":500}"#), "same key twice");
}

#[test]
fn is_error_fails_with_bounded_text_unless_it_is_a_refusal() {
    let projector = compile("[$.code]", with_codes());
    let failed = |texts: &[&str], rest: &str| {
        outcome(
            &projector,
            ResponseBody::Mcp(result(texts, &format!(r#"{rest},"isError":true"#)).as_bytes()),
        )
    };
    assert_eq!(
        failed(&["no such", "row"], r#","structuredContent":{"code":0}"#),
        "failed: no such\nrow"
    );
    assert_eq!(failed(&[], r#","structuredContent":{"code":5}"#), r#"failed: {"code":5}"#);
    assert_eq!(failed(&[r#"{"code":401}"#], ""), "Unauthorized");
    assert_eq!(failed(&[r#"{"code":401}"#], r#","structuredContent":{}"#), "Unauthorized");
    assert_eq!(failed(&[&"李".repeat(9000)], ""), format!("failed: {}", "李".repeat(8192 / 3)));
}

#[test]
fn a_malformed_answer_is_unfit() {
    assert_unfit(
        &from(Source::Auto, "[$.a]", &result(&["{}"], r#","resultType":"SECRET""#)),
        "resultType",
    );
    assert_unfit(
        &from(Source::Auto, "[$.a]", &result(&["{}"], r#","isError":true,"isError":false"#)),
        "twice",
    );
    for result in [
        "",
        "null",
        "{}",
        r#"{"content":"SECRET"}"#,
        r#"{"content":[],"isError":"true"}"#,
        r#"{"structuredContent":{"a":1}"#,
    ] {
        assert_unfit(&from(Source::Auto, "text", result), "MCP tool result");
    }
    for dropped in [
        "tru",
        "01",
        "1.",
        "-",
        "-NaN",
        "Inf",
        "[1,]",
        "{\"k\"}",
        "\"\\x\"",
        "\"\n\"",
        "\"\\u12\"",
        "1}",
    ] {
        assert_unfit(&project("[$.a]", &format!(r#"{{"a":1,"x":{dropped}}}"#)), "not valid JSON");
    }
    let projector = compile("[$.a]", ResultRules::default());
    assert_unfit(
        &outcome(&projector, ResponseBody::Rest(b"{\"a\":1,\"x\":\"\xc0\xee\"}")),
        "not UTF-8",
    );
}
