//! Decides which redirects are followed. None that leaves the origin is, since requests carry tokens.

use std::collections::HashSet;

use http::header::LOCATION;
use http::{Method, StatusCode};
use reqwest::Response;
use reqwest::redirect::{Action, Attempt};
use url::{Url, form_urlencoded};

pub(super) const MAX_REDIRECTS: usize = 5;

/// reqwest's policy, which does not know the method. It follows a 307 or 308 that keeps the query, and
/// returns any other redirect as a 3xx.
pub(super) fn keeping_method(attempt: Attempt) -> Action {
    let keeps_method =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let previous = attempt.previous();
    let is_same_request = previous.first().is_some_and(|first| {
        first.origin() == attempt.url().origin() && dropped_pairs(first, attempt.url()).is_empty()
    });
    if keeps_method && is_same_request && previous.len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Whether a request with this method can be sent again to where a 301 or 302 points.
pub(crate) fn is_retrieval(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}

/// The URL to retrieve after a 303, or after another redirect of a request that `may_repeat`. `method`
/// is that of the first request.
pub(super) fn redirect_target(
    response: &Response,
    method: &Method,
    may_repeat: bool,
) -> Option<Url> {
    let is_moved = may_repeat && matches!(response.status().as_u16(), 301 | 302 | 307 | 308);
    if !is_moved && response.status() != StatusCode::SEE_OTHER {
        return None;
    }
    let location = str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?;
    let mut next = response.url().join(location).ok()?;
    let dropped = dropped_pairs(response.url(), &next);
    if (is_moved || is_retrieval(method)) && !dropped.is_empty() {
        let query = Vec::from_iter(next.query().into_iter().chain(dropped)).join("&");
        next.set_query(Some(&query));
    }
    // A `blob:` URL has the origin of the URL inside it.
    (next.origin() == response.url().origin() && next.has_host()).then_some(next)
}

/// The query parameters that a redirect has dropped, as rewrite rules often do. One of them may be the
/// filter that limits the answer to the caller's own records.
fn dropped_pairs<'a>(from: &'a Url, to: &Url) -> Vec<&'a str> {
    let kept = HashSet::<_>::from_iter(to.query_pairs().map(|(name, _)| name));
    let is_dropped =
        |pair: &&str| form_urlencoded::parse(pair.as_bytes()).any(|it| !kept.contains(&it.0));
    from.query().unwrap_or_default().split('&').filter(is_dropped).collect()
}
