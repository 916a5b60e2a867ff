//! The manual's rules for views and policies, written in the plainest way over a parsed tree. It shares
//! no code with the projector, and knows only the paths and values that `random` makes.

use std::collections::HashMap;

use serde_json::Value;

use super::random::ADDRESS;
use crate::json::Json;

pub(super) enum Expected {
    Result {
        json: Json,
        hidden_rows: usize,
    },
    /// The call fails with one of these codes. There are two if the response has two faults.
    AnyOf(Vec<&'static str>),
}

/// An entry of a `projection`, with the steps that it has yet to take.
type Path<'a> = (&'a Value, Vec<&'a str>);

/// What a value inherits from the paths that ended above it.
#[derive(Clone, Copy, Default)]
struct Inherited<'a> {
    is_masked: bool,
    is_subtree: bool,
    member: &'a str,
}

struct Model<'a> {
    manifest: &'a Value,
    caller: &'a Value,
    /// For each condition that is not optional, by its address: whether any record had its member.
    found: HashMap<*const Value, bool>,
    is_misshapen: bool,
    hidden_rows: usize,
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn conditions(rule: &Value) -> impl Iterator<Item = (&String, &Value)> {
    rule["where"].as_object().into_iter().flatten()
}

fn steps(path: &str) -> Vec<&str> {
    path.split(['$', '.', '[', ']']).filter(|step| !step.is_empty()).collect()
}

fn paths(owner: &Value) -> Vec<Path<'_>> {
    items(&owner["projection"]).map(|it| (it, steps(it["path"].as_str().unwrap()))).collect()
}

pub(super) fn project(manifest: &Value, caller: &Value, response: &Json) -> Expected {
    let mut model =
        Model { manifest, caller, found: HashMap::new(), is_misshapen: false, hidden_rows: 0 };
    if model.lacks_a_value(manifest, &mut Vec::new()) {
        return Expected::AnyOf(vec!["forbidden"]);
    }
    let json = model.value(response, paths(manifest), Inherited::default());
    let is_not_found = paths(manifest).iter().any(|(entry, steps)| {
        let is_lookup = entry.get("view").is_some() && entry["optional"] != true;
        let record = steps.iter().fold(json.as_ref(), |node, step| node?.get(step));
        is_lookup && record.is_none_or(|record| *record == Json::Null)
    });
    match (model.is_misshapen, model.found.values().any(|found| !found), is_not_found) {
        (true, _, true) => Expected::AnyOf(vec!["unexpected_result", "not_found"]),
        (true, ..) | (_, true, _) => Expected::AnyOf(vec!["unexpected_result"]),
        (.., true) => Expected::AnyOf(vec!["not_found"]),
        _ => Expected::Result { json: json.unwrap(), hidden_rows: model.hidden_rows },
    }
}

impl<'a> Model<'a> {
    fn holds(&self, grants: &Value) -> bool {
        let mut asked = items(&grants["capabilities"]).chain(items(&grants["dataScopes"]));
        asked.all(|right| items(&self.caller["holds"]).any(|held| held == right))
    }

    fn is_lifted(&self, rule: &Value) -> bool {
        rule.get("unmaskFor").is_some_and(|grants| self.holds(grants))
    }

