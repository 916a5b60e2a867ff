//! An Identity manifest, and the login tokens that it accepts.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

/// It holds the word that the fault runs look for in all that the program says.
pub const SECRET: &str = "a CANARY of a secret that is long enough for HS256";
/// Needs [`SECRET`] in the variable `JWT_SECRET`.
pub const IDENTITY: &str = "
apiVersion: toolgate/v1
kind: Identity
issuers:
  - issuer: https://login.example.com
    audience: toolgate
    secret: ${secret:JWT_SECRET}
";

pub fn now() -> u64 {
    jsonwebtoken::get_current_timestamp()
}

/// A login of `acme`'s user, who may call [`READ`](super::READ), with these claims laid over it.
pub fn login(user: &str, more: Value) -> String {
    let mut claims = json!({
        "iss": "https://login.example.com", "aud": "toolgate", "exp": 4_000_000_000_u64,
        "tenant": "acme", "sub": user, "capabilities": ["crm.read"], "data_scopes": ["crm:read"],
    });
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap()
}

pub fn token(user: &str) -> String {
    login(user, json!({}))
}

pub fn admin() -> String {
    login("root", json!({"capabilities": ["toolgate.admin"]}))
}
