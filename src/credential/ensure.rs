//! Mints tokens for `auth.type: ensure`, with a request that names the user or logs a service in.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::Method;
use http::header::CONTENT_TYPE;

use super::service::{self, rejected, seconds};
use super::{Minted, Principal};
use crate::catalog::{Ensure, Expiry};
use crate::error::{Error, ErrorCode};
use crate::http::{Client, JSON, declared_encoding, encode_body, render_headers};
use crate::json::Json;
use crate::secret::Secret;

/// As seconds, this would be the year 5138, so a larger timestamp must be in milliseconds.
const MILLISECONDS_FROM: Duration = Duration::from_secs(100_000_000_000);

pub(super) async fn mint(
    client: &Client,
    spec: &Ensure,
    principal: &Principal,
    is_shared: bool,
) -> Result<Minted, Error> {
    let scope = principal.trusted();
    let mut headers = render_headers(&spec.headers, &scope)?;
    let encoding = declared_encoding(&headers).unwrap_or_default();
    let body = spec.body.as_ref().map(|body| body.render_body(encoding, &scope));
    let body = body.transpose()?.flatten();
    // A request that names no user could only get a token that is not tied to any user.
    if !is_shared && !spec.texts().any(|text| text.names_the_user(&scope)) {
        return Err(Error::new(
            ErrorCode::Forbidden,
            "this tool needs a profile value that names the user, and this caller has none",
        ));
    }
    let url = match &spec.url_text {
        Some(text) => text.render_url(&scope)?.parse().map_err(rejected)?,
        None => spec.url.clone(),
    };
    let body = (spec.method != Method::GET).then(|| {
        headers.entry(CONTENT_TYPE).or_insert(JSON);
        encode_body(&body.unwrap_or(Json::Object(Vec::new())), &[], &mut headers)
    });
    let body = body.transpose()?;
    let json = service::send(client, spec.method.clone(), url, headers, body).await?;

    let found = spec.token.select(&json);
    // A lookup that matches by prefix returns other users' keys too.
    if found.iter().any(|token| *token != found[0]) {
        return Err(rejected(format_args!("several tokens at `{}`", spec.token.as_str())));
    }
    let token = found.first().and_then(|token| token.as_str()).map(str::trim);
    let token = token
        .filter(|token| !token.is_empty())
        .ok_or_else(|| rejected(format_args!("no token at `{}`", spec.token.as_str())))?;
    let lifetime = spec.expiry.as_ref().and_then(|expiry| lifetime(expiry, &json));
    Ok(Minted::new(Secret::new(token), lifetime.unwrap_or(spec.ttl)))
}

/// Returns `None` unless the response states an expiry in the future. A wrong clock must not make
/// every call mint, and a token that really has expired is renewed after its 401.
fn lifetime(expiry: &Expiry, json: &Json) -> Option<Duration> {
    let left = match expiry {
        Expiry::In(path) => seconds(path.select(json).first()?)?,
        Expiry::At(path) => {
            moment(path.select(json).first()?)?.duration_since(SystemTime::now()).ok()?
        }
    };
    Some(left).filter(|left| !left.is_zero())
}

/// Reads a time in Unix seconds, Unix milliseconds or RFC 3339.
fn moment(value: &Json) -> Option<SystemTime> {
    match seconds(value) {
        Some(count) if count >= MILLISECONDS_FROM => UNIX_EPOCH.checked_add(count / 1000),
        Some(count) => UNIX_EPOCH.checked_add(count),
        None => value.as_str()?.parse::<jiff::Timestamp>().ok().map(SystemTime::from),
    }
}
