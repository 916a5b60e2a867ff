//! `toolgate test` passes what holds, fails what does not, and says why.

use std::path::PathBuf;

use crate::support::{Manifests, blocks, root, run, toolgate};

const TOOLS: &str = r#"
apiVersion: toolgate/v1
kind: Upstream
name: api
transport: rest
url: ${UNSET_URL}
headers: {X-Tenant: "${caller.tenant}"}
auth: {type: bearer, token: "${secret:UNSET_TOKEN}"}
---
apiVersion: toolgate/v1
kind: Upstream
name: local
enabled: false
transport: stdio
command: [no-such-program]
---
apiVersion: toolgate/v1
kind: Tool
name: api.rename
description: Renames.
readOnly: false
requires: {capabilities: [write], dataScopes: [all]}
parameters: {properties: {id: {type: string}, name: {type: string}}}
target: {upstream: api, method: PUT, path: "/things/${args.id}", query: {v: 2}}
projection: [$.id]
---
apiVersion: toolgate/v1
kind: Tool
name: local.log
description: Answers in prose.
readOnly: true
requires: {capabilities: [read], dataScopes: [all]}
target: {upstream: local, tool: log}
projection: text
---
apiVersion: toolgate/v1
kind: Tool
name: notes.save
description: Has arguments that are named like parts of a request.
readOnly: false
requires: {capabilities: [write], dataScopes: [all]}
parameters: {properties: {path: {type: string}, body: {type: string}}}
target: {upstream: api, method: POST, path: /notes}
projection: [$.id]
"#;

async fn test(tool: &str, case: &str, filter: &[&str]) -> (i32, String) {
    let header = format!("apiVersion: toolgate/v1\nkind: Test\ntool: {tool}\ncases:\n");
    let folder = Manifests::new()
        .file("tools.yaml", TOOLS)
        .file("cases/test.yaml", &format!("{header}  - {{name: the case, {case}}}\n"))
        .file("cases/saved/a.json", "\u{feff}{\"id\": 7, \"more\": 1}\r\n")
        .file("cases/saved/a.txt", "prose")
        .file("cases/saved/bad.json", "{");
    run(toolgate(&folder).arg("test").args(filter)).await.outcome()
}

fn shipped() -> PathBuf {
    root().join("tool-manifests")
}

#[tokio::test]
async fn every_shipped_tool_is_tested_and_passes_with_no_variable_set() {
    let ran = run(toolgate(shipped()).arg("test")).await;
    assert_eq!((ran.code, &*ran.stderr), (0, ""), "{ran:?}");
    assert!(ran.stdout.ends_with("17 passed, 0 failed.\n"), "{ran:?}");
}

#[tokio::test]
async fn a_case_that_holds_passes_in_every_form_of_answer_and_expectation() {
    for case in [
        "expect: {sent: {method: put, path: /things/a%2Fb, query: {v: '2'}, body: {name: n}}}",
        "expect: {sent: {v: 2, name: n}}",
        "caller: {tenant: t9, capabilities: [write], dataScopes: [all]}, expect: {sent: {headers: {x-tenant: t9}}}",
        "upstream: {result: {id: 1.50}}, expect: {result: {id: 1.5}}",
        "upstream: {file: saved/a.json}, expect: {result: {id: 7}}",
        "upstream: {status: 204}, expect: {result: null}",
        "upstream: {status: 503}, expect: {error: outcome_unknown}",
        "upstream: {text: <html>}, expect: {error: unexpected_result}",
        "caller: {user: u2}, expect: {error: forbidden, sent: null}",
    ] {
        let outcome =
            test("api.rename", &format!("arguments: {{id: a/b, name: n}}, {case}"), &[]).await;
        assert_eq!(outcome.0, 0, "{case}\n{}", outcome.1);
    }
    for case in [
        "upstream: {result: prose}, expect: {sent: {}, result: {text: prose}}",
        "upstream: {text: prose}, expect: {result: {text: prose}}",
        "upstream: {file: saved/a.txt}, expect: {result: {text: prose}}",
        "upstream: {error: broken}, expect: {error: upstream_error}",
        "upstream: {status: 401}, expect: {error: upstream_auth_failed}",
    ] {
        let outcome = test("local.log", case, &[]).await;
        assert_eq!(outcome.0, 0, "{case}\n{}", outcome.1);
    }
}

#[tokio::test]
async fn an_argument_may_be_named_like_a_part_of_the_request() {
    for (sent, code) in [
        ("{path: a, body: b}", 0),
        ("{path: /notes, body: {path: a, body: b}}", 0),
        ("{path: /notes, body: b}", 1),
    ] {
        let case = format!("arguments: {{path: a, body: b}}, expect: {{sent: {sent}}}");
        let outcome = test("notes.save", &case, &[]).await;
        assert_eq!(outcome.0, code, "{sent}\n{}", outcome.1);
    }
}

