//! Translates the values in a desktop client's settings: placeholders become `${…}` references, and
//! credentials become `${secret:NAME}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::plan::Variable;
use crate::authoring::credentials::{looks_secret, without_credentials};
use crate::authoring::names::{NameAllocator, ascii_words, variable};
use crate::authoring::yaml::literal;
use crate::manifest::keywords::{among, may_be_credential};

const MAX_VARIABLE: usize = 100;
/// A variable that starts with one of these words does not say which service it belongs to.
const GENERIC: &str = "ACCESS API APP AUTH BEARER CLIENT DATABASE DB PRIVATE SECRET TOOLGATE";

/// Matches `${name}` or `${name:-default}`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?<name>[^}]*?)(:-(?<default>[^}]*))?\}").expect("the pattern is valid")
});

/// Translates one server's values, and collects the variables that its manifest will need.
pub(super) struct Translator<'a> {
    pub(super) upstream: &'a str,
    /// The server's name in the client's file.
    pub(super) label: &'a str,
    /// All servers share this, so that two credentials never get the same name.
    names: &'a mut NameAllocator,
    pub(super) variables: Vec<Variable>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(upstream: &'a str, label: &'a str, names: &'a mut NameAllocator) -> Self {
        Self { upstream, label, names, variables: Vec::new() }
    }

    /// Returns a reference to a new secret. `location` tells the user where to find its value.
    pub(super) fn secret(&mut self, name: &str, location: &str) -> String {
        // `GITHUB_TOKEN` keeps its familiar name. A generic `API_KEY` gets the upstream as a
        // prefix.
        let is_variable = name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
        let is_distinct = name.split_once('_').is_some_and(|(first, _)| !among(GENERIC, first));
        let wanted =
            if is_variable && is_distinct { name.into() } else { variable(self.upstream, name) };
        let name = self.names.claim(&wanted, MAX_VARIABLE);
        let hint = format!("{location} of the server `{}`", self.label);
        self.variables.push(Variable { name: name.clone(), hint });
        format!("${{secret:{name}}}")
    }

    /// Translates an environment value, a header or a command-line argument that is called `name`.
    pub(super) fn value(&mut self, name: &str, text: &str, location: &str) -> String {
        // The name of a placeholder is not secret, but its default may be.
        let own = PLACEHOLDER.replace_all(text, "$default");
        let has_placeholder = own != text;
        if !(looks_secret(name, &own) || has_placeholder && may_be_credential(name)) {
            return self.translated(text, false);
        }
        let is_scheme =
            |word: &str| among("bearer basic token apikey", &word.trim().to_ascii_lowercase());
        if has_placeholder && (own.trim().is_empty() || is_scheme(&own)) {
            return self.translated(text, true);
        }
        match text.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, _)) => {
                let is_unnamed = name.is_empty() || name.eq_ignore_ascii_case("authorization");
                let name = if is_unnamed { "token" } else { name };
                let secret = self.secret(name, &format!("without `{scheme}`, {location}"));
                format!("{scheme} {secret}")
            }
            None if name.is_empty() && text.contains("://") => self.secret("url", location),
            None => self.secret(name, location),
        }
    }

    /// Translates a URL, and replaces only the credentials in it.
    pub(super) fn url(&mut self, url: &str, location: &str) -> String {
        // A manifest cannot contain NUL, so it can mark the secrets while the rest is translated.
        const MARK: &str = "\0";
        let mut secrets = Vec::new();
        let marked = without_credentials(&url.replace(MARK, ""), |name| {
            secrets.push(self.secret(name, &format!("the `{name}` in {location}")));
            MARK.into()
        });
        let secrets = secrets.into_iter().chain([String::new()]);
        marked
            .split(MARK)
            .zip(secrets)
            .map(|(text, secret)| self.translated(text, false) + &secret)
            .collect()
    }

    /// Translates the placeholders in a text that contains no literal credential.
    pub(super) fn translated(&mut self, text: &str, is_secret: bool) -> String {
        // A `${` after the last `}` is never closed, so it is plain text.
        let (closed, rest) = text.split_at(text.rfind('}').map_or(0, |at| at + 1));
        let translate = |found: &Captures| self.placeholder(found, is_secret);
        PLACEHOLDER.replace_all(closed, translate).into_owned() + &literal(rest)
    }

    fn placeholder(&mut self, found: &Captures, is_secret: bool) -> String {
        let (head, default) = (&found["name"], found.name("default").map(|it| it.as_str()));
        let (name, hint) = match head.split_once(':').unwrap_or(("env", head)) {
            ("env", "pathSeparator" | "/") => return "/".into(),
            ("env", "userHome" | "HOME") => return "${HOME}".into(),
            ("env", "workspaceFolder" | "workspaceRoot") => {
                ("WORKSPACE_FOLDER".into(), "the folder that the editor had open".into())
            }
            ("env", name)
                if !name.starts_with(|c: char| c.is_ascii_digit())
                    && !ascii_words(name).is_empty() =>
            {
                (
                    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
                    "what the client read from its environment".into(),
                )
            }
            (_, id) => (variable(self.upstream, id), format!("what the client put for `{head}`")),
        };
        let is_secret = is_secret
            || head.starts_with("input:")
            || default
                .map_or_else(|| may_be_credential(&name), |default| looks_secret(&name, default));
        if let Some(default) = default.filter(|default| !is_secret && !default.contains("${")) {
            return format!("${{{name}:-{default}}}");
        }
        self.variables.push(Variable { name: name.clone(), hint });
        if is_secret { format!("${{secret:{name}}}") } else { format!("${{{name}}}") }
    }
}
