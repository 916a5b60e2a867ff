//! Compiles a Tool against its upstream.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::listing::with_locked_types;
use super::page_paths::PagedTool;
use super::reference::Purpose;
use super::{CompiledUpstream, Compiler, DeclaredView, Vars};
use crate::arguments::{CURSOR, Parameters, SchemaError};
use crate::catalog::withheld::WithheldFields;
use crate::catalog::{Accepted, Backend, Code, Grants, Policy, Tool};
use crate::manifest::{Field, List, ToolDoc, Value};
use crate::projection::{Projector, RowValue};
use crate::suggest::did_you_mean;
use crate::template::{Passthrough, Trusted};

pub(in crate::catalog) struct CompiledTool {
    /// `None` if the tool or its upstream has an error.
    pub(in crate::catalog) tool: Option<Arc<Tool>>,
    pub(in crate::catalog) enabled: bool,
}

/// The views, policies and other tools that a tool is compiled with.
pub(in crate::catalog) struct ToolContext {
    /// The Views that it reaches, except those that have an error or break one of its policies.
    pub(in crate::catalog) views: BTreeMap<String, Arc<DeclaredView>>,
    pub(in crate::catalog) policies: Vec<Arc<Policy>>,
    /// The tool of each step, in the order of the steps.
    pub(in crate::catalog) steps: Vec<StepTool>,
}

/// What the assembly found for one step's `tool`.
#[derive(Default)]
pub(in crate::catalog) struct StepTool {
    /// `None` if there are `errors`, or if the tool has errors of its own, which are reported there.
    pub(in crate::catalog) tool: Option<Arc<Tool>>,
    /// The code, message and fix of each error that is the step's.
    pub(in crate::catalog) errors: Vec<(Code, String, String)>,
}

impl ToolContext {
    fn digests(&self) -> impl Iterator<Item = u64> {
        let views = self.views.values().map(|view| view.digest);
        let steps = self.steps.iter().flat_map(|step| &step.tool).map(|tool| tool.digest);
        views.chain(self.policies.iter().map(|policy| policy.digest)).chain(steps)
    }
}

impl PartialEq for ToolContext {
    fn eq(&self, other: &Self) -> bool {
        self.digests().eq(other.digests())
    }
}

impl<'a> Compiler<'a> {
    /// If the upstream is missing, everything that does not depend on it is still checked.
    pub(in crate::catalog) fn tool(
        &mut self,
        doc: &ToolDoc,
        upstream: Option<&'a CompiledUpstream>,
        context: &ToolContext,
    ) -> CompiledTool {
        let no_vars = if doc.has_only_steps() { Vars::Nowhere } else { Vars::Unknown };
        self.vars = upstream.and_then(|upstream| upstream.vars.as_ref()).map_or(no_vars, Vars::Of);
        self.tenant_vars = upstream.map(|upstream| &upstream.tenant_vars);
        let enabled = self.setting(&doc.enabled) != Some(false);
        self.accepted = self.accept(&doc.accept, None);
        let tool = self.build(doc, upstream, context).map(|tool| with_locked_types(tool, upstream));
        CompiledTool { tool: tool.map(Arc::new), enabled }
    }

