//! The circuit breaker: after a run of transport failures or timeouts, refuse at once, and let one
//! probe through now and then.
//!
//! A timeout or a 502 may be one user's heavy query, so a run shuts out only the users who are in it,
//! until it has several, or the upstream refuses connections.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::caller::UserId;
use crate::engine::{BreakerState, Stage};
use crate::error::{Error, ErrorCode};
use crate::upstream::Cause;

const FAILURES_TO_OPEN: u32 = 5;
const USERS_TO_OPEN_FOR_ALL: usize = 3;
/// The wait before the first probe. It doubles with each one that fails.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const MAX_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Breaker {
    upstream: String,
    run: Mutex<Run>,
}

#[derive(Default)]
struct Run {
    failures: u32,
    users: Vec<UserId>,
    everyone: bool,
    open: Option<Open>,
}

struct Open {
    until: Instant,
    wait: Duration,
}

impl Breaker {
    pub(crate) fn new(upstream: &str) -> Self {
        Self { upstream: upstream.to_owned(), run: Mutex::default() }
    }

    pub(crate) fn admit<'a>(&'a self, user: &'a UserId) -> Result<Pass<'a>, Error> {
        let mut run = self.run.lock();
        let applies = run.everyone || run.users.contains(user);
        let Some(open) = run.open.as_mut().filter(|_| applies) else {
            return Ok(Pass { breaker: self, user, is_probe: false });
        };
        let now = Instant::now();
        if now < open.until {
            let message =
                "the upstream is failing, so its circuit breaker is open; try again shortly";
            return Err(Error::new(ErrorCode::UpstreamUnavailable, message)
                .with_retry_after(open.until - now));
        }
        // Moving the time on now means that a probe that hangs or is dropped blocks nothing.
        open.until = now + open.wait;
        Ok(Pass { breaker: self, user, is_probe: true })
    }

    pub(crate) fn state(&self) -> BreakerState {
        let run = self.run.lock();
        match (&run.open, run.everyone) {
            (None, _) => BreakerState::Closed,
            (Some(_), false) => BreakerState::OpenForSome,
            (Some(_), true) => BreakerState::Open,
        }
    }
}

pub(crate) struct Pass<'a> {
    breaker: &'a Breaker,
    user: &'a UserId,
    is_probe: bool,
}

impl Pass<'_> {
    /// `cause` is how the call failed, if it did; `stage`, how far it got.
    pub(crate) fn report(self, cause: Option<Cause>, stage: Stage) {
        let upstream = &self.breaker.upstream;
        if stage < Stage::Session {
            return;
        }
        let mut run = self.breaker.run.lock();
        let failed = stage < Stage::Project
            && matches!(cause, Some(Cause::Unreachable | Cause::Broken | Cause::Timeout));
        if !failed {
            if run.failures > 0 && std::mem::take(&mut *run).open.is_some() {
                tracing::info!(upstream, "the circuit breaker has closed");
            }
            return;
        }
        run.failures = run.failures.saturating_add(1);
        if !run.everyone && !run.users.contains(self.user) {
            run.users.push(self.user.clone());
        }
        run.everyone |=
            cause == Some(Cause::Unreachable) || run.users.len() >= USERS_TO_OPEN_FOR_ALL;
        let wait = match &run.open {
            Some(open) if self.is_probe => (open.wait * 2).min(MAX_WAIT),
            None if run.failures >= FAILURES_TO_OPEN => {
                tracing::warn!(
                    upstream,
                    "the circuit breaker has opened, after {} failures in a row",
                    run.failures
                );
                FIRST_WAIT
            }
            _ => return,
        };
        run.open = Some(Open { until: Instant::now() + wait, wait });
    }
}

#[cfg(test)]
mod tests {
    use super::{Breaker, Cause, FAILURES_TO_OPEN, FIRST_WAIT, Stage, UserId};

    fn fail(breaker: &Breaker, user: &UserId, cause: Cause) {
        breaker.admit(user).unwrap().report(Some(cause), Stage::Upstream);
    }

    #[tokio::test(start_paused = true)]
    async fn one_users_timeouts_shut_out_nobody_else() {
        let (breaker, slow, other) =
            (Breaker::new("crm"), UserId::new("", "t", "a"), UserId::new("", "t", "b"));
        (0..FAILURES_TO_OPEN).for_each(|_| fail(&breaker, &slow, Cause::Timeout));
        assert!(breaker.admit(&slow).is_err());
        assert!(breaker.admit(&other).is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn one_probe_at_a_time_goes_through_and_its_success_closes_the_breaker() {
        let (breaker, first, second) =
            (Breaker::new("crm"), UserId::new("", "t", "a"), UserId::new("", "t", "b"));
        (0..FAILURES_TO_OPEN).for_each(|_| fail(&breaker, &first, Cause::Unreachable));
        assert!(breaker.admit(&second).is_err());

        tokio::time::advance(FIRST_WAIT).await;
        let probe = breaker.admit(&second).unwrap();
        assert!(breaker.admit(&first).is_err());
        probe.report(None, Stage::Project);
        assert!(breaker.admit(&first).is_ok());
    }
}
