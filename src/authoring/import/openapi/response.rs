//! Works out what an operation responds with when it succeeds.

use super::OperationError;
use super::operation::{Operation, json_among, kinds, text};
use crate::authoring::paths::{ResultPath, ResultPaths};
use crate::json::Json;
use crate::manifest::MethodDoc;

pub(super) enum SuccessResponse<'a> {
    /// `accept` is the media type to ask for, if that is not `application/json`.
    Json {
        paths: Vec<ResultPath<'a>>,
        accept: Option<&'a str>,
    },
    Text(&'a str),
    /// The response has no body.
    Nothing,
}

/// Structured formats do not count, because `projection: text` would pass all of their fields.
fn is_prose(kind: &str) -> bool {
    const STRUCTURED: [&str; 6] = ["csv", "tab-separated", "xml", "yaml", "json", "event-stream"];
    kind.starts_with("text/") && !STRUCTURED.iter().any(|format| kind.contains(format))
}

pub(super) fn of<'a>(operation: &Operation<'a>) -> Result<SuccessResponse<'a>, OperationError> {
    let document = operation.document;
    let responses = operation.own.members_of("responses");
    let mut good: Vec<_> = responses.iter().filter(|(status, _)| status.starts_with('2')).collect();
    good.sort_by_key(|(status, _)| status);
    if good.is_empty() {
        good.extend(responses.iter().filter(|(status, _)| status == "default"));
    }
    let mut media = Vec::new();
    for (_, response) in &good {
        media.extend(operation.media(document.follow(response)?, "produces"));
    }
    // Swagger 2.0 lists the operation's media types even for a response with no body.
    let has_schema = |holder: &Json| holder.get("schema").is_some();
    media.sort_by_key(|(_, holder)| !has_schema(holder));
    media.retain(|(kind, holder)| {
        has_schema(holder) || !operation.is_swagger() || kind.starts_with("text/")
    });
    let is_empty = media.is_empty()
        && (!operation.is_read() || good.iter().any(|(status, _)| status == "204"));
    if is_empty || operation.method == MethodDoc::Head {
        return Ok(SuccessResponse::Nothing);
    }
    match (json_among(&media), media.iter().find(|(kind, _)| is_prose(kind))) {
        (Some((holder, accept)), _) => {
            let schema = holder.get("schema");
            let whole = schema.map(|schema| document.follow(schema)).transpose()?;
            let is_file = |it: &Json| text(it, "type") == "file" || text(it, "format") == "binary";
            if whole.is_some_and(is_file) {
                return Err(OperationError::SuccessResponse("a file".into()));
            }
            let paths = schema.map(|_| ResultPaths::of_shape(&document.shape(schema)).all);
            Ok(SuccessResponse::Json { paths: paths.unwrap_or_default(), accept })
        }
        (None, Some((kind, _))) => Ok(SuccessResponse::Text(kind)),
        (None, None) if media.is_empty() => {
            Ok(SuccessResponse::Json { paths: Vec::new(), accept: None })
        }
        (None, None) => Err(OperationError::SuccessResponse(kinds(&media))),
    }
}
