//! Files as people and platforms really save them, and the limits on them.

use proptest::prelude::{Strategy, any};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{TOOL, UPSTREAM, run};
use crate::support::Manifests;

const ONE_OF_EACH: &str = "Checked 1 upstream, 1 tool in 2 files: 0 errors, 0 warnings.\n";

#[test]
fn a_file_loads_however_it_was_saved() {
    let merged = TOOL.replace(
        "{keyword: {type: string}}",
        "{a: &text {type: string}, b: {<<: *text, maxLength: 5}}",
    );
    for (name, text) in [
        ("bom.yaml", format!("\u{feff}{TOOL}")),
        ("crlf.yaml", TOOL.replace('\n', "\r\n")),
        ("UPPER.YML", TOOL.into()),
        ("markers.yaml", format!("---\n{TOOL}---\n# nothing more\n...\n")),
        ("joined.yaml", format!("# first\n---\n\u{feff}{TOOL}")),
        ("unended.yaml", TOOL.trim_end().into()),
        ("merged.yaml", merged),
        ("brackets.yaml", TOOL.replace("projection:\n  - $.id", "projection: [\n  $.id,\n]")),
        ("客户/查找.yaml", TOOL.replace("Find a customer.", "查找客户：按姓名。")),
    ] {
        let folder = Manifests::of(&[("crm.yaml", UPSTREAM), (name, &text)]);
        assert_eq!(folder.validate(&[], &[]), (0, ONE_OF_EACH.into()), "{name}");
    }
}

#[test]
fn leftovers_and_comments_are_ignored() {
    let leftovers = ["tool.yaml~", ".tool.yaml.swp", ".hidden/tool.yaml", "tool.yaml.bak"]
        .map(|name| (name, TOOL));
    let folder = Manifests::of(&leftovers);
    folder.write("notes.yaml", "# only a comment\n");
    assert_eq!(folder.codes(), ["no-manifests"]);
    folder.write("all.yaml", &format!("{UPSTREAM}---\n{TOOL}"));
    assert_eq!(folder.validate(&[], &[]), (0, ONE_OF_EACH.into()));
}

#[test]
fn a_missing_folder_is_a_finding() {
    let (code, output) = run(Manifests::new().as_ref(), &["validate"], &[]);
    assert_eq!(code, 1);
    assert!(output.contains("`tool-manifests` does not exist"), "{output}");
}

#[test]
fn a_yaml_error_names_its_cause_and_place() {
    for (from, to, line, cause) in [
        ("readOnly: true", "readOnly: true\nreadOnly: false", 6, "duplicate key `readOnly`"),
        ("  upstream", "\tupstream", 11, "tab"),
        ("  tool", "\ttool", 12, "tab"),
        ("projection:\n  - $.id", "projection: [$.a[*].b]", 8, "needs quotes"),
        ("projection:\n  - $.id", "projection: [$.a[0].b]", 8, "needs quotes"),
        ("projection:\n  - $.id", "projection: [$.a['b','c']]", 8, "needs quotes"),
        ("  - $.id", "  - {path: $.a[*].b, mask: last4}", 9, "needs quotes"),
        ("tool: find", "tool: find\n  arguments: {user: ${caller.user}}", 13, "needs quotes"),
        ("Find a customer.", "Find: a customer.", 4, "needs quotes"),
        ("readOnly: true", "readOnly：true", 5, "full-width colon"),
        ("readOnly: true", "readOnly:true", 5, "space"),
        ("readOnly: true", "<<<<<<< HEAD\nreadOnly: true", 5, "merge conflict"),
        ("apiVersion: ", "apiVersion:\u{a0}", 1, "no-break"),
        ("  upstream: ", "  upstream:", 11, "no space"),
        ("apiVersion", "```yaml\napiVersion", 1, "code fence"),
        ("Find a customer.", "!include text.md", 4, "tag"),
    ] {
        let found = Manifests::of(&[("crm.yaml", UPSTREAM), ("t.yaml", &TOOL.replace(from, to))])
            .diagnostics();
        assert_eq!(found.len(), 1, "{to}: {found:?}");
        assert_eq!(found[0]["line"], line, "{to}: {found:?}");
        assert!(found[0]["message"].as_str().unwrap().contains(cause), "{to}: {found:?}");
    }
}

#[test]
fn a_broken_document_hides_no_other_and_blames_no_tool() {
    let text = format!("{UPSTREAM}---\n'open\n---\n{TOOL}");
    assert_eq!(Manifests::of(&[("all.yaml", &text)]).diagnostics().len(), 1);
    let text = format!("{UPSTREAM}headers: [\n---\n{TOOL}typo: 1\n");
    assert_eq!(Manifests::of(&[("all.yaml", &text)]).codes(), ["yaml-syntax", "unknown-key"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let bomb: String =
        (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let chain: String = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (content, code) in [
        (format!("a0: &a0 x\n{bomb}").into_bytes(), "alias-limit"),
        (b"a: &a [*a]".to_vec(), "alias-limit"),
        (format!("a0: &a0 x\n{chain}").into_bytes(), "too-deep"),
        ("[".repeat(100_000).into_bytes(), "too-deep"),
        ("- ".repeat(100_000).into_bytes(), "too-deep"),
        (vec![b'#'; (16 << 20) + 1], "file-too-large"),
        (b"\xff\xfea\0:\0".to_vec(), "not-utf8"),
    ] {
        let folder = Manifests::new();
        folder.write_bytes("a.yaml", &content);
        assert_eq!(folder.codes(), [code]);
    }
}

#[cfg(unix)]
#[test]
fn links_load_each_tool_once_and_a_loop_is_named() {
    let folder = Manifests::of(&[("..2027_01/crm.yaml", UPSTREAM), ("..2027_01/tool.yaml", TOOL)]);
    let link = |target, name| std::os::unix::fs::symlink(target, folder.path(name)).unwrap();
    link("..2027_01", "..data");
    link("..data/crm.yaml", "crm.yaml");
    link("..data/tool.yaml", "tool.yaml");
    link("..data", "current");
    assert_eq!(folder.validate(&[], &[]), (0, ONE_OF_EACH.into()));
    link(".", "back");
    link("nowhere", "gone.yaml");
    link("self.yaml", "self.yaml");
    assert_eq!(folder.codes(), ["symlink-loop", "unreadable", "symlink-loop"]);
}

#[test]
fn no_damage_to_a_manifest_crashes_the_loader() {
    const PIECES: &[&str] = &[
        "\t", "\r", "\n", "客", "${", "}", "[", "'", "\"", ": ", "- ", "&a ", "*a", "<<: ", "|\n",
        "token: ", "://a:é@", "\0",
    ];
    let whole = format!("{UPSTREAM}auth:\n  type: bearer\n  token: ${{secret:A}}\n---\n{TOOL}");
    let edits = proptest::collection::vec((0..whole.len(), 0..PIECES.len(), any::<bool>()), 1..5);
    let (mut runner, folder) = (TestRunner::deterministic(), Manifests::new());
    for index in 0..1000 {
        let mut text = whole.clone();
        for (at, piece, replaces) in edits.new_tree(&mut runner).unwrap().current() {
            let at = text.floor_char_boundary(at);
            let end = text.ceil_char_boundary(at + usize::from(replaces));
            text.replace_range(at..end, PIECES[piece]);
        }
        folder.write(&format!("{index}.yaml"), &text);
    }
    let (code, output) = folder.validate(&[], &[]);
    assert_eq!(code, 1);
    assert!(output.lines().last().unwrap().contains("in 1000 files"));
}
