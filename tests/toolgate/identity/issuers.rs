//! Issuers do not share users, and do not see each other's tokens.

use serde_json::{Value, json};
use toolgate::{Caller, ErrorCode};

use super::{authenticate, identity, sent, verifying};
use crate::support::{
    CALL, ENSURE, Manifests, Mock, Reply, Rig, Served, Wire, login, now, send, token,
};

const REFUSED: Result<(), ErrorCode> = Err(ErrorCode::Unauthenticated);

/// A `userinfo` endpoint that takes every token for `acme`'s `li`.
async fn endpoint() -> Mock {
    let mock = Mock::start(Wire::Rest).await;
    mock.always(CALL, answer(json!({})));
    mock
}

fn answer(more: Value) -> Reply {
    let claims = json!({"tenant": "acme", "sub": "li", "capabilities": "crm.read", "data_scopes": "crm:read"});
    Reply::data(merged(claims, more))
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn by_userinfo(endpoint: &Mock, more: Value) -> Value {
    merged(json!({"userinfo": {"url": endpoint.url()}}), more)
}

fn by_secret(issuer: Value, audience: &str) -> Value {
    json!({"issuer": issuer, "audience": audience, "secret": "${secret:JWT_SECRET}"})
}

async fn rig(issuers: Value, upstream: &str) -> Rig {
    let mock = Mock::start(Wire::Handshake).await;
    verifying(Manifests::crm(&mock, upstream, "").file("id.yaml", &identity(issuers)), mock).await
}

async fn outcome(rig: &Rig, issuer: Option<&str>, token: &str) -> Result<(), ErrorCode> {
    let caller = rig.engine.authenticate_with(issuer, token, None, None).await;
    caller.map(drop).map_err(|error| error.code())
}

async fn call_with(rig: &Rig, token: &str) -> Caller {
    let caller = authenticate(rig, token).await.unwrap();
    sent(rig, &caller, json!({})).await.unwrap();
    caller
}

#[tokio::test]
async fn the_same_user_id_under_two_issuers_shares_no_token_or_session() {
    let (north, south) = (endpoint().await, endpoint().await);
    let issuers = json!([
        by_secret("https://a.example.com".into(), "toolgate"),
        by_secret("https://b.example.com".into(), "toolgate"),
        by_secret(false.into(), "one"),
        by_secret(false.into(), "two"),
        by_userinfo(&north, json!({"tokenPrefix": "n_"})),
        by_userinfo(&south, json!({"tokenPrefix": "s_"})),
    ]);
    let rig = rig(issuers, ENSURE).await;
    let claims = [
        json!({"iss": "https://a.example.com"}),
        json!({"iss": "https://b.example.com"}),
        json!({"aud": "one"}),
        json!({"aud": "two"}),
    ];
    let tokens =
        claims.map(|more| login("li", more)).into_iter().chain(["n_1".into(), "s_1".into()]);
    for token in tokens.clone().chain(tokens) {
        call_with(&rig, &token).await;
    }
    assert_eq!((rig.mock.mints(), rig.mock.open_sessions()), (6, 6));
    rig.engine.logout("acme", "li").await;
    rig.mock.until_open_sessions(0).await;
}

#[tokio::test]
async fn an_exchanged_token_serves_refreshed_logins_but_none_with_other_rights() {
    let exchange = "auth: {type: token-exchange, url: /oauth/token, clientId: toolgate}";
    let rig = rig(json!([by_secret(false.into(), "toolgate")]), exchange).await;
    for (mints, claims) in [
        (1, json!({"scope": "admin", "jti": "1", "iat": now() - 9, "sid": "a"})),
        (1, json!({"scope": "admin", "jti": "2", "exp": now() + 900, "auth_time": 5, "uti": "x"})),
        (2, json!({"scope": "readonly"})),
        (3, json!({"scope": "admin", "acr": "0"})),
        (4, json!({"scope": "admin", "act": {"sub": "support"}})),
        (5, json!({"scope": "admin", "groups": ["a"]})),
    ] {
        call_with(&rig, &login("li", claims.clone())).await;
        assert_eq!(rig.mock.mints(), mints, "{claims}");
    }
}

#[tokio::test]
async fn a_token_that_could_be_either_issuers_is_shown_to_neither() {
    let (north, south) = (endpoint().await, endpoint().await);
    let issuers = json!([
        by_userinfo(&north, json!({"issuer": "north"})),
        by_userinfo(&south, json!({"issuer": "south"})),
    ]);
    let rig = rig(issuers, "").await;
    let asked = || (north.count(CALL), south.count(CALL));
    let of_north = login("li", json!({"iss": "north"}));
    for (issuer, token) in [
        (None, "opaque"),
        (None, &token("li")),
        (Some("west"), "opaque"),
        (Some("south"), &of_north),
    ] {
        assert_eq!(outcome(&rig, issuer, token).await, REFUSED);
    }
    assert_eq!(asked(), (0, 0));

    assert_eq!((outcome(&rig, Some("south"), "opaque").await, asked()), (Ok(()), (0, 1)));
    assert_eq!((outcome(&rig, None, &of_north).await, asked()), (Ok(()), (1, 1)));
    // What one issuer said of a token is not kept for another, and its refusal is final.
    north.always(CALL, Reply::status(401));
    assert_eq!((outcome(&rig, Some("north"), "opaque").await, asked()), (REFUSED, (2, 1)));
    assert_eq!(outcome(&rig, None, "opaque").await, REFUSED);
}

#[tokio::test]
async fn a_request_names_its_issuer_in_a_header_on_every_route() {
    let (north, south, mock) = (endpoint().await, endpoint().await, Mock::start(Wire::Rest).await);
    let issuers = [(&north, "north"), (&south, "south")]
        .map(|(endpoint, name)| by_userinfo(endpoint, json!({"issuer": name})));
    let folder = Manifests::crm(&mock, "", "").file("id.yaml", &identity(json!(issuers)));
    let served = Served::over(folder, mock, |command| command).await;
    for request in served.each_way("opaque") {
        assert_eq!(send(request).await.status, 401);
    }
    for request in served.each_way("opaque") {
        assert_eq!(send(request.header("x-toolgate-issuer", "south")).await.status, 200);
    }
    assert_eq!([&north, &south, &served.mock].map(|mock| mock.count(CALL)), [0, 1, 3]);
}

#[tokio::test]
async fn a_prefix_routes_a_token_and_no_request_overrules_it() {
    let endpoints = [endpoint().await, endpoint().await, endpoint().await];
    let issuers = json!([
        by_userinfo(&endpoints[0], json!({"issuer": "rest"})),
        by_userinfo(&endpoints[1], json!({"issuer": "crm", "tokenPrefix": "crm_"})),
        by_userinfo(&endpoints[2], json!({"issuer": "eu", "tokenPrefix": "crm_eu_"})),
    ]);
    let rig = rig(issuers, "").await;
    for (issuer, token, expected, asked) in [
        (None, "crm_eu_1", REFUSED, [0, 0, 0]),
        (Some("rest"), "crm_1", REFUSED, [0, 0, 0]),
        (Some("crm"), "1", REFUSED, [0, 0, 0]),
        (None, "1", Ok(()), [1, 0, 0]),
        (None, "crm_1", Ok(()), [1, 1, 0]),
        (Some("eu"), "crm_eu_1", Ok(()), [1, 1, 1]),
    ] {
        assert_eq!(outcome(&rig, issuer, token).await, expected, "{token}");
        assert_eq!(endpoints.each_ref().map(|mock| mock.count(CALL)), asked, "{token}");
    }
    assert_eq!(endpoints[1].last(CALL).header("authorization"), Some("Bearer crm_1"));
}

#[tokio::test]
async fn a_verified_jwt_is_refused_under_another_issuers_name() {
    let issuers = json!([by_secret("a".into(), "toolgate"), by_secret("b".into(), "toolgate")]);
    let (rig, token) = (rig(issuers, "").await, login("li", json!({"iss": "a"})));
    assert_eq!(outcome(&rig, Some("a"), &token).await, Ok(()));
    assert_eq!(outcome(&rig, Some("b"), &token).await, REFUSED);
}

#[tokio::test]
async fn an_audience_that_is_set_must_be_stated() {
    let endpoint = endpoint().await;
    let rig = rig(json!([by_userinfo(&endpoint, json!({"audience": "toolgate"}))]), "").await;
    let payload = token("li").split('.').nth(1).unwrap().to_owned();
    for (token, claims, expected) in [
        ("1".into(), json!({}), REFUSED),
        ("2".into(), json!({"aud": null}), REFUSED),
        ("3".into(), json!({"aud": "other"}), REFUSED),
        ("4".into(), json!({"aud": ["other", "toolgate"]}), Ok(())),
        (format!("opaque .{payload}.x"), json!({}), REFUSED),
        (token("wang"), json!({"aud": "other"}), REFUSED),
        (token("li"), json!({}), Ok(())),
    ] {
        endpoint.always(CALL, answer(claims));
        assert_eq!(outcome(&rig, None, &token).await, expected, "{token}");
    }
}

#[tokio::test]
async fn a_tenant_that_cannot_be_read_is_not_passed_over_for_the_next_path() {
    let claims = json!({"claims": {"tenant": ["$.org", "$.tenant"]}});
    let rig = rig(json!([merged(by_secret(false.into(), "toolgate"), claims)]), "").await;
    for (org, tenant) in [
        (json!("north"), Some("north")),
        (json!(null), Some("acme")),
        (json!({"id": "north"}), None),
        (json!(["north", {"id": "south"}]), None),
    ] {
        let caller = authenticate(&rig, &login("li", json!({"org": org}))).await;
        assert_eq!(caller.as_ref().ok().map(Caller::tenant), tenant, "{org}");
    }
}

#[tokio::test]
async fn a_refresh_or_logout_token_is_no_login() {
    let rig = rig(json!([by_secret(json!("https://login.example.com"), "toolgate")]), "").await;
    for claims in [
        json!({"token_type": "refresh"}),
        json!({"type": "refresh"}),
        json!({"typ": "Offline"}),
        json!({"events": {"http://schemas.openid.net/event/backchannel-logout": {}}}),
    ] {
        assert_eq!(outcome(&rig, None, &login("li", claims.clone())).await, REFUSED, "{claims}");
    }
    let access = login("li", json!({"typ": "Bearer", "type": "offline", "token_use": "id"}));
    assert_eq!(outcome(&rig, None, &access).await, Ok(()));
}

#[tokio::test]
async fn a_jwt_that_is_bound_to_a_key_is_no_bearer_token() {
    let rig = rig(json!([by_secret(json!("https://login.example.com"), "toolgate")]), "").await;
    for proof in [json!({"jkt": "thumbprint"}), json!({"x5t#S256": "thumbprint"})] {
        let bound = login("li", json!({"cnf": proof}));
        assert_eq!(outcome(&rig, None, &bound).await, REFUSED, "{proof}");
    }
    for unbound in [json!({"cnf": {}}), json!({"cnf": null})] {
        assert_eq!(outcome(&rig, None, &login("li", unbound)).await, Ok(()));
    }
}
