//! Changes to what a tool can be made to send: its target, and the arguments that fill it in.

use std::collections::BTreeSet;

use http::Method;

use super::change::{Effect, Notes, quoted};
use super::facts::{Facts, below};
use super::written::{INHERITED_SCOPE, Written};
use crate::arguments::{Gain, Parameters};
use crate::catalog::{McpTarget, RestTarget, Target, Tool};
use crate::json::Json;
use crate::template::{Part, Template, Text};

pub(super) fn compare(sides: [(&Tool, &Written); 2], notes: &mut Notes) {
    let [old, new] = sides.map(|(tool, _)| tool);
    // A scope that both inherit is the upstream's to report.
    let has_own_scope = sides.iter().any(|(tool, written)| {
        let inherited = tool.upstream.auth.as_ref().and_then(|auth| auth.scope.as_deref());
        written.origin().is_none()
            || tool.scope.as_deref() != inherited
            || written.json.at(&["target", "scope"]).is_some()
    });
    let [(before, was_held), (after, is_held)] =
        sides.map(|(tool, written)| facts(tool, written, &new.parameters, has_own_scope));
    for difference in before.differences(&after) {
        let is_value = difference
            .key
            .split(['.', '['])
            .nth(1)
            .is_some_and(|key| matches!(key, "arguments" | "query" | "headers" | "body"));
        let code = match difference.new {
            _ if !is_value => "target-changed",
            None => "sent-value-removed",
            Some(_) => "sent-value-changed",
        };
        difference.note("", (Effect::Widening, code), notes);
    }
    let is_declared = |tool: &Tool, name: &str| tool.parameters.names().iter().any(|it| it == name);
    let [old_names, new_names] =
        [old, new].map(|tool| tool.parameters.names().iter().map(String::as_str));
    let is_open = new.parameters.is_open();
    let unreserved =
        was_held.difference(&is_held).copied().filter(|name| is_open || is_declared(new, name));
    // An open schema holds back the names that only resemble one that the tool declares or sets.
    let forgotten =
        old_names.filter(|name| is_open && !is_declared(new, name) && !is_held.contains(name));
    let was_dropped =
        |name: &str| old.passthrough.filter(Json::object([(name, Json::Null)])).is_empty();
    let declared = new_names
        .filter(|name| !is_declared(old, name) && !is_held.contains(name) && was_dropped(name));
    for name in unreserved.chain(forgotten).chain(declared) {
        notes.widening(
            "argument-added",
            format!("{}, or a name like it, now passes as it is", subject(name)),
        );
    }
    parameters(&old.parameters, &new.parameters, notes);
}

/// The target's facts, and the names under which no argument passes. `takes` is the new schema.
fn facts<'a>(
    tool: &'a Tool,
    written: &'a Written,
    takes: &Parameters,
    has_own_scope: bool,
) -> (Facts<'a>, BTreeSet<&'a str>) {
    let mut facts = Facts::new(written);
    let mut values = Vec::new();
    let usual = match &tool.target {
        // A mirror only repeats an argument to the same upstream.
        Target::Mcp(McpTarget { tool, arguments, mirrored: _ }) => {
            facts.set("target.tool", tool);
            values.push(("target.arguments", Template::Object(arguments.clone())));
            "target.arguments"
        }
        Target::Rest(RestTarget { method, path, query, headers, body }) => {
            facts.set("target.method", method);
            facts.text("target.path", path);
            // Only with no path of its own does a final `/` of the upstream's URL reach the wire.
            let url = tool
                .upstream
                .transport
                .url()
                .filter(|_| path.parts.iter().all(|it| *it == Part::Literal(String::new())));
            url.iter().for_each(|url| facts.add("target.path", url.path().ends_with('/'), None));
            let headers =
                headers.iter().map(|(name, text)| (name.to_string(), Template::Text(text.clone())));
            values.push(("target.headers", Template::Object(headers.collect())));
            values.push(("target.query", Template::Object(query.clone())));
            values.extend(body.clone().map(|body| ("target.body", body)));
            if *method == Method::DELETE && body.is_some() {
                facts.set("target.hasBody", true);
            }
            if matches!(*method, Method::GET | Method::HEAD) {
                "target.query"
            } else {
                "target.body"
            }
        }
    };
    let path = if let Target::Rest(target) = &tool.target { Some(&target.path) } else { None };
    let texts = values.iter().flat_map(|(_, value)| value.texts()).chain(path);
    let mentions: Vec<_> = texts.flat_map(arguments).map(|path| path[0].clone()).collect();
    let mut held: BTreeSet<_> = tool.reserved.iter().map(String::as_str).collect();
    for (key, mut value) in values {
        drop_unfillable(&mut value, takes);
        let Template::Object(members) = value else {
            facts.template(key, &value);
            continue;
        };
        for (name, value) in members {
            // `page: ${args.page}`, where that is its only mention, says what would happen anyway.
            let is_implied = key == usual
                && !tool.parameters.is_open()
                && value
                    == Template::Text(Text { parts: vec![Part::Argument(vec![name.clone()])] })
                && mentions.iter().filter(|it| **it == name).count() == 1;
            if is_implied {
                held.remove(&*name);
            } else {
                facts.template(&below(key, &name), &value);
            }
        }
    }
    facts.variables("target", written.json.get("target").unwrap_or(&Json::Null));
    if has_own_scope {
        facts.maybe("target.scope", &tool.scope);
        // An empty variable leaves the upstream's scope in force.
        let may_inherit = written
            .json
            .at(&["target", "scope"])
            .is_none_or(|own| own.to_text().contains("${") || own.to_text().is_empty());
        written
            .json
            .get(INHERITED_SCOPE)
            .filter(|_| may_inherit)
            .into_iter()
            .for_each(|scope| facts.variables("target.scope", scope));
    }
    (facts, held)
}

