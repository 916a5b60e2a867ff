//! A temporary folder of manifests, in which a test spells out only what it is about.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{IDENTITY, Mock, Wire};

pub const READ: &str = "crm.list";
pub const WRITE: &str = "crm.save";

/// An upstream's `auth` that gets each user's token from the mock.
pub const ENSURE: &str = "
auth:
  type: ensure
  url: /open/token/ensure
  scope: crm
  body:
    tenant: ${caller.tenant}
    user: ${caller.user}
    scope: ${auth.scope}
  tokenPath: $.data.token
  expiresInPath: $.data.expiresIn
";

pub struct Manifests(TempDir);

impl Manifests {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// These files, as they are given.
    pub fn of(files: &[(&str, &str)]) -> Self {
        files.iter().fold(Self::new(), |folder, (name, content)| folder.file(name, content))
    }

    /// The upstream `crm` and the tools [`READ`] and [`WRITE`], with this YAML laid over them.
    pub fn crm(mock: &Mock, upstream: &str, tools: &str) -> Self {
        let method = if mock.wire() == Wire::Rest { "target: {method: POST}" } else { "" };
        let write = format!("readOnly: false\n{method}\n---\n{tools}");
        Self::new()
            .upstream("crm", mock, upstream)
            .tool(READ, mock, tools)
            .tool(WRITE, mock, &write)
    }

    /// An Identity, and `crm` with a token for each user.
    pub fn served(mock: &Mock) -> Self {
        Self::crm(mock, ENSURE, "").identity()
    }

    pub fn identity(self) -> Self {
        self.file("identity.yaml", IDENTITY)
    }

    pub fn upstream(self, name: &str, mock: &Mock, yaml: &str) -> Self {
        self.save_upstream(name, mock, yaml);
        self
    }

    pub fn tool(self, name: &str, mock: &Mock, yaml: &str) -> Self {
        self.save_tool(name, mock, yaml);
        self
    }

    pub fn file(self, name: &str, content: &str) -> Self {
        self.write(name, content);
        self
    }

    /// Writes `NAME.yaml`: an Upstream that reaches the mock, with `yaml` laid over it.
    pub fn save_upstream(&self, name: &str, mock: &Mock, yaml: &str) {
        let mut document = mock.address();
        document["timeout"] = json!("30s");
        self.document("Upstream", name, document, yaml);
    }

    /// Writes `NAME.yaml`: a Tool with `yaml` laid over it. `crm.list` calls `list`, or `GET /list`,
    /// at the upstream `crm`. It takes an optional `q`, and passes `$.total` and `$.user`.
    pub fn save_tool(&self, name: &str, mock: &Mock, yaml: &str) {
        let (upstream, tool) = name.split_once('.').expect("a name like crm.list");
        let target = match mock.wire() {
            Wire::Rest => json!({"upstream": upstream, "path": format!("/{tool}")}),
            _ => json!({"upstream": upstream, "tool": tool}),
        };
        let document = json!({
            "description": "List the sample records that the caller may see.",
            "readOnly": true,
            "requires": {"capabilities": ["crm.read"], "dataScopes": ["crm:read"]},
            "parameters": {"type": "object", "properties": {"q": {"type": "string"}}},
            "target": target,
            "projection": ["$.total", "$.user"],
        });
        self.document("Tool", name, document, yaml);
    }

    pub fn write(&self, name: &str, content: &str) {
        self.write_bytes(name, content.as_bytes());
    }

    /// Writes or replaces a file, by a rename, so that no reader sees half of it.
    pub fn write_bytes(&self, name: &str, content: &[u8]) {
        let (draft, path) = (self.path(".draft"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    #[track_caller]
    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).expect(name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn document(&self, kind: &str, name: &str, mut document: Value, yaml: &str) {
        overlay(&mut document, json!({"apiVersion": "toolgate/v1", "kind": kind, "name": name}));
        for layer in yaml.split("\n---\n").filter(|layer| !layer.trim().is_empty()) {
            overlay(&mut document, serde_yaml::from_str(layer).expect(layer));
        }
        self.write(&format!("{name}.yaml"), &serde_yaml::to_string(&document).unwrap());
    }
}

impl AsRef<Path> for Manifests {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}

/// Maps merge, `null` removes a key, and anything else replaces. A line of `---` begins another layer.
fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                if value.is_null() {
                    base.remove(&key);
                } else {
                    overlay(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (base, top) => *base = top,
    }
}
