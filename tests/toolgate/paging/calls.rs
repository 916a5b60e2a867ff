//! What a paged tool sends and returns, also when its caller or its upstream misbehaves.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolgate::{AuditRecord, AuditSink, ErrorCode, Format};

use super::{BY_PATH, OWN_ROWS, call, items, layers, page};
use crate::support::{CALL, Manifests, Mock, READ, Reply, Rig, Wire, code, user};

const FIRST: &Value = &Value::Null;
const BY_ARGUMENT: &str = "target: {query: null, arguments: {after: '${page.token}'}}";

async fn rig(wire: Wire, yaml: &[&str], policy: Option<&str>) -> Rig {
    let (mock, yaml) = (Mock::start(wire).await, layers(&[&[BY_PATH], yaml].concat()));
    let folder = Manifests::new().upstream("crm", &mock, "");
    let folder = folder.tool(READ, &mock, &yaml).tool("crm.other", &mock, &yaml);
    if let Some(policy) = policy {
        folder.write(
            "policy.yaml",
            &format!("apiVersion: toolgate/v1\nkind: Policy\nname: p\n{policy}"),
        );
    }
    Rig::over(folder, mock, |builder| builder).await
}

fn query(rig: &Rig) -> String {
    rig.mock.last(CALL).uri.query().unwrap_or_default().into()
}

#[tokio::test]
async fn a_cursor_is_listed_and_works_only_unchanged_and_for_the_same_call() {
    let rig = rig(
        Wire::Rest,
        &["parameters: {properties: {n: {type: integer}}, maxProperties: 2}"],
        None,
    )
    .await;
    let listed = rig.engine.tools(&user("li")).unwrap()[0].definition(Format::Mcp);
    assert_eq!(listed["inputSchema"]["properties"]["cursor"]["type"], "string");
    rig.mock.always(CALL, Reply::data(json!({"items": items(&[1, 2, 3]), "next": "t"})));
    let first = call(&rig, READ, json!({"q": "a", "n": 1, "cursor": ""})).await.unwrap();
    let cursor = first["next"].as_str().unwrap();
    assert_eq!(first, json!({"data": {"items": items(&[1, 2])}, "next": cursor}));

    let mut wrong =
        vec![json!("2"), json!(2), json!({}), json!(cursor[1..]), json!(format!("{cursor}AAAA"))];
    wrong.extend((0..cursor.len()).map(|at| {
        let other = if &cursor[at..=at] == "A" { "B" } else { "A" };
        json!([&cursor[..at], other, &cursor[at + 1..]].concat())
    }));
    let damaged = wrong.into_iter().map(|it| (READ, json!({"q": "a", "n": 1, "cursor": it})));
    for (tool, arguments) in damaged.chain([
        (READ, json!({"q": "b", "n": 1, "cursor": cursor})),
        (READ, json!({"q": "a", "cursor": cursor})),
        ("crm.other", json!({"q": "a", "n": 1, "cursor": cursor})),
    ]) {
        assert_eq!(code(call(&rig, tool, arguments).await), ErrorCode::InvalidArguments);
    }
    assert_eq!(rig.mock.count(CALL), 1);

    let second = call(&rig, READ, json!({"cursor": cursor, "n": "1", "q": "a"})).await.unwrap();
    assert_eq!((&second["data"]["items"], query(&rig)), (&items(&[3]), "n=1&q=a".into()));
}

#[tokio::test]
async fn a_token_keeps_its_json_type_over_mcp() {
    let rig = rig(Wire::Stateless, &[BY_ARGUMENT], None).await;
    for token in
        [json!(7), json!("7"), json!(0), json!(u64::MAX), json!([3, "a"]), json!({"k": "a\"b"})]
    {
        let first = page(&rig, FIRST, json!({"items": items(&[1]), "next": token})).await.unwrap();
        assert_eq!(rig.mock.last(CALL).body["params"]["arguments"], json!({}));
        let last = page(&rig, &first["next"], json!({"items": items(&[2])})).await.unwrap();
        assert_eq!(rig.mock.last(CALL).body["params"]["arguments"], json!({"after": token}));
        assert_eq!(last, json!({"data": {"items": items(&[2])}, "next": null}));
    }
}

