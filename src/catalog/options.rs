//! What a load depends on besides the folder.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use crate::projection::CursorKey;
use crate::secret::Secret;

#[derive(Clone, Default)]
pub(crate) struct LoadOptions {
    pub(crate) environment: Environment,
    /// The stdio upstreams and the tools with `readOnly: false` that the operator has named.
    pub(crate) allow_sensitive: BTreeSet<String>,
    /// If this is false, the Identity and the Agents are checked without reading their variables.
    pub(crate) verify_callers: bool,
    /// Whether the Identity's profile lookup is loaded even if callers are not verified.
    pub(crate) look_up_profiles: bool,
    /// The key of the process that supervises this one, which is a gateway that no manifest declares.
    pub(crate) supervisor_key: Option<Secret>,
    /// The files that `--policy` names. Each must exist, and hold only Policy documents.
    pub(crate) policy_files: Vec<PathBuf>,
    /// If this is set, no other tool will be called. The upstreams that these tools do not call are
    /// then loaded without their secrets.
    pub(crate) called_tools: Option<Vec<String>>,
}

/// Where references get their values. It has no `Debug`, since overrides hold secrets.
#[derive(Clone)]
pub(crate) enum Environment {
    /// The process's variables, unless `overrides` has the name.
    Process { overrides: HashMap<String, String> },
    /// No variable, secret or secret file is read. A variable resolves to its default, or else to a
    /// placeholder. Disabled and sensitive tools and upstreams are registered too.
    Offline,
    /// Like `Offline`, except that the process's plain variables are read where they are set.
    WithoutSecrets,
}

impl Default for Environment {
    fn default() -> Self {
        Self::Process { overrides: HashMap::new() }
    }
}

impl Environment {
    /// Whether a reference may resolve to a placeholder.
    pub(crate) fn is_offline(&self) -> bool {
        matches!(self, Self::Offline | Self::WithoutSecrets)
    }

    /// The secret from which the key of cursors is made, if the operator has set one.
    pub(crate) fn cursor_secret(&self) -> Option<String> {
        self.variable(CursorKey::VARIABLE).filter(|_| !self.is_offline())
    }

    /// Returns `None` if the variable is unset or empty.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let overridden = match self {
            Self::Process { overrides } => overrides.get(name).cloned(),
            Self::WithoutSecrets => None,
            Self::Offline => return None,
        };
        let mut value = overridden.or_else(|| std::env::var(name).ok())?;
        // `echo` and env files saved on Windows leave a line ending behind.
        value.truncate(value.trim_end_matches(['\r', '\n']).len());
        (!value.is_empty()).then_some(value)
    }
}
