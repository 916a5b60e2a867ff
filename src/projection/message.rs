//! The message for each way in which a response can fail to fit a projection. The manifest's
//! author gets the cause and the fix, and the model a summary.

use super::error::{FieldIndex, Kind, ProjectError, member_tag};
use super::linked::Linked;
use super::path::{Query, Selector, Step, member_step};
use super::plan::Plan;
use super::rules::{ResultRules, Source};
use super::scan::MAX_DEPTH;
use crate::error::{Error, ErrorCode};
use crate::json::Json;

const SEE_EXPLAIN: &str = "`toolgate call --explain` lists the paths that the result has";

impl ProjectError {
    /// The parameters supply the paths and settings that a message quotes.
    pub(super) fn to_error(self, linked: &Linked, plan: &Plan, rules: &ResultRules) -> Error {
        let paths = &linked.paths;
        let path = |field: FieldIndex| linked.path(field).map_or("$", Query::as_str);
        let root = rules.root.as_ref().map_or("$", Query::as_str);
        let message = match self {
            Self::Syntax => "the upstream's answer is not valid JSON; a tool that answers in prose needs `projection: text`".into(),
            Self::UnreadableData => "the upstream's answer holds data that is not valid JSON, so its fields cannot be told apart; set `result.format` if it is NDJSON, CSV, TSV or XML, or have the upstream answer in JSON alone".into(),
            Self::NotUtf8 => "the upstream's answer is not UTF-8".into(),
            Self::TooDeep => format!("the result is nested deeper than {MAX_DEPTH}"),
            Self::Duplicate => "the result is ambiguous: an object has the same key twice, with different values".into(),
            Self::NotAToolResult => "the upstream's answer is not a well-formed MCP tool result".into(),
            Self::Incomplete => "the upstream's answer has a `resultType` other than `complete`".into(),
            Self::NoStructuredContent => "the result has no `structuredContent`; leave out `result.source` to read its text".into(),
            Self::NoJsonBlock => "the result has no text block that is JSON; a tool that answers in prose needs `projection: text`".into(),
            Self::SeveralJsonBlocks => "several text blocks of the result are JSON; `result.source: blocks` reads them as a list".into(),
            Self::NoText => "`projection: text` needs a text block, and the result has none; name its fields with paths instead".into(),
            Self::TooLarge => {
                let limit = rules.max_bytes;
                return Error::too_large("the result", limit, "project fewer fields, or raise `result.maxBytes`");
            }
            Self::NothingSelected => {
                let quoted: Vec<_> = paths.iter().take(5).map(|path| format!("`{}`", path.as_str())).collect();
                let more = if paths.len() > quoted.len() { " or the other paths" } else { "" };
                let or = if rules.success.is_some() { "" } else { ", or declare `result.success` if this upstream reports errors in its results" };
                format!(
                    "nothing in the result matches {}{more}; correct the paths ({SEE_EXPLAIN}){or}",
                    quoted.join(", ")
                )
            }
            Self::MissingRoot => format!(
                "`result.root` is `{root}`, where the upstream's answer has no value; correct it ({SEE_EXPLAIN}), or declare `result.success` and make every path `optional` if `null` there means that there is no data"
            ),
            Self::NameTaken(field) => format!(
                "a member that passes unnamed has the name that `{}` is renamed to; choose another name, or rename that member too",
                path(field)
            ),
            Self::Unreviewed(field, kind, member) => {
                let (what, step) = match kind {
                    Kind::List => ("a list of objects or lists", "[*]['id','name']"),
                    _ => ("an object", "['id','name']"),
                };
                match (path(field), linked.path(field).and_then(|it| one_of_union(it, member))) {
                    (union, Some((name, own))) => format!("`{own}` selects {what}; take `{name}` out of `{union}`, and either name its members to keep, as in `{own}{step}`, or give `{own}` an entry with `subtree: true` to pass all that is in it"),
                    (path, None) => format!("`{path}` selects {what}; name the members to keep, as in `{path}{step}`, or say `subtree: true` to pass all that is in it"),
                }
            }
            Self::UnreviewedKeys(field) => format!(
                "`{}` applies `*` or a filter to an object, whose keys may be data; name its members, or say `anyKey: true`",
                path(field)
            ),
            Self::WrongKind(field, kind) => {
                let (what, fix) = match kind {
                    Kind::Object => ("an object where it expects a list", "name its members"),
                    Kind::List => ("a list where it expects an object", "step into the list with `[*]`"),
                    Kind::Scalar => ("a string, number or boolean where it expects an object or a list", "correct it, or add a path that ends at that value"),
                };
                format!("`{}` meets {what}; {fix} ({SEE_EXPLAIN})", path(field))
            }
            Self::Encoded(field, depth) => {
                // With `blocks`, the first step only chooses a block.
                let top = usize::from(rules.source == Source::Blocks);
                let steps = paths.get(field as usize).map_or(&[][..], |path| path.steps());
                let wrapper = steps.get(top).filter(|_| usize::from(depth) == top + 1 && rules.root.is_none());
                let fix = match wrapper.and_then(|step| step.names().next()) {
                    Some(name) => format!("drop `{}` from every path, since an answer's only member is then read as JSON", member_step(name)),
                    None => "no path can step into it, so remove this one".into(),
                };
                format!("`{}` meets a string that holds JSON; {fix}", path(field))
            }
            Self::MissingList(field) => format!(
                "the list that `{}` steps into is missing; correct the path ({SEE_EXPLAIN}), or say `optional: true`",
                path(field)
            ),
            Self::EmptiedList(field) => format!(
                "no item has any of the members that `{}` names; correct the path ({SEE_EXPLAIN}), or say `optional: true`",
                path(field)
            ),
            Self::MissingMember(index) => match &plan.required[index as usize] {
                member if member.by_filter => format!(
                    "the filter in `{}` reads {member}, which the result lacks; correct the filter ({SEE_EXPLAIN}), or say `optional: true` if a result may lack it",
                    path(member.field)
                ),
                member => format!(
                    "{} on `{}` does not find {member} among values that pass unnamed; correct the path ({SEE_EXPLAIN}), or say `optional: true` if a result may lack it",
                    if linked.field(member.field).is_some_and(|(it, _)| it.mask.is_none()) { "`requires`" } else { "the mask" },
                    path(member.field)
                ),
            },
            Self::Mistyped(field) => format!(
                "the filter in `{}` meets a value of another type than it tests for; correct the filter, or test for each type, as in `@.id == 7 || @.id == '7'`",
                path(field)
            ),
            Self::MistypedCondition => "a condition under `result` meets a value of another type than it tests for; correct it, or list each type, as in `equals: [401, \"401\"]`".into(),
            Self::MaskedKeys(field) => format!(
                "the mask on `{}` covers an object, whose keys may be data and cannot be masked; name its members, or say `anyKey: true`",
                path(field)
            ),
            Self::MissingRowKey(view, condition) => {
                let view = &linked.views[view as usize].view;
                let key = view.rows.conditions().nth(condition as usize).map_or("", |it| &it.key);
                format!("a row rule of {view} reads `{key}`, but no record has a plain value there that it can compare; correct the key or the type of its value ({SEE_EXPLAIN}), end it in `[*]` if the member is a list, or say `optional: true` beside its `where`")
            }
            Self::NeverReturned => "the upstream's text holds a member that a policy never returns; name the tool's fields with paths in place of `projection: text`".into(),
            Self::Format(error, line) => return error.to_error(rules.format, line),
            Self::NotFound => return Error::not_found(),
        };
        let view = self.field(plan).and_then(|field| linked.view_of(field));
        let within = view.map(|view| format!("in {view}, ")).unwrap_or_default();
        Error::new(ErrorCode::UnexpectedResult, self.for_model()).logged_as(within + &message)
    }

