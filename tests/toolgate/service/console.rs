//! The console's routes. `tests/peers` drives its page in a browser.

use http::Method;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{
    CALL, ENSURE, Got, Manifests, Mock, READ, Reply, Served, Wire, admin, client, closed_port,
    eventually, fenced, login, send, token,
};

const ROUTES: [(Method, &str); 9] = [
    (Method::GET, "overview"),
    (Method::GET, "activity"),
    (Method::GET, "tools"),
    (Method::GET, "tool?tool=crm.list"),
    (Method::GET, "schemas"),
    (Method::GET, "sample?upstream=crm&tool=list"),
    (Method::POST, "sync?upstream=crm"),
    (Method::POST, "try?tool=crm.list"),
    (Method::POST, "project"),
];

/// An admin who may also call the tools.
fn operator() -> String {
    login("root", json!({"capabilities": ["toolgate.admin", "crm.read"]}))
}

fn request(served: &Served, method: Method, route: &str) -> reqwest::RequestBuilder {
    client().request(method, format!("http://{}/console/api/{route}", served.admin_address))
}

async fn get(served: &Served, route: &str) -> Got {
    send(request(served, Method::GET, route).bearer_auth(operator())).await
}

async fn post(served: &Served, route: &str, body: impl ToString) -> Got {
    send(request(served, Method::POST, route).bearer_auth(operator()).body(body.to_string())).await
}

