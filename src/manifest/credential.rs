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
    "pagination",
    "partition",
    "prev",
    "previous",
    "project",
    "public",
    "resume",
    "resumption",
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
    // By its capitals alone, `APIkey` would be `AP` and `Ikey`.
    let after_capitals = ["key", "token", "secret", "password"].into_iter().find_map(|end| {
        let start = name.strip_suffix(end).filter(|start| start.ends_with(char::is_uppercase))?;
        Some(words(&format!("{start} {end}")))
    });
    let mut words = after_capitals.unwrap_or_else(|| words(name));
    let (last, before) = (words.pop().unwrap_or_default(), words.pop().unwrap_or_default());
    // `token0` and `KEY_1` number plain data.
    let is_numbered = before.is_empty() && name.ends_with(|c: char| c.is_ascii_digit());
    if is_numbered && matches!(&*last, "key" | "token") {
        Default::default()
    } else {
        (before, last)
    }
}

#[cfg(test)]
mod tests {
    use super::{is_credential_field, is_credential_variable};

    #[test]
    fn a_credential_is_known_however_its_name_is_spelt() {
        for name in
            "apiKey APIKey APIkey apikey X-APItoken JWTsecret API_KEY_2 password2".split(' ')
        {
            assert!(is_credential_field(name), "{name}");
        }
        for name in
            "token0 token_1 KEY1 monkey my_pkey paginationToken token_count compat".split(' ')
        {
            assert!(!is_credential_variable(name), "{name}");
        }
    }
}
