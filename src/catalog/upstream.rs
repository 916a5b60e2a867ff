//! The compiled form of an Upstream. If a reload leaves it equal, it keeps its tokens and sessions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, Method};
use url::Url;

use crate::json::Json;
use crate::manifest::{Rate, SessionMode, TransportKind};
use crate::mcp::Revision;
use crate::projection::Query;
use crate::template::{Part, Template, Text};

pub(crate) type Headers = Vec<(HeaderName, Text)>;

#[derive(Debug, PartialEq)]
pub(crate) struct Upstream {
    pub(crate) name: String,
    pub(crate) transport: Transport,
    pub(crate) timeout: Duration,
    pub(crate) headers: Headers,
    pub(crate) auth: Option<Auth>,
    pub(crate) network: Network,
    /// `None` is `auto`.
    pub(crate) protocol: Option<Revision>,
    pub(crate) session: SessionPolicy,
    pub(crate) rate_limit: RateLimit,
    pub(crate) max_concurrency: usize,
    pub(crate) max_response_bytes: usize,
    /// If this is set, calls use its routes, and the address and credential above are empty. Of the
    /// headers, only `Content-Type` is there.
    pub(crate) tenants: Option<Tenants>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tenants {
    pub(crate) listed: BTreeMap<String, Route>,
    /// `None` if the upstream has no `url` of its own, so that other tenants are refused.
    pub(crate) unlisted: Option<Route>,
}

/// An upstream as it is for one tenant.
#[derive(Debug, PartialEq)]
pub(crate) struct Route {
    pub(crate) upstream: Arc<Upstream>,
    /// The values of the vars that differ by tenant.
    pub(crate) vars: Vec<(String, Json)>,
}

impl Upstream {
    /// The upstream and the vars of a tenant, or of those that are not listed, if they are served.
    pub(crate) fn route(&self, tenant: Option<&str>) -> Option<(&Self, &[(String, Json)])> {
        let Some(Tenants { listed, unlisted }) = &self.tenants else { return Some((self, &[])) };
        let route = tenant.and_then(|name| listed.get(name)).or(unlisted.as_ref())?;
        Some((&route.upstream, &route.vars))
    }

    /// All tenants run the same API, so one of them stands for all in the checks of a lock file.
    pub(crate) fn first_route(&self) -> &Self {
        self.routes().next().map_or(self, |(_, upstream)| upstream)
    }

    pub(crate) fn vars_of(&self, tenant: &str) -> &[(String, Json)] {
        self.route(Some(tenant)).map_or(&[], |(_, vars)| vars)
    }

    /// The upstream of each listed tenant, and then that of all others.
    pub(crate) fn routes(&self) -> impl Iterator<Item = (Option<&str>, &Self)> {
        let listed = self.tenants.iter().flat_map(|tenants| &tenants.listed);
        let listed = listed.map(|(name, route)| (Some(name.as_str()), &*route.upstream));
        listed.chain(self.route(None).map(|(upstream, _)| (None, upstream)))
    }

    /// Whether its address, its token, a header or a child process's variable needs a user.
    #[cfg(feature = "cli")]
    pub(crate) fn needs_caller(&self) -> bool {
        use crate::template::Trusted;

        let Some((own, _)) = self.route(None) else { return true };
        let is_for_anyone = own.shares_token()
            || matches!(
                own.credential(),
                None | Some(Credential::Bearer(_) | Credential::ClientCredentials(_))
            );
        let is_users = |part: &Part| match part {
            Part::Trusted { value, optional } => !optional && *value != Trusted::AuthScope,
            _ => false,
        };
        !is_for_anyone || own.parts().any(is_users)
    }

    pub(crate) fn scope(&self) -> Option<Arc<str>> {
        self.auth.as_ref()?.scope.as_deref().map(Arc::from)
    }

    pub(crate) fn shares_token(&self) -> bool {
        self.auth.as_ref().is_some_and(|auth| auth.is_shared)
    }

    pub(crate) fn credential(&self) -> Option<&Credential> {
        self.auth.as_ref().map(|auth| &auth.credential)
    }

    /// Whether it, or its token service, is reached over TLS.
    pub(crate) fn uses_tls(&self) -> bool {
        let token_service = self.credential().and_then(|credential| match credential {
            Credential::Ensure(Ensure { url, .. }) => Some(url),
            Credential::TokenExchange { client, .. }
            | Credential::OnBehalfOf(client)
            | Credential::ClientCredentials(client) => Some(&client.url),
            Credential::Bearer(_) | Credential::Forward => None,
        });
        self.transport.url().into_iter().chain(token_service).any(|url| url.scheme() == "https")
    }

