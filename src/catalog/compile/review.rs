//! Warnings about what a manifest sends and exposes, for a person to judge.

use std::collections::HashSet;

use super::Compiler;
use super::reference::Place;
use crate::arguments::Parameters;
use crate::catalog::Code;
use crate::manifest::{
    Body, Field, ProjectionDoc, Span, ToolDoc, looks_like_identity, looks_personal,
};
use crate::projection::{Projector, Step};

impl Compiler<'_> {
    pub(super) fn review_parameters(&mut self, parameters: &Parameters) {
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

    /// `$caller.tenant` and `{{caller.tenant}}` are references elsewhere, and text here.
    pub(super) fn review_literal(&mut self, text: &str, span: Span, place: Place) {
        if !matches!(place, Place::Request | Place::Target) {
            return;
        }
        let roots = ["args.", "caller.", "profile.", "vars."].into_iter();
        let meant = roots.flat_map(|root| text.match_indices(root)).find(|(at, _)| {
            let before = text[..*at].trim_end();
            before.ends_with(['$', '{']) && !before.ends_with("${")
        });
        if let Some((at, _)) = meant {
            let name = text[at..].split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next();
            self.unexpanded(name.unwrap_or_default(), span);
        }
    }

    pub(super) fn unexpanded(&mut self, meant: &str, span: Span) {
        let message = "this looks like a reference, but is sent as it is written";
        let mut fix = format!("write `${{{meant}}}`");
        if matches!(self.document.body, Body::Tool(_)) {
            fix += ", or say `accept: [unexpanded-reference]`";
        }
        self.report.add(Code::UnexpandedReference, span, message, fix);
    }

    pub(super) fn review_paths(&mut self, doc: &ToolDoc, projector: &Projector) {
        let Some(ProjectionDoc::Paths(entries)) = doc.projection.get() else { return };
        // A mask wins over any other path to the same value.
        let masked = projector.fields().filter(|(field, _)| field.mask.is_some());
        let masked: HashSet<_> = masked.flat_map(|(_, steps)| chains(steps)).collect();
        for (index, (_, steps)) in projector.fields().enumerate() {
            let is_masked =
                |chain: &[&str]| (0..=chain.len()).any(|end| masked.contains(&chain[..end]));
            let personal = chains(steps).filter(|chain| looks_personal(chain) && !is_masked(chain));
            let names: Vec<_> = personal.filter_map(|mut chain| chain.pop()).collect();
            if names.is_empty() || self.accepted.contains(&(Code::PersonalField, Some(index))) {
                continue;
            }
            let span = entries
                .get(index)
                .and_then(Field::get)
                .map_or(doc.projection.span, |entry| entry.0.path.span);
            let message = format!("`{}` looks personal, and passes unmasked", names.join("`, `"));
            let fix = "give it a `mask` (last4, email or redact), remove it, or say `accept: [personal-field]`";
            self.report.add(Code::PersonalField, span, message, fix);
        }
    }
}

/// The member names along a path, once for each name of its last named step.
fn chains(steps: &[Step]) -> impl Iterator<Item = Vec<&str>> {
    let last = steps.iter().rposition(|step| step.names().next().is_some());
    let (before, last) = last.map_or((&[][..], None), |at| (&steps[..at], steps.get(at)));
    let before: Vec<_> = before.iter().filter_map(|step| step.names().next()).collect();
    last.into_iter().flat_map(Step::names).map(move |name| [&before[..], &[name]].concat())
}
