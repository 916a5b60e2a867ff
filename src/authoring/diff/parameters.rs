//! Changes to what a model may send. A looser schema is widening and a tighter one is breaking.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use super::assertions::{self, allowed};
use super::change::{Notes, quoted};
use crate::arguments::Types;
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

/// The pairs that are still to be compared.
type Waiting<'a> = VecDeque<Pair<'a>>;

impl<'a> Pair<'a> {
    fn of(place: &str, old: &'a Json, new: &'a Json) -> Self {
        Self { place: place.into(), old: vec![old], new: vec![new] }
    }

    fn subject(&self) -> String {
        if self.place.is_empty() { "`parameters`".into() } else { argument(&self.place) }
    }

    fn may_be(&self, kind: Types) -> bool {
        (allowed(&self.old) & allowed(&self.new)).overlaps(kind)
    }
}

fn argument(place: &str) -> String {
    format!("the argument {}", quoted(place))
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
        let [old, new] = [old, new].map(Refs::new);
        let first = Pair::of("", old.root, new.root);
        Comparison { old, new, alike: HashMap::new(), nesting: 0 }.run(first, notes);
    }
}

impl<'a> Comparison<'a> {
    fn run(&mut self, first: Pair<'a>, notes: &mut Notes) {
        let (mut waiting, mut seen) = (VecDeque::from([first]), HashSet::new());
        while let Some(pair) = waiting.pop_front() {
            let subject = pair.subject();
            let Some((old, new)) = parts(&self.old, &pair.old).zip(parts(&self.new, &pair.new))
            else {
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
            let pair = Pair { old, new, ..pair };
            assertions::compare(&subject, &pair.old, &pair.new, notes);
            members(&pair, &mut waiting, notes);
            items(&pair, &mut waiting);
            self.alternatives(&pair, &mut waiting, notes);
            self.conditions(&pair, notes);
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
        self.run(Pair::of("_", old, new), &mut notes);
        self.nesting -= 1;
        self.alike.insert(key, !notes.matters());
        !notes.matters()
    }

    fn alternatives(&mut self, pair: &Pair<'a>, waiting: &mut Waiting<'a>, notes: &mut Notes) {
        let subject = pair.subject();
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
            if new.len() != old.len() {
                let is_looser = new.len() > old.len();
                let has = if is_looser { "has a new" } else { "has lost an" };
                notes.schema(is_looser, format!("{subject} {has} alternative in `{keyword}`"));
            }
            waiting
                .extend(old.into_iter().zip(new).map(|(old, new)| Pair::of(&pair.place, old, new)));
        }
    }

    fn conditions(&mut self, pair: &Pair<'a>, notes: &mut Notes) {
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
                && old.into_iter().zip(new).all(|((before, old), (after, new))| match old {
                    _ if before != after => false,
                    Json::List(_) => old.is_same(new),
                    _ => self.is_alike(old, new),
                });
            if !is_same {
                notes.both(
                    "argument-changed",
                    &format!("{} has another `{keyword}`", pair.subject()),
                );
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

fn members<'a>(pair: &Pair<'a>, waiting: &mut Waiting<'a>, notes: &mut Notes) {
    let Pair { place, old, new } = pair;
    if !pair.may_be(Types::OBJECT) {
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
        let argument = argument(&below(name));
        let has_default = new.as_ref().is_some_and(|new| !values(new, "default").is_empty());
        match (was_required.contains(name), is_required.contains(name)) {
            (false, true) if !has_default => {
                notes.breaking("argument-required", format!("{argument} is now required"))
            }
            (true, false) if new.is_some() || old.is_none() => {
                notes.schema(true, format!("{argument} is no longer required"))
            }
            _ => {}
        }
        match (old, new) {
            (Some(old), Some(new)) => waiting.push_back(Pair { place: below(name), old, new }),
            (None, Some(_)) => notes.widening("argument-added", format!("{argument} is new")),
            (Some(old), None) => {
                notes.breaking("argument-removed", format!("{argument} is removed"));
                if !values(&old, "default").is_empty() {
                    let message = format!("the default of {argument} is no longer sent");
                    notes.widening("sent-value-removed", message);
                }
            }
            (None, None) => {}
        }
    }
    match (old_others, new_others) {
        (Some(old), Some(new)) => waiting.push_back(Pair { place: below("*"), old, new }),
        (None, None) => {}
        (old, _) => {
            let (subject, takes) =
                (pair.subject(), if old.is_none() { "now" } else { "no longer" });
            notes.schema(
                old.is_none(),
                format!("{subject} {takes} takes members that are not declared"),
            );
        }
    }
}

fn items<'a>(pair: &Pair<'a>, waiting: &mut Waiting<'a>) {
    // Before 2020-12, `items` could be what `prefixItems` is.
    let tuple =
        |part: &'a Json| part.get("prefixItems").or(part.get("items")).map_or(&[][..], Json::items);
    let at = |parts: &[&'a Json], index: usize| {
        let rest =
            |part: &'a Json| part.get("items").filter(|items| !matches!(items, Json::List(_)));
        parts.iter().filter_map(|part| tuple(part).get(index).or(rest(part))).collect()
    };
    if pair.may_be(Types::LIST) {
        let longest =
            pair.old.iter().chain(&pair.new).map(|part| tuple(part).len()).max().unwrap_or(0);
        waiting.extend((0..=longest).map(|index| {
            let step = if index == longest { "*".into() } else { index.to_string() };
            let place = format!("{}[{step}]", pair.place);
            Pair { place, old: at(&pair.old, index), new: at(&pair.new, index) }
        }));
    }
}
