//! The engine's HTTP and MCP interfaces, as routes for an axum app.

#[cfg(feature = "cli")]
mod admin;
mod body;
#[cfg(feature = "cli")]
mod console;
mod health;
mod intake;
#[cfg(feature = "cli")]
mod listener;
mod mcp;
mod metadata;
mod openapi;
mod outgoing;
mod reply;
#[cfg(feature = "cli")]
mod run;
mod shares;
mod site;
#[cfg(feature = "cli")]
mod sync;
mod turns;
mod v1;

use std::sync::Arc;

use axum::Router;
use axum::routing::any;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use url::Url;

use crate::arguments::Format;
use crate::caller::Caller;
use crate::engine::{Engine, ToolInfo};
use crate::error::{Error, ErrorCode};
#[cfg(feature = "cli")]
pub(crate) use {
    admin::Recorders,
    listener::{ConnectionLimits, Listener},
    mcp::stdio::serve as serve_stdio,
    run::Server,
};

/// The capability that makes a caller an admin.
const ADMIN: &str = "toolgate.admin";
/// The default for `--max-connections`, and the limit on concurrent requests in embedded routes.
pub(crate) const MAX_CONNECTIONS: u32 = 8192;
/// A list of more tools is serialized on a blocking thread, so that it does not delay calls.
const INLINE_TOOLS: usize = 100;

/// `/v1`, `/mcp`, the health routes and the documents that describe them, with default [`Options`].
///
/// The engine must have been built with [`verify_callers`](crate::Builder::verify_callers), or every
/// caller is refused. The router has no fallback, so it can be merged into yours or nested in it.
pub fn routes(engine: Engine) -> Router {
    Options::new().routes(engine)
}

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
    site: site::Site,
    stopping: Option<Shared<BoxFuture<'static, ()>>>,
}

impl Options {
    /// By default, only a web page on this machine may call `/mcp`, and any `Host` is accepted.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where clients reach the routes, for the OAuth metadata. Its host and origin are allowed.
    /// Without it, the metadata is made from each request's `Host`.
    pub fn public_url(mut self, url: Url) -> Self {
        self.site.public_url = Some(url);
        self
    }

    /// Lets web pages of this origin call `/mcp`.
    pub fn allow_origin(mut self, origin: Url) -> Self {
        self.site.origins.push(origin.origin());
        self
    }

    /// Makes `/mcp` reject a `Host` that is a domain name, unless it is given here or is the public
    /// URL's. An IP address, `localhost` and a name with no dot are always accepted.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.site.hosts.push(name.into());
        self
    }

    /// When `signal` completes, `/readyz` starts to fail and event streams end. A graceful shutdown
    /// needs this, because a stream would keep its connection open.
    pub fn stop_on(mut self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.stopping = Some(signal.boxed().shared());
        self
    }

    /// Builds the same routes as [`routes`], with these options.
    pub fn routes(self, engine: Engine) -> Router {
        Service::new(engine, self, MAX_CONNECTIONS).router()
    }
}

/// The state that all routes share.
struct Service {
    engine: Engine,
    site: site::Site,
    /// The quota of running requests, each of which occupies a connection.
    requests: shares::Shares,
    bodies: body::Room,
    turns: turns::Turns,
    cancellations: mcp::Cancellations,
    listeners: mcp::Listeners,
    stopping: Shared<BoxFuture<'static, ()>>,
}

impl Service {
    fn new(engine: Engine, options: Options, connections: u32) -> Arc<Self> {
        let connections = connections as usize;
        Arc::new(Self {
            engine,
            site: options.site,
            requests: shares::Shares::new(connections, connections),
            bodies: body::Room::default(),
            turns: turns::Turns::default(),
            cancellations: mcp::Cancellations::default(),
            listeners: mcp::Listeners::new(connections),
            stopping: options.stopping.unwrap_or_else(|| std::future::pending().boxed().shared()),
        })
    }

    fn router(self: Arc<Self>) -> Router {
        openapi::documented(v1::operations().into_iter().chain(health::operations()))
            .merge(mcp::routes())
            .merge(metadata::routes())
            .method_not_allowed_fallback(reply::wrong_method)
            .route("/v1/{*unknown}", any(reply::unknown_route))
            .with_state(self)
    }

    fn require(&self, caller: &Caller, capability: &str) -> Result<(), Error> {
        if self.engine.user_may(caller, capability) {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Forbidden, format!("this needs the capability `{capability}`")))
    }

    /// Serializes the caller's tools as `{"tools": […]}`.
    async fn tool_list(&self, caller: &Caller, format: Format) -> Result<Vec<u8>, Error> {
        let write =
            move |tools: &[ToolInfo]| ToolInfo::list(tools, format).to_string().into_bytes();
        let (backpressure, user) = (self.engine.backpressure(), caller.id());
        if let Some(tools) = Some(self.engine.tools(caller)).filter(|it| it.len() <= INLINE_TOOLS) {
            let list = write(&tools);
            // This text is not yet charged to the user, so drop it rather than hold it while
            // waiting.
            if let Some(room) = backpressure.wait_for_room(user, list.len()).now_or_never() {
                return room.map(|()| list);
            }
        }
        let turn = self.turns.wait(user).await;
        backpressure.wait_for_room(user, usize::MAX).await?;
        let (engine, caller) = (self.engine.clone(), caller.clone());
        turn.run_blocking(move || write(&engine.tools(&caller))).await
    }
}
