//! Compares two sets of row rules. A set is no looser than another if each way to pass it is also a
//! way to pass the other.

use super::change::{quoted, spell_all};
use crate::catalog::access::{Holds, condition_text, permissions, value_text};
use crate::grants::Grants;
use crate::projection::{Alternative, RowCondition, RowRules, RowValue};
use crate::template::Trusted;

/// The alternative that stands in for an `anyOf` that is left out.
static ALWAYS: [Alternative; 1] = [Alternative {
    requires: Grants { capabilities: Vec::new(), data_scopes: Vec::new() },
    all: Vec::new(),
}];

/// Who the rules are compared for.
#[derive(Clone, Copy)]
pub(super) enum Callers<'a> {
    Any,
    /// One caller, with their rights under the first set of rules and under the second.
    One([Holds<'a>; 2]),
}

impl Callers<'_> {
    /// The alternatives of the rules on one side that may apply.
    fn alternatives(self, side: usize, rules: &RowRules) -> Vec<&Alternative> {
        let all = if rules.any_of.is_empty() { &ALWAYS[..] } else { &rules.any_of };
        let applies = |alternative: &&Alternative| match self {
            Self::Any => true,
            Self::One(holds) => holds[side](&alternative.requires),
        };
        all.iter().filter(applies).collect()
    }

    pub(super) fn reversed(self) -> Self {
        match self {
            Self::Any => Self::Any,
            Self::One([first, second]) => Self::One([second, first]),
        }
    }
}

/// A reason why the second of two sets of rules may pass a record that the first hides.
pub(super) enum Gap<'a> {
    /// A condition of the first `where`, and the one that now has its key.
    Condition(&'a RowCondition, Option<&'a RowCondition>),
    /// The second set has no `anyOf`.
    AnyOf,
    /// An alternative of the second set.
    Alternative(&'a Alternative),
}

pub(super) fn gaps<'a>([first, second]: [&'a RowRules; 2], callers: Callers<'_>) -> Vec<Gap<'a>> {
    let (known, ways) = (callers.alternatives(0, first), callers.alternatives(1, second));
    let ensures = |way: &Alternative, condition: &RowCondition| {
        second.all.iter().chain(&way.all).any(|own| difference(condition, own).is_none())
    };
    let lifted = first.all.iter().filter(|it| !ways.iter().all(|way| ensures(way, it)));
    let successor = |it: &RowCondition| second.all.iter().find(|own| has_same_key(it, own));
    let is_known = |way: &Alternative| {
        known.iter().any(|known| {
            let applies = matches!(callers, Callers::One(_))
                || permissions(&known.requires).is_subset(&permissions(&way.requires));
            applies && known.all.iter().all(|condition| ensures(way, condition))
        })
    };
    let unknown = ways.iter().filter(|way| !is_known(way));
    let unknown = unknown
        .map(|way| if second.any_of.is_empty() { Gap::AnyOf } else { Gap::Alternative(way) });
    lifted.map(|it| Gap::Condition(it, successor(it))).chain(unknown).collect()
}

fn has_same_key(first: &RowCondition, second: &RowCondition) -> bool {
    first.path.steps() == second.path.steps()
}

/// How the second of two conditions may hold, or let the call succeed, where the first does not.
enum Difference<'a> {
    Key,
    Value(&'a RowValue),
    /// A caller who lacks this value met the first condition for no record.
    Unneeded(&'a RowValue),
    Optional,
}

fn difference<'a>(first: &'a RowCondition, second: &'a RowCondition) -> Option<Difference<'a>> {
    let RowCondition { key: _, path: _, values, optional, .. } = second;
    let may_be_absent = |value: &&RowValue| matches!(value, RowValue::Trusted(it) if !matches!(it, Trusted::Tenant | Trusted::User));
    if !has_same_key(first, second) {
        return Some(Difference::Key);
    }
    let added = values.iter().find(|value| !first.values.contains(value));
    let unneeded = || first.values.iter().filter(may_be_absent).find(|it| !values.contains(it));
    (added.map(Difference::Value))
        .or_else(|| unneeded().map(Difference::Unneeded))
        .or((*optional && !first.optional).then_some(Difference::Optional))
}

impl Gap<'_> {
    /// Describes a gap from the old rules to the new ones.
    pub(super) fn as_loosening(&self) -> String {
        match self {
            Self::Condition(old, new) => {
                let (rule, value) = (quoted(&condition_text(old)), |it| quoted(&value_text(it)));
                match new.and_then(|new| difference(old, new)) {
                    Some(Difference::Value(added)) => {
                        format!("the row rule {rule} now accepts {}", value(added))
                    }
                    Some(Difference::Unneeded(dropped)) => format!(
                        "the row rule {rule} now applies to callers who have no {}",
                        value(dropped)
                    ),
                    Some(Difference::Optional) => format!(
                        "the row rule {rule} is now `optional`, so a missing member no longer fails the call"
                    ),
                    Some(Difference::Key) | None => format!("no longer has the row rule {rule}"),
                }
            }
            Self::AnyOf => "no longer has the row rules under `anyOf`".into(),
            Self::Alternative(new) => format!("now returns {}", describe(new)),
        }
    }

    /// Describes a gap from the new rules to the old ones.
    pub(super) fn as_tightening(&self) -> String {
        match self {
            Self::Condition(new, _) => {
                format!("now has the row rule {}", quoted(&condition_text(new)))
            }
            Self::AnyOf => "now has row rules under `anyOf`".into(),
            Self::Alternative(old) => format!("may no longer return {}", describe(old)),
        }
    }
}

fn describe(Alternative { requires, all }: &Alternative) -> String {
    let conditions = all.iter().map(|condition| {
        quoted(&condition_text(condition)) + if condition.optional { " (`optional`)" } else { "" }
    });
    let rows = match Vec::from_iter(conditions).join(" and ") {
        none if none.is_empty() => "every row that passes `where`".into(),
        conditions => format!("the rows with {conditions}"),
    };
    if requires.is_empty() {
        format!("{rows} to every caller")
    } else {
        format!("{rows} to callers with {}", spell_all(permissions(requires)))
    }
}
