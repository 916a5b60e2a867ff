//! Turns a login token into a [`Caller`], and caches the tokens that it has verified.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use moka::sync::Cache;

use super::audience::{self, Resources};
use super::discovery::IssuerMetadata;
use super::fetch::IdentityClient;
use super::jwks::{Jwks, JwksUrl};
use super::jwt::Jwt;
use super::key::{Key, KeyError};
use super::keyring::Keyring;
use super::opaque::{self, OpaqueCache, OpaqueVerifier};
use super::routing::{is_requested, route};
use super::{claims, refusal};
use crate::caller::{Caller, UserId};
use crate::catalog::{Catalog, Identity, Issuer, Verification};
use crate::error::{Error, ErrorCode};
use crate::http::Clients;
use crate::lookup_cache::lru;
use crate::manifest::{Code, LoadError};

const MAX_TOKEN_BYTES: usize = 64 * 1024;
/// A verified token leaves the cache when no call has used it for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const UNVERIFIED: &str = "the token cannot be verified";

/// An issuer's secret or public key cannot verify anything.
#[derive(Debug, thiserror::Error)]
#[error("the Identity's `issuers[{issuer}]`: {cause}")]
pub(crate) struct IssuerKeyError {
    issuer: usize,
    cause: KeyError,
}

pub(crate) struct Verifier {
    identity: Arc<Identity>,
    /// How each issuer's tokens are verified, in the order of the issuers.
    methods: Vec<Method>,
    /// The key is a keyed hash of the signature alone, since hashing a whole token would cost more
    /// than the rest of a cache hit. `is_still_valid` compares the whole token.
    signed: Cache<u64, VerifiedToken>,
    hasher: RandomState,
    opaque_cache: OpaqueCache,
}

enum Method {
    Keys(Keyring),
    Endpoint(Box<OpaqueVerifier>),
}

/// A login token with a valid signature and valid claims. `caller` holds the token itself.
#[derive(Clone)]
struct VerifiedToken {
    caller: Caller,
    issuer: usize,
    generation: u64,
    /// The advertised resource that it is meant for, if it names none of its issuer's audiences.
    resource: Option<Arc<str>>,
}

impl Verifier {
    /// Builds the verifier of a catalog's Identity, if it has one. An unusable key is a load error.
    pub(crate) fn of(catalog: &Catalog, clients: &Clients) -> Result<Option<Self>, LoadError> {
        let verifier = catalog.identity.clone().map(|identity| Self::new(identity, clients));
        verifier.transpose().map_err(|error| {
            let origin = catalog.identity_origin.clone().unwrap_or_default();
            let fix =
                "give `publicKey` a PEM public key or certificate, and `secret` a shared secret";
            LoadError::new(vec![origin.diagnostic(Code::InvalidPem, error.to_string(), fix)])
        })
    }

    /// This makes no request: metadata and keys are fetched when a token first needs them.
    pub(crate) fn new(identity: Arc<Identity>, clients: &Clients) -> Result<Self, IssuerKeyError> {
        let method = |(at, issuer)| {
            method(issuer, clients).map_err(|cause| IssuerKeyError { issuer: at, cause })
        };
        let methods = identity.issuers.iter().enumerate().map(method).collect::<Result<_, _>>()?;
        let signed = lru().time_to_idle(IDLE_TIMEOUT).build();
        let opaque_cache = OpaqueCache::new(opaque::CACHE_TTL);
        Ok(Self { identity, methods, signed, hasher: RandomState::new(), opaque_cache })
    }

    /// Makes the next call check the user's opaque tokens with their issuer again.
    pub(crate) fn forget(&self, user: &UserId) {
        self.opaque_cache.forget(user);
    }

    pub(crate) fn forget_all(&self) {
        self.opaque_cache.forget_all();
    }

    /// `requested` is the issuer that the request names, if it names one.
    pub(crate) async fn verify(
        &self,
        requested: Option<&str>,
        resources: Option<Resources<'_>>,
        token: &str,
    ) -> Result<Caller, Error> {
        if token.is_empty() || token.len() > MAX_TOKEN_BYTES {
            return Err(refusal("the token is empty, or over 64 KiB"));
        }
        let start = memchr::memrchr(b'.', token.as_bytes()).unwrap_or(0);
        let key = self.hasher.hash_one(&token[start..]);
        let is_for_us = |signed: &VerifiedToken| {
            signed.resource.as_ref().is_none_or(|it| resources.is_some_and(|ours| ours.include(it)))
        };
        match self.signed.get(&key).filter(is_for_us) {
            Some(signed) if self.is_still_valid(&signed, requested, token) => Ok(signed.caller),
            _ => Box::pin(self.verify_uncached(requested, resources, token, key)).await,
        }
    }

