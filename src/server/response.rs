//! Builds an HTTP response from JSON text or from an error.

use axum::body::Body;
use axum::response::Response;
use http::StatusCode;
use http::header::{CONTENT_TYPE, RETRY_AFTER};

use crate::error::{Error, ErrorCode};
use crate::http::JSON;

pub(super) fn json(status: StatusCode, text: impl Into<Body>) -> Response {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, JSON);
    response
}

pub(super) fn error(error: &Error) -> Response {
    let code = error.code();
    let status = StatusCode::from_u16(code.http_status()).expect("every code has a valid status");
    let mut response = json(status, error.to_json());
    if matches!(code, ErrorCode::RateLimited | ErrorCode::UpstreamUnavailable) {
        let wait = error.retry_after().unwrap_or_default();
        let seconds = wait.as_secs().saturating_add(u64::from(wait.subsec_nanos() > 0));
        response.headers_mut().insert(RETRY_AFTER, seconds.max(1).into());
    }
    response
}

pub(super) fn not_allowed(why: &'static str) -> Response {
    json(StatusCode::METHOD_NOT_ALLOWED, Error::new(ErrorCode::InvalidArguments, why).to_json())
}
