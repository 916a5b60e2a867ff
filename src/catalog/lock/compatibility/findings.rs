//! Turns the findings of the lock check into diagnostics that point into the manifest.

use std::collections::HashMap;

use super::{Compatibility, ManifestPart};
use crate::catalog::{Loaded, Origin};
use crate::manifest::{Diagnostic, Node, Report, Span};

impl Loaded {
    /// Adds the findings of the lock check. Only `validate` calls this, because a stale lock must not
    /// keep a tool from being called.
    pub(crate) fn against_locks(mut self) -> Self {
        let locks = &self.catalog.locks;
        let mut found: Vec<Diagnostic> =
            locks.iter().filter_map(|(name, file)| file.diagnostic(name)).collect();
        let tools: HashMap<_, _> =
            self.catalog.declared_tools().map(|tool| (tool.name.as_str(), tool)).collect();
        for (file, document) in self.documents() {
            let tool = document.name().and_then(|name| tools.get(name));
            let Some(tool) = tool.filter(|tool| tool.origin == Origin::of(file, document)) else {
                continue;
            };
            let Some(lock) = locks.get(&tool.upstream.name).and_then(|file| file.lock()) else {
                continue;
            };
            let mut report = Report::new(&file.source);
            for finding in Compatibility::of(tool, lock).findings {
                let span = span(&document.root, &finding.subject);
                report.add(finding.code, span, finding.message, finding.fix);
            }
            found.append(&mut report.diagnostics);
        }
        self.diagnostics.append(&mut found);
        self.in_order()
    }
}

fn span(root: &Node, subject: &ManifestPart) -> Span {
    match subject {
        ManifestPart::Target => root.span_at(&["target", "tool"]),
        ManifestPart::ReadOnly => root.span_at(&["readOnly"]),
        ManifestPart::Field(index, _) => root.span_at(&["projection", &index.to_string(), "path"]),
        ManifestPart::Argument(names) => {
            let under = |keys: [&str; 2]| {
                let map = root.get(keys[0])?.get(keys[1])?;
                Some(map.entries().iter().find(|entry| *entry.name == names[0])?.key)
            };
            (under(["target", "arguments"]).or_else(|| under(["parameters", "properties"])))
                .unwrap_or_else(|| span(root, &ManifestPart::Target))
        }
    }
}
