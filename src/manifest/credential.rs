//! Which names announce a credential, so that one is neither written into a manifest nor echoed.

use super::words;

const ALWAYS: &[&str] = &[
    "accesskey",
    "accesstoken",
    "apikey",
    "apitoken",
    "appsecret",
    "authorization",
    "authtoken",
    "clientsecret",
    "cookie",
    "openkey",
    "passphrase",
    "passwd",
    "password",
    "pgpassword",
    "secret",
    "secretkey",
];
/// Before `key`, these make it a credential anywhere.
const SECRET_KEYS: &[&str] =
    &["access", "api", "auth", "master", "open", "private", "secret", "signing"];
/// Before `key` or `token`, these make it plain data.
const PLAIN: &[&str] = &[
    "any",
    "cache",
    "continuation",
    "idempotency",
    "max",
    "next",
    "page",
    "partition",
    "project",
    "public",
    "routing",
    "sort",
    "tenant",
];

/// For a header, where nearly every `…-Key` is a credential.
pub(crate) fn is_credential_header(name: &str) -> bool {
    let (before, last) = last_words(name);
    is_credential_variable(name)
        || matches!(
            &*last,
            "appkey" | "auth" | "authentication" | "jwt" | "credential" | "credentials"
        ) && !PLAIN.contains(&&*before)
}

/// For a child's environment, where the same goes for `…_KEY`, and `…_PASS` is a password.
pub(crate) fn is_credential_variable(name: &str) -> bool {
    let (before, last) = last_words(name);
    match &*last {
        "key" => !PLAIN.contains(&&*before),
        // Alone, `PWD` is a folder.
        "pass" | "pat" | "pwd" => !before.is_empty(),
        _ => is_credential_field(name),
    }
}

/// For a member of a body or a query, where a `key` is often plain data.
pub(crate) fn is_credential_field(name: &str) -> bool {
    let (before, last) = last_words(name);
    match &*last {
        "key" => SECRET_KEYS.contains(&&*before),
        "token" => !PLAIN.contains(&&*before),
        other => ALWAYS.contains(&other),
    }
}

/// The last two words of `X-Api-Key`, `API_KEY` or `apiKey`, in lower case.
fn last_words(name: &str) -> (String, String) {
    let mut words = words(name);
    let last = words.pop().unwrap_or_default();
    (words.pop().unwrap_or_default(), last)
}
