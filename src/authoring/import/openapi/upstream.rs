//! The upstreams of a description: one for each server and set of credentials that operations use.

use std::cmp::Reverse;
use std::collections::HashMap;

use url::form_urlencoded::byte_serialize;

use super::Unfit;
use super::operation::{Operation, text};
use super::security::{Credential, alternatives};
use crate::authoring::credentials::without_credentials;
use crate::authoring::import::names::variable;
use crate::authoring::import::{Draft, UPSTREAM_FILE, UpstreamDraft, Variable};
use crate::authoring::refs::Refs;
use crate::authoring::yaml::{Yaml, literal};
use crate::json::Json;
use crate::manifest::Kind;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// As the description has it, with its variables' defaults filled in. It may be only a path.
    pub(super) server: String,
    pub(super) credentials: Vec<Credential>,
}

/// The sites, the most used first, and the index of each operation's.
pub(super) fn sites<'a>(
    refs: &Refs<'a>,
    operations: &[Operation<'a>],
    url: Option<&str>,
) -> (Vec<Site>, Vec<Result<usize, Unfit>>) {
    let options = |operation| {
        let server = server(operation, url);
        let site = |credentials| Site { server: server.clone(), credentials };
        Ok(alternatives(refs, operation)?.into_iter().map(site).collect::<Vec<_>>())
    };
    let options: Vec<Result<_, Unfit>> = operations.iter().map(options).collect();
    // How often each would do, and among equals which comes first.
    let mut ranks = HashMap::new();
    for (position, site) in options.iter().flatten().flatten().enumerate() {
        ranks.entry(site.clone()).or_insert((Reverse(0), position)).0.0 += 1;
    }
    let choices: Vec<_> = options
        .into_iter()
        .map(|sites| Ok(sites?.into_iter().min_by_key(|site| ranks[site])))
        .collect();
    let mut sites: Vec<_> = choices.iter().flatten().flatten().cloned().collect();
    sites.sort_by_key(|site| (site.credentials.is_empty(), ranks[site]));
    sites.dedup();
    // What needs no credential goes with the rest of its server, rather than to an upstream of its own.
    let (mut indexes, mut kept) = (HashMap::new(), Vec::new());
    for site in sites {
        if !indexes.contains_key(&site) {
            indexes.entry(Site { credentials: Vec::new(), ..site.clone() }).or_insert(kept.len());
            indexes.insert(site.clone(), kept.len());
            kept.push(site);
        }
    }
    let home = |site: Option<Site>| site.map_or(0, |site| indexes[&site]);
    (kept, choices.into_iter().map(|choice| choice.map(home)).collect())
}

fn server(operation: &Operation, url: Option<&str>) -> String {
    let described =
        if operation.is_swagger() { swagger_server(operation) } else { listed_server(operation) };
    let described =
        described.strip_prefix("//").map_or(described.clone(), |rest| format!("https://{rest}"));
    let server = match url {
        // A description that gives only a path leaves the host to whoever reads it.
        Some(url)
            if described.starts_with('/')
                && url.trim_end_matches('/').matches('/').count() == 2 =>
        {
            url.trim_end_matches('/').to_owned() + &described
        }
        Some(url) => url.into(),
        None => described,
    };
    server.trim_end_matches('/').into()
}

fn swagger_server(operation: &Operation) -> String {
    let value =
        |key| operation.inherited(key).and_then(Json::as_str).unwrap_or_default().trim_matches('/');
    let schemes = operation.inherited("schemes").map_or(&[][..], Json::items);
    let scheme = if schemes.contains(&"http".into()) && !schemes.contains(&"https".into()) {
        "http"
    } else {
        "https"
    };
    match value("host") {
        "" => format!("/{}", value("basePath")),
        host if host.contains("://") => format!("{host}/{}", value("basePath")),
        host => format!("{scheme}://{host}/{}", value("basePath")),
    }
}

fn listed_server(operation: &Operation) -> String {
    let Some(server) = operation.inherited("servers").and_then(|servers| servers.items().first())
    else {
        return String::new();
    };
    let variables = server.get("variables").map_or(&[][..], Json::members).iter();
    let known = variables.filter(|(_, variable)| variable.get("default").is_some());
    known.fold(text(server, "url"), |url, (name, variable)| {
        url.replace(&format!("{{{name}}}"), &text(variable, "default"))
    })
}

