//! Compares who may call: the Identity's issuers, gateways and roles, and the Agents.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{ChangeEffect, ChangeList, Topic, quoted, spell};
use super::raw_document::{RawDocument, reads_environment};
use super::settings::{FlatSettings, child_key};
use super::side::DiffSide;
use crate::catalog::access::{Permission, permissions};
use crate::catalog::{
    Agent, Claim, Claims, Gateway, Identity, Introspection, Issuer, ProfileLookup, Verification,
    VerificationEndpoint,
};
use crate::json::Json;
use crate::manifest::{Discovery, Kind};

pub(super) fn identity(sides: [&DiffSide; 2], changes: &mut ChangeList) {
    let [old, new] = sides.map(|side| {
        let raw = side.raw(Kind::Identity, "");
        let Some(Identity { issuers, scopes: _, profile }) = side.catalog.identity.as_deref()
        else {
            return (Vec::new(), FlatSettings::new(raw));
        };
        (entries(issuers, raw), lookup(profile.as_ref(), raw))
    });
    let has_keyed_agent = sides[1].catalog.agents.values().any(|agent| agent.key.is_some());
    compare_issuers(old.0, new.0, has_keyed_agent, changes);
    compare_gateways(sides, changes);
    compare_scopes(sides, changes);
    match sides.map(|side| side.catalog.requires_agent) {
        [false, true] => changes.breaking("agent-required", "now forbids calls that name no agent"),
        [true, false] => changes.widening("agent-optional", "now allows calls that name no agent"),
        _ => {}
    }
    for difference in old.1.differences(&new.1) {
        let class = (ChangeEffect::Widening, "profile-changed");
        difference.report_to("the profile lookup: ", class, changes);
    }
    let roles = sides.map(|side| &side.catalog.roles);
    for role in BTreeSet::from_iter(roles.iter().flat_map(|roles| roles.keys())) {
        let [old, new] = roles.map(|roles| roles.get(role).map(permissions).unwrap_or_default());
        grants(role, &format!("the role {} ", quoted(role)), &old, &new, changes);
    }
}

fn grants(
    holder: &str,
    who: &str,
    old: &BTreeSet<Permission>,
    new: &BTreeSet<Permission>,
    changes: &mut ChangeList,
) {
    let gained = (new.difference(old), ChangeEffect::Widening, "grant-added", "gains");
    let lost = (old.difference(new), ChangeEffect::Breaking, "grant-removed", "loses");
    for (permissions, effect, code, verb) in [gained, lost] {
        for permission @ &(kind, name) in permissions {
            let topic = Topic::Grant { holder: holder.into(), kind, name: name.into() };
            changes.add_about(topic, effect, code, format!("{who}{verb} {}", spell(permission)));
        }
    }
}

fn lookup<'a>(profile: Option<&ProfileLookup>, raw: &'a RawDocument) -> FlatSettings<'a> {
    let mut settings = FlatSettings::new(raw);
    if let Some(ProfileLookup { url, headers, network, fields }) = profile {
        settings.text("url", url);
        settings.texts("headers", headers);
        settings.network(network);
        fields.iter().for_each(|(name, path)| settings.query(&child_key("fields", name), path));
        settings.variables("", raw.json.get("profile").unwrap_or(&Json::Null));
    }
    settings
}

/// An issuer's settings, and its audiences unless they come from a variable.
type IssuerEntry<'a> = (FlatSettings<'a>, Option<BTreeSet<&'a str>>);