    /// A model cannot change the manifest, so it is told neither the path at fault nor the fix.
    fn for_model(self) -> &'static str {
        match self {
            Self::Syntax | Self::UnreadableData | Self::NoJsonBlock => {
                "the upstream's answer is not valid JSON"
            }
            Self::NotUtf8 => "the upstream's answer is not UTF-8",
            Self::TooDeep => "the upstream's answer is nested too deeply",
            _ => "the upstream's answer does not have the form that this tool expects",
        }
    }

    /// The field whose path the message quotes.
    fn field(self, plan: &Plan) -> Option<FieldIndex> {
        match self {
            Self::Unreviewed(field, ..)
            | Self::UnreviewedKeys(field)
            | Self::WrongKind(field, _)
            | Self::Encoded(field, _)
            | Self::NameTaken(field)
            | Self::Mistyped(field)
            | Self::MaskedKeys(field) => Some(field),
            Self::MissingMember(index) => Some(plan.required[index as usize].field),
            _ => None,
        }
    }
}

/// If the last step with names is a union, returns its name that has this tag, and the path to that alone.
fn one_of_union(path: &Query, tag: u32) -> Option<(&str, String)> {
    let steps = path.steps();
    let at = steps.iter().rposition(|step| step.names().next().is_some())?;
    let union = Some(&steps[at]).filter(|step| step.selectors.len() > 1)?;
    let name = union.names().find(|name| member_tag(name.as_bytes()) == tag)?;
    let text = |steps: &[Step]| String::from_iter(steps.iter().map(step_text));
    Some((name, format!("${}{}{}", text(&steps[..at]), member_step(name), text(&steps[at + 1..]))))
}

fn step_text(step: &Step) -> String {
    let in_union = |selector: &Selector| match (selector, selector.to_string()) {
        (Selector::Name(name), _) => Json::from(name.as_str()).to_string(),
        (_, bracketed) => bracketed[1..bracketed.len() - 1].into(),
    };
    match &step.selectors[..] {
        [only] => only.to_string(),
        several => format!("[{}]", Vec::from_iter(several.iter().map(in_union)).join(",")),
    }
}
