//! Finding the value that paths apply to, in whichever way the upstream has wrapped it.

use std::borrow::Cow;
use std::cell::RefCell;

use super::ResponseBody;
use super::error::ProjectError;
use super::format::{FormatConverter, max_converted_bytes};
use super::format_error::FormatError;
use super::index::StopIndex;
use super::plan::Plan;
use super::prose::{data_start, holds_data};
use super::rules::Source;
use super::scan::Scanner;
use super::string::{Quoted, utf8};
use super::tool_result::{Block, ResponseParts, ToolResult};
use crate::json::without_bom;

/// The end of a value, and the result of reading it. An error means that the value is not acceptable
/// JSON.
pub(super) type Read<T> = Result<(usize, T), ProjectError>;

/// Finds the source value and hands it to `read`, which must check all of it. Each candidate is read
/// directly, with no check beforehand, so a usual response is read only once.
pub(super) struct SourceFinder<'f, T> {
    pub(super) source: Source,
    /// A wrapper member that a path of this plan names is not unwrapped.
    pub(super) plan: &'f Plan,
    pub(super) read: &'f dyn Fn(Scanner<'_>, usize) -> Read<T>,
}

impl<T> SourceFinder<'_, T> {
    /// Returns the response's parts and the result of `read`. The outer error means that the response
    /// itself is malformed.
    pub(super) fn find<'a>(
        &self,
        response: ResponseBody<'a>,
    ) -> Result<(ResponseParts<'a>, Result<T, ProjectError>), ProjectError> {
        let bytes = match response {
            ResponseBody::Mcp(bytes) => bytes,
            ResponseBody::Rest(body) => {
                let body = without_bom(body);
                let is_blank = body.trim_ascii_start().is_empty();
                let outcome = self.document(if is_blank { b"null" } else { body });
                return Ok((ResponseParts::Body(body), outcome));
            }
        };
        let wants_structured = matches!(self.source, Source::Auto | Source::Structured);
        let mut structured = None;
        let result = ToolResult::read(bytes, |json, at| {
            if !wants_structured {
                return json.skip_long(at, 0);
            }
            let (end, outcome) = self.unwrapped(json, at, 0)?;
            structured = Some(outcome);
            Ok(end)
        })?;
        // Some SDKs write `structuredContent: null` when they have none. It counts as a real null only
        // if the text agrees.
        let is_absent = matches!(result.structured, Some(b"null"))
            && !result.texts_of(Block::Text).all(|text| text.is("null"));
        // Others write `{}`, and send the data as text.
        let has_data = |text: Quoted<'_>| {
            text.decoded().is_ok_and(|it| {
                starts_as_json(&it)
                    || serde_json::from_slice::<Vec<serde::de::IgnoredAny>>(&it).is_ok()
            })
        };
        let is_absent = is_absent
            || (self.source == Source::Auto
                && matches!(result.structured, Some(b"{}"))
                && result.texts_of(Block::Text).any(has_data));
        let outcome = match (structured.filter(|_| !is_absent), self.source) {
            (Some(outcome), _) => Ok(outcome),
            (None, Source::Structured) => Err(ProjectError::NoStructuredContent),
            (None, Source::Blocks) => self.blocks(&result),
            (None, Source::Auto | Source::Text) => match self.only_block(&result, Block::Text) {
                Err(ProjectError::NoJsonBlock) => self.only_block(&result, Block::Resource),
                outcome => outcome,
            },
        };
        Ok((ResponseParts::Tool(result), outcome))
    }

    /// Does what [`Self::find`] does, for a response that `converter` may have to turn into JSON. With no
    /// `limit`, that may grow as much as any response of its size.
    pub(super) fn find_converted<'a>(
        &self,
        converter: Option<&FormatConverter>,
        response: ResponseBody<'a>,
        limit: Option<usize>,
    ) -> Result<(ResponseParts<'a>, Result<T, ProjectError>), ProjectError> {
        let Some(converter) = converter else { return self.find(response) };
        let (ResponseBody::Rest(bytes) | ResponseBody::Mcp(bytes)) = response;
        let limit = limit.unwrap_or_else(|| max_converted_bytes(bytes.len()));
        let (converted, parts) = match response {
            ResponseBody::Rest(body) => {
                (converter.convert(body, limit), ResponseParts::Body(without_bom(body)))
            }
            ResponseBody::Mcp(bytes) => {
                let result = ToolResult::read(bytes, |json, at| json.skip_long(at, 0))?;
                let converted =
                    only_document(&result).and_then(|text| converter.convert(&text, limit));
                (converted, ResponseParts::Tool(result))
            }
        };
        Ok((parts, converted.and_then(|json| self.document(&json))))
    }

    fn only_block(&self, result: &ToolResult<'_>, block: Block) -> Result<T, ProjectError> {
        let (mut found, mut has_broken) = (None, false);
        for text in result.texts_of(block) {
            let text = text.decoded().map_err(|_| ProjectError::NotAToolResult)?;
            match self.document(&text) {
                Err(ProjectError::Syntax) => has_broken |= starts_as_json(&text),
                _ if found.is_some() => return Err(ProjectError::SeveralJsonBlocks),
                outcome => found = Some(outcome?),
            }
        }
        match found {
            // The broken block may be the result, and the other only a note about it.
            Some(_) if has_broken => Err(ProjectError::UnreadableData),
            found => found.ok_or(ProjectError::NoJsonBlock),
        }
    }

    fn blocks(&self, result: &ToolResult<'_>) -> Result<T, ProjectError> {
        let list = RefCell::new(vec![b'[']);
        let append = |json: Scanner<'_>, at| {
            let end = json.skip(at, 0)?;
            // Text after the value would make this block prose.
            if json.past_spaces(end) == json.text.len() {
                let mut list = list.borrow_mut();
                list.reserve(end - at + 1);
                list.extend_from_slice(&json.text[at..end]);
                list.push(b',');
            }
            Ok((end, ()))
        };
        let source_finder = SourceFinder { source: Source::Blocks, plan: self.plan, read: &append };
        let (mut has_prose, mut has_scalar) = (false, false);
        for text in result.texts() {
            let (text, before) =
                (text.decoded().map_err(|_| ProjectError::NotAToolResult)?, list.borrow().len());
            match whole(&text, |json, at| source_finder.unwrapped(json, at, 1)) {
                // Leaving out a record that cannot be read would cut the list short.
                Err(ProjectError::Syntax) if data_start(text.trim_ascii_start()) == Some(0) => {
                    return Err(ProjectError::UnreadableData);
                }
                Err(ProjectError::Syntax) => {
                    has_prose |= !text.trim_ascii().is_empty();
                    list.borrow_mut().truncate(before);
                }
                appended => appended?,
            }
            has_scalar |= list.borrow().get(before).is_some_and(|it| !matches!(it, b'{' | b'['));
        }
        // A list of strings comes as one block for each, of which only `1001` and the like read as JSON.
        if has_prose && has_scalar {
            return Err(ProjectError::UnreadableData);
        }
        let mut list = list.into_inner();
        // If no block is JSON, do not return an empty list: the prose probably describes an error.
        if list.pop_if(|last| *last == b',').is_none() && !result.has_no_blocks() {
            return Err(ProjectError::NoJsonBlock);
        }
        list.push(b']');
        whole(&list, |json, at| self.checked(json, at))
    }

    pub(super) fn document(&self, text: &[u8]) -> Result<T, ProjectError> {
        whole(text, |json, at| self.unwrapped(json, at, 0))
    }

    /// Reads the JSON that a string holds, or else the value as it is. `step` is the one that paths
    /// apply to this value.
    fn unwrapped(&self, json: Scanner<'_>, at: usize, step: usize) -> Read<T> {
        if let Some((string, end)) = self.wrapped(json, at, step) {
            match whole(&string.decoded()?, |json, at| self.checked(json, at)) {
                Err(ProjectError::Syntax) => {}
                outcome => return Ok((end, outcome?)),
            }
        }
        self.checked(json, at)
    }

    fn checked(&self, json: Scanner<'_>, at: usize) -> Read<T> {
        let text = &json.text[at..];
        let index = StopIndex::new(text);
        let (length, outcome) = (self.read)(Scanner::indexed(text, &index), 0)?;
        if !index.is_ascii {
            utf8(&text[..length])?;
        }
        Ok((at + length, outcome))
    }

    /// A string that may hold an object or a list, bare or as an object's only member, and the end
    /// of the value that it is in.
    fn wrapped<'a>(
        &self,
        json: Scanner<'a>,
        at: usize,
        step: usize,
    ) -> Option<(Quoted<'a>, usize)> {
        if json.byte(at) != b'{' {
            return encoded_container(json, at);
        }
        let (key, value) = json.key(json.past_spaces(at + 1)).ok()?;
        let (string, end) = encoded_container(json, value)?;
        let close = json.past_spaces(end);
        (json.byte(close) == b'}' && !self.plan.names_from_top(step, &|it| key.is(it)))
            .then_some((string, close + 1))
    }
}

