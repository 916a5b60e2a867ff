//! `rename`, `map`, `as: datetime`, `maxLength` and `result.root`, alone and beside every guard.

use serde_json::{Value, json};

use super::yaml::{seen, tool};
use super::{compile, outcome, project, sources};
use crate::projection::{FieldErrorKind, Query, ResponseBody, ResultRules, Viewer};

fn refusal(yaml: &str) -> Vec<FieldErrorKind> {
    tool(yaml).err().into_iter().flatten().map(|error| error.kind).collect()
}

fn rooted(root: &str) -> ResultRules {
    ResultRules { root: Some(Query::parse(root).unwrap()), ..ResultRules::default() }
}

fn project_with(rules: ResultRules, projection: &str, body: &str) -> String {
    outcome(&compile(projection, rules), ResponseBody::Rest(body.as_bytes()))
}

#[test]
fn a_member_is_renamed_however_it_is_spelt_and_whatever_it_holds() {
    let projection = r#"[{path: $.a, rename: 'b"'}, {path: $.b, rename: a}, $.b.c]"#;
    assert_eq!(
        project(projection, r#"{"\u0061":1,"b":{"c":2,"d":3},"a":1}"#),
        r#"{"b\"":1,"a":{"c":2}}"#
    );
    assert!(project(projection, r#"{"a":1,"a":2}"#).contains("the same key twice"));
    let some = "['$[*].n', {path: '$[?@.vip == true].n', rename: v}]";
    assert_eq!(project(some, r#"[{"n":1,"vip":true},{"n":2}]"#), r#"[{"v":1},{"n":2}]"#);
}

#[test]
fn names_and_maps_that_could_collide_are_refused_at_load() {
    use FieldErrorKind::{Conflict, InvalidOption};
    for (projection, expected) in [
        ("[{path: $.a, rename: b}, $.b]", &[Conflict][..]),
        ("[{path: '$.l[0].a', rename: b}, \"$.l[*]['b','c'].d\"]", &[Conflict]),
        ("[{path: $.a, rename: c}, {path: $.b, rename: c}]", &[Conflict]),
        ("[{path: $.a, rename: b}, {path: '$.a[*]', rename: c}]", &[Conflict]),
        ("[{path: '$[*].a', rename: b}, {path: '$[0].b', rename: c}, '$[*].b']", &[Conflict]),
        ("[{path: '$[*].a', map: {1: x}}, {path: '$[0].a', map: {1: y}}]", &[Conflict]),
        ("[{path: \"$['a','b']\", rename: c}]", &[InvalidOption]),
        ("[{path: '$.a.*', anyKey: true, rename: c}]", &[InvalidOption]),
        ("[{path: $, rename: c}]", &[InvalidOption]),
        ("[{path: $.a, maxLength: 9, view: {projection: [$.b]}}]", &[InvalidOption]),
        ("[{path: $.a, rename: b}, {path: $.b, rename: a}]", &[]),
        ("[{path: $.a, rename: a}, $.a]", &[]),
        ("[{path: $.x.a, rename: b}, $.y.b, $.b]", &[]),
    ] {
        assert_eq!(refusal(&format!("projection: {projection}")), expected, "{projection}");
    }
}

#[test]
fn a_member_that_passes_unnamed_cannot_pose_as_a_renamed_one() {
    for open in ["{path: $, subtree: true}", "{path: $.*, anyKey: true}"] {
        let projection = format!("[{open}, {{path: $.nm, rename: name}}]");
        assert_eq!(project(&projection, r#"{"nm":1,"x":2}"#), r#"{"name":1,"x":2}"#);
        for body in [r#"{"name":1,"nm":1}"#, r#"{"nm":1,"name":2}"#, r#"{"n\u0061me":2}"#] {
            assert!(project(&projection, body).contains("is renamed to"), "{open} {body}");
        }
    }
    assert_eq!(project("[{path: $.nm, rename: name}]", r#"{"name":2,"nm":1}"#), r#"{"name":1}"#);
}

#[test]
fn never_return_holds_for_both_names_and_in_views() {
    for projection in [
        "[{path: $.pw, rename: Pass_Word}]",
        "[{path: $.password, rename: hint}]",
        "[{path: $.a, view: {projection: [{path: $.pw, rename: password}]}}]",
    ] {
        let yaml = format!("{{projection: {projection}, policies: [neverReturn: [password]]}}");
        assert_eq!(refusal(&yaml), [FieldErrorKind::NeverReturn], "{projection}");
    }
}

#[test]
fn only_a_unix_time_becomes_a_datetime() {
    for (value, expected) in [
        ("0", "1970-01-01T00:00:00Z"),
        ("-1.5", "1969-12-31T23:59:58.5Z"),
        ("9999999999", "2286-11-20T17:46:39Z"),
        ("100000000000", "1973-03-03T09:46:40Z"),
        ("-631152000000", "1950-01-01T00:00:00Z"),
        (r#""1700000000.000200""#, "2023-11-14T22:13:20.0002Z"),
        ("1700000000123.4567891234", "2023-11-14T22:13:20.123456789Z"),
    ] {
        assert_eq!(project("[{path: $, as: datetime}]", value), format!("\"{expected}\""));
    }
    let others = r#"[null,true,"","-","1.","1 ","soon",-99999999999,1700000000000000,123456789012345678901]"#;
    assert_eq!(project("[{path: $, as: datetime}]", others), others);
    let ambiguous = r#"[63072000000,-31536000000,"20240131",20240131120000]"#;
    assert_eq!(project("[{path: $, as: datetime}]", ambiguous), ambiguous);
}

#[test]
fn max_length_counts_characters_however_they_were_escaped() {
    let body = r#"["北京市","北京市区","\u5317\ud83d\ude00\"\n\\","a\nb",12345]"#;
    assert_eq!(
        project("[{path: $, maxLength: 3}]", body),
        r#"["北京市","北京市… [1 more characters]","北😀\"… [2 more characters]","a\nb",12345]"#
    );
}

#[test]
fn the_nearest_map_and_the_shortest_length_apply() {
    let projection =
        "[{path: $, subtree: true, map: {1: outer, 2: outer}, maxLength: 2, as: string},
        {path: $.a.b, map: {1: 7}, maxLength: 9}]";
    assert_eq!(
        project(projection, r#"{"a":{"b":[1,2,"abc"],"c":1}}"#),
        r#"{"a":{"b":[7,"2","ab… [1 more characters]"],"c":"outer"}}"#
    );
}

#[test]
fn a_masked_value_is_shaped_only_for_a_caller_who_lifts_the_mask() {
    let projector = tool(
        "projection:
          - {path: $.o, subtree: true, anyKey: true, mask: redact, unmaskFor: {capabilities: [pii]}}
          - {path: $.o.st, rename: status, map: {1: won}}
          - {path: $.o.at, as: datetime}
          - {path: $.o.note, maxLength: 2}
          - {path: $.pay, rename: salary, requires: {capabilities: [pii]}}",
    )
    .unwrap();
    let body = r#"{"o":{"st":1,"at":0,"note":"long"},"pay":9}"#;
    assert_eq!(seen(&projector, "{}", body), r#"{"o":{"status":"***","at":"***","note":"***"}}"#);
    assert_eq!(
        seen(&projector, "holds: [pii]", body),
        r#"{"o":{"status":"won","at":"1970-01-01T00:00:00Z","note":"lo… [2 more characters]"},"salary":9}"#
    );
}

#[test]
fn scrubbing_comes_first_and_reads_the_upstreams_names() {
    let projector = tool(
        "policies: [{scrub: [phone, email], except: [id]}]
projection:
  - {path: $.mobile, rename: when, as: datetime}
  - {path: $.from, map: {ann@example.com: Ann}}
  - {path: $.to, map: {1: bo@example.com}}
  - {path: $.note, rename: id, maxLength: 14}
  - {path: $.id, rename: key}",
    )
    .unwrap();
    let body = r#"{"mobile":13800005678,"from":"ann@example.com","to":1,"note":"mail ann@example.com today","id":"a@example.com"}"#;
    assert_eq!(
        seen(&projector, "{}", body),
        r#"{"when":"[phone]","from":"[email]","to":"[email]","id":"mail [email] t… [4 more characters]","key":"a@example.com"}"#
    );
}

#[test]
fn a_recursive_view_shapes_each_record_and_its_rules_read_the_upstreams_values() {
    let projector = tool(
        "projection: [{path: '$[*]', view: node}]
views:
  node:
    rows: {where: {st: 1}}
    projection:
      - {path: $.st, rename: status, map: {1: won}}
      - {path: '$.sub[*]', rename: children, view: node}",
    )
    .unwrap();
    assert_eq!(
        seen(&projector, "{}", r#"[{"sub":[{"st":"won"},{"st":1,"sub":[]}],"st":1},{"st":0}]"#),
        r#"[{"children":[{"status":"won","children":[]}],"status":"won"}]"#
    );
}

/// A policy that scrubs sends every member down the general path, and here it finds nothing.
#[test]
fn the_direct_and_the_general_path_shape_alike() {
    let mut random = fastrand::Rng::with_seed(15);
    let options = json!([{"rename": "x"}, {"rename": "b"}, {"map": {"1": "one", "null": 0}},
        {"as": "datetime"}, {"as": "string"}, {"maxLength": 2}, {"mask": "last4"}, {"subtree": true}]);
    let values =
        json!([1, "1", 1700000000, "text \"\n", null, "", [1, "long"], {"a": 1, "b": "long"}]);
    let paths = json!(["$.a", "$.b", "$['a','b']", "$.o", "$.o.a", "$.o.a.b", "$"]);
    let mut compared = 0;
    for _ in 0..1000 {
        let mut pick = |all: &Value| random.choice(all.as_array().unwrap()).unwrap().clone();
        let entries = [(); 3].map(|()| {
            let mut entry = pick(&options);
            entry.as_object_mut().unwrap().extend(pick(&options).as_object().unwrap().clone());
            entry["path"] = pick(&paths);
            entry
        });
        let body = json!({"a": pick(&values), "b": pick(&values), "o": {"a": pick(&values)}});
        let [direct, general] = [json!([]), json!([{"scrub": ["email"]}])].map(|policies| {
            let projector = tool(&json!({"projection": entries, "policies": policies}).to_string());
            Some(seen(&projector.ok()?, "{}", &body.to_string()))
        });
        assert_eq!(direct, general, "{} {body}", json!(entries));
        compared +=
            usize::from(direct.is_some_and(|it| serde_json::from_str::<Value>(&it).is_ok()));
    }
    assert!(compared > 80, "{compared}");
}

#[test]
fn filters_read_from_the_root_and_conditions_from_the_top() {
    let success = Some(sources::condition("$.code", "0"));
    let project = |body| {
        let rules = ResultRules { success: success.clone(), ..rooted("$.r[1]") };
        project_with(rules, "['$.l[?@.id == $.code].id']", body)
    };
    let body = r#"{"r":[0,{"l":[{"id":0},{"id":7}],"code":7},2],"code":0}"#;
    assert_eq!(project(body), r#"{"l":[{"id":7}]}"#);
    assert!(project(r#"{"code":5}"#).starts_with("failed"));
    let wrapped = json!({"result": body}).to_string();
    assert_eq!(project(&wrapped), r#"{"l":[{"id":7}]}"#);
    assert!(project(r#"{"code":0,"r":[0,{"l":[]},tru]}"#).contains("not valid JSON"));
}

#[test]
fn a_root_that_is_not_there_is_never_an_empty_result() {
    let success = Some(sources::condition("$.code", "0"));
    let rules = || ResultRules { success: success.clone(), ..rooted("$.a.b") };
    let lookup = "[{path: $, view: {projection: [$.id]}}]";
    for rest in ["", r#","a":null"#, r#","a":{}"#, r#","a":{"b":null}"#] {
        let body = format!(r#"{{"code":0{rest}}}"#);
        assert!(project_with(rules(), "[$.id]", &body).contains("`result.root` is"), "{body}");
        assert!(project_with(rules(), lookup, &body).starts_with("not_found"), "{body}");
    }
    for body in ["", "{}", "[]", r#"{"a":[{"b":1}]}"#, r#"{"a":{"b":null}}"#, r#"{"a":{"b":{}}}"#] {
        let outcome = project_with(rooted("$.a.b"), "[{path: $.id, optional: true}]", body);
        // An empty body has always been the result `null`.
        assert_eq!(outcome.starts_with("unexpected_result"), !body.is_empty(), "{body}: {outcome}");
    }
    let twice = project_with(rooted("$.a"), "[$.id]", r#"{"a":{"id":1},"a":{"id":2}}"#);
    assert!(twice.contains("the same key twice"));
    assert_eq!(project_with(rooted("$.a"), "['$[*].id']", r#"{"a":[]}"#), "[]");
}

#[test]
fn an_explanation_starts_at_the_root_or_says_that_it_is_missing() {
    let projector = compile("[{path: $.a, rename: b, maxLength: 9}, $.z]", rooted("$.data"));
    let explain =
        |body: &str| projector.explain(&Viewer::default(), ResponseBody::Rest(body.as_bytes()));
    let found = explain(r#"{"code":0,"data":{"a":1,"c":2}}"#);
    assert_eq!(found.root.as_deref(), Some("$.data"));
    assert_eq!([found.kept, found.dropped, found.unmatched], [["$.a"], ["$.c"], ["$.z"]]);
    assert_eq!(found.shaped, ["$.a (rename: b, maxLength: 9)"]);
    let missing = explain(r#"{"result":{"a":1}}"#);
    assert_eq!([missing.dropped, missing.unmatched], [["$.result.a"], ["$.data (`result.root`)"]]);
}
