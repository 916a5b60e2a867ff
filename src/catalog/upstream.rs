//! A compiled Upstream. Two that are equal share their tokens and sessions across a reload.

use std::path::PathBuf;
use std::time::Duration;

use http::HeaderName;
use url::Url;

use crate::manifest::{Rate, SessionMode};
use crate::mcp::Revision;
use crate::projection::Query;
use crate::template::{Part, Template, Text, Trusted};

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
}

impl Upstream {
    /// Whether its token, a header or a child's variable cannot be had without a user.
    pub(crate) fn needs_caller(&self) -> bool {
        let mut texts: Vec<_> = self.headers.iter().map(|(_, text)| text).collect();
        if let Transport::Stdio(command) = &self.transport {
            texts.extend(command.env.iter().map(|(_, text)| text));
        }
        match self.auth.as_ref().map(|auth| &auth.credential) {
            None | Some(Credential::Bearer(_)) => {}
            Some(Credential::ClientCredentials(client)) => {
                texts.extend(client.headers.iter().map(|(_, text)| text))
            }
            Some(_) => return true,
        }
        let is_users = |part: &Part| matches!(part, Part::Trusted { value, optional: false } if *value != Trusted::AuthScope);
        texts.into_iter().flat_map(|text| &text.parts).any(is_users)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Transport {
    StreamableHttp(Url),
    Sse(Url),
    Stdio(Command),
    Rest(Url),
}

impl Transport {
    /// As a manifest spells it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::StreamableHttp(_) => "streamable-http",
            Self::Sse(_) => "sse",
            Self::Stdio(_) => "stdio",
            Self::Rest(_) => "rest",
        }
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
}

#[derive(Debug, PartialEq)]
pub(crate) struct Auth {
    pub(crate) credential: Credential,
    pub(crate) scope: Option<String>,
    pub(crate) header: HeaderName,
    /// Goes before the token as it is, so it ends with its own space.
    pub(crate) prefix: String,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Credential {
    Ensure(Ensure),
    TokenExchange { client: OAuth, subject_token_type: String },
    ClientCredentials(OAuth),
    Bearer(Text),
    Forward,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Ensure {
    pub(crate) url: Url,
    pub(crate) headers: Headers,
    pub(crate) body: Option<Template>,
    pub(crate) token: Query,
    pub(crate) expiry: Option<Expiry>,
    /// The lifetime of a token whose reply states none.
    pub(crate) ttl: Duration,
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
    /// `None` where the manifest says `resource: false`.
    pub(crate) resource: Option<String>,
    /// The lifetime of a token whose reply states none.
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
