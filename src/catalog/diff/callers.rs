//! Changes to who may call: the Identity's issuers and roles, and the Agents.

use std::collections::BTreeSet;

use super::Side;
use super::change::{Effect, Notes, quoted};
use super::facts::{Facts, below};
use super::tool::{Right, rights, spell};
use super::written::{Written, reads_environment};
use crate::catalog::{Agent, Claim, Claims, Identity, Issuer, ProfileLookup, Verification};
use crate::json::Json;
use crate::manifest::Kind;

pub(super) fn identity(sides: [&Side; 2], notes: &mut Notes) {
    let [old, new] = sides.map(|side| {
        let written = side.written(Kind::Identity, "");
        let Some(Identity { issuers, profile }) = side.catalog.identity.as_deref() else {
            return (Vec::new(), Facts::new(written));
        };
        (entries(issuers, written), lookup(profile.as_ref(), written))
    });
    compare_issuers(old.0, new.0, notes);
    for difference in old.1.differences(&new.1) {
        difference.note("the profile lookup: ", (Effect::Widening, "profile-changed"), notes);
    }
    let roles = sides.map(|side| &side.catalog.roles);
    for role in BTreeSet::from_iter(roles.iter().flat_map(|roles| roles.keys())) {
        let [old, new] = roles.map(|roles| roles.get(role).map(rights).unwrap_or_default());
        grants(&format!("the role {} ", quoted(role)), &old, &new, notes);
    }
}

fn grants(holder: &str, old: &BTreeSet<Right>, new: &BTreeSet<Right>, notes: &mut Notes) {
    for right in new.difference(old) {
        notes.widening("grant-added", format!("{holder}gains {}", spell(right)));
    }
    for right in old.difference(new) {
        notes.breaking("grant-removed", format!("{holder}loses {}", spell(right)));
    }
}

fn lookup<'a>(profile: Option<&ProfileLookup>, written: &'a Written) -> Facts<'a> {
    let mut facts = Facts::new(written);
    if let Some(ProfileLookup { url, headers, network, fields }) = profile {
        facts.text("url", url);
        facts.texts("headers", headers);
        facts.network(network);
        fields.iter().for_each(|(name, path)| facts.query(&below("fields", name), path));
        facts.variables("", written.json.get("profile").unwrap_or(&Json::Null));
    }
    facts
}

/// An issuer, with its audiences where they are known.
type Entry<'a> = (Facts<'a>, Option<BTreeSet<&'a str>>);

fn entries<'a>(issuers: &'a [Issuer], written: &'a Written) -> Vec<Entry<'a>> {
    let mut entries: Vec<Entry> = Vec::new();
    for (at, issuer) in issuers.iter().enumerate() {
        let document = written.json.items_of("issuers").get(at).unwrap_or(&Json::Null);
        let mut facts = issuer_facts(issuer, written);
        facts.variables("", document);
        // The first entry that takes a token says what it means, so an entry may be given more
        // tokens when one before it goes, moves or takes fewer.
        let name = |facts: &Facts| {
            facts.all.get("issuer").map(|it| it.exact.clone()).filter(|it| !it.contains("${"))
        };
        for (earlier, _) in &entries {
            let may_overlap = name(earlier).zip(name(&facts)).is_none_or(|(a, b)| a == b);
            if may_overlap && earlier.differences(&facts).any(|it| it.section() == "claims") {
                let all = Vec::from_iter(
                    earlier
                        .all
                        .iter()
                        .map(|(key, fact)| (key, &fact.exact))
                        .filter(|it| it.0 != EARLIER),
                );
                facts.add(EARLIER, format!("{all:?}"), None);
            }
        }
        let is_known = !document.get("audience").is_some_and(reads_environment);
        let audiences = issuer.audience.as_ref().filter(|_| is_known);
        entries.push((facts, audiences.map(|names| names.iter().map(String::as_str).collect())));
    }
    entries
}

const EARLIER: &str = "the entries before it";

fn issuer_facts<'a>(issuer: &Issuer, written: &'a Written) -> Facts<'a> {
    // The key follows from the other fields.
    let Issuer { key: _, issuer, audience, verification, token_prefix, network, claims } = issuer;
    let Claims { tenant, user, roles, capabilities, data_scopes, profile } = claims;
    let mut facts = Facts::new(written);
    facts.maybe("issuer", issuer);
    facts.maybe(
        "audience",
        &audience.as_ref().map(|names| format!("{:?}", Vec::from_iter(BTreeSet::from_iter(names)))),
    );
    match verification {
        Verification::Secret(secret) => facts.text("secret", secret),
        Verification::PublicKey(pem) => facts.text("publicKey", pem),
        Verification::Jwks(url) => facts.url("jwksUrl", url.as_str()),
        Verification::Userinfo { url, header, prefix } => {
            facts.url("userinfo.url", url.as_str());
            facts.set("userinfo.header", header);
            facts.set("userinfo.prefix", prefix);
        }
    }
    facts.maybe("tokenPrefix", token_prefix);
    facts.network(network);
    let named = Claims::DEFAULTS.iter().zip([tenant, user, roles, capabilities, data_scopes]);
    let named = named.map(|((name, _), claim)| (below("claims", name), claim));
    for (key, claim) in
        named.chain(profile.iter().map(|(name, claim)| (below("claims.profile", name), claim)))
    {
        match claim {
            Claim::Paths(paths) => paths.iter().for_each(|path| facts.query(&key, path)),
            Claim::Literal(values) => facts.set(&key, format!("{values:?}")),
        }
    }
    facts
}

