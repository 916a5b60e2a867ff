//! A program that goes on running while a test talks to it.

use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{PATIENCE, until};

pub struct Running {
    pub child: Child,
    pub stdout: Output,
    pub stderr: Output,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stdout = Output::of(child.stdout.take().unwrap());
        let stderr = Output::of(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    /// Closes its input, and waits for it to end.
    pub async fn exit_code(&mut self) -> Option<i32> {
        timeout(PATIENCE, self.child.wait()).await.expect("it exits").unwrap().code()
    }
}

#[cfg(unix)]
pub fn signal(child: &Child, signal: nix::sys::signal::Signal) {
    let pid = nix::unistd::Pid::from_raw(child.id().unwrap().try_into().unwrap());
    nix::sys::signal::kill(pid, signal).unwrap();
}

/// All that a process has printed on one stream.
pub struct Output(Arc<Mutex<String>>, JoinHandle<()>);

impl Output {
    fn of(stream: impl AsyncRead + Unpin + Send + 'static) -> Self {
        let text = Arc::<Mutex<String>>::default();
        let (sink, mut lines) = (text.clone(), BufReader::new(stream).lines());
        let reading = tokio::spawn(async move {
            while let Some(line) = lines.next_line().await.unwrap() {
                sink.lock().push_str(&(line + "\n"));
            }
        });
        Self(text, reading)
    }

    pub fn text(&self) -> String {
        self.0.lock().clone()
    }

    /// Waits for this many lines, and gives all that there are as JSON.
    pub async fn json(&self, count: usize) -> Vec<Value> {
        until(&format!("{count} lines are out"), || self.0.lock().lines().count() >= count).await;
        self.text().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    /// Waits until the text is there or the stream has ended, and gives all that was printed.
    pub async fn until_said(&self, text: &str) -> String {
        let is_over = || self.0.lock().contains(text) || self.1.is_finished();
        until(&format!("it says `{text}`"), is_over).await;
        self.text()
    }

    pub async fn ended(&self) -> String {
        until("the output ends", || self.1.is_finished()).await;
        self.text()
    }
}
