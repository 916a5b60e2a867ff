//! One position in a plan's tree: the steps that lead on from it, and what applies to a value there.

use std::collections::{BTreeMap, HashMap};

use super::error::{FieldIndex, Kind, ProjectError, RequiredIndex, ViewIndex};
use super::fields::Field;
use super::path::{Member, Selector, Step};
use super::presence::Required;
use super::rules::Mask;
use super::shaping::Shaping;
use super::string::equal;
use crate::json::written_key;

/// This many children of a node are found by a scan while a plan is built, and the rest by a hash.
const SCANNED_CHILDREN: usize = 16;

/// The position of each further child among its parent's, by the steps that lead to it.
#[derive(Default)]
pub(super) struct ChildPositions<'a>(HashMap<&'a [Step], usize>);

/// Which parts of a value pass without being named by a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coverage {
    #[default]
    None,
    /// The value is a selected list of scalars and empty values, or an item of one.
    FlatList,
    Subtree,
}

/// The combined options of the paths that end at a value or above it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ValueOptions {
    pub(super) mask: Option<Mask>,
    pub(super) as_string: bool,
    pub(super) coverage: Coverage,
    /// The value is under a mask without `anyKey`, so no key may pass unnamed.
    pub(super) hides_keys: bool,
}

impl ValueOptions {
    #[inline(always)]
    pub(super) fn is_default(self) -> bool {
        !self.changes_values() && self.coverage == Coverage::None
    }

    #[inline(always)]
    pub(super) fn changes_values(self) -> bool {
        self.mask.is_some() || self.as_string
    }

    #[inline]
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            mask: Mask::stricter(self.mask, other.mask),
            as_string: self.as_string || other.as_string,
            coverage: self.coverage.max(other.coverage),
            hides_keys: self.hides_keys || other.hides_keys,
        }
    }
}

/// A field as it applies to the callers that a plan is for.
pub(super) struct Insertion<'a> {
    pub(super) index: FieldIndex,
    pub(super) field: &'a Field,
    pub(super) steps: &'a [Step],
    pub(super) mask: Option<Mask>,
    pub(super) is_hidden: bool,
    pub(super) view: Option<ViewIndex>,
    /// The call fails if the path's main list is missing. That is never so inside a view.
    pub(super) needs_main_list: bool,
    pub(super) is_lookup: bool,
}

/// The position in a response that some paths reach by the same steps. Each `FieldIndex` here is the
/// first such field, for an error message to quote.
#[derive(Debug, Default)]
pub(super) struct Node {
    /// Its number among the plan's nodes.
    pub(super) id: usize,
    /// The step that leads here from the parent.
    pub(super) selectors: Vec<Selector>,
    /// A field whose path ends here or passes through.
    pub(super) field: FieldIndex,
    /// A field that is masked or hidden, and whose path ends here or passes through.
    pub(super) masking: Option<FieldIndex>,
    /// A field whose path ends here.
    pub(super) selected: Option<FieldIndex>,
    /// A masked field that ends here and does not have `anyKey`.
    pub(super) hiding_keys: Option<FieldIndex>,
    /// The members that the filters of the step to this node read in an item.
    pub(super) filtered_members: Vec<RequiredIndex>,
    /// The members that masked paths step to from here.
    pub(super) masked_members: Vec<RequiredIndex>,
    /// A field that the caller may see ends here or passes through.
    pub(super) shows: bool,
    /// A field whose `requires` the caller does not meet ends here.
    pub(super) hides: bool,
    /// The values here are records of this view.
    pub(super) view: Option<ViewIndex>,
    /// The call fails with `not_found` if the record here is hidden or null.
    pub(super) is_lookup: bool,
    /// A field with a view ends here, even one that is hidden from the caller.
    pub(super) is_record: bool,
    /// The items here are [wrappers](super::wrapper).
    pub(super) is_wrapper: bool,
    /// The record here takes its wrapper with it if it is hidden.
    pub(super) is_wrapped: bool,
    /// Every path ends here, and none is hidden or has a view.
    pub(super) is_leaf: bool,
    /// Paths go on from here by names alone, and no rule applies to the object itself.
    pub(super) is_plain_object: bool,
    pub(super) options: ValueOptions,
    pub(super) shaping: Option<Box<Shaping>>,
    /// The step that leads here is one name, and the result has this one in its place.
    pub(super) new_name: Option<Box<NewName>>,
    /// Some child has a `new_name`.
    renames: bool,
    pub(super) children: Vec<Node>,
    /// The indexes of the children whose step has a wildcard, an index, a slice or a filter.
    pub(super) non_name_children: Vec<usize>,
    /// A path that goes on with `*` or a filter, and does not say `anyKey`.
    pub(super) needs_list: Option<FieldIndex>,
    /// Some path's main list is here.
    pub(super) is_main_list: bool,
    /// A path whose main list is here, and which is not optional.
    pub(super) needs_items: Option<FieldIndex>,
    /// The members that lead to a lookup's record, or to the main list of a path that is not optional.
    pub(super) required: Vec<(String, FieldIndex)>,
    /// Whether the parent's `required`, and its `masked_members`, have the step that leads here.
    is_required: bool,
    is_masked_member: bool,
    /// For each `Kind` of value, whether every step from here can be taken from it.
    suits: [bool; 3],
    /// The other children by name, sorted by [`bucket`].
    names: Vec<Named>,
    /// Where each bucket starts in `names`.
    buckets: Option<Box<[u32; 65]>>,
}

