//! Passes logouts and ended conversations between replicas by Redis pub/sub. Redis stores no such
//! message, so a replica that was disconnected drops the tokens and sessions of all users.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSub;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{AccessError, CONNECT_TIMEOUT, HEARTBEAT, RECONNECT_PAUSE, Replicas, check_access};
use crate::engine::logout::Revocation;

const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
struct Envelope {
    from: u64,
    /// A message with `None` only checks that we may publish.
    revocation: Option<Revocation>,
}

impl Replicas {
    /// Redis shares channels between databases, so the database number keeps deployments apart.
    pub(super) fn channel(&self) -> String {
        format!("toolgate:{}:notices", self.client.get_connection_info().redis_settings().db())
    }

    pub(super) async fn publish(
        &self,
        revocation: Option<&Revocation>,
    ) -> Result<Option<()>, AccessError> {
        let envelope = Envelope { from: self.id, revocation: revocation.cloned() };
        let message = serde_json::to_string(&envelope).expect("strings always serialize");
        let mut command = redis::cmd("PUBLISH");
        command.arg(self.channel()).arg(message);
        self.command("publish logouts on its channel", async |it| command.exec_async(it).await)
            .await
    }

    /// Listens and resubscribes for ever. `first` is the subscription that start-up made.
    pub(super) async fn listen(
        self: Arc<Self>,
        apply: impl Fn(&Revocation),
        first: Option<PubSub>,
    ) {
        if let Some(subscription) = first {
            self.receive(subscription, &apply).await;
        }
        loop {
            sleep(RECONNECT_PAUSE).await;
            if let Some(subscription) = self.or_log(self.subscribe().await) {
                tracing::warn!(
                    "a logout may have been missed while Redis was away; dropping all tokens and sessions"
                );
                apply(&Revocation::Everything);
                self.receive(subscription, &apply).await;
            }
        }
    }

    /// Returns `None` if Redis is unreachable.
    pub(super) async fn subscribe(&self) -> Result<Option<PubSub>, AccessError> {
        let subscribing = async {
            let mut subscription = self.client.get_async_pubsub().await?;
            subscription.subscribe(self.channel()).await?;
            subscription.ping::<redis::Value>().await?.extract_error()?;
            Ok(subscription)
        };
        let Ok(outcome) = timeout(CONNECT_TIMEOUT, subscribing).await else { return Ok(None) };
        Ok(check_access("subscribe to its channel for logouts", outcome)?.ok())
    }

    /// Returns when the subscription is lost.
    async fn receive(&self, subscription: PubSub, apply: &impl Fn(&Revocation)) {
        let (mut sink, mut messages) = subscription.split();
        let heartbeat = async {
            while matches!(timeout(HEARTBEAT_TIMEOUT, sink.ping::<redis::Value>()).await, Ok(Ok(_)))
            {
                sleep(HEARTBEAT).await;
            }
        };
        let reading = async {
            while let Some(message) = messages.next().await {
                match serde_json::from_slice::<Envelope>(message.get_payload_bytes()) {
                    Ok(envelope) if envelope.from == self.id => {}
                    Ok(envelope) => envelope.revocation.iter().for_each(apply),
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
}
