//! Assembles the Identity and the Agents, and checks that the agents which it asks for exist.

use std::sync::Arc;

use super::Assembly;
use crate::catalog::compile::Compiler;
use crate::catalog::{Agent, Code, Environment, Gateway, Identity, Origin};
use crate::manifest::{AgentDoc, Body, Discovery, Document, File, IdentityDoc, Kind, documents};
use crate::suggest::did_you_mean;

impl<'a> Assembly<'a> {
    fn callers_environment(&self) -> &'a Environment {
        if self.options.verify_callers { &self.options.environment } else { &Environment::Offline }
    }

    pub(super) fn identity(&mut self, file: &File, document: &Document, doc: &IdentityDoc) {
        let options = self.options;
        let lookups = if options.look_up_profiles {
            &options.environment
        } else {
            self.callers_environment()
        };
        let mut compiler = Compiler::new(file, document, self.callers_environment());
        let (roles, compiled) = (compiler.roles(doc), compiler.identity(doc, lookups));
        let (identity, gateways) = match (self.finish(compiler), compiled) {
            (Some(live), _) => {
                let names = || doc.gateways.iter().filter_map(|it| it.get()?.name.get());
                let listed = live.gateways.iter().filter(|it| names().any(|name| *name == it.name));
                (live.identity.clone(), listed.cloned().collect())
            }
            (None, Some((identity, gateways))) if options.verify_callers => {
                (Some(Arc::new(identity)), gateways)
            }
            (None, Some((identity, _))) if options.look_up_profiles => {
                (Some(Arc::new(Identity { issuers: Vec::new(), ..identity })), Vec::new())
            }
            (None, _) => (None, Vec::new()),
        };
        if self.register_name(Kind::Identity, "", document.root.span_at(&["kind"]), file, document)
        {
            self.catalog.identity_origin = Some(Origin::of(file, document));
            self.catalog.roles = roles.into_iter().collect();
            self.catalog.identity = identity;
            self.catalog.gateways = gateways;
            self.catalog.requires_agent = doc.require_agent.get() == Some(&true);
        }
    }

    pub(super) fn agent(&mut self, file: &File, document: &Document, doc: &AgentDoc) {
        let mut compiler = Compiler::new(file, document, self.callers_environment());
        let mut agent = compiler.agent(doc);
        if let Some(live) = self.finish(compiler) {
            // Keep only the live key, because the new document may have removed some rights.
            let offline = Compiler::new(file, document, &Environment::Offline).agent(doc);
            agent = offline.and_then(|agent| {
                Some(Agent { key: live.agents.get(&agent.name)?.key.clone(), ..agent })
            });
        }
        for pattern in doc.tools.iter() {
            self.expect_tool(file, pattern);
        }
        let is_first = doc.name.get().is_some_and(|name| {
            self.register_name(Kind::Agent, name, doc.name.span, file, document)
        });
        if let Some(mut agent) = agent.filter(|_| is_first) {
            agent.key = agent.key.filter(|_| self.options.verify_callers);
            if agent.discovery == Discovery::Search {
                self.register_built_in_tools(file, doc, &agent);
            }
            self.catalog.agents.insert(agent.name.clone(), Arc::new(agent));
        }
    }

    /// Runs once the Identity and every Agent have been assembled.
    pub(super) fn finish_callers(&mut self, files: &[Arc<File>]) {
        self.catalog.gateways.extend(self.options.supervisor_key.clone().map(Gateway::supervisor));
        for (file, document) in documents(files) {
            if let Body::Identity(doc) = &document.body {
                self.expect_agents(file, doc);
            }
        }
    }

    /// These are only warnings, so that deleting an Agent always takes effect.
    fn expect_agents(&mut self, file: &File, doc: &IdentityDoc) {
        const DECLARE: &str = "declare it in a document with `kind: Agent`";
        let agents = self.names.keys().filter(|(kind, _)| *kind == Kind::Agent);
        let mut agents = Vec::from_iter(agents.map(|(_, name)| name.clone()));
        agents.sort();
        let has_none = agents.is_empty() && !self.may_be_unreadable(Kind::Agent, "");
        if doc.require_agent.get() == Some(&true) && has_none {
            let message = "every call needs an agent, and there is none".into();
            self.report(file, Code::UnknownAgent, doc.require_agent.span, message, DECLARE.into());
        }
        let claims = doc.issuers.iter().filter_map(|it| it.get()?.claims.get()?.agent.get());
        for field in claims.flat_map(|texts| &texts.0) {
            // A path or a reference is known only later.
            let Some(name) = field.get().filter(|name| !name.contains('$')) else { continue };
            if !agents.contains(name) && !self.may_be_unreadable(Kind::Agent, name) {
                let fix = did_you_mean(name, agents.iter().map(String::as_str))
                    .unwrap_or_else(|| format!("{DECLARE}, or write `$.{name}` to read a claim"));
                let message = format!("no agent is named `{name}`, so every login is refused");
                self.report(file, Code::UnknownAgent, field.span, message, fix);
            }
        }
    }
}
