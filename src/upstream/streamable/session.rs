//! A session over Streamable HTTP, up to 2025-11-25: its handshake, and its DELETE.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit};
use url::Url;

use super::{Endpoint, response};
use crate::caller::UserId;
use crate::catalog::Transport;
use crate::credential::Token;
use crate::mcp::{self, Request, Revision, code, header};
use crate::upstream::connection::{ConnectParams, agreed_revision};
use crate::upstream::error_response::ErrorResponse;
use crate::upstream::{AttemptError, Cause, UpstreamContext, UserAccess, sse};

/// A session is plain data: it holds no task and no socket. Dropping it sends the DELETE.
pub(in crate::upstream) struct HttpSession {
    context: Arc<UpstreamContext>,
    access: Arc<Mutex<UserAccess>>,
    /// A server need not give one.
    pub(in crate::upstream) id: Option<HeaderValue>,
    pub(in crate::upstream) revision: Revision,
    slot: Option<OwnedSemaphorePermit>,
}

impl HttpSession {
    pub(in crate::upstream) fn endpoint<'a>(
        &'a self,
        user: &'a UserId,
        mut headers: HeaderMap,
    ) -> Endpoint<'a> {
        label(&mut headers, self.id.clone(), self.revision);
        Endpoint {
            context: &self.context,
            url: url(&self.context),
            user,
            headers,
            revision: self.revision,
        }
    }
}

fn label(headers: &mut HeaderMap, id: Option<HeaderValue>, revision: Revision) {
    headers.insert(header::PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
    if let Some(id) = id {
        headers.insert(header::SESSION_ID, id);
    }
}

fn url(context: &UpstreamContext) -> &Url {
    match &context.spec.transport {
        Transport::StreamableHttp(url) => url,
        _ => unreachable!("only a Streamable HTTP upstream opens an HttpSession"),
    }
}

pub(in crate::upstream) async fn open(
    opening: ConnectParams,
    url: &Url,
) -> Result<HttpSession, AttemptError> {
    let ConnectParams { context, access, revision, slot } = opening;
    let revision = revision.unwrap_or(Revision::LATEST_WITH_HANDSHAKE);
    let headers = context.headers(&access.lock())?;
    let (id, user) = (context.request_id(), &access.lock().user().clone());
    let endpoint = Endpoint { context: &context, url, user, headers: headers.clone(), revision };
    let response = endpoint.post(headers.clone(), Request::Initialize.encode(id, revision)).await?;

    // From here on, any failure drops the session, which closes it. The id is copied because a
    // header shares, and would keep alive, its connection's whole read buffer.
    let given = response.headers().get(header::SESSION_ID).map(HeaderValue::as_bytes);
    let mut session_id = given.and_then(|id| HeaderValue::from_bytes(id).ok());
    session_id.iter_mut().for_each(|id| id.set_sensitive(true));
    let mut session = HttpSession {
        context: context.clone(),
        access,
        id: session_id,
        revision,
        slot: Some(slot),
    };

    let initialized =
        match response::read(&session.endpoint(user, headers.clone()), id, response).await? {
            Ok(reply) => reply,
            Err(error_response) => {
                return Err(refused_handshake(&context, url, user, headers, error_response).await);
            }
        };
    session.revision = agreed_revision(&initialized)?;
    session.endpoint(user, headers).notify(mcp::initialized()).await?;
    Ok(session)
}

async fn refused_handshake(
    context: &UpstreamContext,
    url: &Url,
    user: &UserId,
    headers: HeaderMap,
    error_response: ErrorResponse,
) -> AttemptError {
    let of_new_era = error_response
        .rpc
        .as_ref()
        .filter(|e| e.is_stateless_era() || e.code == code::METHOD_NOT_FOUND);
    let offered = of_new_era.map(|e| e.supported.iter().copied().max().unwrap_or(Revision::LATEST));
    if error_response.status < 500 && context.spec.protocol.is_none() {
        context.set_revision(offered);
        if offered.is_some() {
            return AttemptError::session_gone("the server does not accept this handshake");
        }
    }
    if matches!(error_response.status, 400 | 404 | 405)
        && offered.is_none()
        && sse::is_served_at(context, url, user, headers).await
    {
        return AttemptError::misconfigured(
            "this upstream speaks the HTTP+SSE transport of 2024-11-05; set `transport: sse` in its manifest",
        );
    }
    if matches!(error_response.status, 404 | 405) && error_response.rpc.is_none() {
        return AttemptError::misconfigured(format!(
            "no MCP server answers at this upstream's `url` (status {}); check its path, which often ends in /mcp",
            error_response.status
        ));
    }
    error_response.into()
}

impl Drop for HttpSession {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        let (access, revision, slot) =
            (self.access.lock().clone(), self.revision, self.slot.take());
        // Looked up now, since a logout or a shutdown is about to empty the cache.
        let newest = self.context.credentials.cache().current(&access.principal);
        let one_off = self.context.credentials.closing_token(&access.principal);
        self.context.spawn_cleanup("close a session", |context| async move {
            let _place = slot;
            close(context, access, newest, &one_off, id, revision).await
        });
    }
}

/// While a session was idle its token may have expired, been revoked, or been replaced by a newer one.
async fn close(
    context: Arc<UpstreamContext>,
    mut access: UserAccess,
    newest: Option<Token>,
    one_off: &OnceCell<Option<Token>>,
    id: HeaderValue,
    revision: Revision,
) -> Result<(), AttemptError> {
    let attempt = async |access: &UserAccess| {
        let mut headers = context.headers(access)?;
        label(&mut headers, Some(id.clone()), revision);
        delete(context.clone(), headers).await
    };
    let Some(own) = access.token.clone() else { return attempt(&access).await };
    let error_response = match own.has_expired() {
        true => None,
        false => match attempt(&access).await {
            Err(attempt_error) if attempt_error.cause == Cause::Unauthorized => Some(attempt_error),
            outcome => return outcome,
        },
    };
    let other = match newest.filter(|newest| !newest.is(&own)) {
        Some(newer) => Some(newer),
        None => one_off
            .get_or_init(|| context.credentials.mint_uncached(&access.principal))
            .await
            .clone(),
    };
    if let (None, Some(attempt_error)) = (&other, error_response) {
        return Err(attempt_error);
    }
    access.token = other.or(Some(own));
    attempt(&access).await
}

pub(super) async fn delete(
    context: Arc<UpstreamContext>,
    headers: HeaderMap,
) -> Result<(), AttemptError> {
    let response = context.send(Method::DELETE, url(&context).clone(), headers, None).await?;
    // 405 is how a server says that it ends sessions only by itself.
    if response.status().is_success() || matches!(response.status().as_u16(), 404 | 405) {
        return Ok(());
    }
    Err(ErrorResponse::read(response).await?.into())
}
