//! Changes to an Upstream. Any change to where it is, or to who it is called as, is widening.

use super::Side;
use super::change::{Effect, Notes, quoted};
use super::facts::{Difference, Facts};
use super::written::{Written, reads_environment};
use crate::catalog::{
    Auth, Command, Credential, Ensure, Expiry, OAuth, SessionMode, SessionPolicy, Transport,
    Upstream,
};
use crate::manifest::{AuthType, Choice, Kind};

/// From the mode that shares least to the one that shares most.
const SHARING: [SessionMode; 4] =
    [SessionMode::Call, SessionMode::Conversation, SessionMode::User, SessionMode::Shared];

pub(super) fn compare(sides: [&Side; 2], name: &str, notes: &mut Notes) {
    let [old, new] = sides.map(|side| {
        Some(facts(side.catalog.upstreams.get(name)?, side.written(Kind::Upstream, name)))
    });
    match (old, new) {
        (None, None) => {}
        (None, Some(new)) if new.written.is_off => notes.other("added", "is new, and disabled"),
        (None, Some(new)) => {
            let url = new
                .all
                .get("url")
                .map(|url| url.shown.as_ref().and_then(|url| (notes.show)("url", url)));
            let what = url.map_or("runs a program".into(), |url| {
                format!("calls {}", quoted(&url.unwrap_or_default()))
            });
            notes.widening("added", format!("is new, and {what}"));
        }
        // Its tools, which must have gone or moved, say what that breaks.
        (Some(_), None) => notes.other("removed", "is removed"),
        (Some(old), Some(new)) => {
            old.differences(&new).for_each(|it| it.note("", rule(&it), notes));
            if new.written.is_off {
                notes.while_disabled();
            }
            match (old.written.is_off, new.written.is_off) {
                (true, false) => notes.widening("enabled", "is now enabled"),
                (false, true) => notes.breaking("disabled", "is now disabled"),
                _ => {}
            }
        }
    }
}

fn rule(difference: &Difference) -> (Effect, &'static str) {
    match difference.section() {
        "protocol" | "idleTimeout" | "maxSessions" | "maxConcurrency" | "maxResponseBytes" => {
            (Effect::Other, "setting-changed")
        }
        "auth" if difference.key == "auth.ttl" => (Effect::Other, "setting-changed"),
        "auth" => (Effect::Widening, "auth-changed"),
        "headers" | "env" => (Effect::Widening, "sent-value-changed"),
        "session" => {
            let ranks = difference.values(|word| SHARING.iter().position(|it| it.word() == word));
            (Effect::widening_unless(ranks.is_some_and(|(old, new)| new < old)), "session-changed")
        }
        _ => difference.rule("upstream-moved"),
    }
}

fn facts<'a>(upstream: &Upstream, written: &'a Written) -> Facts<'a> {
    let Upstream {
        name: _,
        transport,
        timeout,
        headers,
        auth,
        network,
        protocol,
        session: SessionPolicy { mode, idle_timeout, max_sessions },
        rate_limit,
        max_concurrency,
        max_response_bytes,
    } = upstream;
    let mut facts = Facts::new(written);
    facts.set("transport", transport.kind().as_str());
    match transport {
        Transport::Rest(url) if url.query().is_none() => {
            facts.url("url", url.as_str().trim_end_matches('/'))
        }
        Transport::StreamableHttp(url) | Transport::Sse(url) | Transport::Rest(url) => {
            facts.url("url", url.as_str())
        }
        Transport::Stdio(Command { argv, env, cwd }) => {
            argv.iter().for_each(|word| facts.text("command", word));
            facts.texts("env", env);
            facts.maybe("cwd", &cwd.as_ref().map(|cwd| written.locate(cwd).display().to_string()));
        }
    }
    facts.set("timeout", format!("{timeout:?}"));
    facts.texts("headers", headers);
    facts.network(network);
    facts.set("protocol", protocol.map_or("auto", |revision| revision.as_str()));
    facts.set("session", mode.word());
    facts.set("idleTimeout", format!("{idle_timeout:?}"));
    facts.set("maxSessions", max_sessions);
    facts.rate_limit(rate_limit);
    facts.set("maxConcurrency", max_concurrency);
    facts.set("maxResponseBytes", max_response_bytes);
    auth.iter().for_each(|auth| add_auth(auth, &mut facts));
    // `vars` and `result` count where they are used.
    facts.variables_except(&["description", "vars", "result"]);
    // These follow `url` where they are relative or absent, wherever a variable then points it.
    if facts
        .all
        .get("url")
        .and_then(|url| url.shown.as_deref())
        .is_some_and(|url| reads_environment(&url.into()))
    {
        for key in ["url", "resource"] {
            let Some(value) = written.json.at(&["auth", key]).filter(|it| it.as_str().is_some())
            else {
                continue;
            };
            facts.add(&format!("auth.{key}"), value, Some(value.to_text().into()));
        }
    }
    facts
}

fn add_auth(auth: &Auth, facts: &mut Facts) {
    let Auth { credential, scope, header, prefix } = auth;
    facts.maybe("auth.scope", scope);
    facts.set("auth.header", header);
    facts.set("auth.prefix", prefix);
    let kind = match credential {
        Credential::Ensure(Ensure { url, headers, body, token, expiry, ttl }) => {
            facts.url("auth.url", url.as_str());
            facts.texts("auth.headers", headers);
            body.iter().for_each(|body| facts.template("auth.body", body));
            facts.query("auth.tokenPath", token);
            match expiry {
                Some(Expiry::In(path)) => facts.query("auth.expiresInPath", path),
                Some(Expiry::At(path)) => facts.query("auth.expiresAtPath", path),
                None => {}
            }
            facts.set("auth.ttl", format!("{ttl:?}"));
            AuthType::Ensure
        }
        Credential::TokenExchange { client, subject_token_type } => {
            add_client(client, facts);
            facts.set("auth.subjectTokenType", subject_token_type);
            AuthType::TokenExchange
        }
        Credential::ClientCredentials(client) => {
            add_client(client, facts);
            AuthType::ClientCredentials
        }
        Credential::Bearer(token) => {
            facts.text("auth.token", token);
            AuthType::Bearer
        }
        Credential::Forward => AuthType::Forward,
    };
    facts.set("auth.type", kind.word());
}

fn add_client(client: &OAuth, facts: &mut Facts) {
    let OAuth { url, headers, client_id, client_secret, secret_in_form, audience, resource, ttl } =
        client;
    facts.url("auth.url", url.as_str());
    facts.texts("auth.headers", headers);
    facts.text("auth.clientId", client_id);
    client_secret.iter().for_each(|secret| facts.text("auth.clientSecret", secret));
    facts.set("auth.clientAuth", if *secret_in_form { "post" } else { "basic" });
    facts.maybe("auth.audience", audience);
    resource.iter().for_each(|resource| facts.url("auth.resource", resource));
    facts.set("auth.ttl", format!("{ttl:?}"));
}
