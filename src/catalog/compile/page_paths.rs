//! Checks a Tool's `page` against its projection: which list is paged, and that a cursor or a total
//! shows nothing that the projection hides.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Compiler;
use super::lint_paths::hides_items;
use crate::arguments::Parameters;
use crate::catalog::{Code, Policy, Target};
use crate::manifest::Span;
use crate::projection::walker::{FieldList, expand, path_text, visit_once};
use crate::projection::{
    MainList, Next, Projector, Query, ResultPolicy, Selector, Step, ViewRef, may_meet,
};

/// How many views the way to a main list may lead through. Views recur, so the search must end.
const MAX_VIEWS: usize = 4;

/// The parts of a tool that its `page` is checked against. Each is `None` if it has an error.
#[derive(Clone, Copy)]
pub(super) struct PagedTool<'t> {
    pub(super) target: Option<&'t Target>,
    pub(super) parameters: Option<&'t Parameters>,
    pub(super) projector: Option<&'t Projector>,
    pub(super) policies: &'t [Arc<Policy>],
}

/// The members that lead to a value: by the upstream's names, and by those of the result.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct MemberPath<'a> {
    upstream: Vec<&'a str>,
    finished: Vec<&'a str>,
}

impl<'a> MemberPath<'a> {
    fn extended(&self, list: FieldList<'a>, steps: &[&'a Selector]) -> Self {
        let mut members = self.clone();
        for (depth, step) in steps.iter().enumerate() {
            if let Selector::Name(name) = step {
                members.upstream.push(name);
                members.finished.extend(list.finished_names(&steps[..depth], name).first());
            }
        }
        members
    }

    fn selectors(&self) -> impl Iterator<Item = Selector> {
        self.upstream.iter().map(|&name| Selector::Name(name.into()))
    }
}

/// Returns the lists that paths step into first. A list in a view counts only if no path above the view
/// has one, and the list of an `optional` path only if there is no other.
fn main_lists(projector: &Projector) -> BTreeSet<MemberPath<'_>> {
    let mut level = vec![(FieldList::of_tool(projector), MemberPath::default(), false)];
    let (mut required, mut optional) = (BTreeSet::new(), BTreeSet::new());
    for _ in 0..=MAX_VIEWS {
        for (list, above, is_optional) in std::mem::take(&mut level) {
            for (field, steps) in list.fields() {
                let names = steps.iter().take_while(|step| step.is_names_only()).count();
                let is_optional = is_optional || field.optional;
                for way in expand(&[], &steps[..names]).unwrap_or_default() {
                    if names < steps.len() {
                        let found = if is_optional { &mut optional } else { &mut required };
                        found.insert(above.extended(list, &way));
                    } else if let Some(view) = list.under(field) {
                        level.push((view, above.extended(list, &way), is_optional));
                    }
                }
            }
        }
        if !required.is_empty() {
            return required;
        }
    }
    optional
}

/// Names what may hide a value at or under `steps`, which start at the top of the response.
fn hidden_by(projector: &Projector, steps: &[Step]) -> Option<String> {
    let root = projector.rules().root_steps();
    if !root.iter().zip(steps).all(may_meet) {
        return None;
    }
    let mut found = None;
    let start = (FieldList::of_tool(projector), steps.get(root.len()..).unwrap_or_default());
    let key = |(list, rest): &(FieldList, &[Step])| (list.id(), rest.len());
    visit_once(start, key, |(list, steps)| {
        if let Some(view) = list.view.filter(|view| !view.rows.is_empty()) {
            found.get_or_insert_with(|| format!("the row rules of {view}"));
        }
        let mut deeper = Vec::new();
        for (field, own) in list.fields().filter(|(_, own)| own.iter().zip(steps).all(may_meet)) {
            if field.mask.is_some() || !field.requires.is_empty() {
                let guard = if field.mask.is_some() { "mask" } else { "`requires`" };
                found.get_or_insert_with(|| format!("the {guard} on `{}`", field.path));
            }
            let rest = steps.get(own.len()..).unwrap_or_default();
            deeper.extend(list.under(field).map(|view| (view, rest)));
        }
        deeper
    });
    found
}

