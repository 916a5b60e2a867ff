//! Builds each document's tree from the parser's events, in one pass and within fixed limits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, ScalarStyle, Tag};

use super::node::{MAX_DEPTH, MapEntry};
use super::{Code, Node, Report, Span, Value, syntax};

/// A file's aliases may expand to this many values, plus an allowance for the file's size.
const MAX_REPEATED: usize = 100_000;
/// A long scalar counts as one value for every so many bytes.
const BYTES_PER_VALUE: usize = 32;

pub(super) struct ParsedTree {
    pub(super) root: Node,
    /// This is false after a syntax error. `root` then has only the top-level keys read before it.
    pub(super) complete: bool,
}

/// Parses every non-empty document. After a broken one, parsing resumes at the next.
pub(super) fn parse(report: &mut Report) -> Vec<ParsedTree> {
    let source = report.source;
    let mut parser = Parser::new_from_str(&source.text);
    let allowance = MAX_REPEATED + source.text.len() / BYTES_PER_VALUE;
    let mut builder =
        TreeBuilder { report, open: Vec::new(), root: None, anchors: HashMap::new(), allowance };
    let mut trees = Vec::new();
    while let Some(next) = parser.next_event() {
        let step = match next {
            Ok((Event::DocumentEnd { .. }, _)) => {
                let root = builder.root.take().filter(|root| !matches!(root.value, Value::Null));
                trees.extend(root.map(|root| ParsedTree { root, complete: true }));
                continue;
            }
            Ok((event, span)) => builder.accept(event, span_of(&span.start, &span.end)),
            Err(error) => {
                syntax::explain(&error, span_of(error.marker(), error.marker()), builder.report);
                Err(AbortError)
            }
        };
        if step.is_err() {
            trees.push(ParsedTree { root: builder.partial_root(), complete: false });
            if !matches!(parser.proceed_next_document(), Ok(true)) {
                break;
            }
        }
    }
    trees
}

/// Parses the first document of any YAML file as plain data, or returns its first error.
#[cfg(feature = "cli")]
pub(crate) fn read_value(
    path: &std::path::Path,
    text: String,
) -> Result<crate::json::Json, Box<super::Diagnostic>> {
    let source = super::Source { path: path.into(), text };
    let mut report = Report::new(&source);
    let value = parse(&mut report).first().map(|tree| tree.root.to_json()).unwrap_or_default();
    report.diagnostics.into_iter().next().map_or(Ok(value), |problem| Err(problem.into()))
}

fn span_of(start: &Marker, end: &Marker) -> Span {
    let byte = |marker: &Marker| marker.byte_offset().unwrap_or_default() as u32;
    Span {
        start: byte(start),
        end: byte(end),
        line: start.line() as u32,
        column: start.col() as u32 + 1,
    }
}

/// The document cannot be read any further. The reason has been reported.
struct AbortError;

/// The size that a value would have if every alias in it were expanded.
#[derive(Clone, Copy)]
struct ExpandedSize {
    values: usize,
    depth: usize,
}

/// A list or map that is still being parsed. A map's keys and values alternate in `children`.
struct OpenNode {
    is_map: bool,
    children: Vec<Node>,
    span: Span,
    anchor: usize,
    size: ExpandedSize,
}

struct TreeBuilder<'r, 'a> {
    report: &'r mut Report<'a>,
    open: Vec<OpenNode>,
    /// The root is kept here until the document ends, because an error may still follow it.
    root: Option<Node>,
    anchors: HashMap<usize, (Node, ExpandedSize)>,
    allowance: usize,
}

