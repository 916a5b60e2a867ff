//! From claims that are known to be genuine to a [`Caller`].

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::refusal;
use crate::caller::{Caller, fingerprint};
use crate::catalog::{Claim, Issuer};
use crate::error::{Error, ErrorCode};
use crate::json::{Canonical, Json};
use crate::manifest::among;
use crate::projection::{Query, Selector};
use crate::secret::Secret;

/// An issuer's clock may run a little ahead of ours. Expiry gets no such grace.
const CLOCK_SKEW: Duration = Duration::from_secs(5);
/// In the year 5138. A later expiry is as good as never, and might not fit a clock's type.
const LATEST_SECONDS: f64 = 1e11;
/// Profile names whose OpenID Connect claim has a flag of its own.
const STANDARD: [(&str, &str); 2] = [("mobile", "phone_number"), ("email", "email")];
/// Claims that say only when a token was issued or which copy it is. `uti`, `rh` and `aio` are Entra
/// ID's; `origin_jti` and `event_id` are Cognito's.
const PER_TOKEN: &str = "exp iat nbf jti nonce sid session_state auth_time at_hash c_hash s_hash \
    rt_hash uti rh aio origin_jti event_id";

/// Checks `aud`, `nbf` and `exp` where they are stated, and returns the expiry.
pub(super) fn check_stated(issuer: &Issuer, claims: &Json) -> Result<Option<SystemTime>, Error> {
    let now = SystemTime::now();
    let expiry = time(claims, "exp")?;
    if expiry.is_some_and(|expiry| expiry <= now) {
        return Err(refusal("the token has expired"));
    }
    if time(claims, "nbf")?.is_some_and(|start| start > now + CLOCK_SKEW) {
        return Err(refusal("the token is not valid yet"));
    }
    if let (Some(accepted), Some(stated)) = (&issuer.audience, claims.get("aud"))
        && !stated
            .one_or_many()
            .iter()
            .any(|name| accepted.iter().any(|ours| name.as_str() == Some(ours)))
    {
        return Err(refusal("the token is meant for another audience"));
    }
    Ok(expiry)
}

/// As [`check_stated`], for a token that nobody else vouches for: it has to state them.
pub(super) fn check_required(issuer: &Issuer, claims: &Json) -> Result<SystemTime, Error> {
    if issuer.audience.is_some() && claims.get("aud").is_none() {
        return Err(refusal("the token names no audience (`aud`)"));
    }
    check_stated(issuer, claims)?.ok_or_else(|| refusal("the token has no expiry (`exp`)"))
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
    let mut caller = Caller::new(id("tenant", &mapping.tenant)?, id("user", &mapping.user)?)
        .with_issuer(&issuer.key)
        .with_roles(list(&mapping.roles, claims))
        .with_capabilities(list(&mapping.capabilities, claims))
        .with_data_scopes(list(&mapping.data_scopes, claims))
        .with_login_token(Secret::new(token));
    for (name, claim) in &mapping.profile {
        if let Some(value) = single(claim, name, claims) {
            caller = caller.with_profile(name, value);
        }
    }
    Ok(expiry.into_iter().fold(caller, Caller::with_login_expiry))
}

/// Equal for a login and its refreshed copies. Every other claim counts, mapped or not, since a token
/// endpoint may grant rights by any of them.
pub(super) fn rights_fingerprint(claims: &Json) -> u64 {
    let lasting = claims.members().iter().filter(|(name, _)| !among(PER_TOKEN, name));
    let sorted: BTreeMap<_, _> =
        lasting.map(|(name, value)| (name, Canonical::from(value))).collect();
    fingerprint(sorted)
}

/// A literal that is the name of one of the token's claims is a path that has lost its `$.`, and would
/// make all callers one and the same. The loader knows only the usual names.
fn expect_no_path(name: &str, claim: &Claim, claims: &Json) -> Result<(), Error> {
    let Claim::Literal(values) = claim else { return Ok(()) };
    let names_a_claim = |value: &String| {
        claims
            .get(value)
            .or_else(|| claims.at(&value.split('.').collect::<Vec<_>>()))
            .and_then(text)
            .is_some()
    };
    if !values.iter().any(names_a_claim) {
        return Ok(());
    }
    let logged = format!(
        "the Identity's fixed `{name}` is the name of a claim in this token: begin it with `$.`"
    );
    Err(refusal("the token cannot be verified").logged_as(logged))
}

/// The value of the first path that has any. To pick one of several would be to guess who is calling.
fn single<'a>(claim: &'a Claim, name: &str, claims: &'a Json) -> Option<&'a str> {
    match claim {
        Claim::Literal(values) => values.first().map(String::as_str),
        Claim::Paths(paths) => only(
            paths.iter().map(|path| verified(path, name, claims)).find(|all| !all.is_empty())?,
        ),
    }
}

pub(super) fn only(values: Vec<&str>) -> Option<&str> {
    values.first().copied().filter(|first| values.iter().all(|value| value == first))
}

/// The strings and numbers at a path, without those that are marked unverified. `name` is what the
/// manifest calls the value.
pub(super) fn verified<'a>(path: &Query, name: &str, root: &'a Json) -> Vec<&'a str> {
    let standard = STANDARD.iter().find(|(ours, _)| *ours == name).map(|(_, theirs)| *theirs);
    let is_doubted = |value: &Json| {
        holder(root, value).is_some_and(|(object, key)| {
            // The standard flag speaks for this value too, unless it has another to speak for.
            let alias =
                standard.filter(|alias| object.get(alias).is_none_or(|other| other == value));
            [key].into_iter().chain(alias).any(|key| is_unverified(object, key))
        })
    };
    let selected = path.select(root).into_iter().filter(|value| !is_doubted(value));
    selected.flat_map(Json::one_or_many).filter_map(text).collect()
}

fn is_unverified(object: &Json, key: &str) -> bool {
    object.members().iter().any(|(flag, value)| {
        let subject = flag
            .strip_suffix("_verified")
            .or(flag.strip_suffix("Verified"))
            .or(flag.strip_prefix("verified_"));
        // Some issuers send the flag as a string or a number.
        subject == Some(key)
            && ["false", "0"].iter().any(|no| value.to_text().eq_ignore_ascii_case(no))
    })
}

/// The object that holds this very value, and its name there.
fn holder<'a>(root: &'a Json, value: &Json) -> Option<(&'a Json, &'a str)> {
    let in_members = root.members().iter().find_map(|(key, member)| {
        if std::ptr::eq(member, value) { Some((root, key.as_str())) } else { holder(member, value) }
    });
    in_members.or_else(|| root.items().iter().find_map(|item| holder(item, value)))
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

fn text(value: &Json) -> Option<&str> {
    match value {
        Json::String(text) | Json::Number(text) if !text.trim().is_empty() => Some(text),
        _ => None,
    }
}