fn entries<'a>(issuers: &'a [Issuer], raw: &'a RawDocument) -> Vec<IssuerEntry<'a>> {
    let mut entries: Vec<IssuerEntry> = Vec::new();
    for (at, issuer) in issuers.iter().enumerate() {
        let document = raw.json.items_of("issuers").get(at).unwrap_or(&Json::Null);
        let mut settings = issuer_settings(issuer, raw);
        settings.variables("", document);
        // The first entry that accepts a token decides its claims. An entry may therefore receive
        // more tokens when an earlier one is removed, moved or narrowed.
        let name = |settings: &FlatSettings| {
            settings.all.get("issuer").map(|it| it.exact.clone()).filter(|it| !it.contains("${"))
        };
        for (earlier, _) in &entries {
            let may_overlap = name(earlier).zip(name(&settings)).is_none_or(|(a, b)| a == b);
            if may_overlap && earlier.differences(&settings).any(|it| it.section() == "claims") {
                let own = earlier.all.iter().filter(|(key, _)| *key != EARLIER);
                let all = Vec::from_iter(own.map(|(key, flat)| (key, &flat.exact)));
                settings.add(EARLIER, format!("{all:?}"), None);
            }
        }
        let is_known = !document.get("audience").is_some_and(reads_environment);
        let audiences = issuer.audience.as_ref().filter(|_| is_known);
        entries.push((settings, audiences.map(|names| names.iter().map(String::as_str).collect())));
    }
    entries
}

const EARLIER: &str = "the entries before it";
const AGENT_CLAIM: &str = "claims.agent";

fn issuer_settings<'a>(issuer: &Issuer, raw: &'a RawDocument) -> FlatSettings<'a> {
    // `key` is derived from the other fields.
    let Issuer { key: _, issuer, audience, verification, token_prefix, network, claims } = issuer;
    let Claims { tenant, user, roles, capabilities, data_scopes, profile, agent } = claims;
    let mut settings = FlatSettings::new(raw);
    settings.set_optional("issuer", issuer);
    settings.set_optional(
        "audience",
        &audience.as_ref().map(|names| format!("{:?}", Vec::from_iter(BTreeSet::from_iter(names)))),
    );
    match verification {
        Verification::Secret(secret) => settings.text("secret", secret),
        Verification::PublicKey(pem) => settings.text("publicKey", pem),
        Verification::Jwks(url) => settings.url("jwksUrl", url.as_str()),
        // It is the absence of the other keys, and its URL is the `issuer`.
        Verification::Discovery(_) => {}
        Verification::Endpoint(VerificationEndpoint::Introspection(endpoint)) => {
            let Introspection { url, client_id, client_secret, has_default_audience } = endpoint;
            if *has_default_audience {
                settings.set("audience", "the default");
            }
            settings.url("introspection.url", url.as_str());
            settings.set("introspection.clientId", client_id);
            settings.text("introspection.clientSecret", client_secret);
        }
        Verification::Endpoint(VerificationEndpoint::Userinfo { url, header, prefix }) => {
            settings.url("userinfo.url", url.as_str());
            settings.set("userinfo.header", header);
            settings.set("userinfo.prefix", prefix);
        }
    }
    settings.set_optional("tokenPrefix", token_prefix);
    settings.network(network);
    let named = Claims::DEFAULTS.iter().zip([tenant, user, roles, capabilities, data_scopes]);
    let named = named.map(|((name, _), claim)| (child_key("claims", name), claim));
    let named = named.chain(agent.iter().map(|claim| (AGENT_CLAIM.into(), claim)));
    for (key, claim) in
        named.chain(profile.iter().map(|(name, claim)| (child_key("claims.profile", name), claim)))
    {
        match claim {
            Claim::Paths(paths) => paths.iter().for_each(|path| settings.query(&key, path)),
            Claim::Literal(values) => settings.set(&key, format!("{values:?}")),
        }
    }
    settings
}

