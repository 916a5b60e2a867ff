//! Assembles compiled documents into a catalog. It makes the checks that span several documents,
//! and decides which tools and upstreams are registered.

mod access;
mod called;
mod callers;
mod discovery;
mod steps;
#[cfg(test)]
mod tests;
mod tool;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::Arc;

use self::access::ViewIndex;
use self::called::upstreams_called_by;
use self::tool::{CachedTool, ToolSource};
use super::compile::{CompiledUpstream, Compiler, DeclaredView};
use super::tool_patterns::matches;
use super::{
    Catalog, Code, Environment, Folder, LoadOptions, LockFile, Origin, Policy, Tool, Unregistered,
    UnregisteredReason, built_in,
};
use crate::manifest::{
    Body, Diagnostic, Document, Field, File, Kind, Span, TestDoc, UpstreamDoc, documents,
};
use crate::suggest::did_you_mean;

/// The compiled documents of one load, which the next load reuses if they are unchanged.
#[derive(Default)]
pub(super) struct CompileCache {
    upstreams: BTreeMap<String, Arc<CompiledUpstream>>,
    views: HashMap<String, Arc<DeclaredView>>,
    policies: HashMap<String, Arc<Policy>>,
    tools: HashMap<String, Arc<CachedTool>>,
    pub(super) locks: BTreeMap<String, LockFile>,
}

/// Each name in use, with its spelling and its document.
type Names = HashMap<(Kind, String), (String, Origin)>;

/// The catalog being served, which a reload's assembly will replace.
pub(super) struct LiveCatalog<'a> {
    pub(super) catalog: &'a Catalog,
    /// The live names that their files still declare. Another document with such a name is the one
    /// reported as the duplicate, whichever file comes first.
    pub(super) names: Names,
}

pub(super) fn name_key(kind: Kind, name: &str) -> (Kind, String) {
    (kind, if kind == Kind::Tool { Tool::gemini_name(name) } else { name.to_owned() })
}

pub(super) struct Assembly<'a> {
    pub(super) catalog: Catalog,
    pub(super) disabled: Vec<(Kind, String, PathBuf)>,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) cache: CompileCache,
    options: &'a LoadOptions,
    before: &'a CompileCache,
    folder: &'a Folder,
    live_catalog: Option<&'a LiveCatalog<'a>>,
    names: Names,
    views: ViewIndex<'a>,
    /// The name of every tool, including those that do not compile.
    tool_names: BTreeSet<String>,
    /// The tools that a step may call, by provider name. It is empty if no tool has steps.
    tool_sources: HashMap<String, ToolSource<'a>>,
    /// The kind and name, if known, of each unreadable document. A reference that may point to one
    /// of these is not reported as a second error.
    unreadable: HashSet<(Option<Kind>, Option<String>)>,
}

impl<'a> Assembly<'a> {
    pub(super) fn of(
        files: &'a [Arc<File>],
        folder: &'a Folder,
        options: &'a LoadOptions,
        before: &'a CompileCache,
        live_catalog: Option<&'a LiveCatalog<'a>>,
    ) -> Self {
        let mut all = Self {
            catalog: Catalog::default(),
            disabled: Vec::new(),
            diagnostics: Vec::new(),
            cache: CompileCache::default(),
            options,
            before,
            folder,
            live_catalog,
            names: Names::new(),
            views: ViewIndex::default(),
            tool_names: BTreeSet::new(),
            tool_sources: HashMap::new(),
            unreadable: HashSet::new(),
        };
        let called = options.called_tools.as_ref().map(|tools| upstreams_called_by(tools, files));
        // The order matters: a tool is compiled with its upstream, its views and its policies. The
        // tools that agents, tests and policies name are checked last.
        for (file, document) in documents(files) {
            let (kind, name) = (document.kind(), document.name().map(str::to_owned));
            if name.is_none() || matches!(document.body, Body::Unreadable) {
                let may_be_tool = kind.is_none_or(|kind| kind == Kind::Tool);
                all.tool_names.extend(name.clone().filter(|_| may_be_tool));
                all.unreadable.insert((kind, name));
            }
            if let Body::Upstream(doc) = &document.body {
                let is_called = called
                    .as_ref()
                    .zip(doc.name.get())
                    .is_none_or(|(called, name)| called.contains(name));
                all.upstream(file, document, doc, is_called);
            }
        }
        all.views_and_policies(files);
        let tools = all.tools(files);
        all.catalog.offer(tools);
        for (file, document) in documents(files) {
            match &document.body {
                Body::Identity(doc) => all.identity(file, document, doc),
                Body::Agent(doc) => all.agent(file, document, doc),
                Body::Test(doc) => all.test(file, document, doc),
                Body::Policy(doc) => {
                    for pattern in doc.tools.iter() {
                        if pattern.get().is_some_and(|it| it != "*" && !all.fits_provider_name(it))
                        {
                            all.expect_tool(file, pattern);
                        }
                    }
                }
                Body::Upstream(_) | Body::Tool(_) | Body::View(_) | Body::Unreadable => {}
            }
        }
        all.finish_callers(files);
        all.drop_advice_to_mask();
        all
    }

