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
mod relay;
mod reply;
mod rig;
mod serve;

use std::path::Path;
use std::time::{Duration, Instant};

pub use binary::{CALLER, Ran, run, toolgate};
pub use manifests::{ENSURE, Manifests};
pub use mock::{CALL, Mock, Received, TOKEN, Wire};
pub use relay::Relay;
pub use reply::{Latch, Reply};
pub use rig::{READ, Rig, WRITE, code, user, user_of};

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

/// Moves this runtime's clock on, so that a deadline or an expiry comes at a point that the test
/// chooses, and at no cost.
pub async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

/// A loopback port that refuses connections, and that nothing else can take while this lives.
pub fn closed_port() -> (tokio::net::TcpSocket, std::net::SocketAddr) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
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
