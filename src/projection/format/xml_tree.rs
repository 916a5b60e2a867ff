//! Parses XML into a flat tree, and checks that it is well-formed. A DTD is skipped and never read.

use std::borrow::Cow;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::projection::error::ProjectError;
use crate::projection::format_error::FormatError;
use crate::projection::scan::MAX_DEPTH;

/// The index of the node whose only child is the root element.
pub(super) const DOCUMENT: usize = 0;

/// The nodes in document order, with an element's attributes as its first children.
pub(super) struct XmlTree<'a>(pub(super) Vec<XmlNode<'a>>);

#[derive(Default)]
pub(super) struct XmlNode<'a> {
    /// The name as it is written, with its prefix. That of an attribute begins with `@`.
    pub(super) name: Cow<'a, str>,
    /// All the text that is directly in the element, without the white space around it. `…` marks
    /// each place inside it where a child has words, as in `Do <b>not</b> ship`.
    pub(super) text: Cow<'a, str>,
    /// The index after the node's last descendant.
    end: u32,
    /// Whether the element says `xsi:nil="true"`.
    pub(super) is_nil: bool,
}

#[derive(Default)]
struct OpenElement {
    index: usize,
    /// The length of its text without the white space at the end.
    trimmed: usize,
    /// Whether a child that is not empty has come since its last text.
    is_interrupted: bool,
}

impl<'a> XmlTree<'a> {
    /// Fails if the nodes would take more than `limit` bytes.
    pub(super) fn parse(text: &'a str, limit: usize) -> Result<Self, ProjectError> {
        let (mut reader, mut tree) = (Reader::from_str(text), Self(vec![XmlNode::default()]));
        let mut open: Vec<OpenElement> = Vec::new();
        let max_nodes = (limit / size_of::<XmlNode>()).min(u32::MAX as usize);
        // Most elements have two tags.
        tree.0.reserve((memchr::memchr_iter(b'<', text.as_bytes()).count() / 2 + 1).min(max_nodes));
        loop {
            let at = reader.buffer_position() as usize;
            let fail = |error| ProjectError::at(error, text, at);
            let malformed = || fail(FormatError::MalformedXml);
            let event = reader.read_event().map_err(|_| malformed())?;
            let has_root = tree.0.len() > 1;
            let (piece, is_layout) = match event {
                Event::Start(_) | Event::Empty(_) if open.is_empty() && has_root => {
                    return Err(malformed());
                }
                Event::Start(_) | Event::Empty(_) if open.len() >= MAX_DEPTH => {
                    return Err(ProjectError::TooDeep);
                }
                Event::Start(ref tag) | Event::Empty(ref tag) => {
                    let element = OpenElement { index: tree.0.len(), ..Default::default() };
                    // The event's name lives only as long as the event, so it is borrowed anew.
                    let name = text.get(at + 1..at + 1 + tag.name().into_inner().len());
                    let name = name.filter(|name| is_name(name)).ok_or_else(malformed)?;
                    tree.open(name, tag, max_nodes).map_err(fail)?;
                    match event {
                        Event::Start(_) => open.push(element),
                        _ => tree.close(&element),
                    }
                    continue;
                }
                Event::End(_) => {
                    let element = open.pop().ok_or_else(malformed)?;
                    tree.close(&element);
                    if let Some(parent) = open.last_mut().filter(|parent| parent.trimmed > 0) {
                        parent.is_interrupted |= !tree.is_empty(element.index);
                    }
                    continue;
                }
                Event::Text(piece) => (piece.xml10_content(), true),
                Event::CData(piece) => (piece.xml10_content(), false),
                Event::GeneralRef(name) => match name.resolve_char_ref() {
                    Ok(Some(character)) => (character.to_string().into(), false),
                    Ok(None) => {
                        let entity = resolve_xml_entity(&name);
                        (entity.ok_or_else(|| fail(FormatError::UnknownEntity))?.into(), false)
                    }
                    Err(_) => return Err(malformed()),
                },
                Event::Eof if has_root && open.is_empty() => break,
                Event::Eof => return Err(malformed()),
                Event::Decl(_) | Event::DocType(_) if has_root => return Err(malformed()),
                Event::Decl(_) | Event::DocType(_) | Event::Comment(_) | Event::PI(_) => continue,
            };
            match open.last_mut() {
                Some(element) => tree.append(element, piece, is_layout),
                None if is_layout && piece.trim_ascii().is_empty() => {}
                None if !has_root && piece.trim_ascii().starts_with(['{', '[']) => {
                    return Err(ProjectError::Format(FormatError::IsJson, 0));
                }
                None => return Err(malformed()),
            }
        }
        tree.close(&OpenElement { index: DOCUMENT, ..Default::default() });
        Ok(tree)
    }

