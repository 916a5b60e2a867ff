//! MCP over HTTP, in both eras.

use http::Method;
use serde_json::{Value, json};

use crate::support::{
    CALL, Events, Manifests, Mock, NEW, OLD, READ, Reply, Served, Wire, call, cancellation, login,
    message, send, suite, token,
};

fn initialize(version: &str) -> Value {
    let client = json!({"name": "sample", "version": "1"});
    message(
        OLD,
        "initialize",
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}),
    )
}

#[tokio::test]
async fn replies_fit_the_published_schemas() {
    let (served, li) = (Served::new(Wire::Stateless).await, token("li"));
    for revision in [OLD, NEW] {
        let Some(schema) = suite(&format!("mcp-{revision}.schema.json")) else { return };
        let schema: Value = serde_json::from_str(&schema).unwrap();
        let check = |name: &str, value: &Value| {
            let mut schema = schema.clone();
            schema["$ref"] = format!("#/$defs/{name}").into();
            jsonschema::validate(&schema, value)
                .unwrap_or_else(|why| panic!("{name}: {why}: {value}"));
        };
        let ask = |method, params| message(revision, method, params);
        let mut results = vec![
            (ask("tools/list", json!({})), "ListToolsResult"),
            (call(revision), "CallToolResult"),
            (ask("tools/call", json!({"name": READ, "arguments": {"x": 1}})), "CallToolResult"),
        ];
        results.extend(match revision {
            OLD => {
                vec![(initialize(OLD), "InitializeResult"), (ask("ping", json!({})), "EmptyResult")]
            }
            _ => vec![(ask("server/discover", json!({})), "DiscoverResult")],
        });
        for (request, kind) in results {
            let got = send(served.mcp(&li, revision, &request)).await;
            check("JSONRPCResultResponse", &got.json);
            check(kind, &got.json["result"]);
            assert!(!got.headers.contains_key("mcp-session-id"));
        }
        for wrong in [
            ask("tools/call", json!({"name": "nothing"})),
            ask("prompts/list", json!({})),
            json!(7),
        ] {
            check("JSONRPCErrorResponse", &send(served.mcp(&li, revision, &wrong)).await.json);
        }
        let listen =
            ask("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        let mut events = match revision {
            OLD => Events::open(served.get("/mcp").bearer_auth(&li)).await,
            _ => Events::open(served.mcp(&li, NEW, &listen)).await,
        };
        if revision == NEW {
            check("SubscriptionsAcknowledgedNotification", &events.next().await.unwrap());
        }
        served.save_tool(READ, &format!("title: As of {revision}")).await;
        check("ToolListChangedNotification", &events.next().await.unwrap());
    }
}

#[tokio::test]
async fn a_revision_is_agreed_on_or_refused_with_those_that_would_do() {
    let (served, li) = (Served::new(Wire::Stateless).await, token("li"));
    let offers = [
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        (NEW, OLD),
        ("1999-01-01", OLD),
    ];
    for (proposed, agreed) in offers {
        let got = send(served.post("/mcp", &li, initialize(proposed))).await;
        assert_eq!(got.json["result"]["protocolVersion"], agreed);
    }
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let got = send(served.mcp(&li, OLD, &initialized)).await;
    assert_eq!((got.status, got.text.as_str()), (202, ""));

    let got = send(served.mcp(&li, "2099-01-01", &call(OLD))).await;
    assert_eq!(got.fault(), (400, -32022));
    let supported = json!([NEW, OLD, "2025-06-18", "2025-03-26"]);
    assert_eq!(
        got.json["error"]["data"],
        json!({"supported": supported, "requested": "2099-01-01"})
    );
    let list = send(served.mcp(&li, NEW, &message(NEW, "tools/list", json!({})))).await.json;
    assert_eq!(list["result"]["cacheScope"], "private");
    assert_eq!(list["result"]["tools"][0]["annotations"]["readOnlyHint"], true);

    for (revision, method, status) in
        [(OLD, "prompts/list", 200), (NEW, "prompts/list", 404), (NEW, "ping", 404)]
    {
        let got = send(served.mcp(&li, revision, &message(revision, method, json!({})))).await;
        assert_eq!(got.fault(), (status, -32601));
    }
    let stream = served.get("/mcp").header("accept", "text/event-stream");
    for request in
        [stream.header("mcp-protocol-version", NEW), served.request(Method::DELETE, "/mcp")]
    {
        assert_eq!(send(request.bearer_auth(&li)).await.status, 405);
    }
}

