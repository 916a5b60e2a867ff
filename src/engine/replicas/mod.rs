//! Shares rate limits, logouts and ended conversations between replicas, through Redis.
//!
//! Redis holds no token, profile or result, and no call depends on it. While it is unreachable,
//! each replica counts its rate limits locally.

mod pubsub;
mod rate_limit;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use futures_util::FutureExt;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ErrorKind, RedisError, RedisResult, ServerErrorKind};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::logout::Revocation;
use crate::background::Background;

/// The timeout of one command. After one has timed out, calls skip Redis until it reconnects.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// How often Redis is pinged. Without pings, a dead connection would look like a quiet one.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// When this many revocations are unsent, a single "drop everything" replaces them.
const MAX_UNSENT: usize = 10_000;

/// A permission error that persists is logged this often.
const REFUSAL_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// Redis is reachable, but denies an action. Connecting again would not help.
#[derive(Debug, thiserror::Error)]
#[error("Redis does not let toolgate {action}: {cause}")]
pub(super) struct AccessError {
    action: &'static str,
    cause: RedisError,
}

/// Separates a permission error, which is the outer error, from an outage, which is the inner one.
fn check_access<T>(
    action: &'static str,
    outcome: RedisResult<T>,
) -> Result<RedisResult<T>, AccessError> {
    let is_refusal = |error: &RedisError| {
        matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::Server(ServerErrorKind::NoPerm))
            || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
            // Redis has no error code for a command that is denied inside a script.
            || error.detail().is_some_and(|detail| detail.contains("ACL failure") || detail.contains("executing the script can't"))
    };
    match outcome {
        Err(cause) if is_refusal(&cause) => Err(AccessError { action, cause }),
        outcome => Ok(outcome),
    }
}

pub(super) struct Replicas {
    client: Client,
    /// A random id, by which this replica recognises its own messages.
    id: u64,
    /// `None` while Redis is unreachable.
    commands: ArcSwapOption<MultiplexedConnection>,
    lost: Notify,
    /// Cancelled when the engine is dropped, which ends the background tasks.
    pub(super) stop: CancellationToken,
    unsent: Mutex<VecDeque<Revocation>>,
    /// When the permission error of each action was last logged.
    refusals: Mutex<HashMap<&'static str, Instant>>,
}

impl Replicas {
    pub(super) fn new(url: &str) -> io::Result<Self> {
        // The URL may hold a password, so the message does not quote it.
        let client = Client::open(url).map_err(|_| {
            let form = "a Redis URL looks like redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss://… for TLS";
            io::Error::new(io::ErrorKind::InvalidInput, form)
        })?;
        Ok(Self {
            client,
            id: fastrand::u64(..),
            commands: ArcSwapOption::empty(),
            lost: Notify::new(),
            stop: CancellationToken::new(),
            unsent: Mutex::default(),
            refusals: Mutex::default(),
        })
    }

    /// Connects, and starts the tasks that reconnect. `apply` receives the other replicas'
    /// revocations. If Redis is reachable now, this fails unless it allows every action we need.
    pub(super) async fn start(
        self: &Arc<Self>,
        background: &Background,
        apply: impl Fn(&Revocation) + Clone + Send + Sync + 'static,
    ) -> Result<(), AccessError> {
        let (connected, subscription) = tokio::join!(self.connect(), self.subscribe());
        match connected? {
            Ok(()) => {
                self.publish(None).await?;
                self.check_script().await?;
            }
            Err(error) => {
                tracing::warn!("cannot reach Redis, so rate limits are counted locally: {error}")
            }
        }
        let first = Mutex::new(subscription?);
        let replicas = self.clone();
        background.supervise("listens for other replicas' logouts", move || {
            let listening = replicas.clone().listen(apply.clone(), first.lock().take());
            replicas.stop.clone().run_until_cancelled_owned(listening).map(drop)
        });
        let replicas = self.clone();
        background.supervise("keeps Redis connected", move || {
            let connecting = replicas.clone().stay_connected();
            replicas.stop.clone().run_until_cancelled_owned(connecting).map(drop)
        });
        Ok(())
    }

    /// The fix for an [`AccessError`].
    pub(super) fn rights_needed(&self) -> String {
        let channel = self.channel();
        format!(
            "check the URL's user and password, and give that user `~toolgate:* &{channel} +@connection \
             +@pubsub +@scripting +get +set +time`"
        )
    }

    pub(super) fn is_connected(&self) -> bool {
        self.commands.load().is_some()
    }

    /// Tells the other replicas, now or as soon as Redis is back.
    pub(super) async fn announce(&self, revocation: Revocation) {
        self.enqueue(revocation);
        self.publish_unsent().await;
    }

    fn enqueue(&self, revocation: Revocation) {
        let mut unsent = self.unsent.lock();
        if unsent.len() >= MAX_UNSENT {
            *unsent = [Revocation::Everything].into();
        } else {
            unsent.push_back(revocation);
        }
    }

    /// A revocation leaves the queue only after it is published, so a dropped future loses none.
    /// Two tasks may publish the same one, which does no harm.
    async fn publish_unsent(&self) {
        loop {
            let Some(revocation) = self.unsent.lock().front().cloned() else { return };
            if self.or_log(self.publish(Some(&revocation)).await).is_none() {
                return;
            }
            let mut unsent = self.unsent.lock();
            if unsent.front() == Some(&revocation) {
                unsent.pop_front();
            }
        }
    }

    /// Runs a command. Returns `None` if Redis is unreachable.
    async fn command<T>(
        &self,
        action: &'static str,
        run: impl AsyncFnOnce(&mut MultiplexedConnection) -> RedisResult<T>,
    ) -> Result<Option<T>, AccessError> {
        let Some(connection) = self.commands.load_full() else { return Ok(None) };
        let outcome =
            check_access(action, run(&mut MultiplexedConnection::clone(&connection)).await)?;
        Ok(outcome.inspect_err(|error| self.disconnect(error)).ok())
    }

    /// Logs a permission error. After start-up, the actions that Redis still allows go on.
    fn or_log<T>(&self, outcome: Result<Option<T>, AccessError>) -> Option<T> {
        outcome.unwrap_or_else(|refusal| {
            let mut refusals = self.refusals.lock();
            if refusals.get(refusal.action).is_none_or(|at| at.elapsed() >= REFUSAL_LOG_INTERVAL) {
                refusals.insert(refusal.action, Instant::now());
                tracing::error!("{refusal}; {}", self.rights_needed());
            }
            None
        })
    }

    fn disconnect(&self, error: &redis::RedisError) {
        if self.commands.swap(None).is_some() {
            tracing::warn!("lost Redis, so rate limits are counted locally: {error}");
            self.lost.notify_one();
        }
    }

    async fn connect(&self) -> Result<RedisResult<()>, AccessError> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(COMMAND_TIMEOUT));
        let connection = self.client.get_multiplexed_async_connection_with_config(&config).await;
        Ok(check_access("log in", connection)?.map(|connection| {
            tracing::info!("connected to Redis");
            self.commands.store(Some(Arc::new(connection)));
        }))
    }

    async fn stay_connected(self: Arc<Self>) {
        loop {
            self.or_log(if self.is_connected() {
                // The ping notices that Redis has restarted before a call would.
                self.command("ping", async |redis| redis::cmd("PING").exec_async(redis).await).await
            } else {
                self.connect().await.map(Result::ok)
            });
            self.publish_unsent().await;
            if self.is_connected() {
                let _ = timeout(HEARTBEAT, self.lost.notified()).await;
            }
            if !self.is_connected() {
                sleep(RECONNECT_PAUSE).await;
            }
        }
    }
}
