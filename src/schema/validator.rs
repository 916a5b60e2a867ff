//! The verdict on a value, which is `jsonschema`'s. Only the root's validator is built at load; a
//! subschema gets its own when an alternative has to be chosen or a fault found.

use jsonschema::{Draft, Keyword, PatternOptions, ValidationError};

use super::error::SchemaProblem;
use super::graph::{Graph, Id, ROOT};
use super::instance::{Tree, Validator};
use super::render::{Members, Renderer};
use super::{exact, vocabulary};
use crate::json::Json;

impl Graph {
    /// Builds the root's validator, or says why it cannot be built.
    pub(crate) fn prepare(&self) -> Result<(), Vec<SchemaProblem>> {
        match self.build(&self.enforced(ROOT)) {
            Ok(validator) => {
                self[ROOT].validator.get_or_init(|| Some(Box::new(validator)));
                Ok(())
            }
            Err(error) => {
                let mut problems: Vec<_> =
                    self.ids().flat_map(|id| self.pattern_problems(id)).collect();
                if problems.is_empty() {
                    problems.push(SchemaProblem::new(
                        &[],
                        &[],
                        format!("this schema cannot be used: {error}"),
                    ));
                }
                Err(problems)
            }
        }
    }

    /// Frees every validator but the root's. Each is built again when it is next needed.
    pub(crate) fn release_validators(&mut self) {
        self.nodes[ROOT + 1..].iter_mut().for_each(|node| drop(node.validator.take()));
    }

    /// Reports the formats that nothing checks. JSON Schema allows them, as hints.
    pub(crate) fn unknown_formats(&self) -> impl Iterator<Item = SchemaProblem> {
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
        let checks_only_type = node.children.is_empty()
            && node
                .keywords
                .iter()
                .all(|(keyword, _)| *keyword == "type" || !vocabulary::is_assertion(keyword));
        checks_only_type || {
            let validator =
                node.validator.get_or_init(|| self.build(&self.enforced(id)).ok().map(Box::new));
            validator.as_ref().is_some_and(|validator| validator.is_valid(value))
        }
    }

    /// The schemas of the `patternProperties` that match a name.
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

    fn pattern_problems(&self, id: Id) -> impl Iterator<Item = SchemaProblem> {
        let node = &self[id];
        let own =
            node.get("pattern").and_then(Json::as_str).map(|pattern| (pattern, vec!["pattern"]));
        let names = node
            .named("patternProperties")
            .iter()
            .map(|(p, _)| (p.as_str(), vec!["patternProperties", p]));
        own.into_iter().chain(names).filter(|(pattern, _)| self.pattern(pattern).is_none()).map(
            |(_, below)| {
                SchemaProblem::new(
                    &node.path,
                    &below,
                    "this is not a regular expression that runs in linear time",
                )
                .fix("check its syntax, and write it without look-around or back-references")
            },
        )
    }

    fn enforced(&self, id: Id) -> Json {
        let mut renderer = Renderer::new(self, |_, members: &mut Members| {
            members.retain(|(keyword, _)| vocabulary::is_assertion(keyword));
            let numeric: Members =
                members.extract_if(.., |(keyword, value)| exact::applies(keyword, value)).collect();
            if !numeric.is_empty() {
                members
                    .push((exact::KEYWORD.into(), Json::String(Json::Object(numeric).to_string())));
            }
        });
        let root = renderer.schema(id);
        renderer.finish(root)
    }

    fn build(&self, schema: &Json) -> Result<Validator, ValidationError<'static>> {
        let options = jsonschema::options_for::<Tree>()
            .with_draft(Draft::Draft202012)
            .offline()
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::regex())
            .with_pattern_cache(self.patterns.clone())
            .with_keyword(exact::KEYWORD, |_, text, _| {
                let keywords =
                    Json::parse(text.as_str().unwrap_or_default().as_bytes(), usize::MAX)
                        .map_err(|error| ValidationError::schema(error.to_string()))?;
                Ok(Box::new(exact::Rules::new(&keywords)) as Box<dyn for<'i> Keyword<'i, Tree>>)
            });
        let formats = vocabulary::EXTRA_FORMATS.into_iter();
        formats
            .fold(options, |options, (name, check)| options.with_format(name, check))
            .build(&schema.to_value())
    }
}
