//! Compiles `projection` and `result`.

use std::sync::Arc;

use super::ListSource;
use super::lint_paths::Record;
use super::reference::Purpose;
use super::value::constant;
use super::{Compiler, ToolContext};
use crate::catalog::Code;
use crate::json::Json;
use crate::manifest::{
    Choice, ConditionDoc, ErrorsDoc, Field, PathDoc, ProjectionDoc, ResultDoc, ToolDoc,
};
use crate::projection::walker::FieldList;
use crate::projection::{
    BodyFormat, Condition, Projector, ResultRules, Selection, Source, Step, Surroundings,
};

impl Compiler<'_> {
    pub(super) fn projector(
        &mut self,
        doc: &ToolDoc,
        mut rules: ResultRules,
        context: &ToolContext,
    ) -> Option<Projector> {
        let (selection, docs, source) = match doc.projection.get()? {
            ProjectionDoc::Text => {
                // Prose has no root, so one that comes from the upstream does not apply.
                let own = doc.result.get().map(|result| &result.root).filter(|root| root.is_set);
                if let Some((_, own)) = rules.root.take().zip(own) {
                    let message = "`root` does nothing with `projection: text`";
                    let fix = "remove it, or list the paths of the fields to return";
                    self.report.add(Code::MisplacedKey, own.key, message, fix);
                }
                (Selection::Text, Vec::new(), ListSource::default())
            }
            ProjectionDoc::Paths(entries) => {
                let list = self.path_list(entries, doc.projection.span, false)?;
                (Selection::Fields(list.fields), list.docs, list.source)
            }
        };
        self.accepted.extend(&source.accepted);
        // A tool with an error is discarded. It is compiled with no policy, so that the projector
        // does not report the same `neverReturn` name again.
        let policies = context.policies.iter().filter(|_| !self.report.has_errors());
        let surroundings = Surroundings {
            views: &|name| Some(Arc::clone(&context.views.get(name)?.view)),
            policies: &policies.map(|policy| Arc::clone(&policy.result)).collect::<Vec<_>>(),
            read_only: doc.read_only.get() != Some(&false),
        };
        let projector = Projector::compile_in(selection, rules, surroundings)
            .map_err(|errors| self.report_fields(errors, &docs))
            .ok()?;
        if !surroundings.read_only {
            self.refuse_row_rules(&projector, &docs);
        }
        let paths = FieldList::of_tool(&projector).paths();
        let find = |name: &str| Some(&*context.views.get(name)?.view);
        let name = projector.rules().root_steps().iter().flat_map(Step::names).last();
        self.lint_paths(&paths, &source, Record { name, is_guarded: false });
        self.lint_counts(&paths, &source, false, &find);
        self.lint_counts_in_views(&find);
        Some(projector)
    }

    fn refuse_row_rules(&mut self, projector: &Projector, docs: &[&PathDoc]) {
        for (index, view) in projector.views().filter(|(_, view)| !view.rows.is_empty()) {
            let message = format!(
                "{view} has row rules, which would hide this tool's response but not stop its write"
            );
            let fix = "use a view with no `rows` here, and guard the write with a step that reads \
                       the record through this view: `target` is sent only if the step finds it";
            self.report.add(Code::RowsOnWrite, docs[index].view.span, message, fix);
        }
    }

    /// Lays a `result` over what it inherits, key by key. The flag is `errors: show`.
    pub(super) fn result(
        &mut self,
        field: &Field<ResultDoc>,
        inherited: ResultRules,
        shows_errors: bool,
    ) -> (ResultRules, bool) {
        let Some(doc) = field.get() else { return (inherited, shows_errors) };
        let mut messages = inherited.messages;
        messages.extend(doc.messages.iter().filter_map(|(key, message)| {
            Some((key.clone(), self.string(message, Purpose::Fixed)?.trim().into()))
        }));
        let rules = ResultRules {
            messages,
            format: doc.format.get().copied().unwrap_or(inherited.format),
            source: doc.source.get().copied().unwrap_or(inherited.source),
            root: if doc.root.is_set { self.result_root(&doc.root) } else { inherited.root },
            success: match doc.success.get() {
                Some(own) => self.condition(own.0.as_ref()),
                None => inherited.success,
            },
            allow_empty: doc.allow_empty.get().copied().unwrap_or(inherited.allow_empty),
            unauthorized: self.condition(doc.unauthorized.get()).or(inherited.unauthorized),
            denied: self.condition(doc.denied.get()).or(inherited.denied),
            max_bytes: self.setting(&doc.max_bytes).map_or(inherited.max_bytes, |bytes| bytes.0),
        };
        if rules.format != BodyFormat::Json
            && matches!(rules.source, Source::Structured | Source::Blocks)
        {
            let (format, source) = (rules.format.word(), rules.source.word());
            let message = format!("`source: {source}` reads only JSON, and `format` is `{format}`");
            let span = if doc.source.is_set { doc.source.span } else { doc.format.span };
            self.report.add(
                Code::InvalidValue,
                span,
                message,
                "say `source: text`, or `format: json`",
            );
        }
        (rules, doc.errors.get().map_or(shows_errors, |errors| *errors == ErrorsDoc::Show))
    }

    pub(super) fn condition(&mut self, doc: Option<&ConditionDoc>) -> Option<Condition> {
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
