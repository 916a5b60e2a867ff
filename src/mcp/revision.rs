//! The protocol revisions that toolgate speaks.

use crate::json::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Revision {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

impl Revision {
    /// Oldest first.
    pub(crate) const ALL: [Self; 5] = [
        Self::V2024_11_05,
        Self::V2025_03_26,
        Self::V2025_06_18,
        Self::V2025_11_25,
        Self::V2026_07_28,
    ];
    pub(crate) const LATEST: Self = Self::V2026_07_28;
    /// The last revision in which a session begins with `initialize`.
    pub(crate) const LATEST_WITH_HANDSHAKE: Self = Self::V2025_11_25;

    pub(crate) const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|revision| revision.as_str() == text)
    }

    /// Parses a server's list of revisions, and skips those that toolgate does not support.
    pub(crate) fn known(list: Option<&Json>) -> Vec<Self> {
        let names = list.map_or(&[][..], Json::items);
        names.iter().filter_map(|name| Self::parse(name.as_str()?)).collect()
    }

    /// Whether each request stands alone, with no handshake and no session.
    pub(crate) fn is_stateless(self) -> bool {
        self > Self::LATEST_WITH_HANDSHAKE
    }
}
