//! The files that `--policy` names: every command reads them, and nothing in the folder undoes them.

use std::fs;
use std::path::Path;

use serde_json::json;
use toolgate::Engine;

use super::policies::{CLEAR, NO_TOTAL, SCRUB, SCRUBBED, note, two_tools};
use super::{held, passing, policy, reload, tool_names};
use crate::support::{
    CALLER, Events, Manifests, Served, admin, eventually, run, token, toolgate, until,
};

async fn with_policy(folder: &Manifests, file: &Path) -> Engine {
    Engine::builder(folder.as_ref()).policy(file).build().await.unwrap()
}

/// A folder outside the manifests, with `company.yaml`.
fn outside(rules: &str) -> Manifests {
    Manifests::of(&[("company.yaml", &policy("company", rules))])
}

/// Each content that is not a usable policy file, with its error. `None` is a missing file.
fn unusable() -> [(Option<String>, &'static str); 5] {
    [
        (None, "invalid-policy-file"),
        (Some(String::new()), "invalid-policy-file"),
        (Some("# To be written.\n".into()), "invalid-policy-file"),
        (Some(passing("crm.extra", "$.note")), "invalid-policy-file"),
        (Some(policy("company", "scrub: [unclosed")), "yaml-syntax"),
    ]
}

#[tokio::test]
async fn an_unusable_file_stops_a_start_and_later_keeps_the_last_good_one() {
    let ((_mock, folder), other) = (two_tools().await, outside(SCRUB));
    let file = other.path("company.yaml");
    let engine = with_policy(&folder, &file).await;
    for (content, code) in unusable() {
        match content {
            Some(content) => other.write("company.yaml", &content),
            None => other.remove("company.yaml"),
        }
        assert_eq!(reload(&engine).await, [format!("company.yaml {code}")]);
        assert_eq!(held(&engine), ["company.yaml"]);
        assert_eq!(tool_names(&engine), ["crm.note", "crm.total"]);
        assert_eq!(note(&engine).await, SCRUBBED);

        let refused = Engine::builder(folder.as_ref()).policy(&file).build().await.err().unwrap();
        assert_eq!(refused.diagnostics()[0].code(), code);
    }
    other.write("company.yaml", &policy("another", "forbid: [text]"));
    assert_eq!(engine.reload().await.unwrap().removed, ["policy company"]);
    assert_eq!(note(&engine).await, CLEAR);
}

#[tokio::test]
async fn the_folder_cannot_replace_a_policy_even_while_its_file_is_broken_or_gone() {
    let (_mock, folder) = two_tools().await;
    // This one lies inside the folder, and sorts after its rival.
    folder.write("z.yaml", &policy("company", SCRUB));
    let engine = with_policy(&folder, &folder.path("z.yaml")).await;

    folder.write("a.yaml", &policy("company", "forbid: [text]"));
    assert_eq!(reload(&engine).await, ["a.yaml duplicate-name"]);
    folder.write("z.yaml", "broken: [");
    assert_eq!(reload(&engine).await, ["a.yaml duplicate-name", "z.yaml yaml-syntax"]);
    assert_eq!(note(&engine).await, SCRUBBED);
    folder.remove("z.yaml");
    assert_eq!(reload(&engine).await, ["a.yaml duplicate-name", "z.yaml invalid-policy-file"]);
    assert_eq!(note(&engine).await, SCRUBBED);
}

#[tokio::test]
async fn a_policy_file_takes_a_name_that_is_live_in_the_folder() {
    for rest_of_file in ["", "---\nbroken: ["] {
        let ((_mock, folder), other) = (two_tools().await, outside("forbid: [text]"));
        folder.write("early.yaml", &policy("next", "forbid: [text]"));
        let engine = with_policy(&folder, &other.path("company.yaml")).await;
        other.write("company.yaml", &(policy("next", SCRUB) + rest_of_file));
        assert!(reload(&engine).await.contains(&"early.yaml duplicate-name".into()));
        assert_eq!(note(&engine).await, SCRUBBED);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_policy_file_in_a_config_map_is_reloaded() {
    use std::os::unix::fs::symlink;

    let ((_mock, folder), map) = (two_tools().await, Manifests::new());
    let publish = |version: &str, rules| {
        map.write(&format!("..{version}/company.yaml"), &policy("company", rules));
        symlink(format!("..{version}"), map.path("..data_tmp")).unwrap();
        fs::rename(map.path("..data_tmp"), map.path("..data")).unwrap();
    };
    publish("one", SCRUB);
    symlink("..data/company.yaml", map.path("company.yaml")).unwrap();
    let engine = with_policy(&folder, &map.path("company.yaml")).await;
    engine.watch().unwrap();

    for (old, new, rules, tools) in [("one", "two", NO_TOTAL, 1), ("two", "three", SCRUB, 2)] {
        publish(new, rules);
        fs::remove_dir_all(map.path(&format!("..{old}"))).unwrap();
        until("the policy is live", || tool_names(&engine).len() == tools).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_policy_file_that_is_being_written_keeps_its_content() {
    use std::io::Write;

    let ((_mock, folder), other) = (two_tools().await, outside(SCRUB));
    let engine = with_policy(&folder, &other.path("company.yaml")).await;
    engine.watch().unwrap();

    let mut file = fs::File::create(other.path("company.yaml")).unwrap();
    file.write_all(policy("company", NO_TOTAL).as_bytes()).unwrap();
    folder.write("extra.yaml", &passing("crm.extra", "$.note"));
    until("the other save is live", || tool_names(&engine).len() == 3).await;
    assert_eq!(note(&engine).await, SCRUBBED);

    writeln!(file, "{SCRUB}").unwrap();
    drop(file);
    until("the policy is live", || tool_names(&engine) == ["crm.extra", "crm.note"]).await;
    assert_eq!(note(&engine).await, SCRUBBED);
}

#[tokio::test]
async fn a_served_policy_tells_clients_and_its_loss_shows_in_the_log_and_the_status() {
    let ((mock, folder), other) = (two_tools().await, outside(SCRUB));
    let file = other.path("company.yaml");
    let served = Served::over(folder.identity(), mock, |it| it.arg("--policy").arg(&file)).await;
    let mut events = Events::open(served.get("/mcp").bearer_auth(token("li"))).await;

    other.write("company.yaml", &policy("company", NO_TOTAL));
    assert_eq!(events.next().await.unwrap()["method"], "notifications/tools/list_changed");
    let log = served.process.stderr.until_said("removed tool crm.total").await;
    assert!(log.contains("changed policy company"), "{log}");

    other.remove("company.yaml");
    served.process.stderr.until_said("this policy file does not exist").await;
    let is_held = |got: &serde_json::Value| got.as_array().unwrap().contains(&json!(file));
    let status = served.get_admin("/status").bearer_auth(admin());
    eventually(status, |got| is_held(&got.json["heldFiles"]) && got.json["tools"] == 1).await;
}

const OPENAPI: &str = r#"
openapi: 3.0.0
info: {title: shop, version: "1"}
servers: [{url: "http://127.0.0.1:1"}]
paths:
  /stock:
    get:
      operationId: stock
      summary: Count the stock.
      responses:
        "200":
          description: The stock.
          content:
            application/json:
              schema: {type: object, properties: {total: {type: integer}, sku: {type: string}}}
"#;

#[tokio::test]
async fn every_command_stops_without_its_policy_file() {
    let ((_mock, folder), other) = (two_tools().await, Manifests::of(&[("api.yaml", OPENAPI)]));
    let (root, api) = (folder.as_ref().to_str().unwrap(), other.path("api.yaml"));
    let commands: [&[&str]; 11] = [
        &["validate"],
        &["test"],
        &[&["tools"], &CALLER[..]].concat(),
        &["access"],
        &["demo"],
        &["sync"],
        &["add", "crm", "list"],
        &["import", "openapi", api.to_str().unwrap()],
        &["diff", root, root],
        &[&["call", "crm.note"], &CALLER[..]].concat(),
        &[&["serve", "--stdio"], &CALLER[..]].concat(),
    ];
    for command in commands {
        let mut program = toolgate(&folder);
        program.args(command).env("TOOLGATE_POLICY", other.path("gone.yaml"));
        let (code, said) = run(&mut program).await.outcome();
        assert_eq!(code, if command == ["validate"] { 1 } else { 2 }, "{command:?}: {said}");
        assert!(said.contains("invalid-policy-file"), "{command:?}: {said}");
    }
}

#[tokio::test]
async fn a_call_obeys_each_of_several_policy_files() {
    let ((_mock, folder), other) = (two_tools().await, outside(SCRUB));
    other.write("second.yaml", &policy("second", "forbid: [text]"));
    let mut program = toolgate(&folder);
    program.current_dir(&other).args(["call", "crm.note"]).args(CALLER);
    let ran = run(program.args(["--policy", "company.yaml", "--policy", "second.yaml"])).await;
    assert_eq!(ran.json(), json!({"note": "[email]"}));
}

#[tokio::test]
async fn the_variable_and_the_flags_on_both_sides_of_a_command_all_apply() {
    let ((_mock, folder), other) = (two_tools().await, outside(SCRUB));
    for name in ["a", "b", "c"] {
        other.write(&format!("{name}.yaml"), &policy(name, "forbid: [text]"));
    }
    let validate = |variable| {
        let mut program = toolgate(&folder);
        program.current_dir(&other).env("TOOLGATE_POLICY", variable);
        program.args(["--policy", "b.yaml", "validate", "--policy", "c.yaml,a.yaml"]);
        program
    };
    let (code, said) = run(&mut validate("company.yaml,a.yaml")).await.outcome();
    assert!(code == 0 && said.contains("4 policies"), "{said}");
    let (code, said) = run(&mut validate("")).await.outcome();
    assert!(code == 2 && said.contains("TOOLGATE_POLICY holds an empty file name"), "{said}");
}

#[tokio::test]
async fn add_and_import_comment_out_what_a_policy_rules_out() {
    let ((_mock, folder), other) = (two_tools().await, outside(NO_TOTAL).file("api.yaml", OPENAPI));
    folder.remove("tools.yaml");
    let commands: [&[&str]; 3] =
        [&["add", "crm", "list", "--sample"], &["import", "openapi", "api.yaml"], &["validate"]];
    for command in commands {
        let mut program = toolgate(&folder);
        program.current_dir(&other).args(command).args(["--policy", "company.yaml"]);
        let (code, said) = run(&mut program).await.outcome();
        assert_eq!(code, 0, "{said}");
    }
    for draft in [folder.read("crm.list.yaml"), folder.read("shop/stock.yaml")] {
        assert!(draft.contains("# - $.total # the policy `company` never returns"), "{draft}");
    }
}

#[tokio::test]
async fn diff_applies_a_policy_file_to_both_sides_unless_it_lies_in_one() {
    let ((mock, old), other) = (two_tools().await, outside(NO_TOTAL));
    let new = Manifests::new().upstream("crm", &mock, "");
    new.write("tools.yaml", &passing("crm.note", "$.note"));
    let diff = async |old: &Manifests, new: &Manifests, file: &Path| {
        let mut program = toolgate(new);
        program.arg("diff").args([old.as_ref(), new.as_ref()]).arg("--policy").arg(file);
        run(program.args(["--fail-on", "widening"])).await.outcome()
    };
    let file = other.path("company.yaml");
    assert_eq!(diff(&old, &new, &file).await, (0, "No change in meaning.\n".into()));
    let (code, said) = diff(&new, &old, &file).await;
    assert!(code == 2 && said.contains("never-return"), "{said}");

    old.write("policy.yaml", &policy("company", SCRUB));
    new.write("policy.yaml", &policy("company", "forbid: [text]"));
    let (code, said) = diff(&old, &new, &new.path("policy.yaml")).await;
    assert!(code == 1 && said.contains("Policy `company`"), "{said}");
}
