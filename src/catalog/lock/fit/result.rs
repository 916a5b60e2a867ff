//! What the check of one tool against a lock finds.

use std::collections::BTreeMap;

use crate::catalog::{Code, Target, Tool};
use crate::schema::Types;

/// A part of a Tool manifest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Target,
    ReadOnly,
    /// The chain of names under which the upstream gets it.
    Argument(Vec<String>),
    /// An entry of `projection`, and as much of its path as is meant.
    Field(usize, String),
}

pub(super) struct Misfit {
    pub(super) code: Code,
    pub(super) subject: Subject,
    pub(super) message: String,
    pub(super) fix: String,
}

#[derive(Default)]
pub(super) struct Fit {
    /// Without those that the manifest accepts.
    pub(super) misfits: Vec<Misfit>,
    /// What the tool relies on, to tell later whether it has changed: the types that the upstream
    /// gives each argument and field, or `None` where it lists others and not this one.
    pub(super) contacts: BTreeMap<Subject, Option<Types>>,
}

impl Fit {
    pub(super) fn add(
        &mut self,
        code: Code,
        subject: Subject,
        message: String,
        fix: impl Into<String>,
    ) {
        self.misfits.push(Misfit { code, subject, message, fix: fix.into() });
    }
}

/// `None` for REST, and offline for a name that comes from a variable.
pub(super) fn target_name(tool: &Tool) -> Option<&str> {
    match &tool.target {
        Target::Mcp(target) if !target.tool.contains("${") => Some(&target.tool),
        _ => None,
    }
}