#[tokio::test]
async fn a_list_is_structured_content_only_where_the_revision_allows_it() {
    let mock = Mock::start(Wire::Stateless).await;
    mock.always(CALL, Reply::data(r#"[{"id":1,"idCard":"X-1"}]"#));
    let folder = Manifests::served(&mock).tool(READ, &mock, "projection: ['$[*].id']");
    let served = Served::over(folder, mock, |command| command).await;
    for (revision, structured) in [(OLD, None), (NEW, Some(&json!([{"id": 1}])))] {
        let got = send(served.mcp(&token("li"), revision, &call(revision))).await;
        assert_eq!(got.json["result"]["content"][0]["text"], r#"[{"id":1}]"#);
        assert_eq!(got.json["result"].get("structuredContent"), structured);
    }
}

#[tokio::test]
async fn a_large_result_arrives_whole_in_both_spellings() {
    let items = json!(vec![json!({"id": r#"房 "a" \ b"#}); 20_000]);
    let mock = Mock::start(Wire::Stateless).await;
    mock.always(CALL, Reply::data(&items));
    let folder = Manifests::served(&mock).tool(READ, &mock, "projection: ['$[*].id']");
    let served = Served::over(folder, mock, |command| command).await;
    for (revision, structured) in [(OLD, None), (NEW, Some(&items))] {
        let got = send(served.mcp(&token("li"), revision, &call(revision))).await;
        let text = got.json["result"]["content"][0]["text"].as_str().unwrap();
        assert!(serde_json::from_str::<Value>(text).unwrap() == items);
        assert!(got.json["result"].get("structuredContent") == structured);
    }
}

#[tokio::test]
async fn ids_are_echoed_exactly_and_malformed_messages_run_nothing() {
    let (served, li) = (Served::new(Wire::Stateless).await, token("li"));
    for id in ["0", "-7", "123456789012345678901234567890", r#""1""#, r#""\u4e00\"""#, r#""""#] {
        let got = send(served.post(
            "/mcp",
            &li,
            format!(r#"{{"method":"ping","id": {id} ,"jsonrpc":"2.0"}}"#),
        ))
        .await;
        assert_eq!(got.text, format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#));
    }
    let calling = |members: &str| format!(r#"{{"jsonrpc":"2.0","method":"tools/call",{members}}}"#);
    let cases = [
        (String::new(), (400, -32700)),
        ("{".into(), (400, -32700)),
        ("[]".into(), (400, -32600)),
        (r#"{"id":1,"method":"ping"}"#.into(), (400, -32600)),
        (calling(r#""params":{"name":"crm.list"}"#), (400, -32600)),
        (calling(r#""id":null,"params":{"name":"crm.list"}"#), (400, -32600)),
        (calling(r#""id":1,"params":["crm.list"]"#), (400, -32602)),
        (calling(r#""id":1,"params":{"name":"x","name":"crm.list"}"#), (400, -32602)),
        (calling(r#""id":1,"params":{"name":7}"#), (200, -32602)),
        (calling(r#""id":1,"params":{"name":"crm.list","arguments":[]}"#), (200, -32602)),
    ];
    for (body, fault) in cases {
        assert_eq!(send(served.post("/mcp", &li, &body)).await.fault(), fault, "{body}");
    }
    assert_eq!(served.audited(6).await, ["invalid_arguments"; 6]);
    assert!(served.mock.requests().is_empty());
}

#[tokio::test]
async fn headers_must_agree_with_the_body() {
    let mock = Mock::start(Wire::Stateless).await;
    let mirrored =
        "parameters: {properties: {q: {x-mcp-header: Q}, n: {type: integer, x-mcp-header: N}}}";
    let folder = Manifests::served(&mock).tool(READ, &mock, mirrored);
    let (served, li) = (Served::over(folder, mock, |command| command).await, token("li"));
    let body = message(NEW, "tools/call", json!({"name": READ, "arguments": {"q": "李", "n": 42}}));
    let right = [
        ("mcp-protocol-version", NEW),
        ("mcp-method", "tools/call"),
        ("mcp-name", "=?base64?Y3JtLmxpc3Q=?="),
        ("mcp-param-q", "=?base64?5p2O?="),
        ("mcp-param-n", "42.0"),
    ];
    let post = |headers: Vec<(&str, &str)>| {
        send(
            headers
                .into_iter()
                .fold(served.post("/mcp", &li, &body), |r, (name, value)| r.header(name, value)),
        )
    };
    for (index, (name, _)) in right.iter().enumerate() {
        let without = [&right[..index], &right[index + 1..]].concat();
        let false_one = [(*name, OLD)];
        for headers in
            [[&without[..], &false_one].concat(), [&right[..], &false_one].concat(), without]
        {
            assert_eq!(post(headers).await.fault(), (400, -32020), "{name}");
        }
    }
    assert_eq!(
        send(served.mcp(&li, NEW, &call(NEW)).header("mcp-param-q", "x")).await.fault(),
        (400, -32020)
    );
    assert_eq!(
        send(served.mcp(&li, OLD, &call(OLD)).header("mcp-name", "x")).await.fault(),
        (400, -32020)
    );
    assert_eq!(send(served.mcp(&li, NEW, &call(OLD))).await.fault(), (400, -32602));
    let outsider = login("wang", json!({"capabilities": []}));
    assert_eq!(send(served.mcp(&outsider, NEW, &body)).await.failure(), (200, "forbidden".into()));
    assert!(served.mock.requests().is_empty());
    assert_eq!(post(right.into()).await.json["result"]["isError"], false);
    assert_eq!(served.audited(20).await.len(), 20);
}

#[tokio::test]
async fn batches_are_for_2025_03_26_alone_and_are_bounded() {
    let (served, li) = (Served::new(Wire::Stateless).await, token("li"));
    let ping = json!({"jsonrpc": "2.0", "id": "p", "method": "ping"});
    let batch = json!([call(OLD), cancellation(json!(9)), ping, 7, initialize(OLD)]);
    let replies = send(served.post("/mcp", &li, &batch)).await.json;
    assert_eq!(replies[0]["result"]["structuredContent"]["user"], "acme/li");
    assert_eq!(replies[1]["id"], "p");
    assert_eq!([&replies[2]["error"]["code"], &replies[3]["error"]["code"]], [-32600; 2]);
    assert_eq!(send(served.post("/mcp", &li, json!([cancellation(json!(9))]))).await.status, 202);

    assert_eq!(send(served.mcp(&li, "2025-06-18", &batch)).await.fault(), (400, -32600));
    assert_eq!(
        send(served.post("/mcp", &li, json!(vec![call(OLD); 33]))).await.fault(),
        (400, -32600)
    );
    assert_eq!(served.mock.count(CALL), 1);
}
