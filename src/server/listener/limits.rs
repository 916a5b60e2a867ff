//! How many connections the process has descriptors for.

const MAX_ADMIN_CONNECTIONS: u32 = 256;
const MAX_REFUSALS: u32 = 256;
/// For the audit log, manifests, secrets, name lookups and the runtime itself.
const RESERVED_FOR_FILES: u32 = 64;

/// The limits of one listener.
#[derive(Clone, Copy)]
pub(crate) struct ConnectionLimits {
    pub(crate) connections: u32,
    /// How many refused connections stay open at one time, so that their clients can read why.
    pub(super) refusals: u32,
}

impl ConnectionLimits {
    /// Those of the callers' listener, and of the admin listener. That has its own, so that a flood of
    /// clients cannot lock the operator out.
    pub(crate) fn within(descriptors: u32, wanted: u32) -> [Self; 2] {
        let admin = (descriptors / 16).clamp(2, MAX_ADMIN_CONNECTIONS);
        let refusals = (descriptors / 32).clamp(1, MAX_REFUSALS);
        let rest = descriptors.saturating_sub(admin + 2 * refusals + RESERVED_FOR_FILES);
        // The other half is for upstreams: each call under way needs a connection there too.
        let callers = wanted.min(rest / 2).max(1);
        [callers, admin].map(|connections| Self { connections, refusals })
    }
}
