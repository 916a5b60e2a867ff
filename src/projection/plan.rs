//! A projection's paths merged into one tree, so that one pass over a result serves them all.

use super::fault::{FieldIndex, Kind};
use super::path::{Selector, Step};
use super::rules::{Field, Mask};

/// How much of a value passes without a path of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cover {
    #[default]
    None,
    /// It is, or is in, a selected list of scalars and empty values.
    FlatList,
    Subtree,
}

/// What the paths that end at a value, or above it, ask for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Treatment {
    pub(super) mask: Option<Mask>,
    pub(super) as_string: bool,
    pub(super) cover: Cover,
}

impl Treatment {
    #[inline]
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            mask: Mask::stricter(self.mask, other.mask),
            as_string: self.as_string || other.as_string,
            cover: self.cover.max(other.cover),
        }
    }
}

/// The place that some paths reach by the same steps. Each `FieldIndex` in it is the first field of
/// its kind, for a message to quote.
#[derive(Debug, Default)]
pub(super) struct Node {
    /// The step that leads here from the parent.
    pub(super) selectors: Vec<Selector>,
    /// A path that passes or ends here.
    pub(super) field: FieldIndex,
    /// One that has a mask.
    pub(super) masking: Option<FieldIndex>,
    /// One that ends here.
    pub(super) selected: Option<FieldIndex>,
    pub(super) treatment: Treatment,
    pub(super) children: Vec<Node>,
    /// The children that are reached by more than names.
    pub(super) picked: Vec<usize>,
    /// A path that goes on with `*` or a filter, and does not say `anyKey`.
    pub(super) needs_list: Option<FieldIndex>,
    /// Some path's main list is here.
    pub(super) is_main_list: bool,
    /// A path whose main list is here, and which is not optional.
    pub(super) needs_items: Option<FieldIndex>,
    /// The members that lead to the main list of a path that is not optional.
    pub(super) required: Vec<(String, FieldIndex)>,
    /// By `Kind`: whether every step from here suits it.
    suits: [bool; 3],
    /// The other children by name, sorted by [`bucket`].
    names: Vec<(Box<[u8]>, usize)>,
    /// Where each bucket starts in `names`.
    buckets: Vec<u32>,
}

/// One of 64 classes of keys, from the bytes that cost nothing to read.
#[inline(always)]
pub(super) fn bucket(key: &[u8]) -> usize {
    let byte = |byte: Option<&u8>| byte.map_or(0, |&byte| usize::from(byte));
    (key.len() * 9 + byte(key.first()) * 5 + byte(key.last())) % 64
}

impl Node {
    pub(super) fn root<'a>(fields: impl Iterator<Item = (&'a Field, &'a [Step])>) -> Self {
        let mut root = Self::default();
        for (index, (field, steps)) in (0..).zip(fields) {
            root.insert(index, field, steps);
        }
        root.index();
        root
    }

    fn insert(&mut self, index: FieldIndex, field: &Field, steps: &[Step]) {
        let note = |slot: &mut Option<FieldIndex>, applies: bool| {
            *slot = slot.or(applies.then_some(index))
        };
        let main_list = steps.iter().position(|step| !step.is_names_only());
        let mut node = self;
        for (position, step) in steps.iter().enumerate() {
            if !field.optional && main_list.is_some_and(|main_list| position < main_list) {
                let new = |name: &&str| node.required.iter().all(|(known, _)| known != name);
                let names: Vec<_> =
                    step.names().filter(new).map(|name| (name.to_owned(), index)).collect();
                node.required.extend(names);
            }
            node.is_main_list |= main_list == Some(position);
            note(&mut node.needs_items, main_list == Some(position) && !field.optional);
            note(&mut node.needs_list, !field.any_key && step.selectors.iter().any(takes_any_key));
            let known = node.children.iter().position(|child| child.selectors == step.selectors);
            let child = known.unwrap_or_else(|| {
                node.picked.extend((!step.is_names_only()).then_some(node.children.len()));
                node.children.reserve_exact(usize::from(node.children.is_empty()));
                node.children.push(Self {
                    selectors: step.selectors.clone(),
                    field: index,
                    ..Self::default()
                });
                node.children.len() - 1
            });
            node = &mut node.children[child];
            note(&mut node.masking, field.mask.is_some());
        }
        note(&mut node.selected, true);
        let cover = if field.subtree { Cover::Subtree } else { Cover::None };
        node.treatment =
            node.treatment.and(Treatment { mask: field.mask, as_string: field.as_string, cover });
    }

    fn index(&mut self) {
        self.suits = [Kind::Object, Kind::List, Kind::Scalar]
            .map(|kind| self.children.iter().all(|child| child.enters(kind)));
        for (index, child) in self.children.iter_mut().enumerate() {
            child.index();
            for selector in &child.selectors {
                if let Selector::Name(name) = selector
                    && !self.picked.contains(&index)
                {
                    self.names.push((name.as_bytes().into(), index));
                }
            }
        }
        self.names.sort_by(|a, b| (bucket(&a.0), a).cmp(&(bucket(&b.0), b)));
        self.names.dedup();
        if !self.names.is_empty() {
            let start =
                |wanted| self.names.partition_point(|(name, _)| bucket(name) < wanted) as u32;
            self.buckets = (0..=64).map(start).collect();
        }
    }

    /// Whether the step that leads here can be taken from a value of this kind.
    pub(super) fn enters(&self, kind: Kind) -> bool {
        self.selectors.iter().any(|selector| match (selector, kind) {
            (_, Kind::Scalar) => false,
            (Selector::Name(_), _) => kind == Kind::Object,
            _ => kind == Kind::List || takes_any_key(selector),
        })
    }

    #[inline(always)]
    pub(super) fn suits(&self, kind: Kind) -> bool {
        self.suits[kind as usize]
    }

    /// Adds the children, other than the `picked` ones, that name a member.
    #[inline(always)]
    pub(super) fn follow<'a>(&'a self, key: &[u8], bucket: usize, reached: &mut Vec<&'a Self>) {
        if let Some(&[start, end]) = self.buckets.get(bucket..bucket + 2)
            && start != end
        {
            for (name, child) in &self.names[start as usize..end as usize] {
                if **name == *key {
                    reached.push(&self.children[*child]);
                }
            }
        }
    }
}

fn takes_any_key(selector: &Selector) -> bool {
    matches!(selector, Selector::Wildcard | Selector::Filter(_))
}
