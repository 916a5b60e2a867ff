//! Tokens and sessions are kept apart by issuer and by the rights of each login. Limits and logout
//! cover all of a user's logins.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate::{Caller, ErrorCode, Secret};

use crate::support::{
    CALL, ENSURE, IDENTITY, Manifests, Mock, Rig, SECRET, Served, Wire, code, login, send, user,
};

const EXCHANGE: &str = "auth: {type: token-exchange, url: /oauth/token, clientId: toolgate}";
const OTHER_ISSUER: &str = "https://partner.example.com";

fn two_issuers() -> String {
    let other = "audience: toolgate, secret: '${secret:JWT_SECRET}'";
    format!("{IDENTITY}  - {{issuer: '{OTHER_ISSUER}', {other}}}\n")
}

async fn verifying(upstream: &str, tools: &str) -> Rig {
    let mock = Mock::start(Wire::Handshake).await;
    let folder = Manifests::crm(&mock, upstream, tools).file("identity.yaml", &two_issuers());
    Rig::over(folder, mock, |builder| builder.variable("JWT_SECRET", SECRET).verify_callers()).await
}

async fn verified(rig: &Rig, claims: Value) -> Caller {
    rig.engine.authenticate(&login("li", claims), None, None).await.unwrap()
}

/// The numbers of the token and of the session that this caller's call is sent with.
async fn used_by(rig: &Rig, caller: &Caller) -> [String; 2] {
    rig.read_as(caller).await.unwrap();
    let sent = rig.mock.last(CALL);
    [sent.header("authorization"), sent.session.as_deref()]
        .map(|name| name.unwrap().rsplit('-').next().unwrap().to_owned())
}

#[tokio::test]
async fn the_same_name_under_two_issuers_is_two_users() {
    let rig = verifying(ENSURE, "rateLimit: {perUser: 2/h}").await;
    let callers = [json!({}), json!({"iss": OTHER_ISSUER})].map(|claims| verified(&rig, claims));
    let callers = join_all(callers).await;
    for (index, number) in [(0, "1"), (1, "2"), (0, "1"), (1, "2")] {
        assert_eq!(used_by(&rig, &callers[index]).await, [number; 2]);
    }

    rig.engine.logout("acme", "li").await;
    rig.mock.until_open_sessions(0).await;
    assert_eq!(rig.status().tokens, 0, "an embedder's logout covers every issuer");
}

#[tokio::test]
async fn a_users_own_logout_leaves_another_issuers_user_alone() {
    let mock = Mock::start(Wire::Handshake).await;
    let folder = Manifests::served(&mock).file("identity.yaml", &two_issuers());
    let served = Served::over(folder, mock, |command| command).await;
    let tokens = [json!({}), json!({"iss": OTHER_ISSUER})].map(|claims| login("li", claims));
    for token in &tokens {
        assert_eq!(send(served.invoke(token)).await.status, 200);
    }
    assert_eq!(send(served.post("/v1/logout", &tokens[1], "")).await.status, 204);
    served.mock.until_open_sessions(1).await;
    send(served.invoke(&tokens[0])).await;
    assert_eq!(served.mock.last(CALL).header("authorization"), Some("Bearer minted-1"));
}

#[tokio::test]
async fn an_exchanged_token_is_kept_for_the_rights_that_it_was_minted_under() {
    let rig = verifying(EXCHANGE, "").await;
    for (claims, number) in [
        (json!({"scope": "admin"}), "1"),
        (json!({"scope": "readonly"}), "2"),
        (json!({"scope": "readonly", "acr": "mfa"}), "3"),
        // A refreshed login.
        (json!({"scope": "admin", "exp": 4_000_000_001_u64, "jti": "next"}), "1"),
    ] {
        let caller = verified(&rig, claims.clone()).await;
        assert_eq!(used_by(&rig, &caller).await, [number; 2], "{claims}");
    }
    // Nothing is known of an opaque token's rights.
    for (token, number) in [("first", "4"), ("second", "5"), ("first", "4")] {
        let caller = user("li").with_login_token(Secret::new(token));
        assert_eq!(used_by(&rig, &caller).await, [number; 2]);
    }
}

#[tokio::test]
async fn each_set_of_rights_has_its_own_token_and_session() {
    let rig = Rig::new(Wire::Handshake, ENSURE, "").await;
    for (caller, number) in [
        (user("li").with_roles(["sales", "lead"]), "1"),
        (user("li").with_roles(["sales"]), "2"),
        (user("li").with_roles(["sales"]).with_profile("mobile", "13800000001"), "3"),
        (user("li").with_roles(["sales"]).with_capabilities(["crm.admin"]), "4"),
        (user("li").with_roles(["sales"]).with_data_scopes(["crm:all"]), "5"),
        (user("li").with_roles(["lead", "sales"]), "1"),
    ] {
        assert_eq!(used_by(&rig, &caller).await, [number; 2]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 8)]
async fn two_logins_that_alternate_cost_two_mints_and_share_a_limit_and_a_logout() {
    let rig = Rig::new(Wire::Handshake, ENSURE, "rateLimit: {perUser: 200/day}").await;
    let logins = ["sales", "lead"].map(|role| user("li").with_roles([role]));
    for _ in 0..25 {
        let calls =
            (0..8).map(|n| rig.begin(logins[n % 2].clone(), toolgate::Call::new("crm.list", "")));
        assert!(join_all(calls).await.into_iter().all(|call| call.unwrap().is_ok()));
    }
    assert_eq!((rig.mock.mints(), rig.mock.count("initialize")), (2, 2));
    assert_eq!(code(rig.read_as(&logins[0]).await), ErrorCode::RateLimited);

    rig.engine.logout("acme", "li").await;
    rig.mock.until_open_sessions(0).await;
    assert_eq!(rig.status().tokens, 0);
}