fn column(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

#[tokio::test]
async fn every_file_that_the_page_needs_is_served_under_a_strict_policy_and_holds_no_data() {
    let served = Served::new(Wire::Rest).await;
    let reference = Regex::new(r#""(?:console|\.)/([a-z]+\.[a-z]+)""#).unwrap();
    let (mut paths, mut next) = (vec!["/".to_owned()], 0);
    while let Some(path) = paths.get(next) {
        let got = send(served.get_admin(path)).await;
        let policy = got.headers["content-security-policy"].to_str().unwrap();
        let rules = ["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for"];
        assert!(rules.iter().all(|rule| policy.contains(rule)) && !policy.contains("unsafe"));
        assert_eq!(got.headers["x-content-type-options"], "nosniff");
        assert!(got.status == 200 && !got.text.contains(READ), "{path}");
        for found in reference.captures_iter(&got.text) {
            paths.extend(Some(format!("/console/{}", &found[1])).filter(|it| !paths.contains(it)));
        }
        next += 1;
    }
    assert!(paths.len() > 20, "{paths:?}");
    assert_eq!(send(served.get("/console/app.js")).await.status, 404);
}

#[tokio::test]
async fn every_route_needs_an_admins_bearer_token() {
    let served = Served::new(Wire::Handshake).await;
    for (method, route) in ROUTES {
        let request = || request(&served, method.clone(), route);
        let cookie = request().header("cookie", format!("token={}", admin()));
        assert_eq!(send(cookie).await.failure(), (401, "unauthenticated".into()), "{route}");
        let user = request().bearer_auth(token("u1"));
        assert_eq!(send(user).await.failure(), (403, "forbidden".into()), "{route}");
    }
    assert!(served.mock.requests().is_empty());
}

#[tokio::test]
async fn no_route_gives_a_url_a_secret_a_header_or_a_variable() {
    let (mock, (_held, dead)) = (Mock::start(Wire::Rest).await, closed_port());
    let upstream = format!(
        "{ENSURE}\n---\nauth: {{scope: '${{SCOPE}}'}}\nvars: {{area: '${{AREA}}'}}\n\
         headers: {{X-Api-Key: '${{secret:KEY}}', X-Plain: hidden-header}}"
    );
    let folder = (Manifests::new().identity())
        .upstream("crm", &mock, &upstream)
        .tool(READ, &mock, "target: {path: '/hidden-path/${vars.area}'}")
        .upstream("dead", &mock, &format!("transport: streamable-http\nurl: http://{dead}/hidden"))
        .tool("dead.list", &mock, "target: {path: null, tool: list}");
    let variables = [("SCOPE", "hidden-scope"), ("AREA", "hidden-area"), ("KEY", "hidden-key")];
    let served = Served::over(folder, mock, |command| command.envs(variables)).await;
    let mut said = post(&served, "try?tool=crm.list", "").await.text;
    said += &post(&served, "try?tool=dead.list", "").await.text;
    said += &post(&served, "sync?upstream=dead", "").await.text;

    let broken =
        "apiVersion: toolgate/v1\nkind: Upstream\nname: more\nuri: http://127.0.0.1/hidden";
    served.folder.write("more.yaml", broken);
    let overview = request(&served, Method::GET, "overview").bearer_auth(admin());
    eventually(overview, |got| got.text.contains("more.yaml:4:1")).await;
    for (method, route) in ROUTES.into_iter().rev() {
        said += &send(request(&served, method, route).bearer_auth(operator())).await.text;
    }
    assert!(said.contains("upstream_unavailable") && said.contains("minted a token"), "{said}");
    for hidden in ["hidden", "127.0.0.1", "minted-"] {
        assert!(!said.contains(hidden), "{hidden} in {said}");
    }
}

#[tokio::test]
async fn a_trial_is_an_audited_call_as_the_admin_that_shows_nothing_unprojected() {
    let served = Served::new(Wire::Handshake).await;
    let got = post(&served, "try?tool=crm.list", r#"{"q": "private"}"#).await;
    assert_eq!(got.json["result"], r#"{"total":1,"user":"acme/root"}"#);
    let stages = "authorize validate map admit token session upstream project";
    assert_eq!(column(&got.json["steps"], "stage"), stages.split(' ').collect::<Value>());
    assert!(!got.text.contains("idCard") && !got.text.contains("private"), "{}", got.text);
    assert_eq!(served.process.stdout.json(1).await[0]["requestId"], got.json["requestId"]);

    for reply in [Reply::data(json!({"idCard": "X-1"})), Reply::rpc_error(-1, "idCard X-1")] {
        served.mock.queue(CALL, reply);
        let got = post(&served, "try?tool=crm.list", "").await;
        assert!(got.json["error"].is_object() && !got.text.contains("idCard"), "{}", got.text);
    }
    let mere_admin = request(&served, Method::POST, "try?tool=crm.list").bearer_auth(admin());
    let got = send(mere_admin).await;
    assert_eq!(got.json["error"]["code"], "forbidden");
    assert_eq!(column(&got.json["steps"], "passed"), json!([false]));
}

#[cfg(unix)]
#[tokio::test]
async fn a_childs_stderr_stays_out_of_the_browser() {
    let mock = Mock::start(Wire::Stdio).await;
    let child = "command: [sh, -c, 'echo last words >&2; sleep 0.1']";
    let folder = Manifests::crm(&mock, child, "").identity();
    let served = Served::over(folder, mock, |it| it.args(["--allow-sensitive", "crm"])).await;
    for route in ["try?tool=crm.list", "sync?upstream=crm"] {
        let said = post(&served, route, "").await.text;
        assert!(said.contains("upstream_unavailable") && !said.contains("last words"), "{said}");
    }
}

#[tokio::test]
async fn a_write_is_tried_only_once_it_is_confirmed() {
    let mock = Mock::start(Wire::Handshake).await;
    let folder = Manifests::served(&mock).tool("crm.erase", &mock, "readOnly: false");
    let served = Served::over(folder, mock, |it| it.args(["--allow-sensitive", "crm.erase"])).await;
    for route in ["try?tool=crm.erase", "try?tool=crm_erase&confirmed=false"] {
        assert_eq!(post(&served, route, "").await.failure(), (400, "invalid_arguments".into()));
    }
    assert_eq!(served.mock.count(CALL), 0);
    post(&served, "try?tool=crm.erase&confirmed=true", "").await;
    assert_eq!(served.audited(3).await, ["invalid_arguments", "invalid_arguments", "ok"]);
}

#[tokio::test]
async fn a_sync_runs_as_the_admin_who_asks() {
    let served = Served::new(Wire::Handshake).await;
    let state =
        async || get(&served, "overview").await.json["upstreams"][0]["sync"]["state"].take();
    assert_eq!(state().await, "never");
    post(&served, "sync?upstream=crm", "").await;
    assert_eq!(served.mock.last("tools/list").user.as_deref(), Some("acme/root"));
    assert_eq!(state().await, "drifted", "the mock's tool takes no `q`");
}

#[tokio::test]
async fn recent_lines_are_bounded_and_successes_do_not_push_out_a_refusal() {
    let served = Served::new(Wire::Rest).await;
    send(served.invoke("not-a-token")).await;
    let token = token("someone");
    for _ in 0..210 {
        send(served.invoke(&token)).await;
    }
    let got = get(&served, "activity?tool=crm.list").await;
    let lines = got.json["lines"].as_array().unwrap();
    assert_eq!((lines.len(), &lines[200]["status"]), (201, &json!("unauthenticated")));
    let sum = |name| -> u64 {
        got.json["points"].as_array().unwrap().iter().filter_map(|it| it[name].as_u64()).sum()
    };
    assert_eq!(["calls", "errors", "timed"].map(sum), [211, 1, 210]);
    assert!(!got.text.contains("someone") && !got.text.contains("acme"));
}

#[tokio::test]
async fn with_audit_caller_an_admin_sees_the_ids_of_their_own_tenant() {
    let mock = Mock::start(Wire::Rest).await;
    let served =
        Served::over(Manifests::served(&mock), mock, |command| command.arg("--audit-caller")).await;
    send(served.invoke(&login("u2", json!({"tenant": "other"})))).await;
    send(served.invoke(&token("u1"))).await;
    let own = json!({"tenant": "acme", "user": "u1"});
    assert_eq!(column(&get(&served, "activity").await.json["lines"], "caller"), json!([own, null]));

    let capabilities = ["toolgate.admin", "toolgate.admin.all_tenants"];
    let wider = login("root", json!({"capabilities": capabilities}));
    let got = send(request(&served, Method::GET, "activity").bearer_auth(wider)).await;
    assert_eq!(got.json["lines"][1]["caller"], json!({"tenant": "other", "user": "u2"}));
}

/// What the workbench makes of a sample when every field is ticked, some with a mask.
async fn tick_all(served: &Served, sample: &str, masks: Value) -> Value {
    let rows = post(served, "project", json!({"sample": sample})).await.json["rows"].take();
    let paths = rows.as_array().expect(sample).iter().map(|row| row["path"].as_str().unwrap());
    let picks: Value =
        paths.map(|path| (path, masks.get(path).cloned().unwrap_or("plain".into()))).collect();
    post(served, "project", json!({"sample": sample, "picks": picks})).await.json
}

#[tokio::test]
async fn the_workbenchs_yaml_loads_and_gives_the_output_that_it_showed() {
    let served = Served::new(Wire::Rest).await;
    for sample in [
        r#"{"a":[{"id":12345678901234567890,"b":1.50},{"c":[1,2],"b":null}],"d":{}}"#,
        r#"[{"it's":1,"a.b":2,"${HOME}":3,"":4,"x: #y":5,"姓名":"示例","\"\n":[]}]"#,
        r#"{"by":{"2026-01-01":{"n":1,"m":2},"2026-01-02":{"n":3}},"2fa":true}"#,
        r#"{"mixed":[1,{"a":1},{"a":{"b":2}}],"grid":[[1],[2]],"deep":[[{"a":1}]],"e":[{}]}"#,
        "7",
    ] {
        let draft = tick_all(&served, sample, json!({})).await;
        assert_eq!(draft["output"], sample, "{draft}");
        served.save_tool(READ, draft["yaml"].as_str().unwrap()).await;
        served.mock.queue(CALL, Reply::data(sample));
        assert_eq!(post(&served, "try?tool=crm.list", "").await.json["result"], sample);
    }
}

#[tokio::test]
async fn the_manuals_sample_gives_the_manuals_yaml_and_output_however_it_is_pasted() {
    let served = Served::new(Wire::Rest).await;
    let blocks = fenced(include_str!("../../../docs/console.md"));
    let [.., (_, sample), (_, yaml), (_, output)] = blocks[..] else { panic!("{blocks:?}") };
    let picks = json!({
        "$.total": "plain", "$.items[*].id": "plain", "$.items[*].name": "plain",
        "$.items[*].mobile": "last4", "$.gone": "plain",
    });
    for pasted in [
        sample.to_owned(),
        format!("\u{feff}\r\n{sample}"),
        json!(sample).to_string(),
        json!({"content": [{"type": "text", "text": sample}]}).to_string(),
        format!(r#"{{"content": [], "structuredContent": {sample}}}"#),
    ] {
        let draft = post(&served, "project", json!({"sample": pasted, "picks": picks})).await.json;
        assert_eq!((&draft["yaml"], &draft["output"]), (&json!(yaml), &json!(output.trim())));
        assert_eq!((&draft["bytesIn"], &draft["bytesOut"]), (&json!(92), &json!(69)));
    }
    assert!(served.mock.requests().is_empty());
}

#[tokio::test]
async fn the_workbench_says_what_it_cannot_take() {
    let served = Served::new(Wire::Rest).await;
    for (sample, why) in [("{\n\"a\": 1,}".into(), "line 2"), ("[".repeat(200), "deeper than 128")]
    {
        let got = post(&served, "project", json!({"sample": sample})).await;
        assert!(got.status == 400 && got.text.contains(why), "{got:?}");
    }
    let wide: Value = (0..3000).map(|number| (format!("f{number}"), 1)).collect();
    let draft = tick_all(&served, &wide.to_string(), json!({})).await;
    assert_eq!((draft["rows"].as_array().unwrap().len(), &draft["isCut"]), (2000, &json!(true)));
}

#[tokio::test]
async fn a_locked_schema_that_refers_to_itself_gives_a_sample_that_ends() {
    let mock = Mock::start(Wire::Handshake).await;
    let schema = json!({"type": "object", "properties": {
        "boss": {"$ref": "#"},
        "email": {"type": ["string", "null"]},
        "sales": {"type": "object", "additionalProperties": {"type": "integer"}},
    }});
    let tools = json!([{"name": "list", "outputSchema": schema}, {"name": "bare"}]);
    let lock = json!({"version": 1, "upstream": "crm", "tools": tools}).to_string();
    let served =
        Served::over(Manifests::served(&mock).file("crm.lock.json", &lock), mock, |it| it).await;
    assert_eq!(get(&served, "schemas").await.json, json!([{"upstream": "crm", "tools": ["list"]}]));
    let sync = get(&served, "overview").await.json["upstreams"][0]["sync"].take();
    assert_eq!(sync["undeclared"], json!({"total": 1, "first": ["bare"]}));

    let made = get(&served, "sample?upstream=crm&tool=list").await.json;
    assert_eq!(made["isCut"], true);
    let draft =
        tick_all(&served, made["sample"].as_str().unwrap(), json!({"$.email": "email"})).await;
    let yaml = draft["yaml"].as_str().unwrap();
    assert!(yaml.contains("path: $.sales.*\n    anyKey: true"), "{yaml}");
    assert!(draft["output"].as_str().unwrap().contains("s***@example.com"));
}
