//! Changes to an Upstream. Any change to where it is, or to who it is called as, is widening.

use std::path::{Component, PathBuf};

use super::change::{Effect, Notes, quoted};
use super::facts::{Difference, Facts, section, shown};
use super::switch::{self, Switch};
use super::written::{has_reference, respelt};
use super::{Side, Written};
use crate::catalog::{Credential, SessionMode, Transport, Upstream};
use crate::json::Json;
use crate::manifest::{Choice, Kind, Quantity};

/// `enabled` is compared apart, and `result` counts for the tools that inherit it.
const NOT_COMPARED: [&str; 7] =
    ["apiVersion", "kind", "name", "description", "enabled", "result", "accept"];
/// From the mode that shares least to the one that shares most.
const SHARING: [SessionMode; 4] =
    [SessionMode::Call, SessionMode::Conversation, SessionMode::User, SessionMode::Shared];

pub(super) fn compare<'a>(old: &Side<'a>, new: &Side<'a>, name: &'a str, notes: &mut Notes) {
    let read = |side: &Side<'a>| {
        let written = side.get(Kind::Upstream, name)?;
        Some((
            Switch::of(&written.json, None),
            facts(side, written, side.catalog.upstreams.get(name)?),
        ))
    };
    match (read(old), read(new)) {
        (None, None) => {}
        (None, Some((Switch::Off, _))) => notes.other("added", "is new, and disabled"),
        (None, Some((_, facts))) => {
            let url = facts.0.get("url").and_then(|url| shown("url", url));
            let what = url.map_or("runs a program".into(), |url| format!("calls {}", quoted(&url)));
            notes.widening("added", format!("is new, and {what}"));
        }
        // Its tools, which must have gone or moved, say what that breaks.
        (Some(_), None) => notes.other("removed", "is removed"),
        (Some((was, before)), Some((is, after))) => {
            for difference in before.differences(&after).iter().filter(|it| !it.is_same_rate()) {
                let (effect, id) = judge(difference);
                notes.add(effect, id, difference.describe(""));
            }
            if is == Switch::Off {
                notes.while_disabled();
            }
            switch::compare(&was, &is, notes);
        }
    }
}

fn judge(difference: &Difference) -> (Effect, &'static str) {
    let widening_unless = |is_safe| if is_safe { Effect::Other } else { Effect::Widening };
    match section(difference.key) {
        "timeout" | "protocol" | "idleTimeout" | "maxSessions" | "maxConcurrency"
        | "maxResponseBytes" => (Effect::Other, "setting-changed"),
        "auth" if difference.key == "auth.ttl" => (Effect::Other, "setting-changed"),
        "auth" => (Effect::Widening, "auth-changed"),
        "headers" | "env" => (Effect::Widening, "sent-value-changed"),
        // A tool that begins or ceases to use a var reports that itself.
        "vars" => {
            (widening_unless(difference.old.is_none() || difference.new.is_none()), "var-changed")
        }
        "rateLimit" => (widening_unless(difference.is_stricter_rate()), "rate-limit-changed"),
        "session" => {
            let rank = |value: Option<&Json>| {
                let mode = SessionMode::parse(value?.as_str()?)?;
                SHARING.iter().position(|known| *known == mode)
            };
            let ranks = rank(difference.old).zip(rank(difference.new));
            (widening_unless(ranks.is_some_and(|(old, new)| new < old)), "session-changed")
        }
        _ => (Effect::Widening, "upstream-moved"),
    }
}

fn facts(side: &Side, written: &Written, upstream: &Upstream) -> Facts {
    let mut facts = Facts::of(&respelt(&written.json, None));
    facts.0.retain(|key, _| !NOT_COMPARED.contains(&section(key)));
    facts.settle("transport", upstream.transport.name());
    match &upstream.transport {
        Transport::Rest(url) if url.query().is_none() => {
            facts.settle("url", url.as_str().trim_end_matches('/'));
        }
        Transport::StreamableHttp(url) | Transport::Sse(url) | Transport::Rest(url) => {
            facts.settle("url", url);
        }
        Transport::Stdio(_) => settle_command(&mut facts, side, written),
    }
    facts.settle("timeout", format!("{:?}", upstream.timeout));
    facts.settle("protocol", upstream.protocol.map_or("auto", |revision| revision.as_str()));
    facts.settle("session", upstream.session.mode.word());
    facts.settle("idleTimeout", format!("{:?}", upstream.session.idle_timeout));
    facts.settle("maxSessions", upstream.session.max_sessions);
    facts.settle("maxConcurrency", upstream.max_concurrency);
    facts.settle("maxResponseBytes", upstream.max_response_bytes);
    for key in ["tls.ca", "tls.cert"] {
        facts.read_pem(key, &written.origin.file);
    }
    settle_auth(&mut facts, upstream);
    facts
}

fn settle_command(facts: &mut Facts, side: &Side, written: &Written) {
    if let Some(Json::List(words)) = facts.0.get_mut("command") {
        words.iter_mut().for_each(|word| *word = (&*word.to_text()).into());
    }
    // A relative `cwd` moves with its file.
    let Some(cwd) = facts.0.get("cwd").map(Json::to_text) else { return };
    let file = written.origin.file.strip_prefix(side.root).unwrap_or(&written.origin.file);
    let mut path = PathBuf::new();
    for step in file.with_file_name(&*cwd).components() {
        match step {
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            Component::CurDir => {}
            _ => path.push(step),
        }
    }
    facts.settle("cwd", path.display());
}

fn settle_auth(facts: &mut Facts, upstream: &Upstream) {
    let Some(auth) = &upstream.auth else { return };
    facts.settle("auth.header", &auth.header);
    facts.settle("auth.prefix", auth.prefix.trim_end());
    let (url, ttl) = match &auth.credential {
        Credential::Ensure(ensure) => (&ensure.url, ensure.ttl),
        Credential::TokenExchange { client, .. } | Credential::ClientCredentials(client) => {
            facts.settle("auth.clientAuth", if client.secret_in_form { "post" } else { "basic" });
            (&client.url, client.ttl)
        }
        Credential::Bearer(_) | Credential::Forward => return,
    };
    facts.settle("auth.ttl", format!("{ttl:?}"));
    if !facts.0.get("url").is_some_and(has_reference) {
        facts.settle("auth.url", url);
    }
}
