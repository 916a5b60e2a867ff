//! The reasons why `toolgate add` writes no draft.

use std::path::PathBuf;

use crate::authoring::text::one_line;
use crate::authoring::yaml_file::WriteError;
use crate::manifest::LoadError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum AddError {
    #[error("the upstream `{upstream}` has no tool `{tool}`; {fix}")]
    NoSuchTool { upstream: String, tool: String, fix: String },
    #[error("the tool `{name}` is already declared in `{}`; choose another name with `--name`", .file.display())]
    Declared { name: String, file: PathBuf },
    #[error(
        "`{0}` is not marked read-only, so a sample call may change data; add `--sample` to make it anyway"
    )]
    MayWrite(String),
    #[error("a sample call needs `{}`; give it with `--args JSON`", one_line(&.0.join("`, `")))]
    NeedsArguments(Vec<String>),
    /// A draft that does not load would stop the next start-up, so it is not written.
    #[error(transparent)]
    Invalid(#[from] LoadError),
    #[error(transparent)]
    Unsaved(#[from] WriteError),
}
