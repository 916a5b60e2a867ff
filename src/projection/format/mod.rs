//! Reads NDJSON, CSV, TSV and XML as JSON, so that one projector serves every format.

mod expected;
mod ndjson;
mod table;
mod xml;
mod xml_states;
mod xml_tree;

use std::sync::Arc;

use self::expected::Expected;
use super::error::ProjectError;
use super::fields::FieldError;
use super::linked::Linked;
use super::path::Query;
use super::policy::ResultPolicy;
use super::rules::{BodyFormat, ResultRules};
use super::string::utf8;
use crate::json::without_bom;

pub(super) use self::xml_tree::xml_error_message;

/// Turns the responses of one tool into JSON.
#[derive(Debug)]
pub(super) struct FormatConverter {
    format: BodyFormat,
    expected: Expected,
    policies: Vec<Arc<ResultPolicy>>,
}

impl FormatConverter {
    /// Returns `None` for JSON, which needs no conversion.
    pub(super) fn new(
        linked: &Linked,
        rules: &ResultRules,
        policies: &[Arc<ResultPolicy>],
    ) -> Result<Option<Box<Self>>, Vec<FieldError>> {
        match rules.format {
            BodyFormat::Json => return Ok(None),
            BodyFormat::Xml => xml::check_prefixed_names(linked, policies)?,
            BodyFormat::Ndjson | BodyFormat::Csv | BodyFormat::Tsv => {}
        }
        let (format, expected) = (rules.format, Expected::new(linked, rules));
        Ok(Some(Box::new(Self { format, expected, policies: policies.to_vec() })))
    }

    pub(super) fn expect_path(&mut self, path: &Query) {
        self.expected.add_from_top(path);
    }

    /// Fails if the JSON, or the tree of an XML document, would take over `limit` bytes.
    pub(super) fn convert(&self, body: &[u8], limit: usize) -> Result<Vec<u8>, ProjectError> {
        let text = utf8(without_bom(body))?;
        match self.format {
            BodyFormat::Json => Ok(body.to_vec()),
            BodyFormat::Ndjson => ndjson::to_json(text),
            BodyFormat::Csv => table::to_json(text, b',', &self.expected, limit),
            BodyFormat::Tsv => table::to_json(text, b'\t', &self.expected, limit),
            BodyFormat::Xml => xml::to_json(text, &self.expected, &self.policies, limit),
        }
    }
}

/// JSON repeats a table's header in every row, so a small response could fill the memory. A small one
/// may grow 64 times, which leaves room for long column names over short values, and a large one 4
/// times.
pub(super) fn max_converted_bytes(length: usize) -> usize {
    length.saturating_mul(64).clamp(4 << 20, 64 << 20).max(length.saturating_mul(4))
}

/// The limits under which to try converting a response, in rising order. Memory is reserved for each
/// try, and the first is enough for most responses.
pub(super) fn conversion_limits(length: usize) -> impl Iterator<Item = usize> + use<> {
    let most = max_converted_bytes(length);
    let raise = move |&limit: &usize| (limit < most).then(|| limit.saturating_mul(4).min(most));
    std::iter::successors(Some(length.saturating_mul(4).max(16 << 10)), raise)
}
