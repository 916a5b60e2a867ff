//! Logouts and ended conversations, passed between replicas by publish and subscribe. Redis keeps no
//! such message, so a replica that was not listening cannot tell whom it missed, and drops everybody.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use redis::RedisResult;
use redis::aio::{MultiplexedConnection, PubSub};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{AccessError, CONNECT_TIMEOUT, RECONNECT_PAUSE, Replicas, check_access};
use crate::engine::Core;
use crate::engine::logout::Revocation;

/// A connection that dies silently looks like one on which nobody logs out.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) const PUBLISH: &str = "publish logouts on its channel";

#[derive(Serialize, Deserialize)]
struct Envelope {
    from: u64,
    /// `None` only tests the right to publish.
    revocation: Option<Revocation>,
}

/// Channels are not per database, as keys are, so its number keeps two deployments apart.
pub(super) fn channel(replicas: &Replicas) -> String {
    format!("toolgate:{}:notices", replicas.client.get_connection_info().redis_settings().db())
}

pub(super) async fn publish(
    replicas: &Replicas,
    redis: &mut MultiplexedConnection,
    revocation: Option<&Revocation>,
) -> RedisResult<()> {
    let envelope = Envelope { from: replicas.id, revocation: revocation.cloned() };
    let message = serde_json::to_string(&envelope).expect("strings always serialize");
    redis::cmd("PUBLISH").arg(channel(replicas)).arg(message).exec_async(redis).await
}

/// `first` is the subscription that was made before any call could run.
pub(super) async fn listen(replicas: Arc<Replicas>, core: Weak<Core>, first: Option<PubSub>) {
    if let Some(subscription) = first {
        receive(subscription, &replicas, &core).await;
    }
    while core.strong_count() > 0 {
        sleep(RECONNECT_PAUSE).await;
        if let Some(subscription) = replicas.or_log(subscribe(&replicas).await) {
            tracing::warn!(
                "a logout may have been missed while Redis was away; dropping all tokens and sessions"
            );
            apply(&core, &Revocation::Everything);
            receive(subscription, &replicas, &core).await;
        }
    }
}

/// `None` where Redis is away.
pub(super) async fn subscribe(replicas: &Replicas) -> Result<Option<PubSub>, AccessError> {
    let subscribing = async {
        let mut subscription = replicas.client.get_async_pubsub().await?;
        subscription.subscribe(channel(replicas)).await?;
        subscription.ping::<redis::Value>().await?.extract_error()?;
        Ok(subscription)
    };
    let Ok(outcome) = timeout(CONNECT_TIMEOUT, subscribing).await else { return Ok(None) };
    Ok(check_access("subscribe to its channel for logouts", outcome)?.ok())
}

/// Returns when the subscription, or the engine, is gone.
async fn receive(subscription: PubSub, replicas: &Replicas, core: &Weak<Core>) {
    let (mut sink, mut messages) = subscription.split();
    let heartbeat = async {
        while core.strong_count() > 0
            && matches!(timeout(HEARTBEAT_TIMEOUT, sink.ping::<redis::Value>()).await, Ok(Ok(_)))
        {
            sleep(HEARTBEAT).await;
        }
    };
    let reading = async {
        while let Some(message) = messages.next().await {
            match serde_json::from_slice::<Envelope>(message.get_payload_bytes()) {
                Ok(envelope) if envelope.from == replicas.id => {}
                Ok(envelope) => {
                    envelope.revocation.iter().for_each(|revocation| apply(core, revocation))
                }
                Err(_) => tracing::warn!(
                    "ignored a message on the replicas' channel that is not a notice"
                ),
            }
        }
    };
    tokio::select! {
        () = heartbeat => {}
        () = reading => {}
    }
}

fn apply(core: &Weak<Core>, revocation: &Revocation) {
    if let Some(core) = core.upgrade() {
        core.apply_revocation(revocation);
    }
}
