//! The path of every leaf that an answer's schema describes, within bounds that recursion and
//! densely linked schemas cannot break.

use super::operation::is_set;
use crate::authoring::refs::{self, Place, Refs, one_or_many, values};
use crate::json::Json;
use crate::manifest::looks_personal;
use crate::projection::member_step;

const MAX_STEPS: usize = 12;
/// Deeper levels are left out, whole, once they would take the count past this.
const MAX_VISITS: usize = 1000;
/// The first levels are listed however wide they are, up to this.
const MAX_SHALLOW_VISITS: usize = 20_000;
const SHALLOW_STEPS: usize = 3;
/// How often a schema is entered within itself.
const MAX_REPEATS: usize = 1;
const ALTERNATIVES: [&str; 2] = ["anyOf", "oneOf"];

#[derive(Clone, Default)]
pub(super) struct Leaf {
    pub(super) path: String,
    /// The answer may lack the first list that the path steps into.
    pub(super) optional: bool,
    pub(super) any_key: bool,
    pub(super) subtree: bool,
    /// Why it must be reviewed before it passes.
    pub(super) held: Option<&'static str>,
}

/// A place in the answer.
#[derive(Clone, Default)]
struct Trail<'a> {
    leaf: Leaf,
    names: Vec<&'a str>,
    steps: usize,
    is_in_list: bool,
    may_be_absent: bool,
}

struct Walk<'r, 'a> {
    refs: &'r Refs<'a>,
    max_steps: usize,
    visits_left: usize,
    is_cut: bool,
    /// What describes each enclosing object or list.
    open: Vec<Vec<Place>>,
    leaves: Vec<Leaf>,
}

pub(super) fn of<'a>(refs: &Refs<'a>, schema: &'a Json) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for max_steps in 1..=MAX_STEPS {
        let visits_left = if max_steps <= SHALLOW_STEPS { MAX_SHALLOW_VISITS } else { MAX_VISITS };
        let mut walk = Walk {
            refs,
            max_steps,
            visits_left,
            is_cut: false,
            open: Vec::new(),
            leaves: Vec::new(),
        };
        let root = Trail { leaf: Leaf { path: "$".into(), ..Leaf::default() }, ..Trail::default() };
        if walk.visit(&[schema], &root).is_none() {
            break;
        }
        leaves = walk.leaves;
        if !walk.is_cut {
            break;
        }
    }
    leaves
}

impl<'a> Walk<'_, 'a> {
    /// `None` once there have been too many visits.
    fn visit(&mut self, schemas: &[&'a Json], at: &Trail<'a>) -> Option<()> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let Ok(parts) = self.refs.parts(schemas, &["allOf", "anyOf", "oneOf"]) else {
            self.hold(at, "its schema is missing, or in another file");
            return Some(());
        };
        if parts.iter().any(|part| is_set(part, "writeOnly")) {
            return Some(());
        }
        let inner = Inner::of(&parts);
        let has_inner =
            !(inner.members.is_empty() && inner.items.is_empty() && inner.others.is_empty());
        let is_flat_list = inner.members.is_empty()
            && !inner.items.is_empty()
            && self.is_only_scalar(&inner.items);
        if is_scalar(&parts) || is_flat_list {
            let is_personal = looks_personal(&at.names)
                || ["email", "password"]
                    .iter()
                    .any(|format| values(&parts, "format").contains(&&(*format).into()));
            self.leaves.push(Leaf {
                held: is_personal.then_some("looks personal").or(at.leaf.held),
                ..at.leaf.clone()
            });
        } else if !has_inner {
            self.hold(at, "its shape is not described");
        }
        if !has_inner || is_flat_list {
            return Some(());
        }
        let is_shape = |part: &&&Json| {
            ["properties", "items", "additionalProperties"]
                .iter()
                .any(|key| part.get(key).is_some())
        };
        let shape: Vec<_> = parts.iter().filter(is_shape).map(|part| *part as Place).collect();
        if self.open.iter().filter(|open| **open == shape).count() > MAX_REPEATS {
            self.hold(at, "it repeats itself from here");
        } else if at.steps == self.max_steps {
            self.is_cut = true;
            self.hold(at, "there is more below than is listed");
        } else {
            self.open.push(shape);
            self.descend(&parts, inner, at)?;
            self.open.pop();
        }
        Some(())
    }

    fn descend(&mut self, parts: &[&'a Json], inner: Inner<'a>, at: &Trail<'a>) -> Option<()> {
        let below = |step: &str| {
            let mut next = Trail { steps: at.steps + 1, ..at.clone() };
            next.leaf.path += step;
            next
        };
        if inner.members.is_empty() {
            let is_map = inner.items.is_empty();
            let mut next = Trail { is_in_list: true, ..below(if is_map { ".*" } else { "[*]" }) };
            next.leaf.optional |= at.may_be_absent && !at.is_in_list;
            next.leaf.any_key |= is_map;
            next.leaf.held = is_map.then_some("its keys are data too").or(at.leaf.held);
            return self.visit(if is_map { &inner.others } else { &inner.items }, &next);
        }
        let required = refs::required(parts);
        let has_choice = ALTERNATIVES.iter().any(|keyword| !values(parts, keyword).is_empty());
        inner.members.into_iter().try_for_each(|(name, schemas)| {
            let mut next = below(&member_step(name));
            next.names.push(name);
            next.may_be_absent |= has_choice || !required.contains(name);
            self.visit(&schemas, &next)
        })
    }

    fn is_only_scalar(&self, schemas: &[&'a Json]) -> bool {
        self.refs.parts(schemas, &["allOf", "anyOf", "oneOf"]).is_ok_and(|parts| {
            is_scalar(&parts)
                && ["properties", "items"].iter().all(|key| values(&parts, key).is_empty())
        })
    }

    fn hold(&mut self, at: &Trail, why: &'static str) {
        self.leaves.push(Leaf { subtree: true, held: Some(why), ..at.leaf.clone() });
    }
}

/// The schemas of what is inside a value.
struct Inner<'a> {
    members: Vec<(&'a str, Vec<&'a Json>)>,
    items: Vec<&'a Json>,
    /// Of members that are not listed.
    others: Vec<&'a Json>,
}

impl<'a> Inner<'a> {
    fn of(parts: &[&'a Json]) -> Self {
        let schemas = |keyword| {
            values(parts, keyword)
                .into_iter()
                .flat_map(one_or_many)
                .filter(|schema| !schema.members().is_empty())
        };
        Self {
            members: refs::properties(parts),
            items: schemas("items").chain(schemas("prefixItems")).collect(),
            others: schemas("additionalProperties").collect(),
        }
    }
}

fn is_scalar(parts: &[&Json]) -> bool {
    let mut kinds =
        values(parts, "type").into_iter().flat_map(one_or_many).filter_map(Json::as_str);
    kinds.any(|kind| matches!(kind, "string" | "integer" | "number" | "boolean"))
        || ["enum", "const"].iter().any(|keyword| !values(parts, keyword).is_empty())
}
