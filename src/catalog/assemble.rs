//! Puts compiled documents together: the checks that span them, and what is offered or withheld.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use super::compile::{CompiledTool, CompiledUpstream, Compiler};
use super::identity::matches;
use super::loader::documents;
use super::revoke::Declared;
use super::{
    Catalog, Code, Environment, Folder, LoadOptions, LockFile, Origin, Tool, Withheld,
    WithheldReason,
};
use crate::manifest::{
    AgentDoc, Body, Diagnostic, Document, Field, File, IdentityDoc, Kind, Report, Span, TestDoc,
    ToolDoc, UpstreamDoc,
};
use crate::suggest::did_you_mean;

/// What one load hands to the next.
#[derive(Default)]
pub(super) struct Memory {
    upstreams: BTreeMap<String, Arc<CompiledUpstream>>,
    tools: HashMap<String, Arc<Remembered>>,
    pub(super) locks: BTreeMap<String, LockFile>,
}

/// A tool is compiled from its document and its upstream, so it stands while both do.
struct Remembered {
    file: Arc<File>,
    span: Span,
    upstream: Option<Arc<CompiledUpstream>>,
    compiled: CompiledTool,
    diagnostics: Vec<Diagnostic>,
}

pub(super) struct Assembly<'a> {
    pub(super) catalog: Catalog,
    pub(super) declared: Declared,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) memory: Memory,
    options: &'a LoadOptions,
    before: &'a Memory,
    folder: &'a Folder,
    /// Each name that is taken, as it was spelt, and where.
    names: HashMap<(Kind, String), (String, Origin)>,
}

impl<'a> Assembly<'a> {
    pub(super) fn of(
        files: &[Arc<File>],
        folder: &'a Folder,
        options: &'a LoadOptions,
        before: &'a Memory,
    ) -> Self {
        let (catalog, declared, diagnostics, memory, names) = Default::default();
        let mut all =
            Self { catalog, declared, diagnostics, memory, options, before, folder, names };
        for file in files.iter().filter(|file| file.diagnostics.iter().any(Diagnostic::is_error)) {
            all.declared.note_plain_lines(file);
        }
        // Tools need upstreams, and agents and tests need tools.
        for (file, document) in documents(files) {
            all.declared.note_broken(file, document);
            if let Body::Upstream(doc) = &document.body {
                all.upstream(file, document, doc);
            }
        }
        let tools = documents(files).filter_map(|(file, document)| match &document.body {
            Body::Tool(doc) => all.tool(file, document, doc),
            _ => None,
        });
        let tools = tools.collect();
        all.catalog.offer(tools);
        for (file, document) in documents(files) {
            match &document.body {
                Body::Identity(doc) => all.identity(file, document, doc),
                Body::Agent(doc) => all.agent(file, document, doc),
                Body::Test(doc) => all.test(file, document, doc),
                Body::Upstream(_) | Body::Tool(_) | Body::Unreadable => {}
            }
        }
        all
    }

    fn upstream(&mut self, file: &File, document: &Document, doc: &UpstreamDoc) {
        let mut compiler = Compiler::new(file, document, &self.options.environment);
        let mut compiled = compiler.upstream(doc);
        let origin = compiler.origin();
        self.diagnostics.extend(compiler.finish());
        let Some(name) = doc.name.get() else { return };
        if !compiled.enabled {
            self.declared.disabled_upstreams.insert(name.clone());
        }
        if !self.claim(Kind::Upstream, name, doc.name.span, file, document) {
            return;
        }
        if compiled.upstream.as_ref().is_some_and(|upstream| upstream.transport.is_mcp()) {
            let lock = LockFile::find(self.folder, &origin.file, name, self.before.locks.get(name));
            self.memory.locks.insert(name.clone(), lock.clone());
            compiled.lock = Some(lock);
        }
        let unchanged = self.before.upstreams.get(name).filter(|before| ***before == compiled);
        let compiled = unchanged.cloned().unwrap_or_else(|| Arc::new(compiled));
        self.catalog.upstream_origins.insert(name.clone(), origin.clone());
        if let Some(upstream) = &compiled.upstream {
            match self.withholds(name, compiled.enabled, upstream.transport.is_stdio()) {
                Some(reason) => {
                    self.catalog.withheld.push(Withheld::upstream(upstream, origin, reason))
                }
                None => self.catalog.upstreams.extend([(name.clone(), Arc::clone(upstream))]),
            }
        }
        self.memory.upstreams.insert(name.clone(), compiled);
    }

