//! Lists a caller's tools, and describes each in the format that each kind of client expects.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Engine;
use super::authorize::Rights;
use crate::arguments::Format;
use crate::caller::Caller;
use crate::catalog::{Catalog, Grants, Tool, built_in};
use crate::error::Error;
use crate::json::Json;
use crate::mcp::Revision;
use crate::projection::ResultSchema;

/// A list's format, and the revision that an MCP client speaks.
#[derive(Clone, Copy)]
pub(crate) struct ListFormat {
    pub(crate) format: Format,
    pub(crate) revision: Revision,
}

impl From<Format> for ListFormat {
    fn from(format: Format) -> Self {
        Self { format, revision: Revision::LATEST }
    }
}

impl Engine {
    /// Lists the tools that this caller may call, sorted by name. It fails for a caller whom every
    /// call would refuse, such as one whose agent does not exist. For an agent with
    /// `discovery: search`, it lists `call_tool` and `search_tools` instead.
    pub fn tools(&self, caller: &Caller) -> Result<Vec<ToolInfo>, Error> {
        let catalog = self.catalog();
        let rights = Rights::for_every_tool(&catalog, caller)?;
        let mut permitted = catalog.tools.iter().filter(|tool| rights.permit(tool));
        let info = |tool| ToolInfo::new(&catalog, caller, tool);
        if rights.discovers_by_search() {
            let both = built_in::tools(permitted.all(|tool| tool.read_only));
            return Ok(both.into_iter().map(info).collect());
        }
        Ok(permitted.map(info).collect())
    }

    /// Whether this caller's results from the tool are objects, unless they are empty.
    #[cfg(feature = "server")]
    pub(crate) fn returns_object(&self, caller: &Caller, name: &str) -> bool {
        let catalog = self.catalog();
        catalog
            .tool(name)
            .is_some_and(|tool| ToolInfo::new(&catalog, caller, tool).returns_object())
    }
}

/// One tool that a caller may call.
#[derive(Clone)]
pub struct ToolInfo {
    tool: Arc<Tool>,
    /// These two decide which fields the caller sees. Only an `outputSchema` needs that worked out.
    catalog: Arc<Catalog>,
    caller: Caller,
}

impl fmt::Debug for ToolInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolInfo").field("name", &self.name()).finish_non_exhaustive()
    }
}

impl ToolInfo {
    pub(super) fn new(catalog: &Arc<Catalog>, caller: &Caller, tool: &Arc<Tool>) -> Self {
        Self { tool: tool.clone(), catalog: catalog.clone(), caller: caller.clone() }
    }

    /// The manifest's name, such as `xiaoqu.agent_list`.
    pub fn name(&self) -> &str {
        &self.tool.name
    }

    /// The name in a tool list, such as `xiaoqu_agent_list`. A call may use either name.
    pub fn provider_name(&self) -> &str {
        &self.tool.provider_name
    }

    /// What the model is told that the tool does.
    pub fn description(&self) -> &str {
        &self.tool.description
    }

    /// The manifest's `deprecated` text. A definition has it at the start of its description.
    pub fn deprecated(&self) -> Option<&str> {
        self.tool.deprecated.as_deref()
    }

