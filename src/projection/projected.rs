//! The only form in which an upstream's data may leave the engine.

use std::fmt;

use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::altered::OutputFacts;
use super::error::ProjectError;
use super::index::StopIndex;
use super::path::{Evaluator, Query};
use super::raw::RawTree;
use super::scan::Scanner;
use super::string::utf8;

/// How a page's wrapper begins, and how it goes on after the data.
pub(super) const DATA_KEY: &str = r#"{"data":"#;
pub(super) const NEXT_KEY: &str = r#","next":"#;

/// A tool's result, cut down to what its manifest names: compact, valid JSON text.
///
/// Only the projector can make one. `Debug` shows its size and none of its content.
#[derive(Clone)]
pub struct Projected {
    text: String,
    /// Whether the text is `{"data": …, "next": …}`, with or without a `total`.
    is_page: bool,
    /// `None` unless a step's outputs may read the result.
    pub(super) facts: Option<Box<OutputFacts>>,
}

impl PartialEq for Projected {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Projected {}

impl Projected {
    pub(super) fn new(json: Vec<u8>) -> Result<Self, ProjectError> {
        // SIMD validation plus a copy is faster than `String::from_utf8`, especially on Chinese text,
        // and frees the buffer's spare capacity. A very large result is not copied, to save memory.
        let text = if json.len() <= 2 << 20 {
            utf8(&json)?.to_owned()
        } else {
            String::from_utf8(json).map_err(|_| ProjectError::NotUtf8)?
        };
        Ok(Self { text, is_page: false, facts: None })
    }

    /// The answer of `search_tools`, which holds text from manifests and none from an upstream.
    pub(crate) fn of_tool_list(list: &impl serde::Serialize) -> Self {
        let text = serde_json::to_string(list).expect("a tool list serializes");
        Self { text, is_page: false, facts: None }
    }

    pub(super) fn into_page(self) -> Self {
        Self { is_page: true, ..self }
    }

    /// Splits a page into its data and what follows `"next":`. A cursor holds no quote, so the last such
    /// key is the wrapper's.
    fn page_parts(&self) -> Option<(&str, &str)> {
        self.text.strip_prefix(DATA_KEY).filter(|_| self.is_page)?.rsplit_once(NEXT_KEY)
    }

    /// The result without a page's wrapper.
    pub(crate) fn data(&self) -> &str {
        self.page_parts().map_or(&self.text, |(data, _)| data)
    }

    /// The `cursor` argument that asks for the next page. It is `None` after the last page, and for
    /// a tool with no `page`.
    pub fn next_cursor(&self) -> Option<&str> {
        self.page_parts()?.1.strip_prefix('"')?.split('"').next()
    }

    /// The values at a path, as they are written. A page's wrapper is not a part of the path.
    pub(crate) fn select<'a>(&'a self, path: &'a Query) -> Vec<&'a str> {
        let data = self.data();
        let index = StopIndex::new(data.as_bytes());
        let (json, mut values) = (Scanner::indexed(data.as_bytes(), &index), Vec::new());
        Evaluator::new(RawTree::new(json), 0).select(path.steps(), 0, &mut |at| {
            values.extend(json.skip(at, 0).ok().map(|end| &data[at..end]));
        });
        values
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The JSON text, without a copy.
    pub fn into_string(self) -> String {
        self.text
    }

    /// Reads the result into a type of yours.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, serde_json::Error> {
        serde_json::from_str(&self.text)
    }
}

impl fmt::Display for Projected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Projected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Projected({} bytes)", self.text.len())
    }
}

/// With `serde_json`, writes the text as it is, so that numbers keep their digits.
impl Serialize for Projected {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse::<&RawValue>().map_err(S::Error::custom)?.serialize(serializer)
    }
}