    fn build(
        &mut self,
        doc: &ToolDoc,
        through: Option<&CompiledUpstream>,
        context: &ToolContext,
    ) -> Option<Tool> {
        let name = self.name(&doc.name);
        let description = doc.description.get().map(|text| text.trim().to_owned());
        if description.as_deref() == Some("") {
            let fix = "tell the model what the tool does and when to use it";
            self.report.add(Code::InvalidValue, doc.description.key, "`description` is empty", fix);
        }
        let (deprecated, meta) = (self.deprecated(doc), self.meta(doc));
        let requires = doc.requires.get().map(|requires| Grants {
            capabilities: self.needs(&requires.capabilities, "capabilities"),
            data_scopes: self.needs(&requires.data_scopes, "dataScopes"),
        });
        let parameters = self.parameters(doc);
        let steps = self.steps(doc, parameters.as_ref(), context);
        let target = doc
            .target
            .get()
            .and_then(|target| self.target(target, doc, through, parameters.as_ref()));
        let scope = doc.target.get().and_then(|target| self.optional_string(&target.scope));
        let timeout = self.setting(&doc.timeout);
        let rate_limit = self.rate_limit(&doc.rate_limit);
        let cache = self.setting(&doc.cache);
        if doc.cache.is_set && doc.read_only.get() == Some(&false) {
            let message = "a write cannot be cached: its repeats would never be sent";
            self.report.add(Code::InvalidValue, doc.cache.key, message, "remove `cache`");
        }
        let inherited = through.map(|upstream| upstream.result.clone()).unwrap_or_default();
        let (rules, shows_errors) = self.result(
            &doc.result,
            inherited,
            through.is_some_and(|upstream| upstream.shows_errors),
        );
        context.policies.iter().for_each(|policy| self.check_tool(doc, shows_errors, policy));
        let projector = if doc.has_only_steps() {
            self.without_target(doc, parameters.as_ref(), rules, context)
        } else {
            self.require(&doc.target, "target", "a Tool", "{upstream: crm, tool: customer.list}");
            self.require(&doc.projection, "projection", "a Tool", "['$.items[*].id']");
            self.projector(doc, rules, context)
        };
        let paged = PagedTool {
            target: target.as_ref().map(|(target, ..)| target),
            parameters: parameters.as_ref(),
            projector: projector.as_ref(),
            policies: &context.policies,
        };
        let page = if doc.has_only_steps() { None } else { self.page(doc, paged).map(Box::new) };
        let returned = steps.as_deref().filter(|_| doc.has_only_steps()).unwrap_or_default();
        let audit = doc
            .audit
            .get()
            .map(|audit| self.audit(audit, parameters.as_ref(), projector.as_ref(), returned));
        parameters.iter().for_each(|parameters| self.lint_parameters(parameters));
        // A write may well set a field that its caller cannot read.
        let is_checked = doc.read_only.get() == Some(&true)
            && !self.accepted.contains(&(Code::WithheldFieldArgument, None));
        let sent = || target.as_ref().map(|(target, ..)| target.maps()).unwrap_or_default();
        let withheld =
            projector.as_ref().filter(|_| is_checked).map(|it| WithheldFields::of(it, sent()));
        let withheld = withheld.unwrap_or_default();
        parameters.iter().for_each(|parameters| self.lint_withheld(parameters, &withheld));

        let steps = steps.filter(|_| self.is_valid())?;
        let (backend, mut reserved, passthrough) = if doc.has_only_steps() {
            (None, Vec::new(), Passthrough::default())
        } else {
            let (upstream, (target, reserved, passthrough)) = (through?.upstream.clone()?, target?);
            (Some(Backend { upstream, target }), reserved, passthrough)
        };
        let upstream = backend.as_ref().map(|backend| &backend.upstream);
        let scope = scope.or_else(|| upstream?.auth.as_ref()?.scope.clone());
        let of_steps = || steps.iter().map(|step| step.tool.timeout).max();
        let timeout = timeout.or(upstream.map(|upstream| upstream.timeout)).or_else(of_steps)?;
        let has_scope = scope.is_some() || through.is_some_and(|it| it.has_scope);
        if !has_scope && (through.is_some_and(|it| it.needs_scope) || self.needs_scope()) {
            let message = "this tool needs a scope, for its token or for `${auth.scope}`, so every call will fail";
            let fix = "set `target.scope`, or the upstream's `auth.scope`";
            self.report.add(Code::MissingScope, doc.target.key, message, fix);
        }
        let (name, projector) = (name?, projector?);
        let parameters = if page.is_some() { parameters?.with_cursor() } else { parameters };
        if let (Some(_), Err(index)) = (&page, reserved.binary_search(&CURSOR.into())) {
            reserved.insert(index, CURSOR.into());
        }
        let projector = projector.paged_by(page.as_deref());
        let needs_profile = through.is_some_and(|it| it.needs_profile)
            || self.needs_profile()
            || rows_need_profile(&projector);
        let mut digest = DefaultHasher::new();
        self.document.root.hash(&mut digest);
        context.digests().for_each(|part| digest.write_u64(part));
        Some(Tool {
            provider_name: Tool::provider_name(&name),
            name,
            title: doc.title.get().cloned(),
            description: description?,
            deprecated,
            meta,
            read_only: *doc.read_only.get()?,
            hidden: doc.hidden.get() == Some(&true),
            requires: requires?,
            #[cfg(feature = "server")]
            mirrored: crate::mcp::header::mirrored(parameters.as_ref()?.schema()),
            parameters: parameters?,
            steps,
            reserved,
            passthrough,
            scope: scope.map(Arc::from),
            timeout,
            backend,
            rate_limit,
            cache,
            projector,
            withheld,
            page,
            shows_errors,
            audit,
            needs_profile,
            accepted: self.accepted.clone(),
            origin: self.origin(),
            digest: digest.finish(),
        })
    }

