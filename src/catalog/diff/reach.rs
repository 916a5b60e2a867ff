//! Which places of a result a projection reaches, and how that compares with another's.

use std::collections::HashMap;

use crate::projection::{Field, Mask, Projector, Selector, Step, member_step};

/// Unions multiply: a path with many is not spelt out, and is compared whole.
const MAX_ROUTES_PER_PATH: usize = 4096;

/// A path with no union in it.
#[derive(Clone)]
pub(super) struct Route<'a> {
    pub(super) steps: Vec<&'a Selector>,
    pub(super) field: &'a Field,
}

/// A projection's routes, in a tree of their steps.
#[derive(Default)]
pub(super) struct Reach<'a> {
    pub(super) routes: Vec<Route<'a>>,
    /// The paths with too many routes.
    pub(super) sprawling: Vec<&'a Field>,
    root: Fork<'a>,
}

#[derive(Default)]
struct Fork<'a> {
    /// Indexes of the routes that end here.
    ends: Vec<usize>,
    named: HashMap<&'a str, Fork<'a>>,
    others: Vec<(&'a Selector, Fork<'a>)>,
}

impl<'a> Reach<'a> {
    pub(super) fn of(projector: &'a Projector) -> Self {
        let mut reach = Self::default();
        for (field, steps) in projector.fields() {
            match routes(&[], steps) {
                Some(all) => all.into_iter().for_each(|steps| reach.insert(Route { steps, field })),
                None => reach.sprawling.push(field),
            }
        }
        reach
    }

    fn insert(&mut self, route: Route<'a>) {
        let end = route.steps.iter().fold(&mut self.root, |fork, &step| match step {
            Selector::Name(name) => fork.named.entry(name).or_default(),
            _ => {
                let at =
                    fork.others.iter().position(|(known, _)| *known == step).unwrap_or_else(|| {
                        fork.others.push((step, Fork::default()));
                        fork.others.len() - 1
                    });
                &mut fork.others[at].1
            }
        });
        end.ends.push(self.routes.len());
        self.routes.push(route);
    }

    /// The routes that may end at, above or below a place that these steps select.
    pub(super) fn near(&self, steps: &[&Selector]) -> Vec<&Route<'a>> {
        let (mut found, mut waiting) = (Vec::<usize>::new(), vec![(&self.root, 0)]);
        while let Some((fork, depth)) = waiting.pop() {
            found.extend(&fork.ends);
            let named: Vec<_> = match steps.get(depth) {
                Some(Selector::Name(name)) => fork.named.get(name.as_str()).into_iter().collect(),
                Some(Selector::Index(_) | Selector::Slice { .. }) => Vec::new(),
                _ => fork.named.values().collect(),
            };
            let others = fork
                .others
                .iter()
                .filter(|(own, _)| steps.get(depth).is_none_or(|step| may_meet(own, step)));
            waiting.extend(
                named.into_iter().chain(others.map(|(_, next)| next)).map(|next| (next, depth + 1)),
            );
        }
        found.sort_unstable();
        found.into_iter().map(|index| &self.routes[index]).collect()
    }

    /// Whether it surely lets through all that a route does.
    pub(super) fn covers(&self, route: &Route) -> bool {
        let near = self.near(&route.steps);
        // Under such a mask a subtree passes no key, so only a path that goes as far counts.
        let hides_keys =
            near.iter().any(|own| own.hides_keys() && own.steps.len() < route.steps.len());
        near.iter()
            .any(|own| own.covers(route) && (!hides_keys || own.steps.len() == route.steps.len()))
    }

    /// Whether it surely lets through, in clear, all that is at and under these steps.
    pub(super) fn reveals(&self, steps: &[&Selector]) -> bool {
        let near = self.near(steps);
        // Where a path goes further, this is an object or a list of which only a part passes.
        let is_leaf = near.iter().all(|own| own.steps.len() <= steps.len());
        let passes = |own: &&Route| {
            (own.field.subtree || is_leaf && own.steps.len() == steps.len())
                && own.leads_to(steps, own.field.any_key)
        };
        near.iter().all(|own| own.field.mask.is_none()) && near.iter().any(passes)
    }

    /// The mask that surely applies wherever these steps lead.
    pub(super) fn mask_at(&self, steps: &[&Selector]) -> Option<Mask> {
        // A `*` that may not choose members fails on an object, so it never lets one by unmasked.
        let above = self.near(steps).into_iter().filter(|own| own.leads_to(steps, true));
        above.filter_map(|own| own.field.mask).reduce(|a, b| if a == b { a } else { Mask::Redact })
    }
}

