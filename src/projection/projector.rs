//! A tool's compiled `projection` and `result`, and the function that applies them to a response.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use super::conditions::ResultConditions;
use super::error::ProjectError;
use super::format::{FormatConverter, conversion_limits, xml_error_message};
use super::format_error::FormatError;
use super::infer::{ResponseSchema, infer};
use super::linked::Linked;
use super::page::{Page, PageRequest};
use super::pass::{Pass, Rules};
use super::policy::Policies;
use super::prose::{MESSAGE_KEYS, error_message_except};
use super::raw::MemberIndex;
#[cfg(feature = "cli")]
use super::raw::RawTree;
use super::result_schema::ResultSchema;
use super::scan::Scanner;
use super::source::{Read, SourceFinder, diagnose};
use super::tool_result::{ResponseParts, ToolResult};
use super::viewer::Plans;
use super::{
    BodyFormat, Field, FieldError, Projected, ResponseBody, ResultError, ResultPolicy, ResultRules,
    Selection, Source, Step, Surroundings, View, ViewRef, Viewer, string,
};
#[cfg(feature = "cli")]
use super::{Explanation, explain, plan::Plan};
use crate::error::Error;
use crate::grants::Grants;
use crate::json::{without_bom, write_string};
use crate::template::Scope;

#[derive(Debug)]
pub(crate) struct Projector {
    linked: Linked,
    rules: ResultRules,
    policies: Vec<Arc<ResultPolicy>>,
    plans: Plans,
    locked: Option<ResponseSchema>,
    converter: Option<Box<FormatConverter>>,
}

impl Projector {
    /// Compiles a projection that names no `View` document and is under no policy.
    #[cfg(feature = "cli")]
    pub(crate) fn compile(
        selection: Selection,
        rules: ResultRules,
    ) -> Result<Self, Vec<FieldError>> {
        Self::compile_in(selection, rules, Surroundings::default())
    }

    /// An error inside a view has the index of the tool's field that leads to the view.
    pub(crate) fn compile_in(
        selection: Selection,
        rules: ResultRules,
        surroundings: Surroundings<'_>,
    ) -> Result<Self, Vec<FieldError>> {
        let linked = Linked::new(selection, rules.root.as_ref(), surroundings)?;
        let plans = Plans::new(&linked);
        let converter = FormatConverter::new(&linked, &rules, surroundings.policies)?;
        let policies = surroundings.policies.to_vec();
        Ok(Self { linked, rules, policies, converter, plans, locked: None })
    }

    /// Makes the paths of `page` count in deciding which XML elements are lists.
    pub(crate) fn paged_by(mut self, page: Option<&Page>) -> Self {
        if let Some((converter, page)) = self.converter.as_mut().zip(page) {
            page.paths().for_each(|(_, path)| converter.expect_path(path));
        }
        self
    }

    pub(crate) fn selection(&self) -> &Selection {
        &self.linked.selection
    }

    pub(crate) fn rules(&self) -> &ResultRules {
        &self.rules
    }

    pub(crate) fn policies(&self) -> &[Arc<ResultPolicy>] {
        &self.policies
    }

