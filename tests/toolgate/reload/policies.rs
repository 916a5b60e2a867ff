//! A valid Policy goes live whatever else is broken, and only its deletion lifts it.

use std::fs;

use toolgate::{Engine, ItemKind};

use super::{call, held, passing, policy, reload, tool_names};
use crate::support::{CALL, Latch, Manifests, Mock, Reply, Wire};

pub(super) const SCRUB: &str = "scrub: {find: [email]}";
pub(super) const NO_TOTAL: &str = "neverReturn: [total]";
pub(super) const CLEAR: &str = r#"{"note":"li@example.com"}"#;
pub(super) const SCRUBBED: &str = r#"{"note":"[email]"}"#;
const ANSWER: &str = r#"{"total":1,"note":"li@example.com"}"#;

/// `tools.yaml` has `crm.note` and `crm.total`, which each pass the member of that name.
pub(super) async fn two_tools() -> (Mock, Manifests) {
    let mock = Mock::start(Wire::Stateless).await;
    mock.always(CALL, Reply::data(ANSWER));
    let folder = Manifests::new().upstream("crm", &mock, "").file("tools.yaml", &tools());
    (mock, folder)
}

fn tools() -> String {
    [passing("crm.note", "$.note"), passing("crm.total", "$.total")].join("---\n")
}

pub(super) async fn note(engine: &Engine) -> String {
    call(engine, "crm.note").await.unwrap()
}

async fn under(rules: &str) -> (Mock, Manifests, Engine) {
    let (mock, folder) = two_tools().await;
    folder.write("policy.yaml", &policy("company", rules));
    let engine = Engine::builder(folder.as_ref()).build().await.unwrap();
    (mock, folder, engine)
}

#[tokio::test]
async fn a_policy_withdraws_only_what_it_rules_out_and_deleting_it_brings_that_back() {
    let (_mock, folder, engine) = under(SCRUB).await;
    folder.write("policy.yaml", &policy("company", &format!("{NO_TOTAL}\n{SCRUB}")));
    assert_eq!(reload(&engine).await, ["tools.yaml never-return"]);
    assert_eq!(tool_names(&engine), ["crm.note"]);
    assert_eq!(note(&engine).await, SCRUBBED);

    folder.remove("policy.yaml");
    let changes = engine.reload().await.unwrap();
    assert_eq!(changes.added, ["tool crm.total"]);
    assert_eq!(changes.removed, ["policy company"]);
    assert_eq!(changes.removed[0].kind, ItemKind::Policy);
    assert_eq!(note(&engine).await, CLEAR);
}

#[tokio::test]
async fn a_valid_policy_applies_to_held_tools_even_from_their_own_broken_file() {
    let strict = policy("strict", &format!("{NO_TOTAL}\n{SCRUB}"));
    for mistake in ["colour: red", "title: [unclosed", "title: \"unclosed", "name: twice", "\tx: 1"]
    {
        let broken = format!("{}{mistake}\n", tools());
        for text in [format!("{broken}---\n{strict}"), format!("{strict}---\n{broken}")] {
            let (_mock, folder, engine) = under("forbid: [text]").await;
            folder.write("tools.yaml", &text);
            reload(&engine).await;
            assert_eq!(held(&engine), ["tools.yaml"], "{text}");
            assert_eq!(tool_names(&engine), ["crm.note"], "{text}");
            assert_eq!(note(&engine).await, SCRUBBED);

            // The same folder gives the same catalog, so a rescan is not another reload.
            reload(&engine).await;
            assert_eq!(engine.status().reloads, 1);

            folder.write("tools.yaml", &text.replace("find:", "fnid:"));
            reload(&engine).await;
            assert_eq!(note(&engine).await, SCRUBBED, "{text}");
        }
    }
}

#[tokio::test]
async fn a_broken_policy_keeps_its_last_good_version() {
    let (_mock, folder, engine) = under(SCRUB).await;
    let revision = engine.status().revision;
    for broken in [
        policy("company", "scrub: {find: [emial]}"),
        policy("company", "scrub: {patterns: {id: '('}}"),
        policy("company", "scrub: {find: [phone]}\nscrub: {find: [email]}"),
        policy("company", "scrub: [unclosed"),
        policy("compnay", "scrub: {find: [emial]}"),
        policy("company", SCRUB).replace("Policy", "Polcy"),
        [policy("company", "forbid: [text]"), policy("company", SCRUB)].join("---\n"),
        "\0".into(),
        String::new(),
    ] {
        folder.write("policy.yaml", &broken);
        reload(&engine).await;
        assert_eq!(held(&engine), ["policy.yaml"], "{broken}");
        assert_eq!(note(&engine).await, SCRUBBED, "{broken}");
        assert_eq!(engine.status().revision, revision);
    }
}

