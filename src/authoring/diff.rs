//! Loads the two folders that `toolgate diff` compares, and keeps credentials out of its report.

use std::path::{Path, PathBuf};

use super::access::{AttributedChange, attribute};
use super::credentials::{looks_secret, without_credentials};
use super::folder::load_once;
use super::text::one_line;
use crate::catalog::diff::{self, DiffSide};
use crate::catalog::{Code, Environment, Folder, LoadOptions, Loaded};
use crate::manifest::LoadError;
use crate::template::{self, Piece, Reference};

/// Returns the widening changes, then the breaking ones, then the rest. An empty folder counts as
/// having no manifests, and so does a missing `old` folder.
pub(crate) fn compare(
    old: &Path,
    new: &Path,
    policy_files: &[PathBuf],
) -> Result<Vec<AttributedChange>, LoadError> {
    let mut before = load(old, !old.exists(), applying_to(old, new, policy_files));
    // A tool that a policy rules out is not offered, and the change that fixes it must be comparable.
    before.diagnostics.retain(|diagnostic| !diagnostic.code().is_policy_violation());
    let before = before.checked()?;
    let after = load(new, false, applying_to(new, old, policy_files)).checked()?;
    let sides = [&DiffSide::offline(old, &before), &DiffSide::offline(new, &after)];
    let mut changes = diff::changes(sides[0], sides[1], shown);
    changes.iter_mut().for_each(|change| change.message = one_line(&change.message));
    Ok(attribute(changes, sides))
}

/// Leaves out each policy file that lies in the `other` folder alone, since this folder has its own
/// version of it.
fn applying_to(folder: &Path, other: &Path, policy_files: &[PathBuf]) -> Vec<PathBuf> {
    let holds = |folder: &Path, file: &Path| {
        let both = folder.canonicalize().ok().zip(file.canonicalize().ok());
        both.is_some_and(|(folder, file)| file.starts_with(folder))
    };
    policy_files.iter().filter(|file| holds(folder, file) || !holds(other, file)).cloned().collect()
}

fn load(folder: &Path, may_be_missing: bool, policy_files: Vec<PathBuf>) -> Loaded {
    // A catalog includes the issuers and the agents' keys only if it verifies callers.
    let options = LoadOptions {
        environment: Environment::Offline,
        verify_callers: true,
        policy_files,
        ..LoadOptions::default()
    };
    let mut loaded = load_once(Folder::Disk(folder.into()), options);
    if may_be_missing || folder.is_dir() {
        loaded.diagnostics.retain(|diagnostic| diagnostic.code() != Code::NoManifests);
    }
    loaded
}

/// Returns the value to print, or `None` for a literal under a key that may hold a credential.
fn shown(key: &str, text: &str) -> Option<String> {
    let is_named = |piece: &Piece| match piece {
        Piece::Literal(_) => false,
        Piece::Reference(reference) => {
            !matches!(reference, Reference::Environment { default: Some(_), .. })
        }
    };
    if template::parse(text).is_ok_and(|pieces| pieces.iter().all(is_named)) {
        return Some(text.into());
    }
    let is_risky = |step: &str| {
        matches!(step, "headers" | "env" | "command" | "tls" | "publicKey")
            || matches!(step, "token" | "secret" | "clientSecret" | "key")
    };
    if key.split('.').any(is_risky) || key.starts_with("auth.body") {
        return None;
    }
    let name = key.rsplit('.').next().unwrap_or(key);
    if name.to_ascii_lowercase().ends_with("url") || matches!(name, "proxy" | "issuer" | "resource")
    {
        return Some(without_credentials(text, |_| "***".into()));
    }
    (!looks_secret("", text)).then(|| text.into())
}