    /// Whether the manifest says that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.tool.read_only
    }

    /// The entry for a tool list in the given format.
    pub fn definition(&self, format: Format) -> Value {
        self.ordered_definition(format.into()).to_value()
    }

    /// The same entry as JSON text, which keeps the order of the parameters and every digit.
    pub fn definition_json(&self, format: Format) -> String {
        self.ordered_definition(format.into()).to_string()
    }

    pub(crate) fn ordered_definition(&self, ListFormat { format, revision }: ListFormat) -> Json {
        let tool = &*self.tool;
        let name = match format {
            Format::Gemini => Tool::gemini_name(&tool.name),
            _ => tool.provider_name.clone(),
        };
        let description = match &tool.deprecated {
            Some(advice) => format!("Deprecated: {advice}\n\n{}", tool.description),
            None => tool.description.clone(),
        };
        let mut members = vec![("name", name.into()), ("description", description.into())];
        let schema = tool.parameters.exported(format);
        match format {
            Format::Mcp => {
                members.extend(tool.title.as_deref().map(|title| ("title", title.into())));
                let hints = [
                    ("readOnlyHint", tool.read_only),
                    ("destructiveHint", !tool.read_only),
                    ("idempotentHint", tool.read_only),
                ];
                let hints = Json::object(hints.map(|(name, value)| (name, Json::Bool(value))));
                members.push(("inputSchema", schema));
                members.extend(self.output_schema(revision).map(|it| ("outputSchema", it)));
                members.push(("annotations", hints));
                members.extend(tool.meta.clone().map(|meta| ("_meta", meta)));
            }
            Format::OpenAi => {
                members.push(("parameters", schema));
                members = vec![("type", "function".into()), ("function", Json::object(members))];
            }
            Format::OpenAiResponses => {
                members.insert(0, ("type", "function".into()));
                // Strict mode would make the model send every optional argument.
                members.extend([("parameters", schema), ("strict", false.into())]);
            }
            Format::Anthropic => members.push(("input_schema", schema)),
            // Gemini's `parameters` takes only a subset of OpenAPI 3.0.
            Format::Gemini => members.push(("parametersJsonSchema", schema)),
        }
        Json::object(members)
    }

    /// Up to 2025-11-25, MCP allows a schema only for a result that is an object.
    fn output_schema(&self, revision: Revision) -> Option<Json> {
        let as_object = !revision.is_stateless();
        if self.tool.is_built_in() || (as_object && !self.returns_object()) {
            return None;
        }
        let mut definitions = Vec::new();
        let mut schema = self.write_result(&self.tool, as_object, &mut definitions);
        if let (Json::Object(keywords), false) = (&mut schema, definitions.is_empty()) {
            keywords.push(("$defs".into(), Json::Object(definitions)));
        }
        Some(schema)
    }

    /// Whether every result that is not empty is an object.
    fn returns_object(&self) -> bool {
        let tool = &*self.tool;
        let is_wrapped = tool.page.is_some() || !tool.returned_steps().is_empty();
        !tool.is_built_in() && (is_wrapped || self.projected(tool).is_object())
    }

    /// Describes what the caller gets of this tool's response, or of one of its steps'.
    fn projected(&self, Tool { projector, .. }: &Tool) -> Arc<ResultSchema> {
        let rights = Rights::granted(&self.catalog, &self.caller);
        let holds = |needed: &Grants| rights.as_ref().is_ok_and(|rights| rights.hold(needed));
        projector.result_schema(&projector.field_viewer(&holds))
    }

    fn write_result(
        &self,
        tool: &Tool,
        as_object: bool,
        definitions: &mut Vec<(String, Json)>,
    ) -> Json {
        if let Some(page) = &tool.page {
            let nullable =
                |kind: &str| Json::object([("type", Json::List(vec![kind.into(), "null".into()]))]);
            let data = self.projected(tool).write(false, definitions);
            let mut members = vec![("data", data), ("next", nullable("string"))];
            members.extend(page.total.as_ref().map(|_| ("total", nullable("integer"))));
            return object_of(members);
        }
        if tool.returned_steps().is_empty() {
            return self.projected(tool).write(as_object, definitions);
        }
        let steps = tool.returned_steps().iter();
        object_of(
            steps.map(|it| (&*it.name, self.write_result(&it.tool, false, definitions))).collect(),
        )
    }

    /// Feeds a hasher what [`Self::output_schema`] depends on, without writing the schema.
    #[cfg(feature = "server")]
    pub(crate) fn hash_result(&self, hasher: &mut impl std::hash::Hasher) {
        use std::hash::Hash;
        let mut pending = vec![("", &*self.tool)];
        while let Some((name, tool)) = pending.pop() {
            let (steps, total) =
                (tool.returned_steps(), tool.page.as_ref().map(|it| it.total.is_some()));
            (name, steps.len(), total, self.projected(tool)).hash(hasher);
            pending.extend(steps.iter().map(|step| (&*step.name, &*step.tool)));
        }
    }

    #[cfg(feature = "server")]
    pub(crate) fn tool(&self) -> &Tool {
        &self.tool
    }

    /// Serializes as `{"tools": […]}`.
    pub(crate) fn list(tools: &[Self], format: ListFormat) -> impl Serialize {
        BTreeMap::from([("tools", Definitions { tools, format })])
    }
}

/// Builds each definition only as it is written, because thousands of them take megabytes as trees.
struct Definitions<'a> {
    tools: &'a [ToolInfo],
    format: ListFormat,
}

impl Serialize for Definitions<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.tools.iter().map(|tool| tool.ordered_definition(self.format)))
    }
}

/// The schema of an object that toolgate builds itself, and so always has these members.
fn object_of(members: Vec<(&str, Json)>) -> Json {
    let required = Json::List(members.iter().map(|(name, _)| (*name).into()).collect());
    Json::object([
        ("type", "object".into()),
        ("properties", Json::object(members)),
        ("required", required),
    ])
}
