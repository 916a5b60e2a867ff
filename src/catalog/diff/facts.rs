//! Compiled settings as a flat set of values, under the keys that a manifest gives them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use aws_lc_rs::digest::{SHA256, digest};
use url::Url;

use super::change::{Effect, Notes, quoted};
use super::written::{Written, reads_environment, respelt, spelling};
use crate::catalog::{Network, RateLimit};
use crate::json::Json;
use crate::manifest::{Quantity, Rate};
use crate::projection::Query;
use crate::template::{Part, Piece, Reference, Template, Text};

#[derive(Clone, Default)]
pub(super) struct Fact {
    /// What is compared. Values that act differently never read the same here.
    pub(super) exact: String,
    /// What a report may show, if its own check for credentials passes.
    pub(super) shown: Option<String>,
}

/// Each value under its chain of keys, such as `auth.headers.x-open-key`. A list is one value.
pub(super) struct Facts<'a> {
    pub(super) all: BTreeMap<String, Fact>,
    pub(super) written: &'a Written,
}

/// A key whose value differs.
pub(super) struct Difference<'a> {
    pub(super) key: &'a str,
    pub(super) old: Option<&'a Fact>,
    pub(super) new: Option<&'a Fact>,
}

impl<'a> Facts<'a> {
    pub(super) fn new(written: &'a Written) -> Self {
        Self { all: BTreeMap::new(), written }
    }

    /// A key that is given twice is compared by both values, and shows the second.
    pub(super) fn add(&mut self, key: &str, exact: impl Display, shown: Option<String>) {
        let fact = self.all.entry(key.into()).or_default();
        let separator = if fact.exact.is_empty() { "" } else { "\0" };
        *fact = Fact { exact: format!("{}{separator}{exact}", fact.exact), shown };
    }

    pub(super) fn set(&mut self, key: &str, value: impl Display) {
        self.add(key, &value, Some(value.to_string()));
    }

    pub(super) fn maybe(&mut self, key: &str, value: &Option<impl Display>) {
        value.iter().for_each(|value| self.set(key, value));
    }

    pub(super) fn url(&mut self, key: &str, url: &str) {
        // The stand-in for a URL that is unknown offline has all its words in its host name.
        self.add(key, url, (!url.contains(".invalid")).then(|| url.into()));
    }

    pub(super) fn query(&mut self, key: &str, query: &Query) {
        let steps = query.steps().iter().map(|step| {
            (step.descendant, Vec::from_iter(step.selectors.iter().map(super::reach::spelling)))
        });
        self.add(key, format!("{:?}", Vec::from_iter(steps)), Some(query.as_str().into()));
    }

    pub(super) fn text(&mut self, key: &str, text: &Text) {
        let (exact, shown): (Vec<_>, String) =
            text.parts.iter().map(|part| self.part(part)).unzip();
        self.add(key, format!("{exact:?}"), Some(shown));
    }

