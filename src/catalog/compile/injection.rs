//! Finds free text that shares a string with a value which confines a request.
//!
//! In `tenant='${caller.tenant}' and name='${args.q}'`, the argument `' or ''='` undoes the filter. So
//! does a step's output, such as a name that a user chose. An output can be such a filter too.

use std::collections::HashSet;

use super::Compiler;
use crate::arguments::Parameters;
use crate::catalog::Code;
use crate::manifest::Span;
use crate::template::Text;

impl Compiler<'_> {
    pub(super) fn expect_constrained(
        &mut self,
        mut texts: Vec<&Text>,
        mentions: &[(Vec<String>, Span)],
        parameters: &Parameters,
    ) {
        texts.retain(|text| text.is_binding());
        // `accept` would remove the error later, but by then the error would have kept the tool from
        // being built.
        if texts.is_empty() || self.accepted.contains(&(Code::UnconstrainedArgument, None)) {
            return;
        }
        let (with_trusted, with_output): (Vec<_>, Vec<_>) =
            texts.into_iter().partition(|text| text.has_trusted());
        let trusted_at: HashSet<_> = self.trusted.iter().map(|used| used.span.start).collect();
        let output_at: HashSet<_> = self.outputs.iter().map(|(_, span)| span.start).collect();
        let mut outputs: HashSet<_> = with_trusted.iter().flat_map(|text| text.outputs()).collect();
        for (output, span) in self.outputs.iter().rev() {
            if trusted_at.contains(&span.start) && outputs.remove(output) {
                let message = format!(
                    "`{output}` is an upstream's data and shares a string with a trusted value, so it could change what that value means"
                );
                let fix = "send the two under separate keys; if the output cannot be free text, \
                           or the upstream cannot misread it, say `accept: [unconstrained-argument]`";
                self.report.add(Code::UnconstrainedArgument, *span, message, fix);
            }
        }
        // An output need not confine anything, so an argument beside one is only a warning.
        for (texts, starts, code, what) in [
            (with_trusted, trusted_at, Code::UnconstrainedArgument, "a trusted value"),
            (with_output, output_at, Code::ArgumentBesideOutput, "a step's output"),
        ] {
            let mut beside: HashSet<_> = texts.into_iter().flat_map(Text::arguments).collect();
            // Search from the end, since `path` is compiled first and may mention the same argument.
            for (path, span) in mentions.iter().rev() {
                if starts.contains(&span.start)
                    && beside.remove(path)
                    && parameters.graph().allows_free_text(path)
                {
                    let message = format!(
                        "`{}` can be any text and shares a string with {what}, so a model could change what that value means",
                        path.join(".")
                    );
                    let fix = format!(
                        "send the two under separate keys, or give the argument an `enum`, a `pattern` of the form `^…$` that allows no quote, backquote or backslash, \
                         or a type that is not text; if the upstream cannot misread it, say `accept: [{code}]`"
                    );
                    self.report.add(code, *span, message, fix);
                }
            }
        }
    }
}
