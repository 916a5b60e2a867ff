//! Changes to what a model may send. A looser schema is widening and a tighter one is breaking.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use super::assertions;
use super::change::{Notes, quoted};
use crate::authoring::schema::{Address, Refs, properties, required, values};
use crate::json::Json;

/// How deep alternatives within alternatives are paired before they count as different.
const MAX_NESTING: usize = 32;
/// Keywords that hold one subschema, of which only sameness is told.
const CONDITIONS: [&str; 8] = [
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "additionalItems",
    "unevaluatedItems",
];

/// The schemas that describe one value.
type Schemas<'a> = Vec<&'a Json>;

struct Pair<'a> {
    place: String,
    old: Schemas<'a>,
    new: Schemas<'a>,
}

struct Comparison<'a> {
    old: Refs<'a>,
    new: Refs<'a>,
    /// Pairs that are being compared count as the same, so that recursion ends.
    alike: HashMap<(Address, Address), bool>,
    nesting: usize,
}

pub(super) fn compare(old: &Json, new: &Json, notes: &mut Notes) {
    if old != new {
        let mut comparison = Comparison {
            old: Refs::new(old),
            new: Refs::new(new),
            alike: HashMap::new(),
            nesting: 0,
        };
        comparison.run(Pair { place: String::new(), old: vec![old], new: vec![new] }, notes);
    }
}

impl<'a> Comparison<'a> {
    fn run(&mut self, first: Pair<'a>, notes: &mut Notes) {
        let (mut waiting, mut seen) = (VecDeque::from([first]), HashSet::new());
        while let Some(Pair { place, old, new }) = waiting.pop_front() {
            let subject = if place.is_empty() {
                "`parameters`".into()
            } else {
                format!("the argument {}", quoted(&place))
            };
            let (Some(old), Some(new)) = (parts(&self.old, &old), parts(&self.new, &new)) else {
                if !self.old.root.is_same(self.new.root) {
                    notes.both("argument-changed", &format!("{subject} has a reference that cannot be compared, and may have changed"));
                }
                continue;
            };
            let places =
                |parts: &[&Json]| parts.iter().map(|part| *part as Address).collect::<Vec<_>>();
            if !seen.insert((places(&old), places(&new))) {
                continue;
            }
            let pair = Pair { place, old, new };
            assertions::compare(&subject, &pair.old, &pair.new, notes);
            members(&pair, &subject, &mut waiting, notes);
            items(&pair, &mut waiting);
            self.alternatives(&pair, &subject, &mut waiting, notes);
            self.conditions(&pair, &subject, notes);
        }
    }

    fn is_alike(&mut self, old: &'a Json, new: &'a Json) -> bool {
        let key = (old as Address, new as Address);
        if let Some(known) = self.alike.get(&key) {
            return *known;
        }
        if self.nesting == MAX_NESTING {
            return false;
        }
        self.alike.insert(key, true);
        self.nesting += 1;
        let mut notes = Notes::default();
        self.run(Pair { place: "_".into(), old: vec![old], new: vec![new] }, &mut notes);
        self.nesting -= 1;
        self.alike.insert(key, !notes.matters());
        !notes.matters()
    }

    fn alternatives(
        &mut self,
        pair: &Pair<'a>,
        subject: &str,
        waiting: &mut VecDeque<Pair<'a>>,
        notes: &mut Notes,
    ) {
        for keyword in ["anyOf", "oneOf"] {
            let branches = |parts| {
                values(parts, keyword).into_iter().flat_map(Json::items).collect::<VecDeque<_>>()
            };
            let (mut old, mut new) = (branches(&pair.old), branches(&pair.new));
            if values(&pair.old, keyword).len() != values(&pair.new, keyword).len() {
                notes
                    .both("argument-changed", &format!("{subject} has gained or lost `{keyword}`"));
                continue;
            }
            old.retain(|old| {
                let twin = new.iter().position(|new| self.is_alike(old, new));
                twin.and_then(|twin| new.remove(twin)).is_none()
            });
            if new.len() > old.len() {
                notes.widening(
                    "argument-loosened",
                    format!("{subject} has a new alternative in `{keyword}`"),
                );
            } else if new.len() < old.len() {
                notes.breaking(
                    "argument-tightened",
                    format!("{subject} has lost an alternative in `{keyword}`"),
                );
            }
            let place = &pair.place;
            waiting.extend(old.into_iter().zip(new).map(|(old, new)| Pair {
                place: place.clone(),
                old: vec![old],
                new: vec![new],
            }));
        }
    }

    fn conditions(&mut self, pair: &Pair<'a>, subject: &str, notes: &mut Notes) {
        let named = ["patternProperties", "dependentSchemas", "dependencies"];
        for keyword in CONDITIONS.into_iter().chain(named) {
            let under = |parts| {
                let found = values(parts, keyword).into_iter();
                let mut all: Vec<_> = match named.contains(&keyword) {
                    true => found
                        .flat_map(Json::members)
                        .map(|(name, schema)| (name.as_str(), schema))
                        .collect(),
                    false => found.map(|schema| ("", schema)).collect(),
                };
                all.sort_by_key(|(name, _)| *name);
                all
            };
            let (old, new) = (under(&pair.old), under(&pair.new));
            let is_same = old.len() == new.len()
                && old.iter().zip(&new).all(|(old, new)| {
                    old.0 == new.0
                        && if matches!(old.1, Json::List(_)) {
                            old.1.is_same(new.1)
                        } else {
                            self.is_alike(old.1, new.1)
                        }
                });
            if !is_same {
                notes.both("argument-changed", &format!("{subject} has another `{keyword}`"));
            }
        }
    }
}