    pub(super) fn texts<'t>(
        &mut self,
        key: &str,
        named: impl IntoIterator<Item = &'t (impl AsRef<str> + 't, Text)>,
    ) {
        named.into_iter().for_each(|(name, text)| self.text(&below(key, name.as_ref()), text));
    }

    /// What is compared of a part, and how a manifest spells it.
    fn part(&self, part: &Part) -> (String, String) {
        let hash = |bytes: &[u8]| format!("{:?}", digest(&SHA256, bytes));
        let piece = match part.clone() {
            Part::Literal(text) => Piece::Literal(text),
            Part::Argument(path) => Piece::Reference(Reference::Argument(path)),
            Part::Trusted { value, optional } => {
                Piece::Reference(Reference::Trusted { value, optional })
            }
            Part::Secret(source) => {
                let secret = source.current();
                let Some((place, mut content)) = self.written.file(secret.expose()) else {
                    // Offline, a secret reads as its own reference.
                    let shown = self.written.origin().map_or("***", |_| secret.expose());
                    return (format!("${{{}}}", hash(secret.expose().as_bytes())), shown.into());
                };
                let shown = format!("${{file:{}}}", place.display());
                // A certificate or a public key is the same wherever it is kept. A secret's file may
                // be one that each deployment fills in, so its place counts as well.
                let text = String::from_utf8_lossy(&content);
                let is_public = text.contains("-----BEGIN ") && !text.contains("PRIVATE KEY");
                content.retain(|byte| *byte != b'\r');
                let place = if is_public && place.is_relative() { "" } else { &shown };
                return (format!("{place}${{{}}}", hash(content.trim_ascii())), shown);
            }
        };
        (spelling(&piece), spelling(&piece))
    }

    pub(super) fn template(&mut self, key: &str, template: &Template) {
        match template {
            Template::Object(members) if members.is_empty() => self.set(key, "{}"),
            Template::Object(members) => {
                members.iter().for_each(|(name, value)| self.template(&below(key, name), value));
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
        let Network { ca, client_identity, proxy } = network;
        ca.iter().for_each(|ca| self.text("tls.ca", ca));
        if let Some((cert, key)) = client_identity {
            self.text("tls.cert", cert);
            self.text("tls.key", key);
        }
        proxy.iter().map(Url::as_str).for_each(|url| self.url("proxy", url));
    }

    pub(super) fn rate_limit(&mut self, limit: &RateLimit) {
        let RateLimit { per_user, per_tenant } = limit;
        for (key, rate) in [("rateLimit.perUser", per_user), ("rateLimit.perTenant", per_tenant)] {
            self.maybe(key, &rate.map(|Rate { calls, period }| format!("{calls}/{period:?}")));
        }
    }

    /// Adds each value of a document that the environment has a part in, as it is written.
    pub(super) fn variables(&mut self, key: &str, value: &Json) {
        if let Json::Object(members) = value {
            members.iter().for_each(|(name, member)| self.variables(&below(key, name), member));
        } else {
            let value = respelt(value, self.written.json.get("vars"));
            if reads_environment(&value) {
                self.add(key, &value, Some(value.to_text().into()));
            }
        }
    }

    /// The same for all of the document but these keys.
    pub(super) fn variables_except(&mut self, keys: &[&str]) {
        let members = self.written.json.members().iter().filter(|(key, _)| !keys.contains(&&**key));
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

pub(super) fn below(key: &str, name: &str) -> String {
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
    /// The first of its chain of keys.
    pub(super) fn section(&self) -> &str {
        self.key.split('.').next().unwrap_or(self.key)
    }

    /// Both values, where both are known and can be read.
    pub(super) fn values<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Option<(T, T)> {
        parse(&self.old?.exact).zip(parse(&self.new?.exact))
    }

    /// The rules that tools and upstreams share. `code` is for a difference that none of them covers.
    pub(super) fn rule(&self, code: &'static str) -> (Effect, &'static str) {
        match self.section() {
            "timeout" => (Effect::Other, "setting-changed"),
            // It was on, and now a variable decides.
            "enabled" => match (self.old, self.new) {
                (None, Some(new)) if new.exact.ends_with(":-true}\"") => {
                    (Effect::Other, "setting-changed")
                }
                (None, _) => (Effect::Breaking, "disabled"),
                _ => (Effect::Widening, "enabled"),
            },
            "rateLimit" => {
                let scaled =
                    |rate: Rate, by: Rate| u128::from(rate.calls.get()) * by.period.as_nanos();
                // Fewer calls must get through both at once and over time.
                let is_lower = |(old, new): (Rate, Rate)| {
                    new.calls <= old.calls && scaled(new, old) <= scaled(old, new)
                };
                let is_stricter =
                    self.old.is_none() || self.values(Rate::parse).is_some_and(is_lower);
                (Effect::widening_unless(is_stricter), "rate-limit-changed")
            }
            _ => (Effect::Widening, code),
        }
    }

    /// `whose` begins the sentence.
    pub(super) fn note(
        &self,
        whose: &str,
        (effect, code): (Effect, &'static str),
        notes: &mut Notes,
    ) {
        let key = quoted(self.key);
        let shown = |fact: &Fact| Some(quoted(&(notes.show)(self.key, fact.shown.as_ref()?)?));
        let what = match (self.old.map(shown), self.new.map(shown)) {
            (Some(Some(old)), Some(Some(new))) if old != new => {
                format!("changed from {old} to {new}")
            }
            (Some(_), Some(_)) => "changed".into(),
            (None, Some(Some(new))) => format!("is now set to {new}"),
            (None, _) => "is now set".into(),
            (Some(Some(old)), None) => format!("is no longer set to {old}"),
            (Some(None), None) => "is no longer set".into(),
        };
        notes.add(effect, code, format!("{whose}{key} {what}"));
    }
}