impl Site {
    /// `host` is the first upstream at the same server, whose variable for the URL this one shares.
    pub(super) fn draft(&self, name: &str, host: &str, tools: Vec<Draft>) -> UpstreamDraft {
        let (mut url, needed) = self.base(variable(host, "url"));
        let mut variables = Vec::from_iter(needed);
        let mut secret = |what: &str, hint: &str| {
            let name = variable(name, what);
            variables.push(Variable { name: name.clone(), hint: hint.into() });
            format!("${{secret:{name}}}")
        };
        let (mut auth, mut headers, mut cookies, mut tls) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for credential in &self.credentials {
            match credential {
                Credential::Bearer => {
                    auth = vec![
                        ("type", "bearer".into()),
                        ("token", secret("token", "a bearer token")),
                    ]
                }
                Credential::Basic => {
                    let token = secret("basic_auth", "the base64 of `user:password`");
                    auth = vec![
                        ("type", "bearer".into()),
                        ("prefix", "Basic".into()),
                        ("token", token),
                    ];
                }
                Credential::Client(endpoint) => {
                    let (id, key) = (
                        secret("client_id", "the OAuth client's id"),
                        secret("client_secret", "the OAuth client's secret"),
                    );
                    auth = vec![
                        ("type", "client-credentials".into()),
                        ("url", literal(endpoint)),
                        ("clientId", id),
                        ("clientSecret", key),
                    ];
                }
                Credential::Header(header) => headers.push((
                    header.as_str(),
                    secret(header, &format!("the value of the header `{header}`")),
                )),
                Credential::Query(key) => {
                    let value = secret(
                        key,
                        &format!("the value of the query parameter `{key}`, percent-encoded"),
                    );
                    url += if url.contains('?') { "&" } else { "?" };
                    url +=
                        &format!("{}={value}", byte_serialize(key.as_bytes()).collect::<String>());
                }
                Credential::Cookie(cookie) => {
                    cookies.push(format!(
                        "{}={}",
                        literal(cookie),
                        secret(cookie, &format!("the value of the cookie `{cookie}`"))
                    ));
                }
                Credential::Certificate => {
                    tls = vec![
                        ("cert", secret("cert", "the client's certificate, in PEM")),
                        ("key", secret("cert_key", "its private key, in PEM")),
                    ];
                }
            }
        }
        headers.extend((!cookies.is_empty()).then(|| ("Cookie", cookies.join("; "))));

        let mut yaml =
            Yaml::document(Kind::Upstream, "A REST API, drafted from its OpenAPI description.");
        yaml.entry("name", name).entry("transport", "rest").verbatim("url", url);
        if !self.credentials.is_empty() {
            yaml.comment("Every caller shares these credentials. To call as each user, give `auth` the type\ntoken-exchange, ensure or forward.");
        }
        for (key, members) in [("auth", auth), ("headers", headers), ("tls", tls)]
            .into_iter()
            .filter(|(_, members)| !members.is_empty())
        {
            yaml.verbatim(
                key,
                Json::Object(
                    members.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
                ),
            );
        }
        let draft = Draft {
            label: format!("upstream {name}"),
            name: name.into(),
            file: UPSTREAM_FILE.into(),
            yaml,
            is_enabled: true,
            notes: Vec::new(),
        };
        UpstreamDraft { draft, variables, tools }
    }

    /// The variable has a default only where the description gives a whole URL.
    fn base(&self, name: String) -> (String, Option<Variable>) {
        let (server, hidden) = (&self.server, without_credentials(&self.server, |_| "***".into()));
        let is_absolute = server.starts_with("http://") || server.starts_with("https://");
        let is_path = server.starts_with('/');
        let (url, hint) = if server.is_empty() {
            (format!("${{{name}}}"), "the API's base URL".into())
        } else if server.contains(['{', '}']) || *server != hidden || !(is_absolute || is_path) {
            (
                format!("${{{name}}}"),
                format!("the API's base URL, which is described as `{hidden}`"),
            )
        } else if is_path {
            let hint = "the API's scheme and host, such as https://api.example.com";
            (format!("${{{name}}}{server}"), hint.into())
        } else {
            return (format!("${{{name}:-{server}}}"), None);
        };
        (url, Some(Variable { name, hint }))
    }
}
