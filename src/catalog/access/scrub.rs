//! The policies that scrub a tool's results for one caller.

use super::permission::Holds;
use crate::catalog::Tool;
use crate::projection::ScrubRule;

/// Returns each rule that is not lifted, with the name of its policy.
pub(crate) fn scrub_rules<'a>(
    tool: &'a Tool,
    holds: Holds<'_>,
) -> impl Iterator<Item = (&'a str, &'a ScrubRule)> {
    let policies = tool.projector.policies().iter();
    let rules = policies.filter_map(|policy| Some((&*policy.name, policy.scrub.as_ref()?)));
    rules.filter(move |(_, rule)| !rule.unmask_for.as_ref().is_some_and(holds))
}
