//! `toolgate validate`, run on folders that each test writes.

mod files;
mod output;
mod published;
mod rules;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const UPSTREAM: &str =
    "apiVersion: toolgate/v1\nkind: Upstream\nname: crm\nurl: http://127.0.0.1:1/mcp\n";
const TOOL: &str = "\
apiVersion: toolgate/v1
kind: Tool
name: crm.find
description: Find a customer.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
parameters: {type: object, properties: {keyword: {type: string}}}
projection:
  - $.id
target:
  upstream: crm
  tool: find
";

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn validate(&self, args: &[&str], variables: &[(&str, &str)]) -> (i32, String) {
        run(self.path(), &[&["validate", "-m", "."], args].concat(), variables)
    }

    fn diagnostics(&self) -> Vec<Value> {
        let report: Value =
            serde_json::from_str(&self.validate(&["--format", "json"], &[]).1).unwrap();
        report["diagnostics"].as_array().unwrap().clone()
    }

    fn codes(&self) -> Vec<String> {
        self.diagnostics().iter().map(|found| found["code"].as_str().unwrap().to_owned()).collect()
    }
}

/// The exit code and stdout, with no variable set but these.
fn run(directory: &Path, args: &[&str], variables: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_toolgate"));
    command.current_dir(directory).args(args).env_clear().envs(variables.iter().copied());
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}
