//! What a tool's paths expect at each position of a response. XML does not say whether an element is
//! the only item of a list, so the paths must.

use crate::projection::linked::Linked;
use crate::projection::path::{Filter, Query, Selector, Step};
use crate::projection::rules::ResultRules;

/// The positions that stand for one value. There are several where paths reach it by different steps.
pub(super) type Positions = Vec<usize>;

const TOP: usize = 0;

/// Every path that reads a response, merged into one graph. A view that recurs makes a cycle.
#[derive(Debug)]
pub(super) struct Expected {
    positions: Vec<ExpectedValue>,
    /// Whether a mask or `requires` lies beside a path that passes members unnamed.
    pub(super) checks_masks: bool,
    /// Whether `result.success` tells an error from an empty result.
    pub(super) has_success: bool,
}

#[derive(Debug, Default)]
pub(super) struct ExpectedValue {
    /// Where each step that names members leads.
    members: Vec<(Vec<String>, usize)>,
    /// Where a wildcard, an index, a slice or a filter leads.
    any: Option<usize>,
    /// The `$` of each view whose record is here.
    views: Vec<usize>,
    is_view_root: bool,
    /// A path steps into the value as a list.
    pub(super) is_list: bool,
    /// A path of a projection does so, and not only a filter or a condition.
    is_projected_list: bool,
    /// A list here would make a condition fail, or a record look hidden, without any error.
    pub(super) needs_one: bool,
    /// A path that has a view, a mask or `requires` ends here or passes through.
    pub(super) is_guarded: bool,
}

/// What a path is for.
#[derive(Clone, Copy, Default)]
struct Usage {
    is_projected: bool,
    any_key: bool,
    needs_one: bool,
    is_guarded: bool,
}

impl Usage {
    const ONE_VALUE: Self =
        Self { is_projected: false, any_key: false, needs_one: true, is_guarded: false };
}

impl Expected {
    pub(super) fn new(linked: &Linked, rules: &ResultRules) -> Self {
        // The `$` of each view follows the top, in the order of the views.
        let view_roots = linked
            .views
            .iter()
            .map(|_| ExpectedValue { is_view_root: true, ..ExpectedValue::default() });
        let positions = [ExpectedValue::default()].into_iter().chain(view_roots).collect();
        let fields = || linked.all_fields().map(|(field, _)| field);
        let checks_masks = fields().any(|it| it.mask.is_some() || !it.requires.is_empty())
            && fields().any(|it| it.subtree || it.any_key);
        let mut expected = Self { positions, checks_masks, has_success: rules.success.is_some() };
        for condition in rules.conditions() {
            expected.add_from_top(&condition.path);
        }
        let to_root = Usage { is_projected: true, ..Usage::default() };
        let start = expected.add(TOP, TOP, rules.root_steps(), to_root);
        let own = linked.own_fields().map(|field| (start, field));
        let in_views = (1..)
            .zip(&linked.views)
            .flat_map(|(root, linked)| linked.view.fields().map(move |field| (root, field)));
        for (root, (field, path)) in own.chain(in_views) {
            let view = field.view.as_ref().and_then(|view| linked.index_of(view));
            let usage = Usage {
                is_projected: true,
                any_key: field.any_key,
                needs_one: view
                    .is_some_and(|view| !linked.views[view as usize].view.rows.is_empty()),
                is_guarded: view.is_some() || field.mask.is_some() || !field.requires.is_empty(),
            };
            let end = expected.add(root, root, path.steps(), usage);
            expected.positions[end].views.extend(view.map(|view| 1 + view as usize));
        }
        for (root, linked) in (1..).zip(&linked.views) {
            for condition in linked.view.rows.conditions() {
                expected.add(root, root, condition.path.steps(), Usage::ONE_VALUE);
            }
        }
        expected
    }

    /// Adds a path that reads a value from the top of the response, and returns nothing.
    pub(super) fn add_from_top(&mut self, path: &Query) {
        self.add(TOP, TOP, path.steps(), Usage::ONE_VALUE);
    }