    fn upstream(&mut self, file: &File, document: &Document, doc: &UpstreamDoc, is_called: bool) {
        let mut compiler = Compiler::new(file, document, &self.options.environment);
        let mut compiled = compiler.upstream(doc, is_called);
        let origin = compiler.origin();
        let keeps_live = self.finish(compiler).is_some() && compiled.enabled;
        let Some(name) = doc.name.get() else { return };
        if !compiled.enabled {
            self.disabled.push((Kind::Upstream, name.clone(), origin.file.clone()));
        }
        if !self.register_name(Kind::Upstream, name, doc.name.span, file, document) {
            return;
        }
        let kept = self.before.upstreams.get(name).filter(|_| keeps_live);
        let upstream = kept.map_or(&compiled.upstream, |kept| &kept.upstream);
        if let Some(upstream) = upstream {
            let (is_mcp, before) = (upstream.transport.is_mcp(), self.before.locks.get(name));
            let lock = LockFile::find(self.folder, &origin.file, name, is_mcp, before);
            self.cache.locks.insert(name.clone(), lock.clone());
            compiled.lock = Some(lock);
        }
        let unchanged = self.before.upstreams.get(name).filter(|before| ***before == compiled);
        let compiled = kept.or(unchanged).cloned().unwrap_or_else(|| Arc::new(compiled));
        self.catalog.has_inherited_root |= doc.result.get().is_some_and(|it| it.root.is_set);
        self.catalog.upstream_origins.insert(name.clone(), origin.clone());
        if let Some(upstream) = &compiled.upstream {
            match self.unregistered_reason(name, compiled.enabled, upstream.transport.is_stdio()) {
                Some(reason) => {
                    self.catalog.unregistered.push(Unregistered::upstream(upstream, origin, reason))
                }
                None => self.catalog.upstreams.extend([(name.clone(), Arc::clone(upstream))]),
            }
        }
        self.cache.upstreams.insert(name.clone(), compiled);
    }

    fn unregistered_reason(
        &self,
        name: &str,
        enabled: bool,
        is_sensitive: bool,
    ) -> Option<UnregisteredReason> {
        if self.options.environment.is_offline() {
            return None;
        }
        if !enabled {
            return Some(UnregisteredReason::Disabled);
        }
        (is_sensitive && !self.options.allow_sensitive.contains(name))
            .then(|| UnregisteredReason::NotAllowed(name.to_owned()))
    }

    fn test(&mut self, file: &File, document: &Document, doc: &TestDoc) {
        let mut compiler = Compiler::new(file, document, &Environment::Offline);
        compiler.test(doc);
        self.diagnostics.extend(compiler.finish());
        if !doc.tool.get().is_some_and(|name| built_in::NAMES.contains(&name.as_str())) {
            self.expect_tool(file, &doc.tool);
        }
    }

    /// Whether a pattern with a `*` fits the name under which some tool is listed.
    fn fits_provider_name(&self, pattern: &str) -> bool {
        let prefix = pattern.split(['*', '_']).next().unwrap_or_default();
        let mut names = self.tools_from(prefix).take_while(|name| name.starts_with(prefix));
        pattern.contains('*') && names.any(|name| matches(pattern, &Tool::provider_name(name)))
    }

    /// Warns if a pattern matches no tool. As an error, it would make deleting a tool unsafe.
    fn expect_tool(&mut self, file: &File, field: &Field<String>) {
        let Some(pattern) = field.get() else { return };
        let prefix = pattern.split('*').next().unwrap_or_default();
        let is_matched = self
            .tools_from(prefix)
            .take_while(|name| name.starts_with(prefix))
            .any(|name| matches(pattern, name));
        let is_provider_name =
            !pattern.contains('.') && self.names.contains_key(&name_key(Kind::Tool, pattern));
        if is_matched || is_provider_name || self.may_be_unreadable(Kind::Tool, pattern) {
            return;
        }
        let fix = did_you_mean(pattern, self.tools_near(prefix))
            .unwrap_or_else(|| "correct the name, or remove it".into());
        self.report(
            file,
            Code::UnknownTool,
            field.span,
            format!("`{pattern}` matches no tool"),
            fix,
        );
    }

    fn tools_from(&self, name: &str) -> impl Iterator<Item = &str> {
        let from = self.tool_names.range::<str, _>((Bound::Included(name), Bound::Unbounded));
        from.map(String::as_str)
    }

    /// The names of the tools, beginning with those that sort closest to `name`.
    fn tools_near(&self, name: &str) -> impl Iterator<Item = &str> {
        let below = self.tool_names.range::<str, _>((Bound::Unbounded, Bound::Excluded(name)));
        self.tools_from(name).take(50).chain(below.rev().map(String::as_str))
    }

    /// Records a document's diagnostics. If the document failed and its live version should be
    /// kept, returns the live catalog.
    ///
    /// A secret file can be missing briefly while it is replaced, and the secret decides how long
    /// its last value is valid. An unset variable has no grace period, so it keeps nothing live.
    fn finish(&mut self, compiler: Compiler) -> Option<&'a Catalog> {
        let diagnostics = compiler.finish();
        let keeps_live = diagnostics.iter().any(Diagnostic::is_error)
            && diagnostics.iter().all(|found| found.code() != Code::UnsetVariable);
        self.diagnostics.extend(diagnostics);
        self.live_catalog.filter(|_| keeps_live).map(|live| live.catalog)
    }

    fn may_be_unreadable(&self, kind: Kind, name: &str) -> bool {
        let may_be = |kind| [Some(name.to_owned()), None].map(|name| (kind, name));
        [Some(kind), None].into_iter().flat_map(may_be).any(|key| self.unreadable.contains(&key))
    }

    /// Registers a document's name. If the name is taken, reports the duplicate and returns false.
    fn register_name(
        &mut self,
        kind: Kind,
        name: &str,
        span: Span,
        file: &File,
        document: &Document,
    ) -> bool {
        let key = name_key(kind, name);
        let live_owner = (self.live_catalog.and_then(|live| live.names.get(&key)))
            .filter(|(_, origin)| origin.file != file.source.path);
        let Some((first, origin)) = self.names.get(&key).or(live_owner) else {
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
        self.diagnostics.push(file.source.diagnostic(code, span, message, fix));
    }
}
