//! Writes the conditions of row rules as text.

use crate::projection::{RowCondition, RowValue};

/// Writes a condition as `tenantId = ${caller.tenant}` or `status in ["new", "won"]`.
pub(crate) fn condition_text(condition: &RowCondition) -> String {
    let values = Vec::from_iter(condition.values.iter().map(value_text));
    match &values[..] {
        [value] => format!("{} = {value}", condition.key),
        _ => format!("{} in [{}]", condition.key, values.join(", ")),
    }
}

/// A literal is written as JSON, so that no string can be taken for a reference.
pub(crate) fn value_text(value: &RowValue) -> String {
    match value {
        RowValue::Literal(literal) => literal.to_string(),
        RowValue::Trusted(trusted) => format!("${{{trusted}}}"),
    }
}
