//! Checks the arguments of a call against the tool's `parameters`, before anything leaves the engine.
//!
//! The arguments are coerced and given their defaults, then validated by `jsonschema`, then searched for
//! names that nobody declared. The value that is validated is the value that is sent.

mod aliases;
mod budget;
mod coerce;
mod cursor;
mod format;
#[cfg(feature = "cli")]
mod prune;
#[cfg(test)]
mod tests;
mod validate;
mod violations;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use crate::error::{Error, ErrorCode};
use crate::json::{Json, ParseError};
use crate::schema::{self, Graph, Id, ROOT, Types};
pub(crate) use crate::schema::{Gain, SchemaError};
use aliases::Aliases;
use budget::ValidationBudget;
pub(crate) use cursor::CURSOR;
#[cfg(feature = "cli")]
pub(crate) use cursor::next_page_arguments;
pub use format::Format;
use violations::Violations;

/// The limits of a call's arguments, and of the request that brings them.
pub(crate) const MAX_BYTES: usize = 1 << 20;
pub(crate) const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub(crate) struct Parameters {
    schema: Json,
    graph: Graph,
    names: Vec<String>,
    /// Whether the argument `cursor` is the one that `page` adds.
    has_cursor: bool,
    aliases: Option<Box<Aliases>>,
    /// The copy that providers take. It is written when the tool is first listed.
    exported: OnceLock<Json>,
    required: Vec<String>,
}

