//! `on-behalf-of`, shared tokens, and an `ensure` that looks a key up.

use serde_json::json;
use toolgate::{Engine, ErrorCode, Secret};

use super::ensure;
use crate::support::{
    CALL, CALLER, Manifests, Mock, READ, Reply, Rig, TOKEN, Wire, code, run, toolgate, user,
    user_of,
};

const ON_BEHALF_OF: &str = "auth:
  type: on-behalf-of
  url: /oauth/token
  clientId: app
  clientSecret: ${secret:CRM_KEY}
  clientAuth: post
  scope: api://crm/.default";
const SERVICE_LOGIN: &str = "auth: {shared: true, body: {tenant: null, user: robot}}";

#[tokio::test]
async fn on_behalf_of_redeems_each_login_token_and_needs_one() {
    let rig = Rig::new(Wire::Rest, ON_BEHALF_OF, "").await;
    assert_eq!(code(rig.read().await), ErrorCode::Forbidden);
    assert!(rig.mock.requests().is_empty());
    for login in ["first", "second", "first"] {
        rig.read_as(&user("li").with_login_token(Secret::new(login))).await.unwrap();
    }
    let form = json!({
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "assertion": "second",
        "requested_token_use": "on_behalf_of",
        "scope": "api://crm/.default",
        "client_id": "app",
        "client_secret": "sample-key",
    });
    assert_eq!((rig.mock.last(TOKEN).body, rig.mock.mints()), (form, 2));
    assert_eq!(rig.mock.last(CALL).header("authorization"), Some("Bearer minted-1"));
}

#[tokio::test]
async fn a_refusal_is_the_users_or_names_the_setting() {
    let mock = Mock::start(Wire::Stateless).await;
    let folder = Manifests::crm(&mock, ON_BEHALF_OF, "");
    for (error, code, logged) in [
        ("invalid_target", "upstream_auth_failed", "`resource: false`"),
        ("invalid_scope", "upstream_auth_failed", "`auth.scope`"),
        ("interaction_required", "upstream_denied", "AADSTS50079"),
    ] {
        let reply = json!({"error": error, "error_codes": [50079], "error_description": "X-1"});
        mock.queue(TOKEN, Reply::data(reply).with_status(400));
        let mut command = toolgate(&folder);
        command.args(["call", READ]).args(CALLER);
        let ran = run(command.env("CRM_KEY", "key").env("TOOLGATE_CALLER_TOKEN", "login")).await;
        assert!(ran.stdout.contains(code) && ran.stderr.contains(logged), "{ran:?}");
        assert!(!ran.stderr.contains("X-1"), "{ran:?}");
    }
    assert_eq!(mock.last(TOKEN).body["resource"], mock.url());
}

#[tokio::test]
async fn a_shared_token_outlives_a_logout_and_sessions_stay_per_user() {
    let client = format!("{ON_BEHALF_OF}\n---\nauth: {{type: client-credentials, shared: true}}");
    for upstream in [ensure(SERVICE_LOGIN), client] {
        let rig = Rig::new(Wire::Handshake, &upstream, "").await;
        for caller in [user("li"), user("wang").with_roles(["boss"]), user_of("other", "li")] {
            rig.read_as(&caller).await.unwrap();
        }
        assert_eq!(rig.mock.open_sessions(), 3);
        rig.engine.logout("acme", "li").await;
        rig.mock.until_open_sessions(2).await;
        rig.read_as(&user("zhao")).await.unwrap();
        assert_eq!((rig.mock.mints(), rig.status().tokens), (1, 1));
    }
}

#[tokio::test]
async fn a_user_who_is_always_refused_replaces_the_shared_token_once() {
    let rig = Rig::new(Wire::Rest, &ensure(SERVICE_LOGIN), "").await;
    for _ in 0..3 {
        rig.mock.queue(CALL, Reply::status(401)).queue(CALL, Reply::status(401));
        assert_eq!(code(rig.read_as(&user("stranger")).await), ErrorCode::UpstreamAuthFailed);
        rig.read().await.unwrap();
    }
    assert_eq!(rig.mock.mints(), 2);
    for mints in [3, 4] {
        rig.mock.expire_tokens();
        rig.read().await.unwrap();
        assert_eq!(rig.mock.mints(), mints);
    }
}

