//! A tool's `parameters`: what a model may send, checked before anything leaves the engine.
//!
//! A schema of any dialect is read into a graph of 2020-12 subschemas. A call's arguments are mended
//! along that graph, judged by `jsonschema`, and searched for names that nobody declared. The value
//! that is judged is the value that is sent.

mod faults;
mod judge;
mod mend;
#[cfg(feature = "cli")]
mod prune;
mod review;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use crate::error::{Error, ErrorCode};
use crate::json::{Json, ParseError};
use crate::schema::{self, Graph, Id, ROOT};
pub(crate) use crate::schema::{Gain, SchemaProblem, Types};
use faults::Faults;
use judge::Judge;
#[cfg(feature = "cli")]
pub(crate) use prune::prune;

/// The limits of a call's arguments, and of the request that brings them.
pub(crate) const MAX_BYTES: usize = 1 << 20;
pub(crate) const MAX_DEPTH: usize = 64;

/// Who a schema is shown to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// An MCP client, which gets the whole schema.
    Mcp,
    /// OpenAI's Chat Completions API.
    OpenAi,
    /// Anthropic's Messages API.
    Anthropic,
}

#[derive(Debug)]
pub(crate) struct Parameters {
    schema: Json,
    graph: Graph,
    names: Vec<String>,
    required: Vec<String>,
}

impl Parameters {
    /// With no schema, the tool takes no arguments.
    pub(crate) fn compile(schema: Option<&Json>) -> Result<Self, Vec<SchemaProblem>> {
        let schema = schema.cloned().unwrap_or_else(|| Json::object([("type", "object".into())]));
        let (mut graph, mut problems) = Graph::strict(&schema)?;
        if !graph[ROOT].types.overlaps(Types::OBJECT) {
            let problem = SchemaProblem::new(&[], &[], "`parameters` must describe an object");
            problems
                .push(problem.fix("write `type: object`, and each argument under `properties`"));
        }
        problems.extend(schema::undeclared_requirements(&graph));
        match graph.prepare() {
            Ok(()) => problems.extend(invalid_defaults(&graph)),
            Err(found) => problems.extend(found),
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        // Calls rarely need the validators that checked the defaults.
        graph.release_validators();
        let names = graph.names(&graph.possible(&[ROOT])).into_iter().map(str::to_owned).collect();
        let required = graph.required(ROOT).into_iter().map(str::to_owned).collect();
        Ok(Self { schema, graph, names, required })
    }

    /// The top-level arguments, over all parts and alternatives, in the order written.
    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// The top-level arguments that every alternative requires.
    pub(crate) fn required(&self) -> &[String] {
        &self.required
    }

    /// Whether checked arguments can hold a value at this chain of names.
    pub(crate) fn declares(&self, path: &[String]) -> bool {
        let graph = &self.graph;
        let mut schemas = vec![ROOT];
        for (depth, name) in path.iter().enumerate() {
            if !graph.types(&schemas).overlaps(Types::OBJECT) {
                return false;
            }
            let parts = graph.possible(&schemas);
            schemas = graph.member(&parts, name);
            schemas.retain(|&id| !graph[id].is_false());
            if schemas.is_empty() {
                return depth > 0 && !graph.closes(&parts);
            }
        }
        true
    }

    /// The declared members of the object at this chain of names.
    pub(crate) fn members(&self, path: &[String]) -> Vec<&str> {
        let graph = &self.graph;
        let step = |parts: Vec<Id>, name: &String| graph.possible(&graph.member(&parts, name));
        graph.names(&path.iter().fold(graph.possible(&[ROOT]), step))
    }

    /// The compiled schema.
    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    pub(crate) fn unknown_formats(&self) -> impl Iterator<Item = SchemaProblem> {
        self.graph.unknown_formats()
    }

    pub(crate) fn wording(&self) -> BTreeSet<&str> {
        self.graph.wording()
    }

    /// See [`Graph::gains_over`].
    pub(crate) fn gains_over(&self, old: &Self) -> Vec<(String, Gain)> {
        // The names are derived from the graph, and the graph from the schema.
        let Self { schema, graph, names: _, required: _ } = self;
        if *schema == old.schema { Vec::new() } else { graph.gains_over(&old.graph) }
    }

    /// Whether top-level arguments other than `names` can pass.
    pub(crate) fn is_open(&self) -> bool {
        self.graph.possible(&[ROOT]).iter().any(|&id| self.graph.admits_others(id))
    }

    /// The schema as it was written.
    pub(crate) fn schema(&self) -> &Json {
        &self.schema
    }

    /// Turns the JSON text of a call's arguments into what may be sent.
    pub(crate) fn check(&self, raw: &[u8]) -> Result<Json, Error> {
        let mut arguments = parse(raw)?;
        let verdict = match faults::duplicates(&arguments) {
            Ok(()) => complete(&self.graph, ROOT, &mut arguments, raw.len()).ok_or_else(|| {
                let message = "the arguments are nested too deeply for their size: send fewer, or flatter ones";
                Error::new(ErrorCode::RequestTooLarge, message)
            })?,
            repeated => repeated,
        };
        verdict.map(|()| arguments).map_err(|faults| faults.into_error(&self.names))
    }

    /// The copy of the schema that clients see. What is enforced does not depend on it.
    pub(crate) fn exported(&self, format: Format) -> Json {
        match format {
            Format::Mcp => schema::for_mcp(&self.graph, &self.schema),
            Format::OpenAi | Format::Anthropic => schema::for_providers(&self.graph),
        }
    }
}

fn parse(raw: &[u8]) -> Result<Json, Error> {
    if raw.len() > MAX_BYTES {
        return Err(Error::new(ErrorCode::RequestTooLarge, "the arguments are over 1 MiB"));
    }
    let parsed =
        if raw.trim_ascii().is_empty() { Ok(Json::Null) } else { Json::parse(raw, MAX_DEPTH) };
    match parsed {
        Ok(Json::Null) => Ok(Json::Object(Vec::new())),
        Ok(object @ Json::Object(_)) => Ok(object),
        Ok(_) => {
            Err(Error::new(ErrorCode::InvalidArguments, "the arguments must be a JSON object"))
        }
        Err(cause @ ParseError::TooDeep(_)) => {
            Err(Error::new(ErrorCode::RequestTooLarge, format!("the arguments are {cause}")))
        }
        Err(cause) => Err(Error::new(
            ErrorCode::InvalidArguments,
            format!("the arguments are not valid JSON: {cause}"),
        )),
    }
}

/// Mends a value and judges it. `None` where that would take too long.
fn complete(
    graph: &Graph,
    schema: Id,
    value: &mut Json,
    size: usize,
) -> Option<Result<(), Faults>> {
    let (mending, reviewing) = (Judge::new(graph, size), Judge::new(graph, size));
    if value.is_container() {
        mend::mend(&mending, schema, value);
    }
    let verdict = review::review(&reviewing, schema, value);
    // Mending that was cut short may have missed a default, so its result is not sent.
    let is_sound = !reviewing.is_spent() && (verdict.is_err() || !mending.is_spent());
    is_sound.then_some(verdict)
}

fn invalid_defaults(graph: &Graph) -> impl Iterator<Item = SchemaProblem> {
    graph.ids().filter_map(|id| {
        let mut value = graph[id].get("default")?.clone();
        let faults = complete(graph, id, &mut value, 0)?.err()?;
        let message = format!("this default does not fit its own schema: {}", faults.about("it"));
        Some(
            SchemaProblem::new(&graph[id].path, &["default"], message)
                .fix("correct the default, or remove it"),
        )
    })
}