    /// Gives the tool if it is offered.
    fn tool(&mut self, file: &Arc<File>, document: &Document, doc: &ToolDoc) -> Option<Arc<Tool>> {
        let upstream =
            doc.target.get().and_then(|target| self.find_upstream(file, &target.upstream));
        let unchanged =
            doc.name.get().and_then(|name| self.before.tools.get(name)).filter(|before| {
                Arc::ptr_eq(&before.file, file)
                    && before.span == document.root.span
                    && before.upstream.as_ref().map(Arc::as_ptr)
                        == upstream.as_ref().map(Arc::as_ptr)
            });
        let entry = unchanged.cloned().unwrap_or_else(|| {
            let mut compiler = Compiler::new(file, document, &Environment::Offline);
            let compiled = compiler.tool(doc, upstream.as_deref());
            let (file, span, upstream) = (Arc::clone(file), document.root.span, upstream.clone());
            Arc::new(Remembered { diagnostics: compiler.finish(), file, span, upstream, compiled })
        });
        self.diagnostics.extend(entry.diagnostics.iter().cloned());
        let name = doc.name.get()?;
        self.declared.note_tool(file, name, entry.compiled.enabled);
        if !self.claim(Kind::Tool, name, doc.name.span, file, document) {
            return None;
        }
        self.memory.tools.insert(name.clone(), Arc::clone(&entry));

        let (tool, upstream) = (entry.compiled.tool.clone()?, upstream?);
        let (through, is_stdio) = (&tool.upstream.name, tool.upstream.transport.is_stdio());
        let reason = match (
            self.withholds(name, entry.compiled.enabled, !tool.read_only),
            self.withholds(through, upstream.enabled, is_stdio),
        ) {
            (None, None) => return Some(tool),
            (Some(WithheldReason::Disabled), _) => WithheldReason::Disabled,
            (_, Some(WithheldReason::Disabled)) => {
                WithheldReason::UpstreamDisabled(through.clone())
            }
            (_, Some(reason)) | (Some(reason), None) => reason,
        };
        self.catalog.withheld.push(Withheld::tool(&tool, reason));
        self.catalog.withheld_tools.push(tool);
        None
    }

    fn find_upstream(
        &mut self,
        file: &File,
        field: &Field<String>,
    ) -> Option<Arc<CompiledUpstream>> {
        let name = field.get()?;
        let found = self.memory.upstreams.get(name).cloned();
        if found.is_none() && !self.declared.may_hide_upstream(name) {
            let fix = did_you_mean(name, self.memory.upstreams.keys().map(String::as_str))
                .unwrap_or_else(|| "declare it in a document with `kind: Upstream`".into());
            self.report(
                file,
                Code::UnknownUpstream,
                field.span,
                format!("no upstream is named `{name}`"),
                fix,
            );
        }
        found
    }

    fn withholds(&self, name: &str, enabled: bool, is_sensitive: bool) -> Option<WithheldReason> {
        if self.options.environment.is_offline() {
            return None;
        }
        if !enabled {
            return Some(WithheldReason::Disabled);
        }
        (is_sensitive && !self.options.allow_sensitive.contains(name))
            .then(|| WithheldReason::NotAllowed(name.to_owned()))
    }

