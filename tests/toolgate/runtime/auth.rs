//! Each kind of `auth` sends its own credential, in the header that it names, and nothing else.

use serde_json::json;
use toolgate::{Caller, ErrorCode, Secret};

use crate::support::{
    CALL, ENSURE, Manifests, Mock, PATIENCE, Received, Rig, TOKEN, Wire, code, keep_trying, user,
};

const BEARER: &str = "auth:\n  type: bearer\n  token: ${secret:CRM_KEY}";
const FORWARD: &str = "auth:\n  type: forward";

fn oauth(kind: &str, more: &str) -> String {
    let client = "url: /oauth/token\n  clientId: tool gate\n  clientSecret: ${secret:CRM_KEY}";
    format!("auth:\n  type: {kind}\n  {client}\n  scope: crm.read crm.list\n  {more}")
}

fn logged_in(name: &str) -> Caller {
    user(name).with_login_token(Secret::new(format!("login-of-{name}")))
}

#[tokio::test]
async fn every_kind_takes_a_header_and_a_prefix() {
    let kinds = [
        (ENSURE.into(), "minted-1"),
        (oauth("token-exchange", ""), "minted-1"),
        (oauth("client-credentials", ""), "minted-1"),
        (BEARER.into(), "sample-key"),
        (FORWARD.into(), "login-of-li"),
    ];
    let carriers = [
        ("{}", "authorization", "Bearer "),
        ("{prefix: Token}", "authorization", "Token "),
        ("{prefix: ''}", "authorization", ""),
        ("{header: X-Access-Token}", "x-access-token", ""),
        ("{header: X-Auth, prefix: 'Key '}", "x-auth", "Key "),
    ];
    for (auth, token) in kinds {
        for (carrier, header, prefix) in carriers {
            let rig = Rig::new(Wire::Rest, &format!("{auth}\n---\nauth: {carrier}"), "").await;
            rig.read_as(&logged_in("li")).await.unwrap();
            let sent = rig.mock.last(CALL);
            assert_eq!(sent.header(header), Some(&*format!("{prefix}{token}")), "{auth} {carrier}");
            assert_eq!(sent.header("authorization").is_some(), header == "authorization");
        }
    }
}

#[tokio::test]
async fn only_forward_shows_an_upstream_the_callers_own_token() {
    for wire in Wire::ALL {
        let kinds: &[&str] = if wire == Wire::Stdio { &[""] } else { &["", ENSURE, BEARER] };
        for auth in kinds {
            let rig = Rig::new(wire, auth, "").await;
            rig.read_as(&logged_in("li")).await.unwrap();
            rig.engine.shutdown().await;
            for request in rig.mock.requests() {
                assert!(!format!("{request:?}").contains("login-of"), "{request:?}");
                let is_signed = !auth.is_empty() && request.step != TOKEN;
                assert_eq!(request.header("authorization").is_some(), is_signed, "{request:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_token_exchange_trades_each_users_login_token() {
    let rig = Rig::new(Wire::Handshake, &oauth("token-exchange", "audience: crm-api"), "").await;
    for name in ["li", "wang", "li"] {
        assert_eq!(
            rig.read_as(&logged_in(name)).await.unwrap()["user"],
            format!("login-of-{name}")
        );
    }
    let request = rig.mock.last(TOKEN);
    let form = json!({
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "subject_token": "login-of-wang",
        "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "scope": "crm.read crm.list",
        "audience": "crm-api",
        "resource": rig.mock.url(),
    });
    assert_eq!((&request.body, rig.mock.mints()), (&form, 2));
    // `tool%20gate:sample-key`
    assert_eq!(request.header("authorization"), Some("Basic dG9vbCUyMGdhdGU6c2FtcGxlLWtleQ=="));
}

#[tokio::test]
async fn client_credentials_may_go_in_the_form() {
    let auth = oauth("client-credentials", "clientAuth: post\n  resource: false");
    let rig = Rig::new(Wire::Rest, &auth, "").await;
    rig.read().await.unwrap();
    let form = json!({
        "grant_type": "client_credentials",
        "scope": "crm.read crm.list",
        "client_id": "tool gate",
        "client_secret": "sample-key",
    });
    let request = rig.mock.last(TOKEN);
    assert_eq!((&request.body, request.header("authorization")), (&form, None));
}

#[tokio::test]
async fn a_missing_login_token_or_trusted_value_sends_nothing() {
    let header = "headers:\n  X-Mobile: ${profile.mobile}";
    for upstream in [FORWARD, &oauth("token-exchange", ""), header] {
        let rig = Rig::new(Wire::Rest, upstream, "").await;
        assert_eq!(code(rig.read().await), ErrorCode::Forbidden, "{upstream}");
        assert!(rig.mock.requests().is_empty());
    }
}

#[tokio::test]
async fn a_rotated_secret_file_is_picked_up_in_the_same_session() {
    let mock = Mock::start(Wire::Handshake).await;
    let upstream =
        "auth:\n  type: bearer\n  token: ${file:key.txt}\nheaders:\n  X-Api-Key: ${file:key.txt}";
    let folder = Manifests::crm(&mock, upstream, "").file("key.txt", "first\n");
    let rig = Rig::over(folder, mock, |builder| builder).await;
    rig.read().await.unwrap();
    assert_eq!(rig.mock.last(CALL).header("authorization"), Some("Bearer first"));

    rig.folder.write("key.txt", "\u{feff}second\r\n");
    let is_rotated = |sent: Received| {
        (sent.header("authorization"), sent.header("x-api-key"))
            == (Some("Bearer second"), Some("second"))
    };
    let attempt = || async {
        rig.read().await.unwrap();
        is_rotated(rig.mock.last(CALL)).then_some(())
    };
    keep_trying("the new secret is sent", PATIENCE, attempt).await;
    assert_eq!(rig.mock.count("initialize"), 1);
}
