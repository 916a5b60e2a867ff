//! Holds one declared tool against what its upstream says of the tool that it calls.

mod arguments;
mod drift;
mod fields;
mod findings;
mod outline;
mod shape;

use std::collections::BTreeMap;

pub(crate) use self::drift::Drift;
pub(super) use self::outline::Outline;
use self::shape::with_shape;
pub(crate) use self::shape::{Member, Shape};
use super::Lock;
use crate::arguments::Types;
use crate::catalog::{Code, Target, Tool};
use crate::suggest::did_you_mean;

/// A part of a Tool manifest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Target,
    ReadOnly,
    /// The chain of names under which the upstream gets it.
    Argument(Vec<String>),
    /// An entry of `projection`, and as much of its path as is meant.
    Field(usize, String),
}

struct Misfit {
    code: Code,
    subject: Subject,
    message: String,
    fix: String,
}

#[derive(Default)]
struct Fit {
    /// Without those that the manifest accepts.
    misfits: Vec<Misfit>,
    /// What the tool relies on, to tell later whether it has changed: the types that the upstream
    /// gives each argument and field, or `None` where it lists others and not this one.
    contacts: BTreeMap<Subject, Option<Types>>,
}

impl Fit {
    fn of(tool: &Tool, lock: &Lock) -> Self {
        let mut fit = Self::default();
        // Offline, a name that comes from a variable is not known.
        let (Target::Mcp(target), Some(name)) = (&tool.target, target_name(tool)) else {
            return fit;
        };
        if let Some(locked) = lock.tool(name) {
            if tool.read_only && locked.read_only_hint() == Some(false) {
                let message = format!("the upstream says that `{name}` is not read-only");
                let fix =
                    "say `readOnly: false`; or, if the hint is wrong, `accept: [read-only-hint]`";
                fit.add(Code::ReadOnlyHint, Subject::ReadOnly, message, fix);
            }
            arguments::check(&mut fit, tool, target, locked);
            fields::check(&mut fit, &tool.projector, locked);
        } else {
            let upstream = &tool.upstream.name;
            let fix = did_you_mean(name, lock.names_near(name))
                .unwrap_or_else(|| format!("if it is new, run `toolgate sync {upstream}`"));
            let message = format!("the upstream `{upstream}` has no tool `{name}`");
            fit.add(Code::UnknownTarget, Subject::Target, message, fix);
        }
        fit.misfits.retain(|misfit| {
            let path =
                if let Subject::Field(index, _) = misfit.subject { Some(index) } else { None };
            !tool.accepted.contains(&(misfit.code, None))
                && !tool.accepted.contains(&(misfit.code, path))
        });
        fit
    }

    fn add(&mut self, code: Code, subject: Subject, message: String, fix: impl Into<String>) {
        self.misfits.push(Misfit { code, subject, message, fix: fix.into() });
    }
}

/// `None` for REST, and offline for a name that comes from a variable.
fn target_name(tool: &Tool) -> Option<&str> {
    match &tool.target {
        Target::Mcp(target) if !target.tool.contains("${") => Some(&target.tool),
        _ => None,
    }
}