impl TreeBuilder<'_, '_> {
    fn accept(&mut self, event: Event, span: Span) -> Result<(), AbortError> {
        if let Some(tag) = event.tag().filter(|tag| tag.is_custom()) {
            let message = format!("the tag `{}` means nothing in a manifest", tag.original());
            let fix = "quote a text that begins with `!`; for a variable write `${NAME}`";
            return Err(self.refuse(Code::YamlSyntax, span, &message, fix));
        }
        let (node, size, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let size = ExpandedSize { values: 1 + value.len() / BYTES_PER_VALUE, depth: 0 };
                let value = self.scalar(&value, style, tag.as_deref());
                (Node { value, span }, size, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let (node, size) = self.alias(anchor_id, span)?;
                (node, size, 0)
            }
            Event::SequenceStart { anchor_id, .. } => return self.begin(false, anchor_id, span),
            Event::MappingStart { anchor_id, .. } => return self.begin(true, anchor_id, span),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let OpenNode { is_map, children, span, anchor, size } =
                    self.open.pop().ok_or(AbortError)?;
                let value = if is_map { self.map(&children) } else { Value::List(children.into()) };
                (Node { value, span }, size, anchor)
            }
            _ => return Ok(()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        let Some(parent) = self.open.last_mut() else {
            self.root = Some(node);
            return Ok(());
        };
        parent.size.values += size.values;
        parent.size.depth = parent.size.depth.max(size.depth + 1);
        parent.children.push(node);
        Ok(())
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
        let plain = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
            !tag.is_yaml_core_schema_tag("str")
        });
        let is_key =
            self.open.last().is_some_and(|open| open.is_map && open.children.len() % 2 == 0);
        match text {
            "" | "~" | "null" | "Null" | "NULL" if plain && !is_key => Value::Null,
            _ => Value::Scalar { text: text.into(), plain },
        }
    }

    fn begin(&mut self, is_map: bool, anchor: usize, span: Span) -> Result<(), AbortError> {
        self.check_depth(1, span)?;
        let size = ExpandedSize { values: 1, depth: 1 };
        self.open.push(OpenNode { is_map, children: Vec::new(), span, anchor, size });
        Ok(())
    }

    fn check_depth(&mut self, more: usize, span: Span) -> Result<(), AbortError> {
        if self.open.len() + more <= MAX_DEPTH {
            return Ok(());
        }
        let message = format!("lists and maps are nested deeper than {MAX_DEPTH}");
        let fix = "flatten it; a schema can use `$defs` and `$ref`";
        Err(self.refuse(Code::TooDeep, span, &message, fix))
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(Node, ExpandedSize), AbortError> {
        let Some((node, size)) = self.anchors.get(&anchor).cloned() else {
            let message = "this alias stands inside the value that it names";
            let fix = "a value cannot contain itself";
            return Err(self.refuse(Code::AliasLimit, span, message, fix));
        };
        self.check_depth(size.depth, span)?;
        let Some(left) = self.allowance.checked_sub(size.values) else {
            let message = format!("this file's aliases repeat more than {MAX_REPEATED} values");
            let fix = "use fewer aliases within aliases";
            return Err(self.refuse(Code::AliasLimit, span, &message, fix));
        };
        self.allowance = left;
        Ok((node, size))
    }

    /// Pairs keys with values, and applies `<<` merges. An explicit key wins, then the first merge.
    fn map(&mut self, children: &[Node]) -> Value {
        let mut entries = Vec::with_capacity(children.len() / 2);
        let mut written = HashMap::with_capacity(children.len() / 2);
        let mut merged = Vec::new();
        let pairs = children.as_chunks().0;
        for (at, [key, node]) in pairs.iter().enumerate() {
            let Value::Scalar { text: name, plain } = &key.value else {
                let fix = "quote a value that begins with `{` or `[`";
                self.report.add(Code::YamlSyntax, key.span, "a key must be a text", fix);
                continue;
            };
            if let Some(first) = written.insert(&**name, key.span.line) {
                let message = format!("duplicate key `{name}`: it is already set on line {first}");
                let is_opening = self.open.is_empty() && matches!(&**name, "apiVersion" | "kind");
                let fix = match is_opening {
                    true => "put a line `---` between two documents, or keep one of the two",
                    false => "keep one of the two",
                };
                self.report.add(Code::DuplicateKey, key.span, message, fix);
                let next = pairs.get(at + 1).and_then(|[key, _]| key.text());
                // A `---` is missing, so stop here instead of reporting each later key as a
                // duplicate.
                if is_opening && next.is_some_and(|next| written.contains_key(next)) {
                    break;
                }
            } else if *plain && &**name == "<<" {
                merged = self.merge_sources(node);
            } else {
                entries.push(MapEntry {
                    name: Arc::clone(name),
                    key: key.span,
                    node: node.clone(),
                });
            }
        }
        let mut taken = HashSet::new();
        let inherited = merged.iter().flat_map(|map| map.entries());
        entries.extend(
            inherited.filter(|e| !written.contains_key(&*e.name) && taken.insert(&e.name)).cloned(),
        );
        Value::Map(entries.into())
    }

    fn merge_sources<'n>(&mut self, node: &'n Node) -> Vec<&'n Node> {
        let sources = match &node.value {
            Value::List(items) => items.iter().collect(),
            _ => vec![node],
        };
        if !sources.iter().all(|source| matches!(source.value, Value::Map(_))) {
            let message = "`<<` merges a map, or a list of maps";
            self.report.add(Code::WrongType, node.span, message, "write `<<: *name`");
        }
        sources
    }

    fn refuse(&mut self, code: Code, span: Span, message: &str, fix: &str) -> AbortError {
        self.report.add(code, span, message, fix);
        AbortError
    }

    /// Returns the part of a broken document that was parsed, which usually has its kind and name.
    fn partial_root(&mut self) -> Node {
        match std::mem::take(&mut self.open).first() {
            Some(root) if root.is_map => Node { value: self.map(&root.children), span: root.span },
            _ => self.root.take().unwrap_or(Node { value: Value::Null, span: Span::default() }),
        }
    }
}
