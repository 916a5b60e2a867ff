//! Row rules, `requires` and `unmaskFor`.

use super::assert_unfit;
use super::yaml::{seen, selection, tool, viewer};
use crate::projection::{FieldErrorKind, Projector, ResponseBody, ResultRules};

const NOT_FOUND: &str = "not_found: there is no such record, or this caller may not see it";

/// A tool with these paths, beside a view `v` with these row rules and fields.
fn with_view(paths: &str, rows: &str, fields: &str) -> Projector {
    tool(&format!("{{projection: {paths}, views: {{v: {{rows: {rows}, projection: {fields}}}}}}}"))
        .unwrap()
}

fn list(rows: &str) -> Projector {
    with_view(r#"[{path: "$[*]", view: v}]"#, rows, "[$.id]")
}

const OWN_TENANT: &str = r#"{where: {t: "${caller.tenant}"}}"#;

#[test]
fn a_record_passes_by_where_and_one_alternative_in_any_order_of_members() {
    let tool = list(
        r#"{where: {t: "${caller.tenant}", deleted: false}, anyOf: [
            {requires: {dataScopes: [all]}},
            {requires: {dataScopes: [store]}, where: {store: "${profile.stores}"}},
            {where: {$.owner.id: "${caller.user}"}}]}"#,
    );
    let body = r#"[
        {"id":1,"t":"acme","deleted":false,"store":3,"owner":{"id":"wu"}},
        {"owner":{"id":"li"},"store":"9","deleted":false,"\u0074":"\u0061cme","id":2},
        {"id":3,"t":"other","deleted":false,"store":3,"owner":{"id":"li"}},
        {"id":4,"t":"acme","deleted":"false","store":3,"owner":{"id":"li"}},
        {"id":5,"t":"acme","deleted":false,"store":"7","owner":null}, null, 6]"#;

    assert_eq!(seen(&tool, "{holds: [all]}", body), r#"[{"id":1},{"id":2},{"id":5}]"#);
    let manager = "{holds: [store], profile: {stores: [7]}}";
    assert_eq!(seen(&tool, manager, body), r#"[{"id":2},{"id":5}]"#);
    assert_eq!(seen(&tool, "{holds: [store]}", body), r#"[{"id":2}]"#);
    assert_eq!(seen(&tool, "{tenant: nobody, holds: [all]}", body), "[]");
    assert_eq!(super::outcome(&tool, ResponseBody::Rest(body.as_bytes())), "[]");
}

#[test]
fn only_an_integer_and_its_digits_are_equal_across_types() {
    let body = r#"[{"id":1,"k":7},{"id":2,"k":"7"},{"id":3,"k":7.0},{"id":4,"k":"7.0"},{"id":5,"k":"07"},
        {"id":6,"k":[7]},{"id":7,"k":true},{"id":8,"k":null},{"id":9},{"id":10,"k":""}]"#;
    let ids = |value: &str| {
        let found = seen(&list(&format!("{{where: {{k: {value}}}}}")), "{}", body);
        found.replace(|c: char| !c.is_ascii_digit() && c != ',', "")
    };
    assert_eq!(ids("7"), "1,2,3");
    assert_eq!(ids("'7'"), "1,2");
    assert_eq!(ids("'true'"), "");
    assert_eq!(ids("[true, null]"), "7,8,9");
    assert_eq!(seen(&list(r#"{where: {"$.k[*]": 7}}"#), "{}", body), r#"[{"id":6}]"#);
}

#[test]
fn a_trusted_value_that_is_absent_or_unusable_is_forbidden() {
    let strict = list(r#"{where: {k: "${profile.k}"}}"#);
    let lenient = list(r#"{anyOf: [{where: {k: "${profile.k}"}}]}"#);
    let body = r#"[{"id":1,"k":null},{"id":2,"k":""},{"id":3}]"#;
    assert!(seen(&strict, "{}", body).starts_with("forbidden"));
    assert_eq!(seen(&lenient, "{}", body), "[]");
    assert!(seen(&lenient, "{profile: {k: {a: 1}}}", body).starts_with("forbidden"));
    assert_eq!(seen(&strict, "{profile: {k: []}}", body), "[]");
}

#[test]
fn a_hidden_record_cannot_be_told_from_none() {
    let paths = r#"[{path: $.data.customer, view: v}, "$.notes[*]"]"#;
    let lookup = with_view(paths, OWN_TENANT, r#"[$.id, "$.tags[*]"]"#);
    for body in [
        r#"{"data":{"customer":{"id":1,"t":"other"}},"notes":[]}"#,
        r#"{"data":{"customer":{"id":{"wrong":"kind"},"tags":{"a":1},"t":"other"}},"notes":[]}"#,
        r#"{"data":{"customer":null}}"#,
        r#"{"data":{"other":1}}"#,
        r#"{"data":null}"#,
        "{}",
        "",
    ] {
        assert_eq!(seen(&lookup, "{}", body), NOT_FOUND, "{body}");
    }
    let root = with_view("[{path: $, view: v}]", OWN_TENANT, "[$.id]");
    assert_eq!(seen(&root, "{}", r#"{"id":1,"t":"other"}"#), NOT_FOUND);
    assert_eq!(seen(&root, "{}", r#"{"id":1,"t":"acme"}"#), r#"{"id":1}"#);
    let optional = with_view("[{path: $.c, view: v, optional: true}]", OWN_TENANT, "[$.id]");
    assert_eq!(seen(&optional, "{}", r#"{"c":{"id":1,"t":"other"}}"#), "{}");
    assert_eq!(seen(&optional, "{}", r#"{"c":null}"#), "{}");
    let write = tool("{write: true, projection: [{path: $.c, view: {projection: [$.id]}}]}");
    assert_eq!(seen(&write.unwrap(), "{}", r#"{"c":null}"#), r#"{"c":null}"#);
}

#[test]
fn a_renamed_member_fails_the_call_unless_it_is_optional() {
    let body = r#"[{"id":1,"tenant":"SECRET"}]"#;
    assert_unfit(&seen(&list(OWN_TENANT), "{}", body), "a row rule of the view `v` reads `t`");
    assert_unfit(&seen(&list("{where: {deletedAt: null}}"), "{}", body), "reads `deletedAt`");
    assert_eq!(seen(&list("{where: {t: acme}, optional: true}"), "{}", body), "[]");
    assert_eq!(seen(&list("{where: {$.a.b: 1}}"), "{}", r#"[{"id":1,"a":null}]"#), "[]");
    assert_eq!(seen(&list(OWN_TENANT), "{}", "[]"), "[]");
}

#[test]
fn a_member_that_is_written_twice_decides_nothing() {
    let outcome = seen(&list(OWN_TENANT), "{}", r#"[{"t":"acme","id":1,"t":"SECRET"}]"#);
    assert_unfit(&outcome, "same key twice");
}

#[test]
fn views_recur_to_the_deepest_level_and_in_maps() {
    let fields = r#"[$.id, {path: $.next, view: v}, {path: "$.byName.*", anyKey: true, view: v}]"#;
    let tool = with_view("[{path: $, view: v}]", OWN_TENANT, fields);
    let body = r#"{"t":"acme","next":{"next":{"id":3,"t":"acme"},"t":"other"},
        "byName":{"SECRET":{"id":4,"t":"other"},"b":{"id":5,"t":"acme"}}}"#;
    assert_eq!(seen(&tool, "{}", body), r#"{"byName":{"b":{"id":5}}}"#);

    let deep = r#"{"next":"#.repeat(127) + r#"{"t":"other"}"# + &r#","t":"acme"}"#.repeat(127);
    assert_eq!(seen(&tool, "{}", &deep), r#"{"next":"#.repeat(126) + "{}" + &"}".repeat(126));
}

#[test]
fn a_hidden_record_is_no_evidence_and_takes_no_room() {
    let fields = r#"[$.id, "$.notes[?@.public == true].text"]"#;
    let tool = with_view(r#"[{path: "$[*]", view: v}]"#, OWN_TENANT, fields);
    let hidden = r#"{"notes":[{"public":true}],"t":"other"}"#;
    let own = r#"{"notes":[{"text":"SECRET"}],"t":"acme"}"#;
    assert_unfit(&seen(&tool, "{}", &format!("[{hidden},{own}]")), "in the view `v`, the filter");
    let large =
        format!(r#"[{{"id":"{}","t":"other"}},{{"id":1,"t":"acme"}}]"#, "x".repeat(2 << 20));
    assert_eq!(seen(&tool, "{}", &large), r#"[{"id":1}]"#);
}

#[test]
fn in_a_filter_of_a_view_the_root_is_the_record() {
    let tool = with_view(r#"[{path: "$[*]", view: v}]"#, "{}", r#"["$.l[?@ == $.main]"]"#);
    let body = r#"[{"l":[1,2],"main":1},{"l":[1,2],"main":2}]"#;
    assert_eq!(seen(&tool, "{}", body), r#"[{"l":[1]},{"l":[2]}]"#);
}

#[test]
fn requires_and_masks_apply_wherever_paths_overlap() {
    let tool = tool(
        r#"projection: [{path: $.a, subtree: true}, {path: $.a.pay, requires: {capabilities: [hr]}},
            {path: $.a.tel, mask: redact, unmaskFor: {capabilities: [pii], dataScopes: [all]}},
            {path: $.b.pay, requires: {capabilities: [hr]}}]"#,
    )
    .unwrap();
    let body = r#"{"a":{"id":1,"pay":{"base":9},"tel":"5"},"b":{"pay":8}}"#;
    assert_eq!(seen(&tool, "{holds: [pii]}", body), r#"{"a":{"id":1,"tel":"***"}}"#);
    assert_eq!(seen(&tool, "{holds: [hr, pii, all]}", body), body);
    let renamed = r#"{"a":{"salary":"SECRET","tel":"5"}}"#;
    assert_unfit(&seen(&tool, "{}", renamed), "`requires` on `$.a.pay` does not find `pay`");
}

#[test]
fn items_that_only_have_hidden_fields_are_no_mismatch() {
    let tool =
        tool(r#"projection: ["$[*].id", {path: "$[*].pay", requires: {capabilities: [hr]}}]"#);
    assert_eq!(seen(&tool.unwrap(), "{}", r#"[{"pay":1}]"#), "[{}]");
}

#[test]
fn nothing_else_may_reach_what_a_view_owns() {
    let kind = |paths: &str| {
        let views = "{v: {projection: [$.id]}, round: {projection: [{path: $, view: round}]}}";
        tool(&format!("{{projection: {paths}, views: {views}}}")).err().map(|errors| errors[0].kind)
    };
    let beside = |other: &str| kind(&format!(r#"[{{path: "$.d.items[*]", view: v}}, {other}]"#));
    for other in [
        r#""$.d.items[0].pay""#,
        r#""$.d['total','items'][?@.id].pay""#,
        r#"{path: "$.*.items", anyKey: true}"#,
        "{path: $.d, subtree: true}",
        r#"{path: "$.d.items[1:]", view: v}"#,
    ] {
        assert_eq!(beside(other), Some(FieldErrorKind::ViewOverlap), "{other}");
    }
    assert_eq!(beside("$.d.total"), None);
    assert_eq!(kind("[{path: $, view: w}]"), Some(FieldErrorKind::UnknownView));
    assert_eq!(kind("[{path: $.a, view: round}]"), Some(FieldErrorKind::ViewCycle));
    assert_eq!(kind("[{path: $, view: v, subtree: true}]"), Some(FieldErrorKind::InvalidOption));
}

#[test]
fn explain_says_which_rule_hid_how_many_rows() {
    let tool = list(r#"{where: {t: acme}, anyOf: [{where: {owner: li}}]}"#);
    let body = br#"[{"t":"a"},{"t":"b"},{"t":"acme","owner":"wu"},{"t":"acme","owner":"li"}]"#;
    let viewer = viewer(&tool, "{}").unwrap();
    let explanation = tool.explain(&viewer, ResponseBody::Rest(body));
    let hidden = [("where `t` in the view `v`".into(), 2), ("anyOf in the view `v`".into(), 1)];
    assert_eq!(explanation.hidden_rows, hidden);
    assert_eq!(explanation.unmatched, ["$.id in the view `v`"]);
    assert_eq!(tool.project_for(&viewer, ResponseBody::Rest(body), None, None).1, 3);
}

#[test]
fn a_hidden_record_that_fails_the_success_condition_is_not_found() {
    let paths = selection("[{path: $, view: {rows: {where: {t: acme}}, projection: [$.id]}}]");
    let success = Some(super::sources::condition("$.state", "0"));
    let rules = ResultRules { success, ..ResultRules::default() };
    let tool = Projector::compile(paths, rules).unwrap();
    assert_eq!(seen(&tool, "{}", r#"{"t":"other","state":1,"detail":"SECRET"}"#), NOT_FOUND);
    for body in [r#"{"t":"acme","state":1}"#, r#"{"state":1,"message":"try later"}"#] {
        assert_eq!(seen(&tool, "{}", body), format!("failed: {body}"));
    }
}

#[test]
fn an_item_that_only_wraps_a_hidden_record_goes_with_it() {
    let seen = |paths: &str, list: &str, member: &str| {
        let item = |id, t| format!(r#"{{"note":"{t}","{member}":{{"id":{id},"t":"{t}"}}}}"#);
        let body =
            format!(r#"{{"{list}":[{},{},{}]}}"#, item(1, "x"), item(2, "acme"), item(3, "x"));
        let paths = format!("[{{path: '$.{list}[*].{member}', view: v}}{paths}]");
        seen(&with_view(&paths, OWN_TENANT, "[$.id]"), "{}", &body)
    };
    assert_eq!(seen("", "rows", "doc"), r#"{"rows":[{"doc":{"id":2}}]}"#);
    let hits = seen(", '$.hits[*].note'", "hits", "_source");
    assert_eq!(hits, r#"{"hits":[{"note":"acme","_source":{"id":2}}]}"#);
    // An order is no wrapper of its customer.
    let orders = seen(", '$.orders[*].note'", "orders", "customer");
    assert_eq!(orders.matches("note").count(), 3, "{orders}");
}

#[test]
fn a_wrapper_goes_only_with_its_own_record_and_takes_its_key_along() {
    let by_name = with_view("[{path: '$.*.a.b', view: v, anyKey: true}]", OWN_TENANT, "[$.id]");
    let body = r#"{"Ada":{"a":{"b":{"id":1,"t":"x"}}},"Li":{"a":{"b":{"id":2,"t":"acme"}}}}"#;
    assert_eq!(seen(&by_name, "{}", body), r#"{"Li":{"a":{"b":{"id":2}}}}"#);

    let paths = "[{path: '$.edges[*].node', view: v}, {path: '$.edges[*].by', view: v}]";
    let nested = with_view(paths, OWN_TENANT, "[$.id, {path: '$.edges[*].node', view: v}]");
    let body =
        r#"{"edges":[{"by":{"t":"x"},"node":{"id":1,"t":"acme","edges":[{"node":{"t":"x"}}]}}]}"#;
    assert_eq!(seen(&nested, "{}", body), r#"{"edges":[{"node":{"id":1,"edges":[]}}]}"#);
}

#[test]
fn a_flag_that_every_record_has_in_another_type_fails_the_call() {
    let tool = list("{where: {deleted: false}}");
    assert_unfit(&seen(&tool, "{}", r#"[{"id":1,"deleted":0},{"deleted":"false"}]"#), "deleted");
    assert_eq!(seen(&tool, "{}", r#"[{"id":1,"deleted":0},{"id":2,"deleted":true}]"#), "[]");
    assert_eq!(seen(&tool, "{}", r#"[{"id":1,"deleted":"2024-01-31"}]"#), "[]");
    assert_unfit(&seen(&list("{where: {deleted: 0}}"), "{}", r#"[{"deleted":false}]"#), "deleted");
}

#[test]
fn a_standard_wrapper_is_known_at_the_top_in_a_view_and_under_requires() {
    let body = r#"[{"c":"x","_source":{"id":1,"t":"x"}},{"c":"a","_source":{"id":2,"t":"acme"}}]"#;
    let own = r#"[{"c":"a","_source":{"id":2}}]"#;
    for (paths, expected) in [
        ("['$[*].c', {path: '$[*]._source', view: v}]", own),
        ("[{path: '$[*]', view: {projection: [$.c, {path: $._source, view: v}]}}]", own),
        ("['$[*].c', {path: '$[*]._source', view: v, requires: {capabilities: [hr]}}]", "[]"),
    ] {
        assert_eq!(seen(&with_view(paths, OWN_TENANT, "[$.id]"), "{}", body), expected, "{paths}");
    }
    for (list, kept) in [("edges", 1), ("pods", 2)] {
        let paths = format!(
            "[{{path: '$.{list}[*]', view: {{projection: [$.c, {{path: $.node, view: v}}]}}}}]"
        );
        let body = format!(r#"{{"{list}":{}}}"#, body.replace("_source", "node"));
        let result = seen(&with_view(&paths, OWN_TENANT, "[$.id]"), "{}", &body);
        assert_eq!(result.matches(r#""c":"#).count(), kept, "{result}");
    }
}