#[derive(Debug)]
pub(super) struct Named {
    name: Box<[u8]>,
    pub(super) children: Vec<usize>,
    /// The options for this member, if every path that reaches it ends there and none shapes it.
    pub(super) leaf: Option<ValueOptions>,
    /// Takes the place of `leaf` for a member that is renamed or shaped.
    pub(super) shaped_leaf: Option<Box<ShapedLeaf>>,
}

#[derive(Debug)]
pub(super) struct ShapedLeaf {
    pub(super) options: ValueOptions,
    pub(super) shaping: Shaping,
    pub(super) new_name: Option<NewName>,
}

#[derive(Clone, Debug)]
pub(super) struct NewName {
    pub(super) name: String,
    field: FieldIndex,
    /// The name as a JSON key, with its colon.
    pub(super) written: Vec<u8>,
    pub(super) bucket: usize,
}

impl NewName {
    fn new(name: &str, field: FieldIndex) -> Self {
        Self {
            name: name.into(),
            field,
            written: written_key(name),
            bucket: bucket(name.as_bytes()),
        }
    }
}

/// A cheap hash of a key into 64 buckets, from its length and its first and last bytes.
#[inline(always)]
pub(super) fn bucket(key: &[u8]) -> usize {
    let byte = |byte: Option<&u8>| byte.map_or(0, |&byte| usize::from(byte));
    (key.len() * 9 + byte(key.first()) * 5 + byte(key.last())) % 64
}

impl Node {
    /// A root is always shown, even if every field under it is hidden.
    pub(super) fn root() -> Self {
        Self { shows: true, ..Self::default() }
    }

