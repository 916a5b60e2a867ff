//! Admits a request to an authenticated route: it verifies the caller first, and then reads the
//! body.

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CACHE_CONTROL, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderName, HeaderValue};

use super::body::{self, Held};
use super::shares::Permit;
use super::{Service, metadata, reply};
use crate::caller::Caller;
use crate::engine::{Call, random_request_id};
use crate::error::{Error, ErrorCode};

pub(super) const ISSUER: HeaderName = HeaderName::from_static("x-toolgate-issuer");
pub(super) const AGENT: HeaderName = HeaderName::from_static("x-toolgate-agent");
pub(super) const KEY: HeaderName = HeaderName::from_static("x-toolgate-key");
pub(super) const CONVERSATION: HeaderName = HeaderName::from_static("x-toolgate-conversation");
pub(super) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
pub(super) const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// A request's head and its request id, which is generated if the client sent none.
pub(super) struct Visit {
    pub(super) head: Parts,
    request_id: HeaderValue,
}

/// The credentials in a request's headers and path, before they are verified.
#[derive(Clone, Copy, Hash)]
pub(super) struct Presented<'a> {
    pub(super) issuer: Option<&'a str>,
    pub(super) token: &'a str,
    pub(super) agent: Option<&'a str>,
    pub(super) key: Option<&'a str>,
}

/// The ids that tie a call to its request, chat and trace.
#[derive(Clone, Copy, Default)]
pub(super) struct Ids<'a> {
    pub(super) conversation: Option<&'a str>,
    pub(super) request_id: Option<&'a str>,
    pub(super) traceparent: Option<&'a str>,
}

pub(super) struct Admitted<'a> {
    pub(super) caller: Caller,
    pub(super) credentials: Presented<'a>,
    pub(super) body: Held,
    _request: Permit,
}

pub(super) struct Refused {
    pub(super) error: Error,
    pub(super) caller: Option<Caller>,
    /// The request's body, or `None` if it was not read to its end.
    pub(super) body: Option<Bytes>,
}

impl Ids<'_> {
    pub(super) fn call<'a>(&'a self, tool: &'a str, arguments: &'a str) -> Call<'a> {
        Call::new(tool, arguments)
            .conversation(self.conversation)
            .request_id(self.request_id)
            .traceparent(self.traceparent)
    }
}

impl Refused {
    pub(super) async fn unread(error: Error, body: Body) -> Self {
        Self { error, caller: None, body: body::skim(body).await }
    }
}

impl Visit {
    pub(super) fn begin(request: Request) -> (Self, Body) {
        let (head, body) = request.into_parts();
        let given = head.headers.get(REQUEST_ID).filter(|id| !id.is_empty() && text(id).is_some());
        let request_id = given.cloned().unwrap_or_else(|| {
            HeaderValue::try_from(random_request_id()).expect("hex digits are a header value")
        });
        (Self { head, request_id }, body)
    }

    pub(super) fn ids(&self) -> Ids<'_> {
        Ids {
            conversation: self.head.headers.get(CONVERSATION).and_then(text),
            request_id: text(&self.request_id),
            traceparent: self.head.headers.get(TRACEPARENT).and_then(text),
        }
    }

    /// Authenticates the caller, applies their quotas and reads the body. `agent` comes from the
    /// path.
    pub(super) async fn admit<'a>(
        &'a self,
        service: &Service,
        agent: Option<&'a str>,
        body: Body,
    ) -> Result<Admitted<'a>, Refused> {
        let verified = async {
            let credentials @ Presented { issuer, token, agent, key } = self.credentials(agent)?;
            let caller = service.engine.authenticate_with(issuer, token, agent, key).await?;
            self.sole(CONVERSATION, ErrorCode::InvalidArguments)?;
            Ok((caller, credentials))
        };
        let (caller, credentials) = match verified.await {
            Ok(verified) => verified,
            Err(error) => return Err(Refused::unread(error, body).await),
        };
        let user = caller.id();
        let Some(_request) = service.requests.try_acquire(user, 1) else {
            let why = "this user's share of the connections is in use by requests under way";
            let error = Error::new(ErrorCode::UpstreamUnavailable, why);
            return Err(Refused { caller: Some(caller), ..Refused::unread(error, body).await });
        };
        let body = match service.bodies.read(user, body).await {
            Ok(body) => body,
            Err(error) => return Err(Refused { error, caller: Some(caller), body: None }),
        };
        // A response repeats the JSON-RPC id, so it can be as large as the request even with no
        // call.
        match service.engine.backpressure().wait_for_room(user, body.bytes.len()).await {
            Ok(()) => Ok(Admitted { caller, credentials, body, _request }),
            Err(error) => Err(Refused { error, caller: Some(caller), body: Some(body.bytes) }),
        }
    }

    /// Admits the request and runs `handler` with the caller and the body. Tool calls do not use
    /// this, because they must audit a rejection.
    pub(super) async fn serve(
        service: &Service,
        request: Request,
        answer: impl AsyncFnOnce(&Caller, &[u8]) -> Result<Response, Error>,
    ) -> Response {
        let (visit, body) = Self::begin(request);
        match visit.admit(service, None, body).await {
            Ok(admitted) => {
                let outcome = answer(&admitted.caller, &admitted.body.bytes).await;
                visit.finish(outcome.unwrap_or_else(|error| reply::error(&error)))
            }
            Err(refused) => visit.finish(visit.refusal(service, &refused)),
        }
    }

    pub(super) fn refusal(&self, service: &Service, refused: &Refused) -> Response {
        // Anyone can cause a rejection, so logging it above debug level would let them flood the
        // log.
        tracing::debug!(
            code = refused.error.code().as_str(),
            "refused a request: {}",
            refused.error.for_log()
        );
        let mut response = reply::error(&refused.error);
        if refused.error.code() == ErrorCode::Unauthenticated {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, metadata::challenge(service, &self.head));
        }
        reply::closing_if(refused.body.is_none(), response)
    }

    pub(super) fn finish(&self, mut response: Response) -> Response {
        let headers = response.headers_mut();
        headers.insert(REQUEST_ID, self.request_id.clone());
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
    }

    fn credentials<'a>(&'a self, agent: Option<&'a str>) -> Result<Presented<'a>, Error> {
        let sole = |name| self.sole(name, ErrorCode::Unauthenticated);
        let refused = |why| Error::new(ErrorCode::Unauthenticated, why);
        let token = sole(AUTHORIZATION)?
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim_ascii())
            .filter(|token| !token.is_empty())
            .ok_or_else(|| refused("send the user's login token as a bearer token"))?;
        let named = sole(AGENT)?;
        if agent.zip(named).is_some_and(|(in_path, in_header)| in_path != in_header) {
            return Err(refused("the path and X-Toolgate-Agent name different agents"));
        }
        Ok(Presented { issuer: sole(ISSUER)?, token, agent: agent.or(named), key: sole(KEY)? })
    }

    /// Reads a header and rejects a duplicate, because a proxy may have acted on the other copy.
    fn sole(&self, name: HeaderName, code: ErrorCode) -> Result<Option<&str>, Error> {
        let mut values = self.head.headers.get_all(&name).iter();
        let Some(first) = values.next() else { return Ok(None) };
        let value = text(first).filter(|_| values.next().is_none());
        value.map(Some).ok_or_else(|| Error::new(code, format!("send `{name}` once, as UTF-8")))
    }
}

fn text(value: &HeaderValue) -> Option<&str> {
    str::from_utf8(value.as_bytes()).ok()
}
