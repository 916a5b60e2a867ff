//! Finds what a file declares and disables, even if the file has errors.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::manifest::{Diagnostic, Document, File, Kind, ScalarValue};

/// A document's kind and name. `None` means that it is unreadable and could be anything.
type Mention<'a> = (Option<Kind>, Option<&'a str>);

#[derive(Default)]
pub(super) struct Declared<'a> {
    /// Each declared name, with its document if that was read without an error.
    mentions: HashMap<Mention<'a>, Option<&'a Document>>,
    disabled: HashSet<Mention<'a>>,
    /// The names that more than one document has.
    repeated: HashSet<Mention<'a>>,
    /// For each document of a broken file, its kind and whether it says `enabled: false`.
    sections: Vec<(Option<Kind>, bool)>,
}

impl<'a> Declared<'a> {
    pub(super) fn of(file: &'a File) -> Self {
        let mut declared = Self::default();
        for document in &file.documents {
            let name = label(document).map(|(_, name)| name).or(document.name());
            let enabled = document.root.get("enabled").and_then(|node| bool::parse(node.text()?));
            let sound = Some(document).filter(|document| document.is_valid);
            if declared.mentions.contains_key(&(document.kind(), name)) {
                declared.repeated.insert((document.kind(), name));
            }
            declared.note((document.kind(), name), sound, enabled == Some(false));
        }
        if file.diagnostics.iter().any(Diagnostic::is_error) {
            let lines: Vec<_> = file.source.text.lines().collect();
            (lines.split(|line| line.starts_with("---")))
                .filter(|lines| !lines.iter().all(|line| uncommented(line).is_empty()))
                .for_each(|lines| declared.note_lines(lines));
        }
        declared
    }

    fn note(&mut self, mention: Mention<'a>, sound: Option<&'a Document>, is_disabled: bool) {
        self.mentions.entry(mention).or_insert(sound);
        self.disabled.extend(is_disabled.then_some(mention));
    }

    /// Scans the unindented lines of a broken document for `kind`, `name` and `enabled`. The manual
    /// promises that `enabled: false` works there, and the YAML parser cannot see it: the parser
    /// stops at a syntax error, and keeps only the first of two equal keys.
    fn note_lines(&mut self, lines: &[&'a str]) {
        let values = |key: &'static str| {
            (lines.iter())
                .filter_map(move |line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))
                .map(|value| uncommented(value).trim_matches(['"', '\'']))
        };
        // A section has several kinds if a `---` is missing.
        let kinds: HashSet<_> = values("kind").filter_map(Kind::parse).collect();
        let kind = kinds.iter().next().copied().filter(|_| kinds.len() == 1);
        let is_disabled = values("enabled").any(|value| bool::parse(value) == Some(false));
        values("name").for_each(|name| self.note((kind, Some(name)), None, is_disabled));
        self.sections.push((kind, is_disabled));
    }

    pub(super) fn names(&self, kind: Kind, name: &str) -> bool {
        [Some(kind), None].into_iter().any(|kind| self.mentions.contains_key(&(kind, Some(name))))
    }

    /// Whether the file declares this name, or has a document too broken to rule it out.
    pub(super) fn may_name(&self, kind: Kind, name: &str) -> bool {
        self.names(kind, name)
            || [Some(kind), None].into_iter().any(|kind| self.mentions.contains_key(&(kind, None)))
    }

    pub(super) fn is_repeated(&self, (kind, name): (Kind, &str)) -> bool {
        self.repeated.contains(&(Some(kind), Some(name)))
    }

    pub(super) fn sound_document(&self, kind: Kind, name: &'a str) -> Option<&'a Document> {
        *self.mentions.get(&(Some(kind), Some(name)))?
    }

    /// Lists the tools and upstreams that the file disables.
    ///
    /// A syntax error can hide the name of the document that says `enabled: false`. If that is the
    /// file's only tool, and the `live` version also has just one, then it must be that tool. The
    /// same goes for an upstream.
    pub(super) fn disabled(&self, live: Option<&'a Arc<File>>) -> Vec<(Kind, &'a str)> {
        let mut found = Vec::new();
        for kind in [Kind::Tool, Kind::Upstream] {
            let may_be = |other: &Option<Kind>| other.is_none_or(|other| other == kind);
            let named = self.disabled.iter().filter(|(other, _)| may_be(other));
            found.extend(named.filter_map(|(_, name)| Some((kind, (*name)?))));

            let sections: Vec<_> =
                self.sections.iter().filter(|(other, _)| may_be(other)).collect();
            let labels = live.into_iter().flat_map(|file| &file.documents).filter_map(label);
            let labels: Vec<_> = labels.filter(|(other, _)| *other == kind).collect();
            if let ([(_, true)], [only]) = (&sections[..], &labels[..]) {
                found.push(*only);
            }
        }
        found
    }
}

fn uncommented(text: &str) -> &str {
    text.split('#').next().unwrap_or_default().trim()
}

/// Returns a document's kind and name. There is only one Identity, so its name is ignored. Nothing
/// refers to a Test, so it has no label.
pub(super) fn label(document: &Document) -> Option<(Kind, &str)> {
    match document.kind()? {
        Kind::Identity => Some((Kind::Identity, "")),
        Kind::Test => None,
        kind => Some((kind, document.name()?)),
    }
}
