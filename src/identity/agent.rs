//! Binds a verified caller to the Agent that the request names.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};

use super::refusal;
use crate::caller::Caller;
use crate::catalog::Catalog;
use crate::error::Error;
use crate::secret::Secret;
use crate::template::{Scope, Text};

pub(crate) fn admit_agent(
    catalog: &Catalog,
    caller: Caller,
    name: Option<&str>,
    key: Option<&str>,
) -> Result<Caller, Error> {
    let Some(name) = name else {
        // Whoever sends a key means to be an agent, and must not get the user's wider rights instead.
        return match key {
            Some(key) if !key.is_empty() => {
                Err(refusal("an agent key was sent, but no agent was named"))
            }
            _ => Ok(caller),
        };
    };
    let refused =
        |why| refusal("the agent is unknown, or its key is missing or wrong").logged_as(why);
    let agent = catalog.agents.get(name).ok_or_else(|| refused("the agent is unknown"))?;
    match (&agent.key, key) {
        (None, _) => Ok(caller.with_agent(name)),
        (Some(expected), Some(given)) if matches(expected, given) => Ok(caller.with_agent(name)),
        (Some(_), Some(_)) => Err(refused("the agent's key is wrong")),
        (Some(_), None) => Err(refused("the agent's key is missing")),
    }
}

/// Digests are compared, so that not even the key's length shows in the time taken.
fn matches(expected: &Text, given: &str) -> bool {
    let Ok(Some(expected)) = expected.render(&Scope::default()).map(|text| text.map(Secret::new))
    else {
        return false;
    };
    let [ours, theirs] = [expected.expose(), given].map(|key| digest(&SHA256, key.as_bytes()));
    !given.is_empty() && verify_slices_are_equal(ours.as_ref(), theirs.as_ref()).is_ok()
}
