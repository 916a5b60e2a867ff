//! An issuer's published keys: fetched when first needed, kept fresh, and fetched again, at a limited
//! rate, when a token fits none of them.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use jsonwebtoken::AlgorithmFamily;
use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use super::fetch::Service;
use super::jwt::Seal;
use super::key::{Key, KeySet};
use crate::error::Error;
use crate::json::Json;

/// From this age, a call has the keys fetched in the background.
const REFRESH_AFTER: Duration = Duration::from_secs(30);
/// From this age, a call waits for the fetch. So a withdrawn key works for no longer.
const MAX_AGE: Duration = Duration::from_secs(60);
/// The same while fetches fail, so that a restart of the issuer logs nobody out.
const MAX_AGE_IN_OUTAGE: Duration = Duration::from_secs(15 * 60);
/// Between fetches that tokens bring about, which anybody can send.
const MISS_PAUSE: Duration = Duration::from_secs(5);
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Jwks {
    url: Url,
    service: Service,
    state: RwLock<State>,
    /// Held for the length of a fetch. It guards when a token last brought one about.
    turn: Arc<Mutex<Option<Instant>>>,
}

#[derive(Default)]
struct State {
    document: Json,
    keys: Arc<KeySet>,
    fetched: Option<Instant>,
    /// Set while the latest fetch is one that failed.
    failure: Option<(Instant, Error)>,
    attempts: u64,
}

impl State {
    fn usable(&self) -> Option<Arc<KeySet>> {
        let limit = if self.failure.is_some() { MAX_AGE_IN_OUTAGE } else { MAX_AGE };
        (self.fetched?.elapsed() < limit).then(|| Arc::clone(&self.keys))
    }

    fn has_just_failed(&self) -> bool {
        self.failure.as_ref().is_some_and(|(when, _)| when.elapsed() < FAILURE_PAUSE)
    }
}

impl Jwks {
    pub(super) fn new(url: Url, service: Service) -> Self {
        Self { url, service, state: RwLock::default(), turn: Arc::default() }
    }

    /// The keys, unless they are too old to use.
    pub(super) fn current(self: &Arc<Self>) -> Option<Arc<KeySet>> {
        let state = self.state.read();
        if state.fetched?.elapsed() < REFRESH_AFTER {
            return Some(Arc::clone(&state.keys));
        }
        let keys = state.usable()?;
        if !state.has_just_failed()
            && let Ok(turn) = Arc::clone(&self.turn).try_lock_owned()
        {
            let jwks = Arc::clone(self);
            tokio::spawn(async move {
                jwks.fetch().await;
                drop(turn);
            });
        }
        Some(keys)
    }

    pub(super) async fn verify(self: &Arc<Self>, seal: &Seal<'_>) -> Result<Option<u64>, Error> {
        if seal.algorithm.family() == AlgorithmFamily::Hmac {
            return Ok(None);
        }
        let attempts = self.state.read().attempts;
        let tried = self.current();
        if let Some(edition) = tried.as_ref().and_then(|keys| keys.verify(seal)) {
            return Ok(Some(edition));
        }
        self.refresh(attempts, tried.is_some()).await;
        let (keys, failure) = {
            let state = self.state.read();
            (state.usable(), state.failure.clone())
        };
        let is_new =
            |keys: &&Arc<KeySet>| tried.as_ref().is_none_or(|old| old.edition != keys.edition);
        let edition = keys.as_ref().filter(is_new).and_then(|keys| keys.verify(seal));
        match failure {
            // The token may well be good: the key that would say so is out of reach.
            Some((_, error))
                if !keys.is_some_and(|set| set.keys.iter().any(|key| key.suits(seal))) =>
            {
                Err(error)
            }
            _ => Ok(edition),
        }
    }

    /// Fetches, unless another call has done so since `attempts` was read or it is too soon.
    async fn refresh(self: &Arc<Self>, attempts: u64, is_miss: bool) {
        let mut last_miss = Arc::clone(&self.turn).lock_owned().await;
        let is_needless = {
            let state = self.state.read();
            state.attempts != attempts || state.has_just_failed()
        };
        if is_needless || (is_miss && last_miss.is_some_and(|when| when.elapsed() < MISS_PAUSE)) {
            return;
        }
        if is_miss {
            *last_miss = Some(Instant::now());
        }
        // A task of its own, so that a caller who hangs up neither wastes the fetch nor lifts the limit.
        let jwks = Arc::clone(self);
        let task = tokio::spawn(async move {
            jwks.fetch().await;
            drop(last_miss);
        });
        task.await.unwrap_or_default();
    }

    async fn fetch(&self) {
        let answer =
            self.service.get(self.url.clone(), HeaderMap::new(), &[]).await.and_then(|document| {
                let is_set = |document: &Json| matches!(document.get("keys"), Some(Json::List(_)));
                document.filter(is_set).ok_or_else(|| {
                    self.service.unavailable("the answer at `jwksUrl` has no `keys`")
                })
            });
        let mut state = self.state.write();
        state.attempts += 1;
        match answer {
            Ok(document) => {
                if document != state.document {
                    let listed = document.get("keys").map_or(&[][..], Json::items);
                    let keys: Vec<_> = listed.iter().filter_map(Key::from_jwk).collect();
                    if keys.is_empty() {
                        tracing::warn!(
                            "`jwksUrl` lists no supported signing key, so its tokens are refused"
                        );
                    }
                    state.keys = Arc::new(KeySet { keys, edition: state.keys.edition + 1 });
                    state.document = document;
                }
                (state.fetched, state.failure) = (Some(Instant::now()), None);
            }
            Err(error) => {
                if state.failure.is_none() {
                    tracing::warn!("{}", error.for_log());
                }
                state.failure = Some((Instant::now(), error));
            }
        }
    }
}
