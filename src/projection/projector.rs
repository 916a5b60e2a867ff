//! A tool's compiled `projection` and `result`, and the function that applies them to a response.

use super::error::ProjectError;
use super::pass::Pass;
use super::path::{Evaluator, Match};
use super::plan::Plan;
use super::raw::{MemberIndex, RawTree};
use super::scan::Scanner;
use super::source::{Read, SourceFinder, diagnose};
use super::tool_result::{ResponseParts, ToolResult};
use super::{
    Condition, Field, PathError, Projected, Query, ResponseBody, ResultError, ResultRules,
    Selection, Source, Step, string, tool_result,
};
#[cfg(feature = "cli")]
use super::{Explanation, explain};
use crate::json::write_string;

#[derive(Debug)]
pub(crate) struct Projector {
    selection: Selection,
    rules: ResultRules,
    paths: Vec<Query>,
    plan: Plan,
}

impl Projector {
    /// Each problem comes with the index of its field.
    pub(crate) fn compile(
        selection: Selection,
        rules: ResultRules,
    ) -> Result<Self, Vec<(usize, PathError)>> {
        let (mut paths, mut problems) = (Vec::new(), Vec::new());
        for (index, field) in selection.fields().iter().enumerate() {
            match Query::parse(&field.path).and_then(refuse_descent) {
                Ok(path) => paths.push(path),
                Err(problem) => problems.push((index, problem)),
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let plan = Plan::new(selection.fields().iter().zip(paths.iter().map(Query::steps)));
        Ok(Self { selection, rules, paths, plan })
    }

    pub(crate) fn selection(&self) -> &Selection {
        &self.selection
    }

    pub(crate) fn rules(&self) -> &ResultRules {
        &self.rules
    }

    /// Each field with its parsed steps; none for `projection: text`.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&Field, &[Step])> {
        self.selection.fields().iter().zip(self.paths.iter().map(Query::steps))
    }

    pub(crate) fn project(&self, response: ResponseBody<'_>) -> Result<Projected, ResultError> {
        let read = |json: Scanner<'_>, at| self.read(json, at);
        let source_finder =
            SourceFinder { source: self.rules.source, paths: &self.paths, read: &read };
        let (parts, outcome) =
            source_finder.find(response).map_err(|error| self.mismatch(error))?;
        if let Ok(Err(refusal @ (ResultError::Unauthorized | ResultError::Denied))) = outcome {
            return Err(refusal);
        }
        if let ResponseParts::Tool(result) = &parts {
            // An error's code is often in one text block, whatever the source of a good result.
            if result.is_error || outcome.is_err() || self.rules.source == Source::Blocks {
                self.check_blocks(result)?;
            }
            if result.is_error {
                return Err(ResultError::Failed { text: parts.error_text() });
            }
        }
        let json = match (&self.selection, outcome) {
            (_, Ok(Err(rejection))) => return Err(rejection),
            (Selection::Text, Err(_)) if self.rules.success.is_some() => {
                return Err(ResultError::Failed { text: parts.error_text() });
            }
            (Selection::Text, Err(ProjectError::TooDeep)) if self.rules.has_refusals() => {
                Err(ProjectError::TooDeep)
            }
            (Selection::Text, _) => self.prose(&parts),
            (Selection::Fields(_), Ok(Ok(json))) => Ok(json),
            (Selection::Fields(_), Err(error)) => Err(diagnose(&parts, error)),
        };
        json.and_then(Projected::new).map_err(|error| self.mismatch(error))
    }

    /// Fails if `unauthorized` or `denied` holds for any one block.
    fn check_blocks(&self, result: &ToolResult<'_>) -> Result<(), ResultError> {
        let read = |json: Scanner<'_>, at| {
            let end = json.skip(at, 0)?;
            Ok((end, self.check_refusals(&Evaluator::strict(RawTree::new(json), at))))
        };
        let source_finder = SourceFinder { source: Source::Text, paths: &self.paths, read: &read };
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

    /// Reports whether each leaf is kept, masked or dropped, even where [`Self::project`] fails. The
    /// report is empty if the response has no JSON.
    #[cfg(feature = "cli")]
    pub(crate) fn explain(&self, response: ResponseBody<'_>) -> Explanation {
        if self.selection == Selection::Text {
            return Explanation { kept: vec!["$.text".into()], ..Explanation::default() };
        }
        let read = |json: Scanner<'_>, at| explain::report(&self.plan, &self.paths, json, at);
        let source_finder =
            SourceFinder { source: self.rules.source, paths: &self.paths, read: &read };
        source_finder.find(response).and_then(|(_, report)| report).unwrap_or_default()
    }

    /// Projects the source value. A failed result condition takes priority over a projection error,
    /// because an error response seldom has the shape of a result. Conditions are evaluated last, since
    /// they reuse the index that the pass builds.
    fn read(&self, json: Scanner<'_>, at: usize) -> Read<Result<Vec<u8>, ResultError>> {
        let ResultRules { success, max_bytes, .. } = &self.rules;
        let mut pass = Pass::new(&self.plan, json, at, *max_bytes);
        pass.root_members =
            (success.is_some() || self.rules.has_refusals()).then(MemberIndex::default);
        let projected = match self.selection {
            Selection::Text => pass.evaluator.tree.prepare(at, 0),
            Selection::Fields(_) => {
                pass.run(at).and_then(|end| pass.presence.check().map(|()| end))
            }
        };
        let end = projected.or_else(|_| json.skip(at, 0))?;
        let checked = self.check_conditions(&pass.evaluator, &json.0[at..end]);
        let has_result = pass.has_matched
            || json.is_empty(at)
            || (success.is_some() && pass.met_empty)
            || self.selection == Selection::Text;
        let outcome = checked.and_then(|()| match projected {
            Ok(_) if has_result => Ok(pass.out.text),
            Ok(_) => Err(self.mismatch(ProjectError::NothingSelected)),
            Err(error) => Err(self.mismatch(error)),
        });
        Ok((end, outcome))
    }

    fn check_conditions<'a>(
        &'a self,
        evaluator: &Evaluator<'a, 'a, RawTree<'a>>,
        value: &[u8],
    ) -> Result<(), ResultError> {
        let refusal = self.check_refusals(evaluator)?;
        if self.evaluate(evaluator, &self.rules.success)?.is_some_and(|it| it != Match::Equal) {
            return Err(ResultError::Failed { text: tool_result::error_text(value) });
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
    fn check_refusals<'a>(
        &'a self,
        evaluator: &Evaluator<'a, 'a, RawTree<'a>>,
    ) -> Result<Match, ResultError> {
        let check = |condition, refusal| match self.evaluate(evaluator, condition)? {
            Some(Match::Equal) => Err(refusal),
            other => Ok(other.unwrap_or(Match::None)),
        };
        let unauthorized = check(&self.rules.unauthorized, ResultError::Unauthorized)?;
        Ok(unauthorized.max(check(&self.rules.denied, ResultError::Denied)?))
    }

    fn evaluate<'a>(
        &self,
        evaluator: &Evaluator<'a, 'a, RawTree<'a>>,
        condition: &'a Option<Condition>,
    ) -> Result<Option<Match>, ResultError> {
        let found = condition.as_ref().map(|it| evaluator.find(it.path.steps(), &it.equals));
        evaluator.tree.check().map(|()| found).map_err(|error| self.mismatch(error))
    }

