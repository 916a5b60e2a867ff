//! Enforces `rateLimit` within this process. A limit of 60/min lets 60 calls through at once, and
//! then one a second.
//!
//! This is the generic cell rate algorithm. It is written here because a call must be charged to all
//! of its limits or to none, and rate-limiting crates cannot check a limit without charging it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::caller::{NO_ISSUER, UserId};
use crate::catalog::{Rate, RateLimit};
use crate::error::{Error, ErrorCode};

/// The counters of one tool's or one upstream's `rateLimit`.
pub(crate) struct RateLimiter {
    /// Names the limit in messages, such as "the tool `crm.search`".
    subject: String,
    spec: RateLimit,
    per_user: Option<Counter>,
    per_tenant: Option<Counter>,
}

impl RateLimiter {
    /// A reload that leaves a limit as it was does not reset its counts.
    pub(crate) fn renew(
        previous: Option<&Arc<Self>>,
        spec: RateLimit,
        kind: &str,
        name: &str,
    ) -> Option<Arc<Self>> {
        let fresh = || {
            let (per_user, per_tenant) =
                (spec.per_user.map(Counter::new), spec.per_tenant.map(Counter::new));
            Arc::new(Self { subject: format!("the {kind} `{name}`"), spec, per_user, per_tenant })
        };
        (spec != RateLimit::default())
            .then(|| previous.filter(|old| old.spec == spec).cloned().unwrap_or_else(fresh))
    }

    /// Forgets the users and tenants whose allowance has filled up again.
    pub(crate) fn sweep(&self) {
        let now = Instant::now();
        for counter in self.per_user.iter().chain(&self.per_tenant) {
            let mut full_at = counter.full_at.lock();
            full_at.retain(|_, time| *time > now);
            full_at.shrink_to_fit();
        }
    }
}

struct Counter {
    rate: Rate,
    /// When the allowance of each user or tenant is full again.
    full_at: Mutex<HashMap<UserId, Instant>>,
}

impl Counter {
    fn new(rate: Rate) -> Self {
        Self { rate, full_at: Mutex::default() }
    }
}

/// One limit that a call counts against.
pub(crate) struct Charge<'a> {
    limits: &'a RateLimiter,
    counter: &'a Counter,
    /// The user who is charged. For a tenant's limit, the issuer and the user are empty.
    payer: UserId,
}

/// Lists a call's limits. Their order is fixed, so [`charge_all`] can hold all their locks without
/// deadlock.
pub(crate) fn charges<'a>(
    limits: [Option<&'a Arc<RateLimiter>>; 2],
    user: &UserId,
) -> Vec<Charge<'a>> {
    let limits = limits.into_iter().flatten();
    let of_user = limits.clone().filter_map(|limits| {
        Some(Charge { limits, counter: limits.per_user.as_ref()?, payer: user.clone() })
    });
    let of_tenant = limits.filter_map(|limits| {
        Some(Charge {
            limits,
            counter: limits.per_tenant.as_ref()?,
            payer: UserId::new(NO_ISSUER, user.tenant(), ""),
        })
    });
    of_user.chain(of_tenant).collect()
}

/// Counts a call against all of these limits, or against none if one of them refuses it.
pub(crate) fn charge_all(charges: &[Charge]) -> Result<(), Error> {
    let Some((charge, others)) = charges.split_first() else { return Ok(()) };
    let Rate { calls, period } = charge.rate();
    let (mut full_at, now) = (charge.counter.full_at.lock(), Instant::now());
    let owed = full_at.get(&charge.payer).map_or(Duration::ZERO, |time| *time - now);
    let owed = owed + period / calls.get();
    if owed > period {
        return Err(charge.refusal(owed - period));
    }
    charge_all(others)?;
    full_at.insert(charge.payer.clone(), now + owed);
    Ok(())
}

impl Charge<'_> {
    pub(crate) fn rate(&self) -> Rate {
        self.counter.rate
    }

    pub(crate) fn subject(&self) -> &str {
        &self.limits.subject
    }

    #[cfg(feature = "redis")]
    pub(crate) fn payer(&self) -> [&str; 3] {
        [self.payer.issuer(), self.payer.tenant(), self.payer.user()]
    }

    pub(crate) fn refusal(&self, wait: Duration) -> Error {
        let (Rate { calls, period }, subject) = (self.rate(), self.subject());
        let whose = if self.payer.user().is_empty() { "tenant" } else { "user" };
        let seconds = wait.as_secs_f64().ceil().max(1.0);
        let message = format!(
            "{subject} has a `rateLimit` of {calls} in {period:?} for each {whose}; try again in {seconds}s"
        );
        Error::new(ErrorCode::RateLimited, message).with_retry_after(wait)
    }
}