    pub(super) fn insert<'a>(
        &mut self,
        insertion: &Insertion<'a>,
        positions: &mut ChildPositions<'a>,
        required: &mut Vec<Required>,
    ) {
        let Insertion { index, field, steps, mask, is_hidden, view, needs_main_list, is_lookup } =
            *insertion;
        let conceals = mask.is_some() || is_hidden;
        let note = |slot: &mut Option<FieldIndex>, applies: bool| {
            *slot = slot.or(applies.then_some(index))
        };
        let mut require = |known: &mut Vec<RequiredIndex>, by_filter, member: Member| {
            known.push(required.len() as RequiredIndex);
            required.push(Required { field: index, by_filter, member });
        };
        let main_list = steps.iter().position(|step| !step.is_names_only());
        let rename = field.renaming(steps);
        let mut node = self;
        for (position, step) in steps.iter().enumerate() {
            let child = node.child(&steps[..=position], index, positions);
            let leads_to_list = needs_main_list && main_list.is_some_and(|list| position < list);
            if is_lookup || (leads_to_list && !node.children[child].is_required) {
                node.children[child].is_required = true;
                node.required.extend(step.names().map(|name| (name.to_owned(), index)));
            }
            node.is_main_list |= main_list == Some(position);
            note(&mut node.needs_items, main_list == Some(position) && needs_main_list);
            note(
                &mut node.needs_list,
                !field.any_key && step.selectors.iter().any(Selector::takes_any_key),
            );
            if conceals && !field.optional && !node.children[child].is_masked_member {
                node.children[child].is_masked_member = true;
                for selector in step.selectors.iter().filter(|it| **it != Selector::Wildcard) {
                    let selector = selector.clone();
                    let member = Member { from_root: false, parent: Vec::new(), selector };
                    require(&mut node.masked_members, false, member);
                }
            }
            if let Some(rename) = rename.filter(|it| it.parent.len() == position) {
                node.renames = true;
                node.children[child].new_name = Some(NewName::new(rename.to, index).into());
            }
            node = &mut node.children[child];
            note(&mut node.masking, conceals);
            node.shows |= !is_hidden;
            if !field.optional && node.filtered_members.is_empty() {
                for member in step.filtered_members() {
                    require(&mut node.filtered_members, true, member);
                }
            }
        }
        node.is_record |= view.is_some();
        if is_hidden {
            node.hides = true;
            return;
        }
        (node.view, node.is_lookup) = (node.view.or(view), node.is_lookup || is_lookup);
        note(&mut node.selected, view.is_none());
        let coverage = if field.subtree { Coverage::Subtree } else { Coverage::None };
        let hides_keys = mask.is_some() && !field.any_key;
        note(&mut node.hiding_keys, hides_keys);
        if !field.shaping.is_empty() {
            let known = node.shaping.get_or_insert_default();
            **known = known.within(&field.shaping);
        }
        let as_string = field.as_string;
        node.options = node.options.and(ValueOptions { mask, as_string, coverage, hides_keys });
    }

    /// Returns the position of the child that the last of these steps leads to, and adds it if it is new.
    fn child<'a>(
        &mut self,
        steps: &'a [Step],
        field: FieldIndex,
        positions: &mut ChildPositions<'a>,
    ) -> usize {
        let (step, count) = (&steps[steps.len() - 1], self.children.len());
        let mut scanned = self.children.iter().take(SCANNED_CHILDREN);
        let position = match scanned.position(|child| child.selectors == step.selectors) {
            Some(position) => position,
            None if count < SCANNED_CHILDREN => count,
            None => *positions.0.entry(steps).or_insert(count),
        };
        if position == count {
            self.non_name_children.extend((!step.is_names_only()).then_some(count));
            self.children.reserve_exact(usize::from(count == 0));
            self.children.push(Self {
                selectors: step.selectors.clone(),
                field,
                ..Self::default()
            });
        }
        position
    }

    pub(super) fn index(&mut self, next_id: &mut usize) {
        (self.id, *next_id) = (*next_id, *next_id + 1);
        self.suits = [Kind::Object, Kind::List, Kind::Scalar]
            .map(|kind| self.children.iter().all(|child| child.enters(kind)));
        self.is_leaf = self.children.is_empty() && !self.hides && self.view.is_none();
        self.is_plain_object = self.has_only_names()
            && self.shows
            && !self.hides
            && self.required.is_empty()
            && !self.is_wrapper;
        self.mark_wrappers();
        self.children.iter_mut().for_each(|child| child.index(next_id));
        let mut by_name = BTreeMap::<_, Vec<usize>>::new();
        for (index, child) in self
            .children
            .iter()
            .enumerate()
            .filter(|(index, _)| self.non_name_children.binary_search(index).is_err())
        {
            for selector in &child.selectors {
                if let Selector::Name(name) = selector {
                    by_name.entry((bucket(name.as_bytes()), name)).or_default().push(index);
                }
            }
        }
        for ((_, name), mut children) in by_name {
            children.dedup();
            let nodes = || children.iter().map(|&index| &self.children[index]);
            let mut leaf = nodes().try_fold(ValueOptions::default(), |options, child| {
                child.is_leaf.then_some(options.and(child.options))
            });
            let new_name = nodes().find_map(|child| child.new_name.as_deref().cloned());
            let shapings = nodes().filter_map(|child| child.shaping.as_deref());
            let shaping = shapings.fold(Shaping::default(), |all, next| all.within(next));
            let shaped_leaf = (leaf.take_if(|_| new_name.is_some() || !shaping.is_empty()))
                .map(|options| Box::new(ShapedLeaf { options, shaping, new_name }));
            self.names.push(Named { name: name.as_bytes().into(), children, leaf, shaped_leaf });
        }
        let start =
            |wanted| self.names.partition_point(|named| bucket(&named.name) < wanted) as u32;
        self.buckets = (!self.names.is_empty()).then(|| Box::new(std::array::from_fn(start)));
    }

    /// Whether the step that leads here can be taken from a value of this kind.
    pub(super) fn enters(&self, kind: Kind) -> bool {
        self.selectors.iter().any(|selector| enters(selector, kind))
    }

    /// Whether paths go on from here, all by names, and none ends here.
    #[inline(always)]
    fn has_only_names(&self) -> bool {
        self.non_name_children.is_empty() && self.selected.is_none() && self.view.is_none()
    }

    /// The view that owns the values here, if no other rule applies to them.
    #[inline(always)]
    pub(super) fn plain_view(&self) -> Option<ViewIndex> {
        self.view.filter(|_| {
            self.shows && !self.hides && self.options.is_default() && self.shaping.is_none()
        })
    }

    /// The node of all items, if `[*]` is the only step from here.
    pub(super) fn every_item(&self) -> Option<&Self> {
        match &self.children[..] {
            [only] if only.selectors == [Selector::Wildcard] => Some(only),
            _ => None,
        }
    }

    /// The field that gives this name to one of the members here.
    #[inline]
    pub(super) fn renaming_to(&self, name: &[u8]) -> Option<FieldIndex> {
        let children = if self.renames { &self.children[..] } else { &[] };
        let mut new_names = children.iter().filter_map(|child| child.new_name.as_deref());
        new_names.find(|new| new.name.as_bytes() == name).map(|new| new.field)
    }

    /// Whether a path goes on to members that it does not name.
    pub(super) fn takes_any_key(&self) -> bool {
        self.children.iter().flat_map(|child| &child.selectors).any(Selector::takes_any_key)
    }

    #[inline(always)]
    pub(super) fn suits(&self, kind: Kind) -> bool {
        self.suits[kind as usize]
    }

    /// Each name that a step of names only has, with the child that it leads to.
    pub(super) fn children_by_name(&self) -> impl Iterator<Item = (&[u8], &Self)> {
        self.names.iter().flat_map(|named| {
            named.children.iter().map(|&child| (&*named.name, &self.children[child]))
        })
    }

    /// Finds the children whose step is made of names only and includes this one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn named(&self, key: &[u8], bucket: usize) -> Option<&Named> {
        let starts = self.buckets.as_deref()?;
        let mut candidates = &self.names[starts[bucket] as usize..starts[bucket + 1] as usize];
        // Written as a loop because `Iterator::find` is not inlined here, and this is the innermost
        // loop.
        while let [named, rest @ ..] = candidates {
            if equal(&named.name, key) {
                return Some(named);
            }
            candidates = rest;
        }
        None
    }
}

