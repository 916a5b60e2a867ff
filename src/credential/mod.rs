//! The token that an upstream is called with: one for each upstream, tenant, user and scope.

mod cache;
mod ensure;
mod oauth;
mod service;
mod source;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::background::Background;
use crate::caller::{Caller, Profile};
use crate::catalog::{Credential, Upstream};
use crate::error::{Error, ErrorCode};
use crate::http::{Client, sensitive_value};
use crate::secret::Secret;
use crate::template::Scope;

pub(crate) use cache::Cache;
pub use source::{Minted, TokenRequest, TokenSource};

/// A token is renewed a fifth of its lifetime before it expires, and at most this long before.
const MAX_RENEWAL_MARGIN: Duration = Duration::from_secs(30);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// On whose behalf an upstream is reached. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Principal {
    pub(crate) caller: Caller,
    pub(crate) profile: Profile,
    pub(crate) scope: Option<Arc<str>>,
}

impl Principal {
    pub(crate) fn trusted(&self) -> Scope<'_> {
        Scope {
            caller: Some(&self.caller),
            profile: Some(&self.profile),
            auth_scope: self.scope.as_deref(),
            args: None,
        }
    }
}

/// How a logout, or the end of a conversation, reaches a call that is already under way.
#[derive(Default)]
pub(crate) struct Ticket {
    pub(crate) conversation: Option<Arc<str>>,
    pub(crate) logged_out: AtomicBool,
    pub(crate) conversation_ended: AtomicBool,
}

/// A credential, as the header that carries it.
#[derive(Clone)]
pub(crate) struct Token(Arc<Issued>);

struct Issued {
    value: HeaderValue,
    prefix_len: usize,
    renew_at: Instant,
    expires_at: Instant,
}

impl Token {
    pub(crate) fn header_value(&self) -> HeaderValue {
        self.0.value.clone()
    }

    /// The token alone, to strike it from an upstream's error text.
    pub(crate) fn secret(&self) -> Secret {
        Secret::new(String::from_utf8_lossy(&self.0.value.as_bytes()[self.0.prefix_len..]))
    }

    pub(crate) fn has_expired(&self) -> bool {
        Instant::now() >= self.0.expires_at
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Where a call's token came from, for `--explain`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Provenance {
    Given,
    Kept,
    Minted,
}

/// One upstream's way of getting tokens, and the tokens that it has.
pub(crate) struct Credentials {
    upstream: Arc<Upstream>,
    client: Arc<Client>,
    source: Option<Arc<dyn TokenSource>>,
    background: Background,
    cache: Cache,
    one_offs: Mutex<HashMap<cache::Key, Weak<OnceCell<Option<Token>>>>>,
    mints: Arc<AtomicU64>,
}

impl Credentials {
    pub(crate) fn new(
        upstream: Arc<Upstream>,
        client: Arc<Client>,
        source: Option<Arc<dyn TokenSource>>,
        background: Background,
        mints: Arc<AtomicU64>,
    ) -> Self {
        Self {
            upstream,
            client,
            source,
            background,
            cache: Cache::default(),
            one_offs: Mutex::default(),
            mints,
        }
    }

    /// Whether tokens are asked for and kept, rather than given in the manifest or by the caller.
    pub(crate) fn mints(&self) -> bool {
        self.source.is_some()
            || !matches!(self.kind(), None | Some(Credential::Bearer(_) | Credential::Forward))
    }

    pub(crate) fn mint_count(&self) -> u64 {
        self.mints.load(Ordering::Relaxed)
    }

    pub(crate) fn header_name(&self) -> HeaderName {
        self.upstream.auth.as_ref().map_or(AUTHORIZATION, |auth| auth.header.clone())
    }

    /// A digest of what a token or a session was granted on. When it changes, they are dropped.
    pub(crate) fn stamp(&self, principal: &Principal) -> u64 {
        let mut hasher = DefaultHasher::new();
        // A profile store is asked on every call only where tokens are minted.
        let profile = if self.mints() { &principal.profile } else { principal.caller.profile() };
        (principal.caller.roles(), profile).hash(&mut hasher);
        hasher.finish()
    }

    /// `None` where the upstream has no `auth`. A mint may take up to `patience`, whoever still waits.
    pub(crate) async fn token(
        self: &Arc<Self>,
        principal: &Principal,
        ticket: &Ticket,
        patience: Duration,
    ) -> Result<Option<(Token, Provenance)>, Error> {
        if !self.mints() {
            return Ok(self.given(principal)?.map(|token| (token, Provenance::Given)));
        }
        let (slot, is_new) = self.cache.slot(principal, self.stamp(principal), ticket)?;
        if is_new {
            let (this, principal, slot) = (self.clone(), principal.clone(), slot.clone());
            self.background.spawn_until_stopped(async move {
                // A task of its own, so that a token source that panics still settles the slot.
                let mint = tokio::spawn({
                    let (this, principal) = (this.clone(), principal.clone());
                    async move { tokio::time::timeout(patience, this.mint(&principal)).await }
                });
                let outcome = match tokio_util::task::AbortOnDropHandle::new(mint).await {
                    Ok(Ok(outcome)) => outcome,
                    Ok(Err(_)) => Err(service::unavailable("no answer in time")),
                    Err(_) => Err(Error::new(ErrorCode::Internal, "the token source failed")),
                };
                this.cache.settle(&principal, &slot, outcome);
            });
        }
        let provenance =
            if slot.outcome.initialized() { Provenance::Kept } else { Provenance::Minted };
        Ok(Some((slot.outcome.wait().await.clone().map_err(|error| *error)?, provenance)))
    }

