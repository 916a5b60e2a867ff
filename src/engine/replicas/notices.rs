//! Logouts and ended conversations, passed between replicas by publish and subscribe. Redis keeps no
//! such message, so a replica that was not listening cannot tell whom it missed, and drops everybody.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSub;
use redis::{Cmd, RedisResult};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::{CONNECT_TIMEOUT, RECONNECT_PAUSE, Replicas};
use crate::engine::Core;
use crate::engine::logout::Revocation;

/// A connection that dies silently looks like one on which nobody logs out.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
struct Envelope {
    from: u64,
    notice: Revocation,
}

/// Channels are not per database, as keys are, so its number keeps two deployments apart.
fn channel(replicas: &Replicas) -> String {
    format!("toolgate:{}:notices", replicas.client.get_connection_info().redis_settings().db())
}

pub(super) fn publication(replicas: &Replicas, notice: &Revocation) -> Cmd {
    let envelope = Envelope { from: replicas.id, notice: notice.clone() };
    let mut command = redis::cmd("PUBLISH");
    command
        .arg(channel(replicas))
        .arg(serde_json::to_string(&envelope).expect("strings always serialize"));
    command
}

pub(super) async fn listen(replicas: Arc<Replicas>, core: Weak<Core>, tried: oneshot::Sender<()>) {
    let mut tried = Some(tried);
    while core.strong_count() > 0 {
        let subscription = timeout(CONNECT_TIMEOUT, subscribe(&replicas)).await;
        let is_first_try = tried.take().is_some();
        if let Ok(Ok(subscription)) = subscription {
            if !is_first_try {
                tracing::warn!(
                    "a logout may have been missed while Redis was away; dropping all tokens and sessions"
                );
                apply(&core, &Revocation::Everything);
            }
            receive(subscription, &replicas, &core).await;
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

async fn subscribe(replicas: &Replicas) -> RedisResult<PubSub> {
    let mut subscription = replicas.client.get_async_pubsub().await?;
    subscription.subscribe(channel(replicas)).await?;
    Ok(subscription)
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
                Ok(envelope) => apply(core, &envelope.notice),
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

fn apply(core: &Weak<Core>, notice: &Revocation) {
    if let Some(core) = core.upgrade() {
        core.apply_revocation(notice);
    }
}
