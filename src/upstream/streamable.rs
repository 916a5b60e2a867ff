//! Streamable HTTP: with a handshake and a session up to 2025-11-25, and stateless from 2026-07-28.

use std::sync::Arc;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::sync::{OnceCell, OwnedSemaphorePermit};
use url::Url;

use super::fault::Refusal;
use super::link::{Opening, Outcome, agreed_revision};
use super::{Access, Cause, Fault, Site, sse, streamable_reply};
use crate::catalog::Transport;
use crate::credential::Token;
use crate::mcp::{self, Request, Revision, code, header};

/// The server's URL, and the headers that all of one call's requests to it carry.
pub(super) struct Endpoint<'a> {
    pub(super) site: &'a Arc<Site>,
    pub(super) url: &'a Url,
    pub(super) headers: HeaderMap,
    pub(super) revision: Revision,
}

impl<'a> Endpoint<'a> {
    pub(super) fn stateless(site: &'a Arc<Site>, url: &'a Url, mut headers: HeaderMap) -> Self {
        headers
            .insert(header::PROTOCOL_VERSION, HeaderValue::from_static(Revision::LATEST.as_str()));
        Self { site, url, headers, revision: Revision::LATEST }
    }

    pub(super) async fn request(mut self, id: u64, request: Request<'_>) -> Result<Outcome, Fault> {
        let headers = if self.revision.is_stateless() {
            // No second request follows a stateless one, so its headers need no copy.
            let mut headers = std::mem::take(&mut self.headers);
            headers.insert(header::METHOD, HeaderValue::from_static(request.method()));
            if let Request::CallTool { name, .. } = request {
                headers.insert(header::NAME, header::encode(name));
            }
            headers
        } else {
            self.headers.clone()
        };
        let is_probe = matches!(request, Request::Discover);
        let kept = is_probe.then(|| headers.clone());
        // Some older servers hang up on a method that they do not know, or open a stream and end it.
        let unless_probe = |fault: Fault| match fault.cause {
            Cause::Broken if is_probe => Fault::unexpected(fault.error.for_log()),
            _ => fault,
        };
        let response =
            self.post(headers, request.encode(id, self.revision)).await.map_err(unless_probe)?;
        // The older Python SDK opens a session for any request that has none, even one that it refuses.
        if let (Some(mut headers), Some(stray)) = (kept, response.headers().get(header::SESSION_ID))
        {
            headers.remove(header::PROTOCOL_VERSION);
            headers.remove(header::METHOD);
            headers.insert(header::SESSION_ID, stray.clone());
            self.site.chore("close a session", |site| delete(site, headers));
        }
        let was_accepted = response.status().is_success();
        let outcome = streamable_reply::read(&self, id, response).await;
        let outcome = if was_accepted { outcome.map_err(unless_probe) } else { outcome };
        match outcome? {
            Err(refusal) if !is_probe && self.is_outdated_by(&refusal) => Err(Fault::session_gone(
                format_args!("status {}: the session is gone", refusal.status),
            )),
            outcome => Ok(outcome),
        }
    }

    /// Whether the server has forgotten the session, or has been replaced by one of the other era.
    fn is_outdated_by(&self, refusal: &Refusal) -> bool {
        let error = refusal.rpc.as_ref();
        let of_new_era = error.is_some_and(mcp::RpcError::is_stateless_era);
        let changed_era = if self.revision.is_stateless() {
            let about_request = |e: &mcp::RpcError| {
                e.code == code::INVALID_PARAMS
                    || (e.is_stateless_era() && e.code != code::UNSUPPORTED_VERSION)
            };
            let said = refusal.body.to_ascii_lowercase();
            let about_protocol = refusal.disowns_session()
                || (said.contains("protocol") && said.contains("version"));
            refusal.status == 400 && about_protocol && !error.is_some_and(about_request)
        } else {
            of_new_era
        };
        if changed_era && self.site.spec.protocol.is_none() {
            self.site.learn_era(None);
            return true;
        }
        self.headers.contains_key(header::SESSION_ID) && refusal.disowns_session()
    }

    /// Sends a notification, or the answer to a server's request. Any success will do.
    pub(super) async fn notify(&self, message: Vec<u8>) -> Result<(), Fault> {
        let response = self.post(self.headers.clone(), message).await?;
        if response.status().is_success() {
            return Ok(());
        }
        let refusal = Refusal::read(response).await?;
        Err(if self.is_outdated_by(&refusal) {
            Fault::session_gone("the session is gone")
        } else {
            refusal.into()
        })
    }

    async fn post(&self, mut headers: HeaderMap, message: Vec<u8>) -> Result<Response, Fault> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        self.site.send(Method::POST, self.url.clone(), headers, Some(message)).await
    }
}

/// A session is plain data: it holds no task and no socket. Dropping it sends the DELETE.
pub(super) struct HttpSession {
    site: Arc<Site>,
    access: Arc<Mutex<Access>>,
    /// A server need not give one.
    pub(super) id: Option<HeaderValue>,
    pub(super) revision: Revision,
    place: Option<OwnedSemaphorePermit>,
}

