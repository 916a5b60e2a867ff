//! What `validate` prints, what it never prints, and how it exits.

use serde_json::json;

use super::{TOOL, UPSTREAM, run};
use crate::support::{Manifests, blocks};

#[test]
fn a_diagnostic_reads_the_same_in_every_format() {
    let tool = TOOL.replace("description", "descripton");
    let folder = Manifests::of(&[
        ("tool-manifests/crm.yaml", UPSTREAM),
        ("tool-manifests/customer.yaml", &tool),
    ]);
    let output = |format| run(folder.as_ref(), &["validate", "--format", format], &[]);
    let manual = blocks(include_str!("../../../docs/diagnostics.md"), "text")[0];
    let summary = "Checked 1 upstream, 1 tool in 2 files: 1 error, 0 warnings.";
    assert_eq!(output("text"), (1, format!("{manual}\n{summary}\n")));
    assert_eq!(
        output("github").1,
        "::error file=tool-manifests/customer.yaml,line=4,col=1,title=unknown-key::\
         unknown key `descripton` in `Tool`%0Ahelp: did you mean `description`?\n"
    );
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&output("json").1).unwrap(),
        json!({"errors": 1, "warnings": 0, "diagnostics": [{
            "severity": "error",
            "code": "unknown-key",
            "file": "tool-manifests/customer.yaml",
            "line": 4,
            "column": 1,
            "message": "unknown key `descripton` in `Tool`",
            "fix": "did you mean `description`?",
            "snippet": "descripton: Find a customer.",
        }]})
    );
}

#[test]
fn a_column_counts_characters() {
    let found =
        Manifests::of(&[("a.yaml", &format!("{UPSTREAM}vars: {{城市: 北京, b: '${{oops'}}"))])
            .diagnostics();
    assert_eq!((&found[0]["line"], &found[0]["column"]), (&json!(5), &json!(19)));
}

#[test]
fn a_manifest_cannot_write_an_annotation_of_its_own() {
    let folder = Manifests::of(&[("a,b.yaml", &format!("{UPSTREAM}\"x\\n##[error]100%\": 1"))]);
    let output = folder.validate(&["--format", "github"], &[]).1;
    assert_eq!(output.lines().count(), 1);
    assert!(
        output.starts_with("::error file=a%2Cb.yaml,") && output.contains("100%25"),
        "{output}"
    );
}

#[test]
fn a_warning_fails_only_on_request() {
    let folder = Manifests::of(&[("a.yaml", &format!("{UPSTREAM}transport: rest\nsession: call"))]);
    assert_eq!(folder.validate(&[], &[]).0, 0);
    assert_eq!(folder.validate(&["--deny-warnings"], &[]).0, 1);
    assert_eq!(folder.validate(&["--format", "xml"], &[]), (2, String::new()));
}

#[test]
fn no_credential_or_variable_is_echoed() {
    for lines in [
        "auth: {type: bearer, token: canary}",
        "auth: {type: bearer, token: 'a, canary', typo: 1}",
        "auth: {type: bearer, token:canary}",
        "auth:\n  type: bearer\n  token: |\n    canary",
        "auth:\n  type: bearer\n  token:\n    canary",
        "auth:\n  type: bearer\n  token: ${T:-canary}",
        "auth:\n  type: bearer\n  token: \"canary",
        "auth:\n  type: bearer\n  tokne: canary",
        "auth:\n  type: bearer\n  token: a\n  token: canary",
        "auth:\n  type: ensure\n  clientsecret: canary",
        "headers:\n\tAuthorization: Bearer canary",
        "headers:\n  - 'Authorization: Bearer canary'",
        "headers: {X A: b, Cookie: canary}",
        "proxy: http://me:canary@127.0.0.1:1",
        "proxy: ${VALUE}",
        "timeout: ${VALUE}",
        "session: ${VALUE}",
        "tls: {ca: '${VALUE}'}",
        "tls: {ca: '${secret:VALUE}'}",
        "headers: {X-A: '${secret:BROKEN}'}",
    ] {
        let folder = Manifests::of(&[("a.yaml", &format!("{UPSTREAM}{lines}\n"))]);
        for format in ["text", "json"] {
            let variables = [("VALUE", "canary"), ("BROKEN", "canary\ncanary")];
            let (code, output) = folder.validate(&["--env", "--format", format], &variables);
            assert!(code == 1 && !output.contains("canary"), "{lines}\n{output}");
        }
    }
}

#[test]
fn env_reads_key_files_beside_the_manifest() {
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap();
    let text = format!(
        "{UPSTREAM}tls: {{ca: c.pem, cert: '${{file:c.pem}}', key: '${{file:k.pem}}'}}\n---\n\
         apiVersion: toolgate/v1\nkind: Identity\nissuers: [{{issuer: a, audience: b, publicKey: p.pem}}]"
    );
    let folder = Manifests::of(&[("deep/a.yaml", &text)]);
    let count = |code| folder.validate(&["--env"], &[]).1.matches(code).count();
    assert_eq!(folder.validate(&[], &[]).0, 0);
    assert_eq!(count("error[unreadable]"), 4);
    ["deep/c.pem", "deep/k.pem", "deep/p.pem"]
        .iter()
        .for_each(|name| folder.write(name, &key.serialize_pem()));
    assert_eq!(count("error[invalid-pem]"), 3);
    folder.write("deep/c.pem", &certificate.pem());
    folder.write("deep/p.pem", &key.public_key_pem());
    assert_eq!(count("error["), 0);
}
