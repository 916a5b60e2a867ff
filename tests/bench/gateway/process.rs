//! Starting what is measured on a core of its own, and reading its costs from /proc.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tokio::process::{Child, Command};

use crate::case::{Case, Gateway, Wire};

pub const LOAD_CORE: &str = "1";
/// The unit of times in /proc, on every architecture that Rust runs Linux on.
const TICK: Duration = Duration::from_millis(10);

/// Killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    /// `scratch` holds the manifests, and takes whatever else the gateway reads or writes.
    pub fn start(case: Case, scratch: &Path, listen: SocketAddr, upstream: SocketAddr) -> Self {
        let configure = |text: String| std::fs::write(scratch.join("config"), text).unwrap();
        let (listen_text, url) = (listen.to_string(), format!("http://{upstream}/mcp"));
        let (mut command, arguments) = match case.gateway {
            Gateway::Toolgate => {
                (toolgate(case), vec!["serve", "--audit", "audit", "--listen", &listen_text])
            }
            Gateway::Library => {
                (pinned(case, std::env::current_exe().unwrap()), vec!["--library", "."])
            }
            Gateway::Python(client, tasks) => {
                let mut python =
                    pinned(case, std::env::var_os("TOOLGATE_PYTHON").expect("it is set"));
                python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/gateway/python.py"));
                python.args([client, &tasks.to_string()]);
                (python, vec![&*url])
            }
            Gateway::McpProxy => {
                configure(mcp_proxy(case, listen, upstream));
                (pinned(case, "mcp-proxy"), vec!["--config", "config"])
            }
            Gateway::Nginx => {
                configure(nginx(listen, upstream));
                (pinned(case, "nginx"), vec!["-p", ".", "-e", "stderr", "-c", "config"])
            }
        };
        command.args(arguments).current_dir(scratch).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(std::fs::File::create(scratch.join("log")).unwrap());
        Self(command.spawn().unwrap())
    }

    /// User and system time of all its threads, without its children.
    pub fn cpu_time(&self) -> Duration {
        let stat = std::fs::read_to_string(self.entry("stat")).unwrap();
        let times = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
        TICK * times.map(|ticks| ticks.parse::<u32>().unwrap()).sum()
    }

    /// `VmRSS` or `VmHWM`, in bytes.
    pub fn memory(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(self.entry("status")).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0
    }

    /// `task` for threads, `fd` for files and sockets.
    pub fn count(&self, what: &str) -> usize {
        std::fs::read_dir(self.entry(what)).unwrap().count()
    }

    fn entry(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.0.id().unwrap())
    }
}

pub fn toolgate(case: Case) -> Command {
    let mut command = pinned(case, std::env::var_os(case.binary).expect(case.binary));
    if case.wire == Wire::Stdio {
        command.env("TOOLGATE_ALLOW_SENSITIVE", "crm");
    }
    command
}

fn pinned(case: Case, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", case.cores]).arg(program).kill_on_drop(true);
    command.env_remove("RUST_LOG").env_remove("TOOLGATE_MANIFESTS");
    command
}

/// Moves this process, and so the mock and each wrk that it starts from now on.
pub async fn move_load(cores: &str) {
    let mut taskset = Command::new("taskset");
    taskset.args(["--all-tasks", "--cpu-list", "--pid", cores, &std::process::id().to_string()]);
    // It fails if one of the mock's threads ends meanwhile, as they do after a gateway has stopped.
    for _ in 0..100 {
        if taskset.output().await.unwrap().status.success() {
            return;
        }
    }
    panic!("taskset cannot move the load to cores {cores}");
}

/// A child would otherwise inherit the gateway's core.
pub fn stdio_mock() -> [String; 5] {
    let driver = std::env::current_exe().unwrap();
    ["taskset", "--cpu-list", LOAD_CORE, driver.to_str().unwrap(), "--stdio-mock"].map(Into::into)
}

/// No middleware, and nothing logged for a call.
fn mcp_proxy(case: Case, listen: SocketAddr, upstream: SocketAddr) -> String {
    let [program, arguments @ ..] = stdio_mock();
    let backend = match case.wire {
        Wire::Stdio => {
            format!("transport = 'stdio'\ncommand = '{program}'\nargs = {}", json!(arguments))
        }
        _ => format!("transport = 'http'\nurl = 'http://{upstream}/mcp'"),
    };
    format!(
        "proxy = {{ name = 'peer', separator = '.', listen = {{ host = '{}', port = {} }} }}
        observability = {{ log_level = 'error' }}
        [[backends]]
        name = 'crm'
        {backend}",
        listen.ip(),
        listen.port()
    )
}

/// One process that keeps its connections, logs nothing and buffers nothing on disk.
fn nginx(listen: SocketAddr, upstream: SocketAddr) -> String {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    format!(
        "daemon off; master_process off; pid pid; events {{}}
        http {{
            access_log off; keepalive_requests 100000000; {temporary}
            upstream crm {{ server {upstream}; keepalive 64; keepalive_requests 100000000; }}
            server {{
                listen {listen};
                location / {{
                    proxy_pass http://crm; proxy_http_version 1.1; proxy_set_header Connection '';
                    proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k;
                }}
            }}
        }}"
    )
}