    /// Adds a path that starts at `from`, and returns where it ends. `root` is the `$` of its filters.
    fn add(&mut self, from: usize, root: usize, steps: &[Step], usage: Usage) -> usize {
        // `anyKey` says that a step takes an object's members. The last such step is taken for it.
        let takes_keys = |step: &Step| step.selectors.iter().any(Selector::takes_any_key);
        let over_members = steps.iter().rposition(takes_keys).filter(|_| usage.any_key);
        let mut at = from;
        for (index, step) in steps.iter().enumerate() {
            let (new, here) = (self.positions.len(), &mut self.positions[at]);
            if step.is_names_only() {
                let known = here.members.iter().find(|(names, _)| step.names().eq(names));
                at = known.map_or(new, |(_, next)| *next);
                if at == new {
                    here.members.push((step.names().map(str::to_owned).collect(), new));
                }
            } else {
                here.is_list |= over_members != Some(index);
                here.is_projected_list |= over_members != Some(index) && usage.is_projected;
                at = *here.any.get_or_insert(new);
            }
            self.positions.extend((at == new).then(ExpectedValue::default));
            self.positions[at].needs_one |= usage.needs_one;
            self.positions[at].is_guarded |= usage.is_guarded;
            for (from_root, steps) in step.filters().flat_map(Filter::reads) {
                self.add(if from_root { root } else { at }, root, steps, Usage::default());
            }
        }
        at
    }

    pub(super) fn top(&self) -> Positions {
        self.with_views([TOP].into_iter())
    }

    /// The positions of the items of a list.
    pub(super) fn items(&self, of: &[usize]) -> Positions {
        self.with_views(of.iter().filter_map(|&at| self.positions[at].any))
    }

    /// The positions of an object's member.
    pub(super) fn member(&self, of: &[usize], name: &str) -> Positions {
        let named = self.edges(of).filter(|(own, _)| *own == name).map(|(_, next)| next);
        self.with_views(named.chain(of.iter().filter_map(|&at| self.positions[at].any)))
    }

    /// The names that paths step to. A name may come more than once.
    pub(super) fn names(&self, of: &[usize]) -> impl Iterator<Item = &str> {
        self.edges(of).map(|(name, _)| name)
    }

    pub(super) fn is_named(&self, of: &[usize], name: &str) -> bool {
        self.names(of).any(|own| own == name)
    }

    /// The members that a projection steps into as lists. Those of a view's record are not among
    /// them, because a view leaves a missing list out.
    pub(super) fn projected_lists(&self, of: &[usize]) -> Vec<&str> {
        let holders = of.iter().filter(|&&at| !self.positions[at].is_view_root);
        let edges = holders.flat_map(|at| self.edges(std::slice::from_ref(at)));
        let is_list = |at| self.any(&self.with_views([at].into_iter()), |it| it.is_projected_list);
        let mut names = Vec::new();
        for (name, next) in edges {
            if is_list(next) && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// Whether a path goes on from the value.
    pub(super) fn is_entered(&self, of: &[usize]) -> bool {
        self.any(of, |it| it.any.is_some() || !it.members.is_empty())
    }

    pub(super) fn any(&self, of: &[usize], holds: impl Fn(&ExpectedValue) -> bool) -> bool {
        of.iter().any(|&at| holds(&self.positions[at]))
    }

    fn edges<'a>(&'a self, of: &[usize]) -> impl Iterator<Item = (&'a str, usize)> {
        let steps = of.iter().flat_map(|&at| &self.positions[at].members);
        steps.flat_map(|(names, next)| names.iter().map(|name| (name.as_str(), *next)))
    }

    fn with_views(&self, reached: impl Iterator<Item = usize>) -> Positions {
        let (mut all, mut pending) = (Positions::new(), Vec::from_iter(reached));
        while let Some(at) = pending.pop() {
            if !all.contains(&at) {
                all.push(at);
                pending.extend(&self.positions[at].views);
            }
        }
        all
    }
}
