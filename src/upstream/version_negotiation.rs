//! Finding out whether a server is of the stateless era or wants a handshake.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::connection::RpcResult;
use super::streamable::Endpoint;
use super::{AttemptError, Cause, UpstreamContext, UserAccess};
use crate::mcp::{Request, Revision, code};

const PROBE_WAIT: Duration = Duration::from_millis(500);
/// A probe gets half of a call's time, and at most this.
const MAX_PROBE_TIME: Duration = Duration::from_secs(5);

/// The revision to speak, from a server's answer to `server/discover`. Older servers refuse it in
/// every imaginable way, so all that is not plainly of the new era means the old.
pub(super) fn from_discovery(outcome: &RpcResult) -> Revision {
    let offered = match outcome {
        Ok(reply) => Revision::known(reply.parse().unwrap_or_default().get("supportedVersions")),
        Err(error_response) => match &error_response.rpc {
            Some(error) if error.code == code::UNSUPPORTED_VERSION => error.supported.clone(),
            Some(error) if error.is_stateless_era() => vec![Revision::LATEST],
            _ => Vec::new(),
        },
    };
    offered.into_iter().max().unwrap_or(Revision::LATEST_WITH_HANDSHAKE)
}

/// The revision of a Streamable HTTP server, which is asked once and then remembered. `None` where it
/// stays silent, as some older servers do on a method that they do not know.
pub(super) async fn detect_revision(
    context: &Arc<UpstreamContext>,
    url: &Url,
    access: &UserAccess,
    time_limit: Duration,
) -> Result<Option<Revision>, AttemptError> {
    if let Some(revision) = context.era() {
        return Ok(Some(revision));
    }
    let probing =
        tokio::time::timeout((time_limit / 2).min(MAX_PROBE_TIME), probe(context, url, access));
    Box::pin(probing).await.ok().transpose()
}

async fn probe(
    context: &Arc<UpstreamContext>,
    url: &Url,
    access: &UserAccess,
) -> Result<Revision, AttemptError> {
    // Calls that arrive together share one probe, but do not wait long for another user's.
    let _turn = tokio::time::timeout(PROBE_WAIT, context.probing.lock()).await;
    if let Some(revision) = context.era() {
        return Ok(revision);
    }
    let endpoint = Endpoint::stateless(context, url, access.user(), context.headers(access)?);
    let revision = match endpoint.request(context.request_id(), Request::Discover).await {
        // Some older servers fail on a method that they do not know, but so does a new one that is
        // unwell: try the handshake, and ask again next time.
        Ok(Err(error_response)) if error_response.status >= 500 => {
            return Ok(Revision::LATEST_WITH_HANDSHAKE);
        }
        Ok(outcome) => from_discovery(&outcome),
        Err(AttemptError { cause: Cause::Malformed, .. }) => Revision::LATEST_WITH_HANDSHAKE,
        Err(attempt_error) => return Err(attempt_error),
    };
    context.set_revision(Some(revision));
    tracing::debug!(
        upstream = context.spec.name,
        revision = revision.as_str(),
        "detected the MCP era"
    );
    Ok(revision)
}
