//! Finding the answer to a Streamable HTTP request, in a JSON body or somewhere in an event stream.

use std::time::Duration;

use futures_util::FutureExt;
use http::header::ACCEPT;
use http::{HeaderValue, Method};
use reqwest::Response;

use super::Endpoint;
use crate::upstream::connection::RpcResult;
use crate::upstream::error_response::ErrorResponse;

use crate::http::{Buffered, EventPart, Events, HttpError, is_event_stream, read_metered};
use crate::mcp::{self, Incoming, header};
use crate::upstream::{AttemptError, UpstreamResponse};

/// How long a stream that has given its answer may take to end, so that its connection is reused.
const DRAIN_TIME: Duration = Duration::from_millis(100);
/// Before resuming a stream that did not say how long to wait, and the least for one that did.
const MIN_RESUME_DELAY: Duration = Duration::from_millis(50);

pub(super) async fn read(
    endpoint: &Endpoint<'_>,
    id: u64,
    response: Response,
) -> Result<RpcResult, AttemptError> {
    if !response.status().is_success() {
        return Box::pin(ErrorResponse::read(response)).await.map(Err);
    }
    if is_event_stream(&response) {
        return Box::pin(from_stream(endpoint, id, response)).await;
    }
    let body = read_metered(response, endpoint.context.meter(endpoint.user)).await?;
    let message = Incoming::read(&body.bytes);
    message.and_then(|message| answer(id, message, body)).ok_or_else(|| {
        AttemptError::unexpected("the body is not the JSON-RPC answer to the request")
    })
}

/// An error with no id is about the one request that this exchange holds.
fn answer(ours: u64, message: Incoming, bytes: Buffered) -> Option<RpcResult> {
    match message {
        Incoming::Result { id, start } if id == Some(ours) => {
            Some(Ok(UpstreamResponse::mcp(bytes, start)))
        }
        Incoming::Error { id, error } if id.is_none_or(|id| id == ours) => Some(Err(error.into())),
        _ => None,
    }
}

async fn from_stream(
    endpoint: &Endpoint<'_>,
    id: u64,
    response: Response,
) -> Result<RpcResult, AttemptError> {
    let context = endpoint.context;
    let has_session = !endpoint.revision.is_stateless();
    let mut events = Events::new(response, context.meter(endpoint.user));
    let (mut last_event, mut delay, mut total) = (None, MIN_RESUME_DELAY, 0);
    loop {
        let event = match events.next().await {
            Ok(Some(event)) => event,
            Ok(None) | Err(HttpError::Broken(_)) if has_session && last_event.is_some() => {
                tokio::time::sleep(delay).await;
                events = resume(endpoint, last_event.as_deref().unwrap_or_default()).await?;
                continue;
            }
            Ok(None) => {
                return Err(AttemptError::broken("the event stream ended before the answer"));
            }
            Err(failure) => return Err(failure.into()),
        };
        total += event.data.bytes.len();
        if total > context.spec.max_response_bytes || event.part != EventPart::Whole {
            return Err(HttpError::TooLarge(context.spec.max_response_bytes).into());
        }
        last_event = event.id.or(last_event).filter(|id| !id.is_empty());
        delay = event.retry_ms.map_or(delay, |ms| Duration::from_millis(ms).max(MIN_RESUME_DELAY));
        if event.name.is_some() || event.data.bytes.trim_ascii().is_empty() {
            continue;
        }
        match Incoming::read(&event.data.bytes) {
            Some(Incoming::Request { id, method }) if has_session => {
                // If this is lost, the server gives up or the deadline passes; either tells more.
                let _ = endpoint.notify(mcp::answer_to(&id, &method)).await;
            }
            Some(message) => {
                if let Some(outcome) = answer(id, message, event.data) {
                    drain(events);
                    return Ok(outcome);
                }
            }
            None => {}
        }
    }
}

async fn resume(endpoint: &Endpoint<'_>, last_event: &str) -> Result<Events, AttemptError> {
    let mut headers = endpoint.headers.clone();
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    headers.extend(HeaderValue::from_str(last_event).ok().map(|id| (header::LAST_EVENT_ID, id)));
    // Whatever goes wrong here, the request itself has already been delivered.
    match endpoint.context.send(Method::GET, endpoint.url.clone(), headers, None).await {
        Ok(response) if response.status().is_success() && is_event_stream(&response) => {
            Ok(Events::new(response, endpoint.context.meter(endpoint.user)))
        }
        Ok(response) => Err(AttemptError::broken(format_args!(
            "resuming: status {}",
            response.status().as_u16()
        ))),
        Err(attempt_error) => {
            Err(AttemptError::broken(format_args!("resuming: {}", attempt_error.error.for_log())))
        }
    }
}

fn drain(mut events: Events) {
    if matches!(events.next().now_or_never(), Some(Ok(None) | Err(_))) {
        return;
    }
    tokio::spawn(tokio::time::timeout(DRAIN_TIME, async move {
        while let Ok(Some(_)) = events.next().await {}
    }));
}
