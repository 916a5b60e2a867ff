//! What is wrong with a schema, where, and how to mend it.

use crate::suggest::did_you_mean;

#[derive(Debug, PartialEq)]
pub(crate) struct SchemaProblem {
    /// Where in the schema; list indexes as digits.
    pub(crate) path: Vec<String>,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

impl SchemaProblem {
    pub(crate) fn new(path: &[String], below: &[&str], message: impl Into<String>) -> Self {
        let path = path
            .iter()
            .map(String::as_str)
            .chain(below.iter().copied())
            .map(str::to_owned)
            .collect();
        Self { path, message: message.into(), fix: None }
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Suggests the known name that `written` most resembles, or else `fix`.
    pub(super) fn suggest<'a>(
        self,
        written: &str,
        known: impl IntoIterator<Item = &'a str>,
        fix: &str,
    ) -> Self {
        self.fix(did_you_mean(written, known).unwrap_or_else(|| fix.into()))
    }
}
