//! The single pass over a response, which copies the selected values and enforces the projection's
//! rules.

use std::collections::BTreeMap;
use std::ops::Range;

use super::altered::AlteredValues;
use super::error::{FieldIndex, Kind, ProjectError, ViewIndex};
use super::layout::Layout;
use super::node::{Coverage, Node, ValueOptions, check_kind};
use super::output::Output;
use super::path::{Evaluator, Filter, Selector};
use super::plan::Plan;
use super::policy::Policies;
use super::presence::Presence;
use super::raw::{MemberIndex, RawTree};
use super::rows::{BoundRows, HiddenBy};
use super::scan::{End, MAX_DEPTH, Scanner};
use super::shaping::{Shaping, ValueShaping};
use super::source::encoded_container;
use super::string::Quoted;

/// Where a value sits in its parent.
#[derive(Clone, Copy)]
pub(super) enum Position<'k> {
    Member(&'k [u8]),
    Item { index: i64, length: i64 },
}

/// What a pass did, for `explain`.
#[derive(Default)]
pub(super) struct PassLog {
    /// The offset of each leaf that passed, in order, and whether it was masked or scrubbed.
    pub(super) leaves: Vec<(usize, bool)>,
    /// The offset of the value that the projection started at, if there was one.
    pub(super) root: Option<usize>,
    /// The offset of each record that passed.
    pub(super) records: Vec<(ViewIndex, usize)>,
    /// How many records each rule hid.
    pub(super) hidden: BTreeMap<(ViewIndex, HiddenBy), usize>,
}

/// The rules that a pass applies for one caller.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub(super) plan: &'a Plan,
    pub(super) rows: &'a [BoundRows],
    pub(super) policies: Policies<'a>,
    /// The response was CSV, TSV or XML, in which every value is a string.
    pub(super) is_untyped: bool,
    pub(super) altered: Option<&'a AlteredValues>,
}

