//! Why an HTTP exchange failed, in words that are safe to log.

use std::error::Error as _;

use h2::Reason;
use rustls::InvalidMessage::InvalidContentType;

/// Why no complete response came. The text is for the operator's log, and holds no URL.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum HttpError {
    /// No connection could be made.
    #[error("cannot connect: {0}")]
    Connect(String),
    /// This one request was never sent, or the server refused it unread.
    #[error("the request was not taken: {0}")]
    Unread(String),
    /// The `http` crate takes no URL of 64 KiB or more.
    #[error("the request's URL is too long")]
    UrlTooLong,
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
        let is_too_long = |url: &url::Url| url.as_str().len() >= usize::from(u16::MAX);
        if error.is_builder() && error.url().is_some_and(is_too_long) {
            Self::UrlTooLong
        } else if error.is_builder() {
            Self::Unread(root_cause(error))
        } else if error.is_connect() {
            Self::Connect(root_cause(error))
        } else {
            Self::Broken(root_cause(error))
        }
    }
}

impl HttpError {
    /// Classifies a failure that came before any response. An HTTP/2 server can then still promise
    /// that it has not processed the request (RFC 9113, section 8.7).
    pub(super) fn before_response(error: reqwest::Error) -> Self {
        // h2 reports a GOAWAY only on the streams that it leaves out.
        let is_left_out = remote_error(&error)
            .is_some_and(|it| it.is_go_away() && it.reason() == Some(Reason::NO_ERROR));
        let is_refused = matches!(
            remote_reset(&error),
            Some(Reason::REFUSED_STREAM | Reason::HTTP_1_1_REQUIRED)
        );
        if is_left_out || is_refused { Self::Unread(root_cause(error)) } else { error.into() }
    }
}

/// The reason for which an HTTP/2 server has reset the request's stream.
pub(super) fn remote_reset(error: &reqwest::Error) -> Option<Reason> {
    remote_error(error).filter(|it| it.is_reset())?.reason()
}

fn remote_error(error: &reqwest::Error) -> Option<&h2::Error> {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref::<h2::Error>()).filter(|it| it.is_remote())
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