    /// The tool's own fields, each with its parsed steps. There are none for `projection: text`.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&Field, &[Step])> {
        self.linked.own_fields().map(|(field, path)| (field, path.steps()))
    }

    /// Every view that the projection reaches, once, with the index of the tool's field that first
    /// leads to it.
    pub(crate) fn views(&self) -> impl Iterator<Item = (usize, &Arc<View>)> {
        self.linked.views.iter().map(|linked| (linked.origin, &linked.view))
    }

    /// Finds the view that a field of the tool, or of one of its views, refers to.
    pub(crate) fn view(&self, reference: &ViewRef) -> Option<&Arc<View>> {
        Some(&self.linked.views[self.linked.index_of(reference)? as usize].view)
    }

    pub(crate) fn has_row_rules(&self) -> bool {
        self.views().any(|(_, view)| !view.rows.is_empty())
    }

    /// Whether the tool reads one record by names alone, so that it can fail with `not_found`.
    pub(crate) fn is_lookup(&self) -> bool {
        self.linked.own_fields().any(|(field, path)| self.linked.is_lookup(field, path))
    }

    /// Whether the tool fails with `not_found` if row rules hide its record.
    pub(crate) fn has_row_rules_on_lookup(&self) -> bool {
        let lookups =
            self.linked.own_fields().filter(|(field, path)| self.linked.is_lookup(field, path));
        lookups
            .filter_map(|(field, _)| self.view(field.view.as_ref()?))
            .any(|it| !it.rows.is_empty())
    }

    /// Decides what a caller may see. `holds` says whether they have every entry of a `requires`. It
    /// fails with `forbidden` if a row rule needs a value that they lack, so call it before sending.
    pub(crate) fn viewer(
        &self,
        scope: &Scope,
        holds: &dyn Fn(&Grants) -> bool,
    ) -> Result<Viewer, Error> {
        let rows = self.linked.views.iter().map(|linked| linked.view.rows.bind(scope, holds));
        Ok(Viewer { rows: rows.collect::<Result<_, _>>()?, ..self.field_viewer(holds) })
    }

    /// Decides only which fields a caller may see. No record passes a row rule for this viewer.
    pub(crate) fn field_viewer(&self, holds: &dyn Fn(&Grants) -> bool) -> Viewer {
        let is_lifted = |policy: &ResultPolicy| {
            let guard = policy.scrub.as_ref().and_then(|scrub| scrub.unmask_for.as_ref());
            guard.is_some_and(|guard| !guard.is_empty() && holds(guard))
        };
        Viewer {
            rows: Vec::new(),
            plan: self.plans.choose(&self.linked, holds),
            lifted: (0..self.policies.len()).filter(|&i| is_lifted(&self.policies[i])).collect(),
            cursor: None,
            altered: None,
        }
    }

    /// Gives results the types of an upstream's output schema. MCP applies that schema only to
    /// `structuredContent`, so it is ignored if the tool reads anything else.
    pub(crate) fn expect_types(&mut self, schema: ResponseSchema) {
        let is_described = matches!(self.rules.source, Source::Auto | Source::Structured)
            && self.converter.is_none()
            && *self.selection() != Selection::Text;
        self.locked = is_described.then_some(schema);
    }

    /// Describes every result that this viewer can get.
    pub(crate) fn result_schema(&self, viewer: &Viewer) -> Arc<ResultSchema> {
        self.schema_under(self.rules_for(viewer))
    }

    fn schema_under(&self, Rules { plan, policies, .. }: Rules<'_>) -> Arc<ResultSchema> {
        plan.schemas.get(policies.lifted, || match self.selection() {
            Selection::Text => ResultSchema::of_text(),
            Selection::Fields(_) => infer(plan, policies, self.locked.as_ref()),
        })
    }

    fn rules_for<'a>(&'a self, viewer: &'a Viewer) -> Rules<'a> {
        Rules {
            plan: viewer.plan.as_deref().unwrap_or(&self.plans.strictest),
            rows: &viewer.rows,
            is_untyped: self.rules.format.is_untyped(),
            altered: viewer.altered.as_ref(),
            policies: Policies { all: &self.policies, lifted: &viewer.lifted },
        }
    }

    /// Applies the tool's policies to a text that leaves outside a result, such as a shown error. It
    /// returns `None` if the text quotes a member that is never returned.
    pub(crate) fn scrub<'t>(&self, viewer: &Viewer, text: &'t str) -> Option<Cow<'t, str>> {
        let policies = self.rules_for(viewer).policies;
        (!policies.is_quoted_in(text)).then(|| policies.scrub(text, None))
    }

    /// The message in what the upstream said of a failure, without any data that came with it.
    pub(crate) fn error_message(&self, said: &str) -> String {
        let body = Scanner::new(without_bom(said.as_bytes()).trim_ascii_start());
        // Such a body is a record, which may be a hidden one.
        if self.row_keys_at_top().any(|key| body.first_member(0, key).is_some()) {
            return String::new();
        }
        let is_withheld = |name: &str| self.withholds(name);
        let is_xml = self.rules.format == BodyFormat::Xml;
        let in_xml = is_xml.then(|| xml_error_message(said, &is_withheld));
        error_message_except(in_xml.flatten().as_deref().unwrap_or(said), &is_withheld)
    }

    /// Whether some caller may not see a member of this name at the top of a response. A failure's body
    /// may be the record itself, whose `detail` or `message` is then one of its fields.
    fn withholds(&self, name: &str) -> bool {
        // The top of an XML document is its root element.
        let depth = usize::from(self.rules.format == BodyFormat::Xml);
        Policies { all: &self.policies, lifted: &[] }.never_returns(name)
            || self.plans.strictest.guards_from_top(depth, name)
    }

    /// The members that row rules read, if the whole response is a record.
    fn row_keys_at_top(&self) -> impl Iterator<Item = &str> {
        let plan = &self.plans.strictest;
        let view = plan.root.view.filter(|_| plan.start.is_empty());
        let conditions =
            view.into_iter().flat_map(|it| plan.views[it as usize].rows().conditions());
        conditions.filter_map(|it| it.path.steps().first()).flat_map(Step::names)
    }

    /// Whether [`Self::error_message`] keeps back at least what that of `other` does.
    pub(crate) fn withholds_messages_of(&self, other: &Self) -> bool {
        let is_kept = |key: &&str| self.withholds(key) || !other.withholds(key);
        let has_rows = |it: &Self| it.row_keys_at_top().next().is_some();
        MESSAGE_KEYS.iter().all(is_kept) && has_rows(self) >= has_rows(other)
    }

    /// Projects a response for a caller who holds no right.
    #[cfg(feature = "cli")]
    pub(crate) fn project(&self, response: ResponseBody<'_>) -> Result<Projected, ResultError> {
        self.project_for(&Viewer::default(), response, None, None).0
    }

    /// The limits to give [`Self::project_for`] in turn, for a response of this size, for as long as it
    /// fails with [`ResultError::TooLargeAsJson`]. There are none for JSON.
    pub(crate) fn conversion_limits(&self, size: usize) -> impl Iterator<Item = usize> + use<> {
        self.converter.as_ref().map(|_| conversion_limits(size)).into_iter().flatten()
    }

    /// With a `page`, the result is one page of the main list, in its wrapper. Also returns how many
    /// records the row rules hid. That number must not reach the caller.
    pub(crate) fn project_for(
        &self,
        viewer: &Viewer,
        response: ResponseBody<'_>,
        page: Option<PageRequest<'_>>,
        conversion_limit: Option<usize>,
    ) -> (Result<Projected, ResultError>, usize) {
        let hidden_rows = Cell::new(0);
        let projected =
            self.project_counting(viewer, response, page, conversion_limit, &hidden_rows);
        (projected.map(|it| if page.is_some() { it.into_page() } else { it }), hidden_rows.get())
    }

    fn project_counting(
        &self,
        viewer: &Viewer,
        response: ResponseBody<'_>,
        page: Option<PageRequest<'_>>,
        conversion_limit: Option<usize>,
        hidden_rows: &Cell<usize>,
    ) -> Result<Projected, ResultError> {
        let rules = self.rules_for(viewer);
        let read = |json: Scanner<'_>, at| self.read(rules, json, at, page, hidden_rows);
        let source_finder =
            SourceFinder { source: self.rules.source, plan: rules.plan, read: &read };
        let (parts, outcome) = source_finder
            .find_converted(self.converter.as_deref(), response, conversion_limit)
            .map_err(|error| self.mismatch(error))?;
        if self.converter.is_some() {
            self.conditions().check_json_error(&parts)?;
            if let Err(error @ ProjectError::Format(FormatError::TooLargeAsJson, _)) = outcome {
                let error = error.to_error(&self.linked, rules.plan, &self.rules);
                return Err(ResultError::TooLargeAsJson(error));
            }
        }
        if let Ok(Err(refusal @ (ResultError::Unauthorized { .. } | ResultError::Denied { .. }))) =
            outcome
        {
            return Err(refusal);
        }
        if let ResponseParts::Tool(result) = &parts {
            // An error's code is often in one text block, whatever the source of a good result.
            if result.is_error || outcome.is_err() || self.rules.source == Source::Blocks {
                self.conditions().check_blocks(result)?;
            }
            if result.is_error {
                let value = match outcome {
                    Ok(Err(ResultError::Failed { value, .. })) => value,
                    _ => None,
                };
                return Err(ResultError::Failed { text: parts.error_text(), value });
            }
        }
        let json = match (self.selection(), outcome) {
            (_, Ok(Err(ResultError::Failed { value, .. })))
                if self.rules.format == BodyFormat::Xml =>
            {
                return Err(ResultError::Failed { text: parts.error_text(), value });
            }
            (_, Ok(Err(rejection))) => return Err(rejection),
            (Selection::Text, Err(_)) if self.rules.success.is_some() => {
                return Err(ResultError::Failed { text: parts.error_text(), value: None });
            }
            (Selection::Text, Err(ProjectError::TooDeep)) if self.rules.has_refusals() => {
                Err(ProjectError::TooDeep)
            }
            (Selection::Text, _) => self.prose(viewer, &parts),
            (Selection::Fields(_), Ok(Ok(json))) => Ok(json),
            (Selection::Fields(_), Err(error)) => Err(diagnose(&parts, error)),
        };
        json.and_then(Projected::new).map_err(|error| self.mismatch(error))
    }

    /// Reports whether each leaf is kept, masked or dropped, even where [`Self::project_for`] fails. The
    /// report is empty if the response has no JSON.
    #[cfg(feature = "cli")]
    pub(crate) fn explain(&self, viewer: &Viewer, response: ResponseBody<'_>) -> Explanation {
        if *self.selection() == Selection::Text {
            return Explanation { kept: vec!["$.text".into()], ..Explanation::default() };
        }
        self.inspect(viewer, response, None, &explain::report).unwrap_or_default()
    }

    /// Hands the source value to `read`, in place of projecting it. Returns `None` if there is none.
    #[cfg(feature = "cli")]
    pub(super) fn inspect<T>(
        &self,
        viewer: &Viewer,
        response: ResponseBody<'_>,
        conversion_limit: Option<usize>,
        read: &impl Fn(&Linked, Rules<'_>, Scanner<'_>, usize) -> Read<T>,
    ) -> Option<T> {
        let rules = self.rules_for(viewer);
        let read = |json: Scanner<'_>, at| read(&self.linked, rules, json, at);
        let source_finder =
            SourceFinder { source: self.rules.source, plan: rules.plan, read: &read };
        let found =
            source_finder.find_converted(self.converter.as_deref(), response, conversion_limit);
        found.and_then(|(_, outcome)| outcome).ok()
    }

    /// Projects the source value. A failed result condition takes priority over a projection error,
    /// because an error response seldom has the shape of a result. Conditions are evaluated last, since
    /// they reuse the index that the pass builds.
    fn read(
        &self,
        rules: Rules<'_>,
        json: Scanner<'_>,
        at: usize,
        page: Option<PageRequest<'_>>,
        hidden_rows: &Cell<usize>,
    ) -> Read<Result<Vec<u8>, ResultError>> {
        let ResultRules { success, max_bytes, .. } = &self.rules;
        // Under `page`, the limit applies to the page that is cut out afterwards.
        let limit = if page.is_some() { usize::MAX } else { *max_bytes };
        let mut pass = Pass::new(rules, json, at, limit);
        pass.root_members = (success.is_some() || self.rules.has_refusals() || page.is_some())
            .then(MemberIndex::default);
        let projected = match self.selection() {
            Selection::Text => pass.evaluator.tree.prepare(at, 0),
            Selection::Fields(_) => pass.run_checked(at),
        };
        hidden_rows.set(pass.hidden_rows);
        let end = projected.or_else(|_| json.skip(at, 0))?;
        let is_hidden = projected == Err(ProjectError::NotFound) && pass.has_hidden_a_record();
        let checked = match self.conditions().check_conditions(&pass.evaluator, &json.text[at..end])
        {
            // The failure would show that the record exists, and its message might be the record's own.
            Err(ResultError::Failed { .. }) if is_hidden => Ok(()),
            checked => checked,
        };
        let has_result = pass.has_matched
            || json.is_empty(at)
            || (success.is_some() && pass.met_empty)
            || *self.selection() == Selection::Text;
        // Without a lock file's types, the pass itself guarantees all that the schema says.
        let checked = checked.and_then(|()| match (&self.locked, projected) {
            (Some(ResponseSchema::Binding(_)), Ok(_)) => {
                self.schema_under(rules).check(&pass.out.text).map_err(ResultError::Mismatch)
            }
            _ => Ok(()),
        });
        let outcome = checked.and_then(|()| match projected {
            Ok(_) if has_result => match page {
                Some(page) => page
                    .cut(&pass.evaluator, rules.policies, &pass.out.text, *max_bytes)
                    .map_err(ResultError::Mismatch),
                None => Ok(pass.out.text),
            },
            Ok(_) => Err(self.mismatch(ProjectError::NothingSelected)),
            Err(error) => {
                Err(ResultError::Mismatch(error.to_error(&self.linked, rules.plan, &self.rules)))
            }
        });
        Ok((end, outcome))
    }

    fn prose(&self, viewer: &Viewer, parts: &ResponseParts<'_>) -> Result<Vec<u8>, ProjectError> {
        let (text, mut json) = (parts.prose()?, br#"{"text":"#.to_vec());
        let fits = |bytes: &[u8]| {
            if bytes.len() > self.rules.max_bytes { Err(ProjectError::TooLarge) } else { Ok(()) }
        };
        fits(&text)?;
        let scrubbed = self.scrub(viewer, string::utf8(&text)?);
        if let (Some(altered), Some(Cow::Owned(scrubbed))) = (&viewer.altered, &scrubbed) {
            altered.add(scrubbed);
        }
        write_string(&mut json, &scrubbed.ok_or(ProjectError::NeverReturned)?);
        if let ResponseParts::Tool(ToolResult { other_blocks: count @ 1.., .. }) = parts {
            json.extend_from_slice(format!(r#","omittedBlocks":{count}"#).as_bytes());
        }
        json.push(b'}');
        fits(&json).map(|()| json)
    }

    fn mismatch(&self, error: ProjectError) -> ResultError {
        self.conditions().mismatch(error)
    }

    fn conditions(&self) -> ResultConditions<'_> {
        ResultConditions { rules: &self.rules, linked: &self.linked, plan: &self.plans.strictest }
    }
}

/// The value that paths would be applied to, unprojected: for drafting a manifest from a sample.
#[cfg(feature = "cli")]
pub(crate) fn source_value(
    response: ResponseBody<'_>,
    source: Source,
) -> Result<crate::json::Json, ResultError> {
    let mismatch = |error: ProjectError| {
        ResultError::Mismatch(error.to_error(
            &Linked::empty(),
            &Plan::default(),
            &ResultRules::default(),
        ))
    };
    let (parts, value) = SourceFinder { source, plan: &Plan::default(), read: &RawTree::parse }
        .find(response)
        .map_err(mismatch)?;
    match &parts {
        ResponseParts::Tool(result) if result.is_error => {
            Err(ResultError::Failed { text: parts.error_text(), value: None })
        }
        _ => value.map_err(|error| mismatch(diagnose(&parts, error))),
    }
}
