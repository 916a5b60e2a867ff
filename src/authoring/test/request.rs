//! Records the request that the mock upstream received, to compare it with a case's `expect.sent`.

use http::HeaderMap;

use crate::json::Json;
use crate::upstream::{Request, query_items};

type Members = Vec<(String, Json)>;

pub(super) enum SentRequest {
    Arguments(Json),
    Rest { method: String, path: String, query: Members, headers: HeaderMap, body: Option<Json> },
}

impl SentRequest {
    /// `headers` are the ones that the Upstream manifest adds to every request.
    pub(super) fn of(request: &Request, mut headers: HeaderMap) -> Self {
        match request {
            Request::Mcp { arguments, .. } => Self::Arguments(arguments.clone()),
            Request::Rest(request) => {
                headers.extend(request.headers.clone());
                let (method, path) = (request.method.to_string(), request.path.clone());
                let (query, body) = (request.joined_query(), request.body.clone());
                Self::Rest { method, path, query, headers, body }
            }
        }
    }

    /// Returns the expected and the actual request in the same form. A REST case either names parts
    /// of the request, such as `path`, or lists the query and body arguments together.
    pub(super) fn align_with(self, expected: Json) -> (Json, Json) {
        let (method, path, query, headers, body) = match self {
            Self::Arguments(arguments) => return (expected, arguments),
            Self::Rest { method, path, query, headers, body } => {
                (method, path, query, headers, body)
            }
        };
        let is_part = |(name, value): &(String, Json)| match name.as_str() {
            "method" | "path" => matches!(value, Json::String(_)),
            "query" | "headers" => matches!(value, Json::Object(_)),
            other => other == "body",
        };
        // An argument may itself be called `path` or `body`.
        let is_argument = |(name, wanted): &(String, Json)| {
            let is_map = |value: &Json| matches!(value, Json::Object(_));
            let mut sent = query.iter().chain(body.iter().flat_map(Json::members));
            sent.any(|(key, value)| key == name && is_map(value) == is_map(wanted))
        };
        if expected.members().iter().all(is_argument) || !expected.members().iter().all(is_part) {
            let mut actual = as_query(query, &expected);
            actual.extend(match body {
                Some(Json::Object(members)) => members,
                other => other.map(|body| ("body".into(), body)).into_iter().collect(),
            });
            return (expected, Json::Object(actual));
        }
        let actual = expected.members().iter().map(|(name, wanted)| {
            let value = match name.as_str() {
                "method" if wanted.to_text().eq_ignore_ascii_case(&method) => wanted.clone(),
                "method" => method.as_str().into(),
                "path" => path.as_str().into(),
                "query" => Json::Object(as_query(query.clone(), wanted)),
                "headers" => Json::Object(as_query(named(&headers, wanted), wanted)),
                _ => body.clone().unwrap_or_default(),
            };
            (name.clone(), value)
        });
        let actual = Json::Object(actual.collect());
        (expected, actual)
    }
}

/// A query string has no types, so `1`, `"1"` and `[1]` are equal. Uses the case's form if they
/// match.
fn as_query(sent: Members, expected: &Json) -> Members {
    let spelt = sent.into_iter().filter_map(|(name, value)| {
        match expected.get(&name).filter(|wanted| query_items(wanted).eq(query_items(&value))) {
            Some(wanted) => Some((name, wanted.clone())),
            None => (query_items(&value).count() > 0).then_some((name, value)),
        }
    });
    spelt.collect()
}

/// Returns only the headers that the case names, with null for one that was not sent.
fn named(headers: &HeaderMap, expected: &Json) -> Members {
    let value = |name: &str| {
        headers
            .get(name)
            .map(|value| Json::String(String::from_utf8_lossy(value.as_bytes()).into()))
    };
    expected
        .members()
        .iter()
        .map(|(name, _)| (name.clone(), value(name).unwrap_or_default()))
        .collect()
}
