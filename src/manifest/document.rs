//! A file's documents, each sorted by its `apiVersion` and `kind` into the type that reads it.

use std::path::PathBuf;

use aws_lc_rs::digest::{Digest, SHA256, digest};
use schemars::Schema;
use serde_json::json;

use super::decode::{Decode, Label};
use super::suggest::{closest, one_of};
use super::yaml::{self, Tree};
use super::{
    AgentDoc, Choice, Code, Diagnostic, IdentityDoc, Node, Quantity, Report, Source, Span, TestDoc,
    ToolDoc, UpstreamDoc, Value,
};

const VERSION: &str = "toolgate/v1";

choice!(Kind { "Upstream" Upstream, "Tool" Tool, "Identity" Identity, "Agent" Agent, "Test" Test, });

impl Kind {
    /// The JSON Schema of a document of this kind.
    pub(crate) fn schema(self) -> Schema {
        let mut schema = match self {
            Self::Upstream => UpstreamDoc::schema(),
            Self::Tool => ToolDoc::schema(),
            Self::Identity => IdentityDoc::schema(),
            Self::Agent => AgentDoc::schema(),
            Self::Test => TestDoc::schema(),
        }
        .to_value();
        schema["title"] = json!(format!("toolgate {}", self.word()));
        schema["properties"]["apiVersion"] =
            json!({"const": VERSION, "description": "The version of the manifest format."});
        schema["properties"]["kind"] =
            json!({"const": self.word(), "description": "What it declares."});
        if let Some(required) = schema["required"].as_array_mut() {
            required.splice(0..0, [json!("apiVersion"), json!("kind")]);
        }
        Schema::try_from(schema).expect("it is still an object")
    }
}

/// The JSON Schema that editors read: of one kind of document, or of any.
pub(crate) fn schema_of(kind: Option<Kind>) -> serde_json::Value {
    let mut schema = kind.map_or_else(any_kind, |kind| kind.schema().to_value());
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema
}

/// Chooses by `kind`, so that an editor reports against one kind and not against all five.
fn any_kind() -> serde_json::Value {
    let branch = |kind: &Kind| json!({"if": {"properties": {"kind": {"const": kind.word()}}, "required": ["kind"]}, "then": kind.schema()});
    json!({
        "title": "toolgate manifest",
        "description": "One document of a toolgate manifest file.",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"kind": {"enum": Kind::WORDS, "description": "What it declares."}},
        "allOf": Kind::VALUES.iter().map(branch).collect::<Vec<_>>(),
    })
}

#[derive(Debug)]
pub(crate) enum Body {
    Upstream(Box<UpstreamDoc>),
    Tool(Box<ToolDoc>),
    Identity(Box<IdentityDoc>),
    Agent(Box<AgentDoc>),
    Test(Box<TestDoc>),
    /// Its YAML, version or kind is wrong, and that has been reported.
    Unreadable,
}

#[derive(Debug)]
pub(crate) struct Document {
    pub(crate) body: Body,
    /// As much of its tree as could be read. `root.span_at` finds any path in it.
    pub(crate) root: Node,
    /// Whether reading it reported no error.
    pub(crate) is_sound: bool,
}

impl Document {
    /// Known even for most unreadable documents.
    pub(crate) fn kind(&self) -> Option<Kind> {
        Kind::parse(self.root.get("kind")?.text()?)
    }

    /// Known even for most unreadable documents.
    pub(crate) fn name(&self) -> Option<&str> {
        self.root.get("name")?.text()
    }

    fn read(Tree { root, complete }: Tree, report: &mut Report) -> Self {
        let before = report.diagnostics.len();
        let body = if complete { body(&root, report) } else { None };
        let is_sound = body.is_some() && report.diagnostics.len() == before;
        Self { body: body.unwrap_or(Body::Unreadable), root, is_sound }
    }
}

