//! `toolgate validate`, run on folders that each test writes.

mod access;
mod files;
mod output;
mod published;
mod rules;

use std::path::Path;

use serde_json::Value;

use crate::support::{Manifests, Ran, program, run_blocking};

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

impl Manifests {
    /// The exit code and stdout.
    fn validate(&self, args: &[&str], variables: &[(&str, &str)]) -> (i32, String) {
        run(self.as_ref(), &[&["validate", "-m", "."], args].concat(), variables)
    }

    fn diagnostics(&self) -> Vec<Value> {
        self.report().diagnostics()
    }

    fn codes(&self) -> Vec<String> {
        self.report().codes()
    }

    fn report(&self) -> Ran {
        run_blocking(program().current_dir(self).args(["validate", "-m", ".", "--format", "json"]))
    }
}

/// The exit code and stdout.
fn run(directory: &Path, args: &[&str], variables: &[(&str, &str)]) -> (i32, String) {
    let ran =
        run_blocking(program().current_dir(directory).args(args).envs(variables.iter().copied()));
    (ran.code, ran.stdout)
}