fn compare_issuers(
    mut old: Vec<IssuerEntry>,
    mut new: Vec<IssuerEntry>,
    has_keyed_agent: bool,
    changes: &mut ChangeList,
) {
    let redact = changes.redact;
    let label = |settings: &FlatSettings| {
        let named = ["userinfo.url", "issuer", "introspection.url"]
            .iter()
            .find_map(|key| redact(key, settings.shown(key)?));
        named.map_or("any issuer (`issuer: false`)".into(), |name| {
            format!("the issuer {}", quoted(&name))
        })
    };
    let remaining = new.iter().map(|(settings, _)| settings);
    let has_catch_all =
        remaining.clone().any(|it| has_endpoint(it) && !it.all.contains_key("tokenPrefix"));
    let name_of = |settings: &FlatSettings| settings.all.get("issuer").map(|it| it.exact.clone());
    let unpinned: BTreeSet<_> = remaining.filter(|it| !is_pinned(it)).filter_map(name_of).collect();
    // Two entries may share an `issuer` while a key is rotated, so equal ones are paired first.
    for is_exact in [true, false] {
        old.retain(|(before, was)| {
            let is_same_issuer = |(after, _): &IssuerEntry| {
                !before.differences(after).any(|it| is_exact || it.key == "issuer")
            };
            let Some(twin) = new.iter().position(is_same_issuer) else { return true };
            let (after, is) = new.remove(twin);
            let is_subset = matches!((&is, was), (Some(is), Some(was)) if is.is_subset(was));
            for difference in before.differences(&after) {
                let is_narrower =
                    difference.key == "audience" && (difference.old.is_none() || is_subset);
                let effect = match difference.key {
                    EARLIER if difference.old.is_none() => continue,
                    // Binding logins only narrows them, unless it lets them skip an agent's key.
                    AGENT_CLAIM if difference.old.is_none() && !has_keyed_agent => {
                        ChangeEffect::Breaking
                    }
                    _ if is_narrower => ChangeEffect::Breaking,
                    _ => ChangeEffect::Widening,
                };
                difference.report_to(&(label(before) + ": "), (effect, "issuer-changed"), changes);
            }
            false
        });
    }
    for (issuer, _) in &new {
        changes.widening("issuer-added", format!("now accepts tokens of {}", label(issuer)));
    }
    for (issuer, _) in &old {
        let label = label(issuer);
        changes.breaking("issuer-removed", format!("no longer accepts tokens of {label}"));
        if has_catch_all && has_endpoint(issuer) {
            let message = format!("now shows the tokens of {label} to another issuer's endpoint");
            changes.widening("issuer-removed", message);
        } else if is_pinned(issuer) && name_of(issuer).is_some_and(|it| unpinned.contains(&it)) {
            let message = format!("no longer pins {label} to a tenant, so its admins may see all");
            changes.widening("issuer-removed", message);
        }
    }
}

fn has_endpoint(issuer: &FlatSettings) -> bool {
    ["userinfo.url", "introspection.url"].iter().any(|key| issuer.all.contains_key(*key))
}

/// [`issuer_settings`] writes a literal as a list, and a path as its text.
fn is_pinned(issuer: &FlatSettings) -> bool {
    issuer.all.get("claims.tenant").is_some_and(|it| it.exact.starts_with("[\""))
}

/// A token may carry rights by its scopes. With none advertised, the issuer chooses them, so only
/// dropping some of several is known to narrow.
fn compare_scopes(sides: [&DiffSide; 2], changes: &mut ChangeList) {
    let [old, new] = sides.map(|side| {
        let written = side.raw(Kind::Identity, "").json.items_of("scopes");
        BTreeSet::from_iter(written.iter().map(Json::to_text))
    });
    if old == new {
        return;
    }
    if !new.is_empty() && new.is_subset(&old) {
        changes.breaking("scopes-changed", "tells clients to ask for fewer `scopes`");
    } else {
        changes.widening("scopes-changed", "tells clients to ask for other `scopes`");
    }
}

