//! From checked arguments to what the upstream is sent.

use http::Method;

use crate::catalog::{RestTarget, Target, Tool};
use crate::credential::Principal;
use crate::error::Error;
use crate::http::render_headers;
use crate::json::Json;
use crate::template::{Scope, render_members};
use crate::upstream::{Request, RestRequest};

pub(super) fn request<'a>(
    tool: &'a Tool,
    arguments: Json,
    principal: &Principal,
) -> Result<Request<'a>, Error> {
    let scope = Scope { args: Some(&arguments), ..principal.trusted() };
    Ok(match &tool.target {
        Target::Mcp(target) => {
            let mut members = render_members(&target.arguments, &scope)?;
            members.extend(unmentioned(tool, arguments));
            Request::Mcp { target, arguments: Json::Object(members) }
        }
        Target::Rest(target) => {
            let mut request = rest(target, &scope)?;
            let others = unmentioned(tool, arguments);
            if matches!(target.method, Method::GET | Method::HEAD) {
                request.query.extend(others);
            } else if let Some(Json::Object(members)) = &mut request.body {
                members.extend(others);
            } else if request.body.is_none() {
                let others: Vec<_> = others.collect();
                // Many servers refuse a POST with no body, and many a DELETE with one.
                let wanted = !others.is_empty()
                    || (target.method != Method::DELETE && target.body.is_none());
                request.body = wanted.then_some(Json::Object(others));
            }
            Request::Rest(request)
        }
    })
}

fn rest(target: &RestTarget, scope: &Scope) -> Result<RestRequest, Error> {
    Ok(RestRequest {
        method: target.method.clone(),
        path: target.path.render_url(scope)?,
        query: render_members(&target.query, scope)?,
        headers: render_headers(&target.headers, scope)?,
        body: target.body.as_ref().map(|body| body.render(scope)).transpose()?.flatten(),
    })
}

/// The arguments that pass under their own names. None may take a name that `target` sets, even where
/// that value was left out.
fn unmentioned(tool: &Tool, arguments: Json) -> impl Iterator<Item = (String, Json)> {
    let members = if let Json::Object(members) = arguments { members } else { Vec::new() };
    members.into_iter().filter(|(name, _)| !is_reserved(tool, name))
}

/// Go and .NET bind names whatever their case, so an argument that no parameter declares must not
/// pass as `TenantID` beside a `tenantId` that the manifest sets.
fn is_reserved(tool: &Tool, name: &str) -> bool {
    let is_declared = || tool.parameters.names().iter().any(|declared| declared == name);
    tool.reserved
        .iter()
        .any(|set| set == name || (set.eq_ignore_ascii_case(name) && !is_declared()))
}