    fn is_still_valid(&self, signed: &VerifiedToken, requested: Option<&str>, token: &str) -> bool {
        is_requested(&self.identity.issuers[signed.issuer], requested)
            && signed.caller.login_token().is_some_and(|known| known.expose() == token)
            && signed.caller.login_expiry().is_some_and(|expiry| SystemTime::now() < expiry)
            && matches!(&self.methods[signed.issuer], Method::Keys(keys) if keys.generation() == Some(signed.generation))
    }

    async fn verify_uncached(
        &self,
        requested: Option<&str>,
        resources: Option<Resources<'_>>,
        token: &str,
        key: u64,
    ) -> Result<Caller, Error> {
        let jwt = Jwt::parse(token);
        let route = route(&self.identity.issuers, requested, token, jwt.as_ref());
        let mut failure = None;
        // An entry that lists the token's audience goes before those that accept only its resource.
        let mut by_resource = Vec::new();
        let remember = |signed: VerifiedToken| {
            self.signed.insert(key, signed.clone());
            Ok(signed.caller)
        };
        if let Some(Jwt { claims, signature: Some(signature) }) = &jwt {
            for at in route.signers {
                let Method::Keys(keys) = &self.methods[at] else { continue };
                let Some(generation) = keys.verify(signature).await.transpose() else { continue };
                let issuer = &self.identity.issuers[at];
                let outcome = generation.and_then(|generation| {
                    claims::check_kind(claims)?;
                    claims::check_unbound(claims)?;
                    let expiry = claims::check_times(claims)?
                        .ok_or_else(|| refusal("the token has no expiry (`exp`)"))?;
                    let resource = audience::check(issuer, resources, claims)?.map(Arc::from);
                    let caller = claims::caller(issuer, claims, token, Some(expiry))?
                        .with_login_fingerprint(claims::login_fingerprint(claims));
                    Ok(VerifiedToken { caller, issuer: at, generation, resource })
                });
                match outcome {
                    Ok(signed) if signed.resource.is_some() => by_resource.push(signed),
                    Ok(signed) => return remember(signed),
                    Err(error) => failure = Some(more_severe(failure, error)),
                }
            }
        }
        if let Some(signed) = sole_reading(by_resource)? {
            return remember(signed);
        }
        // If a key rejected the token, or could not be fetched, do not send it to an endpoint.
        if let Some(error) = failure {
            return Err(error);
        }
        let at = route.endpoint.map_err(|why| refusal(UNVERIFIED).logged_as(why))?;
        let Method::Endpoint(endpoint) = &self.methods[at] else { return Err(refusal(UNVERIFIED)) };
        let fetch = endpoint.verify(&self.identity.issuers[at], resources, token, jwt.as_ref());
        self.opaque_cache.caller(at, resources, token, fetch).await
    }
}

/// Entries that share a key may be told apart only by `audience`, and give different tenants or
/// rights. A resource chooses none of them, so they must agree on who is calling.
fn sole_reading(mut accepted: Vec<VerifiedToken>) -> Result<Option<VerifiedToken>, Error> {
    accepted.dedup_by(|VerifiedToken { caller: a, .. }, VerifiedToken { caller: b, .. }| {
        (a.id(), a.agent(), a.rights_fingerprint()) == (b.id(), b.agent(), b.rights_fingerprint())
    });
    if accepted.len() > 1 {
        let why = "several entries of `issuers` read the token differently: put its resource in the `audience` of one";
        return Err(refusal(UNVERIFIED).logged_as(why));
    }
    Ok(accepted.pop())
}

/// An outage outranks a refusal, since the unreachable issuer might have accepted the token.
fn more_severe(earlier: Option<Error>, later: Error) -> Error {
    earlier.filter(|_| later.code() == ErrorCode::Unauthenticated).unwrap_or(later)
}

fn method(issuer: &Issuer, clients: &Clients) -> Result<Method, KeyError> {
    let service = |name| IdentityClient::new(name, clients, &issuer.network);
    let published = |url| Method::Keys(Keyring::Published(Jwks::new(url, service("key service"))));
    Ok(match &issuer.verification {
        Verification::Secret(text) => Method::Keys(Keyring::local(text, Key::from_secret)?),
        Verification::PublicKey(text) => Method::Keys(Keyring::local(text, Key::from_pem)?),
        Verification::Jwks(url) => published(JwksUrl::Given(url.clone())),
        Verification::Discovery(name) => {
            published(JwksUrl::Discovered(IssuerMetadata::new(name.clone())))
        }
        Verification::Endpoint(endpoint) => Method::Endpoint(Box::new(OpaqueVerifier {
            endpoint: endpoint.clone(),
            service: service("login service"),
        })),
    })
}
