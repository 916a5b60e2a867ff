//! Which of a model's arguments may pass under their own names, beside the values that a manifest sets.
//!
//! Servers read names more loosely than JSON does. Go, Java and .NET ignore case, also outside ASCII,
//! and Rails, PHP and Express read `filter[tenant]` or `filter.tenant` as a member of `filter`. So a
//! name is compared in the loosest form that a server might give it.

use foldhash::HashSet;

use crate::json::Json;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Passthrough {
    /// The declared arguments that are forwarded under their own names.
    declared: HashSet<String>,
    /// Every name that the tool declares or sets, case-folded.
    known: HashSet<String>,
    /// The names whose values a model must not change, as chains of case-folded members.
    fixed: Vec<Vec<String>>,
}

impl Passthrough {
    /// `reserved` lists the names that `target` refers to or sets. `fixed` is a subset of them.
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

    /// Returns the top-level arguments to forward. An undeclared one is dropped if a server could
    /// mistake it for a name that the tool declares or sets, even one with no value in this call.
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

    /// Removes fixed names from inside an argument. For example, if the manifest sets
    /// `filter[tenant]`, this removes `tenant` from the object that is sent as `filter`.
    pub(crate) fn filter_member(&self, name: &str, value: &mut Json) {
        if value.is_container() && self.fixed.iter().any(|fixed| fixed.len() > 1) {
            let path = chain(name);
            if !self.is_fixed(&path) {
                self.remove_fixed(&path, value);
            }
        }
    }

    /// Removes fixed names from a body that is one argument, as servers may merge body and query.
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
                for (index, item) in items.iter_mut().enumerate() {
                    self.remove_fixed(parent, item);
                    // A form names an item by its index. Removing one would move the next there.
                    if !self.admit(parent, &index.to_string(), item) {
                        *item = Json::Null;
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether a member may be forwarded. An object is forwarded without the fixed names inside it.
    fn admit(&self, parent: &[String], name: &str, value: &mut Json) -> bool {
        let path = [parent, &chain(name)].concat();
        // PHP reads `tenant.id`, `tenant id` and `tenant[id` as `tenant_id`.
        let as_in_php = || chain(&name.trim_start().replace(['.', ' ', '['], "_"));
        if self.is_fixed(&path) || (parent.is_empty() && self.is_fixed(&as_in_php())) {
            return false;
        }
        if !self.fixed.iter().any(|fixed| fixed.starts_with(&path)) {
            return true;
        }
        self.remove_fixed(&path, value);
        // Any other value would replace the object that the fixed name is in.
        path.is_empty() || matches!(value, Json::Object(_))
    }
}

/// Splits a name into case-folded members: `Filter[tenant][]` and `filter.tenant` are the same.
/// Protocol Buffers' JSON takes `tenantId` for `tenant_id`, so `_` and `-` do not count inside a member.
/// At its ends they do, since `_source` is not `source`.
fn chain(name: &str) -> Vec<String> {
    let members = name.split(['[', ']', '.', '\0']).map(str::trim);
    let fold = |member: &str| {
        let inner = member.trim_matches(['_', '-']);
        fold_case(&member.replacen(inner, &inner.replace(['_', '-'], ""), 1))
    };
    members.filter(|member| !member.is_empty()).map(fold).collect()
}

/// Folds case as Unicode does, so that `uſerId` equals `USERID`. It also treats the Turkish `ı` and
/// `İ` as `i`, as Java's `equalsIgnoreCase` does.
pub(crate) fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // Lowering first turns `ẞ` into `ß`, which only then becomes `SS`. `İ` leaves a combining dot.
    let upper = name.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase).filter(|&c| c != '\u{307}').collect()
}
