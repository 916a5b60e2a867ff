//! A document as a flat set of values, so that two are compared key by key, and how a difference
//! reads without showing a credential.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::change::quoted;
use super::written::has_reference;
use crate::authoring::credentials::{looks_secret, without_credentials};
use crate::authoring::input::read_text;
use crate::json::Json;
use crate::manifest::{Quantity, Rate};
use crate::template::{self, Piece, Reference};

/// Each value under its chain of keys, such as `auth.headers.x-open-key`. A list is one value.
#[derive(Default)]
pub(super) struct Facts(pub(super) BTreeMap<String, Json>);

/// A key whose value differs.
pub(super) struct Difference<'a> {
    pub(super) key: &'a str,
    pub(super) old: Option<&'a Json>,
    pub(super) new: Option<&'a Json>,
}

impl Facts {
    pub(super) fn of(value: &Json) -> Self {
        let mut facts = Self::default();
        facts.add("", value);
        facts
    }

    fn add(&mut self, path: &str, value: &Json) {
        let is_headers = path == "headers" || path.ends_with(".headers");
        for (name, member) in value.members() {
            let name = if is_headers { name.to_ascii_lowercase() } else { name.clone() };
            let name = if name.contains(['.', '"']) { format!("{name:?}") } else { name };
            let key = if path.is_empty() { name } else { format!("{path}.{name}") };
            let is_empty_section = (path.is_empty() && key != "body" || key.ends_with(".headers"))
                && matches!(member, Json::Null | Json::Object(_));
            match member {
                _ if is_empty_section || !member.members().is_empty() => self.add(&key, member),
                // These are texts, with or without quotes.
                _ if is_headers || path == "env" => {
                    _ = self.0.insert(key, (&*member.to_text()).into())
                }
                _ => _ = self.0.insert(key, member.clone()),
            }
        }
    }

    /// Puts the compiled value, which has one spelling, in place of one that is absent or literal.
    pub(super) fn settle(&mut self, key: &str, compiled: impl ToString) {
        if !self.0.get(key).is_some_and(has_reference) {
            self.0.insert(key.into(), Json::String(compiled.to_string()));
        }
    }

    /// Puts a certificate's or key's text in place of its path, which a swapped file would not change.
    pub(super) fn read_pem(&mut self, key: &str, manifest: &Path) {
        let path = self.0.get(key).filter(|value| !has_reference(value)).and_then(Json::as_str);
        let path = path.map(|path| manifest.with_file_name(path)).filter(|path| path.is_file());
        if let Some(text) = path.and_then(|path| read_text(&path).ok()) {
            self.0.insert(key.into(), Json::String(text.split_whitespace().collect()));
        }
    }

    pub(super) fn differences<'a>(&'a self, new: &'a Self) -> Vec<Difference<'a>> {
        let keys: BTreeSet<_> = self.0.keys().chain(new.0.keys()).collect();
        let differing = |key: &'a String| match (self.0.get(key), new.0.get(key)) {
            (Some(old), Some(new)) if old.is_same(new) => None,
            (old, new) => Some(Difference { key, old, new }),
        };
        keys.into_iter().filter_map(differing).collect()
    }
}

/// The first of a chain of keys.
pub(super) fn section(key: &str) -> &str {
    key.split('.').next().unwrap_or(key)
}

impl Difference<'_> {
    /// `prefix` goes before the key.
    pub(super) fn describe(&self, prefix: &str) -> String {
        let key = quoted(&format!("{prefix}{}", self.key));
        let shown = |value| shown(self.key, value).map(|text| quoted(&text));
        match (self.old.map(shown), self.new.map(shown)) {
            (Some(Some(old)), Some(Some(new))) if old != new => {
                format!("{key} changed from {old} to {new}")
            }
            (Some(_), Some(_)) => format!("{key} changed"),
            (None, Some(Some(new))) => format!("{key} is now set to {new}"),
            (None, _) => format!("{key} is now set"),
            (Some(Some(old)), None) => format!("{key} is no longer set to {old}"),
            (Some(None), None) => format!("{key} is no longer set"),
        }
    }

    /// Whether a `rateLimit` lets fewer calls through, at once and over time.
    pub(super) fn is_stricter_rate(&self) -> bool {
        let rate = |value: &Json| Rate::parse(value.as_str()?);
        match (self.old.map(rate), self.new.map(rate)) {
            (None, _) => true,
            (Some(Some(old)), Some(Some(new))) => {
                let scaled =
                    |rate: Rate, by: Rate| u128::from(rate.calls.get()) * by.period.as_nanos();
                new.calls <= old.calls && scaled(new, old) <= scaled(old, new)
            }
            _ => false,
        }
    }

    /// Whether it is one rate, spelt in two ways.
    pub(super) fn is_same_rate(&self) -> bool {
        let rate = |value: Option<&Json>| Rate::parse(value?.as_str()?);
        rate(self.old).is_some_and(|old| Some(old) == rate(self.new))
    }
}

/// A value as a report may show it. A literal is withheld wherever people put credentials.
pub(super) fn shown(key: &str, value: &Json) -> Option<String> {
    let text = value.to_text();
    let is_named = |piece: &Piece| match piece {
        Piece::Literal(_) => false,
        Piece::Reference(reference) => {
            !matches!(reference, Reference::Environment { default: Some(_), .. })
        }
    };
    if template::parse(&text).is_ok_and(|pieces| pieces.iter().all(is_named)) {
        return Some(text.into());
    }
    let is_risky = |step: &str| {
        matches!(step, "headers" | "env" | "command" | "vars" | "tls" | "publicKey")
            || matches!(step, "token" | "secret" | "clientSecret" | "key")
    };
    if key.split('.').any(is_risky) || key.starts_with("auth.body") {
        return None;
    }
    let name = key.rsplit('.').next().unwrap_or(key);
    if name.to_ascii_lowercase().ends_with("url") || matches!(name, "proxy" | "issuer") {
        return Some(without_credentials(&text, |_| "***".into()));
    }
    (!looks_secret("", &text)).then(|| text.into())
}
