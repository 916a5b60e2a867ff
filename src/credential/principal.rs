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
    pub(crate) scope: Option<Arc<str>>,
}

impl Principal {
    pub(crate) fn trusted(&self) -> Scope<'_> {
        Scope {
            caller: Some(&self.caller),
            profile: Some(&self.profile),
            auth_scope: self.scope.as_deref(),
            args: None,
        }
    }
}

/// How a logout, or the end of a conversation, reaches a call that is already under way.
#[derive(Default)]
pub(crate) struct Ticket {
    pub(crate) conversation: Option<Arc<str>>,
    pub(crate) logged_out: AtomicBool,
    pub(crate) conversation_ended: AtomicBool,
}
