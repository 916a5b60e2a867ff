//! The state behind the routes: the engine, the options, and the per-user quotas.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use url::Url;

use super::body::BodyBudget;
use super::cancellation::Cancellations;
use super::host_policy::HostPolicy;
use crate::caller::Caller;
use crate::engine::{Engine, ListFormat, ToolInfo};
use crate::error::{Error, ErrorCode};
use crate::fair_queue::FairQueue;
use crate::identity::PresentedCredentials;
use crate::quota::FairQuota;

/// The capability that makes a caller an admin.
pub(super) const ADMIN: &str = "toolgate.admin";
/// The default for `--max-connections`, and the limit on concurrent requests in embedded routes.
pub(crate) const MAX_CONNECTIONS: u32 = 8192;
/// A list of more tools is serialized on a blocking thread, so that it does not delay calls.
const INLINE_TOOLS: usize = 100;
const MAX_STREAMS: usize = 4096;
pub(super) const MAX_STREAMS_PER_USER: usize = 32;
/// At shutdown, clients have this long to read their responses after the last call has ended.
#[cfg(feature = "cli")]
pub(super) const DRAIN_TIME: std::time::Duration = std::time::Duration::from_secs(3);

/// How the routes are reached from outside.
///
/// ```no_run
/// # fn app(engine: toolgate::Engine) -> Result<axum::Router, url::ParseError> {
/// let tools = toolgate::server::Options::new()
///     .public_url("https://api.example.com/tools".parse()?)
///     .allow_origin("https://chat.example.com".parse()?)
///     .routes(engine);
/// Ok(axum::Router::new().nest("/tools", tools))
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    host_policy: HostPolicy,
    stopping: Option<Shared<BoxFuture<'static, ()>>>,
    takes_supplied_callers: bool,
}

impl Options {
    /// By default, only a web page on this machine may call `/mcp`, and any `Host` is accepted.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where clients reach the routes, for the OAuth metadata. Its host and origin are allowed,
    /// and a token may name it, or its `/mcp`, as its audience.
    /// Without it, the metadata is made from each request's `Host`.
    pub fn public_url(mut self, url: Url) -> Self {
        self.host_policy.public_url = Some(url);
        self
    }

    /// Lets web pages of this origin call `/mcp`.
    pub fn allow_origin(mut self, origin: Url) -> Self {
        self.host_policy.origins.push(origin.origin());
        self
    }

    /// Makes `/mcp` reject a `Host` that is a domain name, unless it is given here or is the public
    /// URL's. An IP address, `localhost` and a name with no dot are always accepted.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.host_policy.hosts.push(name.into());
        self
    }

    /// Takes each request's [`Caller`] from its extensions, where your own middleware has put it, and
    /// verifies no token. A request that has none is `unauthenticated`. The engine needs no Identity.
    pub fn caller_from_extensions(mut self) -> Self {
        self.takes_supplied_callers = true;
        self
    }

    /// When `signal` completes, `/readyz` starts to fail and event streams end. A graceful shutdown
    /// needs this, because a stream would keep its connection open.
    pub fn stop_on(mut self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.stopping = Some(signal.boxed().shared());
        self
    }
}

/// The state that all routes share.
pub(super) struct Service {
    pub(super) engine: Engine,
    pub(super) host_policy: HostPolicy,
    /// Whether the embedding program's middleware authenticates each request.
    pub(super) takes_supplied_callers: bool,
    /// The quota of running requests, each of which occupies a connection.
    pub(super) requests: FairQuota,
    pub(super) bodies: BodyBudget,
    pub(super) fair_queue: FairQueue,
    pub(super) cancellations: Cancellations,
    /// The quota of open notification streams.
    pub(super) streams: FairQuota,
    /// Maps a tool's digest to a digest of what a client sees of it, so that a reload costs each
    /// subscription only one lookup for each tool.
    pub(super) listing_digests: Mutex<HashMap<u64, u64>>,
    pub(super) stopping: Shared<BoxFuture<'static, ()>>,
}

impl Service {
    pub(super) fn new(engine: Engine, options: Options, connections: u32) -> Arc<Self> {
        let connections = connections as usize;
        Arc::new(Self {
            engine,
            host_policy: options.host_policy,
            takes_supplied_callers: options.takes_supplied_callers,
            requests: FairQuota::new(connections, connections),
            bodies: BodyBudget::default(),
            fair_queue: FairQueue::default(),
            cancellations: Cancellations::default(),
            // Streams are long-lived, so they get no more than half of the connections.
            streams: FairQuota::new(MAX_STREAMS.min(connections.div_ceil(2)), MAX_STREAMS_PER_USER),
            listing_digests: Mutex::default(),
            stopping: options.stopping.unwrap_or_else(|| std::future::pending().boxed().shared()),
        })
    }

    pub(super) fn verify<'a>(
        &'a self,
        given: PresentedCredentials<'a>,
    ) -> impl Future<Output = Result<Caller, Error>> + 'a {
        self.engine.verify(given, self.host_policy.public_url.as_ref())
    }

    pub(super) fn require(&self, caller: &Caller, capability: &str) -> Result<(), Error> {
        if self.engine.user_may(caller, capability) {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Forbidden, format!("this needs the capability `{capability}`")))
    }

    /// Serializes the caller's tools as `{"tools": […]}`.
    pub(super) async fn tool_list(
        &self,
        caller: &Caller,
        format: ListFormat,
    ) -> Result<Vec<u8>, Error> {
        self.write_tools(caller, format, Engine::tools).await
    }

    /// `select` may run twice, so that no long list is held during a wait.
    pub(super) async fn write_tools(
        &self,
        caller: &Caller,
        format: ListFormat,
        select: impl Fn(&Engine, &Caller) -> Result<Vec<ToolInfo>, Error> + Send + 'static,
    ) -> Result<Vec<u8>, Error> {
        let write = move |tools: &[ToolInfo]| {
            serde_json::to_vec(&ToolInfo::list(tools, format)).expect("a tool list serializes")
        };
        let (backpressure, user) = (self.engine.backpressure(), caller.id());
        if let Some(tools) =
            Some(select(&self.engine, caller)?).filter(|it| it.len() <= INLINE_TOOLS)
        {
            let list = write(&tools);
            // This text is not yet charged to the user, so it must not be held during a wait.
            if let Some(room) = backpressure.wait_for_room(user, list.len()).now_or_never() {
                return room.map(|()| list);
            }
        }
        let permit = self.fair_queue.wait(user).await;
        backpressure.wait_for_room(user, usize::MAX).await?;
        let (engine, caller) = (self.engine.clone(), caller.clone());
        permit.run_blocking(move || Ok(write(&select(&engine, &caller)?))).await?
    }
}
