//! Waiting for a condition and never for a time, so that a test holds on a loaded machine.

use std::time::{Duration, Instant};

/// Long enough for a loaded machine. Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Waits until the condition holds.
pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Makes an attempt again and again, until one gives something.
pub async fn keep_trying<T, F: Future<Output = Option<T>>>(
    what: &str,
    patience: Duration,
    attempt: impl Fn() -> F,
) -> T {
    let trying = async {
        loop {
            if let Some(found) = attempt().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let found = tokio::time::timeout(patience, trying).await;
    found.unwrap_or_else(|_| panic!("gave up trying until {what}"))
}

/// Moves this runtime's clock on, so that a deadline or an expiry comes at a point that the test
/// chooses, and at no cost.
pub async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}
