//! Lints: warnings that a manifest may send something other than its author meant.

use super::Compiler;
use super::reference::Purpose;
use crate::arguments::Parameters;
use crate::catalog::Code;
use crate::catalog::withheld::WithheldFields;
use crate::manifest::{Body, Span, looks_like_identity};
use crate::mcp::header::invalid_annotations;

impl Compiler<'_> {
    pub(super) fn lint_parameters(&mut self, parameters: &Parameters) {
        for (keys, problem) in invalid_annotations(parameters.schema()) {
            let span = self.document.root.span_at(&[&["parameters"], &keys[..]].concat());
            let fix =
                "correct it or remove it, since an MCP client leaves such a tool out of its list";
            self.report.add(Code::InvalidMcpHeader, span, problem, fix);
        }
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

    pub(super) fn lint_withheld(&mut self, parameters: &Parameters, withheld: &WithheldFields) {
        for (name, field) in withheld.unchecked(parameters) {
            let span = self.document.root.span_at(&["parameters", "properties", name]);
            let message = format!(
                "`{name}` is sent in every call and may filter by `{field}`, so a caller who lacks its `requires` could work that field out"
            );
            let fix = "make it optional with no default, move it to a tool that requires the same rights, or say \
                       `accept: [withheld-field-argument]`";
            self.report.add(Code::WithheldFieldArgument, span, message, fix);
        }
    }

    /// Warns of `$caller.tenant` and `{{caller.tenant}}`. Other template languages expand those,
    /// but toolgate sends them as text.
    pub(super) fn lint_literal(&mut self, text: &str, span: Span, purpose: Purpose) {
        if !matches!(
            purpose,
            Purpose::Request | Purpose::TokenUrl | Purpose::Target | Purpose::Step | Purpose::Row
        ) {
            return;
        }
        let roots = ["args.", "caller.", "profile.", "steps.", "vars."].into_iter();
        let meant = roots.flat_map(|root| text.match_indices(root)).find(|(at, _)| {
            let before = text[..*at].trim_end();
            before.ends_with(['$', '{']) && !before.ends_with("${")
        });
        if let Some((at, _)) = meant {
            let name = text[at..].split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next();
            // No row would have that value, so every result would be empty.
            let is_in_rule = purpose == Purpose::Row
                && !self.accepted.contains(&(Code::UnexpandedReference, None));
            let code = if is_in_rule { Code::InvalidReference } else { Code::UnexpandedReference };
            self.report_unexpanded(code, name.unwrap_or_default(), span);
        }
    }

    pub(super) fn report_unexpanded(&mut self, code: Code, meant: &str, span: Span) {
        let message = "this looks like a reference, but is used as it is written";
        let mut fix = format!("write `${{{meant}}}`");
        if matches!(self.document.body, Body::Tool(_) | Body::View(_)) {
            fix += ", or say `accept: [unexpanded-reference]`";
        }
        self.report.add(code, span, message, fix);
    }
}
