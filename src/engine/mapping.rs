//! Builds the upstream request from a tool's `target` and a call's validated arguments.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use url::form_urlencoded;

use crate::catalog::{Backend, RestTarget, Target, Tool, Upstream};
use crate::credential::Principal;
use crate::error::{Error, ErrorCode};
use crate::http::{declared_encoding, render_headers};
use crate::json::Json;
use crate::template::{
    BodyEncoding, Part, Scope, StepOutput, Template, Text, render_members, render_query,
    require_valid,
};
use crate::upstream::{Request, RestRequest};

pub(super) fn request<'a>(
    tool: &'a Tool,
    backend: &'a Backend,
    arguments: Json,
    page_token: Option<&Json>,
    outputs: &[(StepOutput, Json)],
    principal: &Principal,
) -> Result<Request<'a>, Error> {
    let vars = backend.upstream.vars_of(principal.caller.tenant());
    let scope = Scope { args: Some(&arguments), page_token, outputs, vars, ..principal.trusted() };
    Ok(match &backend.target {
        Target::Mcp(target) => {
            let mut members = render_members(&target.arguments, &scope)?;
            filter_members(tool, &mut members);
            members.extend(tool.passthrough.filter(arguments));
            Request::Mcp { target, arguments: Json::Object(members) }
        }
        Target::Rest(target) => {
            let headers = render_headers(&target.headers, &scope)?;
            let encoding = encoding(&headers, &backend.upstream, &scope)?;
            let mut request = rest(tool, target, headers, encoding, &scope)?;
            filter_members(tool, &mut request.query);
            match (&target.body, &mut request.body) {
                (Some(Template::Text(text)), Some(body)) if text.parts.len() == 1 => {
                    if !matches!(text.parts[0], Part::Literal(_)) {
                        parse_form(body, encoding)?;
                    }
                    tool.passthrough.filter_body(body);
                }
                (_, Some(Json::Object(members))) => filter_members(tool, members),
                _ => {}
            }
            let required = tool.parameters.required().iter().filter(|_| !tool.read_only);
            let emptied = Vec::from_iter(
                required.filter_map(|name| Some((name, Empty::of(arguments.get(name)?)?))),
            );
            let others = tool.passthrough.filter(arguments);
            if matches!(target.method, Method::GET | Method::HEAD) {
                request.query.extend(others);
            } else if let Some(Json::Object(members)) = &mut request.body {
                members.extend(others);
            } else if request.body.is_none() {
                // Many servers refuse a POST with no body, and many a DELETE with one.
                let wanted = !others.is_empty()
                    || (target.method != Method::DELETE && target.body.is_none());
                request.body = wanted.then_some(Json::Object(others));
            }
            for (name, empty) in emptied {
                refuse_empty(name, empty, target, &request, encoding)?;
            }
            Request::Rest(request)
        }
    })
}

/// A value that sends nothing in a query or a form.
#[derive(Clone, Copy)]
enum Empty {
    Null,
    /// An empty list, at any depth.
    List,
}

impl Empty {
    fn of(value: &Json) -> Option<Self> {
        match value {
            Json::Null => Some(Self::Null),
            _ => has_empty_list(value).then_some(Self::List),
        }
    }
}

fn has_empty_list(value: &Json) -> bool {
    matches!(value, Json::List(items) if items.iter().all(|it| *it == Json::Null))
        || value.members().iter().any(|(_, member)| has_empty_list(member))
}

