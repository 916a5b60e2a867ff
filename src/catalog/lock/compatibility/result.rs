//! What the check of one tool against a lock finds.

use std::collections::BTreeMap;

use crate::catalog::{Code, Target, Tool};
use crate::schema::Types;

/// A part of a Tool manifest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ManifestPart {
    Target,
    ReadOnly,
    /// An argument, by the path under which the upstream receives it.
    Argument(Vec<String>),
    /// The index of an entry of `projection`, and the prefix of its path that is meant.
    Field(usize, String),
}

pub(super) struct Incompatibility {
    pub(super) code: Code,
    pub(super) subject: ManifestPart,
    pub(super) message: String,
    pub(super) fix: String,
}

#[derive(Default)]
pub(super) struct Compatibility {
    /// The findings, except those that the manifest lists under `accept`.
    pub(super) findings: Vec<Incompatibility>,
    /// The types that the upstream gives each argument and field that the tool uses, for detecting
    /// drift. `None` means that the upstream lists other members but not this one.
    pub(super) used_types: BTreeMap<ManifestPart, Option<Types>>,
}

impl Compatibility {
    pub(super) fn add(
        &mut self,
        code: Code,
        subject: ManifestPart,
        message: String,
        fix: impl Into<String>,
    ) {
        self.findings.push(Incompatibility { code, subject, message, fix: fix.into() });
    }
}

/// Returns `None` for a REST tool, and for a name that comes from a variable that was not read.
pub(super) fn target_name(tool: &Tool) -> Option<&str> {
    match &tool.target {
        Target::Mcp(target) if !target.tool.contains("${") => Some(&target.tool),
        _ => None,
    }
}
