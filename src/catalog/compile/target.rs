//! Compiles a Tool's `target`.

use http::Method;

use super::body::body_encoding;
use super::passthrough::fixed_names;
use super::reference::{ExpandedPart, Purpose};
use super::value::{current, join};
use super::{CompiledUpstream, Compiler};
use crate::arguments::Parameters;
use crate::catalog::{Code, Headers, LockedTool, McpTarget, RestTarget, Target, Transport};
use crate::manifest::{Choice, Field, MethodDoc, TargetDoc, ToolDoc, TransportKind, Value};
use crate::template::{BodyEncoding, Part, Passthrough, Scope, Template, Text};

impl Compiler<'_> {
    /// Returns the target, the names that it refers to or sets, and the filter for other arguments.
    pub(super) fn target(
        &mut self,
        doc: &TargetDoc,
        tool: &ToolDoc,
        upstream: Option<&CompiledUpstream>,
        parameters: Option<&Parameters>,
    ) -> Option<(Target, Vec<String>, Passthrough)> {
        let transport = upstream.and_then(|upstream| upstream.transport);
        let is_rest = transport.map_or(doc.path.is_set, |kind| kind == TransportKind::Rest);
        if transport.is_some() {
            self.expect_keys(doc, is_rest);
        }
        let reported = self.report.diagnostics.len();
        let target = if is_rest {
            self.rest(doc, tool, upstream).map(Target::Rest)
        } else {
            let tool = self.string(&doc.tool, Purpose::Fixed);
            let arguments = self.members(&doc.arguments, Purpose::Target);
            let locked = upstream.and_then(|it| it.lock.as_ref()?.lock()?.tool(tool.as_ref()?));
            let mirrored = locked.map(LockedTool::mirrored);
            tool.map(|tool| Target::Mcp(McpTarget { tool, arguments, mirrored }))
        };
        // If a value failed to compile, we cannot tell which arguments the target refers to.
        let is_whole = self.report.diagnostics.len() == reported && transport.is_some();

        let parameters = parameters?;
        let in_url = upstream.map(names_in_url).unwrap_or_default();
        if upstream.and_then(|it| it.upstream.as_ref()).is_some_and(|it| it.tenants.is_some()) {
            self.expect_tenant_query_kept(doc, &in_url);
        }
        let whole = target.as_ref().filter(|_| is_whole);
        let encoding = match whole {
            Some(Target::Rest(target)) => encoding(&target.headers, upstream),
            _ => None,
        };
        let reserved = self.reserved(doc, whole, encoding, &in_url, parameters);
        let target = target?;
        let fixed = fixed_names(&target).chain(in_url.iter().map(String::as_str));
        let passthrough = Passthrough::new(parameters.names(), &reserved, fixed);
        Some((target, reserved, passthrough))
    }

    fn expect_keys(&mut self, doc: &TargetDoc, is_rest: bool) {
        if is_rest {
            let whose = "a tool of a REST upstream";
            self.forbid(doc, &["tool", "arguments"], whose, "use `path`, `query` and `body`");
            if !doc.tool.is_set {
                self.require(&doc.path, "path", whose, "/customers/${args.id}");
            }
        } else {
            let whose = "a tool of an MCP upstream";
            let fix = "use `tool` and `arguments`, or give the upstream `transport: rest`";
            let rest_keys = ["method", "path", "query", "commaLists", "headers", "body"];
            self.forbid(doc, &rest_keys, whose, fix);
            if !doc.path.is_set {
                self.require(&doc.tool, "tool", whose, "customer.list");
            }
        }
    }

    fn rest(
        &mut self,
        doc: &TargetDoc,
        tool: &ToolDoc,
        upstream: Option<&CompiledUpstream>,
    ) -> Option<RestTarget> {
        let method = doc.method.get().copied().unwrap_or(MethodDoc::Get);
        let word = method.word();
        if tool.read_only.get() == Some(&true)
            && matches!(method, MethodDoc::Put | MethodDoc::Patch | MethodDoc::Delete)
        {
            let message =
                format!("a {word} request changes data, so this tool cannot be `readOnly: true`");
            self.report.add(
                Code::NotReadOnly,
                tool.read_only.span,
                message,
                "say `readOnly: false`",
            );
        }
        if !doc.method.is_broken() && matches!(method, MethodDoc::Get | MethodDoc::Head) {
            let fix = "use `query`, or say `method: POST`";
            self.forbid(doc, &["body"], &format!("a {word} request"), fix);
        }
        let path = self.path(&doc.path);
        let query = self.members(&doc.query, Purpose::Target);
        let headers = self.headers(
            &doc.headers,
            Purpose::Target,
            upstream.map_or(&[], |upstream| &upstream.guarded_headers),
        );
        let body = doc.body.get().filter(|body| !matches!(body.value, Value::Null));
        let encoding = encoding(&headers, upstream);
        let body = body.and_then(|body| self.body(body, encoding, Purpose::Target));
        let form = match &body {
            Some(Template::Object(members)) if encoding.is_some_and(BodyEncoding::is_form) => {
                &members[..]
            }
            _ => &[],
        };
        let comma_lists =
            doc.comma_lists.iter().filter_map(|key| self.comma_list(key, [&query, form])).collect();
        Some(RestTarget {
            method: Method::from_bytes(word.as_bytes()).ok()?,
            path: path?,
            query,
            comma_lists,
            headers,
            body,
        })
    }

    fn comma_list(
        &mut self,
        key: &Field<String>,
        maps: [&[(String, Template)]; 2],
    ) -> Option<String> {
        let name = key.get()?.replace("$${", "${");
        match maps.into_iter().flatten().find(|(other, _)| *other == name) {
            Some((_, Template::Text(_))) => Some(name),
            _ => {
                let message =
                    format!("`query` does not set `{name}` from an argument, nor does a form");
                let fix =
                    format!("add `{name}: ${{args.NAME}}` under `query`, or in a form's `body`");
                self.fail(Code::InvalidValue, key.span, message, fix)
            }
        }
    }

    fn path(&mut self, field: &Field<String>) -> Option<Text> {
        let written = field.get()?;
        let mut items = self.expand_for_url(written, field.span, Purpose::Target)?;
        for item in &mut items {
            if let ExpandedPart::Value(var) = item {
                // Render the var like an argument, so that it is encoded as one path segment.
                let alone = Text { parts: vec![Part::Argument(Vec::new())] };
                let Ok(segment) =
                    alone.render_url(&Scope { args: Some(&var.value), ..Scope::default() })
                else {
                    let message = "a var in a path must not be empty, `.` or `..`";
                    return self.fail(
                        Code::InvalidUrl,
                        field.span,
                        message,
                        "give it another value",
                    );
                };
                *item = ExpandedPart::Part(Part::Literal(segment));
            }
        }
        if !written.is_empty() && !written.starts_with('/') {
            items.insert(0, ExpandedPart::Part(Part::Literal("/".into())));
        }
        let path = join(items);
        let shape = current(&path).to_ascii_lowercase().replace("%2e", ".");
        let (message, fix) = if shape.contains("://") {
            (
                "`path` is appended to the upstream's url, so it cannot be a URL",
                "keep only the part after the upstream's url",
            )
        } else if shape.contains(['?', '#']) {
            ("`path` cannot hold `?` or `#`", "move the parameters to `query`")
        } else if shape.contains(['{', '}']) {
            (
                "`{…}` in a path is not filled in",
                "write `${args.NAME}`; a literal brace is %7B or %7D",
            )
        } else if shape.split(['/', '\\']).any(|segment| matches!(segment, "." | ".."))
            || shape.contains(char::is_control)
        {
            (
                "`path` cannot hold a `.` or `..` segment, or a line break",
                "shorten the upstream's url instead",
            )
        } else {
            let mut names = written.split('/').filter_map(|segment| segment.strip_prefix(':'));
            if let Some(name) = names.find(|name| name.starts_with(char::is_alphabetic)) {
                self.report_unexpanded(
                    Code::UnexpandedReference,
                    &format!("args.{name}"),
                    field.span,
                );
            }
            return Some(path);
        };
        self.fail(Code::InvalidUrl, field.span, message, fix)
    }
}

/// A tool's own `Content-Type` replaces its upstream's.
fn encoding(headers: &Headers, upstream: Option<&CompiledUpstream>) -> Option<BodyEncoding> {
    let inherited = upstream.and_then(|it| Some(&it.upstream.as_ref()?.headers));
    body_encoding([headers].into_iter().chain(inherited))
}

fn names_in_url(upstream: &CompiledUpstream) -> Vec<String> {
    match upstream.upstream.as_ref().map(|upstream| &upstream.transport) {
        Some(Transport::Rest(url)) => url.query_pairs().map(|(name, _)| name.into()).collect(),
        _ => Vec::new(),
    }
}
