//! Counts rate limits in Redis, with the same algorithm as the local ones and on Redis's clock.

use std::sync::LazyLock;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use redis::Script;

use super::{AccessError, Replicas};
use crate::engine::limits::rate_limit::Charge;
use crate::error::Error;

/// Each key holds the time, in microseconds, at which its allowance is full again, and expires
/// then. The script charges all keys or none. It returns the key that refused, and the wait.
static CHARGE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"local clock = redis.call('TIME')
          local now, whole = clock[1] * 1000000 + clock[2], {}
          for i, key in ipairs(KEYS) do
            whole[i] = math.max(tonumber(redis.call('GET', key)) or now, now) + ARGV[2 * i - 1]
            local wait = whole[i] - now - ARGV[2 * i]
            if wait > 0 then return {i, wait} end
          end
          for i, key in ipairs(KEYS) do
            redis.call('SET', key, string.format('%.0f', whole[i]), 'PX', math.ceil((whole[i] - now) / 1000))
          end
          return {0, 0}",
    )
});

const COUNT: &str = "count calls, by a script over the keys `toolgate:*`";

impl Replicas {
    /// Runs the script on a dummy key, to check that Redis allows all of its commands.
    pub(super) async fn check_script(&self) -> Result<Option<()>, AccessError> {
        let mut script = CHARGE.key("toolgate:rate:probe");
        script.arg(1).arg(1_000_000);
        self.command(COUNT, async |redis| script.invoke_async(redis).await).await
    }

    /// Returns `None` if Redis is unreachable or denies the script. The local counters then decide.
    pub(in crate::engine) async fn charge(
        &self,
        charges: &[Charge<'_>],
    ) -> Option<Result<(), Error>> {
        let mut script = CHARGE.prepare_invoke();
        for charge in charges {
            let rate = charge.rate;
            let interval = (rate.period / rate.calls.get()).as_micros().max(1);
            let period = interval * u128::from(rate.calls.get());
            script.key(key(charge)).arg(interval.to_string()).arg(period.to_string());
        }
        let (refused, wait): (usize, u64) =
            self.or_log(self.command(COUNT, async |redis| script.invoke_async(redis).await).await)?;
        let refused = refused.checked_sub(1).and_then(|index| charges.get(index));
        Some(refused.map_or(Ok(()), |charge| Err(charge.refusal(Duration::from_micros(wait)))))
    }
}

/// The key is a digest, since a user's id is often a mobile number or an email address.
fn key(Charge { subject, rate, payer, .. }: &Charge) -> String {
    let payer = [payer.issuer(), payer.tenant(), payer.user()];
    let parts = (subject, payer, rate.calls, rate.period.as_millis());
    let parts = serde_json::to_vec(&parts).expect("strings and numbers always serialize");
    format!("toolgate:rate:{}", URL_SAFE_NO_PAD.encode(&digest(&SHA256, &parts).as_ref()[..18]))
}
