//! What counts as a message, and what as data.

use crate::projection::error_message;

#[test]
fn prose_is_a_message_whatever_its_punctuation() {
    for said in [
        "[404] items[0] is not in {id}, see <docs>",
        "Li <li@example.com> has left",
        "404 page not found",
        "first, this\nsecond, that",
        "no such 'id' or \"name\"",
    ] {
        assert_eq!(error_message(said), said);
    }
}

#[test]
fn data_is_no_message_however_it_is_wrapped_or_cut() {
    for (said, expected) in [
        ("\u{feff} {\"msg\": \"a\\u0062\"}", "ab"),
        (r#""a""#, "a"),
        (r#"{"message":"","error":"a"}"#, "a"),
        (r#"{"message":"cut \u67"#, "cut"),
        (r#"{"message":"{\"detail\":\"a\",\"x\":\"SECRET\"}"}"#, "a"),
        (r#"HTTP 400: {"x":"SECRET","msg":"a"} SECRET"#, "HTTP 400: a"),
        (r#"{"detail":[{"msg":"a","input":"SECRET"}]}"#, ""),
        (r#"{"x":"SECRET"#, ""),
        (r#""{\"x\":\"SECRET"#, ""),
        (r#"["SECRET"]"#, ""),
        ("[13800000001, 139", ""),
        ("13800000001", ""),
        ("no row {'x': 'SECRET'}", "no row"),
        ("no row {x=SECRET}", "no row"),
        ("<?xml version='1.0'?><x>SECRET", ""),
        ("got <x>SECRET</x>", "got"),
        ("id,x\n1,\"SECRET, Ann\"", ""),
    ] {
        assert_eq!(error_message(said), expected, "{said}");
    }
}
