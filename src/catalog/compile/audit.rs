//! Compiles a Tool's `audit`.

use super::Compiler;
use super::reference::Purpose;
use crate::arguments::Parameters;
use crate::catalog::{AuditRules, Code};
use crate::manifest::{AuditDoc, Field};
use crate::suggest::did_you_mean;

impl Compiler<'_> {
    /// `parameters` is `None` if the tool's schema has an error.
    pub(super) fn audit(&mut self, doc: &AuditDoc, parameters: Option<&Parameters>) -> AuditRules {
        let arguments = doc.arguments.iter();
        AuditRules {
            arguments: arguments
                .filter_map(|item| self.audited_argument(item, parameters))
                .collect(),
            result: doc.result.iter().filter_map(|item| self.query(item)).collect(),
        }
    }

    fn audited_argument(
        &mut self,
        field: &Field<String>,
        parameters: Option<&Parameters>,
    ) -> Option<String> {
        let (name, parameters) = (self.string(field, Purpose::Verbatim)?, parameters?);
        if parameters.names().contains(&name) {
            return Some(name);
        }
        let fix = did_you_mean(&name, parameters.names().iter().map(String::as_str))
            .unwrap_or_else(|| "name one of the top-level `properties` of `parameters`".into());
        let message = format!("`parameters` does not declare `{name}`");
        self.fail(Code::UnknownArgument, field.span, message, fix)
    }
}
