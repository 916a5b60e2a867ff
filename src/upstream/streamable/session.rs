//! A session over Streamable HTTP, up to 2025-11-25: its handshake, and its DELETE.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit};
use url::Url;

use super::{Endpoint, reply};
use crate::caller::UserId;
use crate::catalog::Transport;
use crate::credential::Token;
use crate::mcp::{self, Request, Revision, code, header};
use crate::upstream::link::{Opening, agreed_revision};
use crate::upstream::refusal::Refusal;
use crate::upstream::{Access, Cause, Fault, Site, sse};

/// A session is plain data: it holds no task and no socket. Dropping it sends the DELETE.
pub(in crate::upstream) struct HttpSession {
    site: Arc<Site>,
    access: Arc<Mutex<Access>>,
    /// A server need not give one.
    pub(in crate::upstream) id: Option<HeaderValue>,
    pub(in crate::upstream) revision: Revision,
    place: Option<OwnedSemaphorePermit>,
}

impl HttpSession {
    pub(in crate::upstream) fn endpoint<'a>(
        &'a self,
        user: &'a UserId,
        mut headers: HeaderMap,
    ) -> Endpoint<'a> {
        label(&mut headers, self.id.clone(), self.revision);
        Endpoint { site: &self.site, url: url(&self.site), user, headers, revision: self.revision }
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

pub(in crate::upstream) async fn open(opening: Opening, url: &Url) -> Result<HttpSession, Fault> {
    let Opening { site, access, revision, place } = opening;
    let revision = revision.unwrap_or(Revision::LATEST_WITH_HANDSHAKE);
    let headers = site.headers(&access.lock())?;
    let (id, user) = (site.request_id(), &access.lock().user().clone());
    let endpoint = Endpoint { site: &site, url, user, headers: headers.clone(), revision };
    let response = endpoint.post(headers.clone(), Request::Initialize.encode(id, revision)).await?;

    // From here on, any failure drops the session, which closes it. The id is copied because a
    // header shares, and would keep alive, its connection's whole read buffer.
    let given = response.headers().get(header::SESSION_ID).map(HeaderValue::as_bytes);
    let mut session_id = given.and_then(|id| HeaderValue::from_bytes(id).ok());
    session_id.iter_mut().for_each(|id| id.set_sensitive(true));
    let mut session =
        HttpSession { site: site.clone(), access, id: session_id, revision, place: Some(place) };

    let initialized =
        match reply::read(&session.endpoint(user, headers.clone()), id, response).await? {
            Ok(reply) => reply,
            Err(refusal) => return Err(refused_handshake(&site, url, user, headers, refusal).await),
        };
    session.revision = agreed_revision(&initialized)?;
    session.endpoint(user, headers).notify(mcp::initialized()).await?;
    Ok(session)
}

async fn refused_handshake(
    site: &Site,
    url: &Url,
    user: &UserId,
    headers: HeaderMap,
    refusal: Refusal,
) -> Fault {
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
        && sse::is_spoken_at(site, url, user, headers).await
    {
        return Fault::misconfigured(
            "this upstream speaks the HTTP+SSE transport of 2024-11-05; set `transport: sse` in its manifest",
        );
    }
    if matches!(refusal.status, 404 | 405) && refusal.rpc.is_none() {
        return Fault::misconfigured(format!(
            "no MCP server answers at this upstream's `url` (status {}); check its path, which often ends in /mcp",
            refusal.status
        ));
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

pub(super) async fn delete(site: Arc<Site>, headers: HeaderMap) -> Result<(), Fault> {
    let response = site.send(Method::DELETE, url(&site).clone(), headers, None).await?;
    // 405 is how a server says that it ends sessions only by itself.
    if response.status().is_success() || matches!(response.status().as_u16(), 404 | 405) {
        return Ok(());
    }
    Err(Refusal::read(response).await?.into())
}
