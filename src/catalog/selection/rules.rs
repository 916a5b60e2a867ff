//! Chooses the version of each View and Policy. They are called rules here.
//!
//! A rule limits what tools in other files return, so it does not wait for its own file. A valid one
//! goes live even from a held file, and a broken one keeps its live version.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{VersionSelector, label};
use crate::catalog::{Catalog, Code, Loaded};
use crate::manifest::{Body, Diagnostic, Document, File, Kind, documents};

pub(super) type Label<'a> = (Kind, &'a str);

/// Where a version of a rule comes from. The earliest variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// It is saved in a file that is not held.
    LoadedFile,
    /// It is saved and valid in a held file, which is also where the rule is live.
    HeldFile,
    /// It is live, and its file is held and has not given the name up.
    Live,
    /// It is saved and valid in a held file, and is new there.
    NewInHeldFile,
    /// It is live, and its absence from its file may not be a deletion.
    Missing,
}

#[derive(Clone, Copy)]
struct Version<'a> {
    source: Source,
    file: &'a Arc<File>,
    document: &'a Document,
}

/// The version of each rule that the next catalog uses.
pub(super) struct ChosenRules<'a>(HashMap<Label<'a>, Version<'a>>);

impl<'a> ChosenRules<'a> {
    /// Whether this document of the file at `path` is the same as the chosen version of its rule.
    pub(super) fn contains(&self, path: &Path, document: &Document) -> bool {
        let chosen: &HashMap<Label, Version> = &self.0;
        rule_label(document).and_then(|label| chosen.get(&label)).is_some_and(|chosen| {
            chosen.file.source.path == path
                && chosen.document.root.digest() == document.root.digest()
        })
    }

    /// Returns files that hold the chosen rules which none of `files` does.
    pub(super) fn extracts(&self, files: &[Arc<File>]) -> Vec<Arc<File>> {
        let mut missing: HashMap<Label, Version> = self.0.clone();
        for (file, document) in documents(files) {
            if let Some(label) = rule_label(document)
                && self.contains(&file.source.path, document)
            {
                missing.remove(&label);
            }
        }
        // The order must not vary, because the revision depends on it.
        let mut by_file = BTreeMap::<_, (&File, Vec<_>)>::new();
        for Version { file, document, .. } in missing.into_values() {
            let key = (&file.source.path, file.digest.as_ref());
            by_file.entry(key).or_insert((file, Vec::new())).1.push(document);
        }
        let extract = |(file, mut documents): (&File, Vec<&Document>)| {
            documents.sort_by_key(|document| document.root.span.start);
            Arc::new(file.extract(&documents))
        };
        by_file.into_values().map(extract).collect()
    }
}

