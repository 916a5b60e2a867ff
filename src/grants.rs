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
}
