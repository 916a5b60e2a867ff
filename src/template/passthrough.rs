//! Which of a model's arguments may pass under their own names, beside the values that a manifest sets.
//!
//! Servers read names more loosely than JSON does. Go, Java and .NET ignore case, also outside ASCII,
//! and Rails, PHP and Express read `filter[tenant]` or `filter.tenant` as a member of `filter`. So a
//! name is compared in the loosest form that a server might give it.

use std::collections::HashSet;

use crate::json::Json;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Passthrough {
    /// The declared arguments that pass under their own names.
    declared: HashSet<String>,
    /// Every name that the tool declares or sets, case-folded.
    known: HashSet<String>,
    /// The names whose values a model must not change, as chains of case-folded members.
    fixed: Vec<Vec<String>>,
}

impl Passthrough {
    /// `reserved` has the names that `target` mentions or sets, and `fixed` is among those.
    pub(crate) fn new<'a>(
        declared: &[String],
        reserved: &[String],
        fixed: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let set: HashSet<_> = reserved.iter().collect();
        Self {
            declared: declared.iter().filter(|name| !set.contains(name)).cloned().collect(),
            known: declared.iter().chain(reserved).map(|name| fold_case(name)).collect(),
            fixed: fixed.into_iter().map(chain).filter(|chain| !chain.is_empty()).collect(),
        }
    }

    /// The top-level arguments that pass. An undeclared one is dropped if a server could take it for
    /// a name that the tool declares or sets, even where that name has no value in this call.
    pub(crate) fn filter(&self, arguments: Json) -> Vec<(String, Json)> {
        let Json::Object(mut members) = arguments else { return Vec::new() };
        members.retain_mut(|(name, value)| {
            if !self.declared.contains(name) {
                return !self.known.contains(&fold_case(name)) && self.admit(&[], name, value);
            }
            self.filter_member(name, value);
            true
        });
        members
    }

    /// Takes `tenant` out of an object that is sent as `filter`, where `filter[tenant]` is fixed.
    pub(crate) fn filter_member(&self, name: &str, value: &mut Json) {
        if value.is_container() && self.fixed.iter().any(|fixed| fixed.len() > 1) {
            let path = chain(name);
            if !self.is_fixed(&path) {
                self.remove_fixed(&path, value);
            }
        }
    }

    /// For a body that is one argument, which many servers merge with the query.
    pub(crate) fn filter_body(&self, body: &mut Json) {
        if !self.fixed.is_empty() {
            self.remove_fixed(&[], body);
        }
    }

    fn is_fixed(&self, path: &[String]) -> bool {
        self.fixed.iter().any(|fixed| path.starts_with(fixed))
    }

    fn remove_fixed(&self, parent: &[String], value: &mut Json) {
        match value {
            Json::Object(members) => {
                members.retain_mut(|(name, value)| self.admit(parent, name, value));
            }
            Json::List(items) if !parent.is_empty() => {
                items.iter_mut().for_each(|item| self.remove_fixed(parent, item));
            }
            _ => {}
        }
    }

    /// Whether a member may stay. An object that holds a fixed name stays without that name.
    fn admit(&self, parent: &[String], name: &str, value: &mut Json) -> bool {
        let path = [parent, &chain(name)].concat();
        if self.is_fixed(&path) {
            return false;
        }
        if path.is_empty() || !self.fixed.iter().any(|fixed| fixed.starts_with(&path)) {
            return true;
        }
        self.remove_fixed(&path, value);
        // Any other value would replace the object that the fixed name is in.
        matches!(value, Json::Object(_))
    }
}

/// `Filter[tenant][]` and `filter.tenant` are both `filter`, `tenant`.
fn chain(name: &str) -> Vec<String> {
    name.split(['[', ']', '.']).filter(|member| !member.is_empty()).map(fold_case).collect()
}

/// Equal for names that Unicode case folding makes equal, such as `uſerId` and `USERID`. It also
/// takes the Turkish `ı` and `İ` for `i`, as Java's `equalsIgnoreCase` does.
pub(crate) fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // Lowering first turns `ẞ` into `ß`, which only then becomes `SS`. `İ` leaves a combining dot.
    let upper = name.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase).filter(|&c| c != '\u{307}').collect()
}
