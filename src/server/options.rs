//! The settings that an embedder gives the routes.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use url::Url;

use super::host_policy::HostPolicy;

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
    pub(super) host_policy: HostPolicy,
    pub(super) stopping: Option<Shared<BoxFuture<'static, ()>>>,
}

impl Options {
    /// By default, only a web page on this machine may call `/mcp`, and any `Host` is accepted.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where clients reach the routes, for the OAuth metadata. Its host and origin are allowed.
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

    /// When `signal` completes, `/readyz` starts to fail and event streams end. A graceful shutdown
    /// needs this, because a stream would keep its connection open.
    pub fn stop_on(mut self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.stopping = Some(signal.boxed().shared());
        self
    }
}