fn compare_gateways(sides: [&DiffSide; 2], changes: &mut ChangeList) {
    let [old, new] = sides.map(|side| {
        let raw = side.raw(Kind::Identity, "");
        let each = side.catalog.gateways.iter().enumerate().map(|(at, gateway)| {
            let Gateway { name, issuer_key: _, key, tenant } = gateway;
            let mut settings = FlatSettings::new(raw);
            settings.text("key", key);
            settings.set_optional("tenant", tenant);
            settings.variables("", raw.json.items_of("gateways").get(at).unwrap_or(&Json::Null));
            (name, settings)
        });
        BTreeMap::from_iter(each)
    });
    for (name, after) in &new {
        let gateway = format!("the gateway {}", quoted(name));
        let Some(before) = old.get(name) else {
            changes.widening("gateway-added", format!("now trusts {gateway} to name any caller"));
            continue;
        };
        for difference in before.differences(after) {
            let effect = match (difference.key, difference.old) {
                ("tenant", None) => ChangeEffect::Breaking,
                _ => ChangeEffect::Widening,
            };
            difference.report_to(&format!("{gateway}: "), (effect, "gateway-changed"), changes);
        }
    }
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        let message = format!("no longer trusts the gateway {}", quoted(name));
        changes.breaking("gateway-removed", message);
    }
}

pub(super) fn agent(sides: [&DiffSide; 2], name: &str, changes: &mut ChangeList) {
    let agents = sides.map(|side| side.catalog.agents.get(name));
    let Some(after) = agents[1] else { return changes.breaking("removed", "is removed") };
    let [(old_key, old), (new_key, new)] = [0, 1].map(|at| {
        let mut settings = FlatSettings::new(sides[at].raw(Kind::Agent, name));
        let Some(agent) = agents[at] else { return (settings, BTreeSet::new()) };
        let Agent { name: _, tools: _, discovery: _, capabilities, key } = &**agent;
        key.iter().for_each(|key| settings.text("key", key));
        settings.variables_except(&["description"]);
        let capabilities = capabilities.iter().map(|name| ("capability", name.as_str()));
        (settings, capabilities.chain(bound(agent, sides[at]).map(|name| ("tool", name))).collect())
    });
    match old_key.differences(&new_key).next().map(|key| (key.old, key.new)) {
        _ if agents[0].is_none() => changes.widening("added", "is new"),
        Some((_, None)) => changes.widening("key-changed", "no longer needs a `key`"),
        Some((None, _)) => changes.breaking("key-changed", "now needs a `key`"),
        Some(_) => changes.widening("key-changed", "has another `key`"),
        None => {}
    }
    // Either way it reaches the same tools, and can call each by its own name.
    match (agents[0].map(|before| before.discovery), after.discovery) {
        (Some(Discovery::List), Discovery::Search) => changes.other(
            "discovery-changed",
            "lists `search_tools` and `call_tool` in place of its tools",
        ),
        (Some(Discovery::Search), Discovery::List) => {
            changes.breaking("discovery-changed", "no longer has `search_tools` and `call_tool`");
        }
        _ => {}
    }
    grants(name, "", &old, &new, changes);
    let is_new = |pattern: &&String| {
        pattern.contains('*') && !agents[0].is_some_and(|agent| agent.binds(pattern))
    };
    for pattern in after.tools.iter().filter(is_new) {
        changes.widening(
            "grant-added",
            format!("gains every tool that matches {}, now or later", quoted(pattern)),
        );
    }
}

/// Returns the enabled tools that the agent binds. The tools are sorted, so each pattern is tested
/// only against those that start with its prefix.
fn bound<'a>(agent: &'a Agent, side: &'a DiffSide) -> impl Iterator<Item = &'a str> {
    let tools = &side.catalog.tools;
    let candidates = agent.tools.iter().flat_map(move |pattern| {
        let prefix = pattern.split('*').next().unwrap_or_default();
        let from = &tools[tools.partition_point(|tool| tool.name.as_str() < prefix)..];
        let alike = from.iter().take_while(move |tool| tool.name.starts_with(prefix));
        let matched = alike.filter(move |tool| pattern.contains('*') && agent.binds(&tool.name));
        matched.chain(side.catalog.tool(pattern).filter(|tool| !tool.is_built_in()))
    });
    candidates.map(|tool| tool.name.as_str()).filter(|name| !side.raw(Kind::Tool, name).is_disabled)
}
