//! Cutting a result down to the fields that a manifest names.
//!
//! `source` finds the value in a `reply`; `walk` takes it past the `plan` once, as bytes, and writes
//! the `output`. Nothing builds a tree of a result.

mod escape;
mod explain;
mod fault;
mod mask;
mod output;
mod path;
mod plan;
mod projected;
mod raw;
mod reply;
mod rules;
mod scan;
mod source;
mod string;
#[cfg(test)]
mod tests;
mod walk;

use std::fmt;

pub(crate) use explain::{Report, member_step, reads_like_data};
pub(crate) use path::{PathProblem, Query, Selector, Step};
pub use projected::Projected;
pub(crate) use rules::{Condition, Field, Mask, ResultRules, Selection, Source};

use self::fault::Fault;
use self::path::Evaluator;
use self::plan::Node;
use self::raw::{Listing, Raw};
use self::reply::{BOM, Reply};
use self::scan::Scanner;
use self::source::{Finder, Read};
use self::walk::Walk;
use crate::error::Error;
use crate::json::{Json, write_string};

/// What an upstream sent. Nothing need have checked that it is JSON, or UTF-8.
#[derive(Clone, Copy)]
pub(crate) enum Answer<'a> {
    /// Bytes that begin with a `CallToolResult`. Whatever follows that object is ignored.
    Mcp(&'a [u8]),
    /// A whole response body.
    Rest(&'a [u8]),
}

impl Answer<'_> {
    fn is_blank(self) -> bool {
        matches!(self, Self::Rest(body) if body.strip_prefix(BOM).unwrap_or(body).trim_ascii_start().is_empty())
    }
}

/// Why an answer gave no result.
pub(crate) enum Rejection {
    Unauthorized,
    Denied,
    /// `isError`, or a `result.success` that did not hold. `text` is unprojected upstream data.
    Failed {
        text: String,
    },
    Unfit(Error),
}

/// Leaves out the upstream's text, which no log may hold.
impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthorized => f.write_str("Unauthorized"),
            Self::Denied => f.write_str("Denied"),
            Self::Failed { .. } => f.write_str("Failed"),
            Self::Unfit(error) => f.debug_tuple("Unfit").field(error).finish(),
        }
    }
}

/// A tool's `projection` and `result`, compiled.
#[derive(Debug)]
pub(crate) struct Projector {
    selection: Selection,
    rules: ResultRules,
    paths: Vec<Query>,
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
        let read = |json: Scanner<'_>, at| explain::report(&self.plan, json, at);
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
