//! One finding of a comparison.

use std::collections::HashSet;

use serde::Serialize;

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

impl Effect {
    pub(super) fn widening_unless(is_harmless: bool) -> Self {
        if is_harmless { Self::Other } else { Self::Widening }
    }
}

/// A change that both widens and breaks is listed once for each.
#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) effect: Effect,
    pub(crate) code: &'static str,
    pub(crate) kind: &'static str,
    /// Empty for the Identity.
    pub(crate) name: String,
    /// All that comes from a manifest has been through [`quoted`].
    pub(crate) message: String,
    pub(crate) file: String,
    pub(crate) line: usize,
}

/// Text as a Markdown code span, which it cannot leave: so it is no link, mention or HTML.
pub(crate) fn quoted(text: &str) -> String {
    let mut shown: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    shown.extend((shown.len() < text.len()).then_some('…'));
    let longest = shown.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, pad) =
        ("`".repeat(longest + 1), if longest > 0 || shown.is_empty() { " " } else { "" });
    format!("{fence}{pad}{shown}{pad}{fence}")
}

/// Gives as much of the value under a key as a report may show.
pub(super) type Show = fn(key: &str, value: &str) -> Option<String>;

/// The changes to one document.
pub(super) struct Notes {
    all: Vec<(Effect, &'static str, String)>,
    pub(super) show: Show,
}

impl Notes {
    pub(super) fn new(show: Show) -> Self {
        Self { all: Vec::new(), show }
    }

    pub(super) fn add(&mut self, effect: Effect, code: &'static str, message: impl Into<String>) {
        self.all.push((effect, code, message.into()));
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

    pub(super) fn widens(&self) -> bool {
        self.all.iter().any(|(effect, ..)| *effect == Effect::Widening)
    }

    /// For what is disabled before and after. Whoever enables it is told all that it exposes.
    pub(super) fn while_disabled(&mut self) {
        for (effect, _, message) in &mut self.all {
            *effect = Effect::Other;
            message.push_str(" (it is disabled)");
        }
    }

    pub(super) fn about(
        self,
        kind: Kind,
        name: &str,
        origin: Origin,
    ) -> impl Iterator<Item = Change> {
        let mut seen = HashSet::new();
        let distinct = self.all.into_iter().filter(move |note| seen.insert(note.clone()));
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
