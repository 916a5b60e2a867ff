//! A tool's `parameters`: what a model may send, checked before anything leaves the engine.

use crate::error::{Error, ErrorCode};
use crate::json::Json;

/// Who a schema is shown to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Mcp,
    OpenAi,
    Anthropic,
}

#[derive(Debug, PartialEq)]
pub(crate) struct SchemaProblem {
    /// Where in the schema; list indexes as digits.
    pub(crate) path: Vec<String>,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Parameters {
    schema: Json,
    names: Vec<String>,
    required: Vec<String>,
}

impl Parameters {
    pub(crate) fn compile(schema: Option<&Json>) -> Result<Self, Vec<SchemaProblem>> {
        let schema =
            schema.cloned().unwrap_or_else(|| Json::Object(vec![("type".into(), "object".into())]));
        let listed = |key| schema.get(key).unwrap_or(&Json::Null);
        let names = listed("properties").members().iter().map(|(name, _)| name.clone()).collect();
        let required =
            listed("required").items().iter().map(|name| name.to_text().into_owned()).collect();
        Ok(Self { schema, names, required })
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn required(&self) -> &[String] {
        &self.required
    }

    pub(crate) fn declares(&self, path: &[String]) -> bool {
        path.first().is_none_or(|name| self.names.contains(name))
    }

    pub(crate) fn is_open(&self) -> bool {
        false
    }

    pub(crate) fn schema(&self) -> &Json {
        &self.schema
    }

    pub(crate) fn check(&self, _raw: &[u8]) -> Result<Json, Error> {
        Err(Error::new(ErrorCode::Internal, "arguments cannot be checked yet"))
    }

    pub(crate) fn exported(&self, _format: Format) -> Json {
        self.schema.clone()
    }
}
