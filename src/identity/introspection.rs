//! Asks an issuer about a token by OAuth token introspection (RFC 7662).

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, Method, StatusCode};
use url::form_urlencoded::Serializer;

use super::fetch::IdentityClient;
use super::{claims, refusal};
use crate::catalog::Introspection;
use crate::credential::basic;
use crate::error::Error;
use crate::http::{FORM, sensitive_value};
use crate::json::Json;

/// Returns what the issuer says of the token, or `None` if it does not say whether it is active.
pub(super) async fn introspect(
    service: &IdentityClient,
    endpoint: &Introspection,
    token: &str,
) -> Result<Option<Json>, Error> {
    let client = (endpoint.client_secret.valid_secret())
        .and_then(|secret| sensitive_value(basic(&endpoint.client_id, secret.expose())))
        .ok_or_else(|| service.unavailable("the file of `clientSecret` is missing or empty"))?;
    let headers = HeaderMap::from_iter([(AUTHORIZATION, client), (CONTENT_TYPE, FORM)]);
    let fields = [("token", token), ("token_type_hint", "access_token")];
    let form = Serializer::new(String::new()).extend_pairs(fields).finish().into_bytes();
    // Some issuers answer 400 to a token that they cannot parse. A 401 or 403 is about our own
    // credentials, so it is an outage: sending the user to log in again would not help.
    let rejections = [StatusCode::BAD_REQUEST];
    let url = endpoint.url.clone();
    let response = service.send(Method::POST, url, headers, Some(form), &rejections).await?;
    match response.filter(|response| response.get("active").is_some()) {
        Some(response) if !is_bearer_token(&response) => {
            Err(refusal("the token is not a bearer access token"))
        }
        Some(response) => claims::check_unbound(&response).map(|()| Some(response)),
        None => Ok(None),
    }
}

/// An issuer also reports refresh and ID tokens as active, whatever the hint says.
fn is_bearer_token(response: &Json) -> bool {
    // Ory Hydra says `Bearer` of every token, and gives the kind in `token_use`.
    let kinds = ["token_type", "token_use"].into_iter().filter_map(|it| response.get(it)?.as_str());
    let is_access = |kind: String| kind == "bearer" || kind == "jwt" || kind.contains("access");
    kinds.map(str::to_ascii_lowercase).all(is_access)
}
