//! `rateLimit`, counted in this process. A limit of 60/min lets 60 calls through at once, and then
//! one a second.

use std::sync::Arc;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::caller::UserId;
use crate::catalog::{Rate, RateLimit};
use crate::error::{Error, ErrorCode};

/// The counters of one tool's or one upstream's `rateLimit`.
pub(crate) struct Limits {
    /// Such as "the tool `crm.search`".
    subject: String,
    spec: RateLimit,
    per_user: Option<Counter>,
    per_tenant: Option<Counter>,
}

impl Limits {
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
        for Counter { limiter, .. } in self.per_user.iter().chain(&self.per_tenant) {
            limiter.retain_recent();
            limiter.shrink_to_fit();
        }
    }
}

struct Counter {
    rate: Rate,
    limiter: DefaultKeyedRateLimiter<UserId>,
}

impl Counter {
    fn new(rate: Rate) -> Self {
        let interval = (rate.period / rate.calls.get()).max(Duration::from_nanos(1));
        let quota =
            Quota::with_period(interval).expect("the interval is not zero").allow_burst(rate.calls);
        Self { rate, limiter: RateLimiter::keyed(quota) }
    }
}

/// One limit that a call counts against.
pub(crate) struct Charge<'a> {
    limits: &'a Limits,
    counter: &'a Counter,
    /// For a tenant's limit, its user is empty.
    payer: UserId,
}

/// Users' limits come first, so that one user who is over theirs uses up nothing of their tenant's.
pub(crate) fn charges<'a>(limits: [Option<&'a Arc<Limits>>; 2], user: &UserId) -> Vec<Charge<'a>> {
    let limits = limits.into_iter().flatten();
    let of_user = limits.clone().filter_map(|limits| {
        Some(Charge { limits, counter: limits.per_user.as_ref()?, payer: user.clone() })
    });
    let of_tenant = limits.filter_map(|limits| {
        Some(Charge {
            limits,
            counter: limits.per_tenant.as_ref()?,
            payer: UserId::new("", user.tenant(), ""),
        })
    });
    of_user.chain(of_tenant).collect()
}

impl Charge<'_> {
    pub(crate) fn take(&self) -> Result<(), Error> {
        let limiter = &self.counter.limiter;
        limiter
            .check_key(&self.payer)
            .map_err(|until| self.refusal(until.wait_time_from(limiter.clock().now())))
    }

    pub(crate) fn rate(&self) -> Rate {
        self.counter.rate
    }

    pub(crate) fn subject(&self) -> &str {
        &self.limits.subject
    }

    pub(crate) fn payer(&self) -> (&str, &str) {
        (self.payer.tenant(), self.payer.user())
    }

    pub(crate) fn refusal(&self, wait: Duration) -> Error {
        let (Rate { calls, period }, subject) = (self.rate(), self.subject());
        let whose = if self.payer().1.is_empty() { "tenant" } else { "user" };
        let seconds = wait.as_secs_f64().ceil().max(1.0);
        let message = format!(
            "{subject} has a `rateLimit` of {calls} in {period:?} for each {whose}; try again in {seconds}s"
        );
        Error::new(ErrorCode::RateLimited, message).with_retry_after(wait)
    }
}
