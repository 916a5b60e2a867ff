//! Maps an operation's security requirements to what an upstream's `auth` and `headers` can send.

use super::OperationError;
use super::operation::{Operation, Parameter, text};
use crate::json::Json;
use crate::manifest::{is_credential_field, is_credential_header, words};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum AuthScheme {
    Bearer,
    Basic,
    /// OAuth client credentials, with the URL of the token endpoint.
    Client(String),
    Header(String),
    Query(String),
    Cookie(String),
    Certificate,
}

impl AuthScheme {
    /// Returns whether this credential is sent in the same header, query key or cookie as
    /// `parameter`.
    pub(super) fn fills(&self, parameter: &Parameter) -> bool {
        let (location, name) = match self {
            Self::Bearer | Self::Basic | Self::Client(_) => ("header", "authorization"),
            Self::Header(name) => ("header", name.as_str()),
            Self::Query(name) => ("query", name.as_str()),
            Self::Cookie(name) => ("cookie", name.as_str()),
            Self::Certificate => return false,
        };
        parameter.location == location && parameter.name.eq_ignore_ascii_case(name)
    }

    /// Recognises a credential that is declared as an ordinary parameter. A model must not supply
    /// it.
    pub(super) fn from_parameter(parameter: &Parameter) -> Option<Self> {
        let name = &parameter.name;
        // A query parameter such as `token` or `syncToken` is just as likely to be a paging cursor.
        let is_cursor = || {
            let words = words(name);
            words.last().is_some_and(|last| last == "token")
                && !matches!(&*words[0], "access" | "api" | "auth" | "private")
        };
        match &*parameter.location {
            "header" if is_credential_header(name) => Some(Self::Header(name.clone())),
            "query" if is_credential_field(name) && !is_cursor() => Some(Self::Query(name.clone())),
            "cookie" if is_credential_header(name) => Some(Self::Cookie(name.clone())),
            _ => None,
        }
    }
}

/// Returns each set of credentials that satisfies the operation: at least one, possibly empty.
pub(super) fn alternatives(operation: &Operation) -> Result<Vec<Vec<AuthScheme>>, OperationError> {
    let (mut usable, mut unusable) = (Vec::new(), None);
    for requirement in operation.inherited_items("security") {
        let all =
            requirement.members().iter().map(|(name, _)| credential(operation, name).ok_or(name));
        match all.collect::<Result<Vec<_>, _>>() {
            Ok(credentials) => usable.push(credentials),
            Err(name) => unusable = Some(name),
        }
    }
    match unusable {
        Some(name) if usable.is_empty() => return Err(OperationError::Security(name.clone())),
        None if usable.is_empty() => usable.push(Vec::new()),
        _ => {}
    }
    for parameter in operation.parameters()? {
        let is_needed =
            parameter.is_required() || parameter.name.eq_ignore_ascii_case("authorization");
        for credentials in usable.iter_mut().filter(|_| is_needed) {
            if !credentials.iter().any(|credential| credential.fills(&parameter)) {
                credentials.extend(AuthScheme::from_parameter(&parameter));
            }
        }
    }
    for credentials in &mut usable {
        credentials.sort();
        credentials.dedup();
    }
    Ok(usable)
}

/// Returns the OAuth scopes that the operation needs, separated by spaces.
pub(super) fn scope(operation: &Operation) -> Option<String> {
    let mut schemes = operation.inherited_items("security").iter().flat_map(Json::members);
    let is_client = |name| matches!(credential(operation, name), Some(AuthScheme::Client(_)));
    let (_, scopes) = schemes.find(|(name, _)| is_client(name))?;
    Some(scopes.items().iter().map(Json::to_text).collect::<Vec<_>>().join(" "))
        .filter(|scope| !scope.is_empty())
}

fn credential(Operation { document, .. }: &Operation, name: &str) -> Option<AuthScheme> {
    let root = document.root;
    let scheme = root
        .at(&["components", "securitySchemes", name])
        .or_else(|| root.at(&["securityDefinitions", name]))?;
    let scheme = document.follow(scheme).ok()?;
    let word = |key| text(scheme, key).to_ascii_lowercase();
    let client_flow = scheme
        .at(&["flows", "clientCredentials"])
        .or((word("flow") == "application").then_some(scheme));
    let token_url = client_flow.map(|flow| text(flow, "tokenUrl")).filter(|url| !url.is_empty());
    Some(match (&*word("type"), &*word("in"), &*word("scheme")) {
        ("apikey", "header", _) => AuthScheme::Header(text(scheme, "name")),
        ("apikey", "query", _) => AuthScheme::Query(text(scheme, "name")),
        ("apikey", "cookie", _) => AuthScheme::Cookie(text(scheme, "name")),
        ("basic", ..) | ("http", _, "basic") => AuthScheme::Basic,
        ("http", _, "bearer") | ("openidconnect", ..) => AuthScheme::Bearer,
        ("oauth2", ..) => token_url.map_or(AuthScheme::Bearer, AuthScheme::Client),
        ("mutualtls", ..) => AuthScheme::Certificate,
        _ => return None,
    })
}