/// Whether a token may tell of something that the tool hides. An offset counts hidden rows, and an
/// upstream's own token often holds the id and the sort key of its last row.
pub(super) fn may_tell_of_hidden(next: &Next, tool: PagedTool<'_>) -> bool {
    let Some(projector) = tool.projector else { return false };
    let fields = || FieldList::all(projector).flat_map(FieldList::fields);
    let mut selectors = fields().flat_map(|(_, steps)| steps).flat_map(|step| &step.selectors);
    let hides_rows = projector.has_row_rules()
        || selectors.any(|it| !matches!(it, Selector::Name(_) | Selector::Wildcard));
    let hides_fields = fields().any(|(it, _)| it.mask.is_some() || !it.requires.is_empty())
        || tool.policies.iter().any(|policy| policy.result.hides_values());
    match next {
        Next::Number => false,
        Next::Offset => hides_rows,
        Next::Link(_) | Next::At { .. } => hides_rows || hides_fields,
    }
}

/// Adds the path that `steps` make after `prefix`, and each path that their filters read.
fn add_reads(prefix: &[Step], steps: &[Step], reads: &mut Vec<Vec<Step>>) {
    reads.push([prefix, steps].concat());
    for (depth, step) in steps.iter().enumerate() {
        let item = [prefix, &steps[..=depth]].concat();
        for (from_root, read) in step.filters().flat_map(|filter| filter.reads()) {
            add_reads(if from_root { &[] } else { &item }, read, reads);
        }
    }
}

impl Compiler<'_> {
    pub(super) fn main_list(&mut self, projector: &Projector, span: Span) -> Option<MainList> {
        let lists = Vec::from_iter(main_lists(projector));
        let (message, fix) = match &lists[..] {
            [list] => {
                let root = projector.rules().root_steps().iter().cloned();
                return Some(MainList {
                    in_response: root.chain(list.selectors().map(Step::from)).collect(),
                    in_result: list.finished.iter().map(|&name| name.into()).collect(),
                });
            }
            [] => (
                "`page` needs a list, and no path of the projection steps into one".into(),
                "step into it with `[*]`, as in `$.items[*].id` or `$.names[*]`",
            ),
            [first, second, ..] => {
                let [first, second] = [first, second].map(|list| {
                    path_text(&Vec::from_iter(Vec::from_iter(list.selectors()).iter()))
                });
                (
                    format!("`page` needs one main list, and there are `{first}` and `{second}`"),
                    "remove the paths into the other list, or give each of them `optional: true`",
                )
            }
        };
        self.fail(Code::InvalidValue, span, message, fix)
    }

    /// Every caller gets a cursor and a total, so no right may be needed for what a path reads.
    pub(super) fn expect_public(&mut self, path: &Query, span: Span, tool: PagedTool<'_>) {
        let mut reads = Vec::new();
        add_reads(&[], path.steps(), &mut reads);
        if reads.iter().flatten().any(|step| step.descendant) {
            let message = "a `..` segment could reach what the projection hides";
            return self.report.add(Code::InvalidPath, span, message, "spell out each step");
        }
        let names: BTreeSet<_> = reads.iter().flatten().flat_map(Step::names).collect();
        names.into_iter().for_each(|name| self.expect_returnable(name, span, tool));
        let Some(projector) = tool.projector else { return };
        if let Some(guard) = reads.iter().find_map(|steps| hidden_by(projector, steps)) {
            let message = format!(
                "`{}` may read what is hidden by {guard}, but `page` works alike for every caller",
                path.as_str()
            );
            let fix = "page by a value that is not hidden, such as the upstream's own cursor, `number` or `offset`";
            self.report.add(Code::PageReadsHidden, span, message, fix);
        }
    }

    pub(super) fn expect_returnable(&mut self, name: &str, span: Span, tool: PagedTool<'_>) {
        let mut policies = tool.policies.iter().map(|policy| &policy.result);
        // The prefix of an XML name does not count.
        let local = name.rsplit(':').next().unwrap_or(name);
        let names = |policy: &&Arc<ResultPolicy>| {
            [name, local].iter().any(|it| policy.never_return.matches(it))
        };
        if let Some(policy) = policies.find(names) {
            let message =
                format!("`page` reads `{name}`, which the policy `{}` never returns", policy.name);
            let fix = "page by another value: a cursor and a total are a part of the result";
            self.report.add(Code::NeverReturn, span, message, fix);
        }
    }

    pub(super) fn lint_total(&mut self, span: Span, tool: PagedTool<'_>) {
        let Some(projector) = tool.projector else { return };
        let find = |name: &str| projector.view(&ViewRef::Named(name.into())).map(Arc::as_ref);
        let paths = FieldList::of_tool(projector).paths();
        if let Some(list) = paths.iter().find(|it| hides_items(it, &find)) {
            let message = format!(
                "`page.total` may also count the records that the row rules at `{}` hide",
                list.field.path
            );
            let fix = "remove it; if the upstream filters by the same rule, say `accept: [hidden-rows-counted]`";
            self.report.add(Code::HiddenRowsCounted, span, message, fix);
        }
    }
}
