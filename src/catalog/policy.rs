//! The compiled form of a Policy.

use std::sync::Arc;

use super::Tool;
use super::ToolPatterns;
use crate::manifest::Forbidden;
use crate::projection::ResultPolicy;

#[derive(Debug, PartialEq)]
pub(crate) struct Policy {
    pub(crate) name: String,
    pub(crate) tools: ToolPatterns,
    /// What the manifests of those tools, and their views, may not use.
    pub(crate) forbid: Vec<Forbidden>,
    pub(crate) result: Arc<ResultPolicy>,
    /// A digest of the document.
    pub(crate) digest: u64,
}

impl Policy {
    /// Whether the policy applies to a tool, given by its declared name. A pattern that fits only the
    /// name under which the tool is listed counts too, since that is the name its author may know.
    pub(crate) fn applies_to(&self, tool: &str) -> bool {
        self.tools.include(tool) || self.tools.include(&Tool::provider_name(tool))
    }
}
