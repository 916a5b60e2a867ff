//! Flattens compiled settings into a map under their manifest keys, so that two can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use aws_lc_rs::digest::{SHA256, digest};

use super::change::{ChangeEffect, ChangeList, quoted};
use super::raw_document::{RawDocument, normalize_references, reads_environment};
use crate::catalog::{Network, RateLimit};
use crate::json::Json;
use crate::manifest::{Rate, ScalarValue};
use crate::projection::Query;
use crate::template::{Part, Piece, Reference, Template, Text};

#[derive(Clone, Default)]
pub(super) struct FlatValue {
    /// The text that is compared. Two values that behave differently never have the same text.
    pub(super) exact: String,
    /// The text to print, which is still checked for credentials first.
    pub(super) shown: Option<String>,
    /// It reads a file that is missing or empty, as one that Git ignores is in a fresh checkout.
    pub(super) lacks_file: bool,
}

/// A document's values by dotted key, such as `auth.headers.x-open-key`. A list is one value.
pub(super) struct FlatSettings<'a> {
    pub(super) all: BTreeMap<String, FlatValue>,
    pub(super) raw: &'a RawDocument,
}

/// A key whose value differs.
pub(super) struct Difference<'a> {
    pub(super) key: &'a str,
    pub(super) old: Option<&'a FlatValue>,
    pub(super) new: Option<&'a FlatValue>,
}

impl<'a> FlatSettings<'a> {
    pub(super) fn new(raw: &'a RawDocument) -> Self {
        Self { all: BTreeMap::new(), raw }
    }

    /// If a key is added twice, both values are compared and the second is printed.
    pub(super) fn add(&mut self, key: &str, exact: impl Display, shown: Option<String>) {
        let flat = self.all.entry(key.into()).or_default();
        let separator = if flat.exact.is_empty() { "" } else { "\0" };
        flat.exact += &format!("{separator}{exact}");
        flat.shown = shown;
    }

    pub(super) fn set(&mut self, key: &str, value: impl Display) {
        self.add(key, &value, Some(value.to_string()));
    }

    pub(super) fn set_optional(&mut self, key: &str, value: &Option<impl Display>) {
        value.iter().for_each(|value| self.set(key, value));
    }

    pub(super) fn shown(&self, key: &str) -> Option<&str> {
        self.all.get(key)?.shown.as_deref()
    }

    pub(super) fn url(&mut self, key: &str, url: &str) {
        // Offline, an unknown URL becomes a placeholder under `.invalid` whose host name holds all
        // of the original text, so it is not printed.
        self.add(key, url, (!url.contains(".invalid")).then(|| url.into()));
    }

    pub(super) fn query(&mut self, key: &str, query: &Query) {
        let steps = query.steps().iter().map(|step| {
            (step.descendant, Vec::from_iter(step.selectors.iter().map(ToString::to_string)))
        });
        self.add(key, format!("{:?}", Vec::from_iter(steps)), Some(query.as_str().into()));
    }

    pub(super) fn text(&mut self, key: &str, text: &Text) {
        let mut lacks_file = false;
        let (exact, shown): (Vec<_>, String) =
            text.parts.iter().map(|part| self.part(part, &mut lacks_file)).unzip();
        self.add(key, format!("{exact:?}"), Some(shown));
        self.all.entry(key.into()).or_default().lacks_file |= lacks_file;
    }