impl Parameters {
    /// With no schema, the tool takes no arguments.
    pub(crate) fn compile(schema: Option<&Json>) -> Result<Self, Vec<SchemaError>> {
        let schema = schema.cloned().unwrap_or_else(|| Json::object([("type", "object".into())]));
        let (mut graph, mut errors) = Graph::strict(&schema)?;
        if !graph[ROOT].types.overlaps(Types::OBJECT) {
            let error = SchemaError::new(&[], &[], "`parameters` must describe an object");
            errors.push(error.fix("write `type: object`, and each argument under `properties`"));
        }
        errors.extend(schema::undeclared_requirements(&graph));
        match graph.prepare() {
            Ok(()) => errors.extend(invalid_defaults(&graph)),
            Err(found) => errors.extend(found),
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        // Calls rarely need the validators that were built to check the defaults.
        graph.release_validators();
        let names = graph.names(&graph.possible(&[ROOT])).into_iter().map(str::to_owned).collect();
        Ok(Self {
            required: graph.required(ROOT).into_iter().map(str::to_owned).collect(),
            aliases: Aliases::of(&graph),
            exported: OnceLock::new(),
            schema,
            graph,
            names,
            has_cursor: false,
        })
    }

    /// Returns the same parameters with the optional `cursor` of a tool that has a `page`.
    pub(crate) fn with_cursor(&self) -> Option<Self> {
        Some(Self { has_cursor: true, ..Self::compile(Some(&cursor::declare(&self.schema))).ok()? })
    }

    /// Removes the cursor, if the tool has one. The author's rules, such as `maxProperties` or a
    /// closed `oneOf`, are about the other arguments.
    pub(crate) fn take_cursor(&self, arguments: &mut Json) -> Option<Json> {
        let (true, Json::Object(members)) = (self.has_cursor, arguments) else { return None };
        let index = members.iter().position(|(name, _)| name == CURSOR)?;
        Some(members.remove(index).1)
    }

    /// The top-level arguments, over all parts and alternatives, in the order written.
    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// The top-level arguments that every alternative requires.
    pub(crate) fn required(&self) -> &[String] {
        &self.required
    }

    /// Whether a top-level argument can have members.
    pub(crate) fn may_be_object(&self, name: &str) -> bool {
        let graph = &self.graph;
        let parts = graph.possible(&[ROOT]).into_iter();
        parts
            .filter_map(|id| graph[id].property(name))
            .any(|id| graph.types(&[id]).overlaps(Types::OBJECT))
    }

    /// Whether a top-level argument is filled in where it is left out.
    pub(crate) fn has_default(&self, name: &str) -> bool {
        let graph = &self.graph;
        let parts = graph.possible(&[ROOT]).into_iter();
        parts.filter_map(|id| graph[id].property(name)).any(|id| graph.default(id).is_some())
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

    pub(crate) fn unknown_formats(&self) -> impl Iterator<Item = SchemaError> {
        self.graph.unknown_formats()
    }

    pub(crate) fn wording(&self) -> BTreeSet<&str> {
        self.graph.wording()
    }

    /// See [`Graph::gains_over`].
    pub(crate) fn gains_over(&self, old: &Self) -> Vec<(String, Gain)> {
        if self.schema == old.schema { Vec::new() } else { self.graph.gains_over(&old.graph) }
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
        self.resolve_aliases(&mut arguments);
        let aliases = self.aliases.as_deref();
        let verdict = self.verdict(&self.graph, aliases, &mut arguments, raw.len());
        let Err(violations) = verdict.ok_or_else(|| {
            let message =
                "the arguments are nested too deeply for their size: send fewer, or flatter ones";
            Error::new(ErrorCode::RequestTooLarge, message)
        })?
        else {
            return Ok(arguments);
        };
        // The model knows only the aliases, so look for the same violations again under those.
        let as_listed = aliases.and_then(|aliases| {
            aliases.apply(&self.graph, &mut arguments);
            self.verdict(self.listed_graph(), None, &mut arguments, raw.len())?.err()
        });
        let message = as_listed.as_ref().unwrap_or(&violations).about("the arguments");
        let error = Error::new(ErrorCode::InvalidArguments, message);
        Err(error.logged_as(violations.for_log(&self.names)))
    }

    /// Returns `None` if checking the arguments would exceed the validation budget.
    fn verdict(
        &self,
        graph: &Graph,
        aliases: Option<&Aliases>,
        arguments: &mut Json,
        size: usize,
    ) -> Option<Result<(), Violations>> {
        if let repeated @ Err(_) = violations::duplicates(arguments) {
            return Some(repeated);
        }
        let cursor = self.take_cursor(arguments);
        let verdict = coerce_and_validate(graph, aliases, ROOT, arguments, size);
        if let (Some(cursor), Json::Object(members)) = (cursor, arguments) {
            members.push((CURSOR.into(), cursor));
        }
        verdict
    }

    /// Replaces each alias in a call's arguments with the name that the schema declares.
    pub(crate) fn resolve_aliases(&self, arguments: &mut Json) {
        self.aliases.iter().for_each(|aliases| aliases.resolve(&self.graph, &[ROOT], arguments));
    }

    /// Rewrites an error that quotes the path of an argument, so that it quotes the listed names.
    pub(crate) fn with_aliases(&self, error: Error) -> Error {
        let (Some(aliases), ErrorCode::InvalidArguments) = (&self.aliases, error.code()) else {
            return error;
        };
        let listed = |path: &str| {
            Vec::from_iter(path.split('.').map(|name| aliases.listed_name(name))).join(".")
        };
        let pieces = error.message().split('`').enumerate();
        let pieces = pieces.map(|(at, it)| if at % 2 == 1 { listed(it) } else { it.to_owned() });
        error.reworded(error.code(), Vec::from_iter(pieces).join("`"))
    }

    fn listed_graph(&self) -> &Graph {
        self.aliases.as_ref().and_then(|it| it.listed_graph(&self.schema)).unwrap_or(&self.graph)
    }

    /// The copy of the schema that clients see. What is enforced does not depend on it. MCP clients
    /// hand theirs to a provider unchanged, so they get the providers' copy too.
    pub(crate) fn exported(&self, format: Format) -> Json {
        let shared = self.exported.get_or_init(|| schema::for_providers(self.listed_graph()));
        let mut exported = shared.clone();
        if format == Format::Mcp {
            let aliases = self.aliases.as_ref();
            let listed = |name: &str| aliases.map_or(name, |it| it.listed_name(name)).to_owned();
            schema::add_mcp_keywords(&self.graph, &self.schema, &mut exported, listed);
        }
        exported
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
        // OpenAI's APIs deliver the arguments as a string, which a client may pass on undecoded.
        Ok(Json::String(text)) if text.trim_start().starts_with('{') => parse(text.as_bytes()),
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

/// Coerces a value and validates it. Returns `None` if that would exceed the validation budget.
fn coerce_and_validate(
    graph: &Graph,
    aliases: Option<&Aliases>,
    schema: Id,
    value: &mut Json,
    size: usize,
) -> Option<Result<(), Violations>> {
    let (coercion, validation) =
        (ValidationBudget::new(graph, size), ValidationBudget::new(graph, size));
    if value.is_container() {
        coerce::coerce(&coercion, aliases, schema, value, MAX_DEPTH);
    }
    let verdict = validate::validate(&validation, schema, value);
    // Coercion that ran out of budget may have missed a default, so its result is not sent.
    let is_sound = !validation.is_spent() && (verdict.is_err() || !coercion.is_spent());
    is_sound.then_some(verdict)
}

fn invalid_defaults(graph: &Graph) -> impl Iterator<Item = SchemaError> {
    graph.ids().filter_map(|id| {
        let mut value = graph[id].get("default")?.clone();
        let violations = coerce_and_validate(graph, None, id, &mut value, 0)?.err()?;
        let message =
            format!("this default does not fit its own schema: {}", violations.about("it"));
        Some(
            SchemaError::new(&graph[id].path, &["default"], message)
                .fix("correct the default, or remove it"),
        )
    })
}
