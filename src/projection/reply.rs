//! The parts of an upstream's answer: an MCP tool result taken apart in one pass, or a REST body.

use std::borrow::Cow;

use super::fault::Fault;
use super::scan::{End, Scanner};
use super::string::{self, Quoted};

pub(super) enum Reply<'a> {
    Tool(ToolResult<'a>),
    Body(&'a [u8]),
}

#[derive(Default)]
pub(super) struct ToolResult<'a> {
    /// The text of each text block.
    pub(super) texts: Vec<Quoted<'a>>,
    has_other_blocks: bool,
    /// `structuredContent`, as it was written.
    pub(super) structured: Option<&'a [u8]>,
    pub(super) is_error: bool,
}

impl<'a> ToolResult<'a> {
    /// `structured` reads that member when it comes by, which saves finding its end first.
    pub(super) fn read(
        bytes: &'a [u8],
        mut structured: impl FnMut(Scanner<'a>, usize) -> End,
    ) -> Result<Self, Fault> {
        const KNOWN: [&str; 4] = ["content", "structuredContent", "isError", "resultType"];
        let (json, mut result, mut seen) = (Scanner(bytes), Self::default(), [false; KNOWN.len()]);
        let start = json.past_spaces(0);
        if json.byte(start) != b'{' {
            return Err(Fault::NotAToolResult);
        }
        let read = json.members(start, |key, at| {
            let Some(known) = KNOWN.iter().position(|name| key.is(name)) else {
                return json.skip(at, 0);
            };
            if std::mem::replace(&mut seen[known], true) {
                return Err(Fault::Duplicate);
            }
            match (KNOWN[known], json.byte(at)) {
                ("structuredContent", _) => {
                    return structured(json, at)
                        .inspect(|&end| result.structured = Some(&bytes[at..end]));
                }
                (_, b'n') => {}
                ("content", b'[') => return json.items(at, |block| result.block(json, block)),
                ("isError", first @ (b't' | b'f')) => result.is_error = first == b't',
                ("resultType", b'"') if json.string(at)?.0.is("complete") => {}
                ("resultType", _) => return Err(Fault::Incomplete),
                _ => return Err(Fault::NotAToolResult),
            }
            json.skip(at, 0)
        });
        match read {
            Ok(_) if seen[..3].contains(&true) => Ok(result),
            Ok(_) | Err(Fault::Syntax) => Err(Fault::NotAToolResult),
            Err(fault) => Err(fault),
        }
    }

    fn block(&mut self, json: Scanner<'a>, at: usize) -> End {
        if json.byte(at) != b'{' {
            return Err(Fault::NotAToolResult);
        }
        let (mut is_text, mut text) = (false, None);
        let end = json.members(at, |key, value| {
            if json.byte(value) != b'"' {
                return json.skip(value, 0);
            }
            let (string, end) = string::pass_over(json.0, value)?;
            if key.is("type") {
                is_text = string.is("text");
            } else if key.is("text") && text.replace(string).is_some() {
                return Err(Fault::Duplicate);
            }
            Ok(end)
        })?;
        match text {
            Some(text) if is_text => self.texts.push(text),
            _ => self.has_other_blocks = true,
        }
        Ok(end)
    }

    /// Whether it has no content block of any type.
    pub(super) fn has_no_blocks(&self) -> bool {
        self.texts.is_empty() && !self.has_other_blocks
    }
}

impl<'a> Reply<'a> {
    /// The body, or the text blocks with a line break between them.
    pub(super) fn prose(&self) -> Result<Cow<'a, [u8]>, Fault> {
        let result = match self {
            Self::Body(body) => return Ok(Cow::Borrowed(body)),
            Self::Tool(result) => result,
        };
        match &result.texts[..] {
            [] if result.has_no_blocks()
                && matches!(result.structured, None | Some(b"null" | b"{}")) =>
            {
                Ok(Cow::default())
            }
            [] => Err(Fault::NoText),
            [text] => text.decoded(),
            texts => Ok(texts
                .iter()
                .map(|text| text.decoded())
                .collect::<Result<Vec<_>, _>>()?
                .join(&b'\n')
                .into()),
        }
    }

    /// What the upstream said of its failure.
    pub(super) fn error_text(&self) -> String {
        match (self.prose(), self) {
            (Ok(text), _) => error_text(&text),
            (_, Self::Tool(ToolResult { structured: Some(value), .. })) => error_text(value),
            _ => String::new(),
        }
    }
}

/// The start of an upstream's text.
pub(super) fn error_text(text: &[u8]) -> String {
    const LIMIT: usize = 8 << 10;
    let mut text = String::from_utf8_lossy(&text[..text.len().min(LIMIT + 4)]).into_owned();
    text.truncate(text.floor_char_boundary(LIMIT));
    text
}
