//! Checks a declared tool against the upstream tool that it calls, as a lock describes that tool.

mod arguments;
mod drift;
mod fields;
mod findings;
mod result;

pub(crate) use self::drift::Drift;
use self::result::{Compatibility, ManifestPart, target_name};
use super::Lock;
use crate::catalog::{Code, Target, Tool};
use crate::schema::{Member, Shape};
use crate::suggest::did_you_mean;

impl Compatibility {
    fn of(tool: &Tool, lock: &Lock) -> Self {
        let mut check_result = Self::default();
        // A name that comes from an environment variable is unknown offline, so it is not checked.
        let (Target::Mcp(target), Some(name)) = (&tool.target, target_name(tool)) else {
            return check_result;
        };
        if let Some(locked) = lock.tool(name) {
            if tool.read_only && locked.read_only_hint() == Some(false) {
                let message = format!("the upstream says that `{name}` is not read-only");
                let fix =
                    "say `readOnly: false`; or, if the hint is wrong, `accept: [read-only-hint]`";
                check_result.add(Code::ReadOnlyHint, ManifestPart::ReadOnly, message, fix);
            }
            arguments::check(&mut check_result, tool, target, locked);
            fields::check(&mut check_result, &tool.projector, locked);
        } else {
            let upstream = &tool.upstream.name;
            let fix = did_you_mean(name, lock.names_near(name))
                .unwrap_or_else(|| format!("if it is new, run `toolgate sync {upstream}`"));
            let message = format!("the upstream `{upstream}` has no tool `{name}`");
            check_result.add(Code::UnknownTarget, ManifestPart::Target, message, fix);
        }
        check_result.findings.retain(|finding| {
            let path = if let ManifestPart::Field(index, _) = finding.subject {
                Some(index)
            } else {
                None
            };
            !tool.accepted.contains(&(finding.code, None))
                && !tool.accepted.contains(&(finding.code, path))
        });
        check_result
    }
}
