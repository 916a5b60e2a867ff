//! A temporary folder of manifests, in which a test spells out only what it is about.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Mock, Wire};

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

    /// Writes `NAME.yaml`: an Upstream that reaches the mock, with `yaml` laid over it.
    pub fn upstream(self, name: &str, mock: &Mock, yaml: &str) -> Self {
        let mut document = mock.address();
        document["timeout"] = json!("30s");
        self.document("Upstream", name, document, yaml)
    }

    /// Writes `NAME.yaml`: a Tool with `yaml` laid over it. `crm.list` calls `list`, or `GET /list`,
    /// at the upstream `crm`. It takes an optional `q`, and passes `$.total` and `$.user`.
    pub fn tool(self, name: &str, mock: &Mock, yaml: &str) -> Self {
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
        self.document("Tool", name, document, yaml)
    }

    /// Writes any file, as it is given.
    pub fn file(self, name: &str, content: &str) -> Self {
        self.write(name, content);
        self
    }

    /// Writes or replaces a file, by a rename, so that no reader sees half of it.
    pub fn write(&self, name: &str, content: &str) {
        let (draft, path) = (self.as_ref().join(".draft"), self.as_ref().join(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, path).unwrap();
    }

    fn document(self, kind: &str, name: &str, mut document: Value, yaml: &str) -> Self {
        overlay(&mut document, json!({"apiVersion": "toolgate/v1", "kind": kind, "name": name}));
        for layer in yaml.split("\n---\n").filter(|layer| !layer.trim().is_empty()) {
            overlay(&mut document, serde_yaml::from_str(layer).expect(layer));
        }
        self.file(&format!("{name}.yaml"), &serde_yaml::to_string(&document).unwrap())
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
