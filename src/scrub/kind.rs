//! The built-in kinds of find.

use std::fmt;
use std::ops::Range;

use super::Find;

/// A format that the scrubber knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Phone,
    Email,
    Card,
    Iban,
    Ssn,
    CnId,
    Ip,
    Credential,
}

impl Kind {
    pub(crate) const ALL: [Self; 8] = [
        Self::Phone,
        Self::Email,
        Self::Card,
        Self::Iban,
        Self::Ssn,
        Self::CnId,
        Self::Ip,
        Self::Credential,
    ];

    /// The kind that a manifest means by `word`.
    pub(crate) fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.word() == word)
    }

    /// The kind's name in a manifest.
    pub(crate) fn word(self) -> &'static str {
        self.placeholder().trim_matches(['[', ']'])
    }

    pub(super) fn placeholder(self) -> &'static str {
        match self {
            Self::Phone => "[phone]",
            Self::Email => "[email]",
            Self::Card => "[card]",
            Self::Iban => "[iban]",
            Self::Ssn => "[ssn]",
            Self::CnId => "[cn-id]",
            Self::Ip => "[ip]",
            Self::Credential => "[credential]",
        }
    }

    pub(super) fn at(self, range: Range<usize>) -> Find<'static> {
        Find { range, placeholder: self.placeholder() }
    }
}

/// A set of kinds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kinds(u8);

impl Kinds {
    pub(super) fn new(kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | 1 << kind as u8))
    }

    pub(super) fn contains(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u8 != 0
    }
}

impl fmt::Debug for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(Kind::ALL.into_iter().filter(|&kind| self.contains(kind))).finish()
    }
}
