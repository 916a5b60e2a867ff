//! Sends one request to a token service, and maps each kind of failure to the caller's error.

use std::fmt::Display;
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, Method};
use url::Url;

use crate::error::{Error, ErrorCode};
use crate::http::{Client, HttpError, JSON, read_limited, too_many_requests, with_requested_wait};
use crate::json::Json;

const MAX_RESPONSE_BYTES: usize = 1024 * 1024;
const MAX_RESPONSE_DEPTH: usize = 64;

/// The error codes of RFC 6749, 8693 and 8707 and of OpenID Connect. Only these are logged, since
/// other text may hold data. Each has the settings that may cause it, or `None` if it is about the user.
const OAUTH_ERRORS: [(&str, Option<&str>); 10] = [
    ("access_denied", None),
    ("consent_required", None),
    ("interaction_required", None),
    ("invalid_client", Some("check `auth.clientId`, `auth.clientSecret` and `auth.clientAuth`")),
    (
        "invalid_grant",
        Some("check that the login token is for this client, and that the user has consented"),
    ),
    ("invalid_request", Some("check `auth.scope` and `auth.resource`, which `false` leaves out")),
    ("invalid_scope", Some("check `auth.scope` and the tool's `target.scope`")),
    (
        "invalid_target",
        Some("check `auth.audience` and `auth.resource`; `resource: false` leaves it out"),
    ),
    ("unauthorized_client", Some("check that the client may use this `auth.type`")),
    ("unsupported_grant_type", Some("check `auth.type`")),
];

/// Sends a request, and returns the JSON of a successful response.
pub(super) async fn send(
    client: &Client,
    method: Method,
    url: Url,
    mut headers: HeaderMap,
    body: Option<Vec<u8>>,
) -> Result<Json, Error> {
    headers.entry(ACCEPT).or_insert(JSON);
    let response = client.send(method, url, headers, body).await.map_err(unavailable)?;
    let status = response.status().as_u16();
    match status {
        429 => return Err(too_many_requests(&response).logged_as("token service: status 429")),
        500.. => {
            let error = unavailable(format_args!("status {status}"));
            return Err(with_requested_wait(error, &response));
        }
        _ => {}
    }
    let body =
        read_limited(response, MAX_RESPONSE_BYTES).await.map_err(|failure| match failure {
            HttpError::TooLarge(_) | HttpError::Undecodable | HttpError::UrlTooLong => {
                rejected(failure)
            }
            _ => unavailable(failure),
        })?;
    let json = Json::parse(&body, MAX_RESPONSE_DEPTH).ok();
    let stated = json.as_ref().and_then(|json| json.get("error")?.as_str());
    let known = OAUTH_ERRORS.into_iter().find(|(code, _)| Some(*code) == stated);
    let mut detail = format!("status {status}");
    detail.extend(known.map(|(code, _)| format!(", {code}")));
    // Entra ID gives the exact cause as a number, which its documentation lists under this prefix.
    let number = json.as_ref().and_then(|json| json.items_of("error_codes").first());
    let number = number.and_then(|number| number.to_text().parse::<u32>().ok());
    detail.extend(number.filter(|_| known.is_some()).map(|number| format!(" (AADSTS{number})")));
    match (status, known) {
        (403, None | Some(("invalid_grant", _))) | (_, Some((_, None))) => Err(Error::new(
            ErrorCode::UpstreamDenied,
            "the upstream's token service refuses this user",
        )
        .logged_as(format!("token service: {detail}"))),
        (_, Some((_, Some(advice)))) => Err(rejected(format_args!("{detail}; {advice}"))),
        (200..300, None) => json.ok_or_else(|| rejected("the reply is not JSON")),
        (_, None) => Err(rejected(detail)),
    }
}

pub(super) fn unavailable(detail: impl Display) -> Error {
    Error::new(ErrorCode::UpstreamUnavailable, "the upstream's token service is unavailable")
        .logged_as(format!("token service: {detail}"))
}

pub(super) fn rejected(detail: impl Display) -> Error {
    Error::new(ErrorCode::UpstreamAuthFailed, "the upstream's token service gave no token")
        .logged_as(format!("token service: {detail}"))
}

/// Reads a number of seconds, which some services send as a string.
pub(super) fn seconds(value: &Json) -> Option<Duration> {
    Duration::try_from_secs_f64(value.to_text().trim().parse().ok()?).ok()
}