#[tokio::test]
async fn a_token_stays_text_in_a_url() {
    let rig = rig(
        Wire::Rest,
        &["target: {path: '/list/${page.token:-1}', query: {after: '${page.token:-1}'}}"],
        None,
    )
    .await;
    let first =
        page(&rig, FIRST, json!({"items": items(&[1]), "next": "../a?b=1&c"})).await.unwrap();
    page(&rig, &first["next"], json!({"items": []})).await.unwrap();
    let sent = rig.mock.last(CALL).uri.to_string();
    assert_eq!(sent, "/api/list/..%2Fa%3Fb%3D1%26c?after=..%2Fa%3Fb%3D1%26c");
}

#[tokio::test]
async fn each_way_of_ending_ends_and_hidden_rows_do_not() {
    let rig =
        rig(Wire::Rest, &[OWN_ROWS, "page: {more: {path: $.more, equals: true}}"], None).await;
    let [own, other] = ["li", "wu"].map(|owner| json!([{"id": 1, "owner": owner}]));
    for (response, goes_on) in [
        (json!({"items": own}), false),
        (json!({"items": own, "next": null}), false),
        (json!({"items": own, "next": ""}), false),
        (json!({"items": own, "more": null, "next": "t"}), false),
        (json!({"items": own, "renamed": true, "next": "t"}), true),
        (json!({"items": own, "more": false, "next": "t"}), false),
        (json!({"items": [], "next": "t"}), false),
        (json!({"items": [], "more": true, "next": "t"}), true),
        (json!({"items": [], "more": true}), false),
        (json!({"items": other, "more": true, "next": "t"}), true),
    ] {
        let result = page(&rig, FIRST, response.clone()).await.unwrap();
        assert_eq!(result["next"].is_string(), goes_on, "{response}");
    }
    for response in [
        json!({"items": own, "more": true, "renamed": "t"}),
        json!({"items": own, "more": true, "next": ""}),
        json!({"items": own, "more": "true", "next": "t"}),
        json!({"items": own, "more": true, "next": true}),
        json!({"items": own, "more": true, "next": "t".repeat(9000)}),
        json!({"renamed": own, "more": true, "next": "t"}),
    ] {
        assert_eq!(code(page(&rig, FIRST, response).await), ErrorCode::UnexpectedResult);
    }
}

#[tokio::test]
async fn an_upstream_may_be_allowed_empty_pages() {
    let rig = rig(Wire::Rest, &["page: {endOnEmpty: false}"], None).await;
    assert!(
        page(&rig, FIRST, json!({"items": [], "next": "t"})).await.unwrap()["next"].is_string()
    );
}

#[tokio::test]
async fn empty_pages_before_the_last_lose_no_item() {
    let by_token = rig(Wire::Rest, &[], None).await;
    for n in 1..=10 {
        by_token.mock.queue(CALL, Reply::data(json!({"items": [], "next": n})));
    }
    // A request that looks ahead is retried like any other.
    by_token.mock.queue(CALL, Reply::reset());
    let result = page(&by_token, FIRST, json!({"items": items(&[7])})).await.unwrap();
    assert_eq!(result, json!({"data": {"items": items(&[7])}, "next": null}));
    assert_eq!(query(&by_token), "after=10");

    let yaml = [
        "target: {query: {after: '${page.token:-1}'}}",
        "page: {next: number, more: {path: $.has, equals: true}}",
    ];
    let by_number = rig(Wire::Rest, &yaml, None).await;
    let result = page(&by_number, FIRST, json!({"items": [], "has": true})).await.unwrap();
    assert!(result["next"].is_string());
}

#[tokio::test]
async fn an_upstream_that_gives_tokens_for_ever_ends() {
    for (yaml, requests) in [(&[][..], 11), (&["page: {endOnEmpty: true}"], 1)] {
        let rig = rig(Wire::Rest, yaml, None).await;
        for n in 0..20 {
            rig.mock.queue(CALL, Reply::data(json!({"items": [], "next": n})));
        }
        let result = call(&rig, READ, json!({})).await.unwrap();
        assert_eq!((&result["next"], rig.mock.count(CALL)), (&Value::Null, requests));
    }
}