fn body(root: &Node, report: &mut Report) -> Option<Body> {
    if !matches!(root.value, Value::Map(_)) {
        let fix = format!(
            "begin it with `apiVersion: {VERSION}` and a `kind`; separate documents with `---`"
        );
        report.add(Code::WrongType, root.span, "a document must be a map", fix);
        return None;
    }
    let version = header(root, "apiVersion", &[VERSION], Code::UnknownVersion, report);
    let (kind, span) = header(root, "kind", Kind::WORDS, Code::UnknownKind, report)?;
    // The keys of another version are not ours to judge.
    if version.is_none() && root.get("apiVersion").is_some() {
        return None;
    }
    let is_header = |name: &str| {
        let missing = ["apiVersion"].into_iter().filter(|_| version.is_none());
        matches!(name, "apiVersion" | "kind") || closest(name, missing).is_some()
    };
    let entries = root.entries().iter().filter(|entry| !is_header(&entry.name)).cloned().collect();
    let (node, label) = (&Node { value: Value::Map(entries), span }, Label { name: kind, span });
    Some(match Kind::parse(kind)? {
        Kind::Upstream => Body::Upstream(UpstreamDoc::decode(node, label, report)?.into()),
        Kind::Tool => Body::Tool(ToolDoc::decode(node, label, report)?.into()),
        Kind::Identity => Body::Identity(IdentityDoc::decode(node, label, report)?.into()),
        Kind::Agent => Body::Agent(AgentDoc::decode(node, label, report)?.into()),
        Kind::Test => Body::Test(TestDoc::decode(node, label, report)?.into()),
    })
}

fn header<'a>(
    root: &'a Node,
    key: &str,
    known: &[&str],
    code: Code,
    report: &mut Report,
) -> Option<(&'a str, Span)> {
    let Some(node) = root.get(key) else {
        let slip = root.entries().iter().find(|entry| closest(&entry.name, [key]).is_some());
        let fix = match slip {
            Some(_) => format!("did you mean `{key}`?"),
            None => format!("add `{key}: {}`", known.join(" | ")),
        };
        let span = slip.or(root.entries().first()).map_or(root.span, |entry| entry.key);
        report.add(Code::MissingKey, span, format!("this document has no `{key}`"), fix);
        return None;
    };
    let text = node.text().unwrap_or_default();
    if !known.contains(&text) {
        report.add(
            code,
            root.span_at(&[key]),
            format!("unknown {key} `{text}`"),
            one_of(text, known),
        );
        return None;
    }
    Some((text, node.span))
}

#[derive(Debug)]
pub(crate) struct File {
    pub(crate) source: Source,
    pub(crate) documents: Vec<Document>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// Of its bytes.
    pub(crate) digest: Digest,
}

impl File {
    pub(crate) fn parse(path: PathBuf, bytes: &[u8]) -> Self {
        let text = match str::from_utf8(bytes) {
            // Files that were joined with `cat` each bring their own byte order mark.
            Ok(text) => text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"),
            Err(error) => {
                let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
                let fix = "save it as UTF-8, not as UTF-16, GBK or a Windows code page";
                let problem =
                    Diagnostic::new(Code::NotUtf8, &path, line, "this file is not UTF-8", fix);
                return Self { digest: digest(&SHA256, bytes), ..Self::refused(problem) };
            }
        };
        let source = Source { path, text };
        let mut report = Report::new(&source);
        let trees = yaml::parse(&mut report);
        let documents = trees.into_iter().map(|tree| Document::read(tree, &mut report)).collect();
        let diagnostics = report.diagnostics;
        Self { source, documents, diagnostics, digest: digest(&SHA256, bytes) }
    }

    /// This file as if it held only that document, and that had no `enabled`.
    pub(crate) fn only_enabled(&self, document: &Document) -> Self {
        let source = Source { path: self.source.path.clone(), text: self.source.text.clone() };
        let entries = document.root.entries().iter().filter(|entry| &*entry.name != "enabled");
        let root = Node { value: Value::Map(entries.cloned().collect()), span: document.root.span };
        let mut report = Report::new(&source);
        let documents = vec![Document::read(Tree { root, complete: true }, &mut report)];
        Self { diagnostics: report.diagnostics, source, documents, digest: self.digest }
    }

    /// Stands for a file or folder that could hold anything.
    pub(super) fn refused(problem: Diagnostic) -> Self {
        let root = Node { value: Value::Null, span: Span::default() };
        Self {
            source: Source { path: problem.file().to_owned(), text: String::new() },
            documents: vec![Document { body: Body::Unreadable, root, is_sound: false }],
            digest: digest(&SHA256, problem.message().as_bytes()),
            diagnostics: vec![problem],
        }
    }

    pub(super) fn holds(&self, bytes: &[u8]) -> bool {
        self.digest.as_ref() == digest(&SHA256, bytes).as_ref()
    }
}
