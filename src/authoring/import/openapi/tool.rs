//! Writes the text of a Tool manifest for one OpenAPI operation.

use super::OperationError;
use super::inputs::{self, Inputs};
use super::operation::{Operation, text};
use super::response::{self, SuccessResponse};
use super::security::{self, AuthScheme};
use crate::authoring::import::plan::Draft;
use crate::authoring::paths::{PathEnd, PathPart, ResultPath};
use crate::authoring::restrictions::Restrictions;
use crate::authoring::yaml::{Yaml, literal};
use crate::catalog::Forbidden;
use crate::json::Json;
use crate::manifest::{Choice, Kind, MethodDoc, among, words};
use crate::projection::Field;
use crate::schema::is_set;

/// Every model provider accepts a description of this length.
const MAX_DESCRIPTION: usize = 1024;

/// The names and the upstream that were assigned to an operation.
pub(super) struct ToolContext<'p> {
    /// The prefix of the tool's name, and of the capability and data scope that it requires.
    pub(super) api: &'p str,
    pub(super) upstream: &'p str,
    pub(super) file: &'p str,
    pub(super) credentials: &'p [AuthScheme],
    pub(super) restrictions: Restrictions<'p>,
}

pub(super) fn draft(operation: &Operation, context: &ToolContext) -> Result<Draft, OperationError> {
    let mut inputs = inputs::of(operation, context.credentials)?;
    let response = response::of(operation)?;
    if let SuccessResponse::Text(_) = response
        && let Some(reason) = context.restrictions.option_refusal(Forbidden::Text)
    {
        return Err(OperationError::ForbiddenProse(reason));
    }
    let risk = |path: &ResultPath| {
        let refusal =
            context.restrictions.path_refusal(&path.value_path, path.end != PathEnd::Value);
        refusal.or_else(|| risk(path).map(str::to_owned))
    };
    let mut notes = std::mem::take(&mut inputs.notes);
    if let SuccessResponse::Text(kind) | SuccessResponse::Json { accept: Some(kind), .. } = response
    {
        inputs.headers.push(("Accept".into(), literal(kind).into()));
    }
    let has_no_safe_field = matches!(&response, SuccessResponse::Json { paths, .. } if paths.iter().all(|path| risk(path).is_some()));
    if has_no_safe_field {
        notes.push("it is disabled, since no field of its answer can pass unreviewed: list them under `projection`".into());
    }
    if is_set(operation.own, "deprecated") {
        notes.push("the API marks it as deprecated".into());
    }

    let (name, label) = (format!("{}.{}", context.api, context.file), operation.label());
    let comment = notes
        .iter()
        .fold(format!("Drafted from {label}."), |all, note| format!("{all}\nNote: {note}."));
    let mut yaml = Yaml::document(Kind::Tool, &comment);
    yaml.entry("name", name.as_str());
    if has_no_safe_field {
        yaml.entry("enabled", false);
    }
    yaml.verbatim("description", description(operation)).entry("readOnly", operation.is_read());
    yaml.requires(context.api, operation.is_read());
    if let Some(parameters) = inputs.parameters.take() {
        yaml.verbatim("parameters", parameters);
    }
    let is_client = context.credentials.iter().any(|it| matches!(it, AuthScheme::Client(_)));
    yaml.block("target", |yaml| {
        yaml.entry("upstream", context.upstream);
        if let Some(scope) = security::scope(operation).filter(|_| is_client) {
            yaml.entry("scope", scope);
        }
        request(operation.method, inputs, yaml);
    });
    match response {
        SuccessResponse::Text(_) => {
            yaml.entry("projection", "text").note("all of the answer passes")
        }
        SuccessResponse::Nothing => yaml.block("projection", |yaml| {
            _ = yaml.item("$").note("it answers with no body, which is null")
        }),
        SuccessResponse::Json { paths, .. } => yaml.block("projection", |yaml| {
            if has_no_safe_field {
                yaml.item("$").note("passes only a single value; put the fields in its place");
            }
            let is_page = is_page(&paths);
            for path in &paths {
                let (optional, subtree) =
                    (path.is_optional && !is_page, path.end != PathEnd::Value);
                yaml.field_unless_risky(
                    &Field { optional, subtree, ..path.value_path.field() },
                    risk(path).as_deref(),
                );
            }
        }),
    };
    Ok(Draft {
        label,
        name,
        file: context.file.into(),
        yaml,
        is_enabled: !has_no_safe_field,
        notes,
    })
}

fn request(method: MethodDoc, inputs: Inputs, yaml: &mut Yaml) {
    if method != MethodDoc::Get {
        yaml.entry("method", method.word());
    }
    yaml.verbatim("path", inputs.path);
    yaml.unless_empty("query", Json::Object(inputs.query));
    yaml.unless_empty("commaLists", Json::List(inputs.comma_lists));
    yaml.unless_empty("headers", Json::Object(inputs.headers));
    if let Some(body) = inputs.body {
        yaml.verbatim("body", body);
    }
}

/// Returns whether the response is one page of a list. Few descriptions mark that list as required,
/// but the draft does: otherwise a model would take a missing list to mean "nothing found".
fn is_page(paths: &[ResultPath]) -> bool {
    const PAGING: &str = "count cursor limit more next offset page pages prev previous total";
    const BESIDE: &str = "code current elements error has message msg no num number per results size status success token";
    let (mut lists, mut beside) = (Vec::new(), Vec::new());
    for value_path in paths.iter().map(|path| &path.value_path) {
        match value_path.steps.iter().position(|step| *step == PathPart::Item) {
            Some(list) => lists.push(&value_path.steps[..list]),
            None => beside.extend(words(value_path.name())),
        }
    }
    lists.dedup();
    let is_list_alone = beside.iter().all(|word| among(PAGING, word) || among(BESIDE, word));
    lists.len() == 1 && is_list_alone && beside.iter().any(|word| among(PAGING, word))
}

/// Returns the reason why a path must be reviewed before it is enabled, if there is one.
fn risk(path: &ResultPath) -> Option<&'static str> {
    match path.end {
        PathEnd::Value if path.is_personal => Some("looks personal"),
        PathEnd::Value => {
            path.value_path.steps.contains(&PathPart::AnyKey).then_some("its keys are data too")
        }
        PathEnd::Unresolved => Some("its schema is missing, or in another file"),
        PathEnd::Recurring => Some("it repeats itself from here"),
        PathEnd::TooDeep => Some("there is more below than is listed"),
        _ => Some("its shape is not described"),
    }
}

/// Joins the summary and the description, and cuts a long result at the end of a line or sentence.
fn description(operation: &Operation) -> String {
    let (summary, details) = (text(operation.own, "summary"), text(operation.own, "description"));
    let all = if details.starts_with(&summary) { details } else { format!("{summary}\n{details}") };
    let mut all = all.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim().to_owned();
    if let Some((limit, _)) = all.char_indices().nth(MAX_DESCRIPTION) {
        let end = all[..limit].rfind('\n').or_else(|| all[..limit].rfind(". ").map(|at| at + 1));
        all = all[..end.unwrap_or(limit)].trim_end().into();
    }
    if all.is_empty() { operation.label() } else { all }
}
