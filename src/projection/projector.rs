//! A tool's `projection` and `result`, compiled, and what they make of an answer.

use super::fault::Fault;
use super::path::Evaluator;
use super::plan::Node;
use super::raw::{Listing, Raw};
use super::reply::Reply;
use super::scan::Scanner;
use super::source::{Finder, Read};
use super::walk::Walk;
use super::{
    Answer, Condition, Field, PathProblem, Projected, Query, Rejection, Report, ResultRules,
    Selection, Source, Step, explain, reply, string,
};
use crate::json::{Json, write_string};

#[derive(Debug)]
pub(crate) struct Projector {
    selection: Selection,
    pub(super) rules: ResultRules,
    pub(super) paths: Vec<Query>,
    plan: Node,
}

impl Projector {
    /// Each problem comes with the index of its field.
    pub(crate) fn compile(
        selection: Selection,
        rules: ResultRules,
    ) -> Result<Self, Vec<(usize, PathProblem)>> {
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
        let plan = Node::root(selection.fields().iter().zip(paths.iter().map(Query::steps)));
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

    pub(crate) fn project(&self, answer: Answer<'_>) -> Result<Projected, Rejection> {
        // An answer with no body has no room for a code, good or bad.
        let judged = !answer.is_blank();
        let read = |json: Scanner<'_>, at| self.read(json, at, judged);
        let find = |source| Finder { source, paths: &self.paths, read: &read }.find(answer);
        let (reply, made) = find(self.rules.source).map_err(|fault| self.unfit(fault))?;
        if let Reply::Tool(result) = &reply
            && result.is_error
        {
            // An error's code is often in the text alone, whatever the source of a good result.
            let refusal = |made: Result<_, _>| match made {
                Ok(Err(refusal @ (Rejection::Unauthorized | Rejection::Denied))) => Some(refusal),
                _ => None,
            };
            let refusal = refusal(made).or_else(|| refusal(find(Source::Text).ok()?.1));
            return Err(refusal.unwrap_or_else(|| Rejection::Failed { text: reply.error_text() }));
        }
        let json = match (&self.selection, made) {
            (_, Ok(Err(rejection))) => return Err(rejection),
            (Selection::Text, _) => self.prose(&reply),
            (Selection::Fields(_), Ok(Ok(json))) => Ok(json),
            (Selection::Fields(_), Err(fault)) => Err(fault),
        };
        json.and_then(Projected::new).map_err(|fault| self.unfit(fault))
    }

    /// What becomes of each leaf, also where [`Self::project`] fails. Empty where there is no JSON.
    pub(crate) fn explain(&self, answer: Answer<'_>) -> Report {
        if self.selection == Selection::Text {
            return Report { kept: vec!["$.text".into()], ..Report::default() };
        }
        let read = |json: Scanner<'_>, at| explain::report(&self.plan, &self.paths, json, at);
        let finder = Finder { source: self.rules.source, paths: &self.paths, read: &read };
        finder.find(answer).and_then(|(_, report)| report).unwrap_or_default()
    }

    /// Projects the source value. The conditions outrank a broken rule, since an error seldom has
    /// the shape of a result, but they are evaluated afterwards, on what the walk has noted.
    fn read(&self, json: Scanner<'_>, at: usize, judged: bool) -> Read<Result<Vec<u8>, Rejection>> {
        let ResultRules { success, unauthorized, denied, max_bytes, .. } = &self.rules;
        let mut walk = Walk::new(json, at, *max_bytes);
        walk.root_members = (success.is_some() || unauthorized.is_some() || denied.is_some())
            .then(Listing::default);
        let walked = match self.selection {
            Selection::Text => walk.evaluator.tree.prepare(at, 0),
            Selection::Fields(_) => walk.run(&self.plan, at),
        };
        let end = walked.or_else(|_| json.skip(at, 0))?;
        let verdict = if judged { self.judge(&walk.evaluator, &json.0[at..end]) } else { Ok(()) };
        let is_answer = walk.answered
            || json.is_empty(at)
            || (success.is_some() && walk.met_empty)
            || self.selection == Selection::Text;
        let made = verdict.and_then(|()| match walked {
            Ok(_) if is_answer => Ok(walk.out.text),
            Ok(_) => Err(self.unfit(Fault::NothingSelected)),
            Err(fault) => Err(self.unfit(fault)),
        });
        Ok((end, made))
    }

    fn judge<'a>(
        &'a self,
        evaluator: &Evaluator<'a, 'a, Raw<'a>>,
        value: &[u8],
    ) -> Result<(), Rejection> {
        let holds = |condition: &'a Option<Condition>| {
            let holds = condition
                .as_ref()
                .map(|Condition { path, equals }| evaluator.finds(path.steps(), equals));
            evaluator.tree.check().map(|()| holds).map_err(|fault| self.unfit(fault))
        };
        if holds(&self.rules.unauthorized)? == Some(true) {
            Err(Rejection::Unauthorized)
        } else if holds(&self.rules.denied)? == Some(true) {
            Err(Rejection::Denied)
        } else if holds(&self.rules.success)? == Some(false) {
            Err(Rejection::Failed { text: reply::error_text(value) })
        } else {
            Ok(())
        }
    }

    fn prose(&self, reply: &Reply<'_>) -> Result<Vec<u8>, Fault> {
        let (text, mut json) = (reply.prose()?, br#"{"text":"#.to_vec());
        let fits = |bytes: &[u8]| {
            if bytes.len() > self.rules.max_bytes { Err(Fault::TooLarge) } else { Ok(()) }
        };
        fits(&text)?;
        write_string(&mut json, string::utf8(&text)?);
        json.push(b'}');
        fits(&json).map(|()| json)
    }

    fn unfit(&self, fault: Fault) -> Rejection {
        Rejection::Unfit(fault.to_error(Some(self)))
    }
}

fn refuse_descent(path: Query) -> Result<Query, PathProblem> {
    if !path.descends() {
        return Ok(path);
    }
    Err(PathProblem {
        message: format!(
            "`{}` has a `..` segment, which would reach places that nobody has reviewed",
            path.as_str()
        ),
        fix: Some("spell out each step, as in `$.items[*].id`".into()),
    })
}

/// The value that paths would be applied to, unprojected: for drafting a manifest from a sample.
pub(crate) fn source_value(answer: Answer<'_>, source: Source) -> Result<Json, Rejection> {
    let unfit = |fault: Fault| Rejection::Unfit(fault.to_error(None));
    let (reply, value) =
        Finder { source, paths: &[], read: &Raw::parse }.find(answer).map_err(unfit)?;
    match &reply {
        Reply::Tool(result) if result.is_error => {
            Err(Rejection::Failed { text: reply.error_text() })
        }
        _ => value.map_err(unfit),
    }
}
