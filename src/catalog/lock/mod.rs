//! Lock files: what an MCP upstream offered when it was last synced, and how declared tools fit it.
//!
//! A lock only informs. Nothing in one reaches a model, and nothing found in one stops a catalog
//! from loading: `validate`, `sync --check` and the server's status report it.

mod file;
#[cfg(feature = "cli")]
mod fit;
mod format;

pub(crate) use file::LockFile;
pub(crate) use format::LockedTool;
#[cfg(feature = "cli")]
pub(crate) use {crate::schema::Member, file::LockProblem, fit::Drift, format::Lock};