#[tokio::test]
async fn the_sample_passes_as_printed_and_a_case_needs_no_name() {
    let required = TOOLS.replace("{properties: {id:", "{required: [id], properties: {id:");
    for tools in [required, TOOLS.replace("local.log", "a.log")] {
        let folder = Manifests::new().file("tools.yaml", &tools);
        let said = run(toolgate(&folder).arg("test")).await.stderr;
        let sample = &said[said.find("apiVersion").unwrap()..];
        folder.write("test.yaml", &sample.replace("name: passes only what is named\n    ", ""));
        let ran = run(toolgate(&folder).arg("test")).await;
        assert!(ran.code == 0 && ran.stdout.contains(": case 1"), "{sample}\n{ran:?}");
    }
}

#[tokio::test]
async fn what_does_not_hold_fails_and_says_where() {
    for (case, said) in [
        (
            "upstream: {result: {id: 1234567890123456789}}, expect: {result: {id: 1234567890123456788}}",
            "+ $.id: 1234567890123456789",
        ),
        ("upstream: {result: {id: 7}}, expect: {result: {id: '7'}}", "- $.id: \"7\""),
        ("upstream: {result: {id: 7}}, expect: {result: {}}", "+ $.id: 7"),
        ("expect: {sent: {query: {}}}", "+ $.query.v: 2"),
        ("expect: {sent: {}}", "+ $.v: 2"),
        ("upstream: {result: {other: 7}}, expect: {sent: {v: 2}}", "expected no error"),
        ("expect: {sent: null}", "`sent` differs"),
        ("caller: {}, expect: {sent: {v: 2}}", "nothing was sent: the call failed with forbidden"),
        ("expect: {result: null}", "no `upstream` to answer it"),
        ("upstream: {status: 403}, expect: {error: forbidden}", "failed with upstream_denied"),
        ("upstream: {result: {id: 7}}, expect: {error: forbidden}", "the call gave {\"id\":7}"),
        (
            "upstream: {file: saved/bad.json}, expect: {error: unexpected_result}",
            "is not valid JSON",
        ),
        ("upstream: {file: gone.json}, expect: {result: null}", "cannot be read"),
    ] {
        let (code, output) =
            test("api.rename", &format!("arguments: {{id: a}}, {case}"), &[]).await;
        assert!(
            code == 1 && output.contains(said) && output.contains("test.yaml:5"),
            "{case}\n{output}"
        );
    }
}

#[tokio::test]
async fn checking_nothing_is_never_a_pass() {
    let good = "expect: {sent: {}}";
    assert_eq!(test("local.log", good, &["THE case"]).await.0, 0);
    assert_eq!(test("local.log", good, &["another"]).await.0, 1);
    assert_eq!(test("local.log", "expect: {}", &[]).await.0, 2);
    let (code, output) = test("local.lag", "expect: {error: unknown_tool}", &[]).await;
    assert!(code == 1 && output.contains("did you mean `local.log`?"), "{output}");
    let untested = Manifests::new().file("tools.yaml", TOOLS);
    let ran = run(toolgate(&untested).arg("test")).await;
    assert!(ran.code == 1 && ran.stderr.contains("there is no test to run"), "{ran:?}");
}

#[tokio::test]
async fn the_manuals_example_and_commands_work() {
    let page = include_str!("../../docs/ci.md");
    let example = blocks(page, "yaml").into_iter().find(|block| block.starts_with("apiVersion"));
    let work = Manifests::new().file("tool-manifests/example.yaml", example.unwrap());
    for name in ["identity.yaml", "xiaoqu/upstream.yaml", "xiaoqu/agent_list.yaml"] {
        let text = std::fs::read_to_string(shipped().join(name)).unwrap();
        work.write(&format!("tool-manifests/{name}"), &text);
        work.write(&format!("base/tool-manifests/{name}"), &text);
    }
    let lines = page.lines().map(|line| line.trim().trim_start_matches("- run: "));
    let commands: Vec<_> = lines.filter_map(|line| line.strip_prefix("toolgate ")).collect();
    assert!(commands.len() >= 6, "{commands:?}");
    for command in commands {
        let words = command.split(' ').take_while(|word| !matches!(*word, ">" | "#"));
        let ran = run(toolgate("tool-manifests")
            .current_dir(&work)
            .args(words.filter(|word| !word.is_empty())))
        .await;
        assert_eq!(ran.code, 0, "{command}\n{ran:?}");
    }
}