impl Route<'_> {
    pub(super) fn hides_keys(&self) -> bool {
        self.field.mask.is_some() && !self.field.any_key
    }

    /// Whether both take the same values, and write them in the same way.
    pub(super) fn is_twin(&self, other: &Route) -> bool {
        // `optional` only decides whether a call fails, which is compared apart.
        let options =
            |Field { path: _, mask, as_string, subtree, any_key, optional: _ }: &Field| {
                (*mask, *as_string, *subtree, *any_key)
            };
        self.steps == other.steps && options(self.field) == options(other.field)
    }

    pub(super) fn covers(&self, other: &Route) -> bool {
        let is_deep_enough =
            self.field.subtree || (self.steps.len() == other.steps.len() && !other.field.subtree);
        let chooses_keys = other.field.any_key
            && other.steps[..self.steps.len().min(other.steps.len())]
                .iter()
                .any(|step| takes_any_key(step));
        is_deep_enough
            && self.leads_to(&other.steps, self.field.any_key)
            && (self.field.any_key || !chooses_keys)
    }

    /// Whether it selects every place that `steps` do, or a place above each.
    pub(super) fn leads_to(&self, steps: &[&Selector], any_key: bool) -> bool {
        self.steps.len() <= steps.len()
            && self.steps.iter().zip(steps).all(|(own, other)| includes(own, other, any_key))
    }

    /// Steps that select at least all that is at or under both routes.
    pub(super) fn meet<'s>(&'s self, other: &'s Route) -> Vec<&'s Selector> {
        let narrower = |depth| match (self.steps.get(depth), other.steps.get(depth)) {
            (Some(&own), Some(&theirs)) if includes(own, theirs, true) => Some(theirs),
            (own, theirs) => own.or(theirs).copied(),
        };
        (0..).map_while(narrower).collect()
    }

    pub(super) fn path(&self) -> String {
        path(&self.steps)
    }
}

/// Each way through the unions of a path that goes on from `start`. `None` where there are too many.
pub(super) fn routes<'a>(
    start: &[&'a Selector],
    steps: &'a [Step],
) -> Option<Vec<Vec<&'a Selector>>> {
    steps.iter().try_fold(vec![start.to_vec()], |routes, step| {
        let extended =
            |route: Vec<_>| step.selectors.iter().map(move |last| [&route[..], &[last]].concat());
        let is_few = routes.len() * step.selectors.len() <= MAX_ROUTES_PER_PATH;
        (is_few && !step.descendant).then(|| routes.into_iter().flat_map(extended).collect())
    })
}

pub(super) fn path(steps: &[&Selector]) -> String {
    steps.iter().fold("$".into(), |path, step| path + &spelling(step))
}

pub(super) fn spelling(step: &Selector) -> String {
    let bound = |bound: &Option<i64>| bound.map(|at| at.to_string()).unwrap_or_default();
    match step {
        Selector::Name(name) => member_step(name).to_string(),
        Selector::Wildcard => "[*]".into(),
        Selector::Index(index) => format!("[{index}]"),
        Selector::Slice { start, end, step: 1 } => format!("[{}:{}]", bound(start), bound(end)),
        Selector::Slice { start, end, step } => format!("[{}:{}:{step}]", bound(start), bound(end)),
        Selector::Filter(filter) => format!("[?{}]", filter.as_str()),
    }
}

fn takes_any_key(selector: &Selector) -> bool {
    matches!(selector, Selector::Wildcard | Selector::Filter(_))
}

/// The items that a selector takes, where those are a run counted from the start.
fn run(selector: &Selector) -> Option<(i64, i64)> {
    match *selector {
        Selector::Wildcard => Some((0, i64::MAX)),
        Selector::Index(index @ 0..) => Some((index, index.saturating_add(1))),
        Selector::Slice {
            start: start @ (None | Some(0..)),
            end: end @ (None | Some(0..)),
            step: 1,
        } => Some((start.unwrap_or(0), end.unwrap_or(i64::MAX))),
        _ => None,
    }
}

/// Whether `wide` surely takes all that `narrow` does.
fn includes(wide: &Selector, narrow: &Selector, any_key: bool) -> bool {
    match (wide, narrow) {
        _ if wide == narrow => true,
        (Selector::Wildcard, Selector::Name(_)) => any_key,
        (_, Selector::Name(_)) => false,
        _ => run(wide).is_some_and(|(first, end)| {
            let (from, to) = run(narrow).unwrap_or((0, i64::MAX));
            first <= from && to <= end
        }),
    }
}

fn may_meet(left: &Selector, right: &Selector) -> bool {
    match (left, right) {
        (Selector::Name(_), other) | (other, Selector::Name(_)) => {
            left == right || takes_any_key(other)
        }
        _ => run(left)
            .zip(run(right))
            .is_none_or(|(left, right)| left.0 < right.1 && right.0 < left.1),
    }
}
