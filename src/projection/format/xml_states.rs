//! Remembers what the paths expect of each kind of element, so that it is worked out once for a
//! response and not again for each record.

use foldhash::HashMap;

use super::expected::{Expected, Positions};

pub(super) const TEXT: &str = "#text";

/// An index into [`States`].
pub(super) type StateId = usize;

/// The values that the same positions stand for.
pub(super) struct State<'a> {
    pub(super) at: Positions,
    pub(super) is_list: bool,
    pub(super) needs_one: bool,
    pub(super) is_entered: bool,
    /// A path names an attribute or the text, so the element is an object even if it has no attribute.
    pub(super) has_parts: bool,
    pub(super) projected_lists: Vec<&'a str>,
    /// The states of the members that paths name, as far as they have been met.
    named: HashMap<&'a str, Option<StateId>>,
    /// The state of any other member, and of an item.
    others: Option<StateId>,
}

pub(super) struct States<'a> {
    expected: &'a Expected,
    all: Vec<State<'a>>,
    ids: HashMap<Positions, StateId>,
}

impl<'a> States<'a> {
    pub(super) fn new(expected: &'a Expected) -> Self {
        Self { expected, all: Vec::new(), ids: HashMap::default() }
    }

    pub(super) fn get(&self, id: StateId) -> &State<'a> {
        &self.all[id]
    }

    pub(super) fn top(&mut self) -> StateId {
        self.id(self.expected.top())
    }

    pub(super) fn member(&mut self, of: StateId, name: &str) -> StateId {
        match self.all[of].named.get_key_value(name) {
            Some((_, Some(known))) => *known,
            Some((&name, None)) => {
                let id = self.id(self.expected.member(&self.all[of].at, name));
                self.all[of].named.insert(name, Some(id));
                id
            }
            None => self.items(of),
        }
    }

    pub(super) fn items(&mut self, of: StateId) -> StateId {
        self.all[of].others.unwrap_or_else(|| {
            let id = self.id(self.expected.items(&self.all[of].at));
            *self.all[of].others.insert(id)
        })
    }

    fn id(&mut self, at: Positions) -> StateId {
        let (expected, all) = (self.expected, &mut self.all);
        *self.ids.entry(at).or_insert_with_key(|at| {
            all.push(State {
                at: at.clone(),
                is_list: expected.any(at, |it| it.is_list),
                needs_one: expected.any(at, |it| it.needs_one),
                is_entered: expected.is_entered(at),
                has_parts: expected.names(at).any(|name| name == TEXT || name.starts_with('@')),
                projected_lists: expected.projected_lists(at),
                named: expected.names(at).map(|name| (name, None)).collect(),
                others: None,
            });
            all.len() - 1
        })
    }
}
