//! `toolgate serve` in front of the failing upstream, with all that it prints checked as it comes.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::thread::JoinHandle;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use tokio::process::Child;
use tokio::time::timeout;

use super::{CANARY, leaks};
use crate::support::{
    Manifests, PATIENCE, addresses, client, keep_trying, send, serve, signal, until,
};

/// Each one's name, its path at the failing upstream, and its own settings.
pub const UPSTREAMS: [(&str, &str, &str); 4] = [
    ("user", "sessions", "idleTimeout: 20s"),
    ("chat", "sessions", "session: conversation\nmaxSessions: 100"),
    ("stateless", "stateless", ""),
    ("rest", "rest", "transport: rest"),
];

/// The manifest of one of [`UPSTREAMS`], with more settings.
pub fn upstream(index: usize, address: SocketAddr, more: &str) -> String {
    let (name, path, own) = UPSTREAMS[index];
    format!(
        "apiVersion: toolgate/v1
kind: Upstream
name: {name}
url: http://{address}/{path}
timeout: 60s
auth:
  type: ensure
  url: /token
  headers:
    X-Open-Key: ${{secret:OPEN_KEY}}
  body:
    owner: ${{caller.tenant}}/${{caller.user}}
    mobile: ${{profile.mobile}}
  tokenPath: $.token
  expiresInPath: $.seconds
{own}
{more}
"
    )
}

/// The manifest of `UPSTREAM.NAME` for each of [`UPSTREAMS`]. `more` goes on from the projection.
pub fn tools(name: &str, more: &str) -> String {
    let tool = |(upstream, path, _)| {
        let target = if path == "rest" { "method: POST, path: ''" } else { "tool: get" };
        format!(
            "---
apiVersion: toolgate/v1
kind: Tool
name: {upstream}.{name}
description: Get the caller's sample record.
readOnly: true
requires: {{capabilities: [crm.read], dataScopes: [crm:read]}}
parameters: {{type: object, additionalProperties: true}}
target: {{upstream: {upstream}, {target}}}
projection:
  - $['owner','n']
  - {{path: $.mobile, mask: last4}}
{more}
"
        )
    };
    UPSTREAMS.map(tool).concat()
}

pub fn folder(address: SocketAddr, more: &str) -> Manifests {
    let folder = Manifests::new().identity();
    (0..UPSTREAMS.len()).fold(folder, |folder, index| {
        folder.file(&format!("{index}.yaml"), &upstream(index, address, more))
    })
}

pub struct Gateway {
    pub address: SocketAddr,
    admin: SocketAddr,
    pid: u32,
    /// Taken by `stop`.
    running: Mutex<Option<(Child, [JoinHandle<Scanned>; 2])>>,
}

#[derive(Default)]
struct Scanned {
    lines: usize,
    /// The first that holds a canary or tells of a panic.
    bad: Option<String>,
}

fn scan(mut each: impl FnMut(&str) + Send + 'static) -> (Stdio, JoinHandle<Scanned>) {
    let (reader, writer) = std::io::pipe().unwrap();
    let scanning = std::thread::spawn(move || {
        let mut scanned = Scanned::default();
        for line in BufReader::new(reader).lines().map(Result::unwrap) {
            scanned.lines += 1;
            each(&line);
            if leaks(&line) || line.contains("panicked") {
                scanned.bad.get_or_insert(line);
            }
        }
        scanned
    });
    (writer.into(), scanning)
}

impl Gateway {
    /// `audit` is given each line of the audit log.
    pub async fn start(
        folder: &Manifests,
        log_level: &str,
        audit: impl FnMut(&str) + Send + 'static,
    ) -> Self {
        let opening = Arc::<Mutex<String>>::default();
        let (kept, mut is_listening) = (opening.clone(), false);
        let (stdout, audit) = scan(audit);
        let (stderr, log) = scan(move |line| {
            if !is_listening {
                let mut kept = kept.lock();
                kept.extend([line, "\n"]);
                is_listening = addresses(&kept).is_some();
            }
        });
        let mut command = serve(folder);
        command.envs([("OPEN_KEY", CANARY), ("RUST_LOG", log_level)]);
        let child = command.stdout(stdout).stderr(stderr).spawn().unwrap();
        // It holds the pipes' writing ends, and a scan ends only when they are all closed.
        drop(command);
        until("it listens", || addresses(&opening.lock()).is_some() || log.is_finished()).await;
        let said = opening.lock().clone();
        let [address, admin] = addresses(&said).expect(&said);
        Self {
            address,
            admin,
            pid: child.id().unwrap(),
            running: Some((child, [audit, log])).into(),
        }
    }

    /// The sum of a metric's series.
    pub async fn metric(&self, name: &str) -> u64 {
        let text = send(client().get(format!("http://{}/metrics", self.admin))).await.text;
        assert!(!leaks(&text) && text.contains(name), "{text}");
        let series = text.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        series.map(|(_, value)| value.parse::<u64>().unwrap()).sum()
    }

    pub async fn until_metric(&self, name: &str, holds: impl Fn(u64) -> bool) {
        let ask = || async { holds(self.metric(name).await).then_some(()) };
        keep_trying(&format!("{name} changes"), PATIENCE * 2, ask).await;
    }

    /// `VmRSS` for now, or `VmHWM` for the peak.
    pub fn memory_mib(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).expect("it is running");
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() >> 10
    }

    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.pid)).unwrap().count()
    }

    /// Sends SIGTERM, and holds that the exit is clean and that no line was bad. Gives the number of
    /// lines in the audit log and in the log.
    pub async fn stop(&self) -> [usize; 2] {
        let (mut child, scans) = self.running.lock().take().unwrap();
        signal(&child, Signal::SIGTERM);
        let status = timeout(PATIENCE * 3, child.wait()).await.expect("it exits").unwrap();
        let scans = scans.map(|scan| scan.join().unwrap());
        scans.iter().for_each(|scan| assert_eq!(scan.bad, None, "a canary or a panic"));
        assert_eq!(status.code(), Some(0));
        scans.map(|scan| scan.lines)
    }
}
