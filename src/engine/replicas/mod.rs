//! What replicas share through Redis: rate counters, and word of logouts and ended conversations.
//!
//! Redis holds no token, profile or result, and no call depends on it: while it is away, each
//! replica counts by itself.

mod counters;
mod notices;

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult};
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use super::Core;
use super::logout::Revocation;

/// For one command. A call waits this long at most, and later ones do not wait at all.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// Past this many unsent notices, one that says "drop everything" takes their place.
const MAX_UNSENT: usize = 10_000;

pub(super) struct Replicas {
    client: Client,
    /// Tells this replica's own notices from the others'.
    id: u64,
    /// `None` while Redis is away.
    commands: ArcSwapOption<MultiplexedConnection>,
    lost: Notify,
    unsent: Mutex<VecDeque<Revocation>>,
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
        })
    }

    /// Connects, and keeps doing so. Returns after the first try, whether or not it worked.
    pub(super) async fn start(self: &Arc<Self>, core: &Arc<Core>) {
        let (subscribed, first_subscription) = oneshot::channel();
        let (connected, first_connection) = oneshot::channel();
        let background = &core.services.background;
        background.spawn_until_stopped(notices::listen(
            self.clone(),
            Arc::downgrade(core),
            subscribed,
        ));
        background
            .spawn_until_stopped(self.clone().stay_connected(Arc::downgrade(core), connected));
        let _ = tokio::join!(first_subscription, first_connection);
    }

    pub(super) fn is_connected(&self) -> bool {
        self.commands.load().is_some()
    }

    /// Tells the other replicas, now or as soon as Redis is back.
    pub(super) async fn announce(&self, notice: Revocation) {
        self.keep(notice);
        self.send_kept().await;
    }

    fn keep(&self, notice: Revocation) {
        let mut unsent = self.unsent.lock();
        if unsent.len() >= MAX_UNSENT {
            *unsent = [Revocation::Everything].into();
        } else {
            unsent.push_back(notice);
        }
    }

    /// A notice leaves the queue only once it is out, so a dropped future loses none. Two senders may
    /// send one twice, which does no harm.
    async fn send_kept(&self) {
        loop {
            let Some(notice) = self.unsent.lock().front().cloned() else { return };
            let publish = notices::publication(self, &notice);
            if self.command(async |redis| publish.exec_async(redis).await).await.is_none() {
                return;
            }
            let mut unsent = self.unsent.lock();
            if unsent.front() == Some(&notice) {
                unsent.pop_front();
            }
        }
    }

    /// `None` where Redis is away, or has just been found to be.
    async fn command<T>(
        &self,
        run: impl AsyncFnOnce(&mut MultiplexedConnection) -> RedisResult<T>,
    ) -> Option<T> {
        let mut connection = MultiplexedConnection::clone(&*self.commands.load_full()?);
        run(&mut connection).await.inspect_err(|error| self.lose(error)).ok()
    }

    fn lose(&self, error: &redis::RedisError) {
        if self.commands.swap(None).is_some() {
            tracing::warn!("lost Redis, so rate limits are counted locally: {error}");
            self.lost.notify_one();
        }
    }

    async fn stay_connected(self: Arc<Self>, core: Weak<Core>, tried: oneshot::Sender<()>) {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(COMMAND_TIMEOUT));
        let mut tried = Some(tried);
        while core.strong_count() > 0 {
            if self.is_connected() {
                // Finds a restart before a call does.
                self.command(async |redis| redis::cmd("PING").exec_async(redis).await).await;
            } else {
                match self.client.get_multiplexed_async_connection_with_config(&config).await {
                    Ok(connection) => {
                        tracing::info!("connected to Redis");
                        self.commands.store(Some(Arc::new(connection)));
                    }
                    Err(error) if tried.is_some() => {
                        tracing::warn!(
                            "cannot reach Redis, so rate limits are counted locally: {error}"
                        );
                    }
                    Err(_) => {}
                }
            }
            drop(tried.take());
            self.send_kept().await;
            if self.is_connected() {
                let _ = timeout(notices::HEARTBEAT, self.lost.notified()).await;
            }
            if !self.is_connected() {
                sleep(RECONNECT_PAUSE).await;
            }
        }
    }
}
