//! An embedder's own token source and profile store are held to the rules of the built-in ones.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use toolgate::{
    Caller, Engine, Error, ErrorCode, Minted, Profile, ProfileStore, Secret, TokenRequest,
    TokenSource,
};

use super::ensure;
use crate::support::{CALL, Manifests, Mock, Rig, Wire, code, user};

/// An embedder's store and source in one. Each answer is the number of the request for it.
#[derive(Clone, Default)]
struct Counter(Arc<AtomicUsize>);

type Answer<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

impl Counter {
    fn next(&self) -> usize {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

impl TokenSource for Counter {
    fn mint<'a>(&'a self, request: TokenRequest<'a>) -> Answer<'a, Minted> {
        Box::pin(async move {
            assert_ne!(request.caller.user(), "trouble", "this source panics on purpose");
            let token = match request.caller.user() {
                "unknown" => String::new(),
                user => format!("{}-{user}-{}", request.upstream, self.next()),
            };
            Ok(Minted::new(Secret::new(token), Duration::from_secs(600)))
        })
    }
}

impl ProfileStore for Counter {
    fn profile<'a>(&'a self, _: &'a Caller) -> Answer<'a, Profile> {
        Box::pin(async {
            Ok([("mobile", format!("1380000000{}", self.next()))].into_iter().collect())
        })
    }
}

#[tokio::test]
async fn an_embedders_tokens_are_kept_by_the_same_rules() {
    let mock = Mock::start(Wire::Rest).await;
    let folder = Manifests::crm(&mock, "", "");
    let rig =
        Rig::over(folder, mock, |builder| builder.token_source("crm", Counter::default())).await;
    assert!(join_all((0..10).map(|_| rig.read())).await.iter().all(Result::is_ok));
    assert_eq!(rig.mock.last(CALL).header("authorization"), Some("Bearer crm-li-1"));

    assert_eq!(code(rig.read_as(&user("trouble")).await), ErrorCode::Internal);
    assert_eq!(code(rig.read_as(&user("unknown")).await), ErrorCode::UpstreamAuthFailed);
    rig.engine.logout("acme", "li").await;
    rig.read().await.unwrap();
    assert_eq!(rig.mock.last(CALL).header("authorization"), Some("Bearer crm-li-2"));
}

#[tokio::test]
async fn a_stored_profile_is_kept_until_a_logout() {
    let mock = Mock::start(Wire::Rest).await;
    let folder =
        Manifests::crm(&mock, &ensure("auth:\n  body:\n    mobile: ${profile.mobile}"), "");
    let rig = Rig::over(folder, mock, |builder| builder.profile_store(Counter::default())).await;
    for _ in 0..2 {
        assert_eq!(rig.read().await.unwrap()["user"], "acme/li/13800000001");
    }
    rig.engine.logout("acme", "li").await;
    assert_eq!(rig.read().await.unwrap()["user"], "acme/li/13800000002");
}

#[tokio::test]
async fn a_profile_that_was_looked_up_for_one_agent_is_not_given_to_another() {
    let mock = Mock::start(Wire::Rest).await;
    let folder =
        Manifests::crm(&mock, &ensure("auth:\n  body:\n    mobile: ${profile.mobile}"), "")
            .file("agent.yaml", "{apiVersion: toolgate/v1, kind: Agent, name: bot, tools: ['*']}");
    let rig = Rig::over(folder, mock, |builder| builder.profile_store(Counter::default())).await;
    assert_eq!(rig.read().await.unwrap()["user"], "acme/li/13800000001");
    let through_agent = rig.read_as(&user("li").with_agent("bot")).await.unwrap();
    assert_eq!(through_agent["user"], "acme/li/13800000002");
}

#[tokio::test]
async fn a_token_source_needs_an_upstream_whose_sessions_are_not_shared() {
    let mock = Mock::start(Wire::Handshake).await;
    for (name, upstream, expected) in
        [("crm", "session: shared", "shared-session"), ("cmr", "", "unknown-upstream")]
    {
        let folder = Manifests::crm(&mock, upstream, "");
        let builder = Engine::builder(folder.as_ref()).token_source(name, Counter::default());
        assert_eq!(builder.build().await.unwrap_err().diagnostics()[0].code(), expected);
    }

    let folder = Manifests::crm(&mock, "", "");
    let rig = Rig::over(folder, mock, |it| it.token_source("crm", Counter::default())).await;
    rig.folder.save_upstream("crm", &rig.mock, "session: shared");
    assert_eq!(rig.engine.reload().await.unwrap_err().diagnostics()[0].code(), "shared-session");
    for name in ["li", "wang"] {
        rig.read_as(&user(name)).await.unwrap();
    }
    assert_eq!(rig.mock.open_sessions(), 2);
}

#[tokio::test]
async fn a_session_is_not_used_with_another_stored_profile_than_its_headers_had() {
    let mock = Mock::start(Wire::Handshake).await;
    let folder = Manifests::crm(&mock, "headers: {X-Mobile: '${profile.mobile}'}", "")
        .file("agent.yaml", "{apiVersion: toolgate/v1, kind: Agent, name: bot, tools: ['*']}");
    let rig = Rig::over(folder, mock, |builder| builder.profile_store(Counter::default())).await;
    // The store is asked again for the agent, as it is when its answer has expired.
    for caller in [user("li"), user("li"), user("li").with_agent("bot")] {
        rig.read_as(&caller).await.unwrap();
    }
    let opened = rig.mock.received("initialize");
    let mobiles = Vec::from_iter(opened.iter().filter_map(|it| it.header("x-mobile")));
    assert_eq!(mobiles, ["13800000001", "13800000002"]);
}
