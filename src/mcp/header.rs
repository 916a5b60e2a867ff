//! The HTTP headers of Streamable HTTP, and how parts of a request are mirrored into them.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderName, HeaderValue};

use crate::json::Json;
use crate::schema::annotated_properties;

pub(crate) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

const OPEN: &str = "=?base64?";
const CLOSE: &str = "?=";

/// Encodes a name or an argument as a header value: unchanged if that is safe, and otherwise in Base64.
pub(crate) fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| (0x20..0x7f).contains(&byte))
        && text.trim() == text
        && !(text.starts_with(OPEN) && text.ends_with(CLOSE));
    let value = if plain {
        HeaderValue::from_str(text)
    } else {
        HeaderValue::try_from(format!("{OPEN}{}{CLOSE}", STANDARD.encode(text)))
    };
    value.expect("both forms are printable ASCII")
}

/// Reverses [`encode`]. Returns `None` for a value that it cannot have made.
#[cfg(feature = "server")]
pub(crate) fn decode(value: &HeaderValue) -> Option<std::borrow::Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match text.strip_prefix(OPEN).and_then(|rest| rest.strip_suffix(CLOSE)) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Into::into),
        None => Some(text.into()),
    }
}

/// The `Mcp-Param-*` headers of one tool, each with the path of the argument that it mirrors.
pub(crate) type HeaderParams = Vec<(HeaderName, Vec<String>)>;

/// Finds the headers that an input schema asks for with `x-mcp-header`.
pub(crate) fn mirrored(input_schema: &Json) -> HeaderParams {
    let header = |(suffix, path): (&Json, _)| {
        let suffix = suffix.as_str().filter(|suffix| !suffix.is_empty())?;
        Some((HeaderName::try_from(format!("mcp-param-{suffix}")).ok()?, path))
    };
    annotated_properties(input_schema, "x-mcp-header").into_iter().filter_map(header).collect()
}

/// The header value that mirrors an argument. Only strings, numbers and booleans have one.
pub(crate) fn mirror(argument: &Json) -> Option<HeaderValue> {
    matches!(argument, Json::String(_) | Json::Number(_) | Json::Bool(_))
        .then(|| encode(&argument.to_text()))
}
