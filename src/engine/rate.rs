//! `rateLimit`, counted in this process. A limit of 60/min lets 60 calls through at once, and then
//! one a second.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::caller::UserId;
use crate::catalog::{Rate, RateLimit};
use crate::error::{Error, ErrorCode};

/// The counters of one tool's or one upstream's `rateLimit`.
pub(super) struct Limits {
    spec: RateLimit,
    per_user: Option<Counter<UserId>>,
    per_tenant: Option<Counter<String>>,
}

impl Limits {
    /// A reload that leaves a limit as it was does not reset its counts.
    pub(super) fn renew(previous: Option<&Arc<Self>>, spec: RateLimit) -> Option<Arc<Self>> {
        let fresh = || {
            let (per_user, per_tenant) =
                (spec.per_user.map(Counter::new), spec.per_tenant.map(Counter::new));
            Arc::new(Self { spec, per_user, per_tenant })
        };
        (spec != RateLimit::default())
            .then(|| previous.filter(|old| old.spec == spec).cloned().unwrap_or_else(fresh))
    }

    /// Forgets the users and tenants whose allowance has filled up again.
    pub(super) fn sweep(&self) {
        self.per_user.iter().for_each(Counter::sweep);
        self.per_tenant.iter().for_each(Counter::sweep);
    }
}

/// Users' limits come first, so that one user who is over theirs uses up nothing of their tenant's.
pub(super) fn check(limits: [Option<&Arc<Limits>>; 2], user: &UserId) -> Result<(), Error> {
    for counter in limits.iter().flatten().filter_map(|limits| limits.per_user.as_ref()) {
        counter.take(user, "user")?;
    }
    for counter in limits.iter().flatten().filter_map(|limits| limits.per_tenant.as_ref()) {
        counter.take(&user.tenant().to_owned(), "tenant")?;
    }
    Ok(())
}

struct Counter<K: Hash + Eq + Clone> {
    rate: Rate,
    limiter: DefaultKeyedRateLimiter<K>,
}

impl<K: Hash + Eq + Clone> Counter<K> {
    fn new(rate: Rate) -> Self {
        let interval = (rate.period / rate.calls.get()).max(Duration::from_nanos(1));
        let quota =
            Quota::with_period(interval).expect("the interval is not zero").allow_burst(rate.calls);
        Self { rate, limiter: RateLimiter::keyed(quota) }
    }

    fn take(&self, key: &K, whose: &str) -> Result<(), Error> {
        self.limiter.check_key(key).map_err(|until| {
            refusal(self.rate, whose, until.wait_time_from(self.limiter.clock().now()))
        })
    }

    fn sweep(&self) {
        self.limiter.retain_recent();
        self.limiter.shrink_to_fit();
    }
}

fn refusal(rate: Rate, whose: &str, wait: Duration) -> Error {
    let (calls, period, seconds) = (rate.calls, rate.period, wait.as_secs_f64().ceil().max(1.0));
    let message = format!(
        "over the `rateLimit` of {calls} calls in {period:?} for each {whose}; try again in {seconds}s"
    );
    Error::new(ErrorCode::RateLimited, message).with_retry_after(wait)
}
