//! Compiles how an Upstream is reached: its `url`, or its `command`.

use super::Compiler;
use super::reference::Purpose;
use super::value::current;
use crate::catalog::{Code, Command, Transport};
use crate::correlation::REQUEST_ID_KEY;
use crate::manifest::{Choice, Field, TransportKind, UpstreamDoc, is_credential_variable};
use crate::template::Part;

impl Compiler<'_> {
    /// The transport decides which keys a tool may have, so it must be known offline too.
    pub(super) fn transport_kind(&mut self, doc: &UpstreamDoc) -> Option<TransportKind> {
        if !doc.transport.is_set {
            if doc.command.is_set && !doc.url.is_set {
                let message = "an upstream with a `command` must name its transport";
                return self.fail(
                    Code::MissingKey,
                    doc.command.key,
                    message,
                    "add `transport: stdio`",
                );
            }
            return Some(TransportKind::StreamableHttp);
        }
        let reported = self.report.diagnostics.len();
        let kind = self.setting(&doc.transport);
        if kind.is_none()
            && doc.transport.get().is_some()
            && self.report.diagnostics.len() == reported
        {
            let message =
                "a variable for `transport` needs a default, so that tools can be checked offline";
            return self.fail(
                Code::InvalidValue,
                doc.transport.span,
                message,
                "write `${NAME:-streamable-http}`",
            );
        }
        kind
    }

    pub(super) fn transport(
        &mut self,
        kind: TransportKind,
        doc: &UpstreamDoc,
        url: &Field<String>,
    ) -> Option<Transport> {
        let whose = &format!("`transport: {}`", kind.word());
        match kind {
            TransportKind::StreamableHttp | TransportKind::Sse => {}
            TransportKind::Rest => {
                let mcp_keys = ["protocol", "session", "idleTimeout", "maxSessions"];
                self.flag_keys(Code::UnusedKey, doc, &mcp_keys, whose, "remove it");
            }
            TransportKind::Stdio => {
                let fix = "remove it; a child gets its settings through `env`";
                self.forbid(
                    doc,
                    &["url", "tenants", "headers", "auth", "tls", "proxy", "noProxy", "charset"],
                    whose,
                    fix,
                );
                self.require(&doc.command, "command", whose, "[uvx, mcp-server-time]");
                return Some(Transport::Stdio(self.command(doc)));
            }
        }
        self.forbid(doc, &["command", "env", "cwd"], whose, "remove it, or say `transport: stdio`");
        let tenant = self.tenant.map(|name| format!("the tenant `{name}`"));
        self.require(url, "url", tenant.as_ref().unwrap_or(whose), "https://crm.example.com/mcp");
        Transport::over_http(kind, self.url(url, None)?)
    }

    fn command(&mut self, doc: &UpstreamDoc) -> Command {
        let argv: Vec<_> =
            doc.command.iter().filter_map(|word| self.text(word, Purpose::Credential)).collect();
        self.check_command_credentials(&doc.command);
        let program = doc.command.iter().next().and_then(Field::get);
        if doc.command.get().is_some_and(Vec::is_empty)
            || program.is_some_and(|program| program.trim().is_empty())
        {
            let fix = "name the program, then its arguments";
            self.report.add(Code::InvalidValue, doc.command.span, "`command` has no program", fix);
        }
        let variable = |(name, field): &(String, Field<String>)| {
            if is_credential_variable(name) && !field.is_accepted {
                self.check_suspected_credential(name, field.get()?, field.span, Purpose::Request)?;
            }
            let text = self.text(field, Purpose::Request)?;
            if text.parts.contains(&Part::RequestId) {
                let message =
                    "`${request.id}` varies by call, and a child process serves many calls";
                let fix = format!(
                    "remove it; the child gets each call's id in `_meta`, as `{REQUEST_ID_KEY}`"
                );
                return self.fail(Code::MisplacedReference, field.span, message, fix);
            }
            if name.is_empty() || name.contains(['=', '\0']) || current(&text).contains('\0') {
                let message = "this cannot be a variable of a child";
                return self.fail(
                    Code::InvalidValue,
                    field.key,
                    message,
                    "write `NAME: value`, with no `=` in the name",
                );
            }
            Some((name.clone(), text))
        };
        let env = doc.env.iter().filter_map(variable).collect();
        let cwd = self.string(&doc.cwd, Purpose::Fixed).map(|path| self.beside_manifest(&path));
        Command { argv, env, cwd }
    }
}