/// Refuses a required `argument` that the query or the form leaves out, since `DELETE /items?ids=…`
/// would become `DELETE /items`.
fn refuse_empty(
    argument: &String,
    empty: Empty,
    target: &RestTarget,
    request: &RestRequest,
    encoding: BodyEncoding,
) -> Result<(), Error> {
    let mentions = |template: &Template| {
        let mut paths = template.texts().into_iter().flat_map(Text::arguments);
        paths.any(|path| path.first() == Some(argument))
    };
    let is_lost = |members: &[(String, Json)], is_mentioned: bool| match empty {
        // A template that mentions it may have left out its key already.
        Empty::Null => {
            is_mentioned || members.iter().any(|(key, it)| key == argument && *it == Json::Null)
        }
        Empty::List => members
            .iter()
            .any(|(key, value)| (is_mentioned || key == argument) && has_empty_list(value)),
    };
    let body = request.body.as_ref().map_or(&[][..], Json::members);
    if is_lost(&request.query, target.query.iter().any(|(_, value)| mentions(value)))
        || (encoding.is_form() && is_lost(body, target.body.as_ref().is_some_and(mentions)))
    {
        let message = match empty {
            Empty::Null => format!("the argument `{argument}` must not be null"),
            Empty::List => format!("the argument `{argument}` must not be, or hold, an empty list"),
        };
        return Err(Error::new(ErrorCode::InvalidArguments, message));
    }
    Ok(())
}

/// Checks every secret, or a cached token or result, or a running child process, would outlive a
/// revoked one.
pub(super) fn require_valid_secrets(upstream: &Upstream) -> Result<(), Error> {
    for part in upstream.parts() {
        if let Part::Secret(source) = part {
            require_valid(source)?;
        }
    }
    Ok(())
}

/// The encoding that the tool's `Content-Type` names, or else the upstream's.
fn encoding(own: &HeaderMap, upstream: &Upstream, scope: &Scope) -> Result<BodyEncoding, Error> {
    if let Some(encoding) = declared_encoding(own) {
        return Ok(encoding);
    }
    let inherited = upstream.headers.iter().find(|(name, _)| name == CONTENT_TYPE);
    let inherited = inherited.map(|(_, text)| text.render(scope)).transpose()?.flatten();
    Ok(inherited.map(|text| BodyEncoding::of(text.as_bytes())).unwrap_or_default())
}

/// Turns a form that a model wrote as one string into a map, so that its names can be checked.
fn parse_form(body: &mut Json, encoding: BodyEncoding) -> Result<(), Error> {
    match (encoding, &*body) {
        (BodyEncoding::Form(_), Json::String(text)) => {
            let fields = form_urlencoded::parse(text.as_bytes()).into_owned();
            *body = Json::Object(fields.map(|(name, value)| (name, value.into())).collect());
        }
        (BodyEncoding::Multipart, Json::String(_)) => {
            let message = "the request's body is a form, so it must be an object";
            return Err(Error::new(ErrorCode::InvalidArguments, message));
        }
        _ => {}
    }
    Ok(())
}

fn rest<'a>(
    tool: &'a Tool,
    target: &'a RestTarget,
    headers: HeaderMap,
    encoding: BodyEncoding,
    scope: &Scope,
) -> Result<RestRequest<'a>, Error> {
    // Many servers decode a comma list before they split it, so a trusted one must pass the checks
    // of a list inside a text: no item may hold a comma.
    let form = match &target.body {
        Some(Template::Object(members)) if encoding.is_form() => &members[..],
        _ => &[],
    };
    let named = target.query.iter().chain(form);
    for (_, value) in named.filter(|(name, _)| target.comma_lists.contains(name)) {
        if let Template::Text(text) = value
            && text.is_binding()
        {
            text.render(scope)?;
        }
    }
    Ok(RestRequest {
        format: tool.projector.rules().format,
        method: target.method.clone(),
        path: target.path.render_url(scope)?,
        query: render_query(&target.query, scope)?,
        comma_lists: &target.comma_lists,
        headers,
        body: target
            .body
            .as_ref()
            .map(|body| body.render_body(encoding, scope))
            .transpose()?
            .flatten(),
        page: tool.page.as_deref(),
    })
}

/// Filters inside mapped arguments, since the model chooses the members of an object argument.
fn filter_members(tool: &Tool, members: &mut [(String, Json)]) {
    members.iter_mut().for_each(|(name, value)| tool.passthrough.filter_member(name, value));
}
