//! Checks the claims of a verified login token, and maps them to a [`Caller`].

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::refusal;
use super::select::{profile_value, verified};
use crate::caller::{Caller, fingerprint};
use crate::catalog::{Claim, Issuer};
use crate::error::{Error, ErrorCode};
use crate::json::{Canonical, Json};
use crate::manifest::among;
use crate::profile::{Profile, ProfileValue};
use crate::projection::Selector;
use crate::secret::Secret;

/// An issuer's clock may run a little ahead of ours. Expiry gets no such grace.
const CLOCK_SKEW: Duration = Duration::from_secs(5);
/// This is the year 5138. A later time is clamped to it, since it might overflow `SystemTime`.
const LATEST_SECONDS: f64 = 1e11;
/// Claims that say only when a token was issued or which copy it is. `uti`, `rh` and `aio` are Entra
/// ID's; `origin_jti` and `event_id` are Cognito's.
const PER_TOKEN: &str = "exp iat nbf jti nonce sid session_state auth_time at_hash c_hash s_hash \
    rt_hash uti rh aio origin_jti event_id";

/// Checks `nbf` and `exp` where they are stated, and returns the expiry.
pub(super) fn check_times(claims: &Json) -> Result<Option<SystemTime>, Error> {
    let now = SystemTime::now();
    let expiry = time(claims, "exp")?;
    if expiry.is_some_and(|expiry| expiry <= now) {
        return Err(refusal("the token has expired"));
    }
    if time(claims, "nbf")?.is_some_and(|start| start > now + CLOCK_SKEW) {
        return Err(refusal("the token is not valid yet"));
    }
    Ok(expiry)
}

/// Refuses a refresh token and a logout token, which an issuer may sign with the key, and for the
/// audience, of its access tokens. A refresh token would still work for days after a logout.
pub(super) fn check_kind(claims: &Json) -> Result<(), Error> {
    const LOGOUT_EVENT: &str = "http://schemas.openid.net/event/backchannel-logout";
    let says = |name, kind| {
        claims.get(name).and_then(Json::as_str).is_some_and(|it| it.eq_ignore_ascii_case(kind))
    };
    let is_refresh = |name| says(name, "refresh") || says(name, "refresh_token");
    // Keycloak calls a refresh token that outlives its session `Offline`.
    if ["typ", "type", "token_type", "token_use"].into_iter().any(is_refresh)
        || says("typ", "offline")
        || claims.at(&["events", LOGOUT_EVENT]).is_some()
    {
        return Err(refusal("the token is a refresh or logout token; send the access token"));
    }
    Ok(())
}

/// Refuses a token with `cnf` (RFC 7800). It is valid only with a proof of its key, which is not
/// checked here, so a stolen one would work.
pub(super) fn check_unbound(claims: &Json) -> Result<(), Error> {
    if claims.get("cnf").is_some_and(|proof| !proof.members().is_empty()) {
        return Err(refusal("the token is bound to a key (`cnf`); send a bearer token"));
    }
    Ok(())
}

fn time(claims: &Json, name: &str) -> Result<Option<SystemTime>, Error> {
    let seconds = match claims.get(name) {
        None => return Ok(None),
        Some(Json::Number(text)) => text.parse::<f64>().ok(),
        Some(_) => None,
    };
    let seconds = seconds.ok_or_else(|| refusal("the token's `exp` or `nbf` is not a number"))?;
    Ok(Some(SystemTime::UNIX_EPOCH + Duration::from_secs_f64(seconds.clamp(0.0, LATEST_SECONDS))))
}

