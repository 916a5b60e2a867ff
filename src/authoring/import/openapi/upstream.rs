//! Writes the text of an Upstream manifest for one server and its credentials.

use url::form_urlencoded::byte_serialize;

use super::endpoints::ApiEndpoint;
use super::security::AuthScheme;
use crate::authoring::credentials::without_credentials;
use crate::authoring::import::plan::{Draft, UpstreamDraft, Variable};
use crate::authoring::names::variable;
use crate::authoring::yaml::{Yaml, literal};
use crate::json::Json;
use crate::manifest::Kind;

impl ApiEndpoint {
    /// `host` names the first upstream on the same server. The two share one variable for the URL.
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
                AuthScheme::Bearer => {
                    let token = secret("token", "a bearer token");
                    auth = vec![("type", "bearer".into()), ("token", token)];
                }
                AuthScheme::Basic => {
                    let token = secret("basic_auth", "the base64 of `user:password`");
                    auth = vec![("type", "bearer".into()), ("prefix", "Basic".into())];
                    auth.push(("token", token));
                }
                AuthScheme::Client(endpoint) => {
                    auth = vec![
                        ("type", "client-credentials".into()),
                        ("url", literal(endpoint)),
                        ("clientId", secret("client_id", "the OAuth client's id")),
                        ("clientSecret", secret("client_secret", "the OAuth client's secret")),
                    ];
                }
                AuthScheme::Header(header) => {
                    let value = secret(header, &format!("the value of the header `{header}`"));
                    headers.push((header.as_str(), value));
                }
                AuthScheme::Query(key) => {
                    let hint = format!("the value of the query parameter `{key}`, percent-encoded");
                    url += if url.contains('?') { "&" } else { "?" };
                    url.extend(byte_serialize(key.as_bytes()).chain(["="]));
                    url += &secret(key, &hint);
                }
                AuthScheme::Cookie(cookie) => {
                    let value = secret(cookie, &format!("the value of the cookie `{cookie}`"));
                    cookies.push(format!("{}={value}", literal(cookie)));
                }
                AuthScheme::Certificate => {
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
        for (key, texts) in [("auth", auth), ("headers", headers), ("tls", tls)] {
            yaml.unless_empty(
                key,
                Json::object(texts.into_iter().map(|(key, text)| (key, text.into()))),
            );
        }
        let draft = Draft::upstream(format!("upstream {name}"), name, yaml);
        UpstreamDraft { draft, variables, tools }
    }

    /// Returns the `url` value, and the variable to set unless the description has a usable full
    /// URL.
    fn base(&self, name: String) -> (String, Option<Variable>) {
        let (server, hidden) = (&self.server, without_credentials(&self.server, |_| "***".into()));
        let is_absolute = server.starts_with("http://") || server.starts_with("https://");
        let is_path = server.starts_with('/');
        let (path, hint) = if server.is_empty() {
            ("", "the API's base URL".into())
        } else if server.contains(['{', '}']) || *server != hidden || !(is_absolute || is_path) {
            ("", format!("the API's base URL, which is described as `{hidden}`"))
        } else if is_path {
            (&**server, "the API's scheme and host, such as https://api.example.com".into())
        } else {
            return (format!("${{{name}:-{server}}}"), None);
        };
        (format!("${{{name}}}{path}"), Some(Variable { name, hint }))
    }
}
