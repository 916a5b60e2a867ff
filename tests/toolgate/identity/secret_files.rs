//! A secret whose file is deleted or emptied stops working; one whose file is replaced does not.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};
use toolgate::ErrorCode;

use super::{authenticate, identity, sent, verifying};
use crate::support::{Manifests, Mock, Rig, SECRET, Wire, token, user};

const PROMISED: Duration = Duration::from_secs(2);
const AGENT: &str =
    "{apiVersion: toolgate/v1, kind: Agent, name: helper, tools: ['*'], key: '${file:key}'}";

/// What rests on the file.
#[derive(Clone, Copy, Debug)]
enum Holder {
    Agent,
    Issuer,
    Upstream(Wire, &'static str),
}

const BEARER: Holder = Holder::Upstream(Wire::Rest, "auth: {type: bearer, token: '${file:key}'}");
const HOLDERS: &[Holder] = &[
    Holder::Agent,
    Holder::Issuer,
    BEARER,
    Holder::Upstream(Wire::Handshake, "headers: {X-Api-Key: 'v1 ${file:key}'}"),
    Holder::Upstream(
        Wire::Handshake,
        "auth: {type: client-credentials, url: /oauth/token, clientId: a, clientSecret: '${file:key}'}",
    ),
    #[cfg(unix)]
    Holder::Upstream(Wire::Stdio, "env: {API_KEY: '${file:key}'}"),
];

impl Holder {
    /// The file `key` holds [`SECRET`].
    async fn start(self) -> Rig {
        let (wire, upstream, secret) = match self {
            Self::Agent => (Wire::Rest, "", "${secret:JWT_SECRET}"),
            Self::Issuer => (Wire::Rest, "", "${file:key}"),
            Self::Upstream(wire, upstream) => (wire, upstream, "${secret:JWT_SECRET}"),
        };
        let mock = Mock::start(wire).await;
        let issuers = json!([{"issuer": false, "audience": false, "secret": secret}]);
        let folder =
            Manifests::crm(&mock, upstream, "").file("key", SECRET).file("agent.yaml", AGENT);
        verifying(folder.file("id.yaml", &identity(issuers)), mock).await
    }

    async fn attempt(self, rig: &Rig, agent_key: &str) -> Result<(), ErrorCode> {
        match self {
            Self::Agent => {
                let caller =
                    rig.engine.authenticate(&token("li"), Some("helper"), Some(agent_key)).await;
                caller.map(drop).map_err(|error| error.code())
            }
            Self::Issuer => authenticate(rig, &token("li")).await.map(drop),
            Self::Upstream(..) => sent(rig, &user("li"), json!({})).await.map(drop),
        }
    }
}

#[tokio::test]
async fn a_deleted_or_emptied_secret_file_stops_working_until_it_is_back() {
    let revocations: [fn(&Manifests); 2] = [|it| it.remove("key"), |it| it.write("key", "\n")];
    let cases = HOLDERS.iter().flat_map(|&holder| revocations.map(|revoke| (holder, revoke)));
    join_all(cases.map(|(holder, revoke)| async move {
        let rig = holder.start().await;
        assert_eq!(holder.attempt(&rig, SECRET).await, Ok(()), "{holder:?}");
        revoke(&rig.folder);
        sleep(PROMISED).await;
        let code = match holder {
            Holder::Agent | Holder::Issuer => ErrorCode::Unauthenticated,
            Holder::Upstream(..) => ErrorCode::UpstreamUnavailable,
        };
        for agent_key in [SECRET, ""] {
            assert_eq!(holder.attempt(&rig, agent_key).await, Err(code), "{holder:?}");
        }
        rig.folder.write("key", SECRET);
        sleep(Duration::from_millis(300)).await;
        assert_eq!(holder.attempt(&rig, SECRET).await, Ok(()), "{holder:?}");
    }))
    .await;
}

#[tokio::test]
async fn a_file_that_is_being_replaced_fails_no_call_even_after_a_quiet_time() {
    let rig = BEARER.start().await;
    let authorization = async || {
        let request = sent(&rig, &user("li"), json!({})).await;
        request.map(|request| request.header("authorization").unwrap().to_owned())
    };
    // Only half a second is promised. If a busy machine overruns that, a refusal proves nothing.
    let mut tries_left = 10;
    let during = loop {
        rig.folder.write("key", SECRET);
        sleep(PROMISED).await;
        let began = Instant::now();
        rig.folder.remove("key");
        sleep(Duration::from_millis(300)).await;
        let outcome = authorization().await;
        tries_left -= 1;
        if outcome.is_ok() || began.elapsed() < Duration::from_millis(500) || tries_left == 0 {
            break outcome;
        }
    };
    assert_eq!(during, Ok(format!("Bearer {SECRET}")));
    rig.folder.write("key", "next");
    sleep(Duration::from_millis(300)).await;
    assert_eq!(authorization().await.unwrap(), "Bearer next");
}

#[tokio::test]
async fn a_deleted_client_key_leaves_no_earlier_client_in_use() {
    let made = rcgen::generate_simple_self_signed(["toolgate".to_owned()]).unwrap();
    let mock = Mock::start(Wire::Rest).await;
    let folder = Manifests::crm(&mock, "tls: {cert: cert.pem, key: '${file:key}'}", "")
        .file("cert.pem", &made.cert.pem())
        .file("key", &made.signing_key.serialize_pem());
    let rig = Rig::over(folder, mock, |builder| builder).await;
    sent(&rig, &user("li"), json!({})).await.unwrap();
    rig.folder.remove("key");
    sleep(PROMISED).await;
    assert_eq!(
        sent(&rig, &user("li"), json!({})).await.err(),
        Some(ErrorCode::UpstreamUnavailable)
    );
}
