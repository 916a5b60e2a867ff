//! Running the real program.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::process::Command;

use super::PATIENCE;

/// The flags of a caller who may use the tools that `Manifests::tool` writes.
pub const CALLER: [&str; 8] =
    ["--tenant", "acme", "--user", "li", "--capability", "crm.read", "--data-scope", "crm:read"];

/// `toolgate` over these manifests, with nothing of this process's environment but `PATH`. It is
/// killed when dropped.
pub fn toolgate(manifests: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_toolgate"));
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("TOOLGATE_MANIFESTS", manifests.as_ref()).stdin(Stdio::null()).kill_on_drop(true);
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

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON on stdout: {self:?}"))
    }
}