pub(super) struct Pass<'a> {
    pub(super) plan: &'a Plan,
    pub(super) rows: &'a [BoundRows],
    pub(super) policies: Policies<'a>,
    pub(super) scrubs: bool,
    pub(super) json: Scanner<'a>,
    pub(super) presence: Presence<'a>,
    pub(super) out: Output,
    pub(super) evaluator: Evaluator<'a, 'a, RawTree<'a>>,
    /// A stack of the plan nodes that match each open value, the outermost first. The nodes for the
    /// current value, nearly always one, are at the end.
    pub(super) reached: Vec<&'a Node>,
    /// A stack of the members of the open records that a row rule may read, with where their values are.
    pub(super) noted: Vec<(Quoted<'a>, Range<usize>)>,
    /// The keys that the objects at each node have had.
    pub(super) layouts: Vec<Option<Box<Layout<'a>>>>,
    /// How many keys all layouts have learned.
    pub(super) learned_keys: usize,
    /// The key of the nearest member that holds the current value.
    pub(super) member_name: Option<Quoted<'a>>,
    /// If set, the root's members are indexed here, so that result conditions need no second pass.
    pub(super) root_members: Option<MemberIndex<'a>>,
    /// A path selected a value or reached its main list.
    pub(super) has_matched: bool,
    /// A path met `null`, `""`, `[]` or `{}` before its end. Where `result.success` holds, that counts
    /// as an empty result and not as a mismatch.
    pub(super) met_empty: bool,
    /// If set, the pass is explaining: it continues after an error, and its output is not used.
    pub(super) trace: Option<PassLog>,
    /// How many values a row rule, `requires` or `neverReturn` has left out.
    pub(super) left_out: usize,
    pub(super) hidden_rows: usize,
    /// The record of a lookup is hidden, null or missing.
    pub(super) is_not_found: bool,
    /// The record of the innermost open wrapper is hidden.
    pub(super) has_hidden_wrapped: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn new(rules: Rules<'a>, json: Scanner<'a>, root: usize, limit: usize) -> Self {
        let Rules { plan, rows, policies, is_untyped, altered } = rules;
        Self {
            plan,
            rows,
            policies,
            scrubs: policies.scrubs(),
            json,
            presence: Presence::new(json, &plan.required, plan.conditions()),
            out: Output::new(json.text.len() - root, limit, altered.cloned()),
            evaluator: Evaluator::strict(RawTree::new(json), root).untyped_if(is_untyped),
            reached: Vec::with_capacity(8),
            noted: Vec::new(),
            layouts: Vec::new(),
            learned_keys: 0,
            member_name: None,
            root_members: None,
            has_matched: false,
            met_empty: false,
            trace: None,
            left_out: 0,
            hidden_rows: 0,
            is_not_found: false,
            has_hidden_wrapped: false,
        }
    }

    pub(super) fn run(&mut self, root: usize) -> End {
        let end = self.descend(root, &self.plan.start, 0)?;
        if self.out.text.is_empty() {
            self.out.text.extend_from_slice(b"null");
        }
        self.out.check_size()?;
        Ok(end)
    }

    /// Runs the pass, and then the checks that need the whole response.
    pub(super) fn run_checked(&mut self, root: usize) -> End {
        let projected = self.run(root);
        if let (Ok(_), Some((view, condition))) = (projected, self.missing_row_keys().next()) {
            return Err(ProjectError::MissingRowKey(view, condition));
        }
        // A response without its record may lack more, and must still fail as a hidden record does.
        if self.is_not_found {
            return Err(ProjectError::NotFound);
        }
        projected.and_then(|end| self.presence.check().map(|()| end))
    }

    /// Whether row rules hid something that has a member which they read. An error envelope or an
    /// empty value fails the rules too, but has no such member.
    pub(super) fn has_hidden_a_record(&self) -> bool {
        let mut slots = self.plan.views.iter().flat_map(|view| view.slots());
        self.hidden_rows > 0 && slots.any(|slot| self.presence.is_found(slot))
    }

    /// The conditions whose member no record had, each as its view and its position there.
    pub(super) fn missing_row_keys(&self) -> impl Iterator<Item = (ViewIndex, u32)> {
        self.plan.views.iter().flat_map(|view| {
            let missing =
                (0..).zip(view.slots()).filter(|(_, slot)| self.presence.is_missing(*slot));
            missing.map(|(condition, _)| (view.index, condition))
        })
    }

    /// Projects a value that `self.reached[first..]` lead to, and takes those off the stack. It
    /// writes nothing for a value that the caller may not see.
    #[inline(always)]
    pub(super) fn value(
        &mut self,
        at: usize,
        first: usize,
        mut options: ValueOptions,
        depth: usize,
    ) -> End {
        let (mut selected, mut continues) = (None, false);
        for node in &self.reached[first..] {
            options = options.and(node.options);
            selected = selected.or(node.selected);
            continues |= !node.is_leaf;
        }
        self.has_matched |= selected.is_some();
        let end = if continues || self.trace.is_some() || self.json.is_container(at) {
            let nodes = first..self.reached.len();
            let projected = if self.plan.has_guards {
                self.guarded(at, nodes, options, selected, depth)
            } else {
                self.project_checked(at, nodes, options, selected, depth)
            };
            match projected {
                Err(_) if self.trace.is_some() => self.json.skip(at, depth),
                end => end,
            }
        } else {
            self.scalar(at, options)
        };
        self.reached.truncate(first);
        end
    }

    #[inline(always)]
    fn scalar(&mut self, at: usize, options: ValueOptions) -> End {
        if !self.policies.all.is_empty() {
            self.scalar_under_policy(at, options)
        } else if self.plan.shapes_values {
            self.shaped_scalar(at, options)
        } else {
            self.out.scalar(self.json, at, options)
        }
    }

    /// Copies a scalar that no policy changes, in a projection that shapes some values.
    #[inline(never)]
    pub(super) fn shaped_scalar(&mut self, at: usize, options: ValueOptions) -> End {
        match self.shaping() {
            Some(shaping) => self.out.shaped(self.json, at, options, shaping),
            None => self.out.scalar(self.json, at, options),
        }
    }

    /// Whether nothing is explained, and no path that ends at the current value or above it has an
    /// option.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is_plain(&self, options: ValueOptions) -> bool {
        options.is_default() && self.trace.is_none() && self.shaping().is_none()
    }

    /// How the paths that end at the current value, or above it, shape it. This is not a part of
    /// `ValueOptions`, which every projection copies for every value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn shaping(&self) -> Option<ValueShaping<'a>> {
        if !self.plan.shapes_values {
            return None;
        }
        let nearest_first = self.reached.iter().rev().filter_map(|&node| node.shaping.as_deref());
        nearest_first.map(Shaping::borrowed).reduce(ValueShaping::within)
    }

    /// Projects a container, or a scalar that some path wants to step into, after checking that its
    /// kind fits.
    pub(super) fn project_checked(
        &mut self,
        at: usize,
        nodes: Range<usize>,
        mut options: ValueOptions,
        selected: Option<FieldIndex>,
        depth: usize,
    ) -> End {
        let (json, kind) = (self.json, self.json.kind(at));
        if kind != Kind::Scalar && depth >= MAX_DEPTH {
            return Err(ProjectError::TooDeep);
        }
        if json.is_empty(at) {
            self.note_leaf(at, options);
            return self.empty(at, nodes, kind);
        }
        if kind == Kind::List && selected.is_some() && is_flat(json, at) {
            options.coverage = options.coverage.max(Coverage::FlatList);
        }
        let reached = &self.reached[nodes.clone()];
        if selected.is_some() || !reached.iter().all(|node| node.suits(kind)) {
            let mut children = reached.iter().flat_map(|node| &node.children);
            let encoded = |field| {
                let depth = u8::try_from(depth).unwrap_or(u8::MAX);
                encoded_container(json, at).map(|_| ProjectError::Encoded(field, depth))
            };
            check_kind(reached, kind, options.coverage, selected).map_err(|error| match error {
                ProjectError::WrongKind(field, _) => encoded(field).unwrap_or(error),
                other => other.in_member(self.member_name.and_then(|key| key.decoded().ok())),
            })?;
            // A string that holds JSON would pass whole, with the member that a mask is meant for.
            if kind == Kind::Scalar
                && options.mask.is_none()
                && let Some(error) = children.find_map(|child| child.masking).and_then(encoded)
            {
                return Err(error);
            }
        }
        if self.plan.checks_masks {
            self.observe_masked(at, nodes.clone(), kind, options);
        }
        let is_whole = options.coverage != Coverage::None
            && self.is_plain(ValueOptions { coverage: Coverage::None, ..options })
            && self.policies.all.is_empty()
            && self.reached[nodes.clone()].iter().all(|node| node.children.is_empty());
        match kind {
            _ if is_whole => self.copy(None, at, depth, options.coverage),
            Kind::Object => self.object(at, nodes, options, depth),
            Kind::List => self.list(at, nodes, options, depth),
            Kind::Scalar => {
                self.note_leaf(at, options);
                self.scalar(at, options)
            }
        }
    }

    /// Checks that masked members exist. Where members pass unnamed, a masked one that was renamed
    /// would pass in clear.
    #[inline(never)]
    fn observe_masked(
        &mut self,
        at: usize,
        nodes: Range<usize>,
        kind: Kind,
        options: ValueOptions,
    ) {
        let reached = &self.reached[nodes];
        let passes_unnamed = options.coverage == Coverage::Subtree
            || (kind == Kind::Object && reached.iter().any(|node| node.takes_any_key()));
        for node in reached.iter().filter(|_| passes_unnamed) {
            self.presence.observe(&self.evaluator, &node.masked_members, at, true);
        }
        // Discard any type error here. The pass will test the same items, and can then name the path at
        // fault.
        self.evaluator.take_mistyped();
    }

    fn note_leaf(&mut self, at: usize, options: ValueOptions) {
        if let Some(trace) = &mut self.trace {
            trace.leaves.push((at, options.mask.is_some()));
        }
    }

    fn empty(&mut self, at: usize, nodes: Range<usize>, kind: Kind) -> End {
        for node in &self.reached[nodes] {
            self.met_empty |= !node.children.is_empty();
            self.is_not_found |= node.required.iter().any(|(_, it)| self.plan.lookups.contains(it));
            // `null` is not a list: an error envelope has one where its data would be.
            let fits = kind == Kind::List || (node.needs_list.is_none() && node.suits(kind));
            self.has_matched |= node.is_main_list && fits;
        }
        match kind {
            Kind::Object => self.out.text.extend_from_slice(b"{}"),
            Kind::List => self.out.text.extend_from_slice(b"[]"),
            Kind::Scalar => return self.out.scalar(self.json, at, ValueOptions::default()),
        }
        self.json.skip(at, 0)
    }

    /// Pushes the plan nodes that match a value by a wildcard, an index, a slice or a filter. Returns
    /// the value's end if a filter had to read it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push_matching_nodes(
        &mut self,
        nodes: Range<usize>,
        place: Position<'_>,
        at: usize,
        depth: usize,
    ) -> Result<Option<usize>, ProjectError> {
        let mut end = None;
        for index in nodes {
            let node = self.reached[index];
            for child in node.non_name_children.iter().map(|&child| &node.children[child]) {
                for selector in &child.selectors {
                    let takes = match (selector, place) {
                        (Selector::Wildcard, _) => true,
                        (Selector::Filter(filter), _) => {
                            if end.is_none() {
                                end = Some(self.evaluator.tree.prepare(at, depth)?);
                            }
                            self.filter(child, filter, at)?
                        }
                        (Selector::Name(name), Position::Member(key)) => name.as_bytes() == key,
                        (_, Position::Item { index, length }) => selector.takes(index, length),
                        (_, Position::Member(_)) => false,
                    };
                    if takes {
                        self.reached.push(child);
                        break;
                    }
                }
            }
        }
        Ok(end)
    }

    /// Whether an item passes a filter of the step that leads to `node`.
    fn filter(&mut self, node: &Node, filter: &'a Filter, at: usize) -> Result<bool, ProjectError> {
        let passes = self.evaluator.passes(filter, at);
        self.evaluator.tree.check()?;
        if self.evaluator.take_mistyped() {
            return Err(ProjectError::Mistyped(node.field));
        }
        // An item that a mask's filter leaves out may pass in clear by another path.
        let exposed = passes || node.masking.is_some();
        self.presence.observe(&self.evaluator, &node.filtered_members, at, exposed);
        Ok(passes)
    }
}

/// Whether a list holds only scalars and empty values.
fn is_flat(json: Scanner<'_>, at: usize) -> bool {
    let is_leaf = |item| !json.is_container(item) || json.is_empty(item);
    json.items(at, |item| match json.past_numbers(item) {
        item if is_leaf(item) => json.skip(item, 0),
        _ => Err(ProjectError::TooDeep),
    })
    .is_ok()
}
