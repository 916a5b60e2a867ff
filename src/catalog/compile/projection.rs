//! Compiles `projection` and `result`.

use super::Compiler;
use super::reference::Purpose;
use super::value::{PATH_FIX, constant};
use crate::catalog::Code;
use crate::json::Json;
use crate::manifest::{ConditionDoc, ErrorsDoc, Field, ProjectionDoc, ResultDoc};
use crate::projection::{self, Condition, Mask, Projector, ResultRules, Selection};

impl Compiler<'_> {
    pub(super) fn projector(
        &mut self,
        field: &Field<ProjectionDoc>,
        rules: ResultRules,
    ) -> Option<Projector> {
        let mut spans = Vec::new();
        let selection = match field.get()? {
            ProjectionDoc::Text => Selection::Text,
            ProjectionDoc::Paths(entries) if entries.is_empty() => {
                let message = "`projection` is empty, so nothing could pass";
                return self.fail(
                    Code::InvalidValue,
                    field.span,
                    message,
                    "list the paths of the fields to return",
                );
            }
            ProjectionDoc::Paths(entries) => {
                let fields = entries.iter().filter_map(Field::get).filter_map(|entry| {
                    let doc = &entry.0;
                    self.accept(&doc.accept, Some(spans.len()));
                    let path =
                        self.resolved(doc.path.get()?, doc.path.span, Purpose::Verbatim)?.value;
                    spans.push(doc.path.span);
                    Some(projection::Field {
                        path,
                        // One that cannot be read has been reported, and its field is not unmasked as well.
                        mask: doc.mask.get().copied().or(doc.mask.is_set.then_some(Mask::Redact)),
                        as_string: doc.convert.is_set,
                        subtree: doc.subtree.get() == Some(&true),
                        any_key: doc.any_key.get() == Some(&true),
                        optional: doc.optional.get() == Some(&true),
                        ..projection::Field::default()
                    })
                });
                let fields: Vec<_> = fields.collect();
                Selection::Fields(Some(fields).filter(|fields| !fields.is_empty())?)
            }
        };
        let problems = match Projector::compile(selection, rules) {
            Ok(projector) => return Some(projector),
            Err(problems) => problems,
        };
        for problem in problems {
            let span = spans.get(problem.index).copied().unwrap_or(field.span);
            self.report.add(
                Code::InvalidPath,
                span,
                problem.message,
                problem.fix.unwrap_or_else(|| PATH_FIX.into()),
            );
        }
        None
    }

    /// Lays a `result` over what it inherits, key by key. The flag is `errors: show`.
    pub(super) fn result(
        &mut self,
        field: &Field<ResultDoc>,
        inherited: ResultRules,
        shows_errors: bool,
    ) -> (ResultRules, bool) {
        let Some(doc) = field.get() else { return (inherited, shows_errors) };
        let rules = ResultRules {
            source: doc.source.get().copied().unwrap_or(inherited.source),
            success: match doc.success.get() {
                Some(own) => self.condition(own.0.as_ref()),
                None => inherited.success,
            },
            unauthorized: self.condition(doc.unauthorized.get()).or(inherited.unauthorized),
            denied: self.condition(doc.denied.get()).or(inherited.denied),
            max_bytes: self.setting(&doc.max_bytes).map_or(inherited.max_bytes, |bytes| bytes.0),
        };
        (rules, doc.errors.get().map_or(shows_errors, |errors| *errors == ErrorsDoc::Show))
    }

    fn condition(&mut self, doc: Option<&ConditionDoc>) -> Option<Condition> {
        let doc = doc?;
        let path = self.query(&doc.path);
        let equals = match constant(&self.template(doc.equals.get()?, Purpose::Fixed)?)? {
            Json::List(values) => values,
            value => vec![value],
        };
        if equals.is_empty() || equals.iter().any(Json::is_container) {
            let message = "`equals` must be a single value, or a list of them";
            return self.fail(
                Code::WrongType,
                doc.equals.span,
                message,
                "write it like `0`, `true` or `[0, 200]`",
            );
        }
        Some(Condition { path: path?, equals })
    }
}
