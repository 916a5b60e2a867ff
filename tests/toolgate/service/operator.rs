//! What an operator sees, and what nobody does.

use serde_json::json;

use crate::support::{
    CALL, ENSURE, Manifests, Mock, Reply, SECRET, Served, TOKEN, Wire, admin, eventually, login,
    send, token,
};

#[tokio::test]
async fn status_is_for_admins_and_shows_why_an_edit_is_not_live() {
    let served = Served::new(Wire::Handshake).await;
    assert_eq!(send(served.get_admin("/status")).await.failure(), (401, "unauthenticated".into()));
    let got = send(served.get_admin("/status").bearer_auth(token("li"))).await;
    assert_eq!(got.failure(), (403, "forbidden".into()));

    send(served.invoke(&token("li"))).await;
    served.folder.write("broken.yaml", "kind: [");
    let status = served.get_admin("/status").bearer_auth(admin());
    let status = eventually(status, |got| got.json["rejectedReloads"] != 0).await.json;
    assert!(status["reloadErrors"][0]["file"].as_str().unwrap().ends_with("broken.yaml"));
    assert!(status["reloadErrors"][0]["snippet"].is_null(), "{status}");
    assert!(status["ready"] == true && status["upstreams"][0]["openSessions"] == 1, "{status}");
    assert!(send(served.get_admin("/metrics")).await.text.contains("\ntoolgate_reload_errors 1\n"));
}

#[tokio::test]
async fn metrics_have_bounded_labels_and_counters_that_survive_a_reload() {
    let served = Served::new(Wire::Handshake).await;
    let has = async |samples: &[&str]| {
        let text = send(served.get_admin("/metrics")).await.text;
        for sample in samples {
            assert!(text.contains(&format!("\ntoolgate_{sample}")), "no {sample} in {text}");
        }
        assert!(!text.contains("made-up") && !text.contains("acme"));
    };
    for (tool, name) in
        [("crm.list", "li"), ("crm_list", "wang"), ("made-up", "li"), ("made-up-2", "li")]
    {
        send(served.post(&format!("/v1/tools/{tool}/invoke"), &token(name), "")).await;
    }
    has(&[
        r#"calls_total{tool="crm.list",status="ok"} 2"#,
        r#"calls_total{tool="(unknown)",status="unknown_tool"} 2"#,
        r#"call_duration_seconds_count{tool="crm.list"} 2"#,
        r#"projection_dropped_bytes_total{tool="crm.list"} "#,
        r#"token_mints_total{upstream="crm"} 2"#,
        r#"open_sessions{upstream="crm"} 2"#,
        r#"breaker_state{upstream="crm"} 0"#,
    ])
    .await;

    served.folder.save_upstream("crm", &served.mock, &format!("{ENSURE}timeout: 29s"));
    eventually(served.get_admin("/metrics"), |got| got.text.contains("reloads_total 1")).await;
    for name in ["a", "b", "c"] {
        send(served.invoke(&token(name))).await;
    }
    has(&[
        r#"token_mints_total{upstream="crm"} 5"#,
        r#"calls_total{tool="crm.list",status="ok"} 5"#,
    ])
    .await;
}

#[tokio::test]
async fn at_trace_level_no_output_holds_a_secret_or_unprojected_data() {
    let mock = Mock::start(Wire::Handshake).await;
    let personal = "auth: {headers: {X-Open-Key: '${secret:OPEN_KEY}'}, body: {mobile: '${profile.mobile}', email: '${profile.email}'}}";
    let folder =
        Manifests::served(&mock).upstream("crm", &mock, &format!("{ENSURE}---\n{personal}"));
    let variables = [("RUST_LOG", "trace"), ("OPEN_KEY", "sample-open-key")];
    let served = Served::over(folder, mock, |command| command.envs(variables)).await;
    let li = login("user-li", json!({"phone_number": "13800000001", "email": "li@example.com"}));
    let echo = "unprojected 13800000001 li@example.com session-1";
    let scripts = [
        (CALL, Reply::data(json!({"total": 1, "idCard": "X-1", "note": echo}))),
        (CALL, Reply::data(json!({"renamed": echo}))),
        (CALL, Reply::data(json!({"total": {"nested": echo}}))),
        (CALL, Reply::rpc_error(-32000, echo)),
        (
            CALL,
            Reply::result(json!({"isError": true, "content": [{"type": "text", "text": echo}]})),
        ),
        (CALL, Reply::raw([echo]).with_status(500)),
        (CALL, Reply::raw([echo])),
        (CALL, Reply::raw([echo]).with_status(401)),
        (TOKEN, Reply::raw([echo]).with_status(400)),
    ];
    let (mut seen, count) = (String::new(), scripts.len() * 3 + 3);
    for (step, reply) in scripts {
        served.mock.always(step, reply);
        for request in served.each_way(&li) {
            seen += &format!("{:?}", send(request).await);
        }
    }
    for request in served.each_way(&format!("{li}x")) {
        seen += &format!("{:?}", send(request).await);
    }
    let statuses = served.audited(count).await;
    assert!(statuses[..3] == ["ok"; 3] && !statuses[3..].contains(&"ok".into()), "{statuses:?}");
    seen += &send(served.get_admin("/metrics")).await.text;
    seen += &send(served.get_admin("/status").bearer_auth(admin())).await.text;
    seen += &(served.process.stdout.text() + &served.process.stderr.text());

    let (address, signature) = (served.mock.socket().to_string(), li.rsplit('.').next().unwrap());
    let canaries =
        ["minted-", "session-", "sample-open-key", "13800000001", "li@example.com", "X-1"];
    for canary in
        canaries.into_iter().chain(["unprojected", "user-li", SECRET, signature, &address])
    {
        assert!(!seen.contains(canary), "`{canary}` is in: {seen}");
    }
}
