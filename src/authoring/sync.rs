//! Saves a lock file, so that a reader sees the old one or the new one and never a part.

use std::fs;
use std::io;

use super::upstream::McpUpstream;
use super::yaml_file::staged;
use crate::catalog::{Lock, LockProblem};

#[derive(Debug, thiserror::Error)]
pub(crate) enum SaveError {
    #[error("its lock file could not be read back: {0}")]
    Unusable(#[from] LockProblem),
    #[error("its lock file cannot be written: {0}")]
    Io(#[from] io::Error),
}

/// Returns whether the file had to change. One that says the same is left alone, so that line
/// endings from a checkout are kept and no server reloads.
pub(crate) fn save(upstream: &McpUpstream, lock: &Lock) -> Result<bool, SaveError> {
    let (file, text) = (upstream.lock_file, lock.to_text());
    if file.lock().is_some_and(|old| old.to_text() == text) {
        return Ok(false);
    }
    Lock::parse(upstream.name, text.as_bytes())?;
    // A link stays a link.
    let path = fs::canonicalize(&file.path).unwrap_or_else(|_| file.path.clone());
    let draft = staged(&path, &text)?;
    draft.as_file().sync_all()?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(true)
}
