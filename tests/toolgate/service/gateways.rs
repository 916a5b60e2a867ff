//! A gateway names its callers itself, and is trusted no further than its manifest says.

use http::{HeaderValue, Method};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::{
    CALL, ENSURE, Events, IDENTITY, Manifests, Mock, Served, Wire, admin, eventually, send, token,
};

const APP: &str = "the-app-key-0123456789-0123456789";
const NORTH: &str = "the-north-key-0123456789-0123456789";
const GATEWAYS: &str = "gateways:
  - {name: app, key: '${file:app.key}'}
  - {name: north, key: '${secret:NORTH_KEY}', tenant: north}
";
const AGENT: &str = "{apiVersion: toolgate/v1, kind: Agent, name: bot, tools: [crm.list], \
                     capabilities: [crm.read], key: '${secret:AGENT_KEY}'}";

async fn serving(mock: Mock, identity: &str, upstream: &str, tools: &str) -> Served {
    let folder = Manifests::crm(&mock, upstream, tools)
        .file("identity.yaml", &format!("{identity}{GATEWAYS}"))
        .file("app.key", APP)
        .file("agent.yaml", AGENT);
    Served::over(folder, mock, |command| command.env("NORTH_KEY", NORTH)).await
}

async fn usual() -> Served {
    serving(Mock::start(Wire::Handshake).await, IDENTITY, ENSURE, "").await
}

fn caller(tenant: &str, user: &str) -> Value {
    json!({"tenant": tenant, "user": user, "capabilities": ["crm.read"], "dataScopes": ["crm:read"]})
}

fn naming(request: RequestBuilder, caller: impl ToString) -> RequestBuilder {
    request.header(
        "x-toolgate-caller",
        HeaderValue::from_bytes(caller.to_string().as_bytes()).unwrap(),
    )
}

#[tokio::test]
async fn names_and_lists_arrive_intact_over_every_interface_with_no_issuer() {
    let target = "target: {arguments: {who: '${caller.user}', stores: '${profile.stores}'}}";
    let no_issuer = "apiVersion: toolgate/v1\nkind: Identity\n";
    let served = serving(Mock::start(Wire::Handshake).await, no_issuer, "", target).await;
    let mut li = caller("北", "李😀");
    li["profile"] = json!({"stores": [3, "七", 12345678901234567890_u64], "email": null});
    for text in [li.to_string(), li.to_string().replace("李😀", r"\u674e\ud83d\ude00")] {
        for request in served.each_way(APP) {
            let before = served.mock.count(CALL);
            let got = send(naming(request, &text)).await;
            assert_eq!(served.mock.count(CALL), before + 1, "{got:?}");
            let sent = &served.mock.last(CALL).body["params"]["arguments"];
            assert_eq!(*sent, json!({"who": "李😀", "stores": li["profile"]["stores"]}));
        }
    }
}

