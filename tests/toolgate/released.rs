//! What users stored with an earlier release still opens, whole. The fixtures are never edited.

use std::fs;

use crate::support::{Manifests, root, run_blocking, toolgate};

const FIXTURES: &str = "tests/fixtures/released";

#[test]
fn released_manifests_and_lock_files_load_with_no_finding() {
    let releases = fs::read_dir(root().join(FIXTURES)).unwrap();
    let folders = releases.flat_map(|release| fs::read_dir(release.unwrap().path()).unwrap());
    let folders: Vec<_> = folders.map(|folder| folder.unwrap().path()).collect();
    assert!(folders.len() >= 5);
    for folder in folders {
        let ran = run_blocking(toolgate(&folder).args(["validate", "--deny-warnings"]));
        assert_eq!(ran.code, 0, "{}: {ran:?}", folder.display());
    }
}

#[test]
fn released_tests_still_pass() {
    let folder = root().join(FIXTURES).join("0.1.0/tool-manifests");
    let ran = run_blocking(toolgate(folder).arg("test"));
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
fn a_released_lock_file_still_checks_its_tools() {
    let released = root().join(FIXTURES).join("0.1.0/tool-manifests/xiaoqu");
    let read = |name| fs::read_to_string(released.join(name)).unwrap();
    let misspelt = read("agent_list.yaml").replace("agent.list.query", "agent.lsit.query");
    let folder = Manifests::of(&[
        ("upstream.yaml", &read("upstream.yaml")),
        ("xiaoqu.lock.json", &read("xiaoqu.lock.json")),
        ("tool.yaml", &misspelt),
    ]);
    let ran = run_blocking(toolgate(&folder).args(["validate", "--format", "json"]));
    assert_eq!(ran.codes(), ["unknown-target"]);
}
