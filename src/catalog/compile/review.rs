//! Warnings about what a manifest sends and exposes, for a person to judge.

use std::collections::HashSet;

use super::Compiler;
use super::reference::Place;
use crate::arguments::Parameters;
use crate::catalog::Code;
use crate::manifest::{
    Body, Field, ProjectionDoc, Span, ToolDoc, looks_like_identity, looks_personal,
};
use crate::projection::{self, Projector, Selector, Step};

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
        let span_of = |index: usize| {
            let entry = entries.get(index).and_then(Field::get);
            entry.map_or(doc.projection.span, |entry| entry.0.path.span)
        };
        let fields: Vec<_> = projector.fields().collect();
        let filtered = fields.iter().enumerate().filter(|(_, (field, steps))| {
            // The filter of a masked path chooses what is hidden, not which rows pass.
            field.mask.is_none() && steps.iter().any(|step| step.filters().next().is_some())
        });
        for (index, &(field, steps)) in filtered {
            let is_accepted = |index| self.accepted.contains(&(Code::BypassedFilter, Some(index)));
            let mut others = fields.iter().enumerate().filter(|(other, _)| !is_accepted(*other));
            let bypass = others.find(|(_, other)| bypasses(**other, (field, steps)));
            if let Some((_, (other, _))) = bypass.filter(|_| !is_accepted(index)) {
                let message =
                    format!("`{}` also returns the items that this filter leaves out", other.path);
                let fix = "give every path through the list the same filter, or say `accept: [bypassed-filter]`";
                self.report.add(Code::BypassedFilter, span_of(index), message, fix);
            }
        }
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
            let message = format!("`{}` looks personal, and passes unmasked", names.join("`, `"));
            let fix = "give it a `mask` (last4, email or redact), remove it, or say `accept: [personal-field]`";
            self.report.add(Code::PersonalField, span_of(index), message, fix);
        }
    }
}

type Path<'a> = (&'a projection::Field, &'a [Step]);

/// Whether `other` may take an item that a filter of `filtered` leaves out.
fn bypasses((other, other_steps): Path<'_>, (filtered, steps): Path<'_>) -> bool {
    let may_meet = |own: &Selector, theirs: &Selector| match (own, theirs) {
        (Selector::Name(_), Selector::Name(_)) => own == theirs,
        (Selector::Index(own @ 0..), Selector::Index(theirs @ 0..)) => own == theirs,
        (Selector::Name(_), _) => other.any_key,
        (_, Selector::Name(_)) => filtered.any_key,
        _ => true,
    };
    for (depth, step) in steps.iter().enumerate() {
        let has_filter = |step: &Step| step.filters().next().is_some();
        let Some(theirs) = other_steps.get(depth) else {
            // Without `subtree`, a path that ends at a list passes it only if its items are scalars.
            let passes_list = depth + 1 == steps.len() && has_filter(step) && !filtered.subtree;
            return passes_list || (other.subtree && steps[depth..].iter().any(has_filter));
        };
        let meets = |theirs: &&Selector| step.selectors.iter().any(|own| may_meet(own, theirs));
        let mut meeting = theirs.selectors.iter().filter(meets).peekable();
        if meeting.peek().is_none() {
            return false;
        }
        let is_wider = |it: &Selector| *it == Selector::Wildcard || !step.selectors.contains(it);
        if has_filter(step) && meeting.any(is_wider) {
            return true;
        }
    }
    false
}

/// The member names along a path, once for each name of its last named step.
fn chains(steps: &[Step]) -> impl Iterator<Item = Vec<&str>> {
    let last = steps.iter().rposition(|step| step.names().next().is_some());
    let (before, last) = last.map_or((&[][..], None), |at| (&steps[..at], steps.get(at)));
    let before: Vec<_> = before.iter().filter_map(|step| step.names().next()).collect();
    last.into_iter().flat_map(Step::names).map(move |name| [&before[..], &[name]].concat())
}
