//! What the tests share: a scriptable upstream, folders of manifests, and ways to run the product.
//!
//! ```ignore
//! let mock = Mock::start(Wire::Handshake).await;
//! let folder = Manifests::new().upstream("crm", &mock, ENSURE).tool("crm.list", &mock, "");
//! mock.queue(CALL, Reply::status(401));
//! let ran = run(toolgate(&folder).args(["call", "crm.list"]).args(CALLER)).await;
//! assert_eq!((ran.json()["total"].as_u64(), mock.mints()), (Some(1), 2));
//! ```

mod binary;
mod child;
mod manifests;
mod mock;
mod reply;
mod serve;

use std::path::Path;
use std::time::{Duration, Instant};

pub use binary::{CALLER, run, toolgate};
pub use manifests::{ENSURE, Manifests};
pub use mock::{CALL, Mock, Received, TOKEN, Wire};
pub use reply::{Latch, Reply};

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

/// The text of a file among the public suites. Where it is absent, says that the test was skipped.
pub fn suite(name: &str) -> Option<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/suites").join(name);
    let text = std::fs::read_to_string(path).ok();
    if text.is_none() {
        // Past the test harness, which would hide it.
        let notice = format!("skipped: ../shared/suites/{name} is absent\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    text
}
