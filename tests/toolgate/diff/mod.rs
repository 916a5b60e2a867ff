//! `toolgate diff` reports what a change means, and nothing of how it is spelt.

mod access;
mod callers;
mod guards;
mod guards_property;
mod mutate;
mod property;
mod widenings;

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::{Manifests, program, run};

const BASE: &str = include_str!("../../fixtures/authoring/base.yaml");

fn folder(text: &str) -> Manifests {
    Manifests::new().file("all.yaml", text)
}

async fn diff(old: impl AsRef<Path>, new: impl AsRef<Path>, flags: &[&str]) -> (i32, String) {
    run(program().arg("diff").args([old.as_ref(), new.as_ref()]).args(flags)).await.outcome()
}

#[tokio::test]
async fn each_edit_has_its_effect_and_no_other() {
    let (old, mut wrong) = (folder(BASE), Vec::new());
    for line in include_str!("../../fixtures/authoring/edits.txt").lines().skip(1) {
        let edit = format!("{line} ").replace("\\n", "\n");
        let [from, to, expected] = edit.split(" => ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        assert!(BASE.contains(from), "{line}");
        let (_, output) =
            diff(&old, folder(&BASE.replacen(from, to, 1)), &["--format", "json"]).await;
        let report: serde_json::Value = serde_json::from_str(&output).expect(&output);
        let changes = report["changes"].as_array().unwrap().iter();
        let found: BTreeSet<_> =
            changes.map(|it| format!("{} {}", it["effect"], it["code"]).replace('"', "")).collect();
        if Vec::from_iter(found).join(", ") != expected.trim() {
            wrong.push(format!("{line}\n{output}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

#[tokio::test]
async fn moving_and_reordering_documents_changes_nothing() {
    let moved = Manifests::new();
    for (index, document) in BASE.split("---\n").enumerate() {
        moved.write(&format!("{}/moved.yml", 9 - index), &document.replace('\n', "\r\n"));
    }
    let outcome = diff(folder(BASE), moved, &["--fail-on", "widening,breaking"]).await;
    assert_eq!(outcome, (0, "No change in meaning.\n".into()));
}

#[tokio::test]
async fn only_the_kind_that_is_named_fails_the_command() {
    let (old, new) = (folder(BASE), folder(&BASE.replace("'name'", "'name','salary'")));
    for (old, new, flags, code) in [
        (&old, &new, &[][..], 0),
        (&old, &new, &["--fail-on", "widening"], 1),
        (&old, &new, &["--fail-on", "breaking"], 0),
        (&new, &old, &["--fail-on", "widening"], 0),
        (&new, &old, &["--fail-on", "breaking"], 1),
        (&old, &folder("kind: ["), &[], 2),
        (&folder("kind: ["), &new, &[], 2),
    ] {
        assert_eq!(diff(old, new, flags).await.0, code, "{flags:?}");
    }
}

#[tokio::test]
async fn in_a_first_pull_request_everything_is_new() {
    let (empty, new) = (Manifests::new(), folder(BASE));
    let missing = empty.path("missing");
    for old in [empty.as_ref(), &missing] {
        let (code, output) = diff(old, &new, &["--fail-on", "widening"]).await;
        assert!(code == 1 && output.contains("`$.items[*].mobile`, masked as `last4`"), "{output}");
    }
    assert_eq!(diff(&new, &missing, &[]).await.0, 2);
    assert_eq!(diff(&new, &empty, &["--fail-on", "breaking"]).await.0, 1);
}

#[tokio::test]
async fn new_words_are_widening_only_if_they_tell_two_failures_apart() {
    let [old, reworded, split] = ["4: No., 5: No.", "4: Sorry., 5: Sorry.", "4: No., 5: Fired."]
        .map(|messages| {
            folder(&BASE.replace(
                "result: {success",
                &format!("result: {{messages: {{{messages}}}, success"),
            ))
        });
    assert_eq!(diff(&old, &reworded, &["--fail-on", "widening"]).await.0, 0);
    let (code, output) = diff(&old, &split, &["--fail-on", "widening"]).await;
    assert!(code == 1 && output.contains("tells apart"), "{output}");
}

#[tokio::test]
async fn a_swapped_certificate_file_is_widening() {
    let text = BASE.replace("session: user", "tls: {ca: ca.pem}");
    let [old, new] = ["one", "another"].map(|pem| folder(&text).file("ca.pem", pem));
    assert_eq!(diff(&old, &old, &["--fail-on", "widening"]).await.0, 0);
    assert_eq!(diff(&old, &new, &["--fail-on", "widening"]).await.0, 1);
}

#[tokio::test]
async fn manifest_text_stays_text_and_no_credential_is_shown() {
    let new = BASE
        .replace("  sales:", "  \"x` @all\\n# <img>\":")
        .replace("X-Tenant: ${caller.tenant}", "X-Badge: hunter1")
        .replace("example.com/mcp", "example.com/mcp?sig=hunter2&v=2");
    let (_, output) = diff(folder(BASE), folder(&new), &["--format", "markdown"]).await;
    assert!(
        output.contains("  - the role `` x` @all # <img> `` gains the capability `crm.read`\n"),
        "{output}"
    );
    assert!(
        output.contains("`headers.x-badge` is now set\n") && !output.contains("hunter"),
        "{output}"
    );
}

#[tokio::test]
async fn markdown_fits_a_comment_and_says_what_it_left_out() {
    let fields: String = (0..3000).map(|index| format!("  - $.field{index}\n")).collect();
    let new = folder(&BASE.replace("  - $.total\n", &fields));
    let (_, output) = diff(folder(BASE), new, &["--format", "markdown"]).await;
    assert!(output.len() < 65_536 && output.contains("more changes did not fit"));
}

#[tokio::test]
async fn a_whole_number_with_a_fraction_widens_a_list_of_integers() {
    let [old, new] = ["1", "1, 3.0"].map(|options| {
        folder(&BASE.replacen("{type: integer", &format!("{{enum: [{options}], type: integer"), 1))
    });
    let (code, output) = diff(old, new, &["--fail-on", "widening"]).await;
    assert!(code == 1 && output.contains("may now be `3.0`"), "{output}");
}
