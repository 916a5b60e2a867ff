//! A gateway in front of its mock upstream, and the load that is put on it.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::Command;

use crate::case::{Case, SMALL, Size};
use crate::client::Client;
use crate::mock::Mock;
use crate::process::Process;
use crate::{library, manifests};

pub const CONNECTIONS: usize = 32;
const ROUNDS: usize = 3;
/// Of the gateway's CPU time.
const ROUND: Duration = Duration::from_millis(750);

pub struct Rig {
    pub case: Case,
    pub process: Process,
    pub mock: Arc<Mock>,
    pub upstream: SocketAddr,
    pub scratch: TempDir,
    address: SocketAddr,
    tokens: Vec<String>,
}

impl Rig {
    pub async fn start(case: Case) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let (mock, upstream) = Mock::start(case);
        let tokens = manifests::write(&scratch.path().join("tool-manifests"), case, upstream);
        std::fs::write(scratch.path().join("tokens"), tokens.join("\n")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut process = Process::start(case, scratch.path(), address, upstream);
        while !case.gateway.is_in_process() && TcpStream::connect(address).is_err() {
            let log = std::fs::read_to_string(scratch.path().join("log")).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "the gateway did not start: {log}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Self { case, process, mock, upstream, scratch, address, tokens }
    }

    pub fn manifests(&self) -> PathBuf {
        self.scratch.path().join("tool-manifests")
    }

    pub async fn client(&self, tool: &str) -> Client {
        Client::new(self.address, self.case, tool, &self.tokens[0]).await
    }

    /// Checks one reply in full, and returns a wrk that holds all the others to it. It still needs the
    /// number of calls.
    pub async fn wrk(&self, size: Size, connections: usize) -> impl Fn(usize) -> Command + use<> {
        let (client, folder) = (self.client(&size.tool()).await, self.scratch.path().to_owned());
        let reply = client.checked_call(&self.case.expected(size)).await;
        std::fs::write(folder.join("request"), client.after_token()).unwrap();
        std::fs::write(folder.join("reply"), reply).unwrap();
        move |calls| {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/gateway/load.lua");
            let mut wrk = Command::new("wrk");
            wrk.args(["-t1", "-d5m", "-s", script, &format!("-c{connections}"), &client.url, "--"]);
            wrk.arg(&folder).arg(calls.to_string()).stdout(Stdio::null()).kill_on_drop(true);
            wrk
        }
    }

    /// Has each user make one small call.
    pub async fn log_everyone_in(&self) {
        finish(self.wrk(SMALL, CONNECTIONS).await(self.case.users)).await;
    }

    /// The gateway's CPU time for one call, in microseconds.
    pub async fn cost(&mut self, size: Size) -> f64 {
        if self.case.gateway.is_in_process() {
            let expected = self.scratch.path().join(format!("{}.json", size.tool()));
            std::fs::write(expected, self.case.expected(size).to_string()).unwrap();
            // The first call waits for the process to start, which is no part of a call's cost.
            library::ask(&mut self.process, size, 1).await;
            return median_cost(&mut self.process, async |process, calls| {
                library::ask(process, size, calls).await;
            })
            .await;
        }
        let wrk = self.wrk(size, CONNECTIONS).await;
        median_cost(&mut self.process, async |_, calls| finish(wrk(calls)).await).await
    }
}

pub async fn finish(mut wrk: Command) {
    assert!(wrk.status().await.unwrap().success(), "not every call succeeded");
}

/// Warms up, and then takes the median round.
async fn median_cost(process: &mut Process, make: impl AsyncFn(&mut Process, usize)) -> f64 {
    let calls = warm_up(process, &make).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(spent(process, &make, calls).await);
    }
    median(rounds).as_secs_f64() * 1e6 / calls as f64
}

/// Makes calls until it is known how many fill a round, and returns that number.
pub async fn warm_up(process: &mut Process, make: &impl AsyncFn(&mut Process, usize)) -> usize {
    let mut calls = CONNECTIONS;
    let rate = loop {
        let time = spent(process, make, calls).await;
        if time > ROUND / 6 {
            break calls as f64 / time.as_secs_f64();
        }
        calls *= 2;
    };
    ((rate * ROUND.as_secs_f64()) as usize).max(2 * CONNECTIONS)
}

/// The process's CPU time for so many calls.
pub async fn spent(
    process: &mut Process,
    make: &impl AsyncFn(&mut Process, usize),
    calls: usize,
) -> Duration {
    let before = process.cpu_time();
    make(process, calls).await;
    process.cpu_time() - before
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
