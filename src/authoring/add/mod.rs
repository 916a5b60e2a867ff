//! Drafts the manifest of one of an upstream's tools, for a person to review and then enable.

mod draft;
mod maps;
mod parameters;
mod projection;
mod sample;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::load_offline;
use super::names::safe_name;
use super::text::one_line;
use super::upstream::McpUpstream;
use super::yaml_file::{self, WriteError};
use crate::catalog::{Folder, Lock, LockedTool, Tool};
use crate::manifest::{File, Kind, LoadError};
use crate::suggest::did_you_mean;
pub(crate) use projection::Projection;
pub(crate) use sample::{Sample, SampleCall, needs_sample};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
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

/// `wanted`, or else `UPSTREAM.TOOL`, unless a manifest has taken that.
pub(crate) fn free_name(
    upstream: &McpUpstream,
    tool: &str,
    wanted: Option<&str>,
) -> Result<String, Refusal> {
    let name =
        wanted.map_or_else(|| safe_name(&format!("{}.{tool}", upstream.name)), str::to_owned);
    let tools = upstream.folder.documents().filter(|(_, it)| it.kind() == Some(Kind::Tool));
    let mut named = tools.filter_map(|(file, document)| Some((file, document.name()?)));
    match named.find(|(_, other)| Tool::provider_name(other) == Tool::provider_name(&name)) {
        Some((file, other)) => {
            Err(Refusal::Declared { name: other.into(), file: file.source.path.clone() })
        }
        None => Ok(name),
    }
}

pub(crate) fn find_tool<'a>(
    upstream: &McpUpstream,
    lock: &'a Lock,
    name: &str,
) -> Result<&'a LockedTool, Refusal> {
    lock.tool(name).ok_or_else(|| {
        let fix = did_you_mean(name, lock.names_near(name)).unwrap_or_else(|| {
            format!("`toolgate sync {}` lists those that it has now", upstream.name)
        });
        Refusal::NoSuchTool {
            upstream: upstream.name.into(),
            tool: name.into(),
            fix: one_line(&fix),
        }
    })
}

/// Drafts the tool, and writes it beside its upstream's manifest in the folder `root`.
pub(crate) fn write(
    root: &Path,
    upstream: &McpUpstream,
    name: &str,
    tool: &LockedTool,
    sample: Option<&Sample>,
) -> Result<(PathBuf, Projection), Refusal> {
    let (yaml, projection) = draft::draft(name, upstream.name, tool, sample);
    let drafted = File::parse(format!("the draft of {name}").into(), yaml.as_str().as_bytes());
    load_offline(Folder::Parsed([upstream.alone(), vec![Arc::new(drafted)]].concat())).checked()?;
    let directory = upstream.lock_file.path.parent().unwrap_or(root);
    Ok((yaml_file::create(root, directory, name, &yaml)?, projection))
}
