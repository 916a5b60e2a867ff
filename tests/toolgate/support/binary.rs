//! Running the real program.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::process::Command;

use super::PATIENCE;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_toolgate");
/// The flags of a caller who may use the tools that `Manifests::tool` writes.
pub const CALLER: [&str; 8] =
    ["--tenant", "acme", "--user", "li", "--capability", "crm.read", "--data-scope", "crm:read"];

/// `toolgate`, with nothing of this process's environment but `PATH`. It is killed when dropped.
pub fn program() -> Command {
    let mut command = Command::new(PROGRAM);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// The [`program`] over these manifests.
pub fn toolgate(manifests: impl AsRef<Path>) -> Command {
    let mut command = program();
    command.env("TOOLGATE_MANIFESTS", manifests.as_ref());
    command
}

/// Runs a command to its end.
pub async fn run(command: &mut Command) -> Ran {
    let output = tokio::time::timeout(PATIENCE, command.output()).await;
    let output = output.expect("the program ends").expect("the program starts");
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|out| String::from_utf8(out).unwrap());
    Ran { code: output.status.code().expect("no signal ended it"), stdout, stderr }
}

/// [`run`], for a test that serves nothing meanwhile and so has no runtime.
pub fn run_blocking(command: &mut Command) -> Ran {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.unwrap().block_on(run(command))
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The exit code, and stdout followed by stderr.
    pub fn outcome(self) -> (i32, String) {
        (self.code, self.stdout + &self.stderr)
    }

    /// The findings of `validate --format json`.
    #[track_caller]
    pub fn diagnostics(&self) -> Vec<Value> {
        self.json()["diagnostics"].as_array().unwrap().clone()
    }

    /// The code of each of those.
    #[track_caller]
    pub fn codes(&self) -> Vec<String> {
        self.diagnostics().iter().map(|found| found["code"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON on stdout: {self:?}"))
    }
}
