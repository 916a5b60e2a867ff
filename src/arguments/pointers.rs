//! Follows `#/a/b` in a document that nobody has checked, such as an upstream's own schema.

use std::cell::RefCell;
use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use super::dialect::steps;
use crate::json::Json;

pub(crate) struct Pointers<'a> {
    root: &'a Json,
    /// The members of each object that a pointer has passed through: there may be thousands.
    indexes: RefCell<HashMap<*const Json, HashMap<&'a str, &'a Json>>>,
}

impl<'a> Pointers<'a> {
    pub(crate) fn new(root: &'a Json) -> Self {
        Self { root, indexes: RefCell::default() }
    }

    /// `fragment` is what follows the `#`.
    pub(crate) fn resolve(&self, fragment: &str) -> Option<&'a Json> {
        let pointer = percent_decode_str(fragment).decode_utf8_lossy();
        let start = (pointer.is_empty() || pointer.starts_with('/')).then_some(self.root)?;
        steps(&pointer).try_fold(start, |at, name| self.step(at, &name))
    }

    fn step(&self, at: &'a Json, name: &str) -> Option<&'a Json> {
        if let Json::List(items) = at {
            return items.get(name.parse::<usize>().ok()?);
        }
        let mut indexes = self.indexes.borrow_mut();
        let index = || at.members().iter().map(|(name, value)| (name.as_str(), value)).collect();
        indexes.entry(at).or_insert_with(index).get(name).copied()
    }
}
