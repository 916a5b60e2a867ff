//! From a bearer token to a [`Caller`]: which issuer to ask, and what has been verified already.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::SystemTime;

use url::Url;

use super::fetch::Service;
use super::jwks::Jwks;
use super::jwt::Jwt;
use super::key::{Key, Unusable};
use super::keyring::Keyring;
use super::recent::Recent;
use super::userinfo::{Answers, Userinfo};
use super::{claims, refusal};
use crate::caller::{Caller, UserId};
use crate::catalog::Catalog;
use crate::catalog::{Identity, Issuer, Verification};
use crate::error::{Error, ErrorCode};
use crate::http::Clients;
use crate::manifest::{Code, LoadError};

const MAX_TOKEN_BYTES: usize = 64 * 1024;
const UNVERIFIED: &str = "the token cannot be verified";

/// An issuer's secret or public key cannot verify anything.
#[derive(Debug, thiserror::Error)]
#[error("the Identity's `issuers[{issuer}]`: {cause}")]
pub(crate) struct KeyProblem {
    issuer: usize,
    cause: Unusable,
}

pub(crate) struct Verifier {
    identity: Arc<Identity>,
    /// One for each issuer, in order.
    methods: Vec<Method>,
    /// By a keyed hash of the signature: hashing a whole token would cost more than all the rest.
    signed: Recent<Signed>,
    hasher: RandomState,
    answers: Answers,
}

enum Method {
    Keys(Keyring),
    Userinfo(Box<Userinfo>),
}

/// A token whose signature and claims held. The caller holds the token itself.
#[derive(Clone)]
struct Signed {
    caller: Caller,
    issuer: usize,
    edition: u64,
}

impl Verifier {
    /// For a catalog's Identity, if it has one. A key that cannot be used is an error in that manifest.
    pub(crate) fn of(catalog: &Catalog, clients: &Clients) -> Result<Option<Self>, LoadError> {
        let verifier = catalog.identity.clone().map(|identity| Self::new(identity, clients));
        verifier.transpose().map_err(|problem| {
            let origin = catalog.identity_origin.clone().unwrap_or_default();
            let fix =
                "give `publicKey` a PEM public key or certificate, and `secret` a shared secret";
            LoadError::new(vec![origin.diagnostic(Code::InvalidPem, problem.to_string(), fix)])
        })
    }

    /// Makes no request: keys that are published are fetched when a token needs them.
    pub(crate) fn new(identity: Arc<Identity>, clients: &Clients) -> Result<Self, KeyProblem> {
        let method = |(at, issuer)| {
            method(issuer, clients).map_err(|cause| KeyProblem { issuer: at, cause })
        };
        let methods = identity.issuers.iter().enumerate().map(method).collect::<Result<_, _>>()?;
        let signed = Recent::new();
        Ok(Self { identity, methods, signed, hasher: RandomState::new(), answers: Answers::new() })
    }

    /// After this, the user's opaque tokens are asked about afresh.
    pub(crate) fn forget(&self, user: &UserId) {
        self.answers.forget(user);
    }

    pub(crate) fn forget_all(&self) {
        self.answers.forget_all();
    }

    pub(crate) async fn verify(&self, token: &str) -> Result<Caller, Error> {
        if token.is_empty() || token.len() > MAX_TOKEN_BYTES {
            return Err(refusal("the token is empty, or over 64 KiB"));
        }
        let start = memchr::memrchr(b'.', token.as_bytes()).unwrap_or(0);
        let key = self.hasher.hash_one(&token[start..]);
        match self.signed.get(key) {
            Some(signed) if self.still_holds(&signed, token) => Ok(signed.caller),
            _ => Box::pin(self.verify_afresh(token, key)).await,
        }
    }

    fn still_holds(&self, signed: &Signed, token: &str) -> bool {
        signed.caller.login_token().is_some_and(|known| known.expose() == token)
            && signed.caller.login_expiry().is_some_and(|expiry| SystemTime::now() < expiry)
            && matches!(&self.methods[signed.issuer], Method::Keys(keys) if keys.edition() == Some(signed.edition))
    }

