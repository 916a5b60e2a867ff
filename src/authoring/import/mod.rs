//! Manifests to start from, drafted from another format's description of an upstream.
//!
//! An importer only drafts. Every draft is then loaded as `validate` would load it, and is saved
//! only if it has no error and takes the place of nothing.

pub(crate) mod mcp_json;
mod names;
pub(crate) mod openapi;
mod references;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::yaml::Yaml;
use super::yaml_file::{self, WriteError};
use crate::catalog::{Environment, Folder, LoadOptions, Loaded, Loader, Origin, Tool, Transport};
use crate::json::{Json, ParseError};
use crate::manifest::{Choice, Diagnostic, Kind};

/// Deeper than any description that people write.
const MAX_DEPTH: usize = 128;
/// The name of an upstream's own file, in the folder that it shares with its tools.
const UPSTREAM_FILE: &str = "upstream";

/// Why a file gives no draft at all. None of these quotes the file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SourceError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is not valid JSON: {0}")]
    Json(String),
    #[error("it is not valid YAML: line {}: {}", .0.line(), .0.message())]
    Yaml(Box<Diagnostic>),
    #[error("it is no API description: it has neither `openapi: 3.x` nor `swagger: \"2.0\"`")]
    NotOpenApi,
    #[error("it has no operation under `paths`")]
    NoOperations,
    #[error("it lists no server under `mcpServers` or `servers`")]
    NoServers,
    #[error("nothing in it matches `--only {0}`")]
    NoMatch(String),
}

/// With the comments and trailing commas that editors allow.
fn parse_json(text: &str) -> Result<Json, SourceError> {
    let mut plain = text.to_owned();
    json_strip_comments::strip(&mut plain)
        .map_err(|_| SourceError::Json("a `/` begins no whole comment".into()))?;
    Json::parse(plain.as_bytes(), MAX_DEPTH).map_err(|error| {
        SourceError::Json(match error {
            ParseError::Syntax(error) => {
                let before = &text.as_bytes()[..error.index.min(text.len())];
                let line = 1 + memchr::memchr_iter(b'\n', before).count();
                format!("line {line}: {}", error.error_type)
            }
            other => other.to_string(),
        })
    })
}

/// What an importer made of a file.
#[derive(Default)]
pub(crate) struct Plan {
    upstreams: Vec<UpstreamDraft>,
    skipped: Vec<Skipped>,
}

struct UpstreamDraft {
    draft: Draft,
    variables: Vec<Variable>,
    tools: Vec<Draft>,
}

struct Draft {
    /// What the source calls it.
    label: String,
    name: String,
    file: String,
    yaml: Yaml,
    is_enabled: bool,
    /// What its author should look at.
    notes: Vec<String>,
}

/// One that must be set before the folder loads.
pub(crate) struct Variable {
    pub(crate) name: String,
    /// Where its value is to be found.
    pub(crate) hint: String,
}

pub(crate) struct Skipped {
    pub(crate) what: String,
    pub(crate) why: String,
}

pub(crate) struct Written {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) is_enabled: bool,
    pub(crate) notes: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) upstreams: Vec<Written>,
    pub(crate) tools: Vec<Written>,
    pub(crate) skipped: Vec<Skipped>,
    /// How many of the skipped are in the folder already.
    pub(crate) present: usize,
    pub(crate) variables: Vec<Variable>,
}

impl Plan {
    fn skip(&mut self, what: impl Into<String>, why: impl ToString) {
        self.skipped.push(Skipped { what: what.into(), why: why.to_string() });
    }

    /// Writes into the manifest folder, which need not exist. Also gives the drafts, compiled.
    pub(crate) fn save(self, root: &Path) -> Result<(Report, Loaded), WriteError> {
        let drafts = self
            .upstreams
            .iter()
            .flat_map(|upstream| [&upstream.draft].into_iter().chain(&upstream.tools));
        let drafted = load(Folder::Memory(
            drafts.map(|draft| (draft.key(), draft.yaml.as_str().into())).collect(),
        ));
        let existing = load(Folder::Disk(root.into()));
        let declared = existing.documents().filter_map(|(file, document)| {
            Some((
                (document.kind()?, key(document.kind()?, document.name()?)),
                Origin::of(file, document),
            ))
        });
        let errors = drafted.diagnostics.iter().rev().filter(|diagnostic| diagnostic.is_error());
        let mut saver = Saver {
            root,
            declared: declared.collect(),
            errors: errors.map(|error| (error.file(), error)).collect(),
            report: Report { skipped: self.skipped, ..Report::default() },
        };
        let mut listed = HashSet::new();
        for UpstreamDraft { draft, variables, tools } in self.upstreams {
            let (name, directory) =
                (draft.name.clone(), root.join(yaml_file::safe_file_name(&draft.name)));
            let kept = existing.catalog.upstreams.get(&name);
            let mut is_usable =
                kept.is_some_and(|upstream| matches!(upstream.transport, Transport::Rest(_)));
            if let Some(written) = saver.save(Kind::Upstream, draft, &directory)? {
                saver.report.upstreams.push(written);
                let is_new = |variable: &Variable| listed.insert(variable.name.clone());
                saver.report.variables.extend(variables.into_iter().filter(is_new));
                is_usable = true;
            }
            for tool in tools {
                if is_usable {
                    let written = saver.save(Kind::Tool, tool, &directory)?;
                    saver.report.tools.extend(written);
                } else {
                    let why = format!(
                        "there is no REST upstream `{name}` for it; choose another `--name`"
                    );
                    saver.report.skipped.push(Skipped { what: tool.label, why });
                }
            }
        }
        Ok((saver.report, drafted))
    }
}

impl Draft {
    /// Its path while it is checked.
    fn key(&self) -> PathBuf {
        Path::new(&self.name).join(&self.file)
    }
}

fn load(folder: Folder) -> Loaded {
    let options = LoadOptions { environment: Environment::Offline, ..LoadOptions::default() };
    Loader::new(folder, options).load(&HashSet::new())
}

fn key(kind: Kind, name: &str) -> String {
    if kind == Kind::Tool { Tool::provider_name(name) } else { name.into() }
}

struct Saver<'a> {
    root: &'a Path,
    declared: HashMap<(Kind, String), Origin>,
    /// The first of each draft.
    errors: HashMap<&'a Path, &'a Diagnostic>,
    report: Report,
}

impl Saver<'_> {
    /// `None` where it is skipped.
    fn save(
        &mut self,
        kind: Kind,
        draft: Draft,
        directory: &Path,
    ) -> Result<Option<Written>, WriteError> {
        let why = if let Some(origin) = self.declared.get(&(kind, key(kind, &draft.name))) {
            self.report.present += 1;
            let (kind, at) = (kind.word().to_lowercase(), origin.file.display());
            format!("the {kind} `{}` already exists in {at}, and is left as it is", draft.name)
        } else if let Some(error) = self.errors.get(&*draft.key()) {
            format!("its manifest would not be valid: {}", error.message())
        } else {
            match yaml_file::create(self.root, directory, &draft.file, &[draft.yaml]) {
                Ok(path) => {
                    return Ok(Some(Written {
                        name: draft.name,
                        path,
                        is_enabled: draft.is_enabled,
                        notes: draft.notes,
                    }));
                }
                Err(taken @ WriteError::Exists(_)) => {
                    self.report.present += 1;
                    taken.to_string()
                }
                Err(other) => return Err(other),
            }
        };
        self.report.skipped.push(Skipped { what: draft.label, why });
        Ok(None)
    }
}
