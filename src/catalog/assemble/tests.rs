//! Tests of what a tool is compiled with, and of when it is compiled again.

use std::collections::HashSet;
use std::sync::Arc;

use crate::catalog::{Folder, LoadOptions, Loaded, Loader};
use crate::json::Json;
use crate::projection::RowValue;

const RULES: &str = "\
apiVersion: toolgate/v1
kind: View
name: page
projection: [{path: '$.items[*]', view: customer}]
---
apiVersion: toolgate/v1
kind: View
name: customer
rows: {where: {store: '${profile.stores}'}}
projection: [$.id]
---
apiVersion: toolgate/v1
kind: Policy
name: company
tools: [ruled]
neverReturn: [password]
";

/// The tool `viewed` reaches both views, `ruled` is under the policy, and `plain` has neither.
fn load(rules: &str) -> (Loader, Loaded) {
    let mut tools =
        "apiVersion: toolgate/v1\nkind: Upstream\nname: crm\nurl: http://127.0.0.1:1\n".to_owned();
    for (name, path) in [("plain", "$.id"), ("ruled", "$.id"), ("viewed", "{path: $, view: page}")]
    {
        tools += &format!(
            "---\napiVersion: toolgate/v1\nkind: Tool\nname: {name}\ndescription: d\nreadOnly: true\n\
             requires: {{capabilities: [c], dataScopes: [s]}}\nprojection: [{path}]\n\
             target: {{upstream: crm, tool: t}}\n"
        );
    }
    let files = [("rules.yaml".into(), rules.into()), ("tools.yaml".into(), tools)];
    let mut loader =
        Loader::new(Folder::Memory(files.into_iter().collect()), LoadOptions::default());
    let loaded = loader.load(&HashSet::new());
    (loader, loaded)
}

/// The tools that are compiled again when only the file of rules is edited.
fn recompiled(from: &str, to: &str) -> Vec<String> {
    let ((loader, before), (_, edited)) = (load(RULES), load(&RULES.replace(from, to)));
    let files = vec![Arc::clone(&edited.files[0]), Arc::clone(&before.files[1])];
    let after =
        loader.compile(files, Vec::new(), Vec::new(), &before.cache, None).checked().unwrap();
    let changed = before.catalog.tools.iter().zip(&after.catalog.tools).filter(|(old, new)| {
        assert_eq!(Arc::ptr_eq(old, new), old.digest == new.digest, "{}", old.name);
        !Arc::ptr_eq(old, new)
    });
    changed.map(|(tool, _)| tool.name.clone()).collect()
}

#[test]
fn a_tool_is_compiled_again_only_when_one_of_its_views_or_policies_changes() {
    assert_eq!(recompiled("kind: View", "# A comment.\nkind: View"), [""; 0]);
    assert_eq!(recompiled("[$.id]", "[$.id, $.name]"), ["viewed"]);
    assert_eq!(recompiled("[password]", "[pin]"), ["ruled"]);
    assert_eq!(recompiled("[ruled]", "[plain]"), ["plain", "ruled"]);
}

#[test]
fn a_tool_does_not_load_if_a_view_that_it_reaches_cannot_be_used() {
    for (from, to) in [
        ("name: customer", "name: client"),
        ("rows: {where", "rows: {were"),
        ("'${profile.stores}'", ""),
        ("[$.id]", "[$.id"),
        ("[ruled]\nneverReturn: [password]", "[viewed]\nneverReturn: [id]"),
    ] {
        let (_, loaded) = load(&RULES.replace(from, to));
        let names: Vec<_> = loaded.catalog.tools.iter().map(|tool| &tool.name).collect();
        assert!(loaded.has_errors() && names == ["plain", "ruled"], "{to}: {names:?}");
    }
}

#[test]
fn only_a_tool_whose_views_read_the_profile_needs_it() {
    let (_, loaded) = load(RULES);
    let needs: Vec<_> = loaded.catalog.tools.iter().map(|tool| tool.needs_profile).collect();
    assert_eq!(needs, [false, false, true]);
}

#[test]
fn a_literal_in_a_row_rule_keeps_its_type_and_its_digits() {
    let written = r#"[false,"false",7,"7",null,"null",1234567890123456789012]"#;
    let (_, loaded) = load(&RULES.replace("'${profile.stores}'", written));
    let expected = Json::parse(written.as_bytes(), 2).unwrap();
    let expected: Vec<_> = expected.one_or_many().iter().cloned().map(RowValue::Literal).collect();
    assert_eq!(loaded.catalog.views["customer"].rows.all[0].values, expected);
}
