//! Spreads requests over connections, so that HTTP/2 lets no call hold up another.
//!
//! One reqwest client keeps one HTTP/2 connection to an origin. It queues the requests that exceed the
//! server's limit on streams, and goes on using a connection that has gone silent. So each `https`
//! origin gets as many clients as its requests need, and one that stops responding is replaced.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::Either;
use http::HeaderValue;
use http::header::HOST;
use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Proxy, Request, Response};
use rustls::ClientConfig;
use url::Origin;

use super::error::{HttpError, remote_reset};
use super::redirect::keeping_method;

/// Node and uvicorn close an idle connection after 5 s. Closing ours sooner avoids a race with
/// that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// RFC 9113 recommends that servers allow at least 100.
const STREAMS_PER_CONNECTION: usize = 32;
/// This much of a response may arrive before it is read, and so before the memory budget counts it.
const STREAM_WINDOW: u32 = 256 << 10;
/// Responses that wait for the memory budget must not use up the window that the others share.
const CONNECTION_WINDOW: u32 = 2 * STREAM_WINDOW * STREAMS_PER_CONNECTION as u32;
/// hyper's default of 16 KiB would refuse responses that it reads over HTTP/1.1.
const MAX_HEADER_BYTES: u32 = 256 << 10;

/// reqwest clones this several times for each request, which costs nothing if it is static.
const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("toolgate/", env!("CARGO_PKG_VERSION")));

pub(super) struct Pool {
    proxy: Option<Proxy>,
    tls: Option<ClientConfig>,
    /// It serves plain HTTP, and the requests that cannot use HTTP/2.
    http1: reqwest::Client,
    origins: Mutex<HashMap<Origin, OriginState>>,
}

#[derive(Default)]
struct OriginState {
    clients: Vec<Arc<SharedClient>>,
    requires_http1: bool,
}

/// Each request holds a reference to this until its response is dropped, which is how they are
/// counted.
struct SharedClient {
    client: reqwest::Client,
    responses: AtomicU64,
}

impl Pool {
    /// Without `tls`, no server's certificate is trusted.
    pub(super) fn new(proxy: Option<Proxy>, tls: Option<ClientConfig>) -> reqwest::Result<Self> {
        let http1 = builder(proxy.clone(), tls.clone(), &["http/1.1"]).http1_only();
        // reqwest copies each request in case it must repeat it, but it repeats only an HTTP/2 stream
        // that the server has refused unread.
        let http1 = http1.retry(reqwest::retry::never()).build()?;
        Ok(Self { proxy, tls, http1, origins: Mutex::default() })
    }

    pub(super) fn execute(
        self: Arc<Self>,
        request: Request,
    ) -> impl Future<Output = Result<Response, HttpError>> {
        // In HTTP/2, a server may refuse or ignore a `Host` that differs from the URL's.
        if request.url().scheme() == "https" && !request.headers().contains_key(HOST) {
            return Either::Left(Box::pin(async move { self.execute_shared(request).await }));
        }
        Either::Right(self.http1.execute(request).err_into())
    }

    async fn execute_shared(&self, request: Request) -> Result<Response, HttpError> {
        let origin = request.url().origin();
        let Some(shared) = self.client_for(&origin)? else {
            return Ok(self.http1.execute(request).await?);
        };
        let responses = shared.responses.load(Ordering::Relaxed);
        let _guard = ReplaceIfSilent { pool: self, origin: &origin, shared: &shared, responses };
        let mut response = shared.client.execute(request).await.map_err(|error| {
            // IIS sends this when it wants a client certificate.
            if remote_reset(&error) == Some(h2::Reason::HTTP_1_1_REQUIRED) {
                self.origins.lock().entry(origin.clone()).or_default().requires_http1 = true;
            }
            HttpError::before_response(error)
        })?;
        shared.responses.fetch_add(1, Ordering::Relaxed);
        response.extensions_mut().insert(shared.clone());
        Ok(response)
    }

    /// Returns `None` if the origin has asked for HTTP/1.1.
    fn client_for(&self, origin: &Origin) -> reqwest::Result<Option<Arc<SharedClient>>> {
        let mut origins = self.origins.lock();
        let state = origins.entry(origin.clone()).or_default();
        if state.requires_http1 {
            return Ok(None);
        }
        let has_room = |shared: &&Arc<_>| Arc::strong_count(shared) <= STREAMS_PER_CONNECTION;
        if let Some(shared) = state.clients.iter().find(has_room) {
            return Ok(Some(shared.clone()));
        }
        let client = builder(self.proxy.clone(), self.tls.clone(), &["h2", "http/1.1"])
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .build()?;
        state.clients.push(Arc::new(SharedClient { client, responses: AtomicU64::new(0) }));
        Ok(state.clients.last().cloned())
    }
}

/// Takes a client out of use if a request ends with no response, and no other request got one
/// meanwhile. Its other requests go on. Pings would instead break the calls of a server that is busy.
struct ReplaceIfSilent<'a> {
    pool: &'a Pool,
    origin: &'a Origin,
    shared: &'a Arc<SharedClient>,
    responses: u64,
}

impl Drop for ReplaceIfSilent<'_> {
    fn drop(&mut self) {
        if self.shared.responses.load(Ordering::Relaxed) == self.responses
            && let Some(state) = self.pool.origins.lock().get_mut(self.origin)
        {
            state.clients.retain(|other| !Arc::ptr_eq(other, self.shared));
        }
    }
}

fn builder(proxy: Option<Proxy>, tls: Option<ClientConfig>, protocols: &[&str]) -> ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .no_proxy()
        .referer(false)
        .redirect(Policy::custom(keeping_method))
        .pool_idle_timeout(IDLE_TIMEOUT);
    let builder = proxy.into_iter().fold(builder, ClientBuilder::proxy);
    let Some(mut tls) = tls else { return builder.tls_backend_rustls().tls_certs_only([]) };
    tls.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    builder.tls_backend_preconfigured(tls)
}
