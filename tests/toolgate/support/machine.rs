//! What a test needs of the machine that it runs on, and what it says where that is missing.

use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;

use tokio::net::TcpSocket;

/// The top of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Writes past the test harness, which would hide the notice.
pub fn skipped(why: &str) {
    std::io::stderr().write_all(format!("skipped: {why}\n").as_bytes()).unwrap();
}

/// The text of a file among the public suites. If it is absent, the test says that it was
/// skipped, or fails if `TOOLGATE_REQUIRE_SUITES` is set.
pub fn suite(name: &str) -> Option<String> {
    let path = format!("../shared/suites/{name}");
    let text = std::fs::read_to_string(root().join(&path));
    let is_required = std::env::var_os("TOOLGATE_REQUIRE_SUITES").is_some();
    assert!(text.is_ok() || !is_required, "{path} is absent");
    text.inspect_err(|_| skipped(&format!("{path} is absent"))).ok()
}

/// A loopback port that refuses connections, and that nothing else can take while this lives.
pub fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// For this process, and those that it starts from now on.
pub fn allow_many_descriptors(wanted: u64) {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

        let (soft, hard) = getrlimit(RLIMIT_NOFILE).unwrap();
        setrlimit(RLIMIT_NOFILE, soft.max(wanted).min(hard), hard).unwrap();
    }
    #[cfg(not(unix))]
    let _ = wanted;
}
