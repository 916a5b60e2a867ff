//! Turns a login token into a verified caller.

use super::Engine;
use crate::caller::Caller;
use crate::error::{Error, ErrorCode};
use crate::identity;

impl Engine {
    /// Turns a login token into a caller, as the Identity manifest says, and binds it to an agent.
    /// Needs [`Builder::verify_callers`](super::Builder::verify_callers).
    pub async fn authenticate(
        &self,
        token: &str,
        agent: Option<&str>,
        agent_key: Option<&str>,
    ) -> Result<Caller, Error> {
        self.authenticate_with(None, token, agent, agent_key).await
    }

    /// Works like [`authenticate`](Self::authenticate), but shows the token only to the named
    /// `issuer`. An opaque token needs this if several issuers could have made it.
    pub async fn authenticate_with(
        &self,
        issuer: Option<&str>,
        token: &str,
        agent: Option<&str>,
        agent_key: Option<&str>,
    ) -> Result<Caller, Error> {
        let snapshot = self.0.snapshot.load_full();
        let verifier = snapshot.verifier.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unauthenticated, "no issuer is set up to verify callers")
        })?;
        let caller = verifier.verify(issuer, token).await?;
        identity::admit_agent(&snapshot.catalog, caller, agent, agent_key)
    }
}
