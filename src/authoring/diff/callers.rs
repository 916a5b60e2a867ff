//! Changes to who may call: the Identity's issuers and roles, and the Agents.

use std::collections::BTreeSet;

use super::change::{Notes, quoted};
use super::facts::{Facts, shown};
use super::tool::View;
use super::written::{names, respelt, sorted_names};
use super::{Side, Written};
use crate::catalog::{Agent, Claims, Grants};
use crate::json::Json;
use crate::manifest::Kind;
use crate::projection::Query;

pub(super) fn identity(old: &Side, new: &Side, notes: &mut Notes) {
    let (before, after) = (old.get(Kind::Identity, ""), new.get(Kind::Identity, ""));
    compare_issuers(issuers(before), issuers(after), notes);
    for difference in lookup(before).differences(&lookup(after)) {
        notes.widening("profile-changed", difference.describe("profile."));
    }
    let (old, new, none) = (&old.catalog.roles, &new.catalog.roles, Grants::default());
    for role in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let (old, new) = (old.get(role).unwrap_or(&none), new.get(role).unwrap_or(&none));
        let holder = format!("the role {} ", quoted(role));
        notes.grants(&holder, "capability", &set(&old.capabilities), &set(&new.capabilities));
        notes.grants(&holder, "data scope", &set(&old.data_scopes), &set(&new.data_scopes));
    }
}

fn set(names: &[String]) -> BTreeSet<String> {
    names.iter().cloned().collect()
}

fn with_files(value: &Json, identity: &Written) -> Facts {
    let mut facts = Facts::of(&respelt(value, None));
    for key in ["publicKey", "tls.ca", "tls.cert"] {
        facts.read_pem(key, &identity.origin.file);
    }
    facts
}

fn lookup(identity: Option<&Written>) -> Facts {
    identity
        .and_then(|identity| Some(with_files(identity.json.get("profile")?, identity)))
        .unwrap_or_default()
}

fn issuers(identity: Option<&Written>) -> Vec<Facts> {
    let Some(identity) = identity else { return Vec::new() };
    let facts = |issuer: &Json| {
        let mut facts = with_files(issuer, identity);
        let mut assume = |under: &str, defaults: &[(&str, &str)]| {
            for (key, path) in defaults {
                facts.0.entry(format!("{under}.{key}")).or_insert((*path).into());
            }
        };
        assume("claims", &Claims::DEFAULTS);
        if issuer.at(&["claims", "profile"]).is_none() {
            assume("claims.profile", &Claims::DEFAULT_PROFILE);
        }
        for (key, value) in &mut facts.0 {
            if key == "audience" && *value != Json::Bool(false) {
                *value = sorted_names(value);
            }
            if let [only] = value.items() {
                *value = only.clone();
            }
        }
        facts
    };
    identity.json.items_of("issuers").iter().map(facts).collect()
}

fn compare_issuers(mut old: Vec<Facts>, mut new: Vec<Facts>, notes: &mut Notes) {
    let label = |facts: &Facts| {
        let named =
            ["userinfo.url", "issuer"].into_iter().find_map(|key| shown(key, facts.0.get(key)?));
        format!("the issuer {}", quoted(&named.unwrap_or_default()))
    };
    // Two entries may share an `issuer` while a key is rotated, so equal ones are paired first.
    let pairings: [fn(&Facts, &Facts) -> bool; 2] = [
        |old, new| old.differences(new).is_empty(),
        |old, new| old.0.get("issuer") == new.0.get("issuer"),
    ];
    for is_twin in pairings {
        old.retain(|before| {
            let Some(twin) = new.iter().position(|after| is_twin(before, after)) else {
                return true;
            };
            compare_issuer(before, &new.remove(twin), &label(before), notes);
            false
        });
    }
    for issuer in &new {
        let is_any = issuer.0.get("issuer") == Some(&Json::Bool(false));
        let whose = if is_any { "any issuer (`issuer: false`)".into() } else { label(issuer) };
        notes.widening("issuer-added", format!("now accepts tokens of {whose}"));
    }
    for issuer in &old {
        notes.breaking("issuer-removed", format!("no longer accepts tokens of {}", label(issuer)));
    }
}

fn compare_issuer(old: &Facts, new: &Facts, label: &str, notes: &mut Notes) {
    let path = |value: Option<&Json>| Query::parse(value?.as_str()?).ok();
    for difference in old.differences(new) {
        if path(difference.old)
            .zip(path(difference.new))
            .is_some_and(|(old, new)| old.steps() == new.steps())
        {
            continue;
        }
        let message = format!("{label}: {}", difference.describe(""));
        let is_waived =
            |value: Option<&Json>| value.is_none_or(|value| *value == Json::Bool(false));
        let is_narrower = difference.key == "audience"
            && !is_waived(difference.new)
            && (is_waived(difference.old)
                || names(difference.new).is_subset(&names(difference.old)));
        if is_narrower {
            notes.breaking("issuer-changed", message);
        } else {
            notes.widening("issuer-changed", message);
        }
    }
}

pub(super) fn agent<'a>(old: &Side<'a>, new: &Side<'a>, name: &'a str, notes: &mut Notes) {
    let (before, after) = (old.catalog.agents.get(name), new.catalog.agents.get(name));
    let Some(after) = after else { return notes.breaking("removed", "is removed") };
    let key = |side: &Side<'a>| {
        side.get(Kind::Agent, name)?.json.get("key").map(|key| respelt(key, None))
    };
    match (before, key(old), key(new)) {
        (None, ..) => notes.widening("added", "is new"),
        (_, Some(_), None) => notes.widening("key-changed", "no longer needs a `key`"),
        (_, None, Some(_)) => notes.breaking("key-changed", "now needs a `key`"),
        (_, old, new) if old != new => notes.widening("key-changed", "has another `key`"),
        _ => {}
    }
    let held = before.map(|agent| set(&agent.capabilities)).unwrap_or_default();
    notes.grants("", "capability", &held, &set(&after.capabilities));
    notes.grants(
        "",
        "tool",
        &before.map(|agent| bound(agent, old)).unwrap_or_default(),
        &bound(after, new),
    );
    let is_new = |pattern: &&String| {
        pattern.contains('*') && !before.is_some_and(|agent| agent.binds(pattern))
    };
    for pattern in after.tools.iter().filter(is_new) {
        notes.widening(
            "grant-added",
            format!("gains every tool that matches {}, now or later", quoted(pattern)),
        );
    }
}

/// The tools that it may be offered. Only those that begin as a pattern does are looked at.
fn bound(agent: &Agent, side: &Side) -> BTreeSet<String> {
    let tools = &side.catalog.tools;
    let candidates = agent.tools.iter().flat_map(|pattern| {
        let prefix = pattern.split('*').next().unwrap_or_default();
        let from = &tools[tools.partition_point(|tool| tool.name.as_str() < prefix)..];
        let alike = from.iter().take_while(move |tool| tool.name.starts_with(prefix));
        let matched = alike.filter(move |tool| pattern.contains('*') && agent.binds(&tool.name));
        matched.chain(side.catalog.tool(pattern))
    });
    let live =
        candidates.filter(|tool| View::of(side, &tool.name).is_some_and(|view| view.is_live()));
    live.map(|tool| tool.name.clone()).collect()
}
