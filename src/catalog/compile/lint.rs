//! Lints: warnings that a manifest may send or expose more than its author meant it to.

use std::collections::HashSet;

use super::Compiler;
use super::reference::Purpose;
use crate::arguments::Parameters;
use crate::catalog::Code;
use crate::manifest::{
    Body, Field, ProjectionDoc, Span, ToolDoc, looks_like_identity, looks_personal,
};
use crate::projection::Projector;
use crate::projection::walker::FieldPath;

impl Compiler<'_> {
    pub(super) fn lint_parameters(&mut self, parameters: &Parameters) {
        for name in parameters.names() {
            let Some(trusted) = looks_like_identity(name) else { continue };
            let span = self.document.root.span_at(&["parameters", "properties", name]);
            let message =
                format!("`{name}` looks like the caller's own id, and a model would choose it");
            let fix = format!(
                "remove it and send `${{{trusted}}}` from `target`; or say `accept: [identity-parameter]`"
            );
            self.report.add(Code::IdentityParameter, span, message, fix);
        }
    }

    /// Warns of `$caller.tenant` and `{{caller.tenant}}`. Other template languages expand those,
    /// but toolgate sends them as text.
    pub(super) fn lint_literal(&mut self, text: &str, span: Span, purpose: Purpose) {
        if !matches!(purpose, Purpose::Request | Purpose::Target) {
            return;
        }
        let roots = ["args.", "caller.", "profile.", "vars."].into_iter();
        let meant = roots.flat_map(|root| text.match_indices(root)).find(|(at, _)| {
            let before = text[..*at].trim_end();
            before.ends_with(['$', '{']) && !before.ends_with("${")
        });
        if let Some((at, _)) = meant {
            let name = text[at..].split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next();
            self.warn_unexpanded(name.unwrap_or_default(), span);
        }
    }

    pub(super) fn warn_unexpanded(&mut self, meant: &str, span: Span) {
        let message = "this looks like a reference, but is sent as it is written";
        let mut fix = format!("write `${{{meant}}}`");
        if matches!(self.document.body, Body::Tool(_)) {
            fix += ", or say `accept: [unexpanded-reference]`";
        }
        self.report.add(Code::UnexpandedReference, span, message, fix);
    }

    pub(super) fn lint_paths(&mut self, doc: &ToolDoc, projector: &Projector) {
        let Some(ProjectionDoc::Paths(entries)) = doc.projection.get() else { return };
        let span_of = |path: &FieldPath| {
            let entry = entries.get(path.entry).and_then(Field::get);
            entry.map_or(doc.projection.span, |entry| entry.0.path.span)
        };
        let paths = FieldPath::all(projector.fields());
        let is_accepted =
            |code, path: &FieldPath| self.accepted.contains(&(code, Some(path.entry)));
        let checked = || paths.iter().filter(|path| !is_accepted(Code::BypassedFilter, path));
        // The filter of a masked path chooses what is hidden, not which rows are returned.
        for filtered in checked().filter(|path| path.field.mask.is_none() && path.has_filter()) {
            let Some(other) = checked().find(|other| other.bypasses(filtered)) else { continue };
            let message = format!(
                "`{}` also returns the items that this filter leaves out",
                other.field.path
            );
            let fix = "give every path through the list the same filter, or say `accept: [bypassed-filter]`";
            self.report.add(Code::BypassedFilter, span_of(filtered), message, fix);
        }
        // A mask also applies to every other path that reaches the same value.
        let masked = paths.iter().filter(|path| path.field.mask.is_some());
        let masked: HashSet<_> = masked.flat_map(|path| path.name_chains()).collect();
        for path in &paths {
            let is_masked =
                |chain: &[&str]| (0..=chain.len()).any(|end| masked.contains(&chain[..end]));
            let personal =
                path.name_chains().filter(|chain| looks_personal(chain) && !is_masked(chain));
            let names: Vec<_> = personal.filter_map(|mut chain| chain.pop()).collect();
            if names.is_empty() || is_accepted(Code::PersonalField, path) {
                continue;
            }
            let message = format!("`{}` looks personal, and passes unmasked", names.join("`, `"));
            let fix = "give it a `mask` (last4, email or redact), remove it, or say `accept: [personal-field]`";
            self.report.add(Code::PersonalField, span_of(path), message, fix);
        }
    }
}
