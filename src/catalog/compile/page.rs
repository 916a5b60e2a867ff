//! Compiles a Tool's `page`, and checks it against the `target` that sends its token.

use http::header::SET_COOKIE;

use super::Compiler;
use super::page_paths::{PagedTool, may_tell_of_hidden};
use super::reference::Purpose;
use crate::arguments::CURSOR;
use crate::catalog::{Code, Target};
use crate::json::Json;
use crate::manifest::{
    CounterDoc, Field, Mapping, NextDoc, PageDoc, Span, TokenDoc, ToolDoc, TotalDoc,
};
use crate::projection::{Next, Page, PageField};
use crate::template::{Part, Text};

impl Compiler<'_> {
    pub(super) fn page(&mut self, doc: &ToolDoc, tool: PagedTool<'_>) -> Option<Page> {
        let tokens = std::mem::take(&mut self.page_tokens);
        let has_next = doc.page.is_broken() || doc.page.get().is_some_and(|it| it.next.is_set);
        for (_, span) in tokens.iter().filter(|_| !has_next) {
            let message = "`${page.token}` has no value, since the tool has no `page.next`";
            let fix = "say where the token comes from, as in `page: {next: {path: $.next_cursor}}`";
            self.report.add(Code::MisplacedReference, *span, message, fix);
        }
        let page = doc.page.get()?;
        self.check_pageable(doc, page, tool);
        let next = page.next.get().and_then(|next| self.next(next, page.next.span, tool));
        let first = tokens.first().and_then(|(first, _)| first.clone());
        if let (Some(next), Some(target)) = (&next, tool.target) {
            self.check_tokens(&tokens, next, page.next.key);
            self.check_token_texts(target, &tokens, next);
        }
        let more = self.condition(page.more.get());
        if let (Some(more), Some(doc)) = (&more, page.more.get()) {
            self.expect_public(&more.path, doc.path.span, tool);
        }
        let total = page.total.get().and_then(|total| self.total(total, page.total.span, tool));
        Some(Page {
            is_encrypted: next.as_ref().is_some_and(|next| may_tell_of_hidden(next, tool)),
            size: self.setting(&page.size),
            end_on_empty: page.end_on_empty.get().copied(),
            list: self.main_list(tool.projector?, doc.page.key)?,
            next,
            more,
            total,
            first,
        })
    }

    fn check_pageable(&mut self, doc: &ToolDoc, page: &PageDoc, tool: PagedTool<'_>) {
        if doc.read_only.get() == Some(&false) {
            let message = "each page calls the upstream again, so `page` would repeat this write";
            let fix = "remove `page`, and list the records with a tool that only reads";
            self.report.add(Code::MisplacedKey, doc.page.key, message, fix);
        }
        if tool.parameters.is_some_and(|it| it.names().iter().any(|name| name == CURSOR)) {
            let span = self.document.root.span_at(&["parameters", "properties", CURSOR]);
            let message =
                "`page` adds the argument `cursor`, and this parameter would collide with it";
            let fix =
                "remove it, and send the upstream's cursor with `${page.token}`; or rename it";
            self.report.add(Code::ArgumentCollision, span, message, fix);
        }
        if !page.next.is_set {
            self.require(&page.size, "size", "a `page` with no `next`", "50");
            let fix = "add `next`, or remove it";
            self.forbid(page, &["more", "endOnEmpty"], "a `page` with no `next`", fix);
        } else if let Some(NextDoc::Counter(_)) = page.next.get() {
            let fix = "remove it: an empty page is how such an upstream ends";
            self.forbid(page, &["endOnEmpty"], "`next: number` or `next: offset`", fix);
        }
    }

    fn next(&mut self, doc: &NextDoc, span: Span, tool: PagedTool<'_>) -> Option<Next> {
        let doc: &TokenDoc = match doc {
            NextDoc::Counter(CounterDoc::Number) => return Some(Next::Number),
            NextDoc::Counter(CounterDoc::Offset) => return Some(Next::Offset),
            NextDoc::Token(doc) => doc,
        };
        self.expect_one(doc, &["link", "path", "header"], span)?;
        if doc.link.is_set {
            self.forbid(doc, &["param"], "a `link`", "remove it: `link` names the parameter");
            self.expect_rest(doc.link.key, tool);
            return self.public_name(&doc.link, tool).map(Next::Link);
        }
        let location = self.location(&doc.path, &doc.header, tool)?;
        Some(Next::At { location, param: self.public_name(&doc.param, tool) })
    }

    fn total(&mut self, doc: &TotalDoc, span: Span, tool: PagedTool<'_>) -> Option<PageField> {
        self.expect_one(doc, &["path", "header"], span)?;
        self.lint_total(span, tool);
        self.location(&doc.path, &doc.header, tool)
    }

    fn expect_one(&mut self, doc: &impl Mapping, keys: &[&str], span: Span) -> Option<()> {
        let written = Vec::from_iter(doc.written().into_iter().filter(|it| keys.contains(&it.0)));
        let message = format!("this needs exactly one of `{}`", keys.join("`, `"));
        match written[..] {
            [_] => Some(()),
            // A key with a typo or a bad value has been reported.
            [] if !self.document.is_valid => None,
            [] => self.fail(Code::MissingKey, span, message, "add the one that the upstream uses"),
            [_, (_, span), ..] => self.fail(Code::MisplacedKey, span, message, "keep one of them"),
        }
    }

    fn location(
        &mut self,
        path: &Field<String>,
        header: &Field<String>,
        tool: PagedTool<'_>,
    ) -> Option<PageField> {
        if path.is_set {
            let query = self.query(path)?;
            self.expect_public(&query, path.span, tool);
            return Some(PageField::Path(query));
        }
        self.expect_rest(header.key, tool);
        let written = self.public_name(header, tool)?;
        let name = self.header_name(&written, header.span)?;
        if name == SET_COOKIE {
            let (message, fix) =
                ("a cookie is a credential, and a cursor may be public", "page by another value");
            return self.fail(Code::InvalidHeader, header.span, message, fix);
        }
        Some(PageField::Header(name))
    }

    /// Compiles the name of a header or a query parameter whose value leaves the engine.
    fn public_name(&mut self, field: &Field<String>, tool: PagedTool<'_>) -> Option<String> {
        let name = self.string(field, Purpose::Verbatim)?;
        self.expect_returnable(&name, field.span, tool);
        Some(name)
    }

    fn expect_rest(&mut self, span: Span, tool: PagedTool<'_>) {
        if let Some(Target::Mcp(_)) = tool.target {
            let message = "the result of an MCP tool has no headers";
            let fix = "read the value from the result, with `path`";
            self.report.add(Code::MisplacedKey, span, message, fix);
        }
    }

    /// `tokens` holds each `${page.token}` of the target, with its first value.
    fn check_tokens(&mut self, tokens: &[(Option<Json>, Span)], next: &Next, key: Span) {
        let Some((first, span)) = tokens.first() else {
            let message = "`target` never sends `${page.token}`, so every page would be the first";
            let fix =
                "add it where the upstream reads it, as in `query: {page: \"${page.token}\"}`";
            return self.report.add(Code::MissingKey, key, message, fix);
        };
        if let Some((_, span)) = tokens.iter().find(|(other, _)| other != first) {
            let message = "`${page.token}` has another first value elsewhere in `target`";
            self.report.add(Code::InvalidValue, *span, message, "write the same one each time");
        }
        let is_count = matches!(first, Some(Json::Number(it)) if it.parse::<u64>().is_ok());
        if next.is_counted() && !is_count {
            let message = "`page.next` counts from the first value, which must be a whole number";
            let fix = "write `${page.token:-1}` or `${page.token:-0}`, as the upstream counts";
            self.report.add(Code::InvalidValue, *span, message, fix);
        }
    }

    /// A model can make a cursor that holds any token, so the token is held to an argument's rules.
    fn check_token_texts(&mut self, target: &Target, tokens: &[(Option<Json>, Span)], next: &Next) {
        let Some((first, span)) = tokens.first() else { return };
        let has_token = |text: &&Text| text.parts.iter().any(|it| matches!(it, Part::PageToken(_)));
        let texts = Vec::from_iter(target.values().into_iter().filter(has_token));
        let is_shared = |text: &&Text| {
            text.has_fixed_condition()
                || text.parts.iter().any(|it| !matches!(it, Part::PageToken(_) | Part::Literal(_)))
        };
        let is_in_path = matches!(target, Target::Rest(rest) if has_token(&&rest.path));
        if first.is_none() && (is_in_path || texts.iter().any(is_shared)) {
            let message =
                "`${page.token}` is absent at first, and the text that holds it cannot be left out";
            let fix = "give it a first value, as in `${page.token:-1}`, or a key of its own";
            self.report.add(Code::InvalidValue, *span, message, fix);
        }
        if texts.iter().any(|text| text.has_trusted() || text.has_fixed_condition())
            && !next.is_counted()
            && !self.accepted.contains(&(Code::UnconstrainedArgument, None))
        {
            let message = "`${page.token}` can be any text and shares a string with a trusted value or a fixed condition, so a model could change what that means";
            let fix = "send the two under separate keys; if the upstream cannot misread it, say `accept: [unconstrained-argument]`";
            self.report.add(Code::UnconstrainedArgument, *span, message, fix);
        }
    }
}
