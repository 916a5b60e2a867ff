//! Checks the MCP headers that repeat parts of a request's body. A proxy may route or rate-limit by
//! these headers, so they must agree with the body that is executed.

use http::{HeaderMap, HeaderName};

use crate::arguments::MAX_DEPTH;
use crate::json::{Canonical, Json};
use crate::mcp::header::Mirrors;
use crate::mcp::served::{CALL_TOOL, Message, ProtocolError};
use crate::mcp::{Revision, code, header};

/// The revision that the request's header names, if it names one.
pub(super) fn revision(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::PROTOCOL_VERSION).map(|value| value.to_str().unwrap_or_default())
}

pub(super) fn check_revision(headers: &HeaderMap, declared: &str) -> Result<(), ProtocolError> {
    check_header(headers, &header::PROTOCOL_VERSION, true, |value| value == declared)
}

/// Checks `Mcp-Method` and `Mcp-Name`. Older revisions may omit them, but may not send false ones.
pub(super) fn check(
    headers: &HeaderMap,
    message: &Message,
    revision: Revision,
) -> Result<(), ProtocolError> {
    let is_required = revision.is_stateless();
    check_header(headers, &header::METHOD, is_required, |value| value == message.method)?;
    match &message.name {
        Some(name) if message.method == CALL_TOOL => {
            check_header(headers, &header::NAME, is_required, |value| value == name)
        }
        _ => Ok(()),
    }
}

/// Checks the `Mcp-Param-*` headers that a tool's schema declares with `x-mcp-header`.
pub(super) fn check_parameters(
    headers: &HeaderMap,
    mirrors: &Mirrors,
    arguments: &str,
) -> Result<(), ProtocolError> {
    if mirrors.is_empty() {
        return Ok(());
    }
    let arguments = Json::parse(arguments.as_bytes(), MAX_DEPTH).unwrap_or_default();
    mirrors.iter().try_for_each(|(name, path)| {
        let argument = arguments.at(path).filter(|value| header::mirror(value).is_some());
        check_header(headers, name, argument.is_some(), |value| match argument {
            // Numbers are compared by value, so `42.0` matches 42.
            Some(number @ Json::Number(_)) => Json::parse(value.as_bytes(), 0)
                .is_ok_and(|given| Canonical::from(&given) == number.into()),
            Some(other) => value == other.to_text(),
            None => false,
        })
    })
}

fn check_header(
    headers: &HeaderMap,
    name: &HeaderName,
    is_required: bool,
    matches: impl Fn(&str) -> bool,
) -> Result<(), ProtocolError> {
    let mut values = headers.get_all(name).iter().peekable();
    let problem = if is_required && values.peek().is_none() {
        "is missing"
    } else if values.all(|value| header::decode(value).is_some_and(|text| matches(&text))) {
        return Ok(());
    } else {
        "does not match the body"
    };
    Err(ProtocolError::new(code::HEADER_MISMATCH, format!("Header mismatch: `{name}` {problem}")))
}