impl<'a> VersionSelector<'a> {
    pub(super) fn choose_rules(&self) -> ChosenRules<'a> {
        let mut versions = Vec::new();
        let mut live_paths = HashMap::new();
        for (file, document) in documents(&self.live.files).chain(documents(&self.live.extracts)) {
            let Some(label) = rule_label(document) else { continue };
            live_paths.insert(label, file.source.path.as_path());
            let source = self.live_source(&file.source.path, label);
            versions.extend(source.map(|source| (label, Version { source, file, document })));
        }
        for (file, document) in documents(&self.saved.files) {
            let Some(label) = rule_label(document) else { continue };
            let path = file.source.path.as_path();
            let source = match self.held.get(path) {
                None => Source::LoadedFile,
                Some(errors) if !self.is_usable(file, document, errors) => continue,
                Some(_) if live_paths.get(&label) == Some(&path) => Source::HeldFile,
                Some(_) => Source::NewInHeldFile,
            };
            versions.push((label, Version { source, file, document }));
        }
        // Whoever can edit the folder must not be able to replace a Policy of a policy file.
        versions.sort_by_key(|(_, Version { source, file, .. })| {
            (*source == Source::Missing || !self.loader.is_policy_file(&file.source.path), *source)
        });
        // A later entry replaces an earlier one, so the best must come last.
        ChosenRules(versions.into_iter().rev().collect())
    }

    /// Learns from a candidate which rules need their other version. Returns whether any does.
    pub(super) fn revise_rules(&mut self, rules: &ChosenRules<'a>, candidate: &Loaded) -> bool {
        let mut is_revised = false;
        for (&label, &Version { source, file, document }) in &rules.0 {
            let path = file.source.path.as_path();
            let is_ruled_out = || {
                let lines = lines_of(file, document);
                let mut violations =
                    candidate.diagnostics.iter().filter(|it| it.code().is_policy_violation());
                violations.any(|found| found.file() == path && lines.contains(&found.line()))
            };
            is_revised |= match source {
                Source::HeldFile | Source::NewInHeldFile => {
                    !is_compiled(document, &candidate.catalog)
                        && self.failed_rules.insert((path, label))
                }
                Source::Live | Source::Missing => {
                    is_ruled_out() && self.ruled_out_views.insert(label)
                }
                Source::LoadedFile => false,
            };
        }
        is_revised
    }

    /// Whether the file has a View or Policy that holding the file would replace or leave out.
    pub(super) fn has_broken_rule(&self, path: &'a Path, errors: &[Diagnostic]) -> bool {
        let Some(saved) = self.files[path].saved else { return false };
        let declared = &self.files[path].declared;
        let is_unusable = |it| rule_label(it).is_some() && !self.is_usable(saved, it, errors);
        let is_hidden = |(kind, name): Label| {
            declared.sound_document(kind, name).is_none()
                && (declared.may_name(kind, name) || is_truncated(errors))
        };
        let live = self.files[path].live.into_iter().flat_map(|file| &file.documents);
        saved.documents.iter().any(is_unusable) || live.filter_map(rule_label).any(is_hidden)
    }

    /// Returns `None` if the live version of this rule was deleted or has been replaced.
    fn live_source(&self, path: &Path, (kind, name): Label) -> Option<Source> {
        let declared = &self.files[path].declared;
        if let Some(errors) = self.held.get(path) {
            if declared.names(kind, name)
                || is_truncated(errors)
                || self.loader.is_policy_file(path)
            {
                return Some(Source::Live);
            }
            // A broken Policy with another name may be this one, since the name may be the mistake.
            // A held file with no saved version is a link that leads nowhere, and may hide it too.
            let may_hide_policy = self.files[path].saved.is_none_or(|file| {
                file.documents.iter().any(|document| {
                    document.kind().is_none_or(|kind| kind == Kind::Policy)
                        && !self.is_usable(file, document, errors)
                })
            });
            if kind == Kind::Policy && may_hide_policy || declared.may_name(kind, name) {
                return Some(Source::Missing);
            }
        }
        let has_moved = self.held.keys().any(|held| self.files[held].declared.names(kind, name));
        // The folder may come back with this Policy broken, and with its tools intact.
        let awaits_folder =
            kind == Kind::Policy && self.is_folder_missing() && !self.loader.is_policy_file(path);
        (has_moved || awaits_folder).then_some(Source::Missing)
    }

    /// Whether a saved rule can go live although its file has these errors.
    fn is_usable(&self, file: &File, document: &Document, errors: &[Diagnostic]) -> bool {
        let Some(label) = rule_label(document).filter(|_| document.is_valid) else { return false };
        let lines = lines_of(file, document);
        let counts = |found: &&Diagnostic| match found.code() {
            // The view may be known again once its own file is held. If not, compiling shows it.
            Code::UnknownView => false,
            // If the live version breaks a policy too, it is no better for the tools under that
            // policy, and the other tools need the saved one.
            code if code.is_policy_violation() => !self.ruled_out_views.contains(&label),
            _ => found.is_error(),
        };
        let path = file.source.path.as_path();
        !is_truncated(errors)
            && !errors
                .iter()
                .chain(&file.diagnostics)
                .filter(counts)
                .any(|it| lines.contains(&it.line()))
            && !self.files[path].declared.is_repeated(label)
            && !self.failed_rules.contains(&(path, label))
    }
}

/// Whether the catalog has this rule, and every View that it names.
fn is_compiled(document: &Document, catalog: &Catalog) -> bool {
    let name = document.name().unwrap_or_default();
    match &document.body {
        Body::View(doc) => {
            let named = doc.all_paths().into_iter().filter_map(|path| path.view_name());
            named.chain([name]).all(|name| catalog.views.contains_key(name))
        }
        _ => catalog.policies.iter().any(|policy| policy.name == name),
    }
}

/// The line numbers from the start of a document to the next `---`.
fn lines_of(file: &File, document: &Document) -> Range<usize> {
    let span = document.root.span;
    let rest = file.source.text.get(span.start as usize..).unwrap_or_default();
    let length = 1 + rest.lines().skip(1).take_while(|line| !line.starts_with("---")).count();
    span.line as usize..span.line as usize + length
}

pub(super) fn is_truncated(errors: &[Diagnostic]) -> bool {
    errors.iter().any(|error| error.code() == Code::TruncatedFile)
}

/// Returns the kind and name of a View or Policy, and `None` for any other document.
pub(super) fn rule_label(document: &Document) -> Option<Label<'_>> {
    label(document).filter(|(kind, _)| matches!(kind, Kind::View | Kind::Policy))
}