/// Whether a selector can be applied to a value of this kind.
pub(super) fn enters(selector: &Selector, kind: Kind) -> bool {
    match (selector, kind) {
        (_, Kind::Scalar) => false,
        (Selector::Name(_), _) => kind == Kind::Object,
        _ => kind == Kind::List || selector.takes_any_key(),
    }
}

/// Checks that a non-empty value may pass, where a path ends at it or some step does not suit its kind.
pub(super) fn check_kind(
    reached: &[&Node],
    kind: Kind,
    coverage: Coverage,
    selected: Option<FieldIndex>,
) -> Result<(), ProjectError> {
    let steps = |fit: bool| {
        reached
            .iter()
            .flat_map(|node| &node.children)
            .filter(move |child| child.enters(kind) == fit)
    };
    let masks = |fit: bool| steps(fit).find_map(|child| child.masking);
    let error = match (coverage, selected) {
        (Coverage::FlatList, _) => None,
        (_, Some(_)) if kind == Kind::Scalar => None,
        // A subtree may have any shape. But if a masked path cannot follow that shape, its value would
        // pass in clear.
        (Coverage::Subtree, _) => masks(false)
            .filter(|_| masks(true).is_none())
            .map(|field| ProjectError::WrongKind(field, kind)),
        (Coverage::None, Some(field)) => {
            steps(true).next().is_none().then_some(ProjectError::Unreviewed(field, kind, 0))
        }
        (Coverage::None, None) => {
            steps(false).next().map(|child| ProjectError::WrongKind(child.field, kind))
        }
    };
    error.map_or(Ok(()), Err)
}
