//! Builds an HTTP response from JSON text or from an error.

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};

use super::body;
use super::intake::Visit;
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

/// Tells the client to close the connection if the body is unread, as it cannot be reused then.
pub(super) fn closing_if(is_unread: bool, mut response: Response) -> Response {
    if is_unread {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

pub(super) async fn unknown_route(request: Request) -> Response {
    let why =
        Error::new(ErrorCode::UnknownTool, "there is no such route; /openapi.json lists them");
    turn_away(request, error(&why)).await
}

pub(super) async fn wrong_method(request: Request) -> Response {
    turn_away(request, not_allowed("this route does not take that method; see the Allow header"))
        .await
}

pub(super) fn not_allowed(why: &'static str) -> Response {
    json(StatusCode::METHOD_NOT_ALLOWED, Error::new(ErrorCode::InvalidArguments, why).to_json())
}

async fn turn_away(request: Request, response: Response) -> Response {
    let (visit, body) = Visit::begin(request);
    visit.finish(closing_if(body::skim(body).await.is_none(), response))
}
