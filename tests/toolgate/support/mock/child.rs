//! The stdio child: this test binary run again, as a pipe between its stdio and the mock. So a child
//! is scripted like any other upstream, and needs no second program.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::{Value, json};

const MOCK: &str = "MOCK_ADDRESS";

/// The `command` and `env` of a child that connects to this address.
pub(super) fn manifest(mock: SocketAddr) -> Value {
    let program = std::env::current_exe().unwrap();
    json!({
        "transport": "stdio",
        "command": [program, "--ignored", "--exact", "support::mock::child::pipes_its_stdio_to_the_mock"],
        "env": {MOCK: mock.to_string()},
    })
}

#[test]
#[ignore = "not a test: the stdio tests run it as their child process"]
fn pipes_its_stdio_to_the_mock() {
    let Ok(address) = std::env::var(MOCK) else { return };
    let socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    let env: BTreeMap<_, _> = std::env::vars().collect();
    let cwd = std::env::current_dir().unwrap();
    let params = json!({"pid": std::process::id(), "env": env, "cwd": cwd});
    let hello = format!("{}\n", json!({"method": "spawn", "params": params}));
    (&socket).write_all(hello.as_bytes()).unwrap();
    // Ends the harness's own last line, which serves as a banner.
    std::io::stdout().write_all(b"\n").unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| pipe_then_exit(std::io::stdin(), &socket));
        pipe_then_exit(&socket, std::io::stdout());
    });
}

fn pipe_then_exit(mut from: impl Read, mut to: impl Write) {
    let mut chunk = vec![0; 64 * 1024];
    while let Ok(read @ 1..) = from.read(&mut chunk) {
        if to.write_all(&chunk[..read]).and_then(|()| to.flush()).is_err() {
            break;
        }
    }
    std::process::exit(0);
}