    fn callers_environment(&self) -> &'a Environment {
        if self.options.verify_callers { &self.options.environment } else { &Environment::Offline }
    }

    fn identity(&mut self, file: &File, document: &Document, doc: &IdentityDoc) {
        let mut compiler = Compiler::new(file, document, self.callers_environment());
        let (roles, identity) = (compiler.roles(doc), compiler.identity(doc));
        self.diagnostics.extend(compiler.finish());
        if self.claim(Kind::Identity, "", document.root.span_at(&["kind"]), file, document) {
            self.catalog.identity_origin = Some(Origin::of(file, document));
            self.catalog.roles = roles;
            self.catalog.identity = identity.filter(|_| self.options.verify_callers).map(Arc::new);
        }
    }

    fn agent(&mut self, file: &File, document: &Document, doc: &AgentDoc) {
        let mut compiler = Compiler::new(file, document, self.callers_environment());
        let agent = compiler.agent(doc);
        self.diagnostics.extend(compiler.finish());
        for pattern in doc.tools.iter() {
            self.expect_tool(file, pattern);
        }
        let is_first = doc
            .name
            .get()
            .is_some_and(|name| self.claim(Kind::Agent, name, doc.name.span, file, document));
        if let Some(mut agent) = agent.filter(|_| is_first) {
            agent.key = agent.key.filter(|_| self.options.verify_callers);
            self.catalog.agents.insert(agent.name.clone(), Arc::new(agent));
        }
    }

    fn test(&mut self, file: &File, document: &Document, doc: &TestDoc) {
        let mut compiler = Compiler::new(file, document, &Environment::Offline);
        compiler.test(doc);
        self.diagnostics.extend(compiler.finish());
        self.expect_tool(file, &doc.tool);
    }

    /// Only a warning, or deleting a tool's file would break the folder.
    fn expect_tool(&mut self, file: &File, field: &Field<String>) {
        let Some(pattern) = field.get() else { return };
        let prefix = pattern.split('*').next().unwrap_or_default();
        let tools = &self.declared.tools;
        let from = tools
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded))
            .map(|(name, _)| &**name);
        let is_matched = from
            .clone()
            .take_while(|name| name.starts_with(prefix))
            .any(|name| matches(pattern, name));
        let is_provider_name = self.names.contains_key(&(Kind::Tool, pattern.clone()));
        if is_matched || is_provider_name || self.declared.may_hide_tools() {
            return;
        }
        let below = tools
            .range::<str, _>((Bound::Unbounded, Bound::Excluded(prefix)))
            .rev()
            .map(|(name, _)| &**name);
        let fix = did_you_mean(pattern, from.take(50).chain(below))
            .unwrap_or_else(|| "correct the name, or remove it".into());
        self.report(
            file,
            Code::UnknownTool,
            field.span,
            format!("`{pattern}` matches no tool"),
            fix,
        );
    }

    /// Whether this is the first document of its kind with this name.
    fn claim(
        &mut self,
        kind: Kind,
        name: &str,
        span: Span,
        file: &File,
        document: &Document,
    ) -> bool {
        let key =
            (kind, if kind == Kind::Tool { Tool::provider_name(name) } else { name.to_owned() });
        let Some((first, origin)) = self.names.get(&key) else {
            self.names.insert(key, (name.to_owned(), Origin::of(file, document)));
            return true;
        };
        let at = format!("{}:{}", origin.file.display(), origin.line);
        let (message, fix) = match kind {
            Kind::Identity => {
                (format!("there is already an Identity, at {at}"), "list all `issuers` in one")
            }
            _ if first == name => (
                format!("duplicate name `{name}`: it is already declared at {at}"),
                "rename or remove one of the two",
            ),
            _ => (
                format!("`{name}` and `{first}`, at {at}, are both `{}` to a model", key.1),
                "rename one of the two",
            ),
        };
        self.report(file, Code::DuplicateName, span, message, fix.into());
        false
    }

    fn report(&mut self, file: &File, code: Code, span: Span, message: String, fix: String) {
        let mut report = Report::new(&file.source);
        report.add(code, span, message, fix);
        self.diagnostics.append(&mut report.diagnostics);
    }
}
