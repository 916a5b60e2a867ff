//! Sends a GET to a key, userinfo or profile service, with limits on time, size and concurrency.

use std::sync::Arc;
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, Method, StatusCode};
use tokio::sync::Semaphore;
use url::Url;

use crate::error::{Error, ErrorCode};
use crate::http::{Client, HttpError, JSON, read_limited};
use crate::json::Json;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;
/// Anybody can trigger a request by sending a token, so concurrent requests are limited.
const MAX_REQUESTS: usize = 128;

pub(super) struct Service {
    /// Names the service in messages, such as "key service".
    name: &'static str,
    client: Arc<Client>,
    requests: Semaphore,
}

impl Service {
    pub(super) fn new(name: &'static str, client: Arc<Client>) -> Self {
        Self { name, client, requests: Semaphore::new(MAX_REQUESTS) }
    }

    /// Returns the JSON response, or `None` if its status is one of `rejections`.
    pub(super) async fn get(
        &self,
        url: Url,
        mut headers: HeaderMap,
        rejections: &[StatusCode],
    ) -> Result<Option<Json>, Error> {
        headers.entry(ACCEPT).or_insert(JSON);
        let exchange = async {
            let _permit = self.requests.acquire().await;
            let response = self.client.send(Method::GET, url, headers, None).await?;
            Ok::<_, HttpError>((response.status(), read_limited(response, MAX_BYTES).await?))
        };
        // Box the future, so that it does not enlarge the futures of calls that hit a cache.
        let (status, body) = match Box::pin(tokio::time::timeout(TIMEOUT, exchange)).await {
            Ok(response) => response.map_err(|failure| self.unavailable(failure))?,
            Err(_) => return Err(self.unavailable(format_args!("no answer in {TIMEOUT:?}"))),
        };
        if rejections.contains(&status) {
            return Ok(None);
        }
        if !status.is_success() {
            return Err(self.unavailable(format_args!("status {}", status.as_u16())));
        }
        Json::parse(&body, MAX_DEPTH)
            .map(Some)
            .map_err(|_| self.unavailable("the answer is not JSON"))
    }

    pub(super) fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        let message = format!("the {} is unavailable", self.name);
        let logged = format!("{message}: {cause}");
        Error::new(ErrorCode::UpstreamUnavailable, message).logged_as(logged)
    }
}