/// `None` where a reference is no plain pointer.
fn parts<'a>(refs: &Refs<'a>, schemas: &[&'a Json]) -> Option<Schemas<'a>> {
    let mut parts = refs.parts(schemas, &["allOf"]).ok()?;
    let is_dynamic = |part: &&Json| part.get("$dynamicRef").or(part.get("$recursiveRef")).is_some();
    // The older dialects ignore whatever stands beside a `$ref`.
    if refs.root.get("$schema").is_some_and(|dialect| dialect.to_text().contains("draft-0")) {
        parts.retain(|part| part.get("$ref").is_none());
    }
    (!parts.iter().any(is_dynamic)).then_some(parts)
}

/// The schemas of a member that is not listed. `None` where the object is closed.
fn others<'a>(parts: &[&'a Json], is_root: bool) -> Option<Schemas<'a>> {
    let schemas =
        [values(parts, "additionalProperties"), values(parts, "unevaluatedProperties")].concat();
    let is_closed = is_root || assertions::describes_object(parts);
    Some(schemas).filter(|schemas| !(is_false(schemas) || schemas.is_empty() && is_closed))
}

fn is_false(schemas: &[&Json]) -> bool {
    schemas.contains(&&Json::Bool(false))
}

fn members<'a>(
    pair: &Pair<'a>,
    subject: &str,
    waiting: &mut VecDeque<Pair<'a>>,
    notes: &mut Notes,
) {
    let Pair { place, old, new } = pair;
    if !(assertions::allows(old, "object") && assertions::allows(new, "object")) {
        return;
    }
    let below =
        |name: &str| if place.is_empty() { name.to_owned() } else { format!("{place}.{name}") };
    let listed = |parts| properties(parts).into_iter().collect::<BTreeMap<_, _>>();
    let (before, after) = (listed(old), listed(new));
    let (old_others, new_others) = (others(old, place.is_empty()), others(new, place.is_empty()));
    let (was_required, is_required) = (required(old), required(new));
    let names = before.keys().chain(after.keys()).chain(&was_required).chain(&is_required);
    for &name in names.collect::<BTreeSet<_>>() {
        let find = |listed: &BTreeMap<_, Schemas<'a>>, others: &Option<Schemas<'a>>| {
            listed.get(name).or(others.as_ref()).filter(|schemas| !is_false(schemas)).cloned()
        };
        let (old, new) = (find(&before, &old_others), find(&after, &new_others));
        let argument = format!("the argument {}", quoted(&below(name)));
        let has_default = new.as_ref().is_some_and(|new| !values(new, "default").is_empty());
        match (was_required.contains(name), is_required.contains(name)) {
            (false, true) if !has_default => {
                notes.breaking("argument-required", format!("{argument} is now required"))
            }
            (true, false) if new.is_some() || old.is_none() => {
                notes.widening("argument-loosened", format!("{argument} is no longer required"))
            }
            _ => {}
        }
        match (old, new) {
            (Some(old), Some(new)) => waiting.push_back(Pair { place: below(name), old, new }),
            (None, Some(_)) => notes.widening("argument-added", format!("{argument} is new")),
            (Some(old), None) => {
                notes.breaking("argument-removed", format!("{argument} is removed"));
                if !values(&old, "default").is_empty() {
                    notes.widening(
                        "sent-value-removed",
                        format!("the default of {argument} is no longer sent"),
                    );
                }
            }
            (None, None) => {}
        }
    }
    match (old_others, new_others) {
        (Some(old), Some(new)) => waiting.push_back(Pair { place: below("*"), old, new }),
        (None, Some(_)) => notes.widening(
            "argument-loosened",
            format!("{subject} now takes members that are not declared"),
        ),
        (Some(_), None) => notes.breaking(
            "argument-tightened",
            format!("{subject} no longer takes members that are not declared"),
        ),
        (None, None) => {}
    }
}

fn items<'a>(pair: &Pair<'a>, waiting: &mut VecDeque<Pair<'a>>) {
    // Before 2020-12, `items` could be what `prefixItems` is.
    let tuple =
        |part: &'a Json| part.get("prefixItems").or(part.get("items")).map_or(&[][..], Json::items);
    let at = |parts: &[&'a Json], index: usize| {
        let rest =
            |part: &'a Json| part.get("items").filter(|items| !matches!(items, Json::List(_)));
        parts.iter().filter_map(|part| tuple(part).get(index).or(rest(part))).collect()
    };
    if assertions::allows(&pair.old, "array") && assertions::allows(&pair.new, "array") {
        let longest =
            pair.old.iter().chain(&pair.new).map(|part| tuple(part).len()).max().unwrap_or(0);
        waiting.extend((0..=longest).map(|index| {
            let step = if index == longest { "*".into() } else { index.to_string() };
            Pair {
                place: format!("{}[{step}]", pair.place),
                old: at(&pair.old, index),
                new: at(&pair.new, index),
            }
        }));
    }
}
