//! The HTTP clients. Upstreams with the same proxy and TLS settings share one connection pool.

use std::sync::{Arc, Weak};

use futures_util::future::Either;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use parking_lot::Mutex;
use reqwest::{Request, Response};
use url::Url;

use super::charset::Charset;
use super::error::{HttpError, root_cause};
use super::pool::Pool;
use super::proxy::proxy;
use super::redirect::{MAX_REDIRECTS, is_retrieval, redirect_target};
use super::tls::Pems;
use crate::catalog::Network;
use crate::correlation::Correlation;

#[derive(Default)]
pub(crate) struct Clients {
    shared: Mutex<Vec<Weak<Client>>>,
}

impl Clients {
    /// `tls` says whether the client will be given any `https` URL. Loading the system's root
    /// certificates takes longer than a call, so a client for plain HTTP skips it.
    pub(crate) fn client(&self, network: &Network, tls: bool) -> Arc<Client> {
        let tls = tls || network.proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
        let mut shared = self.shared.lock();
        shared.retain(|client| client.strong_count() > 0);
        let same = |client: &Arc<Client>| client.tls == tls && client.network == *network;
        shared.iter().filter_map(Weak::upgrade).find(same).unwrap_or_else(|| {
            let client =
                Arc::new(Client { network: network.clone(), tls, built: Mutex::new(None) });
            shared.push(Arc::downgrade(&client));
            client
        })
    }
}

pub(crate) struct Client {
    network: Network,
    tls: bool,
    /// Built on first use, and again when a certificate's file has rotated.
    built: Mutex<Option<(Pems, Arc<Pool>)>>,
}

impl Client {
    /// Sends a request. A GET also follows a 301, 302 or 303 within its origin.
    pub(crate) fn send(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> impl Future<Output = Result<Response, HttpError>> {
        if !is_retrieval(&method) {
            return Either::Left(self.send_once(method, url, headers, body));
        }
        Either::Right(Box::pin(async move {
            let response = self.send_once(method.clone(), url, headers.clone(), None).await?;
            self.follow(response, &method, headers, true).await
        }))
    }

    /// Retrieves what a 303 points to, and what any redirect does if the request `may_repeat`.
    pub(crate) async fn follow(
        &self,
        mut response: Response,
        method: &Method,
        mut headers: HeaderMap,
        may_repeat: bool,
    ) -> Result<Response, HttpError> {
        let retrieval = if method == Method::HEAD { Method::HEAD } else { Method::GET };
        headers.remove(CONTENT_TYPE);
        for _ in 0..MAX_REDIRECTS {
            let Some(next) = redirect_target(&response, method, may_repeat) else { break };
            response = self.send_once(retrieval.clone(), next, headers.clone(), None).await?;
        }
        Ok(response)
    }

    /// Sends a request, and follows only a 307 or 308, which say that it was not carried out.
    ///
    /// An `async fn` would keep its arguments, twice over, in the future of every call.
    pub(crate) fn send_once(
        &self,
        method: Method,
        url: Url,
        mut headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> impl Future<Output = Result<Response, HttpError>> {
        Correlation::read(|ids| ids.into_iter().for_each(|ids| ids.add_to(&mut headers)));
        let mut request = Request::new(method, url);
        *request.headers_mut() = headers;
        *request.body_mut() = body.map(Into::into);
        let sending = self.current().map(|pool| pool.execute(request));
        async move {
            let mut response = sending?.await?;
            if let Some(encoding) = self.network.charset {
                response.extensions_mut().insert(Charset::Known(encoding));
            }
            Ok(response)
        }
    }

    fn current(&self) -> Result<Arc<Pool>, HttpError> {
        let pems = Pems::of(&self.network)?;
        let mut built = self.built.lock();
        if let Some((_, pool)) = built.as_ref().filter(|(old, _)| old.same_as(&pems)) {
            return Ok(pool.clone());
        }
        let pool = match (self.build(&pems), built.take()) {
            (Ok(pool), _) => Arc::new(pool),
            // A certificate and its key are two files, and do not match between the two writes.
            (Err(_), Some((_, previous))) => {
                tracing::warn!(
                    "the rotated TLS files are not usable; the previous ones stay in use"
                );
                previous
            }
            (Err(error), None) => {
                return Err(HttpError::Connect(format!("check `tls`: {error}")));
            }
        };
        *built = Some((pems, pool.clone()));
        Ok(pool)
    }

    fn build(&self, pems: &Pems) -> Result<Pool, String> {
        let tls =
            self.tls.then(|| pems.client_config()).transpose().map_err(|it| it.to_string())?;
        let proxy = self.network.proxy.as_ref().map(|url| proxy(url, &self.network.no_proxy));
        proxy.transpose().and_then(|proxy| Pool::new(proxy, tls)).map_err(root_cause)
    }
}
