//! Validates a Test. It has no compiled form: `toolgate test` runs the typed document.

use super::Compiler;
use crate::catalog::Code;
use crate::manifest::{Field, Mapping, TestDoc};

impl Compiler<'_> {
    pub(in crate::catalog) fn test(&mut self, doc: &TestDoc) {
        if doc.cases.get().is_some_and(Vec::is_empty) {
            self.report.add(Code::InvalidValue, doc.cases.span, "`cases` is empty", "add a case");
        }
        for case in doc.cases.iter().filter_map(Field::get) {
            if case
                .expect
                .get()
                .is_some_and(|e| !(e.sent.is_set || e.result.is_set || e.error.is_set))
            {
                let message = "this case expects nothing, so it could never fail";
                self.report.add(
                    Code::MissingKey,
                    case.expect.span,
                    message,
                    "add `result`, `error` or `sent`",
                );
            }
            if let Some(expect) = case.expect.get().filter(|e| e.result.is_set && e.error.is_set) {
                let message = "a call gives a `result` or an `error`, never both";
                self.report.add(
                    Code::MisplacedKey,
                    expect.error.key,
                    message,
                    "keep one of the two",
                );
            }
            let Some(answer) = case.upstream.get() else { continue };
            let contents = answer.written().into_iter().filter(|(key, _)| *key != "status");
            for (_, span) in contents.skip(1) {
                let message =
                    "the answer comes from `result`, `text`, `error` or `file`, not from two";
                self.report.add(Code::MisplacedKey, span, message, "keep one of them");
            }
            if answer.status.get().is_some_and(|status| !(200..600).contains(&status.get())) {
                let message = "`status` must be an HTTP status";
                self.report.add(
                    Code::InvalidValue,
                    answer.status.span,
                    message,
                    "use one from 200 to 599",
                );
            }
        }
    }
}