    pub(super) fn texts<'t>(
        &mut self,
        key: &str,
        named: impl IntoIterator<Item = &'t (impl AsRef<str> + 't, Text)>,
    ) {
        named.into_iter().for_each(|(name, text)| self.text(&child_key(key, name.as_ref()), text));
    }

    /// Returns the text to compare for a part of a template, and the text to print. It sets
    /// `lacks_file` if the part reads a file that is missing or empty.
    fn part(&self, part: &Part, lacks_file: &mut bool) -> (String, String) {
        let hash = |bytes: &[u8]| format!("{:?}", digest(&SHA256, bytes));
        let piece = match part.clone() {
            Part::Literal(text) => Piece::Literal(text),
            Part::Argument(path) => Piece::Reference(Reference::Argument(path)),
            Part::PageToken(first) => {
                Piece::Reference(Reference::PageToken(first.map(|first| first.to_string())))
            }
            Part::RequestId => Piece::Reference(Reference::RequestId),
            Part::Output(output) => Piece::Reference(Reference::Output(output)),
            Part::Trusted { value, optional } => {
                Piece::Reference(Reference::Trusted { value, optional })
            }
            Part::Secret(source) => {
                let secret = source.current();
                let Some((place, mut content)) = self.raw.file(secret.expose()) else {
                    // Offline, a secret's value is its reference, which is safe to print.
                    let shown = self.raw.origin().map_or("***", |_| secret.expose());
                    return (format!("${{{}}}", hash(secret.expose().as_bytes())), shown.into());
                };
                *lacks_file |= content.is_empty();
                let shown = format!("${{file:{}}}", place.display());
                // A certificate or a public key is compared by content alone. A secret's file may
                // be filled in by each deployment, so its path is compared too.
                let text = String::from_utf8_lossy(&content);
                let is_public = text.contains("-----BEGIN ") && !text.contains("PRIVATE KEY");
                content.retain(|byte| *byte != b'\r');
                let place = if is_public && place.is_relative() { "" } else { &shown };
                return (format!("{place}${{{}}}", hash(content.trim_ascii())), shown);
            }
        };
        (piece.to_source(), piece.to_source())
    }

    pub(super) fn template(&mut self, key: &str, template: &Template) {
        match template {
            Template::Object(members) if members.is_empty() => self.set(key, "{}"),
            Template::Object(members) => {
                members
                    .iter()
                    .for_each(|(name, value)| self.template(&child_key(key, name), value));
            }
            Template::Constant(value) => self.add(key, value, Some(value.to_text().into())),
            Template::Text(text) => self.text(key, text),
            Template::List(items) => {
                self.add(key, format!("{} items", items.len()), None);
                for (index, item) in items.iter().enumerate() {
                    self.template(&format!("{key}[{index}]"), item);
                }
            }
        }
    }

    pub(super) fn network(&mut self, network: &Network) {
        let Network { ca, client_identity, proxy, no_proxy, charset } = network;
        self.set_optional("charset", &charset.map(|it| it.name()));
        ca.iter().for_each(|ca| self.text("tls.ca", ca));
        if let Some((cert, key)) = client_identity {
            self.text("tls.cert", cert);
            self.text("tls.key", key);
        }
        proxy.iter().for_each(|url| self.url("proxy", url.as_str()));
        self.set_optional("noProxy", &(!no_proxy.is_empty()).then(|| no_proxy.join(",")));
    }

    pub(super) fn rate_limit(&mut self, limit: &RateLimit) {
        let RateLimit { per_user, per_tenant } = limit;
        for (key, rate) in [("rateLimit.perUser", per_user), ("rateLimit.perTenant", per_tenant)] {
            if let Some(Rate { calls, period }) = rate {
                self.set(key, format!("{calls}/{period:?}"));
            }
        }
    }

    /// Adds, unexpanded, each value that refers to an environment variable or a secret.
    pub(super) fn variables(&mut self, key: &str, value: &Json) {
        if let Json::Object(members) = value {
            members.iter().for_each(|(name, member)| self.variables(&child_key(key, name), member));
        } else {
            let value = normalize_references(value, self.raw.json.get("vars"));
            if reads_environment(&value) {
                self.add(key, &value, Some(value.to_text().into()));
            }
        }
    }

    /// Applies [`Self::variables`] to the whole document, except for these top-level keys.
    pub(super) fn variables_except(&mut self, keys: &[&str]) {
        let members = self.raw.json.members().iter().filter(|(key, _)| !keys.contains(&&**key));
        members.for_each(|(key, value)| self.variables(key, value));
    }

    pub(super) fn differences(&'a self, new: &'a Self) -> impl Iterator<Item = Difference<'a>> {
        let keys: BTreeSet<_> = self.all.keys().chain(new.all.keys()).collect();
        keys.into_iter().filter_map(|key| match (self.all.get(key), new.all.get(key)) {
            (Some(old), Some(new)) if old.exact == new.exact => None,
            (old, new) => Some(Difference { key, old, new }),
        })
    }
}

