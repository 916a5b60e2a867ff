//! Validates values with `jsonschema`. Only the root's validator is built at load. A subschema's is
//! built when a call must choose an alternative or locate an error.

use jsonschema::{Draft, Keyword, PatternOptions, ValidationError};

use super::error::SchemaError;
use super::graph::{Graph, Id, ROOT};
use super::instance::{JsonInstance, Validator};
use super::render::{Keywords, SchemaWriter};
use super::{exact, vocabulary};
use crate::json::Json;

impl Graph {
    /// Builds the root's validator, or says why it cannot be built.
    pub(crate) fn prepare(&self) -> Result<(), Vec<SchemaError>> {
        let validator = self.build(&self.enforced(ROOT)).map_err(|error| {
            let found: Vec<_> = self.ids().flat_map(|id| self.pattern_errors(id)).collect();
            let general = format!("this schema cannot be used: {error}");
            if found.is_empty() { vec![SchemaError::new(&[], &[], general)] } else { found }
        })?;
        self[ROOT].validator.get_or_init(|| Some(Box::new(validator)));
        Ok(())
    }

    /// Frees every validator but the root's. Each is built again when it is next needed.
    pub(crate) fn release_validators(&mut self) {
        self.nodes[ROOT + 1..].iter_mut().for_each(|node| drop(node.validator.take()));
    }

    /// Reports the formats that nothing checks. JSON Schema allows them, as hints.
    pub(crate) fn unknown_formats(&self) -> impl Iterator<Item = SchemaError> {
        let nodes = self.nodes.iter();
        nodes.filter_map(|node| {
            vocabulary::unknown_format(node.get("format")?.as_str()?, &node.path)
        })
    }

    pub(crate) fn accepts(&self, id: Id, value: &Json) -> bool {
        let node = &self[id];
        if !node.types.allows(value) {
            return false;
        }
        let mut assertions = node.keywords.iter().filter(|(it, _)| vocabulary::is_assertion(it));
        let checks_only_type = node.children.is_empty() && assertions.all(|(it, _)| *it == "type");
        checks_only_type || {
            let validator =
                node.validator.get_or_init(|| self.build(&self.enforced(id)).ok().map(Box::new));
            validator.as_ref().is_some_and(|validator| validator.is_valid(value))
        }
    }

    pub(crate) fn all_accept(&self, schemas: &[Id], value: &Json) -> bool {
        schemas.iter().all(|&id| self.accepts(id, value))
    }

    /// Returns the schemas under `patternProperties` whose pattern matches the name.
    pub(super) fn matching(&self, id: Id, name: &str) -> impl Iterator<Item = Id> {
        let patterns = self[id].named("patternProperties");
        let compile = move || patterns.iter().map(|(pattern, _)| self.pattern(pattern)).collect();
        patterns.iter().enumerate().filter_map(move |(at, (_, schema))| {
            self[id].name_patterns.get_or_init(compile)[at]
                .as_ref()?
                .is_valid(&name.into())
                .then_some(*schema)
        })
    }

    fn pattern(&self, pattern: &str) -> Option<Validator> {
        self.build(&Json::object([("pattern", pattern.into())])).ok()
    }

    fn pattern_errors(&self, id: Id) -> impl Iterator<Item = SchemaError> {
        let node = &self[id];
        let own =
            node.get("pattern").and_then(Json::as_str).map(|pattern| (pattern, vec!["pattern"]));
        let names = node.named("patternProperties").iter();
        let names = names.map(|(pattern, _)| (&**pattern, vec!["patternProperties", pattern]));
        let message = "this is not a regular expression that runs in linear time";
        let fix = "check its syntax, and write it without look-around or back-references";
        let invalid = own.into_iter().chain(names).filter(|(it, _)| self.pattern(it).is_none());
        invalid.map(move |(_, below)| SchemaError::new(&node.path, &below, message).fix(fix))
    }

    /// Writes the copy of a subschema that `jsonschema` compiles. See the `exact` module for why it differs.
    fn enforced(&self, id: Id) -> Json {
        let mut writer = SchemaWriter::new(self, |_, members: &mut Keywords| {
            members.retain(|(keyword, _)| vocabulary::is_assertion(keyword));
            let numeric: Keywords =
                members.extract_if(.., |(keyword, value)| exact::applies(keyword, value)).collect();
            if !numeric.is_empty() {
                members
                    .push((exact::KEYWORD.into(), Json::String(Json::Object(numeric).to_string())));
            }
        });
        let root = writer.schema(id);
        writer.finish(root)
    }

    fn build(&self, schema: &Json) -> Result<Validator, ValidationError<'static>> {
        let options = jsonschema::options_for::<JsonInstance>()
            .with_draft(Draft::Draft202012)
            .offline()
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::regex())
            .with_pattern_cache(self.patterns.clone())
            .with_keyword(exact::KEYWORD, |_, text, _| {
                let keywords =
                    Json::parse(text.as_str().unwrap_or_default().as_bytes(), usize::MAX)
                        .map_err(|error| ValidationError::schema(error.to_string()))?;
                Ok(Box::new(exact::ExactRules::new(&keywords))
                    as Box<dyn for<'i> Keyword<'i, JsonInstance>>)
            });
        let formats = vocabulary::EXTRA_FORMATS.into_iter();
        formats
            .fold(options, |options, (name, check)| options.with_format(name, check))
            .build(&schema.to_value())
    }
}
