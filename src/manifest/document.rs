//! Decodes one YAML document into the type that its `apiVersion` and `kind` select.

use super::decode::{Decode, FieldLabel};
use super::yaml::ParsedTree;
use super::{
    AgentDoc, Choice, Code, IdentityDoc, Node, PolicyDoc, Report, ScalarValue, Span, TestDoc,
    ToolDoc, UpstreamDoc, Value, ViewDoc,
};
use crate::suggest::{closest, one_of};

pub(super) const VERSION: &str = "toolgate/v1";

choice!(Kind {
    "Upstream" Upstream, "Tool" Tool, "View" View, "Policy" Policy, "Identity" Identity,
    "Agent" Agent, "Test" Test,
});

#[derive(Debug)]
pub(crate) enum Body {
    Upstream(Box<UpstreamDoc>),
    Tool(Box<ToolDoc>),
    View(Box<ViewDoc>),
    Policy(Box<PolicyDoc>),
    Identity(Box<IdentityDoc>),
    Agent(Box<AgentDoc>),
    Test(Box<TestDoc>),
    /// The document's YAML, version or kind is invalid, and that has been reported.
    Unreadable,
}

#[derive(Debug)]
pub(crate) struct Document {
    pub(crate) body: Body,
    /// As much of the YAML tree as could be parsed. `root.span_at` gives the position of any key.
    pub(crate) root: Node,
    /// This is true if decoding the document reported nothing.
    pub(crate) is_valid: bool,
}

impl Document {
    /// Works even for most unreadable documents, because it looks at the raw tree.
    pub(crate) fn kind(&self) -> Option<Kind> {
        Kind::parse(self.root.get("kind")?.text()?)
    }

    /// Works even for most unreadable documents, like [`kind`](Self::kind).
    pub(crate) fn name(&self) -> Option<&str> {
        self.root.get("name")?.text()
    }

    pub(super) fn read(ParsedTree { root, complete }: ParsedTree, report: &mut Report) -> Self {
        let before = report.diagnostics.len();
        let body = if complete { body(&root, report) } else { None };
        let is_valid = body.is_some() && report.diagnostics.len() == before;
        Self { body: body.unwrap_or(Body::Unreadable), root, is_valid }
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
    // Another `apiVersion` may have other keys, so do not report them as unknown.
    if version.is_none() && root.get("apiVersion").is_some() {
        return None;
    }
    let is_header = |name: &str| {
        let missing = ["apiVersion"].into_iter().filter(|_| version.is_none());
        matches!(name, "apiVersion" | "kind") || closest(name, missing).is_some()
    };
    let entries = root.entries().iter().filter(|entry| !is_header(&entry.name)).cloned().collect();
    let (node, label) =
        (&Node { value: Value::Map(entries), span }, FieldLabel { name: kind, span });
    Some(match Kind::parse(kind)? {
        Kind::Upstream => Body::Upstream(UpstreamDoc::decode(node, label, report)?.into()),
        Kind::Tool => Body::Tool(ToolDoc::decode(node, label, report)?.into()),
        Kind::View => Body::View(ViewDoc::decode(node, label, report)?.into()),
        Kind::Policy => Body::Policy(PolicyDoc::decode(node, label, report)?.into()),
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
        let message = format!("unknown {key} `{text}`");
        report.add(code, root.span_at(&[key]), message, one_of(text, known));
        return None;
    }
    Some((text, node.span))
}
