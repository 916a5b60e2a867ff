//! One finding of a comparison.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use crate::authoring::text::excerpt;
use crate::catalog::Origin;
use crate::manifest::{Choice, Kind};

const MAX_QUOTED_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effect {
    /// More may be seen or done, or by more callers.
    Widening,
    /// What worked may stop working.
    Breaking,
    Other,
}

/// A change that both widens and breaks is listed once for each.
#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) effect: Effect,
    pub(crate) code: &'static str,
    pub(crate) kind: &'static str,
    /// Empty for the Identity.
    pub(crate) name: String,
    /// One line, in which all that comes from a manifest has been through [`quoted`].
    pub(crate) message: String,
    pub(crate) file: String,
    pub(crate) line: usize,
}

/// Text as a Markdown code span, which it cannot leave: so it is no link, mention or HTML.
pub(crate) fn quoted(text: &str) -> String {
    let shown = excerpt(text, MAX_QUOTED_CHARS);
    let longest = shown.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, pad) =
        ("`".repeat(longest + 1), if longest > 0 || shown.is_empty() { " " } else { "" });
    format!("{fence}{pad}{shown}{pad}{fence}")
}

/// The changes to one document.
#[derive(Default)]
pub(super) struct Notes(Vec<(Effect, &'static str, String)>);

impl Notes {
    pub(super) fn add(&mut self, effect: Effect, code: &'static str, message: impl Into<String>) {
        self.0.push((effect, code, message.into()));
    }

    pub(super) fn widening(&mut self, code: &'static str, message: impl Into<String>) {
        self.add(Effect::Widening, code, message);
    }

    pub(super) fn breaking(&mut self, code: &'static str, message: impl Into<String>) {
        self.add(Effect::Breaking, code, message);
    }

    pub(super) fn both(&mut self, code: &'static str, message: &str) {
        self.widening(code, message);
        self.breaking(code, message);
    }

    pub(super) fn other(&mut self, code: &'static str, message: impl Into<String>) {
        self.add(Effect::Other, code, message);
    }

    /// A schema allows more than it did, or less.
    pub(super) fn schema(&mut self, is_looser: bool, message: String) {
        match is_looser {
            true => self.widening("argument-loosened", message),
            false => self.breaking("argument-tightened", message),
        }
    }

    /// Notes what a holder of rights, such as `a role`, gained and lost.
    pub(super) fn grants(
        &mut self,
        holder: &str,
        what: &str,
        old: &BTreeSet<String>,
        new: &BTreeSet<String>,
    ) {
        for name in new.difference(old) {
            self.widening("grant-added", format!("{holder}gains the {what} {}", quoted(name)));
        }
        for name in old.difference(new) {
            self.breaking("grant-removed", format!("{holder}loses the {what} {}", quoted(name)));
        }
    }

    pub(super) fn matters(&self) -> bool {
        self.0.iter().any(|(effect, ..)| *effect != Effect::Other)
    }

    /// For what is disabled before and after. Whoever enables it is told all that it exposes.
    pub(super) fn while_disabled(&mut self) {
        for (effect, _, message) in &mut self.0 {
            *effect = Effect::Other;
            message.push_str(" (it is disabled)");
        }
    }

    pub(super) fn about(
        self,
        kind: Kind,
        name: &str,
        origin: &Origin,
    ) -> impl Iterator<Item = Change> {
        let mut seen = HashSet::new();
        let distinct = self.0.into_iter().filter(move |note| seen.insert(note.clone()));
        distinct.map(move |(effect, code, message)| Change {
            effect,
            code,
            kind: kind.word(),
            name: name.into(),
            message,
            file: origin.file.to_string_lossy().into(),
            line: origin.line,
        })
    }
}
