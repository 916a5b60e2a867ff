//! Fits a drafted tool to the policies in force, so that saving it cannot break the folder.

use std::sync::Arc;

use super::folder::load_offline;
use super::yaml::Yaml;
use crate::catalog::{Folder, Loaded};
use crate::manifest::{File, Kind};

/// Returns files that hold only the Policy documents of the folder and of the policy files.
pub(super) fn policies_of(loaded: &Loaded) -> Vec<Arc<File>> {
    let policies = loaded.documents().filter(|(_, document)| {
        let is_valid = |name| loaded.catalog.policies.iter().any(|policy| policy.name == name);
        document.kind() == Some(Kind::Policy) && document.name().is_some_and(is_valid)
    });
    policies.map(|(file, document)| Arc::new(file.extract(&[document]))).collect()
}

/// Comments out each path of the draft that a policy rules out, and returns how many there were.
pub(super) fn comment_out_violations(
    draft: &mut Yaml,
    upstream: &[Arc<File>],
    policies: &[Arc<File>],
) -> usize {
    if policies.is_empty() {
        return 0;
    }
    let file = Arc::new(File::parse("the draft".into(), draft.as_str().as_bytes()));
    let loaded = load_offline(Folder::Parsed([upstream, policies, &[file]].concat()));
    let violations = loaded.diagnostics.iter().filter(|found| found.code().is_policy_violation());
    violations
        .filter(|found| draft.comment_out_item(found.line(), "a policy rules this out"))
        .count()
}
