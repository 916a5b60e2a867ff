//! Parses the bytes of one manifest file into documents.

use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::digest::{Context, Digest, SHA256, digest};

use super::yaml::{self, ParsedTree};
use super::{Body, Choice, Code, Diagnostic, Document, Kind, Node, Report, Source, Span, Value};

#[derive(Debug)]
pub(crate) struct File {
    pub(crate) source: Source,
    pub(crate) documents: Vec<Document>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The hash of the file's bytes, and of any later [edit](Self::edited).
    pub(crate) digest: Digest,
}

/// Every document of these files, with its file.
pub(crate) fn documents(files: &[Arc<File>]) -> impl Iterator<Item = (&Arc<File>, &Document)> {
    files.iter().flat_map(|file| file.documents.iter().map(move |document| (file, document)))
}

impl File {
    pub(crate) fn parse(path: PathBuf, bytes: &[u8]) -> Self {
        let text = match str::from_utf8(bytes) {
            // Files that were joined with `cat` each bring their own byte order mark.
            Ok(text) => text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"),
            Err(error) => {
                let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
                let fix = "save it as UTF-8, not as UTF-16, GBK or a Windows code page";
                let diagnostic =
                    Diagnostic::new(Code::NotUtf8, &path, line, "this file is not UTF-8", fix);
                return Self { digest: digest(&SHA256, bytes), ..Self::refused(diagnostic) };
            }
        };
        let source = Source { path, text };
        let mut report = Report::new(&source);
        let trees = yaml::parse(&mut report);
        let documents = trees.into_iter().map(|tree| Document::read(tree, &mut report)).collect();
        let diagnostics = report.diagnostics;
        Self { source, documents, diagnostics, digest: digest(&SHA256, bytes) }
    }

    /// Parses a file that `--policy` names. A document of any other kind is reported and dropped.
    pub(super) fn parse_policies(path: PathBuf, bytes: &[u8]) -> Self {
        let mut file = Self::parse(path, bytes);
        let mut report = Report::new(&file.source);
        if file.is_blank() {
            let fix = "write a document with `kind: Policy` in it, or leave out `--policy`";
            let (path, message) = (&file.source.path, "this policy file holds no Policy");
            file.diagnostics.push(Diagnostic::new(Code::InvalidPolicyFile, path, 1, message, fix));
        }
        file.documents.retain(|document| {
            let Some(kind) = document.kind().filter(|kind| *kind != Kind::Policy) else {
                return true;
            };
            let message = format!("a policy file cannot hold a document of kind {}", kind.word());
            let fix = "move it to the manifest folder; this file is only for `kind: Policy`";
            report.add(Code::InvalidPolicyFile, document.root.span_at(&["kind"]), message, fix);
            false
        });
        file.diagnostics.append(&mut report.diagnostics);
        file
    }

    /// Whether the file holds nothing but comments and white space.
    pub(crate) fn is_blank(&self) -> bool {
        self.documents.is_empty() && self.diagnostics.is_empty()
    }

    /// Returns a copy that contains only `document`, with its `enabled` key removed.
    #[cfg(feature = "cli")]
    pub(crate) fn only_enabled(&self, document: &Document) -> Self {
        let entries = document.root.entries().iter().filter(|entry| &*entry.name != "enabled");
        let root = Node { value: Value::Map(entries.cloned().collect()), span: document.root.span };
        self.with_roots(vec![root])
    }

    /// Replaces each document with the result of `edit`, or drops it on `None`. If nothing changes,
    /// the same `Arc` is returned, so that the file is not compiled again.
    pub(crate) fn edited(file: &Arc<Self>, edit: impl Fn(&Document) -> Option<Node>) -> Arc<Self> {
        let roots: Vec<_> = file.documents.iter().filter_map(edit).collect();
        let is_same = |(root, document): (&Node, &Document)| {
            std::ptr::eq(root.entries(), document.root.entries())
                || root.digest() == document.root.digest()
        };
        // Leave a file with errors alone: rebuilding it from its trees would lose the YAML errors.
        if file.diagnostics.iter().any(Diagnostic::is_error)
            || roots.len() == file.documents.len() && roots.iter().zip(&file.documents).all(is_same)
        {
            return Arc::clone(file);
        }
        Arc::new(file.rebuilt(roots, file.digest.as_ref()))
    }

    /// Returns a copy with only these of the file's documents. None of them may have an error in its
    /// YAML, because that would be lost. The digest ignores the rest of the file.
    pub(crate) fn extract(&self, documents: &[&Document]) -> Self {
        self.rebuilt(documents.iter().map(|document| document.root.clone()).collect(), &[])
    }

    fn rebuilt(&self, roots: Vec<Node>, digest_prefix: &[u8]) -> Self {
        let mut all = Context::new(&SHA256);
        all.update(digest_prefix);
        roots.iter().for_each(|root| all.update(&root.digest().to_le_bytes()));
        Self { digest: all.finish(), ..self.with_roots(roots) }
    }

    fn with_roots(&self, roots: Vec<Node>) -> Self {
        let source = Source { path: self.source.path.clone(), text: self.source.text.clone() };
        let mut report = Report::new(&source);
        let read = |root| Document::read(ParsedTree { root, complete: true }, &mut report);
        let documents = roots.into_iter().map(read).collect();
        Self { diagnostics: report.diagnostics, source, documents, digest: self.digest }
    }

    /// Makes a placeholder for a file or folder that could not be read, and so might declare
    /// anything.
    pub(super) fn refused(diagnostic: Diagnostic) -> Self {
        let root = Node { value: Value::Null, span: Span::default() };
        Self {
            source: Source { path: diagnostic.file().to_owned(), text: String::new() },
            documents: vec![Document { body: Body::Unreadable, root, is_valid: false }],
            digest: digest(&SHA256, diagnostic.message().as_bytes()),
            diagnostics: vec![diagnostic],
        }
    }

    pub(super) fn holds(&self, bytes: &[u8]) -> bool {
        self.digest.as_ref() == digest(&SHA256, bytes).as_ref()
    }
}