    fn prose(&self, parts: &ResponseParts<'_>) -> Result<Vec<u8>, ProjectError> {
        let (text, mut json) = (parts.prose()?, br#"{"text":"#.to_vec());
        let fits = |bytes: &[u8]| {
            if bytes.len() > self.rules.max_bytes { Err(ProjectError::TooLarge) } else { Ok(()) }
        };
        fits(&text)?;
        write_string(&mut json, string::utf8(&text)?);
        if let ResponseParts::Tool(ToolResult { other_blocks: count @ 1.., .. }) = parts {
            json.extend_from_slice(format!(r#","omittedBlocks":{count}"#).as_bytes());
        }
        json.push(b'}');
        fits(&json).map(|()| json)
    }

    fn mismatch(&self, error: ProjectError) -> ResultError {
        ResultError::Mismatch(error.to_error(&self.paths, &self.plan, &self.rules))
    }
}

fn refuse_descent(path: Query) -> Result<Query, PathError> {
    if !path.descends() {
        return Ok(path);
    }
    Err(PathError {
        message: format!(
            "`{}` has a `..` segment, which would reach places that nobody has reviewed",
            path.as_str()
        ),
        fix: Some("spell out each step, as in `$.items[*].id`".into()),
    })
}

/// The value that paths would be applied to, unprojected: for drafting a manifest from a sample.
#[cfg(feature = "cli")]
pub(crate) fn source_value(
    response: ResponseBody<'_>,
    source: Source,
) -> Result<crate::json::Json, ResultError> {
    let mismatch = |error: ProjectError| {
        ResultError::Mismatch(error.to_error(&[], &Plan::default(), &ResultRules::default()))
    };
    let (parts, value) = SourceFinder { source, paths: &[], read: &RawTree::parse }
        .find(response)
        .map_err(mismatch)?;
    match &parts {
        ResponseParts::Tool(result) if result.is_error => {
            Err(ResultError::Failed { text: parts.error_text() })
        }
        _ => value.map_err(|error| mismatch(diagnose(&parts, error))),
    }
}