#[tokio::test]
async fn a_policy_that_moves_and_breaks_stays_until_it_is_deleted() {
    let (_mock, folder, engine) = under(SCRUB).await;
    folder.remove("policy.yaml");
    folder.write("moved.yaml", &policy("company", "scrub: [unclosed"));
    for _ in 0..2 {
        assert_eq!(reload(&engine).await, ["moved.yaml yaml-syntax"]);
        assert_eq!(note(&engine).await, SCRUBBED);
    }
    folder.write("moved.yaml", "something: [else");
    reload(&engine).await;
    assert_eq!(note(&engine).await, CLEAR);
}

#[cfg(unix)]
#[tokio::test]
async fn a_policy_stays_while_its_link_leads_nowhere() {
    let (_mock, folder, engine) = under(SCRUB).await;
    folder.remove("policy.yaml");
    std::os::unix::fs::symlink("nowhere", folder.path("policy.yaml")).unwrap();
    assert_eq!(reload(&engine).await, ["policy.yaml unreadable"]);
    assert_eq!(note(&engine).await, SCRUBBED);
}

#[cfg(unix)]
#[tokio::test]
async fn a_policy_stays_while_the_link_to_its_folder_leads_nowhere() {
    let (_mock, folder, engine) = under(SCRUB).await;
    folder.write(".company/policy.yaml", &folder.read("policy.yaml"));
    folder.remove("policy.yaml");
    std::os::unix::fs::symlink(".company", folder.path("policies")).unwrap();
    engine.reload().await.unwrap();
    std::fs::rename(folder.path(".company"), folder.path(".unmounted")).unwrap();
    assert_eq!(reload(&engine).await, ["policies unreadable"]);
    assert_eq!(note(&engine).await, SCRUBBED);
}

#[tokio::test]
async fn a_policy_outlasts_its_folder() {
    let (_mock, folder, engine) = under(SCRUB).await;
    let away = Manifests::new();
    fs::rename(&folder, away.path("folder")).unwrap();
    reload(&engine).await;
    assert_eq!(tool_names(&engine), [""; 0]);

    away.write("folder/policy.yaml", &policy("company", "scrub: [unclosed"));
    fs::rename(away.path("folder"), &folder).unwrap();
    assert_eq!(reload(&engine).await, ["policy.yaml yaml-syntax"]);
    assert_eq!(note(&engine).await, SCRUBBED);
}

#[tokio::test]
async fn a_policy_that_is_cut_off_is_not_loosened() {
    let (_mock, folder, engine) = under(&format!("forbid: [text]\n{SCRUB}")).await;
    folder.write("policy.yaml", &policy("company", "forbid: [text]"));
    assert_eq!(reload(&engine).await, ["policy.yaml truncated-file"]);
    assert_eq!(note(&engine).await, SCRUBBED);
}

#[tokio::test]
async fn a_new_broken_policy_is_reported_and_stops_a_start() {
    let (_mock, folder, engine) = under(SCRUB).await;
    folder.write("new.yaml", &policy("new", "neverRetrun: [total]"));
    assert_eq!(reload(&engine).await[0], "new.yaml unknown-key");
    assert_eq!(held(&engine), ["new.yaml"]);
    assert_eq!(tool_names(&engine), ["crm.note", "crm.total"]);
    assert!(Engine::builder(folder.as_ref()).build().await.is_err());
}

#[tokio::test]
async fn a_call_in_flight_keeps_the_policies_that_it_started_with() {
    let (mock, folder, engine) = under(SCRUB).await;
    let latch = Latch::default();
    mock.queue(CALL, Reply::data(ANSWER).after(&latch));
    let slow = tokio::spawn({
        let engine = engine.clone();
        async move { note(&engine).await }
    });
    mock.until_received(1, CALL).await;

    folder.remove("policy.yaml");
    engine.reload().await.unwrap();
    assert_eq!(note(&engine).await, CLEAR);
    latch.open();
    assert_eq!(slow.await.unwrap(), SCRUBBED);
}

#[tokio::test]
async fn a_policy_is_not_lifted_between_the_renaming_of_its_file_and_the_rewrite() {
    let (_mock, folder, engine) = under(SCRUB).await;
    engine.watch().unwrap();
    engine.reload().await.unwrap();
    let text = folder.read("policy.yaml");
    fs::rename(folder.path("policy.yaml"), folder.path("policy.yaml~")).unwrap();
    let rewrite = async {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        folder.write("policy.yaml", &text);
    };
    let (changes, ()) = tokio::join!(engine.reload(), rewrite);
    assert!(changes.unwrap().removed.is_empty());
    assert_eq!((engine.status().reloads, &*note(&engine).await), (0, SCRUBBED));
}