/// The text block that holds a document in another format than JSON. Others may introduce it in prose.
fn only_document<'a>(result: &ToolResult<'a>) -> Result<Cow<'a, [u8]>, ProjectError> {
    let mut texts = result.texts().map(Quoted::decoded).collect::<Result<Vec<_>, _>>()?;
    if texts.len() > 1 {
        texts.retain(|text| holds_data(text));
    }
    let only = <[_; 1]>::try_from(texts).map(|[only]| only);
    only.map_err(|_| ProjectError::Format(FormatError::NotOneBlock, 0))
}

/// Refines the error for a response with no source value. `projection: text` is suggested only for
/// prose, because on structured data it would pass every field.
pub(super) fn diagnose(parts: &ResponseParts<'_>, error: ProjectError) -> ProjectError {
    let is_data = || parts.prose().is_ok_and(|text| holds_data(&text));
    match error {
        ProjectError::Syntax | ProjectError::NoJsonBlock if is_data() => {
            ProjectError::UnreadableData
        }
        other => other,
    }
}

/// A string that begins like an object or a list, and its end.
pub(super) fn encoded_container(json: Scanner<'_>, at: usize) -> Option<(Quoted<'_>, usize)> {
    let mut rest = json.text.get(at..)?.strip_prefix(b"\"")?;
    loop {
        rest = match rest {
            [b' ', rest @ ..] | [b'\\', b'n' | b'r' | b't', rest @ ..] => rest,
            [b'{' | b'[', ..] | [b'\\', b'u', b'0', b'0', b'5' | b'7', b'b' | b'B', ..] => {
                return json.string(at).ok();
            }
            _ => return None,
        };
    }
}

/// Reads a text that must be one JSON value and nothing else.
fn whole<T>(
    text: &[u8],
    read: impl FnOnce(Scanner<'_>, usize) -> Read<T>,
) -> Result<T, ProjectError> {
    let json = Scanner::new(without_bom(text));
    let (end, outcome) = read(json, json.past_spaces(0))?;
    if json.past_spaces(end) == json.text.len() { Ok(outcome) } else { Err(ProjectError::Syntax) }
}

/// Whether a text begins as an object or a list that is not empty, even if it then breaks off.
fn starts_as_json(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    matches!(text, [b'{' | b'[', ..]) && data_start(text) == Some(0)
}
