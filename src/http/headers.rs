//! Builds the headers of a request from a manifest's templates.

use http::{HeaderMap, HeaderValue};

use crate::catalog::Headers;
use crate::error::{Error, ErrorCode};
use crate::template::{Part, Scope};

pub(crate) const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub(crate) const FORM: HeaderValue = HeaderValue::from_static("application/x-www-form-urlencoded");

/// Fills in a manifest's headers, leaving out those whose value is absent.
pub(crate) fn render_headers(headers: &Headers, scope: &Scope) -> Result<HeaderMap, Error> {
    // Leave room for the transport's own headers, so that the map never reallocates.
    let mut map = HeaderMap::with_capacity(headers.len() + 10);
    for (name, text) in headers {
        let Some(value) = text.render(scope)? else { continue };
        // A server trims a header's value, and would take the tenant ` south` for `south`.
        let is_trusted = |part: Option<&Part>| matches!(part, Some(Part::Trusted { .. }));
        if (is_trusted(text.parts.first()) && value.starts_with([' ', '\t']))
            || (is_trusted(text.parts.last()) && value.ends_with([' ', '\t']))
        {
            let message = "a value that this tool needs begins or ends with white space";
            return Err(Error::new(ErrorCode::Forbidden, message)
                .logged_as(format!("the header `{name}` would begin or end with white space")));
        }
        let value = sensitive_value(value).ok_or_else(|| {
            let by_model = text
                .parts
                .iter()
                .any(|part| matches!(part, Part::Argument(_) | Part::PageToken(_)));
            let (code, what) = if by_model {
                (ErrorCode::InvalidArguments, "an argument")
            } else if text.parts.contains(&Part::RequestId) {
                (ErrorCode::InvalidArguments, "the request id")
            } else if text.outputs().next().is_some() {
                (ErrorCode::UnexpectedResult, "a step's output")
            } else {
                (ErrorCode::Forbidden, "a value that this tool needs")
            };
            Error::new(code, format!("{what} holds a line break or another control character"))
                .logged_as(format!("the header `{name}` would hold a control character"))
        })?;
        map.insert(name.clone(), value);
    }
    Ok(map)
}

/// Makes a header value that `Debug` hides. Returns `None` if the text has a control character.
/// Text that is not ASCII, such as a user's name, is sent as UTF-8.
pub(crate) fn sensitive_value(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text.into_bytes()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
