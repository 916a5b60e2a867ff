//! Why an HTTP exchange failed, in words that are safe to log.

use std::error::Error as _;

use rustls::InvalidMessage::InvalidContentType;

/// Why no complete response came. The text is for the operator's log, and holds no URL.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum HttpError {
    /// The request was never sent.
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

pub(super) fn root_cause(error: reqwest::Error) -> String {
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
