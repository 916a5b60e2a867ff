//! The one HTTP client behind upstreams, token services, key sets and profile lookups.
//!
//! reqwest's defaults do not suit a process that holds other people's tokens: it honours proxy
//! variables, carries headers across origins, prints URLs in errors and reads without bound. Those
//! are all settled here. Deadlines belong to whoever awaits a request.

mod body;
mod budget;
mod client;
mod events;

use std::error::Error as _;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderValue};
use rustls::InvalidMessage::InvalidContentType;

use crate::catalog::Headers;
use crate::error::{Error, ErrorCode};
use crate::template::{Part, Scope};

pub(crate) use body::{Buffered, read_head, read_limited, read_metered};
pub(crate) use budget::{Account, Budget, Meter, Reservation};
pub(crate) use client::{Client, Clients, MAX_REDIRECTS};
pub(crate) use events::{EventPart, Events, is_event_stream};

pub(crate) const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// Why no whole answer came. The text is for the operator's log and holds no URL.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum HttpError {
    /// The request never left.
    #[error("cannot connect: {0}")]
    Connect(String),
    /// The request may have arrived.
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("the answer is over {0} bytes")]
    TooLarge(usize),
    #[error("the body cannot be read in the charset that its `Content-Type` declares")]
    Undecodable,
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() || error.is_builder() {
            Self::Connect(root_cause(error))
        } else {
            Self::Broken(root_cause(error))
        }
    }
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let deepest = std::iter::successors(error.source(), |&cause| cause.source()).last();
    if deepest.is_some_and(is_plain_http) {
        return "the server speaks no TLS; try http://".into();
    }
    deepest.map_or_else(|| error.to_string(), ToString::to_string)
}

/// Whether this is the error that rustls gives when a server responds in plain HTTP.
fn is_plain_http(error: &(dyn std::error::Error + 'static)) -> bool {
    // `io::Error::source` skips the error that it wraps, so look inside.
    match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(inner) => is_plain_http(inner),
        None => error.downcast_ref() == Some(&rustls::Error::InvalidMessage(InvalidContentType)),
    }
}

/// Fills in a manifest's headers, leaving out those whose value is absent.
pub(crate) fn render_headers(headers: &Headers, scope: &Scope) -> Result<HeaderMap, Error> {
    // Room for what a transport adds, so that the map never grows.
    let mut map = HeaderMap::with_capacity(headers.len() + 10);
    for (name, text) in headers {
        let Some(value) = text.render(scope)? else { continue };
        let value = sensitive_value(value).ok_or_else(|| {
            let by_model = text.parts.iter().any(|part| matches!(part, Part::Argument(_)));
            let (code, what) = if by_model {
                (ErrorCode::InvalidArguments, "an argument")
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

/// A header value that `Debug` does not show. `None` where the text could break out of its line.
/// What is not ASCII, such as a user's name, goes as UTF-8.
pub(crate) fn sensitive_value(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text.into_bytes()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// A 429, with the wait that it asks for.
pub(crate) fn too_many_requests(response: &reqwest::Response) -> Error {
    let asked =
        response.headers().get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok());
    let wait = asked.and_then(|text| match text.trim().parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => {
            let moment = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
            SystemTime::from(moment).duration_since(SystemTime::now()).ok()
        }
    });
    Error::new(ErrorCode::RateLimited, "the upstream is limiting calls; try again later")
        .with_retry_after(
            wait.unwrap_or(Duration::from_secs(1)).min(Duration::from_secs(24 * 60 * 60)),
        )
}
