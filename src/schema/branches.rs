//! Which alternatives of a schema an object or list could be meant for, judged from its surface.

use super::graph::{Graph, Id};
use crate::json::Json;

impl Graph {
    /// The branches that are not plainly meant for another value. Often one is left, and then it
    /// need not be validated to be chosen, and its faults are the ones to report.
    pub(crate) fn candidates(&self, id: Id, keyword: &str, value: &Json) -> Vec<Id> {
        let mut branches: Vec<_> =
            self[id].under(keyword).filter(|&b| self[b].types.allows(value)).collect();
        for test in [Self::tags_agree, Self::has_required] {
            if branches.len() > 1 {
                branches.retain(|&branch| {
                    self.certain(&[branch]).iter().all(|&part| test(self, part, value))
                });
            }
        }
        branches
    }

    /// Whether each member that must be one of a few strings is.
    fn tags_agree(&self, part: Id, value: &Json) -> bool {
        self[part].named("properties").iter().all(|(name, schema)| {
            let tags =
                self[*schema].options().filter(|all| all.iter().all(|tag| tag.as_str().is_some()));
            tags.is_none_or(|tags| {
                value.get(name).is_none_or(|given| *given == Json::Null || tags.contains(given))
            })
        })
    }

    fn has_required(&self, part: Id, value: &Json) -> bool {
        let has_default =
            |name| self[part].property(name).and_then(|schema| self.default(schema)).is_some();
        !matches!(value, Json::Object(_))
            || self[part].requires().all(|name| value.get(name).is_some() || has_default(name))
    }
}
