//! The audit log says who read what, for the tools that ask for it.

use serde_json::{Value, json};

use crate::support::{
    CALL, Manifests, Mock, READ, Reply, SEARCH, Served, WRITE, Wire, admin, customer, customers,
    login, send, token,
};

const AUDITED: &str = "
parameters: {properties: {id: {type: integer}, note: {type: string}, page: {type: integer, default: 1}}}
audit: {arguments: [note, id, page], result: ['$.items[*].id']}";
const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

async fn serve(audit: &str) -> Served {
    let mock = Mock::start(Wire::Rest).await;
    let search =
        format!("projection: [{{path: '$.items[*]', view: customer}}]\n{AUDITED}\n---\n{audit}");
    let folder = customers(&mock, "").tool(SEARCH, &mock, &search);
    let folder = folder.tool(READ, &mock, "projection: [$.customer.id]");
    Served::over(folder, mock, |command| command).await
}

/// Makes a call, and returns the log's line with this number.
async fn line(served: &Served, number: usize, tool: &str, token: &str, arguments: Value) -> Value {
    let path = format!("/v1/tools/{tool}/invoke");
    let request = served.post(&path, token, json!({"arguments": arguments}));
    send(request.header("traceparent", format!("00-{TRACE_ID}-00f067aa0ba902b7-01"))).await;
    served.process.stdout.json(number).await.remove(number - 1)
}

fn pick(line: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| line.get(name).cloned().unwrap_or("absent".into())).collect()
}

const DETAILS: [&str; 6] = ["status", "tenant", "user", "arguments", "subjects", "truncated"];

#[tokio::test]
async fn a_line_has_the_named_arguments_as_validated_and_the_subjects_as_they_left() {
    let served = serve("audit: {result: ['$.items[*].id', '$.items[*].mobile']}").await;
    let long = 9_007_199_254_740_993_123;
    let items = [customer(long, "acme", 3, "li"), customer(4, "globex", 3, "li")];
    served.mock.queue(CALL, Reply::data(json!({"items": items})));
    let line = line(&served, 1, SEARCH, &token("li"), json!({"id": "7", "q": "unnamed"})).await;
    let masked = line["subjects"][1].as_str().unwrap();
    assert!(masked.ends_with("*1234"), "{line}");
    let expected = json!(["ok", "acme", "li", {"id": 7, "page": 1}, [long, masked], "absent"]);
    assert_eq!(pick(&line, &DETAILS), expected);
}

#[tokio::test]
async fn a_call_that_is_refused_or_fails_says_who_tried_and_has_no_subjects() {
    let served = serve("").await;
    served.mock.queue(CALL, Reply::status(500));
    let (li, powerless) = (token("li"), login("li", json!({"capabilities": []})));
    let calls = [
        (&*li, json!(7), json!(["upstream_error", "acme", "li", {"id": 7, "page": 1}, []])),
        (&li, json!("x"), json!(["invalid_arguments", "acme", "li", null, []])),
        (&powerless, json!(7), json!(["forbidden", "acme", "li", null, []])),
        ("expired", json!(7), json!(["unauthenticated", "absent", "absent", null, []])),
    ];
    let status = send(served.get_admin("/status").bearer_auth(admin())).await.json;
    for (number, (token, id, expected)) in (1..).zip(calls) {
        let line = line(&served, number, SEARCH, token, json!({"id": id})).await;
        assert_eq!(pick(&line, &DETAILS[..5]), expected);
        let context = pick(&line, &["upstream", "revision", "traceId"]);
        assert_eq!(context, json!(["crm", status["revision"], TRACE_ID]));
    }
}

#[tokio::test]
async fn another_tools_line_has_no_user_argument_or_result() {
    let served = serve("").await;
    for (number, tool, upstream) in [(1, READ, json!("crm")), (2, "crm.none", Value::Null)] {
        let line = line(&served, number, tool, &token("li"), json!({"q": "x"})).await;
        assert_eq!(pick(&line, &DETAILS[1..]), json!(vec!["absent"; 5]));
        assert_eq!(pick(&line, &["upstream", "traceId"]), json!([upstream, TRACE_ID]));
    }
}

#[tokio::test]
async fn a_write_has_its_user_and_arguments_on_record_before_it_is_sent() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = Manifests::crm(&mock, "", "audit: {arguments: [q], result: [$.total]}").identity();
    let served = Served::over(folder, mock, |it| it.args(["--allow-sensitive", WRITE])).await;
    line(&served, 2, WRITE, &token("li"), json!({"q": "x"})).await;
    let lines = served.process.stdout.json(2).await;
    assert_eq!(pick(&lines[0], &DETAILS[..5]), json!(["started", "acme", "li", {"q": "x"}, []]));
    assert_eq!(pick(&lines[1], &DETAILS[..5]), json!(["ok", "acme", "li", {"q": "x"}, [1]]));
}

#[tokio::test]
async fn what_does_not_fit_is_left_out_whole_and_counted() {
    let served = serve("").await;
    let items = vec![customer(1_000_000_000_000_000_000, "acme", 3, "li"); 4000];
    served.mock.queue(CALL, Reply::data(json!({"items": items})));
    let arguments = json!({"note": "x".repeat(17_000), "id": 7});
    let line = line(&served, 1, SEARCH, &token("li"), arguments).await;
    assert_eq!(line["arguments"], json!({"id": 7, "page": 1}));
    assert_eq!(line["subjects"], json!(vec![&items[0]["id"]; 3276]));
    assert_eq!(line["truncated"], json!({"arguments": 1, "subjects": 724}));
}

#[tokio::test]
async fn no_text_can_start_a_line_of_its_own() {
    let served = serve("").await;
    let text = "\"}\n{\"status\":\"ok\"}\r\u{0}\u{1b}[2J\u{85}\u{2028}\u{2029}\\";
    let mut item = customer(1, "acme", 3, "li");
    item["id"] = text.into();
    served.mock.queue(CALL, Reply::data(format!("{:#}", json!({"items": [item]}))));
    let line = line(&served, 1, SEARCH, &token("li"), json!({"note": text})).await;
    assert_eq!((&line["arguments"]["note"], &line["subjects"]), (&json!(text), &json!([text])));
    let written = served.process.stdout.text();
    assert!(written.trim_end().chars().all(|c| (' '..='~').contains(&c)), "{written}");
}

#[tokio::test]
async fn the_console_shows_no_admin_the_user_arguments_or_subjects() {
    let served = serve("").await;
    let mut item = customer(1, "globex", 3, "canary-user");
    item["id"] = "canary-id".into();
    served.mock.queue(CALL, Reply::data(json!({"items": [item]})));
    let reader = login("canary-user", json!({"tenant": "globex"}));
    let line = line(&served, 1, SEARCH, &reader, json!({"note": "canary-note"})).await;
    assert_eq!(line.to_string().matches("canary").count(), 3);
    let own = login("root", json!({"tenant": "globex", "capabilities": ["toolgate.admin"]}));
    for (token, count) in [(admin(), 0), (own, 1)] {
        let shown = send(served.get_admin("/console/api/activity").bearer_auth(token)).await;
        assert_eq!(shown.json["lines"].as_array().unwrap().len(), count);
        assert!(!shown.text.contains("canary"), "{shown:?}");
    }
}
