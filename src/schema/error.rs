//! A mistake in a schema, with its location and its fix.

use crate::suggest::did_you_mean;

#[derive(Debug, PartialEq)]
pub(crate) struct SchemaError {
    /// The location in the schema. List indexes are written as digits.
    pub(crate) path: Vec<String>,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

impl SchemaError {
    pub(crate) fn new(path: &[String], below: &[&str], message: impl Into<String>) -> Self {
        let path = path.iter().cloned().chain(below.iter().map(|&step| step.into())).collect();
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