pub(super) fn child_key(key: &str, name: &str) -> String {
    let name = if key.ends_with("headers") && key.matches('.').count() < 2 {
        &name.to_ascii_lowercase()
    } else {
        name
    };
    let is_plain = !name.is_empty() && !name.contains(['.', '"', '[']);
    let name = if is_plain { name.to_owned() } else { format!("{name:?}") };
    if key.is_empty() { name } else { format!("{key}.{name}") }
}

impl Difference<'_> {
    /// Returns the first part of the dotted key.
    pub(super) fn section(&self) -> &str {
        self.key.split('.').next().unwrap_or(self.key)
    }

    pub(super) fn is_removal(&self) -> bool {
        self.new.is_none()
    }

    /// Returns the old and the new value, if both are set and can be parsed.
    pub(super) fn values<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Option<(T, T)> {
        parse(&self.old?.exact).zip(parse(&self.new?.exact))
    }

    /// Classifies the settings that tools and upstreams share. Any other is widening, with `code`.
    pub(super) fn classify(&self, code: &'static str) -> (ChangeEffect, &'static str) {
        match self.section() {
            "timeout" => (ChangeEffect::Other, "setting-changed"),
            // `enabled` is only recorded when a variable decides it, so `None` means a fixed value.
            "enabled" => match (self.old, self.new) {
                (None, Some(new)) if new.exact.ends_with(":-true}\"") => {
                    (ChangeEffect::Other, "setting-changed")
                }
                (None, _) => (ChangeEffect::Breaking, "disabled"),
                _ => (ChangeEffect::Widening, "enabled"),
            },
            "rateLimit" => {
                let scaled =
                    |rate: Rate, by: Rate| u128::from(rate.calls.get()) * by.period.as_nanos();
                // A limit is stricter only if neither its burst nor its long-run rate is higher.
                let is_lower = |(old, new): (Rate, Rate)| {
                    new.calls <= old.calls && scaled(new, old) <= scaled(old, new)
                };
                let is_stricter =
                    self.old.is_none() || self.values(Rate::parse).is_some_and(is_lower);
                (ChangeEffect::widening_unless(is_stricter), "rate-limit-changed")
            }
            _ => (ChangeEffect::Widening, code),
        }
    }

    /// Adds the difference to `changes`, as a sentence that starts with `whose`.
    pub(super) fn report_to(
        &self,
        whose: &str,
        (effect, code): (ChangeEffect, &'static str),
        changes: &mut ChangeList,
    ) {
        let key = quoted(self.key);
        let shown =
            |flat: &FlatValue| Some(quoted(&(changes.redact)(self.key, flat.shown.as_ref()?)?));
        let what = match (self.old.map(shown), self.new.map(shown)) {
            (Some(Some(old)), Some(Some(new))) if old != new => {
                format!("changed from {old} to {new}")
            }
            (Some(_), Some(_)) if self.old.map(|it| it.lacks_file) != self.new.map(|it| it.lacks_file) => {
                "reads a file that only one side has; if Git ignores it, compare two fresh checkouts".into()
            }
            (Some(_), Some(_)) => "changed".into(),
            (None, Some(Some(new))) => format!("is now set to {new}"),
            (None, _) => "is now set".into(),
            (Some(Some(old)), None) => format!("is no longer set to {old}"),
            (Some(None), None) => "is no longer set".into(),
        };
        changes.add(effect, code, format!("{whose}{key} {what}"));
    }
}
