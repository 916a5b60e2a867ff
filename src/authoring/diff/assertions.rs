//! Changes to what a schema asks of one value, apart from its members and items.

use std::cmp::Ordering;

use super::change::{Notes, quoted};
use super::written::{missing_from, same_set};
use crate::arguments::Types;
use crate::authoring::schema::{types, values};
use crate::json::{Decimal, Json};

/// Each bound, its exclusive form, and the way in which it gets looser.
const BOUNDS: [(&str, &str, Ordering); 8] = [
    ("maximum", "exclusiveMaximum", Ordering::Greater),
    ("minimum", "exclusiveMinimum", Ordering::Less),
    ("maxLength", "", Ordering::Greater),
    ("minLength", "", Ordering::Less),
    ("maxItems", "", Ordering::Greater),
    ("minItems", "", Ordering::Less),
    ("maxProperties", "", Ordering::Greater),
    ("minProperties", "", Ordering::Less),
];
/// Two values of one of these have no order: each may allow what the other refuses.
const RULES: [&str; 7] = [
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "dependentRequired",
    "minContains",
    "maxContains",
];

/// `old` and `new` are all the parts that describe the value.
pub(super) fn compare(subject: &str, old: &[&Json], new: &[&Json], notes: &mut Notes) {
    let mut note = |is_looser, what: String| notes.schema(is_looser, format!("{subject} {what}"));
    // What the second allows and the first does not is a loosening one way round, and a tightening the other.
    for (first, second, is_looser, can) in
        [(old, new, true, "may now"), (new, old, false, "may no longer")]
    {
        match (options(first), options(second)) {
            (Some(first), Some(second)) => {
                let more: Vec<_> =
                    missing_from(&first, &second).iter().map(ToString::to_string).collect();
                if !more.is_empty() {
                    note(is_looser, format!("{can} be {}", quoted(&more.join(", "))));
                }
            }
            (Some(_), None) => note(is_looser, format!("{can} be a value outside `enum`")),
            (None, Some(_)) => {}
            (None, None) => {
                let gained = allowed(second).without(allowed(first));
                let named = Types::NAMED.iter().filter(|(one, ..)| {
                    gained.overlaps(*one) && one.without(allowed(second)) == Types::NONE
                });
                let more: Vec<_> = named.map(|(_, name, _)| *name).collect();
                if !more.is_empty() {
                    note(is_looser, format!("{can} be of type `{}`", more.join("`, `")));
                }
            }
        }
        for keyword in RULES {
            let rules = |parts| {
                let mut rules = values(parts, keyword);
                rules.retain(|rule| **rule != Json::Bool(false));
                rules
            };
            for rule in missing_from(&rules(second), &rules(first)) {
                let has = if is_looser { "no longer has" } else { "now has" };
                let rule = quoted(&format!("{keyword}: {}", rule.to_text()));
                note(is_looser, format!("{has} {rule}"));
            }
        }
    }
    for (keyword, exclusive, looser) in BOUNDS {
        let [old, new] = [old, new].map(|parts| tightest(parts, keyword, exclusive, looser));
        let spell = |bound: Bound| {
            quoted(&format!("{}: {}", if bound.1 { exclusive } else { keyword }, bound.0))
        };
        match (old, new) {
            (Some(old), Some(new)) => {
                if let shift @ (Ordering::Less | Ordering::Greater) = looseness(new, old, looser) {
                    note(shift.is_gt(), format!("has {}, where it had {}", spell(new), spell(old)));
                }
            }
            (Some(old), None) => note(true, format!("no longer has {}", spell(old))),
            (None, Some(new)) => note(false, format!("now has {}", spell(new))),
            (None, None) => {}
        }
    }
    annotations(subject, old, new, notes);
}

fn annotations(subject: &str, old: &[&Json], new: &[&Json], notes: &mut Notes) {
    // A default is sent on the model's behalf, so it is a value that the manifest sets.
    let spell =
        |value: Option<&Json>| value.map_or("none".into(), |value| quoted(&value.to_string()));
    let [before, after] = [old, new].map(|parts| values(parts, "default").first().copied());
    if !before.zip(after).map_or(before == after, |(before, after)| before.is_same(after)) {
        let message =
            format!("the default of {subject} changed from {} to {}", spell(before), spell(after));
        notes.widening("sent-value-changed", message);
    }
    let wording = |parts| [values(parts, "description"), values(parts, "title")].concat();
    if !same_set(&wording(old), &wording(new)) {
        notes.other("wording-changed", format!("{subject} is described in other words"));
    }
}

/// The types that pass the `type` of all these parts.
pub(super) fn allowed(parts: &[&Json]) -> Types {
    let any = if parts.contains(&&Json::Bool(false)) { Types::NONE } else { Types::ANY };
    values(parts, "type").into_iter().fold(any, |all, named| all & Types::written(named))
}

/// Whether they speak of objects at all. One that does is closed unless it says otherwise.
pub(super) fn describes_object(parts: &[&Json]) -> bool {
    let has = |keyword| !values(parts, keyword).is_empty();
    types(parts).overlaps(Types::OBJECT) || has("properties") || has("patternProperties")
}

/// The only values that they allow, where they list them.
fn options<'a>(parts: &[&'a Json]) -> Option<Vec<&'a Json>> {
    let lists = values(parts, "enum").into_iter().map(Json::items);
    let mut lists = lists.chain(values(parts, "const").into_iter().map(std::slice::from_ref));
    let mut kept = Vec::from_iter(lists.next()?);
    for list in lists {
        let refused = missing_from(&Vec::from_iter(list), &kept);
        kept = missing_from(&refused, &kept);
    }
    let types = allowed(parts);
    kept.retain(|value| types.allows(value));
    Some(kept)
}

/// A limit, and whether it is exclusive.
type Bound<'a> = (&'a Json, bool);

fn tightest<'a>(
    parts: &[&'a Json],
    keyword: &str,
    exclusive: &str,
    looser: Ordering,
) -> Option<Bound<'a>> {
    let bounds = parts.iter().flat_map(|part| {
        let strict = part.get(exclusive);
        // In draft-04 the exclusive form is a flag beside the other.
        [
            part.get(keyword).map(|limit| (limit, strict == Some(&Json::Bool(true)))),
            strict.map(|limit| (limit, true)),
        ]
    });
    let counts_from_zero = exclusive.is_empty() && looser.is_lt();
    let is_real = |bound: &Bound| matches!(bound.0, Json::Number(digits) if !(counts_from_zero && digits == "0"));
    bounds.flatten().filter(is_real).min_by(|a, b| looseness(*a, *b, looser))
}

/// `Greater` where `left` allows more.
fn looseness(left: Bound, right: Bound, looser: Ordering) -> Ordering {
    let by_limit = Decimal::new(&*left.0.to_text()).compare(&Decimal::new(&*right.0.to_text()));
    if looser.is_gt() { by_limit } else { by_limit.reverse() }.then(right.1.cmp(&left.1))
}
