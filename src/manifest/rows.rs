//! A view's `rows`, and the `requires` and `unmaskFor` that depend on the caller, as they are written.

use schemars::{Schema, json_schema};

use super::decode::{Decode, FieldLabel};
use super::{List, Map, Node, Report, Value};

mapping! {
    /// Which records a caller may see. A record must pass both `where` and `anyOf`.
    RowsDoc {
        /// All of these must hold. A key is a member's name or a path from the record.
        optional "where" conditions: Map<ValuesDoc>,
        /// It is no error when no record has a member that `where` reads. Such records are still left out.
        optional "optional" optional: bool,
        /// At least one of these must hold.
        optional "anyOf" any_of: List<AlternativeDoc>,
    }
}

mapping! {
    /// One way for a record to pass. It has `requires`, `where` or both.
    AlternativeDoc {
        /// It applies only to a caller who holds all of these.
        optional "requires" requires: GrantsDoc,
        /// All of these must hold. A key is a member's name or a path from the record.
        optional "where" conditions: Map<ValuesDoc>,
        /// It is no error when no record has a member that `where` reads. Such records do not pass this way.
        optional "optional" optional: bool,
    }
}

mapping! {
    /// What a caller must hold: every entry of both lists. One list may be left out.
    GrantsDoc {
        /// What the caller may do, such as [pii.read].
        optional "capabilities" capabilities: List<String>,
        /// Which data the caller may see, such as [customer:all].
        optional "dataScopes" data_scopes: List<String>,
    }
}

/// The values that one key of a `where` accepts. Each is a scalar or a null.
#[derive(Debug)]
pub(crate) struct ValuesDoc(pub(crate) Vec<Node>);

impl Decode for ValuesDoc {
    fn decode(node: &Node, label: FieldLabel, report: &mut Report) -> Option<Self> {
        let items = match &node.value {
            Value::List(items) => items.to_vec(),
            _ => vec![node.clone()],
        };
        let wrong = items.iter().find_map(|item| {
            let fix = match item.value {
                Value::Map(_) => {
                    "a row rule only tests for equality; for a nested member, make the key a path, as in `$.owner.id: 7`"
                }
                Value::List(_) => "write one flat list, as in `[1, 2]`",
                Value::Null if !is_written_null(item, report) => {
                    "give it a value, or write `null` to match a null or missing member"
                }
                Value::Null | Value::Scalar { .. } => return None,
            };
            Some((item, fix))
        });
        match wrong {
            Some((item, fix)) => {
                label.expected("a literal, a reference or a list of those", item, fix, report)
            }
            None => Some(Self(items)),
        }
    }

    fn schema() -> Schema {
        let scalar = ["string", "number", "boolean", "null"];
        json_schema!({
            "description": "A literal, one ${caller.…} or ${profile.…} reference, or a list of which any will do.",
            "anyOf": [{"type": scalar}, {"type": "array", "items": {"type": scalar}, "minItems": 1}],
        })
    }
}

/// YAML reads a forgotten value as null. In a row rule that would pass every record that lacks the
/// member, so a null counts only where it is spelt out.
fn is_written_null(node: &Node, report: &Report) -> bool {
    let written = report.source.text.get(node.span.start as usize..node.span.end as usize);
    matches!(written, Some("~" | "null" | "Null" | "NULL"))
}
