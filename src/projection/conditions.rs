//! Tests `result.success`, `unauthorized` and `denied` on a response.

use super::ResultError;
use super::error::ProjectError;
use super::linked::Linked;
use super::path::{Evaluator, Match, Step, Tree};
use super::plan::Plan;
use super::raw::RawTree;
use super::rules::{BodyFormat, Condition, ResultRules, Source};
use super::scan::Scanner;
use super::source::SourceFinder;
use super::tool_result::{self, ResponseParts, ToolResult};

/// One tool's conditions, with what an error about its projection is worded from.
#[derive(Clone, Copy)]
pub(super) struct ResultConditions<'a> {
    pub(super) rules: &'a ResultRules,
    pub(super) linked: &'a Linked,
    pub(super) plan: &'a Plan,
}

impl<'a> ResultConditions<'a> {
    /// Tests the conditions on a JSON object that came in place of another format. A service that
    /// exports CSV or XML often reports its errors in JSON.
    pub(super) fn check_json_error(self, parts: &ResponseParts<'_>) -> Result<(), ResultError> {
        let Ok(text) = parts.prose() else { return Ok(()) };
        let json = Scanner::new(text.trim_ascii());
        if json.byte(0) != b'{' || json.skip(0, 0) != Ok(json.text.len()) {
            return Ok(());
        }
        let evaluator = Evaluator::strict(RawTree::new(json), 0);
        match self.success_value(&evaluator) {
            Some(_) => self.check_conditions(&evaluator, json.text),
            None => self.check_refusals(&evaluator).map(drop),
        }
    }

    /// Fails if `unauthorized` or `denied` holds for any one block.
    pub(super) fn check_blocks(self, result: &ToolResult<'_>) -> Result<(), ResultError> {
        let read = |json: Scanner<'_>, at| {
            let end = json.skip(at, 0)?;
            Ok((end, self.check_refusals(&Evaluator::strict(RawTree::new(json), at))))
        };
        let source_finder = SourceFinder { source: Source::Text, plan: self.plan, read: &read };
        let texts = result.texts().filter(|_| self.rules.has_refusals());
        let mut is_mistyped = false;
        for checked in texts.filter_map(|text| source_finder.document(&text.decoded().ok()?).ok()) {
            is_mistyped |= checked? == Match::OtherType;
        }
        if is_mistyped && !result.is_error {
            Err(self.mismatch(ProjectError::MistypedCondition))
        } else {
            Ok(())
        }
    }

    pub(super) fn check_conditions(
        self,
        evaluator: &Evaluator<'a, 'a, RawTree<'a>>,
        value: &[u8],
    ) -> Result<(), ResultError> {
        let refusal = self.check_refusals(evaluator)?;
        // A table has no members, so a condition that names one is for the upstream's JSON errors.
        let names_a_member =
            |it: &Condition| it.path.steps().first().is_some_and(Step::is_names_only);
        let is_for_errors = self.rules.format != BodyFormat::Json
            && value.starts_with(b"[")
            && self.rules.success.as_ref().is_some_and(names_a_member);
        let success = self.evaluate(evaluator, &self.rules.success)?;
        let is_exempt = is_for_errors || (self.rules.allow_empty && value == b"null");
        if success.is_some_and(|it| it != Match::Equal) && !is_exempt {
            let (text, value) = (tool_result::error_text(value), self.success_value(evaluator));
            return Err(ResultError::Failed { text, value });
        }
        // A refusal's value in another type, such as `"401"` for `401`, must not be taken for success.
        if refusal == Match::OtherType {
            Err(self.mismatch(ProjectError::MistypedCondition))
        } else {
            Ok(())
        }
    }

    /// Fails if `unauthorized` or `denied` holds. Otherwise returns whether either matched in another
    /// type.
    fn check_refusals(
        self,
        evaluator: &Evaluator<'a, 'a, RawTree<'a>>,
    ) -> Result<Match, ResultError> {
        let unauthorized = self.evaluate(evaluator, &self.rules.unauthorized)?;
        if unauthorized == Some(Match::Equal) {
            return Err(ResultError::Unauthorized { value: self.success_value(evaluator) });
        }
        let denied = self.evaluate(evaluator, &self.rules.denied)?;
        if denied == Some(Match::Equal) {
            return Err(ResultError::Denied { value: self.success_value(evaluator) });
        }
        Ok(unauthorized.max(denied).unwrap_or(Match::None))
    }

    /// The text of the first plain value at the path of `success`.
    fn success_value(self, evaluator: &Evaluator<'a, 'a, RawTree<'a>>) -> Option<Box<str>> {
        let mut first = None;
        evaluator.select(self.rules.success.as_ref()?.path.steps(), evaluator.root(), &mut |at| {
            first = first.take().or_else(|| evaluator.tree.scalar(at));
        });
        Some(String::from_utf8_lossy(first?.text()).into())
    }

    fn evaluate(
        self,
        evaluator: &Evaluator<'a, 'a, RawTree<'a>>,
        condition: &'a Option<Condition>,
    ) -> Result<Option<Match>, ResultError> {
        let found = condition.as_ref().map(|it| evaluator.find(it.path.steps(), &it.equals));
        evaluator.tree.check().map(|()| found).map_err(|error| self.mismatch(error))
    }

    pub(super) fn mismatch(self, error: ProjectError) -> ResultError {
        ResultError::Mismatch(error.to_error(self.linked, self.plan, self.rules))
    }
}