    /// A token that is not kept, to close a session whose own is no longer good. Sessions that close
    /// together share the one for as long as they hold the returned cell.
    pub(crate) fn one_off(&self, principal: &Principal) -> Arc<OnceCell<Option<Token>>> {
        let mut cells = self.one_offs.lock();
        let key = cache::key(principal);
        cells.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            // Pruned as it is about to grow, so that closing many sessions stays linear.
            if cells.len() == cells.capacity() {
                cells.retain(|_, cell| cell.strong_count() > 0);
                let live = cells.len();
                cells.reserve(live);
            }
            let cell = Arc::default();
            cells.insert(key, Arc::downgrade(&cell));
            cell
        })
    }

    /// Fills the cell of [`one_off`](Self::one_off).
    pub(crate) async fn unkept(&self, principal: &Principal) -> Option<Token> {
        if self.mints() { self.mint(principal).await.ok() } else { self.given(principal).ok()? }
    }

    /// Drops the token, unless another call has already replaced it.
    pub(crate) fn reject(&self, principal: &Principal, token: &Token) {
        self.cache.reject(principal, token);
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.cache
    }

    fn kind(&self) -> Option<&Credential> {
        self.upstream.auth.as_ref().map(|auth| &auth.credential)
    }

    fn given(&self, principal: &Principal) -> Result<Option<Token>, Error> {
        let secret = match self.kind() {
            Some(Credential::Bearer(text)) => text.render(&principal.trusted())?.map(Secret::new),
            Some(Credential::Forward) => Some(login_token(&principal.caller)?.clone()),
            _ => None,
        };
        secret.map(|secret| self.issue(&Minted::new(secret, MAX_LIFETIME), None)).transpose()
    }

    async fn mint(&self, principal: &Principal) -> Result<Token, Error> {
        let login_left =
            principal.caller.login_expiry().map(|end| end.duration_since(SystemTime::now()));
        let login_left = login_left.transpose().map_err(|_| {
            Error::new(ErrorCode::Unauthenticated, "the caller's login has expired")
        })?;
        let login_end = login_left.map(|left| Instant::now() + left.min(MAX_LIFETIME));
        let client = &self.client;
        let minted = match (&self.source, self.kind()) {
            (Some(source), _) => {
                source.mint(TokenRequest::new(&self.upstream.name, principal)).await
            }
            (None, Some(Credential::Ensure(spec))) => ensure::mint(client, spec, principal).await,
            (None, Some(Credential::ClientCredentials(spec))) => {
                oauth::client_credentials(client, spec, principal).await
            }
            (None, Some(Credential::TokenExchange { client: spec, subject_token_type })) => {
                oauth::exchange(client, spec, subject_token_type, principal).await
            }
            (None, _) => Err(Error::new(ErrorCode::Internal, "this upstream mints no tokens")),
        }?;
        self.mints.fetch_add(1, Ordering::Relaxed);
        tracing::debug!(upstream = self.upstream.name, lifetime = ?minted.lifetime, "minted a token");
        self.issue(&minted, login_end)
    }

    fn issue(&self, minted: &Minted, login_end: Option<Instant>) -> Result<Token, Error> {
        let prefix = self.upstream.auth.as_ref().map_or("Bearer ", |auth| &auth.prefix);
        // Some services hand the token out with its scheme already in front.
        let token = minted.token.expose();
        let value = sensitive_value([prefix, token.strip_prefix(prefix).unwrap_or(token)].concat())
            .ok_or_else(|| service::rejected("the token holds a control character"))?;
        let lifetime = minted.lifetime.min(MAX_LIFETIME);
        let expires_at = Instant::now() + lifetime;
        let renew_at = expires_at - (lifetime / 5).min(MAX_RENEWAL_MARGIN);
        let renew_at = login_end.map_or(renew_at, |end| end.min(renew_at));
        Ok(Token(Arc::new(Issued { value, prefix_len: prefix.len(), renew_at, expires_at })))
    }
}

fn login_token(caller: &Caller) -> Result<&Secret, Error> {
    caller.login_token().ok_or_else(|| {
        Error::new(
            ErrorCode::Forbidden,
            "this tool needs the caller's login token, and none was given",
        )
    })
}
