//! HTTP+SSE, the transport of 2024-11-05: one long GET carries every answer, and names the endpoint
//! that requests are posted to. The session lasts as long as that stream.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::duplex::{Duplex, Outlet};
use super::link::Opening;
use super::mailbox::{Mailbox, both_ends};
use super::refusal::Refusal;
use super::streamable::Endpoint;
use super::{Access, Fault, Site};
use crate::caller::UserId;
use crate::http::{Events, JSON, Piece, is_event_stream, read_head};
use crate::mcp::{Request, Revision};

/// How long a stream may take to name its endpoint before the other transport is suspected.
const SUSPICION: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Poster {
    site: Arc<Site>,
    endpoint: Url,
}

impl Poster {
    pub(super) async fn post(&self, message: Vec<u8>, mut headers: HeaderMap) -> Result<(), Fault> {
        headers.insert(CONTENT_TYPE, JSON);
        let response =
            self.site.send(Method::POST, self.endpoint.clone(), headers, Some(message)).await?;
        if response.status().is_success() {
            // Read to its end, so that the connection is reused.
            read_head(response).await;
            return Ok(());
        }
        let refusal = Refusal::read(response).await?;
        Err(if refusal.disowns_session() { refusal.into_session_gone() } else { refusal.into() })
    }
}

pub(super) async fn open(opening: Opening, url: &Url) -> Result<Duplex, Fault> {
    let Opening { site, access, revision, place } = opening;
    let headers = site.headers(&access.lock())?;
    let owner = site.session_owner(&access.lock());
    let (events, endpoint) = connect_or_explain(&site, url, &owner, &headers).await?;

    let poster = Poster { site: site.clone(), endpoint };
    let mailbox = Mailbox::new(site.spec.max_response_bytes);
    let stop = CancellationToken::new();
    let listening = stop.clone().run_until_cancelled_owned(listen(
        events,
        mailbox.clone(),
        poster.clone(),
        access,
    ));
    site.background.spawn(async move {
        listening.await;
        drop(place);
    });

    let revision = revision.unwrap_or(Revision::LATEST).min(Revision::LATEST_WITH_HANDSHAKE);
    let duplex = Duplex {
        mailbox,
        outlet: Outlet::Post(Box::new(poster)),
        revision,
        _stop: stop.drop_guard(),
    };
    let initialized =
        duplex.request(site.request_id(), Request::Initialize, headers.clone()).await?;
    duplex.conclude(initialized, headers).await
}

/// Whether the URL, which has refused a Streamable HTTP handshake, speaks this transport.
pub(super) async fn is_spoken_at(
    site: &Site,
    url: &Url,
    user: &UserId,
    headers: HeaderMap,
) -> bool {
    matches!(timeout(SUSPICION, connect(site, url, user, headers)).await, Ok(Ok(Ok(_))))
}

async fn connect_or_explain(
    site: &Arc<Site>,
    url: &Url,
    user: &UserId,
    headers: &HeaderMap,
) -> Result<(Events, Url), Fault> {
    let mut connecting = std::pin::pin!(connect(site, url, user, headers.clone()));
    let early = match timeout(SUSPICION, &mut connecting).await {
        Ok(Ok(Err(fault))) => Some(fault),
        Ok(connected) => return connected?,
        Err(_) => None,
    };
    let probe = Endpoint::stateless(site, url, user, headers.clone())
        .request(site.request_id(), Request::Discover);
    let speaks_json_rpc = match timeout(SUSPICION, probe).await {
        Ok(Ok(outcome)) => outcome.err().is_none_or(|refusal| refusal.rpc.is_some()),
        _ => false,
    };
    match early {
        _ if speaks_json_rpc => Err(Fault::misconfigured(
            "this upstream speaks Streamable HTTP; set `transport: streamable-http` in its manifest",
        )),
        Some(fault) => Err(fault),
        None => connecting.await?,
    }
}

/// The inner error is one that the wrong transport would explain.
async fn connect(
    site: &Site,
    url: &Url,
    user: &UserId,
    mut headers: HeaderMap,
) -> Result<Result<(Events, Url), Fault>, Fault> {
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    let response = site.send(Method::GET, url.clone(), headers, None).await?;
    if !response.status().is_success() {
        return Ok(Err(Refusal::read(response).await?.into()));
    }
    if !is_event_stream(&response) {
        return Ok(Err(Fault::unexpected("the answer to the GET is not an event stream")));
    }
    let base = response.url().clone();
    let mut events = Events::new(response, site.meter(user));
    while let Some(event) = events.next().await? {
        if event.name.as_deref() == Some("endpoint") {
            let endpoint = base.join(String::from_utf8_lossy(&event.data.bytes).trim()).ok();
            let endpoint =
                endpoint.filter(|endpoint| endpoint.origin() == url.origin()).ok_or_else(|| {
                    Fault::unexpected(
                        "the announced endpoint is on another origin than the upstream's `url`",
                    )
                })?;
            return Ok(Ok((events, endpoint)));
        }
    }
    Ok(Err(Fault::broken("the event stream ended before it named an endpoint")))
}

async fn listen(
    mut events: Events,
    mailbox: Arc<Mailbox>,
    poster: Poster,
    access: Arc<Mutex<Access>>,
) {
    let fault = loop {
        match events.next().await {
            Ok(Some(beginning)) if beginning.piece == Piece::Beginning => {
                let ends = both_ends(&beginning.data.bytes);
                drop(beginning);
                mailbox.refuse_early(&ends);
                match timeout(poster.site.spec.timeout, events.next()).await {
                    Ok(Ok(Some(end))) => mailbox.refuse(&[&ends, &end.data.bytes[..]].concat()),
                    _ => {
                        mailbox.refuse(&ends);
                        break Fault::broken("an event over `maxResponseBytes` did not end");
                    }
                }
            }
            Ok(Some(event)) if event.name.is_none() => {
                let Some(answer) = mailbox.deliver(event.data) else { continue };
                let headers = poster.site.headers(&access.lock());
                // Awaited here, so that a server that floods us with requests only slows itself.
                if let Ok(headers) = headers {
                    let _ = timeout(SUSPICION, poster.post(answer, headers)).await;
                }
            }
            Ok(Some(_)) => {}
            Ok(None) => break Fault::broken("the event stream ended"),
            Err(failure) => break failure.into(),
        }
    };
    mailbox.close(&fault);
}
