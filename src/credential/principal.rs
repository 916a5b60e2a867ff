//! On whose behalf an upstream is reached, and word of their logout.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::caller::Caller;
use crate::profile::Profile;
use crate::template::Scope;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Principal {
    pub(crate) caller: Caller,
    pub(crate) profile: Profile,
    pub(crate) grant: Grant,
}

/// What a user's token or session was made for. One user's logins share them only where it is equal.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Grant {
    pub(crate) scope: Option<Arc<str>>,
    /// A digest of the login's rights.
    pub(crate) rights: u64,
}

impl Principal {
    pub(crate) fn trusted(&self) -> Scope<'_> {
        Scope {
            caller: Some(&self.caller),
            profile: Some(&self.profile),
            auth_scope: self.grant.scope.as_deref(),
            args: None,
        }
    }
}

/// How a logout, or the end of a conversation, reaches a call that is already under way.
#[derive(Default)]
pub(crate) struct RevocationFlags {
    pub(crate) conversation: Option<Arc<str>>,
    pub(crate) logged_out: AtomicBool,
    pub(crate) conversation_ended: AtomicBool,
}
