//! Drafts a tool's `parameters` from an upstream's input schema.

use crate::arguments::Parameters;
use crate::catalog::LockedTool;
use crate::json::Json;
use crate::manifest::looks_like_identity;
use crate::schema::to_parameters;
use crate::template::Trusted;

pub(super) struct Drafted {
    /// This is `None` if the tool takes no arguments from a model.
    pub(super) schema: Option<Json>,
    /// The arguments that look like the caller's identity. They are set from the caller, not by the model.
    pub(super) bound: Vec<(String, Trusted)>,
    /// The keywords that were removed because toolgate cannot check them.
    pub(super) dropped: Vec<String>,
}

impl Drafted {
    pub(super) fn of(tool: &LockedTool) -> Self {
        let names = tool.input().names();
        let bound: Vec<_> = names
            .iter()
            .filter_map(|&name| Some((name.to_owned(), looks_like_identity(name)?)))
            .collect();
        if names.len() == bound.len() {
            return Self { schema: None, bound, dropped: Vec::new() };
        }
        let omitted: Vec<_> = bound.iter().map(|(name, _)| name.as_str()).collect();
        let mut schema = to_parameters(tool.input_schema.clone().unwrap_or_default(), &omitted);
        let mut dropped: Vec<_> = Parameters::prune(&mut schema, |_| true)
            .iter()
            .map(|problem| problem.path.join(".").replace("properties.", ""))
            .collect();
        dropped.sort();
        Self { schema: Some(schema), bound, dropped }
    }
}
