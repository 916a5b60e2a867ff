//! Changes to the gateways, `requireAgent`, `claims.agent`, `scopes` and how tokens are verified.

use super::{diff, folder};

const ISSUER: &str = "issuers: [{issuer: a, audience: b, secret: '${secret:S}'";

/// Each line is `OLD => NEW => the effect and the code of each change`.
async fn check(lines: &str, agent: &str) {
    let identity = |keys: &str| {
        let keys = keys.replace("ISSUER", ISSUER).replace("KEY", "key: '${secret:K}'");
        folder(&format!(
            "{{apiVersion: toolgate/v1, kind: Identity, {keys}}}\n---\n\
             {{apiVersion: toolgate/v1, kind: Agent, name: bot, tools: [], {agent}}}"
        ))
    };
    for line in lines.trim().lines().map(str::trim) {
        let [old, new, expected] = line.split(" => ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (_, output) = diff(identity(old), identity(new), &["--format", "json"]).await;
        let report: serde_json::Value = serde_json::from_str(&output).expect(&output);
        let changes = report["changes"].as_array().unwrap().iter();
        let found = Vec::from_iter(changes.map(|it| format!("{} {}", it["effect"], it["code"])));
        let found = if found.is_empty() { "none".into() } else { found.join(", ") };
        assert_eq!(found.replace('"', ""), expected, "{line}");
    }
}

#[tokio::test]
async fn trusting_a_gateway_more_is_widening_and_less_is_breaking() {
    let lines = "
        gateways: [] => gateways: [{name: a, KEY}] => widening gateway-added
        gateways: [{name: a, KEY}] => gateways: [] => breaking gateway-removed
        gateways: [{name: a, KEY}] => gateways: [{name: a, key: '${secret:L}'}] => widening gateway-changed
        gateways: [{name: a, KEY}] => gateways: [{name: a, KEY, tenant: n}] => breaking gateway-changed
        gateways: [{name: a, KEY, tenant: n}] => gateways: [{name: a, KEY}] => widening gateway-changed
        gateways: [{name: a, KEY, tenant: n}] => gateways: [{name: a, KEY, tenant: '${T:-n}'}] => widening gateway-changed
        gateways: [{name: a, KEY}, {name: b, key: '${secret:L}'}] => gateways: [{name: b, key: '${secret:L}'}, {name: a, KEY}] => none";
    check(lines, "").await;
}

#[tokio::test]
async fn letting_a_caller_leave_an_agent_or_skip_its_key_is_widening() {
    let lines = "
        name: a => requireAgent: true => breaking agent-required
        requireAgent: true => requireAgent: false => widening agent-optional
        ISSUER}] => ISSUER, claims: {agent: $.azp}}] => breaking issuer-changed
        ISSUER, claims: {agent: bot}}] => ISSUER, claims: {agent: $.azp}}] => widening issuer-changed
        ISSUER, claims: {agent: bot}}] => ISSUER}] => widening issuer-changed";
    check(lines, "").await;
    let line = "ISSUER}] => ISSUER, claims: {agent: bot}}] => widening issuer-changed";
    check(line, "key: '${secret:BOT}'").await;
}

#[tokio::test]
async fn asking_for_other_scopes_or_verifying_another_way_is_widening() {
    let lines = "
        name: a => scopes: [a] => widening scopes-changed
        scopes: [a] => scopes: [a, b] => widening scopes-changed
        scopes: [a] => name: a => widening scopes-changed
        scopes: ['${A:-a}'] => scopes: ['${A:-b}'] => widening scopes-changed
        scopes: [a, b] => scopes: [a] => breaking scopes-changed
        scopes: [a, b] => scopes: [b, a] => none
        name: a => issuers: [{issuer: 'https://a.example.com', audience: b}] => widening issuer-added
        issuers: [{issuer: 'https://a.example.com', audience: b, secret: '${secret:S}'}] => issuers: [{issuer: 'https://a.example.com', audience: b}] => widening issuer-changed
        ASK, clientId: a, clientSecret: '${secret:S}'}}] => ASK, clientId: a, clientSecret: '${secret:S}'}, audience: false}] => widening issuer-changed
        ASK, clientId: a, clientSecret: '${secret:S}'}}] => ASK, clientId: a, clientSecret: '${secret:S}'}, audience: b}] => widening issuer-changed
        ASK, clientId: a, clientSecret: '${secret:S}'}, audience: false}] => ASK, clientId: a, clientSecret: '${secret:S}'}}] => breaking issuer-changed
        ASK, clientId: a, clientSecret: '${secret:S}'}}] => ASK, clientId: b, clientSecret: '${secret:S}'}}] => widening issuer-changed
        ASK, clientId: a, clientSecret: '${secret:S}'}}] => ASK, clientId: a, clientSecret: '${secret:T}'}}] => widening issuer-changed";
    check(&lines.replace("ASK", "issuers: [{introspection: {url: 'https://a.example.com'"), "")
        .await;
}

#[tokio::test]
async fn removing_an_issuer_widens_where_another_takes_its_place() {
    let endpoint = |name| format!("{{userinfo: {{url: 'https://{name}.example.com/me'}}}}");
    let signer = |more| format!("{{issuer: a, audience: t, secret: '${{secret:KEY}}', {more}}}");
    for (kept, removed, widens) in [
        (endpoint("a"), endpoint("b"), true),
        (signer(""), signer("claims: {tenant: south}"), true),
        (signer(""), endpoint("b"), false),
    ] {
        let [old, new] = [format!("{kept}, {removed}"), kept].map(|issuers| {
            folder(&format!("{{apiVersion: toolgate/v1, kind: Identity, issuers: [{issuers}]}}"))
        });
        let (status, said) = diff(old, new, &["--fail-on", "widening"]).await;
        assert_eq!(status, i32::from(widens), "{said}");
    }
}
