//! The flags that say who is calling. They are not verified, because anyone who can run the command
//! already has the upstream's secrets.

use crate::arguments::MAX_DEPTH;
use crate::caller::Caller;
use crate::json::Json;
use crate::profile::{Profile, ProfileValue};
use crate::secret::Secret;

/// The token comes from the environment, because other users of the machine can read a command
/// line.
pub(super) const LOGIN_TOKEN: &str = "TOOLGATE_CALLER_TOKEN";

#[derive(clap::Args)]
#[command(
    next_help_heading = "Caller (a login token, where one is needed, comes from TOOLGATE_CALLER_TOKEN)"
)]
pub(crate) struct CallerArgs {
    /// The caller's tenant
    #[arg(long, value_name = "ID", requires = "user")]
    tenant: Option<String>,
    /// The caller's id within the tenant
    #[arg(long, value_name = "ID", requires = "tenant")]
    user: Option<String>,
    /// A role, which grants what the Identity manifest says (repeatable)
    #[arg(long, value_name = "NAME", requires = "user")]
    role: Vec<String>,
    /// A capability that the caller holds (repeatable)
    #[arg(long, value_name = "NAME", requires = "user")]
    capability: Vec<String>,
    /// A data scope that the caller holds (repeatable)
    #[arg(long, value_name = "NAME", requires = "user")]
    data_scope: Vec<String>,
    /// A profile value, such as mobile=13800000001 or 'stores=[3,7]' (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, requires = "user")]
    profile: Vec<(String, ProfileValue)>,
    /// The Agent manifest that the caller acts through
    #[arg(long, value_name = "NAME", requires = "user")]
    agent: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("this command needs a caller: give `--tenant` and `--user`")]
pub(crate) struct NoCallerError;

impl From<NoCallerError> for super::CommandError {
    fn from(error: NoCallerError) -> Self {
        Self::usage(error)
    }
}

impl CallerArgs {
    pub(crate) fn caller(&self) -> Result<Caller, NoCallerError> {
        let (tenant, user) = self.tenant.as_ref().zip(self.user.as_ref()).ok_or(NoCallerError)?;
        let mut caller = Caller::new(tenant, user)
            .with_roles(&self.role)
            .with_capabilities(&self.capability)
            .with_data_scopes(&self.data_scope)
            .with_whole_profile(Profile::of(self.profile.iter().cloned()));
        if let Some(agent) = &self.agent {
            caller = caller.with_agent(agent);
        }
        if let Some(token) =
            std::env::var(LOGIN_TOKEN).ok().filter(|token| !token.trim().is_empty())
        {
            caller = caller.with_login_token(Secret::new(token.trim()));
        }
        Ok(caller)
    }
}

/// Parses `KEY=VALUE`. A list, object or boolean is read as JSON, and anything else as a string.
fn pair(text: &str) -> Result<(String, ProfileValue), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as KEY=VALUE")?;
    let value = match Json::parse(value.as_bytes(), MAX_DEPTH) {
        Ok(json @ (Json::List(_) | Json::Object(_) | Json::Bool(_))) => json,
        Err(_) if value.starts_with('[') && value.ends_with(']') => {
            return Err(r#"write a list as JSON, in quotes: 'stores=["north","south"]'"#);
        }
        _ => value.into(),
    };
    Ok((name.to_owned(), ProfileValue::new(value)))
}