#[tokio::test]
async fn a_caller_that_is_not_well_described_by_a_gateway_is_refused() {
    let served = usual().await;
    let li = caller("acme", "li").to_string();
    let with = |member: &str| li.replacen('{', &format!("{{{member},"), 1);
    for (key, text) in [
        (&*token("li"), li.clone()),
        (&APP[1..], li.clone()),
        (NORTH, li.clone()),
        (APP, "li".into()),
        (APP, r#"{"user":"li"}"#.into()),
        (APP, caller("acme", " ").to_string()),
        (APP, with(r#""user":"wang""#)),
        (APP, with(r#""agnet":"bot""#)),
        (APP, with(r#""agent":"""#)),
        (APP, with(r#""agent":"stranger""#)),
        (APP, with(r#""roles":"sales""#)),
        (APP, with(r#""profile":[]"#)),
    ] {
        for request in served.each_way(key) {
            let got = send(naming(request, &text)).await;
            assert_eq!(got.failure(), (401, "unauthenticated".into()), "{text}");
        }
    }
    assert_eq!(send(served.invoke(APP)).await.status, 401);
    assert_eq!(send(naming(naming(served.invoke(APP), &li), &li)).await.status, 401);
    assert!(served.mock.requests().is_empty());
}

#[tokio::test]
async fn a_key_is_never_sent_on_even_once_it_is_revoked() {
    let mock = Mock::start(Wire::Rest).await;
    let identity = format!(
        "apiVersion: toolgate/v1\nkind: Identity\nissuers: [{{userinfo: {{url: '{}'}}}}]\n",
        mock.url()
    );
    let served = serving(mock, &identity, "auth: {type: forward}", "").await;
    let call = || naming(served.invoke(APP), caller("acme", "li"));
    assert_eq!(send(call()).await.failure(), (403, "forbidden".into()));
    assert_eq!(send(served.invoke(APP)).await.status, 401);
    served.folder.remove("app.key");
    eventually(call(), |got| got.status == 401).await;
    assert_eq!(send(served.invoke(APP)).await.status, 401);
    assert!(served.mock.requests().is_empty());

    served.folder.write("app.key", "a-rotated-key");
    eventually(naming(served.invoke("a-rotated-key"), caller("acme", "li")), |it| it.status == 403)
        .await;
    assert_eq!(send(call()).await.status, 401);
}

#[tokio::test]
async fn each_gateway_has_its_own_users_and_logs_out_only_those() {
    let served = usual().await;
    let logout =
        |key: &str, by: Value, body: Value| naming(served.post("/v1/logout", key, body), by);
    for (key, user) in [(APP, "li"), (APP, "wang"), (NORTH, "li")] {
        assert_eq!(send(naming(served.invoke(key), caller("north", user))).await.status, 200);
    }
    assert_eq!((served.mock.mints(), served.mock.open_sessions()), (3, 3));

    assert_eq!(
        send(logout(APP, json!({"tenant": "north", "user": "li"}), json!({}))).await.status,
        204
    );
    served.mock.until_open_sessions(2).await;
    let wang = json!({"tenant": "north", "user": "wang"});
    assert_eq!(send(logout(APP, caller("south", "root"), wang)).await.status, 204);
    served.mock.until_open_sessions(1).await;
    assert_eq!(send(naming(served.invoke(NORTH), caller("north", "li"))).await.status, 200);
    assert_eq!(served.mock.mints(), 3);

    let root =
        json!({"user": "root", "capabilities": ["toolgate.admin", "toolgate.admin.all_tenants"]});
    assert_eq!(
        send(logout(NORTH, root, json!({"tenant": "south", "user": "li"}))).await.status,
        403
    );
}

#[tokio::test]
async fn an_admin_logs_a_user_out_under_every_gateway() {
    let served = usual().await;
    assert_eq!(send(naming(served.invoke(APP), caller("acme", "li"))).await.status, 200);
    assert_eq!(send(served.post("/v1/logout", &admin(), json!({"user": "li"}))).await.status, 204);
    served.mock.until_open_sessions(0).await;
}

#[tokio::test]
async fn only_the_agent_in_the_caller_header_needs_no_key() {
    let identity = format!("{IDENTITY}requireAgent: true\n");
    let served = serving(Mock::start(Wire::Handshake).await, &identity, "", "").await;
    let li = json!({"tenant": "acme", "user": "li", "dataScopes": ["crm:read"]});
    let mut through_bot = li.clone();
    through_bot["agent"] = json!("bot");
    assert_eq!(send(naming(served.invoke(APP), &through_bot)).await.status, 200);
    for (caller, agent) in [(&li, "bot"), (&through_bot, "other")] {
        let request = naming(served.invoke(APP), caller).header("x-toolgate-agent", agent);
        assert_eq!(send(request).await.status, 401);
    }
    for request in served.each_way(&token("li")) {
        assert_eq!(send(request).await.failure().1, "forbidden");
    }
    assert_eq!(send(served.get("/v1/tools").bearer_auth(token("li"))).await.status, 403);
    assert_eq!(send(naming(served.post("/v1/logout", APP, ""), &li)).await.status, 204);
    assert_eq!(send(served.get_admin("/status").bearer_auth(admin())).await.status, 200);
}

#[tokio::test]
async fn a_stream_lasts_through_reloads_until_its_gateway_is_removed_even_from_a_held_file() {
    let served = usual().await;
    let request = served.request(Method::GET, "/mcp").bearer_auth(APP);
    let mut events = Events::open(naming(request, caller("acme", "li"))).await;
    served.save_tool("crm.more", "").await;
    assert_eq!(events.next().await.unwrap()["method"], "notifications/tools/list_changed");
    let broken = "---\n{apiVersion: toolgate/v1, kind: Agent, name: broken}";
    served.folder.write("identity.yaml", &format!("{IDENTITY}{broken}"));
    assert_eq!(events.next().await, None);
    assert_eq!(send(naming(served.invoke(APP), caller("acme", "li"))).await.status, 401);
}

#[tokio::test]
async fn the_last_gateway_can_be_revoked() {
    let head = "apiVersion: toolgate/v1\nkind: Identity\n";
    let served = serving(Mock::start(Wire::Stateless).await, head, "", "").await;
    let call = || naming(served.invoke(APP), caller("acme", "li"));
    assert_eq!(send(call()).await.status, 200);
    served.folder.write("identity.yaml", &format!("{head}gateways: []\n"));
    assert_eq!(eventually(call(), |got| got.status != 200).await.status, 401);
    served.folder.write("identity.yaml", &format!("{head}{GATEWAYS}"));
    assert_eq!(eventually(call(), |got| got.status != 401).await.status, 200);
}
