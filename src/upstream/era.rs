//! Finding out whether a server is of the stateless era or wants a handshake.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::link::Outcome;
use super::streamable::Endpoint;
use super::{Access, Cause, Fault, Site};
use crate::mcp::{Request, Revision, code};

const PROBE_WAIT: Duration = Duration::from_millis(500);
/// A probe gets half of a call's time, and at most this.
const MAX_PROBE_TIME: Duration = Duration::from_secs(5);

/// The revision to speak, from a server's answer to `server/discover`. Older servers refuse it in
/// every imaginable way, so all that is not plainly of the new era means the old.
pub(super) fn from_discovery(outcome: &Outcome) -> Revision {
    let offered = match outcome {
        Ok(reply) => Revision::known(reply.parse().unwrap_or_default().get("supportedVersions")),
        Err(refusal) => match &refusal.rpc {
            Some(error) if error.code == code::UNSUPPORTED_VERSION => error.supported.clone(),
            Some(error) if error.is_stateless_era() => vec![Revision::LATEST],
            _ => Vec::new(),
        },
    };
    offered.into_iter().max().unwrap_or(Revision::LATEST_WITH_HANDSHAKE)
}

/// The revision of a Streamable HTTP server, which is asked once and then remembered. `None` where it
/// stays silent, as some older servers do on a method that they do not know.
pub(super) async fn of_endpoint(
    site: &Arc<Site>,
    url: &Url,
    access: &Access,
    patience: Duration,
) -> Result<Option<Revision>, Fault> {
    if let Some(revision) = site.era() {
        return Ok(Some(revision));
    }
    let probing =
        tokio::time::timeout((patience / 2).min(MAX_PROBE_TIME), probe(site, url, access));
    Box::pin(probing).await.ok().transpose()
}

async fn probe(site: &Arc<Site>, url: &Url, access: &Access) -> Result<Revision, Fault> {
    // Calls that arrive together share one probe, but do not wait long for another user's.
    let _turn = tokio::time::timeout(PROBE_WAIT, site.probing.lock()).await;
    if let Some(revision) = site.era() {
        return Ok(revision);
    }
    let endpoint = Endpoint::stateless(site, url, access.user(), site.headers(access)?);
    let revision = match endpoint.request(site.request_id(), Request::Discover).await {
        // Some older servers fail on a method that they do not know, but so does a new one that is
        // unwell: try the handshake, and ask again next time.
        Ok(Err(refusal)) if refusal.status >= 500 => return Ok(Revision::LATEST_WITH_HANDSHAKE),
        Ok(outcome) => from_discovery(&outcome),
        Err(Fault { cause: Cause::Garbled, .. }) => Revision::LATEST_WITH_HANDSHAKE,
        Err(fault) => return Err(fault),
    };
    site.learn_era(Some(revision));
    tracing::debug!(
        upstream = site.spec.name,
        revision = revision.as_str(),
        "detected the MCP era"
    );
    Ok(revision)
}