fn arguments(text: &Text) -> impl Iterator<Item = &[String]> {
    text.parts
        .iter()
        .filter_map(|part| if let Part::Argument(path) = part { Some(&path[..]) } else { None })
}

/// Drops the members that hold an argument which can no longer be given. The old tool left those out
/// too when that argument was absent, unless a trusted value stood beside it.
fn drop_unfillable(template: &mut Template, takes: &Parameters) {
    let Template::Object(members) = template else { return };
    members.retain_mut(|(_, value)| {
        drop_unfillable(value, takes);
        let Template::Text(text) = value else { return true };
        text.has_trusted() || arguments(text).all(|path| takes.declares(path))
    });
}

fn subject(place: &str) -> String {
    if place.is_empty() { "`parameters`".into() } else { format!("the argument {}", quoted(place)) }
}

/// What the new schema gains is widening, and what the old one would gain over it is breaking.
fn parameters(old: &Parameters, new: &Parameters, notes: &mut Notes) {
    let (gained, lost) = (new.gains_over(old), old.gains_over(new));
    if gained.is_empty() && lost.is_empty() && old.wording() != new.wording() {
        notes.other("wording-changed", "`parameters` is described in other words");
    }
    let spell =
        |value: &Option<Json>| value.as_ref().map_or("none".into(), |it| quoted(&it.to_string()));
    for (gains, is_looser) in [(gained, true), (lost, false)] {
        let (effect, usual, now) = match is_looser {
            true => (Effect::Widening, "argument-loosened", ["now", "no longer"]),
            false => (Effect::Breaking, "argument-tightened", ["no longer", "now"]),
        };
        for (place, gain) in gains {
            let (code, what) = match (gain, is_looser) {
                (Gain::Declared, _) if place.ends_with('*') => {
                    (usual, format!("may {} be any member that is not declared", now[0]))
                }
                (Gain::Declared, true) => ("argument-added", "is new".into()),
                (Gain::Declared, false) => ("argument-removed", "is removed".into()),
                (Gain::Optional { .. }, true) => (usual, "is no longer required".into()),
                (Gain::Optional { has_default: false }, false) => {
                    ("argument-required", "is now required".into())
                }
                (Gain::Default { old, new }, true) => {
                    let code =
                        if new.is_none() { "sent-value-removed" } else { "sent-value-changed" };
                    (code, format!("has the default {}, where it had {}", spell(&new), spell(&old)))
                }
                (Gain::Optional { .. } | Gain::Default { .. }, false) => continue,
                (Gain::Values(values), _) => {
                    (usual, format!("may {} be {}", now[0], quoted(&values)))
                }
                (Gain::Kind(kind), _) => (usual, format!("may {} be {kind}", now[0])),
                (Gain::Lifted(rule), _) => {
                    (usual, format!("is {} held to {}", now[1], quoted(&rule)))
                }
            };
            notes.add(effect, code, format!("{} {what}", subject(&place)));
        }
    }
}