    fn open(
        &mut self,
        name: &'a str,
        tag: &BytesStart,
        max_nodes: usize,
    ) -> Result<(), FormatError> {
        let index = self.0.len();
        self.push(name.into(), "".into(), max_nodes)?;
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|_| FormatError::MalformedXml)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let value = value.map_err(|_| FormatError::MalformedXml)?;
            let name = attribute.key.into_inner();
            if name.ends_with(":nil") {
                self.0[index].is_nil = matches!(&*value, "true" | "1");
            } else if attribute.key.as_namespace_binding().is_none() {
                self.push(format!("@{name}").into(), value.into_owned().into(), max_nodes)?;
            }
        }
        Ok(())
    }

    fn push(
        &mut self,
        name: Cow<'a, str>,
        text: Cow<'a, str>,
        max_nodes: usize,
    ) -> Result<(), FormatError> {
        if self.0.len() >= max_nodes {
            return Err(FormatError::TooLargeAsJson);
        }
        self.0.push(XmlNode { name, text, end: self.0.len() as u32 + 1, is_nil: false });
        Ok(())
    }

    /// White space at either end is dropped only if it `is_layout`, and not CDATA or a reference.
    fn append(&mut self, element: &mut OpenElement, piece: Cow<'a, str>, is_layout: bool) {
        let text = &mut self.0[element.index].text;
        let kept = if is_layout { piece.trim_ascii_end().len() } else { piece.len() };
        let spaces_after = piece.len() - kept;
        if kept > 0 && std::mem::take(&mut element.is_interrupted) {
            text.to_mut().push('…');
        }
        match piece {
            _ if !text.is_empty() => text.to_mut().push_str(&piece),
            Cow::Borrowed(piece) if is_layout => *text = piece.trim_ascii_start().into(),
            Cow::Owned(piece) if is_layout => *text = piece.trim_ascii_start().to_owned().into(),
            piece => *text = piece,
        }
        if kept > 0 {
            element.trimmed = text.len() - spaces_after;
        }
    }

    fn close(&mut self, element: &OpenElement) {
        let end = self.0.len() as u32;
        let node = &mut self.0[element.index];
        node.end = end;
        match &mut node.text {
            Cow::Borrowed(text) => *text = &text[..element.trimmed],
            Cow::Owned(text) => text.truncate(element.trimmed),
        }
    }

    /// The indexes of a node's attributes and elements.
    pub(super) fn children(&self, parent: usize) -> impl Iterator<Item = usize> + Clone {
        let within = move |child: usize| (child < self.0[parent].end as usize).then_some(child);
        std::iter::successors(within(parent + 1), move |&child| within(self.0[child].end as usize))
    }

    /// Whether a node has neither text nor children.
    pub(super) fn is_empty(&self, index: usize) -> bool {
        self.0[index].text.is_empty() && self.children(index).next().is_none()
    }

    fn message(&self, element: usize, is_withheld: &dyn Fn(&str) -> bool) -> Option<&str> {
        const HOLDERS: [&str; 6] = ["message", "msg", "error", "detail", "faultstring", "text"];
        const WRAPPERS: [&str; 5] = ["error", "errors", "body", "fault", "reason"];
        self.children(element).find_map(|child| {
            let XmlNode { name, text, .. } = &self.0[child];
            let name =
                Some(without_prefix(name)).filter(|it| !is_withheld(it))?.to_ascii_lowercase();
            let is_any = |names: &[&str]| names.contains(&name.trim_start_matches('@'));
            if is_any(&HOLDERS) && !text.is_empty() {
                return Some(&**text);
            }
            (element == DOCUMENT || is_any(&WRAPPERS)).then(|| self.message(child, is_withheld))?
        })
    }
}

/// An element's name must not pass for an attribute's or for `#text`.
fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_' || !first.is_ascii())
}

/// Returns `id` for `x:id`, and `@id` for `@x:id`.
pub(super) fn without_prefix(name: &str) -> Cow<'_, str> {
    match name.split_once(':') {
        Some((prefix, local)) if prefix.starts_with('@') => format!("@{local}").into(),
        Some((_, local)) => local.into(),
        None => name.into(),
    }
}

/// The message of an XML error or a SOAP fault. Only the elements that wrap an error are searched, so
/// that no record's own `message` is taken for it.
pub(in crate::projection) fn xml_error_message(
    said: &str,
    is_withheld: &dyn Fn(&str) -> bool,
) -> Option<String> {
    XmlTree::parse(said, usize::MAX).ok()?.message(DOCUMENT, is_withheld).map(str::to_owned)
}