#[tokio::test]
async fn others_keep_the_shared_token_if_it_cannot_be_replaced() {
    let rig = Rig::new(Wire::Rest, &ensure(SERVICE_LOGIN), "").await;
    rig.read().await.unwrap();
    rig.mock.always(TOKEN, Reply::status(503));
    rig.mock.queue(CALL, Reply::status(401)).queue(CALL, Reply::status(401));
    rig.read_as(&user("stranger")).await.unwrap_err();
    rig.read().await.unwrap();
    assert_eq!(rig.mock.last(CALL).header("authorization"), Some("Bearer minted-1"));
}

#[tokio::test]
async fn a_lookup_encodes_the_trusted_values_in_its_url() {
    let url = "api/users/${caller.user}/key?t=${caller.tenant}";
    let upstream = ensure(&format!("auth: {{method: GET, body: null, url: '{url}'}}"));
    let rig = Rig::new(Wire::Rest, &upstream, "").await;
    rig.mock.queue(CALL, Reply::data(json!({"data": {"token": "own-key"}})));
    rig.read_as(&user_of("a&b=1", "../x?y#@z")).await.unwrap();
    let [lookup, call] = &rig.mock.requests()[..] else { panic!("two requests") };
    assert_eq!(lookup.uri, "/api/users/..%2Fx%3Fy%23%40z/key?t=a%26b%3D1");
    assert_eq!(
        (lookup.method.as_str(), &*lookup.text, lookup.header("content-type")),
        ("GET", "", None)
    );
    assert_eq!(call.header("authorization"), Some("Bearer own-key"));
    assert_eq!(code(rig.read_as(&user("..")).await), ErrorCode::Forbidden);
    assert_eq!(rig.mock.requests().len(), 2);
}

#[tokio::test]
async fn a_request_that_would_mix_up_callers_does_not_load() {
    let mock = Mock::start(Wire::Stateless).await;
    let shared = |more: &str| ensure(&format!("{SERVICE_LOGIN}\n---\n{more}"));
    for (upstream, expected) in [
        (shared("session: shared"), &[][..]),
        (shared("headers: {X-User: '${caller.user}'}"), &[]),
        (ensure("auth: {url: '${KEYS}/${caller.user}', body: null}"), &[]),
        (ensure("auth: {shared: true}"), &["shared-token"]),
        (shared("auth: {url: '/t/${caller.tenant}'}"), &["shared-token"]),
        (shared("auth: {headers: {X-Role: '${profile.role?}'}}"), &["shared-token"]),
        (format!("{ON_BEHALF_OF}\n  shared: true"), &["misplaced-key"]),
        (format!("{ON_BEHALF_OF}\nsession: shared"), &["shared-session"]),
        (format!("{ON_BEHALF_OF}\n---\nauth: {{scope: null}}"), &["missing-scope"]),
        (ensure("auth: {method: GET}"), &["misplaced-key"]),
        (ensure("auth: {url: 'https://${caller.tenant}.example.com/t'}"), &["misplaced-reference"]),
        (ensure("auth: {url: 'https://example.com${profile.at}/t'}"), &["misplaced-reference"]),
        (ensure("auth: {url: '//${profile.at}/t'}"), &["misplaced-reference"]),
    ] {
        let folder = Manifests::new().upstream("crm", &mock, &upstream).tool(READ, &mock, "");
        let found = Engine::builder(folder.as_ref()).validate();
        let codes: Vec<_> = found.iter().map(|it| it.code().as_str()).collect();
        assert_eq!(codes, expected, "{upstream}");
    }
}

#[tokio::test]
async fn a_token_path_that_finds_several_tokens_uses_none() {
    let rig = Rig::new(Wire::Rest, &ensure("auth: {tokenPath: '$.items[*].key'}"), "").await;
    rig.mock.queue(TOKEN, Reply::data(json!({"items": [{"key": "of-lisa"}, {"key": "of-li"}]})));
    assert_eq!((code(rig.read().await), rig.mock.count(CALL)), (ErrorCode::UpstreamAuthFailed, 0));
}
