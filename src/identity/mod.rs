//! Identifies the caller: verifies their login token, checks their agent and looks up their
//! profile.
//!
//! Everything here fails closed, and no error or log line holds a token or a claim's value.

mod agent;
mod cache;
mod claims;
mod fetch;
mod jwks;
mod jwt;
mod key;
mod keyring;
mod profile;
mod routing;
mod select;
#[cfg(test)]
mod tests;
mod userinfo;
mod verifier;

use crate::error::{Error, ErrorCode};

pub(crate) use agent::admit_agent;
pub use profile::ProfileStore;
pub(crate) use profile::{LookupStore, ProfileCache};
pub(crate) use verifier::Verifier;

fn refusal(message: &'static str) -> Error {
    Error::new(ErrorCode::Unauthenticated, message)
}