fn compare_issuers(mut old: Vec<Entry>, mut new: Vec<Entry>, notes: &mut Notes) {
    let show = notes.show;
    let label = |facts: &Facts| {
        let named = ["userinfo.url", "issuer"]
            .into_iter()
            .find_map(|key| show(key, facts.all.get(key)?.shown.as_ref()?));
        named.map_or("any issuer (`issuer: false`)".into(), |name| {
            format!("the issuer {}", quoted(&name))
        })
    };
    // Two entries may share an `issuer` while a key is rotated, so equal ones are paired first.
    for is_exact in [true, false] {
        old.retain(|(before, was)| {
            let is_twin = |(after, _): &Entry| {
                !before.differences(after).any(|it| is_exact || it.key == "issuer")
            };
            let Some(twin) = new.iter().position(is_twin) else { return true };
            let (after, is) = new.remove(twin);
            for difference in before.differences(&after) {
                let is_narrower = difference.key == "audience"
                    && (difference.old.is_none()
                        || is
                            .as_ref()
                            .zip(was.as_ref())
                            .is_some_and(|(is, was)| is.is_subset(was)));
                let effect = match difference.key {
                    EARLIER if difference.old.is_none() => continue,
                    _ if is_narrower => Effect::Breaking,
                    _ => Effect::Widening,
                };
                difference.note(&(label(before) + ": "), (effect, "issuer-changed"), notes);
            }
            false
        });
    }
    for (issuer, _) in &new {
        notes.widening("issuer-added", format!("now accepts tokens of {}", label(issuer)));
    }
    for (issuer, _) in &old {
        notes.breaking("issuer-removed", format!("no longer accepts tokens of {}", label(issuer)));
    }
}

pub(super) fn agent(sides: [&Side; 2], name: &str, notes: &mut Notes) {
    let agents = sides.map(|side| side.catalog.agents.get(name));
    let Some(after) = agents[1] else { return notes.breaking("removed", "is removed") };
    let [(old_key, old), (new_key, new)] = [0, 1].map(|at| {
        let mut facts = Facts::new(sides[at].written(Kind::Agent, name));
        let Some(agent) = agents[at] else { return (facts, BTreeSet::new()) };
        let Agent { name: _, tools: _, capabilities, key } = &**agent;
        key.iter().for_each(|key| facts.text("key", key));
        facts.variables_except(&["description"]);
        let capabilities = capabilities.iter().map(|name| ("capability", name.as_str()));
        (facts, capabilities.chain(bound(agent, sides[at]).map(|name| ("tool", name))).collect())
    });
    match old_key.differences(&new_key).next().map(|key| (key.old, key.new)) {
        _ if agents[0].is_none() => notes.widening("added", "is new"),
        Some((_, None)) => notes.widening("key-changed", "no longer needs a `key`"),
        Some((None, _)) => notes.breaking("key-changed", "now needs a `key`"),
        Some(_) => notes.widening("key-changed", "has another `key`"),
        None => {}
    }
    grants("", &old, &new, notes);
    let is_new = |pattern: &&String| {
        pattern.contains('*') && !agents[0].is_some_and(|agent| agent.binds(pattern))
    };
    for pattern in after.tools.iter().filter(is_new) {
        notes.widening(
            "grant-added",
            format!("gains every tool that matches {}, now or later", quoted(pattern)),
        );
    }
}

/// The tools that it may be offered. Only those that begin as a pattern does are looked at.
fn bound<'a>(agent: &'a Agent, side: &'a Side) -> impl Iterator<Item = &'a str> {
    let tools = &side.catalog.tools;
    let candidates = agent.tools.iter().flat_map(move |pattern| {
        let prefix = pattern.split('*').next().unwrap_or_default();
        let from = &tools[tools.partition_point(|tool| tool.name.as_str() < prefix)..];
        let alike = from.iter().take_while(move |tool| tool.name.starts_with(prefix));
        let matched = alike.filter(move |tool| pattern.contains('*') && agent.binds(&tool.name));
        matched.chain(side.catalog.tool(pattern))
    });
    candidates.map(|tool| tool.name.as_str()).filter(|name| !side.written(Kind::Tool, name).is_off)
}