#[tokio::test]
async fn a_token_that_comes_back_fails_before_any_item_repeats() {
    let rig = rig(Wire::Rest, &[], None).await;
    let first = page(&rig, FIRST, json!({"items": items(&[1]), "next": "a"})).await.unwrap();
    let again = json!({"items": items(&[1, 2, 3]), "next": "a"});
    assert_eq!(code(page(&rig, &first["next"], again.clone()).await), ErrorCode::UnexpectedResult);
    let second = page(&rig, &first["next"], json!({"items": items(&[2]), "next": "b"})).await;
    assert_eq!(
        code(page(&rig, &second.unwrap()["next"], again).await),
        ErrorCode::UnexpectedResult
    );
}

#[tokio::test]
async fn an_upstream_that_ignores_a_count_fails_before_any_item_repeats() {
    for next in ["number", "offset"] {
        let counted = "target: {query: {after: '${page.token:-1}'}}";
        let rig =
            rig(Wire::Rest, &[OWN_ROWS, counted, &format!("page: {{next: {next}}}")], None).await;
        let rows = |own: &[u32], hidden: u32| {
            let own = own.iter().map(|id| json!({"id": id, "owner": "li"}));
            json!({"items": Vec::from_iter(own.chain([json!({"id": hidden, "owner": "wu"})]))})
        };
        let next = async |cursor: &Value, response| {
            page(&rig, cursor, response).await.unwrap()["next"].take()
        };
        let second = next(FIRST, rows(&[1], 8)).await;
        assert_eq!(second, next(FIRST, rows(&[1], 9)).await, "a cursor depends on a hidden row");
        assert_eq!(code(page(&rig, &second, rows(&[1], 8)).await), ErrorCode::UnexpectedResult);

        // Pages that show nothing look alike, and are no repeat.
        let fourth = next(&next(&second, rows(&[], 8)).await, rows(&[], 9)).await;
        let fifth = next(&fourth, rows(&[2], 8)).await;
        assert_eq!(code(page(&rig, &fifth, rows(&[2], 8)).await), ErrorCode::UnexpectedResult);
    }
}

#[tokio::test]
async fn a_list_that_is_missing_from_a_view_is_not_the_end_while_more_holds() {
    let yaml = "page: {more: {path: $.more, equals: true}}
projection: [{path: $.a, view: {projection: [$.n, '$.items[*].id']}}]";
    let rig = rig(Wire::Rest, &[yaml], None).await;
    let response = json!({"a": {"n": 1, "renamed": items(&[1])}, "more": true, "next": "t"});
    assert_eq!(code(page(&rig, FIRST, response).await), ErrorCode::UnexpectedResult);
}