    fn view(&self, entry: &'a Value) -> Option<&'a Value> {
        let view = entry.get("view")?;
        Some(view.as_str().map_or(view, |name| &self.manifest["views"][name]))
    }

    /// The values that a condition accepts, or `None` if the caller lacks one.
    fn accepted(&self, values: &Value) -> Option<Vec<Json>> {
        let mut accepted = Vec::new();
        for value in Json::from(values).one_or_many() {
            let value = match value.as_str() {
                Some("${caller.tenant}") => Json::from(&self.caller["tenant"]),
                Some("${caller.user}") => "li".into(),
                Some("${profile.stores}") => self.caller["profile"].get("stores")?.into(),
                _ => value.clone(),
            };
            accepted.extend_from_slice(value.one_or_many());
        }
        Some(accepted)
    }

    /// Whether the `where` of some view that can be reached needs a value that the caller lacks.
    fn lacks_a_value(&self, owner: &'a Value, visited: &mut Vec<*const Value>) -> bool {
        if visited.contains(&std::ptr::from_ref(owner)) {
            return false;
        }
        visited.push(owner);
        let mut views = items(&owner["projection"]).filter_map(|entry| self.view(entry));
        conditions(&owner["rows"]).any(|(_, values)| self.accepted(values).is_none())
            || views.any(|view| self.lacks_a_value(view, visited))
    }

    fn admits(&mut self, rows: &Value, record: &Json) -> bool {
        let all_hold = self.all_hold(rows, record);
        let alternatives: Vec<_> = items(&rows["anyOf"])
            .map(|it| self.holds(&it["requires"]) && self.all_hold(it, record))
            .collect();
        all_hold && (alternatives.is_empty() || alternatives.contains(&true))
    }

    fn all_hold(&mut self, rule: &Value, record: &Json) -> bool {
        if conditions(rule).any(|(_, values)| self.accepted(values).is_none()) {
            return false;
        }
        let mut all_hold = true;
        for (key, values) in conditions(rule) {
            let (present, is_found) = values_at(record, &steps(key));
            let accepted = self.accepted(values).unwrap();
            let is_flag = |it: &Json| matches!(it, Json::Bool(_) | Json::Null);
            let is_spelled = |it: &Json| !is_flag(it) && matches!(&*it.to_text(), "0" | "false");
            let wants_flag =
                accepted.iter().all(is_flag) && accepted.iter().any(|it| *it != Json::Null);
            if rule["optional"] != true && *record != Json::Null {
                let is_comparable = !wants_flag || !present.iter().all(is_spelled);
                *self.found.entry(values).or_default() |= is_found && is_comparable;
            }
            all_hold &= present.iter().any(|own| accepted.iter().any(|it| equal(own, it)));
        }
        all_hold
    }

    fn scrubbed(&self, text: &str, member: &str) -> String {
        let mut policies = items(&self.manifest["policies"]).filter(|it| it.get("scrub").is_some());
        let applies =
            |it: &Value| !self.is_lifted(it) && items(&it["except"]).all(|it| it != member);
        if policies.any(applies) { text.replace(ADDRESS, "[email]") } else { text.to_owned() }
    }

    fn never_returns(&self, name: &str) -> bool {
        items(&self.manifest["policies"]).any(|policy| policy.get("neverReturn").is_some())
            && name.to_lowercase().starts_with("pass")
    }

    /// Returns `None` if the value is left out.
    fn value(&mut self, node: &Json, paths: Vec<Path<'a>>, mut above: Inherited) -> Option<Json> {
        let is_allowed = |(entry, _): &Path| self.holds(&entry["requires"]);
        let ending: Vec<_> = paths.iter().filter(|(_, steps)| steps.is_empty()).collect();
        if !ending.iter().copied().all(is_allowed)
            || !(above.is_subtree || paths.iter().any(is_allowed))
        {
            return None;
        }
        for (entry, _) in ending {
            above.is_masked |= entry.get("mask").is_some() && !self.is_lifted(entry);
            // A list of plain values passes whole.
            above.is_subtree |= entry["subtree"] == true || matches!(node, Json::List(_));
            if let Some(view) = self.view(entry) {
                let is_admitted = self.admits(&view["rows"], node);
                self.hidden_rows += usize::from(!is_admitted);
                return is_admitted.then(|| self.value(node, self::paths(view), above))?;
            }
        }
        let step_to = |name: &str| -> Vec<Path<'a>> {
            let matching = paths
                .iter()
                .filter(|(_, it)| it.first().is_some_and(|it| [name, "*"].contains(it)));
            matching.map(|(entry, steps)| (*entry, steps[1..].to_vec())).collect()
        };
        Some(match node {
            Json::List(list) => Json::List(
                list.iter().filter_map(|it| self.value(it, step_to("*"), above)).collect(),
            ),
            Json::Object(members) => {
                let mut kept = Vec::new();
                for (name, member) in members {
                    let inherited = Inherited { member: name, ..above };
                    if !self.never_returns(name)
                        && let Some(value) = self.value(member, step_to(name), inherited)
                    {
                        kept.push((self.scrubbed(name, ""), value));
                    }
                }
                Json::Object(kept)
            }
            Json::Null => Json::Null,
            _ if node.as_str() == Some("") => node.clone(),
            _ if paths.iter().any(|(_, steps)| !steps.is_empty()) => {
                self.is_misshapen = true;
                Json::Null
            }
            _ if above.is_masked => "***".into(),
            Json::String(text) => Json::String(self.scrubbed(text, above.member)),
            _ => node.clone(),
        })
    }
}

/// The values at a key, with `null` for a missing one, and whether the key was found.
fn values_at(node: &Json, steps: &[&str]) -> (Vec<Json>, bool) {
    match (node, steps) {
        (Json::Null, _) | (_, []) => (vec![node.clone()], !node.is_container()),
        (Json::List(list), ["*"]) if !list.is_empty() => (list.clone(), true),
        (_, ["*"]) => (vec![Json::Null], true),
        (_, [name, rest @ ..]) => {
            node.get(name).map_or((vec![Json::Null], false), |member| values_at(member, rest))
        }
    }
}

fn equal(left: &Json, right: &Json) -> bool {
    match (left, right) {
        (Json::Number(number), Json::String(text)) | (Json::String(text), Json::Number(number)) => {
            number == text
        }
        _ => left == right,
    }
}
