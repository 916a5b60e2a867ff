//! The file and line that a compiled document came from.

use std::path::PathBuf;

use crate::manifest::{Code, Diagnostic, Document, File};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Origin {
    pub(crate) file: PathBuf,
    pub(crate) line: usize,
}

impl Origin {
    pub(crate) fn of(file: &File, document: &Document) -> Self {
        Self { file: file.source.path.clone(), line: document.root.span.line as usize }
    }

    /// Builds a diagnostic that applies to the whole document.
    pub(crate) fn diagnostic(
        &self,
        code: Code,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::new(code, &self.file, self.line, message, fix)
    }
}
