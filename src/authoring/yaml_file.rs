//! Saves a generated manifest: whole or not at all, and never over another file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::yaml::Yaml;
use crate::manifest::schema_of;

/// Kept in the manifest folder, so that an editor needs no network and no copy of this repository.
const SCHEMA_FILE: &str = ".manifest.schema.json";
const MAX_NAME: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error("`{}` already exists, and is left as it is", .0.display())]
    Exists(PathBuf),
    #[error("`{}` cannot be written: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

/// Any text as a manifest's `name`: other characters become `_`, and it is cut to 64.
pub(crate) fn safe_name(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    let words: Vec<_> = text.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("_").trim_matches(['.', '-']).chars().take(MAX_NAME).collect();
    if name.is_empty() { "unnamed".into() } else { name }
}

/// A name that stays in its folder, is not hidden from the loader, and is no device on Windows.
pub(crate) fn safe_file_name(text: &str) -> String {
    let name = safe_name(text).trim_end_matches('.').to_owned();
    let stem = name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_device = matches!(&*stem, "con" | "prn" | "aux" | "nul")
        || matches!(stem.as_bytes(), [b'c', b'o', b'm', n] | [b'l', b'p', b't', n] if n.is_ascii_digit());
    if is_device { format!("_{name}") } else { name }
}

/// Writes `directory/NAME.yaml` and gives its path. `directory` is the manifest folder `root`, or
/// `root` joined with folders that need not exist yet.
pub(crate) fn create(
    root: &Path,
    directory: &Path,
    name: &str,
    documents: &[Yaml],
) -> Result<PathBuf, WriteError> {
    let path = directory.join(format!("{}.yaml", safe_file_name(name)));
    fs::create_dir_all(directory).map_err(|error| WriteError::Io(directory.into(), error))?;
    let depth = directory.strip_prefix(root).map_or(0, |below| below.components().count());
    let up = if depth == 0 { "./".into() } else { "../".repeat(depth) };
    let body = documents.iter().map(Yaml::as_str).collect::<Vec<_>>().join("---\n");
    create_new(&path, &format!("# yaml-language-server: $schema={up}{SCHEMA_FILE}\n{body}"))?;

    let schema = root.join(SCHEMA_FILE);
    if !schema.exists() {
        match create_new(&schema, &format!("{:#}\n", schema_of(None))) {
            Ok(()) | Err(WriteError::Exists(_)) => {}
            Err(error) => tracing::warn!("editors will offer no completion: {error}"),
        }
    }
    Ok(path)
}

fn create_new(path: &Path, text: &str) -> Result<(), WriteError> {
    let saved = staged(path, text).and_then(|file| Ok(file.persist_noclobber(path)?));
    saved.map(drop).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => WriteError::Exists(path.into()),
        _ => WriteError::Io(path.into(), error),
    })
}

/// A dot file beside `path`, which the loader skips until it is renamed.
pub(super) fn staged(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    // Opened as any file is: a temporary file's own mode would keep the service's user out.
    let open = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), open)?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}
