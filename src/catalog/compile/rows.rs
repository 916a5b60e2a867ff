//! Compiles a view's `rows`, and the `requires` and `unmaskFor` that depend on the caller.
//!
//! A rule that is written but empty is an error. It must never load as no rule.

use super::Compiler;
use super::reference::{ExpandedPart, Purpose};
use super::value::PATH_FIX;
use crate::catalog::{Code, Grants};
use crate::json::Json;
use crate::manifest::{AlternativeDoc, Field, GrantsDoc, List, Map, Node, RowsDoc, ValuesDoc};
use crate::projection::{Alternative, RowCondition, RowRules, RowValue};
use crate::template::Part;

impl Compiler<'_> {
    pub(super) fn rows(&mut self, field: &Field<RowsDoc>) -> RowRules {
        let Some(doc) = field.get() else { return RowRules::default() };
        if !doc.conditions.is_set && !doc.any_of.is_set {
            let fix = "indent `where` or `anyOf` under it, or remove it to return every record";
            self.report.add(Code::InvalidValue, field.key, "`rows` has no rule", fix);
        }
        let fix =
            "list the ways for a record to pass, each with `requires` or `where`; or remove it";
        self.refuse_empty(&doc.any_of, "anyOf", fix);
        RowRules {
            all: self.conditions(&doc.conditions, &doc.optional),
            any_of: doc.any_of.iter().filter_map(|item| self.alternative(item)).collect(),
        }
    }

    fn alternative(&mut self, field: &Field<AlternativeDoc>) -> Option<Alternative> {
        let doc = field.get()?;
        if !doc.requires.is_set && !doc.conditions.is_set {
            let message = "this alternative asks for nothing, so it would pass every record";
            let fix = "give it `requires` or `where`, or remove it";
            return self.fail(Code::InvalidValue, field.span, message, fix);
        }
        Some(Alternative {
            requires: self.grants(&doc.requires, "requires").unwrap_or_default(),
            all: self.conditions(&doc.conditions, &doc.optional),
        })
    }

    fn conditions(
        &mut self,
        map: &Field<Map<ValuesDoc>>,
        optional: &Field<bool>,
    ) -> Vec<RowCondition> {
        let fix = "indent a condition under it, as in `tenantId: ${caller.tenant}`; or remove it";
        self.refuse_empty(map, "where", fix);
        if optional.get().is_some() && !map.is_set {
            let message = "`optional` applies to the `where` beside it, and there is none";
            let fix = "move it beside the `where` whose member may be missing, or remove it";
            self.report.add(Code::MisplacedKey, optional.key, message, fix);
        }
        let optional = optional.get() == Some(&true);
        map.iter().filter_map(|(key, values)| self.row_condition(key, values, optional)).collect()
    }

    fn row_condition(
        &mut self,
        key: &str,
        field: &Field<ValuesDoc>,
        optional: bool,
    ) -> Option<RowCondition> {
        let key = self.resolved(key, field.key, Purpose::Verbatim)?.value;
        let nodes = &field.get()?.0;
        if nodes.is_empty() {
            let message = format!("`{key}` has an empty list, so no record could pass");
            return self.fail(Code::InvalidValue, field.span, message, "list the values to accept");
        }
        let values = nodes.iter().filter_map(|node| self.row_value(node)).collect();
        match RowCondition::new(&key, values, optional) {
            Ok(condition) => Some(condition),
            Err(error) => {
                let fix = error.fix.unwrap_or_else(|| PATH_FIX.into());
                self.fail(Code::InvalidPath, field.key, error.message, fix)
            }
        }
    }

    fn row_value(&mut self, node: &Node) -> Option<RowValue> {
        let literal = node.to_json();
        let Json::String(text) = &literal else { return Some(RowValue::Literal(literal)) };
        match &self.expand(text, node.span, Purpose::Row)?[..] {
            [ExpandedPart::Part(Part::Literal(text))] => {
                Some(RowValue::Literal(text.as_str().into()))
            }
            [ExpandedPart::Part(Part::Trusted { value, .. })] => {
                Some(RowValue::Trusted(value.clone()))
            }
            _ => self.fail(
                Code::MisplacedReference,
                node.span,
                "a reference in a row rule must be the whole value",
                "remove the text around it; to accept several values, write a list",
            ),
        }
    }

    /// Compiles a `requires` or an `unmaskFor`. Returns `None` if it is absent or has an error.
    pub(super) fn grants(&mut self, field: &Field<GrantsDoc>, key: &str) -> Option<Grants> {
        let doc = field.get()?;
        if !doc.capabilities.is_set && !doc.data_scopes.is_set {
            return self.fail(
                Code::InvalidValue,
                field.key,
                format!("`{key}` asks for nothing, so it would hold for every caller"),
                "list `capabilities` or `dataScopes` under it, or remove it",
            );
        }
        let mut names = |list: &Field<List<String>>, key| {
            self.refuse_empty(list, key, "name at least one, or remove it");
            self.strings(list, Purpose::Verbatim)
        };
        let capabilities = names(&doc.capabilities, "capabilities");
        let grants = Grants { capabilities, data_scopes: names(&doc.data_scopes, "dataScopes") };
        (!grants.is_empty()).then_some(grants)
    }
}
