//! MCP over Streamable HTTP. No session id is given out, so any replica can answer any request.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::{StreamExt, stream};
use http::header::{
    ACCEPT, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS,
    ALLOW, CONTENT_TYPE, ORIGIN,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::dispatch::{Dispatched, Peer};
use super::subscription::Subscription;
use crate::error::Error;
use crate::mcp::server::Payload;
use crate::mcp::{CALL_TOOL, header};
use crate::server::request::{AdmissionError, RequestContext};
use crate::server::{Service, response};

const EVENT_STREAM: &str = "text/event-stream";
const METHODS: HeaderValue = HeaderValue::from_static("GET, POST");
/// An idle event stream gets a comment this often, so that proxies do not close it.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(in crate::server) fn routes() -> Router<Arc<Service>> {
    let unbound = any(|State(service), request| serve(service, None, request));
    // A name that is not UTF-8 becomes the empty name, which matches no agent and is rejected.
    let bound = any(|State(service), agent: Result<Path<String>, PathRejection>, request| {
        serve(service, Some(agent.map(|agent| agent.0).unwrap_or_default()), request)
    });
    Router::new()
        .route("/mcp", unbound.clone())
        .route("/mcp/", unbound)
        .route("/mcp/{agent}", bound)
}

async fn serve(service: Arc<Service>, agent: Option<String>, request: Request) -> Response {
    let (context, body) = RequestContext::begin(request);
    let (method, headers) = (&context.head.method, &context.head.headers);
    if let Err(error) = service.host_policy.check(&context.head) {
        let rejected = AdmissionError::unread(error, None, body).await;
        return context.finish(reject(&service, &context, &rejected));
    }
    if method == Method::OPTIONS {
        return context.finish(add_cors_headers(headers, preflight(headers)));
    }
    let response = match &context.admit(&service, agent.as_deref(), body).await {
        Ok(admitted) => {
            let peer = Peer {
                service: &service,
                caller: &admitted.caller,
                ids: context.ids(),
                headers: Some(headers),
                credentials: admitted.credentials,
                revision: headers.get(header::PROTOCOL_VERSION).map(|it| it.to_str().unwrap_or("")),
            };
            match *method {
                Method::POST => respond(&context, &peer, peer.dispatch(&admitted.body.bytes).await),
                Method::GET if accepts_events(headers) => listen(&peer),
                _ => not_allowed(),
            }
        }
        Err(rejected) => reject(&service, &context, rejected),
    };
    context.finish(add_cors_headers(headers, response))
}

fn respond(context: &RequestContext, peer: &Peer<'_>, dispatched: Dispatched) -> Response {
    let Peer { service, caller, .. } = peer;
    match dispatched {
        Dispatched::Message(status, message) => service.respond(caller, status, message),
        Dispatched::Result(result) if result.is_large() => {
            peer.meter(result).into_response(StatusCode::OK)
        }
        Dispatched::Result(result) => service.respond(caller, StatusCode::OK, result.into_bytes()),
        Dispatched::Batch(responses) => responses.into_response(StatusCode::OK),
        Dispatched::LoggedOut(error, _) => context.error_response(service, &error),
        Dispatched::Handshake(revision, message) => {
            tracing::debug!(revision = revision.as_str(), "an MCP client has connected");
            service.respond(caller, StatusCode::OK, message)
        }
        Dispatched::Subscription { id, tool_changes } => {
            events(Subscription::open(peer, Some(id), tool_changes))
        }
        Dispatched::Accepted => StatusCode::ACCEPTED.into_response(),
        // A cancelled request must get no JSON-RPC response, and only an event stream may be empty.
        Dispatched::Cancelled => [(CONTENT_TYPE, EVENT_STREAM)].into_response(),
    }
}

/// Opens the notification stream that a client of a stateful revision requests with GET.
fn listen(peer: &Peer<'_>) -> Response {
    match peer.assumed_revision() {
        Ok(revision) if revision.is_stateless() => not_allowed(),
        Ok(_) => events(Subscription::open(peer, None, true)),
        Err(error) => response::json(StatusCode::BAD_REQUEST, error.encode(None)),
    }
}

fn events(subscription: Result<Subscription, Error>) -> Response {
    let subscription = match subscription {
        Ok(subscription) => subscription,
        Err(error) => return response::error(&error),
    };
    let comment = || b":\n\n".to_vec();
    let events = stream::unfold(subscription, move |mut subscription| async move {
        let event = match tokio::time::timeout(KEEP_ALIVE, subscription.next()).await {
            Ok(message) => [b"event: message\ndata: ", &*message?, b"\n\n"].concat(),
            Err(_) => comment(),
        };
        Some((event, subscription))
    });
    // Some proxies do not forward the headers until the body has begun, so send a comment first.
    let body = Body::from_stream(stream::iter([comment()]).chain(events).map(Ok::<_, Infallible>));
    ([("content-type", EVENT_STREAM), ("x-accel-buffering", "no")], body).into_response()
}

/// Rejects a request that was not admitted, and audits each tool call in it.
fn reject(service: &Service, context: &RequestContext, rejected: &AdmissionError) -> Response {
    let mirrored = |name| context.head.headers.get(name).and_then(header::decode);
    let tools = match &rejected.body {
        _ if context.head.method != Method::POST => Vec::new(),
        Some(body) => Payload::read(body).map(|payload| payload.tools_called()).unwrap_or_default(),
        None if mirrored(header::METHOD).is_some_and(|method| method != CALL_TOOL) => Vec::new(),
        // The body was not read. A large body is almost always a tool call, so audit it as one.
        None => vec![mirrored(header::NAME).unwrap_or_default()],
    };
    let (caller, ids) = (rejected.caller.as_ref(), context.ids());
    tools.iter().for_each(|tool| {
        service.engine.record_refusal(caller, ids.call(tool, ""), &rejected.error)
    });
    context.reject(service, rejected)
}

fn accepts_events(headers: &HeaderMap) -> bool {
    let mut lists = headers.get_all(ACCEPT).iter().filter_map(|list| list.to_str().ok());
    lists.any(|list| list.to_ascii_lowercase().contains(EVENT_STREAM))
}

fn not_allowed() -> Response {
    let why = "POST each message; GET opens an event stream, and only before MCP 2026-07-28";
    ([(ALLOW, METHODS)], response::not_allowed(why)).into_response()
}

fn preflight(headers: &HeaderMap) -> Response {
    let asked = headers.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let allowed = asked.map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names)]);
    (StatusCode::NO_CONTENT, allowed, [(ACCESS_CONTROL_ALLOW_METHODS, METHODS)]).into_response()
}

/// Adds the CORS headers that let a web page read the response. The origin is already checked.
fn add_cors_headers(request: &HeaderMap, mut response: Response) -> Response {
    if let Some(origin) = request.get(ORIGIN) {
        let exposed = HeaderValue::from_static("www-authenticate, retry-after, x-request-id");
        response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        response.headers_mut().insert(ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    }
    response
}
