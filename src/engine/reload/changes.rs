//! What differs between two catalogs, for the log and for whoever asked for the reload.

use std::collections::BTreeMap;
use std::fmt;

use crate::catalog::Catalog;

/// How many names of each kind a log line lists.
const NAMES_LOGGED: usize = 20;

/// What a reload did. Each entry reads like `tool xiaoqu.agent_list` or `upstream xiaoqu`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// What is live now and was not.
    pub added: Vec<String>,
    /// What is live in another form.
    pub changed: Vec<String>,
    /// What was live and is not.
    pub removed: Vec<String>,
}

impl Changes {
    pub(super) fn between(old: &Catalog, new: &Catalog) -> Self {
        fn tools(catalog: &Catalog) -> BTreeMap<&str, u64> {
            catalog.tools.iter().map(|tool| (tool.name.as_str(), tool.digest)).collect()
        }
        fn named<'a, T>(items: impl IntoIterator<Item = (&'a String, T)>) -> BTreeMap<&'a str, T> {
            items.into_iter().map(|(name, item)| (name.as_str(), item)).collect()
        }
        let mut changes = Self::default();
        changes.compare("upstream", &named(&old.upstreams), &named(&new.upstreams));
        changes.compare("tool", &tools(old), &tools(new));
        changes.compare("agent", &named(&old.agents), &named(&new.agents));
        changes.compare("role", &named(&old.roles), &named(&new.roles));
        let [old, new] =
            [old, new].map(|c| c.identity.iter().map(|identity| ("issuers", identity)).collect());
        changes.compare("identity", &old, &new);
        changes
    }

    fn compare<T: PartialEq>(
        &mut self,
        kind: &str,
        old: &BTreeMap<&str, T>,
        new: &BTreeMap<&str, T>,
    ) {
        for (name, item) in new {
            match old.get(name) {
                None => self.added.push(format!("{kind} {name}")),
                Some(before) if before != item => self.changed.push(format!("{kind} {name}")),
                Some(_) => {}
            }
        }
        self.removed.extend(
            old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("{kind} {name}")),
        );
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists =
            [("added", &self.added), ("changed", &self.changed), ("removed", &self.removed)];
        let mut separator = "";
        for (verb, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            write!(f, "{separator}{verb} {}", listed(names))?;
            separator = "; ";
        }
        if separator.is_empty() { f.write_str("nothing that is live changed") } else { Ok(()) }
    }
}

/// The first few names, and how many more there are.
pub(super) fn listed(names: &[String]) -> String {
    match names.split_at(names.len().min(NAMES_LOGGED)) {
        (shown, []) => shown.join(", "),
        (shown, rest) => format!("{} and {} more", shown.join(", "), rest.len()),
    }
}
