//! Changes to what a tool calls, and to the values that it sends.

use std::collections::HashMap;

use http::Method;

use super::change::{Effect, Notes};
use super::facts::{Facts, section};
use super::tool::View;
use super::written::sorted_names;
use crate::catalog::Target;
use crate::json::Json;

pub(super) fn compare(old: &View, new: &View, notes: &mut Notes) {
    let (mut before, mut after) = (facts(old), facts(new));
    // A scope that both inherit is the upstream's to report.
    if before.0.contains_key("scope") != after.0.contains_key("scope") {
        for (facts, view) in [(&mut before, old), (&mut after, new)] {
            if let Some(scope) = view.upstream_scope() {
                facts.0.entry("scope".into()).or_insert(scope);
            }
        }
    }
    for difference in before.differences(&after) {
        let is_value =
            matches!(section(difference.key), "arguments" | "query" | "headers" | "body");
        // Any other new value may as well be `includeDeleted: true`.
        let binds_caller = matches!(
            difference.new.and_then(Json::as_str),
            Some("${caller.tenant}" | "${caller.user}")
        );
        let (effect, id) = match (difference.old, difference.new) {
            _ if !is_value => (Effect::Widening, "target-changed"),
            (Some(_), None) => (Effect::Widening, "sent-value-removed"),
            (None, _) if binds_caller => (Effect::Other, "sent-value-changed"),
            _ => (Effect::Widening, "sent-value-changed"),
        };
        notes.add(effect, id, difference.describe("target."));
    }
}

fn facts(view: &View) -> Facts {
    let written = view.written(&["target"]).unwrap_or_default();
    let mut facts = Facts::of(&written);
    let usual_place = match &view.tool.target {
        Target::Mcp(_) => "arguments",
        Target::Rest(target) => {
            facts.settle("method", &target.method);
            if let Some(Json::String(path)) = facts.0.get_mut("path")
                && !path.is_empty()
                && !path.starts_with('/')
            {
                path.insert(0, '/');
            }
            if matches!(target.method, Method::GET | Method::HEAD) { "query" } else { "body" }
        }
    };
    if let Some(lists) = facts.0.get_mut("commaLists") {
        *lists = sorted_names(lists);
    }
    // `page: ${args.page}`, where that is its only mention, says what would happen anyway.
    let text = written.to_string();
    let mut mentions = HashMap::<&str, usize>::new();
    for rest in text.split("${args.").skip(1) {
        *mentions.entry(rest.split(['.', '}']).next().unwrap_or(rest)).or_default() += 1;
    }
    for (name, _) in mentions.into_iter().filter(|(_, count)| *count == 1) {
        let key = format!("{usual_place}.{name}");
        if facts.0.get(&key).and_then(Json::as_str) == Some(&format!("${{args.{name}}}")) {
            facts.0.remove(&key);
        }
    }
    facts
}
