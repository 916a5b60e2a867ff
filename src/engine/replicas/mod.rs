//! What replicas share through Redis: rate counters, and word of logouts and ended conversations.
//!
//! Redis holds no token, profile or result, and no call depends on it: while it is away, each
//! replica counts by itself.

mod pubsub;
mod rate_limit;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ErrorKind, RedisError, RedisResult, ServerErrorKind};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::Core;
use super::logout::Revocation;

/// For one command. A call waits this long at most, and later ones do not wait at all.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// Past this many unsent notices, one that says "drop everything" takes their place.
const MAX_UNSENT: usize = 10_000;

/// A refusal that lasts is logged this often.
const REFUSAL_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// Redis answers, but does not allow something. Connecting again would not help.
#[derive(Debug, thiserror::Error)]
#[error("Redis does not let toolgate {action}: {cause}")]
pub(super) struct AccessError {
    action: &'static str,
    cause: RedisError,
}

/// Separates a refusal, the outer error, from an outage.
fn check_access<T>(
    action: &'static str,
    outcome: RedisResult<T>,
) -> Result<RedisResult<T>, AccessError> {
    let is_refusal = |error: &RedisError| {
        matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::Server(ServerErrorKind::NoPerm))
            || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
            // A command that a script may not run.
            || error.detail().is_some_and(|detail| detail.contains("ACL failure") || detail.contains("executing the script can't"))
    };
    match outcome {
        Err(cause) if is_refusal(&cause) => Err(AccessError { action, cause }),
        outcome => Ok(outcome),
    }
}

pub(super) struct Replicas {
    client: Client,
    /// Tells this replica's own notices from the others'.
    id: u64,
    /// `None` while Redis is away.
    commands: ArcSwapOption<MultiplexedConnection>,
    lost: Notify,
    unsent: Mutex<VecDeque<Revocation>>,
    /// When each action's refusal was last logged.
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
            unsent: Mutex::default(),
            refusals: Mutex::default(),
        })
    }

    /// Connects, and keeps doing so. If Redis answers now, it must allow all that replicas do.
    pub(super) async fn start(self: &Arc<Self>, core: &Arc<Core>) -> Result<(), AccessError> {
        let (connected, subscription) = tokio::join!(self.connect(), pubsub::subscribe(self));
        match connected? {
            Ok(()) => {
                self.command(pubsub::PUBLISH, async |redis| {
                    pubsub::publish(self, redis, None).await
                })
                .await?;
                self.try_counting().await?;
            }
            Err(error) => {
                tracing::warn!("cannot reach Redis, so rate limits are counted locally: {error}")
            }
        }
        let first = Mutex::new(subscription?);
        let (background, core) = (&core.shared.background, Arc::downgrade(core));
        let (replicas, listener_core) = (self.clone(), core.clone());
        background.supervise("listens for other replicas' logouts", move || {
            pubsub::listen(replicas.clone(), listener_core.clone(), first.lock().take())
        });
        let replicas = self.clone();
        background.supervise("keeps Redis connected", move || {
            replicas.clone().stay_connected(core.clone())
        });
        Ok(())
    }

    /// The fix for an [`AccessError`].
    pub(super) fn rights_needed(&self) -> String {
        let channel = pubsub::channel(self);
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
        self.keep(revocation);
        self.send_kept().await;
    }

    fn keep(&self, revocation: Revocation) {
        let mut unsent = self.unsent.lock();
        if unsent.len() >= MAX_UNSENT {
            *unsent = [Revocation::Everything].into();
        } else {
            unsent.push_back(revocation);
        }
    }

    /// A notice leaves the queue only once it is out, so a dropped future loses none. Two senders may
    /// send one twice, which does no harm.
    async fn send_kept(&self) {
        loop {
            let Some(revocation) = self.unsent.lock().front().cloned() else { return };
            let publish =
                async |redis: &mut _| pubsub::publish(self, redis, Some(&revocation)).await;
            if self.or_log(self.command(pubsub::PUBLISH, publish).await).is_none() {
                return;
            }
            let mut unsent = self.unsent.lock();
            if unsent.front() == Some(&revocation) {
                unsent.pop_front();
            }
        }
    }

    /// `None` where Redis is away, or has just been found to be.
    async fn command<T>(
        &self,
        action: &'static str,
        run: impl AsyncFnOnce(&mut MultiplexedConnection) -> RedisResult<T>,
    ) -> Result<Option<T>, AccessError> {
        let Some(connection) = self.commands.load_full() else { return Ok(None) };
        let outcome =
            check_access(action, run(&mut MultiplexedConnection::clone(&connection)).await)?;
        Ok(outcome.inspect_err(|error| self.lose(error)).ok())
    }

    /// After start-up a refusal can only be logged. All that Redis still allows goes on.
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

    fn lose(&self, error: &redis::RedisError) {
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

    async fn stay_connected(self: Arc<Self>, core: Weak<Core>) {
        while core.strong_count() > 0 {
            self.or_log(if self.is_connected() {
                // Finds a restart before a call does.
                self.command("ping", async |redis| redis::cmd("PING").exec_async(redis).await).await
            } else {
                self.connect().await.map(Result::ok)
            });
            self.send_kept().await;
            if self.is_connected() {
                let _ = timeout(pubsub::HEARTBEAT, self.lost.notified()).await;
            }
            if !self.is_connected() {
                sleep(RECONNECT_PAUSE).await;
            }
        }
    }
}