pub(super) fn caller(
    issuer: &Issuer,
    claims: &Json,
    token: &str,
    expiry: Option<SystemTime>,
) -> Result<Caller, Error> {
    let mapping = &issuer.claims;
    let profile = mapping.profile.iter().map(|(name, claim)| (name.as_str(), claim));
    for (name, claim) in
        [("tenant", &mapping.tenant), ("user", &mapping.user)].into_iter().chain(profile)
    {
        expect_no_path(name, claim, claims)?;
    }
    let id = |name: &str, claim| {
        single(claim, name, claims).ok_or_else(|| {
            let message = format!("the token does not name exactly one verified {name}");
            let logged = format!("{message}: check `claims.{name}` in the Identity, unless a `userinfo` endpoint refused the token with status 200");
            Error::new(ErrorCode::Unauthenticated, message).logged_as(logged)
        })
    };
    let profile = mapping.profile.iter().filter_map(|(name, claim)| {
        let value = match claim {
            Claim::Literal(values) => ProfileValue::new(values.first()?.as_str().into()),
            Claim::Paths(paths) => {
                paths.iter().find_map(|path| profile_value(path, name, claims))?
            }
        };
        Some((name.clone(), value))
    });
    let caller = Caller::new(id("tenant", &mapping.tenant)?, id("user", &mapping.user)?)
        .with_issuer(&issuer.key)
        .with_roles(list(&mapping.roles, claims))
        .with_capabilities(list(&mapping.capabilities, claims))
        .with_data_scopes(list(&mapping.data_scopes, claims))
        .with_whole_profile(Profile::of(profile))
        .with_login_token(Secret::new(token));
    let agent = mapping.agent.as_ref().map(|claim| id("agent", claim)).transpose()?;
    let caller = agent.into_iter().fold(caller, Caller::with_agent);
    Ok(expiry.into_iter().fold(caller, Caller::with_login_expiry))
}

/// Digests the claims so that a refreshed token has the same value. Claims that the manifest does
/// not map count too, since a token endpoint may grant rights by any of them.
pub(super) fn login_fingerprint(claims: &Json) -> u64 {
    let lasting = claims.members().iter().filter(|(name, _)| !among(PER_TOKEN, name));
    let sorted: BTreeMap<_, _> =
        lasting.map(|(name, value)| (name, Canonical::from(value))).collect();
    fingerprint(sorted)
}

/// Refuses a fixed value that is the name of a claim. It is a path without its `$.`, and would give
/// all callers the same identity. The loader catches only the usual claim names.
fn expect_no_path(name: &str, claim: &Claim, claims: &Json) -> Result<(), Error> {
    let Claim::Literal(values) = claim else { return Ok(()) };
    let names_a_claim = |value: &String| {
        let nested = || claims.at(&value.split('.').collect::<Vec<_>>());
        claims.get(value).or_else(nested).and_then(text).is_some()
    };
    if !values.iter().any(names_a_claim) {
        return Ok(());
    }
    let logged = format!(
        "the Identity's fixed `{name}` is the name of a claim in this token: begin it with `$.`"
    );
    Err(refusal("the token cannot be verified").logged_as(logged))
}

/// Returns the value of the first path that matches. It gives `None` for several different values,
/// or an unreadable one, because choosing would mean guessing who is calling.
fn single<'a>(claim: &'a Claim, name: &str, claims: &'a Json) -> Option<&'a str> {
    let paths = match claim {
        Claim::Literal(values) => return values.first().map(String::as_str),
        Claim::Paths(paths) => paths,
    };
    let values = |path| -> Vec<_> {
        verified(path, name, claims).into_iter().flat_map(Json::one_or_many).map(text).collect()
    };
    let found = paths.iter().map(values).find(|found| !found.is_empty())?;
    found[0].filter(|_| found.iter().all(|value| *value == found[0]))
}

fn list<'a>(claim: &'a Claim, claims: &'a Json) -> Vec<&'a str> {
    let paths = match claim {
        Claim::Literal(values) => return values.iter().map(String::as_str).collect(),
        Claim::Paths(paths) => paths,
    };
    let mut names = Vec::new();
    for path in paths {
        // An item of a list stays whole: the group `not admin` must not grant `admin`.
        let is_one_claim = path
            .steps()
            .iter()
            .all(|step| !step.descendant && matches!(step.selectors[..], [Selector::Name(_)]));
        for value in path.select(claims) {
            match value {
                Json::String(spaced) if is_one_claim => {
                    names.extend(spaced.split_ascii_whitespace())
                }
                other => names.extend(other.one_or_many().iter().filter_map(text)),
            }
        }
    }
    names
}

pub(super) fn text(value: &Json) -> Option<&str> {
    match value {
        Json::String(text) | Json::Number(text) if !text.trim().is_empty() => Some(text),
        _ => None,
    }
}
