//! Two tenants share one service account, and each caller gets only their own rows and fields.

use serde_json::{Value, json};
use toolgate::{BreakerState, Call, Caller, ErrorCode};

use crate::support::{
    AGENT_KEY, CALL, CALLER, ENSURE, GET, IDENTITY, Manifests, Mock, READ, Reply, Rig, SEARCH,
    SECRET, Wire, code, customer, customers, run, toolgate, user, user_of,
};

async fn rig(wire: Wire, tools: &str) -> Rig {
    let mock = Mock::start(wire).await;
    Rig::over(customers(&mock, tools), mock, |builder| builder).await
}

async fn search(rig: &Rig, caller: &Caller) -> Value {
    rig.call(caller, Call::new(SEARCH, "")).await.unwrap()["items"].take()
}

async fn ids(rig: &Rig, caller: &Caller) -> Vec<u64> {
    let items = search(rig, caller).await;
    items.as_array().unwrap().iter().map(|item| item["id"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn each_caller_gets_the_rows_of_their_tenant_their_stores_and_their_own() {
    for wire in [Wire::Stateless, Wire::Handshake, Wire::Sse, Wire::Rest] {
        let rig = rig(wire, "").await;
        let manager = user("zhao").with_data_scopes(["crm:read", "customer:all"]);
        assert_eq!(ids(&rig, &manager).await, [1, 2, 3]);
        assert_eq!(ids(&rig, &user("li")).await, [1]);
        assert_eq!(ids(&rig, &user_of("globex", "li")).await, [4]);
        assert_eq!(ids(&rig, &user("zhao").with_profile_list("stores", [3, 7])).await, [1, 2]);
        assert_eq!(search(&rig, &user_of("initech", "li")).await, json!([]));
    }
}

#[tokio::test]
async fn a_response_that_is_projected_on_a_blocking_thread_is_projected_for_its_caller() {
    let rig = rig(Wire::Rest, "").await;
    let mut items = vec![customer(4, "globex", 3, "li"); 5000];
    items.push(customer(1, "acme", 3, "li"));
    rig.mock.always(CALL, Reply::data(json!({"items": items})));
    let li = user("li").with_capabilities(["crm.read", "pii.read"]);
    assert_eq!(search(&rig, &li).await, json!([{"id": 1, "mobile": "13800001234"}]));
}

#[tokio::test]
async fn a_role_opens_rows_and_fields_and_an_agent_opens_only_fields() {
    let mock = Mock::start(Wire::Rest).await;
    let roles = "roles: {lead: {capabilities: [pii.read], dataScopes: [customer:all]}}";
    let agent = "{apiVersion: toolgate/v1, kind: Agent, name: hr, tools: ['*'], \
                 key: '${secret:AGENT_KEY}', \
                 capabilities: [hr.read, customer:all]}";
    let folder = customers(&mock, "").file("identity.yaml", &format!("{IDENTITY}{roles}"));
    let rig = Rig::over(folder.file("agent.yaml", agent), mock, |builder| {
        builder.variable("AGENT_KEY", AGENT_KEY)
    })
    .await;

    let masked = search(&rig, &user("li")).await[0]["mobile"].take();
    assert!(masked.as_str().unwrap().ends_with("*1234"), "{masked}");
    let through_agent = search(&rig, &user("li").with_agent("hr")).await;
    assert_eq!(through_agent, json!([{"id": 1, "mobile": masked, "salary": 900}]));
    let lead = search(&rig, &user("li").with_roles(["lead"])).await;
    assert_eq!(lead[2], json!({"id": 3, "mobile": "13800001234"}));
}

#[tokio::test]
async fn a_caller_without_a_usable_value_is_refused_before_a_token_is_minted() {
    let mock = Mock::start(Wire::Handshake).await;
    let view = "{rows: {where: {storeId: '${profile.stores}'}}, projection: [$.id]}";
    let tool = format!("projection: [{{path: '$.items[*]', view: {view}}}]");
    let folder = customers(&mock, "").upstream("crm", &mock, ENSURE).tool(READ, &mock, &tool);
    let rig = Rig::over(folder, mock, |builder| builder).await;
    let unusable = user("li").with_profile_list("stores", [json!({"id": 3})]);
    for caller in [&user("li"), &user("li").with_profile("stores", " "), &unusable] {
        assert_eq!(code(rig.read_as(caller).await), ErrorCode::Forbidden);
    }
    assert_eq!(code(rig.call(&unusable, Call::new(SEARCH, "")).await), ErrorCode::Forbidden);
    assert!(rig.mock.requests().is_empty());
}

#[tokio::test]
async fn the_profile_is_looked_up_only_for_a_tool_whose_view_reads_it() {
    let (mock, store) = (Mock::start(Wire::Rest).await, Mock::start(Wire::Rest).await);
    store.always(CALL, Reply::data(json!({"stores": [7, 9]})));
    let lookup = format!(
        "profile: {{url: '{}/${{caller.user}}', fields: {{stores: $.stores}}}}",
        store.url()
    );
    let folder = customers(&mock, "").file("identity.yaml", &format!("{IDENTITY}{lookup}"));
    let folder = folder.tool(READ, &mock, "projection: [$.customer.id]");
    let rig =
        Rig::over(folder, mock, |builder| builder.variable("JWT_SECRET", SECRET).verify_callers())
            .await;
    rig.read().await.unwrap();
    assert_eq!(store.count(CALL), 0);
    assert_eq!(ids(&rig, &user("zhao")).await, [2, 3]);
}

#[tokio::test]
async fn a_missing_record_fails_as_a_hidden_one_and_is_no_fault_of_the_upstream() {
    let rig = rig(Wire::Rest, "result: {errors: show}").await;
    let outsider = user_of("globex", "li");
    let hidden = rig.call(&outsider, Call::new(GET, "")).await.unwrap_err();
    assert!(hidden.code() == ErrorCode::NotFound && !hidden.is_retryable());
    let said = || Reply::data(json!({"message": "no customer 9"}));
    let missing =
        [said().with_status(404), said().with_status(410), Reply::data(r#"{"customer":null}"#)];
    for reply in missing.into_iter().cycle().take(9) {
        rig.mock.queue(CALL, reply);
        let error = rig.call(&outsider, Call::new(GET, "")).await.unwrap_err();
        assert_eq!(format!("{error:?}"), format!("{hidden:?}"));
    }
    assert_eq!((rig.mock.count(CALL), rig.status().breaker), (10, BreakerState::Closed));
    assert!(rig.audited().iter().all(|record| record.status == "not_found"));

    rig.mock.queue(CALL, said().with_status(404));
    let other = rig.call(&outsider, Call::new(SEARCH, "")).await.unwrap_err();
    assert_eq!(other.to_string(), "upstream_error: the tool reported a failure: no customer 9");
}

#[tokio::test]
async fn an_mcp_servers_404_is_not_a_missing_record() {
    let rig = rig(Wire::Stateless, "").await;
    rig.mock.always(CALL, Reply::status(404));
    assert_ne!(code(rig.call(&user("li"), Call::new(GET, "")).await), ErrorCode::NotFound);
}

#[tokio::test]
async fn explain_says_which_rule_hid_how_many_rows() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = customers(&mock, "");
    let explain = async |format| {
        let more = ["--profile", "stores=[7]", "--explain", "--format", format];
        run(toolgate(&folder).args(["call", SEARCH]).args(CALLER).args(more)).await
    };
    let rules = ["where `tenantId` in the view `customer`", "anyOf in the view `customer`"];
    let (text, json) = (explain("text").await, explain("json").await.json());
    for rule in rules {
        assert!(text.stderr.contains(&format!("hidden   1 row by {rule}")), "{text:?}");
    }
    assert_eq!(
        json["explain"]["hiddenRows"],
        json!(rules.map(|it| json!({"rule": it, "rows": 1})))
    );
    assert_eq!((&json["result"], &json["result"]["items"][1]["id"]), (&text.json(), &json!(2)));
}

#[tokio::test]
async fn only_explain_tells_the_operator_why_a_record_is_not_found() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = customers(&mock, "");
    for (reply, hint) in [
        (Reply::data(json!({"customer": customer(4, "globex", 3, "li")})), "a row rule hides the"),
        (Reply::data(json!({})), "no record at the path"),
        (Reply::data(json!({"customer": null})), "no record at the path"),
        (Reply::status(404), "status 404 or 410"),
    ] {
        mock.always(CALL, reply);
        for (flags, hint) in [(&[][..], "add `--explain`"), (&["--explain"], hint)] {
            let ran = run(toolgate(&folder).args(["call", GET]).args(CALLER).args(flags)).await;
            assert_eq!((ran.code, &ran.json()["error"]["code"]), (1, &json!("not_found")));
            assert!(ran.stderr.contains(hint), "{ran:?}");
        }
    }
}

#[tokio::test]
async fn a_test_case_sees_what_its_caller_would() {
    let mock = Mock::start(Wire::Rest).await;
    let case = |upstream, expect| {
        let caller = json!({
            "tenant": "acme", "capabilities": ["crm.read", "pii.read"], "dataScopes": ["crm:read"],
            "profile": {"stores": [3]},
        });
        json!({"caller": caller, "upstream": upstream, "expect": expect})
    };
    let of = |tenant| json!({"result": {"customer": customer(1, tenant, 3, "wang")}});
    let cases = [
        case(of("acme"), json!({"result": {"customer": {"id": 1, "mobile": "13800001234"}}})),
        case(of("globex"), json!({"error": "not_found"})),
        case(json!({"status": 404}), json!({"error": "not_found"})),
    ];
    let test = json!({"apiVersion": "toolgate/v1", "kind": "Test", "tool": GET, "cases": cases});
    let folder = customers(&mock, "").file("test.yaml", &test.to_string());
    let (code, said) = run(toolgate(&folder).arg("test")).await.outcome();
    assert_eq!(code, 0, "{said}");
}

#[tokio::test]
async fn an_edge_goes_with_its_hidden_node_where_the_projection_starts_at_the_edges() {
    let view = "{rows: {where: {t: '${caller.tenant}'}}, projection: [$.id]}";
    let tool = format!(
        "result: {{root: $.edges}}\nprojection: ['$[*].cursor', {{path: '$[*].node', view: {view}}}]"
    );
    let mock = Mock::start(Wire::Rest).await;
    let edges = ["globex", "acme"].map(|t| json!({"cursor": t, "node": {"id": 1, "t": t}}));
    mock.queue(CALL, Reply::data(json!({"edges": edges})));
    let folder = Manifests::new().upstream("crm", &mock, "").tool(READ, &mock, &tool);
    let rig = Rig::over(folder, mock, |builder| builder).await;
    assert_eq!(rig.read().await.unwrap(), json!([{"cursor": "acme", "node": {"id": 1}}]));
}
