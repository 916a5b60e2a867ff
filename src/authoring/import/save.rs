//! Writes each valid draft, unless it would overwrite a file or clash with a declared name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plan::{Draft, ImportPlan, UpstreamDraft, Variable};
use crate::authoring::folder::{Declarations, load_offline};
use crate::authoring::names::safe_file_name;
use crate::authoring::restrictions::policies_of;
use crate::authoring::yaml_file::{self, WriteError};
use crate::catalog::{Folder, Loaded};
use crate::manifest::{Choice, Diagnostic, File, Kind};

#[derive(Default)]
pub(crate) struct ImportSummary {
    pub(crate) upstreams: Vec<(PathBuf, Draft)>,
    pub(crate) tools: Vec<(PathBuf, Draft)>,
    pub(crate) skipped: Vec<String>,
    /// This many of the skipped drafts are already in the folder.
    pub(crate) present: usize,
    pub(crate) variables: Vec<Variable>,
}

impl ImportPlan {
    /// Writes the drafts under `root`, which need not exist. Also returns them compiled.
    /// `existing` is that folder, loaded offline.
    pub(crate) fn save(
        self,
        root: &Path,
        existing: &Loaded,
    ) -> Result<(ImportSummary, Loaded), WriteError> {
        let policies = policies_of(existing);
        let drafts = self
            .upstreams
            .iter()
            .flat_map(|upstream| [&upstream.draft].into_iter().chain(&upstream.tools));
        let drafted =
            load_offline(Folder::Parsed(drafts.map(Draft::parsed).chain(policies).collect()));
        let mut findings = HashMap::<_, Vec<_>>::new();
        for found in &drafted.diagnostics {
            findings.entry(found.file()).or_default().push(found);
        }
        let mut saver = Saver {
            root,
            declared: Declarations::of(existing),
            findings,
            summary: ImportSummary { skipped: self.skipped, ..ImportSummary::default() },
        };
        let mut listed = HashSet::new();
        for UpstreamDraft { draft, variables, tools } in self.upstreams {
            let (name, directory) = (draft.name.clone(), root.join(safe_file_name(&draft.name)));
            let kept = existing.catalog.upstreams.get(&name);
            let mut is_usable = kept.is_some_and(|upstream| !upstream.transport.is_mcp());
            if saver.save(Kind::Upstream, draft, &directory)? {
                let is_new = |variable: &Variable| listed.insert(variable.name.clone());
                saver.summary.variables.extend(variables.into_iter().filter(is_new));
                is_usable = true;
            }
            for tool in tools {
                if is_usable {
                    saver.save(Kind::Tool, tool, &directory)?;
                } else {
                    saver.summary.skipped.push(format!(
                        "{}: there is no REST upstream `{name}` for it; choose another `--name`",
                        tool.label
                    ));
                }
            }
        }
        Ok((saver.summary, drafted))
    }
}

impl Draft {
    /// Returns the in-memory path under which the draft is validated.
    fn path(&self) -> PathBuf {
        Path::new(&self.name).join(format!("{}.yaml", self.file))
    }

    fn parsed(&self) -> Arc<File> {
        Arc::new(File::parse(self.path(), self.yaml.as_str().as_bytes()))
    }
}

struct Saver<'a> {
    root: &'a Path,
    declared: Declarations<'a>,
    /// The diagnostics of each draft, by its in-memory path.
    findings: HashMap<&'a Path, Vec<&'a Diagnostic>>,
    summary: ImportSummary,
}

impl Saver<'_> {
    /// Returns false if the draft is skipped.
    fn save(&mut self, kind: Kind, mut draft: Draft, directory: &Path) -> Result<bool, WriteError> {
        let findings = self.findings.remove(&*draft.path()).unwrap_or_default();
        let why = if let Some((_, file)) = self.declared.conflict(kind, &draft.name) {
            self.summary.present += 1;
            let (kind, at) = (kind.word().to_lowercase(), file.display());
            format!("the {kind} `{}` already exists in {at}, and is left as it is", draft.name)
        } else if let Some(error) = findings.iter().find(|found| found.is_error()) {
            format!("its manifest would not be valid: {}", error.message())
        } else {
            match yaml_file::create(self.root, directory, &draft.file, &draft.yaml) {
                Ok(path) => {
                    draft.notes.extend(findings.iter().map(|warning| warning.message().to_owned()));
                    let ImportSummary { tools, upstreams, .. } = &mut self.summary;
                    let saved = if kind == Kind::Tool { tools } else { upstreams };
                    saved.push((path, draft));
                    return Ok(true);
                }
                Err(taken @ WriteError::Exists(_)) => {
                    self.summary.present += 1;
                    taken.to_string()
                }
                Err(other) => return Err(other),
            }
        };
        self.summary.skipped.push(format!("{}: {why}", draft.label));
        Ok(false)
    }
}