#[tokio::test]
async fn an_xml_element_with_attributes_gives_its_text() {
    let yaml = "result: {format: xml}\nprojection: ['$.r.item[*].id']
page: {next: {path: $.r.token}, total: {path: $.r.n}}";
    let rig = rig(Wire::Rest, &[yaml], None).await;
    for token in [r#"<token at="0">t</token>"#, r#"<token at="1"/>"#] {
        let body = format!(r#"<r><item><id>1</id></item><n type="integer">2</n>{token}</r>"#);
        rig.mock.queue(CALL, Reply::raw([body]));
    }
    let first = rig.read().await.unwrap();
    let last = call(&rig, READ, json!({"cursor": first["next"]})).await.unwrap();
    assert_eq!((&last["next"], &last["total"], &*query(&rig)), (FIRST, &json!(2), "after=t"));
}

#[tokio::test]
async fn tokens_and_totals_are_read_from_headers_and_urls() {
    for (next, header, body_next) in [
        ("{path: null, header: X-Next}", ("x-next", "a b"), json!(null)),
        ("{path: null, link: after}", ("link", "</x?secret=1&after=a%20b>; rel=next"), json!(null)),
        ("{param: after}", ("x-other", ""), json!("/x?after=a+b")),
    ] {
        let rig = rig(
            Wire::Rest,
            &[&format!("page: {{next: {next}, total: {{header: X-Total}}}}")],
            None,
        )
        .await;
        let reply = Reply::data(json!({"items": items(&[1]), "next": body_next}));
        rig.mock.always(CALL, reply.header(header.0, header.1).header("x-total", "12"));
        let first = call(&rig, READ, json!({})).await.unwrap();
        let last = page(&rig, &first["next"], json!({"items": items(&[2])})).await.unwrap();
        assert_eq!((&first["total"], query(&rig)), (&json!(12), "after=a+b".into()));
        assert_eq!(last, json!({"data": {"items": items(&[2])}, "next": null, "total": null}));
    }
}

#[tokio::test]
async fn a_next_link_without_its_parameter_is_not_taken_for_the_end() {
    let rig = rig(Wire::Rest, &["page: {next: {path: null, link: page}}"], None).await;
    let reply = Reply::data(json!({"items": items(&[1])})).header("link", "</x?after=1>; rel=next");
    rig.mock.always(CALL, reply);
    assert_eq!(code(rig.read().await), ErrorCode::UnexpectedResult);
}

#[tokio::test]
async fn a_policy_keeps_what_it_hides_out_of_a_cursor() {
    let policy = "neverReturn: [password]\nscrub: {find: [email]}";
    let rig = rig(Wire::Rest, &["page: {total: {path: $.total}}"], Some(policy)).await;
    for token in [json!("li@example.com"), json!(["li@example.com"]), json!({"password": 1})] {
        let outcome = page(&rig, FIRST, json!({"items": items(&[1]), "next": token})).await;
        assert_eq!(code(outcome), ErrorCode::UnexpectedResult);
    }
    let result =
        page(&rig, FIRST, json!({"items": items(&[1]), "next": "t", "total": "li@example.com"}));
    assert_eq!(result.await.unwrap()["total"], Value::Null);
}

#[tokio::test]
async fn an_item_that_cannot_fit_fails_and_is_not_skipped() {
    let rig = rig(Wire::Rest, &["result: {maxBytes: 120}"], None).await;
    let response = json!({"items": [{"id": 1}, {"id": "x".repeat(120)}, {"id": 3}]});
    let first = page(&rig, FIRST, response.clone()).await.unwrap();
    assert_eq!(first["data"]["items"], items(&[1]));
    assert_eq!(code(page(&rig, &first["next"], response).await), ErrorCode::ResultTooLarge);
}

#[tokio::test]
async fn the_main_list_is_found_in_any_shape_of_result() {
    let three = items(&[1, 2, 3]);
    for (yaml, response, second) in [
        (
            "projection: ['$.names[*]', $.n]",
            json!({"names": ["a", "b", "c"], "n": 1}),
            json!({"names": ["c"], "n": 1}),
        ),
        (
            "projection: [{path: $.by.*.id, anyKey: true}]",
            json!({"by": {"a": {"id": 1}, "b": {"id": 2}, "c": {"id": 3}}}),
            json!({"by": {"c": {"id": 3}}}),
        ),
        (
            "projection: [{path: $.a, view: {projection: ['$.b[*].id']}}]",
            json!({"a": {"b": three}}),
            json!({"a": {"b": items(&[3])}}),
        ),
        (
            "projection: ['$.a[*].id', {path: '$.b[*].id', optional: true}]",
            json!({"b": three, "a": three}),
            json!({"b": three, "a": items(&[3])}),
        ),
        (
            "result: {root: $.a}\nprojection: [{path: '$.b[*]', rename: rows, view: {projection: [$.id]}}]",
            json!({"a": {"b": three}}),
            json!({"rows": items(&[3])}),
        ),
        (
            "projection: [{path: $.a, rename: b, view: {projection: [{path: '$.b[*]', rename: a}]}}]",
            json!({"a": {"b": [1, 2, 3]}}),
            json!({"b": {"a": [3]}}),
        ),
    ] {
        let rig = rig(Wire::Rest, &["target: {query: null}\npage: {next: null}", yaml], None).await;
        let first = page(&rig, FIRST, response.clone()).await.unwrap();
        let last = page(&rig, &first["next"], response).await.unwrap();
        assert_eq!(last, json!({"data": second, "next": null}), "{yaml}");
    }
}

#[tokio::test]
async fn the_audit_records_the_items_of_each_page() {
    #[derive(Default)]
    struct Subjects(Mutex<Vec<String>>);
    impl AuditSink for Subjects {
        fn record(&self, record: &AuditRecord<'_>) {
            self.0.lock().extend(record.details.as_ref().map(|it| it.subjects.to_owned()));
        }
    }
    let (mock, subjects) = (Mock::start(Wire::Rest).await, Arc::<Subjects>::default());
    let yaml = layers(&[BY_PATH, "audit: {result: ['$.items[*].id']}"]);
    let folder = Manifests::new().upstream("crm", &mock, "").tool(READ, &mock, &yaml);
    let rig = Rig::over(folder, mock, |builder| builder.audit(subjects.clone())).await;
    let response = json!({"items": items(&[1, 2, 3])});
    let first = page(&rig, FIRST, response.clone()).await.unwrap();
    page(&rig, &first["next"], response).await.unwrap();
    assert_eq!(*subjects.0.lock(), ["[1,2]", "[3]"]);
}

#[tokio::test]
async fn items_are_counted_under_a_root_and_in_every_format() {
    let offsets = "target: {query: {after: '${page.token:-0}'}}\npage: {next: offset}";
    for (yaml, body, total) in [
        (
            "result: {root: $.a}\npage: {total: {path: $.n}}\nprojection: ['$[*].id']",
            r#"{"n": 9, "a": [{"id": 1}]}"#,
            json!(9),
        ),
        ("result: {format: csv}\nprojection: ['$[*].id']", "id,name\r\n1,a\r\n", json!(null)),
        (
            "result: {format: xml}\nprojection: ['$.r.item[*].id']
page: {more: {path: $.r.more, equals: true}, total: {path: $.r.n}}",
            "<r><more>true</more><n>9</n><item><id>1</id></item></r>",
            json!(9),
        ),
    ] {
        let rig = rig(Wire::Rest, &[offsets, yaml], None).await;
        rig.mock.always(CALL, Reply::raw([body]));
        let first = rig.read().await.unwrap();
        rig.mock.always(CALL, Reply::raw([body.replace('1', "2")]));
        call(&rig, READ, json!({"cursor": first["next"]})).await.unwrap();
        assert_eq!((&first["total"], query(&rig)), (&total, "after=1".into()), "{yaml}");
    }
}

#[tokio::test]
async fn a_paged_tool_can_be_a_step_and_have_steps() {
    let outer = "
steps: [{name: owner, tool: crm.list, arguments: {q: '${args.q}'}, outputs: {id: '$.items[*].id'}}]
target: {path: '/other/${steps.owner.id}'}";
    let mock = Mock::start(Wire::Rest).await;
    let folder = Manifests::new().upstream("crm", &mock, "").tool(READ, &mock, BY_PATH);
    let folder = folder.tool("crm.other", &mock, &layers(&[BY_PATH, outer]));
    let rig = Rig::over(folder, mock, |builder| builder).await;
    let further = || Reply::data(json!({"items": items(&[5]), "next": "t"}));
    rig.mock.always(CALL, Reply::data(json!({"items": items(&[7])})));
    rig.mock.queue(CALL, further());
    assert_eq!(code(call(&rig, "crm.other", json!({"q": "a"})).await), ErrorCode::InvalidArguments);

    rig.mock.queue(CALL, Reply::data(json!({"items": items(&[7])}))).queue(CALL, further());
    let cursor = call(&rig, "crm.other", json!({"q": "a"})).await.unwrap()["next"].take();
    // Only the step gets `q`, and the cursor is bound to it all the same.
    let moved = call(&rig, "crm.other", json!({"q": "b", "cursor": cursor})).await;
    assert_eq!(code(moved), ErrorCode::InvalidArguments);
    call(&rig, "crm.other", json!({"q": "a", "cursor": cursor})).await.unwrap();
    assert_eq!(rig.mock.last(CALL).uri.to_string(), "/api/other/7?after=t");
}
