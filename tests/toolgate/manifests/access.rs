//! Each mistake in a View, a Policy or an `audit` gives one diagnostic, at its own line.

use serde_json::Value;

use super::{TOOL, UPSTREAM};
use crate::support::Manifests;

fn document(kind: &str, name: &str, rest: &str) -> String {
    format!("apiVersion: toolgate/v1\nkind: {kind}\nname: {name}\n{rest}\n")
}

fn view(name: &str, rest: &str) -> String {
    document("View", name, rest)
}

fn policy(rest: &str) -> String {
    document("Policy", "company", rest)
}

/// The tool `crm.find`, with these lines in place of its one path.
fn tool(projection: &str) -> String {
    TOOL.replace("  - $.id\n", &format!("{projection}\n"))
}

const ITEMS: &str = "  - {path: '$.items[*]', view: customer}";
const OWN_ROWS: &str = "rows: {where: {tenantId: '${caller.tenant}'}}\nprojection: [$.id]";

fn diagnostics(documents: &[String]) -> (String, Vec<Value>) {
    let text = format!("{UPSTREAM}---\n{}", documents.join("---\n"));
    let found = Manifests::of(&[("a.yaml", &text)]).diagnostics();
    (text, found)
}

/// A line that ends in `#! CODE` must have exactly that diagnostic, and no other line may have one.
/// Any words after the code must be part of its fix.
fn assert_marked(cases: impl IntoIterator<Item = Vec<String>>) {
    let wrong = cases.into_iter().filter_map(|documents| {
        let (text, found) = diagnostics(&documents);
        let marks = (1..).zip(text.lines()).filter_map(|(line, text)| {
            let mark = text.split_once("#! ")?.1;
            Some((line, mark.split_once(' ').unwrap_or((mark, ""))))
        });
        let marks: Vec<(u64, _)> = marks.collect();
        let is_right = marks.len() == found.len()
            && marks.iter().zip(&found).all(|((line, (code, fix)), found)| {
                found["line"] == *line
                    && found["code"] == *code
                    && found["fix"].as_str().is_some_and(|found| found.contains(fix))
            });
        (!is_right).then(|| format!("{text}\ngot {}\n\n", Value::from(found)))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_row_rule_that_cannot_be_read_is_an_error_in_the_view_and_no_tool_is_blamed() {
    let rules = [
        "rows: #! invalid-value `where`",
        "rows: {} #! invalid-value",
        "rows: [a] #! wrong-type",
        "rows:\n  where: {} #! invalid-value",
        "rows:\n  where: #! invalid-value",
        "rows:\n  where: a == 1 #! wrong-type",
        "rows:\n  wher: {a: 1} #! unknown-key did you mean `where`",
        "rows:\n  anyOf: [] #! invalid-value",
        "rows:\n  anyOf:\n    - {} #! invalid-value `requires` or `where`",
        "rows:\n  anyOf:\n    - requires: {} #! invalid-value",
        "rows:\n  anyOf:\n    - requires: hr.read #! wrong-type",
        "rows:\n  anyOf:\n    - requires: {capabilities: []} #! invalid-value",
        "rows:\n  anyOf:\n    - requires: {dataScope: [a]} #! unknown-key `dataScopes`",
        "rows:\n  anyOf:\n    - requires: {dataScopes: [a]}\n      optional: true #! misplaced-key",
        "rows:\n  optional: true #! misplaced-key\n  anyOf: [{where: {a: 1}}]",
        "rows:\n  where:\n    a: [] #! invalid-value",
        "rows:\n  where:\n    a: {ne: 1} #! wrong-type equality",
        "rows:\n  where:\n    a: [[1]] #! wrong-type",
        "rows:\n  where:\n    a: #! wrong-type `null`\n    b: null",
        "rows:\n  where: {a: } #! wrong-type `null`",
        "rows:\n  where: {a} #! wrong-type `null`",
        "rows:\n  where:\n    a: #! wrong-type `null`\n      - 1\n      -",
        "rows:\n  where: {a: null, b: ~, c: [null, 1], $.d.e: '${profile.e}', f: '$${f}'}",
        "rows:\n  where:\n    $..a: 1 #! invalid-path",
        "rows:\n  where:\n    a: ${args.a} #! misplaced-reference",
        "rows:\n  where:\n    a: ${profile.a?} #! misplaced-reference `?`",
        "rows:\n  where:\n    a: ${secret:A} #! misplaced-reference",
        "rows:\n  where:\n    a: ${A:-b} #! misplaced-reference",
        "rows:\n  where:\n    a: ${vars.a} #! misplaced-reference",
        "rows:\n  where:\n    a: ${auth.scope} #! misplaced-reference",
        "rows:\n  where:\n    a: t-${caller.tenant} #! misplaced-reference",
        "rows:\n  where:\n    a:\n      - 1\n      - ${caller.tennant} #! invalid-reference `caller.tenant`",
        "rows:\n  where:\n    a: $caller.tenant #! invalid-reference",
    ];
    assert_marked(rules.map(|rows| {
        let second = tool(ITEMS).replace("crm.find", "crm.list");
        vec![view("customer", &format!("{rows}\nprojection: [$.id]")), tool(ITEMS), second]
    }));
}

#[test]
fn a_wrong_path_is_reported_alike_in_a_tool_in_a_view_and_in_a_view_in_place() {
    let entries = [
        "- {path: $.a, view: custmer} #! unknown-view did you mean `customer`",
        "- {path: $.a, view: } #! wrong-type",
        "- {path: $.a, view: {}} #! missing-key",
        "- {path: $.a, view: {projection: []}} #! invalid-value",
        "- {path: $.a, view: {projection: text}} #! wrong-type",
        "- {path: $.a, view: customer, subtree: true} #! misplaced-key",
        "- {path: $.a, view: customer}\n- $.a.b #! view-overlap",
        "- {path: $.a, requires: {}} #! invalid-value",
        "- {path: $.a, requires: } #! invalid-value",
        "- {path: $.a, requires: [hr.read]} #! wrong-type",
        "- {path: $.a, requires: {capabilities: ['${caller.user}']}} #! misplaced-reference",
        "- {path: $.a, unmaskFor: {capabilities: [a]}} #! misplaced-key add a `mask`",
        "- {path: $.a, mask: last4, unmaskFor: {}} #! invalid-value",
        "- {path: $.a, accept: [never-return]} #! invalid-value",
        "- $.a[ #! invalid-path",
        "- $.Pass_Word #! never-return",
        "- $.a[?@.password].b #! never-return",
        "- {path: $.a, subtree: true} #! forbidden-by-policy",
        "- {path: $.a.*, anyKey: true} #! forbidden-by-policy",
        "- $.mobile #! personal-field",
        "- {path: $.mobile, accept: [personal-field]}",
        "- {path: $.salary, requires: {capabilities: [hr.read]}}",
        "- {path: $.a, requires: {capabilities: [a]}, view: {projection: [$.salary]}}",
        "- {path: $.owner, view: {projection: [$.address]}} #! personal-field",
        "- $.a[?@.b].c #! bypassed-filter `view`\n- $.a[*].d",
        "- $.total #! hidden-rows-counted\n- {path: '$.a[*]', view: customer}",
        "- {path: $.total, accept: [hidden-rows-counted]}\n- {path: '$.a[*]', view: customer}",
        "- $.next #! hidden-rows-counted\n- $.hasMore\n- {path: '$.a[*]', view: customer}",
        "- $.total\n- {path: $.a, view: customer}",
        "- $.total\n- {path: '$.a[*]', view: {projection: [$.id]}}",
        "- $.total #! hidden-rows-counted\n- {path: $.a, view: {projection: [{path: '$[*]', view: customer}]}}",
    ];
    assert_marked(entries.into_iter().flat_map(|entry| {
        let indented =
            |by: usize| entry.lines().map(|line| format!("\n{:by$}{line}", "")).collect::<String>();
        let rules = policy("neverReturn: [password]\nforbid: [subtree, anyKey]");
        let rules = if entry.contains("misplaced-key") { policy("forbid: [text]") } else { rules };
        let unused = view("other", &format!("projection:{}", indented(2)));
        let in_place = format!("  - path: $.x\n    view:\n      projection:{}", indented(8));
        [
            vec![tool(&indented(2))],
            vec![tool(&in_place)],
            vec![unused.clone()],
            vec![unused, tool("  - {path: $.x, view: other}")],
        ]
        .map(|documents| [documents, vec![view("customer", OWN_ROWS), rules.clone()]].concat())
    }));
}

#[test]
fn views_are_checked_against_each_other_and_against_their_tools() {
    let write = |projection| tool(projection).replace("readOnly: true", "readOnly: false");
    let page = view("page", &format!("projection:\n{ITEMS}"));
    let at_root = |name, next| {
        view(name, &format!("projection:\n  - {{path: $, view: {next}}} #! view-cycle"))
    };
    let counts = "rows: {where: {a: 1}}\nprojection:\n  - $.loginCount\n  - $.itemCount";
    assert_marked([
        vec![view("customer", &format!("projection:\n  - $.id\n{ITEMS}")), tool(ITEMS)],
        vec![at_root("customer", "other"), at_root("other", "customer"), tool(ITEMS)],
        vec![view("customer", OWN_ROWS), view("customer #! duplicate-name", OWN_ROWS)],
        vec![view("a/b #! invalid-name", OWN_ROWS)],
        vec![view("customer", "projection: [$.id #! yaml-syntax"), tool(ITEMS)],
        vec![view("customer", "projection: [$.id]"), write(ITEMS)],
        vec![
            view("customer", OWN_ROWS),
            page,
            write("  - {path: $.a, view: page} #! rows-on-write"),
        ],
        vec![view("customer", &format!("{counts} #! hidden-rows-counted\n{ITEMS}")), tool(ITEMS)],
        vec![view("customer", "accept: [personal-field]\nprojection: [$.mobile]"), tool(ITEMS)],
    ]);
}

#[test]
fn an_argument_that_names_a_withheld_field_in_every_call_is_a_warning() {
    let pay =
        view("customer", "projection: [$.id, {path: $.basePay, requires: {capabilities: [hr]}}]");
    let with = |name: &str, rest: &str| {
        tool(ITEMS)
            .replace("keyword: {type: string}}}", &format!("{name}: {{default: a}}}}}}{rest}"))
    };
    let tools = [
        with("base_pay__gt", " #! withheld-field-argument same rights"),
        with("minBasePay", "\naccept: [withheld-field-argument]"),
        with("base_payer", ""),
        with("basePay", "").replace("default: a", "type: string"),
        with("basePay", "").replace("readOnly: true", "readOnly: false"),
    ];
    assert_marked(tools.map(|tool| vec![pay.clone(), tool]));
}

#[test]
fn each_mistake_in_a_policy_has_its_line_and_its_fix() {
    let rules = [
        "neverReturn: [] #! invalid-value",
        "neverReturn: password #! wrong-type",
        "neverReturn: [$.user.password] #! invalid-value last name",
        "neverReturn: ['users[*].password'] #! invalid-value last name",
        "neverReturn: [user.password] #! unlikely-name each dot",
        "neverReturn: ['user.*'] #! invalid-value last name",
        "neverReturn: ['.*secret.*'] #! invalid-value only `*`",
        "neverReturn:\n  - password, idCard #! invalid-value of its own",
        "neverReturn: ['odata*context', 'ID card', $ref]",
        "scrub:\n  patterns:\n    a: \"\\bE[0-9]{6}\" #! invalid-pattern single quotes",
        "neverreturn: [password] #! unknown-key `neverReturn`",
        "forbid: [subtre] #! invalid-value did you mean `subtree`",
        "forbid: [text]\ntools: [] #! invalid-value",
        "forbid: [text]\ntools: [crm.fnd] #! unknown-tool did you mean `crm.find`",
        "forbid: [text]\ntools: ['crm.*', crm_find, '*']",
        "scrub: #! invalid-value",
        "scrub: {except: [id]} #! invalid-value",
        "scrub: {find: [phnoe]} #! invalid-value did you mean `phone`",
        "scrub: {find: [phone], unmaskFor: {}} #! invalid-value",
        "scrub:\n  patterns:\n    a: 'E\\d{6}'\n    b: '(E' #! invalid-pattern",
        "scrub:\n  patterns:\n    a: 'E*' #! invalid-pattern",
    ];
    assert_marked(rules.map(|rules| vec![policy(rules), TOOL.into()]));
    assert_marked([vec![policy("").replace("kind: Policy", "kind: Policy #! missing-key")]]);
}

#[test]
fn a_policy_rules_only_on_the_tools_that_it_matches_and_on_their_views() {
    let text = |mark| TOOL.replace("projection:\n  - $.id", &format!("projection: text {mark}"));
    let rules = |tools| policy(&format!("tools: [{tools}]\nforbid: [text, showErrors, subtree]"));
    let other = TOOL.replace("crm.find", "hr.find");
    let wide =
        |mark| view("customer", &format!("projection: [{{path: $.a, subtree: true}}] {mark}"));
    let loud = document("Upstream", "loud", "url: http://127.0.0.1:1\nresult: {errors: show}");
    let through = |mark| TOOL.replace("upstream: crm", &format!("upstream: loud {mark}"));
    let second = tool(ITEMS).replace("crm.find", "crm.list");
    assert_marked([
        vec![rules("crm.*"), text("#! forbidden-by-policy")],
        vec![rules("hr.*"), text(""), other.clone()],
        vec![rules("crm.*"), wide("#! forbidden-by-policy"), tool(ITEMS), second],
        vec![rules("hr.*"), wide(""), tool(ITEMS), other],
        vec![rules("crm.*"), format!("{TOOL}result: {{errors: show}} #! forbidden-by-policy\n")],
        vec![rules("crm.*"), loud.clone(), through("#! forbidden-by-policy inherits")],
        vec![rules("crm.*"), loud, through("") + "result: {errors: hide}\n"],
    ]);
}

#[test]
fn an_audit_names_declared_parameters_and_values_that_the_tool_returns() {
    let audits = [
        "{}",
        "{arguments: [keyword], result: ['$.items[*].id', '$.items[0].items[*].id', '$.tags[*]', $..id]}",
        "{result: [$.extra.a.b, '$.*[*].id']}",
        "{arguments: [keywrd]} #! unknown-argument did you mean `keyword`",
        "{result: [id]} #! invalid-path",
        "{result: ['$.items[*].name']} #! unmatched-audit-path",
        "{result: [\"$.items[*]['id','name']\"]} #! unmatched-audit-path",
        "{result: [$.items.id]} #! unmatched-audit-path",
    ];
    assert_marked(audits.map(|audit| {
        let paths = format!("{ITEMS}\n  - $.tags\n  - {{path: $.extra, subtree: true}}");
        let customer = view("customer", &format!("projection:\n  - $.id\n{ITEMS}"));
        vec![customer, format!("{}audit: {audit}\n", tool(&paths))]
    }));
}