    async fn verify_afresh(&self, token: &str, key: u64) -> Result<Caller, Error> {
        let jwt = Jwt::parse(token);
        let issuers = self.candidates(jwt.as_ref());
        let mut failure = None;
        if let Some(Jwt { claims, seal: Some(seal) }) = &jwt {
            for &at in &issuers {
                let (issuer, Method::Keys(keys)) = (&self.identity.issuers[at], &self.methods[at])
                else {
                    continue;
                };
                let outcome = keys.verify(seal).await.transpose().map(|edition| {
                    let edition = edition?;
                    let expiry = claims::check_required(issuer, claims)?;
                    let caller = claims::caller(issuer, claims, token, Some(expiry))?
                        .with_login_fingerprint(claims::rights_fingerprint(claims));
                    Ok(Signed { caller, issuer: at, edition })
                });
                match outcome {
                    Some(Ok(signed)) => {
                        self.signed.insert(key, signed.clone());
                        return Ok(signed.caller);
                    }
                    Some(Err(error)) => failure = Some(graver(failure, error)),
                    None => {}
                }
            }
        }
        // A token that a key has spoken for, or might have, gets no second opinion.
        if let Some(error) = failure {
            return Err(error);
        }
        if issuers.iter().all(|&at| matches!(self.methods[at], Method::Keys(_))) {
            return Err(refusal(UNVERIFIED).logged_as(match &jwt {
                None => "the token is not a JWT, and no issuer has `userinfo`",
                Some(_) if issuers.is_empty() => {
                    "the token's `iss` is not an issuer of the Identity"
                }
                Some(_) => "the token's algorithm or signature fits none of its issuer's keys",
            }));
        }
        self.answers.get(token, || self.ask(&issuers, token, jwt.as_ref())).await
    }

    /// The issuers that a token may be from. One that names a known issuer is shown to no other.
    fn candidates(&self, jwt: Option<&Jwt>) -> Vec<usize> {
        let all = 0..self.methods.len();
        let name = |at: usize| self.identity.issuers[at].issuer.as_deref();
        let stated = jwt.and_then(Jwt::issuer);
        let named: Vec<_> =
            all.clone().filter(|&at| stated.is_some() && name(at) == stated).collect();
        if !named.is_empty() {
            return named;
        }
        all.filter(|&at| name(at).is_none() || matches!(self.methods[at], Method::Userinfo(_)))
            .collect()
    }

    async fn ask(
        &self,
        issuers: &[usize],
        token: &str,
        jwt: Option<&Jwt<'_>>,
    ) -> Result<Caller, Error> {
        let mut failure = None;
        for &at in issuers {
            if let Method::Userinfo(endpoint) = &self.methods[at] {
                match endpoint.ask(&self.identity.issuers[at], token, jwt).await {
                    Ok(caller) => return Ok(caller),
                    Err(error) => failure = Some(graver(failure, error)),
                }
            }
        }
        Err(failure.unwrap_or_else(|| refusal(UNVERIFIED)))
    }
}

/// An outage outranks a refusal, since the issuer that could not be asked might have said yes.
fn graver(earlier: Option<Error>, later: Error) -> Error {
    earlier.filter(|_| later.code() == ErrorCode::Unauthenticated).unwrap_or(later)
}

fn method(issuer: &Issuer, clients: &Clients) -> Result<Method, Unusable> {
    let service = |name, url: &Url| {
        Service::new(name, clients.client(&issuer.network, url.scheme() == "https"))
    };
    Ok(match &issuer.verification {
        Verification::Secret(text) => Method::Keys(Keyring::local(text, Key::from_secret)?),
        Verification::PublicKey(text) => Method::Keys(Keyring::local(text, Key::from_pem)?),
        Verification::Jwks(url) => Method::Keys(Keyring::Published(Arc::new(Jwks::new(
            url.clone(),
            service("key service", url),
        )))),
        Verification::Userinfo { url, header, prefix } => Method::Userinfo(Box::new(Userinfo {
            url: url.clone(),
            header: header.clone(),
            prefix: prefix.clone(),
            service: service("login service", url),
        })),
    })
}