    fn needs(&mut self, list: &Field<List<String>>, key: &str) -> Vec<String> {
        if list.get().is_some_and(Vec::is_empty) {
            let message = format!("`{key}` is empty, and no tool is open to every caller");
            self.report.add(Code::InvalidValue, list.span, message, "name at least one");
        }
        self.strings(list, Purpose::Fixed)
    }

    fn parameters(&mut self, doc: &ToolDoc) -> Option<Parameters> {
        if doc.parameters.is_broken() {
            return None;
        }
        let node = doc.parameters.get().filter(|node| !matches!(node.value, Value::Null));
        match Parameters::compile(node.map(|node| node.to_json()).as_ref()) {
            Ok(parameters) => {
                let fix = "add a `pattern`; to keep it as a hint, say `accept: [unknown-format]`";
                self.in_schema(Code::UnknownFormat, parameters.unknown_formats().collect(), fix);
                Some(parameters)
            }
            Err(problems) => {
                self.in_schema(Code::InvalidSchema, problems, "correct the JSON Schema");
                None
            }
        }
    }

    /// Reports errors in `parameters`. `fix` is the default for those that suggest no fix.
    fn in_schema(&mut self, code: Code, problems: Vec<SchemaError>, fix: &str) {
        for reason in problems {
            let path = [&["parameters".to_owned()][..], &reason.path].concat();
            let (span, fix) =
                (self.document.root.span_at(&path), reason.fix.as_deref().unwrap_or(fix));
            self.report.add(code, span, reason.message, fix);
        }
    }

    /// Compiles the `accept` list of a document, or of the path with this index.
    pub(super) fn accept(&mut self, list: &Field<List<String>>, path: Option<usize>) -> Accepted {
        let warnings = || Code::ALL.iter().copied().filter(|code| code.can_be_accepted());
        let code = |item: &Field<String>| {
            let name = item.get()?;
            warnings().find(|code| code.as_str() == name).or_else(|| {
                let fix = did_you_mean(name, warnings().map(Code::as_str)).unwrap_or_else(|| {
                    "only a warning or a lock file finding can be accepted".into()
                });
                self.fail(
                    Code::InvalidValue,
                    item.span,
                    format!("`{name}` is not the code of a warning"),
                    fix,
                )
            })
        };
        list.iter().filter_map(code).map(|code| (code, path)).collect()
    }
}

fn rows_need_profile(projector: &Projector) -> bool {
    let conditions = projector.views().flat_map(|(_, view)| view.rows.conditions());
    let mut values = conditions.flat_map(|condition| &condition.values);
    values.any(|value| matches!(value, RowValue::Trusted(Trusted::Profile(_))))
}
