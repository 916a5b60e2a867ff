//! A user's personal values, which `${profile.NAME}` refers to.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// A user's personal values, such as `mobile` and `email`. `Debug` shows only their names.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Profile(Arc<[(String, String)]>);

impl Profile {
    /// The value of `${profile.NAME}`. An empty value counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key == name)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// A copy in which `name` has this value.
    pub(crate) fn with(&self, name: String, value: String) -> Self {
        self.0.iter().cloned().chain([(name, value)]).collect()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, value)| value.as_str())
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Profile {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        // Sorted, so that equal profiles compare equal, but kept flat: there is one for every user.
        let sorted: BTreeMap<String, String> =
            pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        Self(sorted.into_iter().collect())
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}
