//! The keys of a `kind: Upstream` document.

use std::num::NonZeroU32;
use std::time::Duration;

use super::{Bytes, Choice, List, Map, Node, RateLimitDoc, ResultDoc, Setting, Texts, Waivable};
use crate::mcp::Revision;
use crate::string_enum::string_enum;

/// How toolgate reaches an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransportKind {
    /// MCP over Streamable HTTP.
    StreamableHttp,
    /// MCP over HTTP+SSE.
    Sse,
    /// MCP over the standard streams of a child process.
    Stdio,
    /// A plain HTTP API.
    Rest,
}

impl TransportKind {
    /// The name that a manifest uses, such as `streamable-http`.
    pub fn as_str(self) -> &'static str {
        self.word()
    }
}

string_enum!(TransportKind);
choice!(impl TransportKind { "streamable-http" StreamableHttp, "sse" Sse, "stdio" Stdio, "rest" Rest, });
choice!(SessionMode { "user" User, "conversation" Conversation, "call" Call, "shared" Shared, });
choice!(ClientAuth { "basic" Basic, "post" Post, });
choice!(AuthMethod { "GET" Get, "POST" Post, });
choice!(AuthType {
    "ensure" Ensure,
    "token-exchange" TokenExchange,
    "on-behalf-of" OnBehalfOf,
    "client-credentials" ClientCredentials,
    "bearer" Bearer,
    "forward" Forward,
});

mapping! {
    /// A system that tools call: an MCP server or a REST API.
    UpstreamDoc {
        /// The name by which tools refer to it.
        required "name" name: String,
        /// A note for people. It never reaches a model.
        optional "description" description: String,
        /// When false, its tools are not offered and its variables need not be set. Default: true.
        optional "enabled" enabled: Setting<bool>,
        /// How it is reached. Default: streamable-http.
        optional "transport" transport: Setting<TransportKind>,
        /// The MCP endpoint itself, or the base URL of a REST API.
        optional "url" url: String,
        /// For stdio: the program and its arguments, as a list. No shell reads it.
        optional "command" command: List<String>,
        /// For stdio: the child's variables. It inherits only PATH, HOME and the like.
        optional "env" env: Map<String>,
        /// For stdio: the child's working directory, relative to this file.
        optional "cwd" cwd: String,
        /// One deadline for queue, token, handshake, call and retry. Default: 10s.
        optional "timeout" timeout: Setting<Duration>,
        /// Sent with every request.
        optional "headers" headers: Map<String>,
        /// Values that its tools read as ${vars.NAME}. They may come from variables, never from secrets.
        optional "vars" vars: Map<Node>,
        /// The url and vars of each tenant. Any other gets the upstream's own url, or is forbidden.
        optional "tenants" tenants: Map<TenantDoc>,
        /// The credential that is sent. Left out: none.
        optional "auth" auth: AuthDoc,
        /// A private certificate authority, or a client certificate.
        optional "tls" tls: TlsDoc,
        /// The URL of an HTTP proxy. Proxy variables in the environment are ignored.
        optional "proxy" proxy: String,
        /// The hosts that are reached without the proxy, as in NO_PROXY: names, addresses and CIDR ranges.
        optional "noProxy" no_proxy: Texts,
        /// The charset of its responses, such as utf-8, if their `Content-Type` declares a wrong one or none.
        optional "charset" charset: String,
        /// The MCP revision to speak. Default: auto.
        optional "protocol" protocol: Setting<Option<Revision>>,
        /// Who shares an MCP session or a child process. Default: user.
        optional "session" session: Setting<SessionMode>,
        /// How long an unused session stays open. Default: 5m.
        optional "idleTimeout" idle_timeout: Setting<Duration>,
        /// At this many sessions the longest idle one closes. Default: 100000; for stdio, 16.
        optional "maxSessions" max_sessions: Setting<NonZeroU32>,
        /// Calls in flight, of which one user holds at most a quarter. Default: 256.
        optional "maxConcurrency" max_concurrency: Setting<NonZeroU32>,
        /// The largest answer that is read. Default: 32MiB.
        optional "maxResponseBytes" max_response_bytes: Setting<Bytes>,
        /// Counted across all of its tools.
        optional "rateLimit" rate_limit: RateLimitDoc,
        /// Defaults for the `result` of its tools, key by key.
        optional "result" result: ResultDoc,
    }
}

mapping! {
    /// What differs for one tenant.
    TenantDoc {
        /// In place of the upstream's url.
        optional "url" url: String,
        /// Added to the upstream's vars, or in place of those with the same names.
        optional "vars" vars: Map<Node>,
    }
}

mapping! {
    /// How a call gets its credential.
    AuthDoc {
        /// One of ensure, token-exchange, on-behalf-of, client-credentials, bearer and forward.
        required "type" kind: AuthType,
        /// The header that carries the token. Default: Authorization.
        optional "header" header: String,
        /// What goes before the token. Default: Bearer in Authorization, nothing in another header.
        optional "prefix" prefix: String,
        /// What the token is asked for; also the value of ${auth.scope}.
        optional "scope" scope: String,
        /// For bearer: the token, as ${secret:NAME} or ${file:PATH}.
        optional "token" token: String,
        /// The token endpoint: absolute, or resolved against the upstream's url.
        optional "url" url: String,
        /// For ensure: GET or POST. Default: POST.
        optional "method" method: AuthMethod,
        /// For ensure and client-credentials: whether all callers share one token. Default: false.
        optional "shared" shared: bool,
        /// Sent to the token endpoint.
        optional "headers" headers: Map<String>,
        /// For ensure: what is posted, as JSON or as its `Content-Type` header says. It, the url or a header must name the user.
        optional "body" body: Node,
        /// For ensure: the JSONPath of the token in the reply.
        optional "tokenPath" token_path: String,
        /// For ensure: the JSONPath of the token's lifetime in seconds.
        optional "expiresInPath" expires_in_path: String,
        /// For ensure: the JSONPath of the time at which the token expires.
        optional "expiresAtPath" expires_at_path: String,
        /// The lifetime of a token whose reply states none. Default: 5m.
        optional "ttl" ttl: Setting<Duration>,
        /// For OAuth: the client's id.
        optional "clientId" client_id: String,
        /// For OAuth: the client's secret, as ${secret:NAME} or ${file:PATH}.
        optional "clientSecret" client_secret: String,
        /// For OAuth: whether the id and secret go in a header (basic, the default) or the form (post).
        optional "clientAuth" client_auth: Setting<ClientAuth>,
        /// For OAuth: the `audience` parameter.
        optional "audience" audience: String,
        /// For OAuth: the `resource` parameter, or false for none. Default: an MCP upstream's url.
        optional "resource" resource: Waivable,
        /// For token-exchange. Default: urn:ietf:params:oauth:token-type:access_token.
        optional "subjectTokenType" subject_token_type: String,
    }
}

mapping! {
    /// Certificates, in PEM.
    TlsDoc {
        /// The authority to trust: a path relative to this file, ${file:PATH} or the PEM text.
        optional "ca" ca: String,
        /// The client's certificate chain, given like `ca`.
        optional "cert" cert: String,
        /// The client's private key, as ${file:PATH} or ${secret:NAME}.
        optional "key" key: String,
    }
}
