//! Whoever calls gets what is theirs, by any interface, and nothing else.

use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};
use toolgate::{Call, Engine};

use crate::support::{
    AGENT_KEY, CALL, CALLER, ENSURE, INVOKE, Manifests, Mock, NEW, OLD, READ, Reply, Served, Wire,
    admin, allow_many_descriptors, call, closed_port, login, now, run, send, token, toolgate, user,
};

fn user_in(reply: &Value) -> &Value {
    &reply["result"].get("structuredContent").unwrap_or(&reply["result"])["user"]
}

#[tokio::test]
async fn one_user_gets_the_same_digits_and_fields_through_every_interface() {
    let served = Served::new(Wire::Handshake).await;
    let expected = r#"{"total":1234567890123456789,"user":"李 \"li\" \\ \n"}"#;
    served.mock.always(CALL, Reply::data(expected.replace('}', r#","idCard":"X-1"}"#)));

    let engine = Engine::builder(served.folder.as_ref()).build().await.unwrap();
    assert_eq!(engine.call(&user("li"), Call::new(READ, "")).await.unwrap().as_str(), expected);
    let ran = run(toolgate(&served.folder).args(["call", READ]).args(CALLER)).await;
    assert_eq!(ran.stdout.trim(), expected);
    let [v1, old, new] = served.each_way(&token("li"));
    assert_eq!(send(v1).await.text, format!(r#"{{"result":{expected}}}"#));
    for got in [send(old).await, send(new).await] {
        assert_eq!(got.json["result"]["content"], json!([{"type": "text", "text": expected}]));
        assert!(got.text.contains(&format!(r#""structuredContent":{expected}"#)), "{got:?}");
        assert!(!got.text.contains("X-1"), "{got:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_users_at_once_each_get_their_own_rows() {
    allow_many_descriptors(4096);
    let served = &Served::new(Wire::Handshake).await;
    let calls = (0..1000).map(|index| async move {
        // Each user id is in all four tenants, and every MCP client uses the id 1.
        let (tenant, name) = (format!("t{}", index % 4), format!("u{}", index / 4));
        let ways = served.each_way(&login(&name, json!({"tenant": tenant})));
        let got = send(ways.into_iter().nth(index % 3).unwrap()).await;
        assert_eq!(*user_in(&got.json), format!("{tenant}/{name}"), "{got:?}");
    });
    join_all(calls).await;
    assert_eq!((served.mock.mints(), served.mock.open_sessions()), (1000, 1000));
    assert_eq!(served.audited(1000).await, vec!["ok"; 1000]);
}

#[tokio::test]
async fn nothing_reaches_the_upstream_without_a_caller_a_capability_and_a_scope() {
    let served = Served::new(Wire::Handshake).await;
    let cases = [
        (String::new(), "unauthenticated"),
        (token("li") + "x", "unauthenticated"),
        (login("li", json!({"exp": now() - 5})), "unauthenticated"),
        (login("li", json!({"aud": "another"})), "unauthenticated"),
        (login("li", json!({"capabilities": []})), "forbidden"),
        (login("li", json!({"data_scopes": []})), "forbidden"),
    ];
    for (token, code) in &cases {
        let statuses = if *code == "forbidden" { [403, 200, 200] } else { [401; 3] };
        for (request, status) in served.each_way(token).into_iter().zip(statuses) {
            let got = send(request).await;
            assert_eq!(got.failure(), (status, code.to_string()));
            assert_eq!(got.headers.contains_key("www-authenticate"), status == 401);
        }
    }
    assert_eq!(send(served.request(Method::POST, INVOKE)).await.status, 401);
    let twice = served.invoke(&token("li")).bearer_auth(token("wang"));
    assert_eq!(send(twice).await.status, 401);

    assert!(served.mock.requests().is_empty());
    let expected = cases.iter().flat_map(|(_, code)| [*code; 3]).chain(["unauthenticated"; 2]);
    assert_eq!(served.audited(20).await, expected.collect::<Vec<_>>());
    assert!(served.process.stdout.json(20).await.iter().all(|line| line["tool"] == READ));
}

#[tokio::test]
async fn an_upstream_with_no_auth_never_sees_the_callers_token() {
    for wire in [Wire::Stateless, Wire::Handshake, Wire::Rest] {
        let mock = Mock::start(wire).await;
        let folder = Manifests::crm(&mock, "", "").identity();
        let (served, token) = (Served::over(folder, mock, |command| command).await, token("li"));
        for request in served.each_way(&token) {
            assert!(send(request.header("cookie", "login=sample")).await.text.contains("total"));
        }
        assert_eq!(served.mock.count(CALL), 3);
        let seen = format!("{:?}", served.mock.requests());
        assert!(
            !seen.contains(&token) && !seen.contains("authorization") && !seen.contains("cookie")
        );
    }
}

#[tokio::test]
async fn a_401_renews_only_that_user_once_and_a_403_renews_nothing() {
    let served = Served::new(Wire::Handshake).await;
    let status = async |name| send(served.invoke(&token(name))).await.status;
    assert_eq!((status("li").await, status("wang").await, served.mock.mints()), (200, 200, 2));
    served.mock.queue(CALL, Reply::status(401));
    assert_eq!((status("li").await, status("wang").await, served.mock.mints()), (200, 200, 3));
    served.mock.queue(CALL, Reply::status(403));
    assert_eq!((status("li").await, status("li").await, served.mock.mints()), (403, 200, 3));
}

#[tokio::test]
async fn logout_closes_one_users_sessions_and_only_an_admin_may_name_another() {
    let served = Served::new(Wire::Handshake).await;
    let elsewhere = login("li", json!({"tenant": "globex"}));
    for token in [token("li"), token("wang"), elsewhere] {
        send(served.invoke(&token)).await;
    }
    let logout =
        async |token: &str, body: &str| send(served.post("/v1/logout", token, body)).await.status;
    let (wang, abroad) =
        (r#"{"tenant":"acme","user":"wang"}"#, r#"{"tenant":"globex","user":"li"}"#);
    assert_eq!(logout(&token("li"), wang).await, 403);
    assert_eq!(logout(&token("li"), abroad).await, 403);
    for vague in [r#"{"tenant":"acme"}"#, r#"{"user":""}"#, r#"{"usr":"wang"}"#, "[]"] {
        assert_eq!(logout(&admin(), vague).await, 400, "{vague}");
    }
    assert_eq!(served.mock.open_sessions(), 3);

    let steps = [
        (token("li"), "", "acme/li"),
        (admin(), wang, "acme/wang"),
        (
            login(
                "root",
                json!({"capabilities": ["toolgate.admin", "toolgate.admin.all_tenants"]}),
            ),
            abroad,
            "globex/li",
        ),
    ];
    for (left, (token, body, whose)) in (0..3).rev().zip(steps) {
        assert_eq!(logout(&token, body).await, 204);
        served.mock.until_open_sessions(left).await;
        assert_eq!(served.mock.last("DELETE").user.unwrap(), whose);
    }
}

#[tokio::test]
async fn only_its_own_user_ends_a_conversation() {
    let mock = Mock::start(Wire::Handshake).await;
    let folder =
        Manifests::served(&mock).upstream("crm", &mock, &format!("{ENSURE}session: conversation"));
    let served = Served::over(folder, mock, |command| command).await;
    for (name, chat) in [("li", "对话/1"), ("li", "2"), ("wang", "对话/1")] {
        for request in served.each_way(&token(name)) {
            send(request.header("x-toolgate-conversation", chat.as_bytes())).await;
        }
    }
    assert_eq!(served.mock.open_sessions(), 3);
    let end =
        served.request(Method::DELETE, "/v1/conversations/对话%2F1").bearer_auth(token("wang"));
    assert_eq!(send(end).await.status, 204);
    served.mock.until_open_sessions(2).await;
    assert_eq!(served.mock.last("DELETE").user.unwrap(), "acme/wang");
}

#[tokio::test]
async fn an_agent_narrows_the_tools_and_needs_its_key() {
    let mock = Mock::start(Wire::Stateless).await;
    let agent = "{apiVersion: toolgate/v1, kind: Agent, name: helper, tools: [crm.other], key: '${secret:AGENT_KEY}'}";
    let folder = Manifests::served(&mock).tool("crm.other", &mock, "").file("agent.yaml", agent);
    let (served, li) = (Served::over(folder, mock, |command| command).await, token("li"));
    let by_path = |agent: &str| served.post(&format!("/mcp/{agent}"), &li, call(OLD));
    let keyed =
        |request: reqwest::RequestBuilder| send(request.header("x-toolgate-key", AGENT_KEY));

    assert_eq!(keyed(by_path("helper")).await.failure(), (200, "unknown_tool".into()));
    assert_eq!(send(by_path("helper")).await.status, 401);
    assert_eq!(keyed(by_path("nobody")).await.status, 401);
    assert_eq!(keyed(by_path("%FF")).await.status, 401);
    assert_eq!(keyed(by_path("helper").header("x-toolgate-agent", "other")).await.status, 401);
    let by_header = served.mcp(&li, NEW, &call(NEW)).header("x-toolgate-agent", "helper");
    assert_eq!(keyed(by_header).await.fault(), (200, -32602));
    let list =
        keyed(served.get("/v1/tools").bearer_auth(&li).header("x-toolgate-agent", "helper")).await;
    assert_eq!(list.json["tools"].as_array().unwrap().len(), 1);
    assert!(served.mock.requests().is_empty());
    assert_eq!(served.process.stdout.json(1).await[0]["agent"], "helper");
}

#[tokio::test]
async fn a_dead_upstream_leaves_other_tools_and_readiness_alone() {
    let (mock, (_held, dead)) = (Mock::start(Wire::Stateless).await, closed_port());
    let folder =
        Manifests::served(&mock).upstream("dead", &mock, &format!("url: http://{dead}/mcp"));
    let served = Served::over(folder.tool("dead.list", &mock, ""), mock, |command| command).await;
    for index in 0..12 {
        let got =
            send(served.post("/v1/tools/dead.list/invoke", &token(&format!("u{index}")), "")).await;
        assert_eq!(got.failure(), (503, "upstream_unavailable".into()));
        assert!(got.headers.contains_key("retry-after"));
    }
    for request in [served.invoke(&token("u0")), served.get("/readyz"), served.get_admin("/readyz")]
    {
        assert_eq!(send(request).await.status, 200);
    }
}