impl HttpSession {
    pub(super) fn endpoint(&self, mut headers: HeaderMap) -> Endpoint<'_> {
        label(&mut headers, self.id.clone(), self.revision);
        Endpoint { site: &self.site, url: url(&self.site), headers, revision: self.revision }
    }
}

fn label(headers: &mut HeaderMap, id: Option<HeaderValue>, revision: Revision) {
    headers.insert(header::PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
    if let Some(id) = id {
        headers.insert(header::SESSION_ID, id);
    }
}

fn url(site: &Site) -> &Url {
    match &site.spec.transport {
        Transport::StreamableHttp(url) => url,
        _ => unreachable!("only a Streamable HTTP upstream opens an HttpSession"),
    }
}

pub(super) async fn open(opening: Opening, url: &Url) -> Result<HttpSession, Fault> {
    let Opening { site, access, revision, place } = opening;
    let revision = revision.unwrap_or(Revision::LATEST_WITH_HANDSHAKE);
    let headers = site.headers(&access.lock())?;
    let id = site.request_id();
    let endpoint = Endpoint { site: &site, url, headers: headers.clone(), revision };
    let response = endpoint.post(headers.clone(), Request::Initialize.encode(id, revision)).await?;

    // From here on, any failure drops the session, which closes it. The id is copied because a
    // header shares, and would keep alive, its connection's whole read buffer.
    let given = response.headers().get(header::SESSION_ID).map(HeaderValue::as_bytes);
    let mut session_id = given.and_then(|id| HeaderValue::from_bytes(id).ok());
    session_id.iter_mut().for_each(|id| id.set_sensitive(true));
    let mut session =
        HttpSession { site: site.clone(), access, id: session_id, revision, place: Some(place) };

    let reply =
        match streamable_reply::read(&session.endpoint(headers.clone()), id, response).await? {
            Ok(reply) => reply,
            Err(refusal) => return Err(refused_handshake(&site, url, headers, refusal).await),
        };
    session.revision = agreed_revision(&reply)?;
    session.endpoint(headers).notify(mcp::initialized()).await?;
    Ok(session)
}

async fn refused_handshake(site: &Site, url: &Url, headers: HeaderMap, refusal: Refusal) -> Fault {
    let of_new_era =
        refusal.rpc.as_ref().filter(|e| e.is_stateless_era() || e.code == code::METHOD_NOT_FOUND);
    let offered = of_new_era.map(|e| e.supported.iter().copied().max().unwrap_or(Revision::LATEST));
    if refusal.status < 500 && site.spec.protocol.is_none() {
        site.learn_era(offered);
        if offered.is_some() {
            return Fault::session_gone("the server does not accept this handshake");
        }
    }
    if matches!(refusal.status, 400 | 404 | 405)
        && offered.is_none()
        && sse::is_spoken_at(site, url, headers).await
    {
        return Fault::misconfigured(
            "this upstream speaks the HTTP+SSE transport of 2024-11-05; set `transport: sse` in its manifest",
        );
    }
    refusal.into()
}

impl Drop for HttpSession {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        let (access, revision, place) =
            (self.access.lock().clone(), self.revision, self.place.take());
        // Looked up now, since a logout or a shutdown is about to empty the cache.
        let newest = self.site.credentials.cache().current(&access.principal);
        let one_off = self.site.credentials.one_off(&access.principal);
        self.site.chore("close a session", |site| async move {
            let _place = place;
            close(site, access, newest, &one_off, id, revision).await
        });
    }
}

/// While a session was idle its token may have expired, been revoked, or been replaced by a newer one.
async fn close(
    site: Arc<Site>,
    mut access: Access,
    newest: Option<Token>,
    one_off: &OnceCell<Option<Token>>,
    id: HeaderValue,
    revision: Revision,
) -> Result<(), Fault> {
    let attempt = async |access: &Access| {
        let mut headers = site.headers(access)?;
        label(&mut headers, Some(id.clone()), revision);
        delete(site.clone(), headers).await
    };
    let Some(own) = access.token.clone() else { return attempt(&access).await };
    let refusal = match own.has_expired() {
        true => None,
        false => match attempt(&access).await {
            Err(fault) if fault.cause == Cause::Unauthorized => Some(fault),
            outcome => return outcome,
        },
    };
    let other = match newest.filter(|newest| !newest.is(&own)) {
        Some(newer) => Some(newer),
        None => one_off.get_or_init(|| site.credentials.unkept(&access.principal)).await.clone(),
    };
    if let (None, Some(fault)) = (&other, refusal) {
        return Err(fault);
    }
    access.token = other.or(Some(own));
    attempt(&access).await
}

async fn delete(site: Arc<Site>, headers: HeaderMap) -> Result<(), Fault> {
    let response = site.send(Method::DELETE, url(&site).clone(), headers, None).await?;
    // 405 is how a server says that it ends sessions only by itself.
    if response.status().is_success() || matches!(response.status().as_u16(), 404 | 405) {
        return Ok(());
    }
    Err(Refusal::read(response).await?.into())
}
