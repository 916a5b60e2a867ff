//! A set of capabilities and data scopes.

/// Capabilities and data scopes: what a role gives, or what a tool, a path or a row rule asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Grants {
    pub(crate) capabilities: Vec<String>,
    pub(crate) data_scopes: Vec<String>,
}

impl Grants {
    pub(crate) fn is_empty(&self) -> bool {
        self.capabilities.is_empty() && self.data_scopes.is_empty()
    }

    /// Whether whoever holds these also holds `other`.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.capabilities.iter().all(|name| self.capabilities.contains(name))
            && other.data_scopes.iter().all(|name| self.data_scopes.contains(name))
    }
}

/// Sorts names and drops repeats. What a caller, a role or an agent holds is kept in this form, so that
/// a check is a binary search.
pub(crate) fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names.shrink_to_fit();
    names
}