    /// The parts of every value sent to the upstream, its token service or its child process.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        let mut texts: Vec<_> = values(&self.headers).collect();
        if let Transport::Stdio(command) = &self.transport {
            texts.extend(values(&command.env).chain(&command.argv));
        }
        match self.credential() {
            Some(Credential::Ensure(ensure)) => texts.extend(ensure.texts()),
            Some(
                Credential::TokenExchange { client, .. }
                | Credential::OnBehalfOf(client)
                | Credential::ClientCredentials(client),
            ) => {
                texts.extend(values(&client.headers).chain(&client.client_secret));
            }
            Some(Credential::Bearer(token)) => texts.push(token),
            Some(Credential::Forward) | None => {}
        }
        texts.into_iter().flat_map(|text| &text.parts)
    }
}

fn values<K>(named: &[(K, Text)]) -> impl Iterator<Item = &Text> {
    named.iter().map(|(_, text)| text)
}

#[derive(Debug, PartialEq)]
pub(crate) enum Transport {
    StreamableHttp(Url),
    Sse(Url),
    Stdio(Command),
    Rest(Url),
}

impl Transport {
    /// Returns `None` for stdio.
    pub(super) fn over_http(kind: TransportKind, url: Url) -> Option<Self> {
        match kind {
            TransportKind::StreamableHttp => Some(Self::StreamableHttp(url)),
            TransportKind::Sse => Some(Self::Sse(url)),
            TransportKind::Rest => Some(Self::Rest(url)),
            TransportKind::Stdio => None,
        }
    }

    pub(crate) fn kind(&self) -> TransportKind {
        match self {
            Self::StreamableHttp(_) => TransportKind::StreamableHttp,
            Self::Sse(_) => TransportKind::Sse,
            Self::Stdio(_) => TransportKind::Stdio,
            Self::Rest(_) => TransportKind::Rest,
        }
    }

    pub(crate) fn url(&self) -> Option<&Url> {
        match self {
            Self::StreamableHttp(url) | Self::Sse(url) | Self::Rest(url) => Some(url),
            Self::Stdio(_) => None,
        }
    }

    pub(crate) fn is_stdio(&self) -> bool {
        matches!(self, Self::Stdio(_))
    }

    pub(crate) fn is_mcp(&self) -> bool {
        !matches!(self, Self::Rest(_))
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Command {
    /// The program, then its arguments; never empty. Nothing in it varies by caller.
    pub(crate) argv: Vec<Text>,
    pub(crate) env: Vec<(String, Text)>,
    pub(crate) cwd: Option<PathBuf>,
}

/// How an HTTP peer is reached. Certificates and keys are PEM text.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Network {
    pub(crate) ca: Option<Text>,
    /// The client's certificate chain and its key.
    pub(crate) client_identity: Option<(Text, Text)>,
    pub(crate) proxy: Option<Url>,
    /// The entries of `noProxy`, in lower case and sorted.
    pub(crate) no_proxy: Vec<String>,
    /// It takes the place of the charset that a response declares.
    pub(crate) charset: Option<&'static encoding_rs::Encoding>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Auth {
    pub(crate) credential: Credential,
    pub(crate) scope: Option<String>,
    pub(crate) header: HeaderName,
    /// This is put before the token verbatim, so it includes any trailing space.
    pub(crate) prefix: String,
    /// Whether one minted token serves all callers.
    pub(crate) is_shared: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Credential {
    Ensure(Ensure),
    TokenExchange { client: OAuth, subject_token_type: String },
    OnBehalfOf(OAuth),
    ClientCredentials(OAuth),
    Bearer(Text),
    Forward,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Ensure {
    pub(crate) method: Method,
    pub(crate) url: Url,
    /// If the path or the query holds trusted values, each mint renders this in place of `url`.
    pub(crate) url_text: Option<Text>,
    pub(crate) headers: Headers,
    pub(crate) body: Option<Template>,
    pub(crate) token: Query,
    pub(crate) expiry: Option<Expiry>,
    /// The lifetime of a token if the token response states none.
    pub(crate) ttl: Duration,
}

impl Ensure {
    /// The values in its URL, its headers and its body that hold a reference.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &Text> {
        let in_body = self.body.iter().flat_map(Template::texts);
        values(&self.headers).chain(&self.url_text).chain(in_body)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Expiry {
    In(Query),
    At(Query),
}

#[derive(Debug, PartialEq)]
pub(crate) struct OAuth {
    pub(crate) url: Url,
    pub(crate) headers: Headers,
    pub(crate) client_id: Text,
    pub(crate) client_secret: Option<Text>,
    /// `clientAuth: post` sends the id and secret in the form; `basic`, the default, in a header.
    pub(crate) secret_in_form: bool,
    pub(crate) audience: Option<String>,
    /// `None` where the manifest says `resource: false`, and by default for REST.
    pub(crate) resource: Option<String>,
    /// The lifetime of a token if the token response states none.
    pub(crate) ttl: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SessionPolicy {
    pub(crate) mode: SessionMode,
    pub(crate) idle_timeout: Duration,
    pub(crate) max_sessions: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RateLimit {
    pub(crate) per_user: Option<Rate>,
    pub(crate) per_tenant: Option<Rate>,
}
