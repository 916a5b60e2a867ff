//! Drafts the manifest of one of an upstream's tools, for a person to review and then enable.

mod draft;
mod error;
mod maps;
mod projection;
mod sample;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::{Declarations, load_offline};
use super::names::safe_name;
use super::restrictions::{Restrictions, policies_of};
use super::text::one_line;
use super::upstream::McpUpstream;
use super::yaml_file;
use crate::catalog::{Folder, Lock, LockedTool};
use crate::manifest::{File, Kind};
use crate::suggest::did_you_mean;
pub(crate) use error::AddError;
pub(crate) use projection::DraftedPaths;
pub(crate) use sample::{Sample, SampleCall, needs_sample};

/// Returns `wanted`, or `UPSTREAM.TOOL` by default. Fails if a manifest already uses that name.
pub(crate) fn free_name(
    upstream: &McpUpstream,
    tool: &str,
    wanted: Option<&str>,
) -> Result<String, AddError> {
    let name =
        wanted.map_or_else(|| safe_name(&format!("{}.{tool}", upstream.name)), str::to_owned);
    match Declarations::of(upstream.folder).conflict(Kind::Tool, &name) {
        Some((other, file)) => Err(AddError::Declared { name: other.into(), file: file.into() }),
        None => Ok(name),
    }
}

pub(crate) fn find_tool<'a>(
    upstream: &McpUpstream,
    lock: &'a Lock,
    name: &str,
) -> Result<&'a LockedTool, AddError> {
    lock.tool(name).ok_or_else(|| {
        let fix = did_you_mean(name, lock.names_near(name)).unwrap_or_else(|| {
            format!("`toolgate sync {}` lists those that it has now", upstream.name)
        });
        AddError::NoSuchTool {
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
) -> Result<(PathBuf, DraftedPaths), AddError> {
    let restrictions = Restrictions::of(&upstream.folder.catalog.policies, Some(name));
    let (yaml, projection) = draft::draft(name, upstream, tool, sample, &restrictions);
    let (own, policies) = (upstream.own_manifests(), policies_of(upstream.folder));
    let drafted = File::parse(format!("the draft of {name}").into(), yaml.as_str().as_bytes());
    load_offline(Folder::Parsed([own, policies, vec![Arc::new(drafted)]].concat())).checked()?;
    let directory = upstream.lock_file.path.parent().unwrap_or(root);
    Ok((yaml_file::create(root, directory, name, &yaml)?, projection))
}
