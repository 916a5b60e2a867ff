//! Ways in for benchmarks and fuzz targets, which see only public items. No part of the API.

pub mod fuzz;

use crate::json::Json;
use crate::projection::Projected;
use crate::projection::{
    Condition, Field, Mask, Projector, Query, ResponseBody, ResultRules, Selection,
};

/// A compiled projection with no limit on its output.
#[derive(Debug)]
pub struct Projection(Projector);

impl Projection {
    /// `masked` paths get `last4`; `success` is a path that must lead to 0. `None` if a path is refused.
    pub fn new(plain: &[&str], masked: &[&str], success: Option<&str>) -> Option<Self> {
        let field =
            |mask| move |path: &&str| Field { path: (*path).into(), mask, ..Field::default() };
        let fields =
            plain.iter().map(field(None)).chain(masked.iter().map(field(Some(Mask::Last4))));
        let success = success.map(Query::parse).transpose().ok()?;
        let success =
            success.map(|path| Condition { path, equals: vec![Json::Number("0".into())] });
        let rules = ResultRules { success, max_bytes: usize::MAX, ..ResultRules::default() };
        Projector::compile(Selection::Fields(fields.collect()), rules).ok().map(Self)
    }

    /// Projects bytes that begin with an MCP tool result.
    pub fn of_tool_result(&self, bytes: &[u8]) -> Option<Projected> {
        self.0.project(ResponseBody::Mcp(bytes)).ok()
    }

    /// Projects a REST body.
    pub fn of_body(&self, bytes: &[u8]) -> Option<Projected> {
        self.0.project(ResponseBody::Rest(bytes)).ok()
    }
}
