//! Writes the sentences that say whom a change affects.

use std::collections::{BTreeMap, BTreeSet};

use super::holder::Holder;
use crate::authoring::text::one_line;
use crate::catalog::diff::{Outcome, quoted};

/// How many names of one kind a sentence lists.
const MAX_LISTED: usize = 10;

/// What one holder gains or loses in one way, and the tools through which that happens.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Objects<'a> {
    pub(super) names: BTreeSet<String>,
    pub(super) tools: BTreeSet<&'a str>,
}

/// Holders who gain or lose the same things share a sentence. It names the tools if `names_tools`.
pub(super) fn sentences(
    outcomes: &BTreeMap<(Outcome, Holder<'_>), Objects<'_>>,
    names_tools: bool,
) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for ((outcome, holder), Objects { names, tools }) in outcomes {
        let is_call = matches!(outcome, Outcome::Calls | Outcome::CannotCall);
        let through = Some(tools).filter(|_| names_tools && !is_call);
        let (noun, name) = holder.role.map_or(("agent", holder.agent), |role| ("role", Some(role)));
        groups.entry((*outcome, noun == "agent", names, through, noun)).or_default().extend(name);
    }
    let sentence =
        |((outcome, _, names, through, noun), holders): ((Outcome, _, _, Option<_>, _), Vec<_>)| {
            let (verb, manner) = outcome.words();
            let through = through.map(|tools| format!(", through {}", listed(tools)));
            let through = through.unwrap_or_default();
            format!("{} {verb} {}{manner}{through}", counted_list(noun, holders), listed(names))
        };
    groups.into_iter().map(sentence).collect()
}

/// Writes "role `a`" or "roles `a` and `b`".
pub(super) fn counted_list(noun: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names = Vec::from_iter(names);
    format!("{noun}{} {}", if names.len() == 1 { "" } else { "s" }, listed(names))
}

fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(MAX_LISTED).map(|name| quoted(&one_line(name.as_ref())));
    let mut shown = Vec::from_iter(shown);
    shown.extend(Some(names.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match shown.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}
