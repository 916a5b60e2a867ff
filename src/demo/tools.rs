//! Lists and runs the sample CRM's tools.

use serde_json::{Value, json};

use super::records::{SampleUser, USERS};
use crate::json::Json;

/// No manifest declares the payroll tool, so the console shows it as not exposed.
const NAMES: [&str; 4] =
    ["agent.count", "agent.list.query", "payroll.list.query", "property.list.query"];

/// Returns the entries of `tools/list`.
pub(super) fn listed() -> Vec<Json> {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let properties = json!({"tenantId": text, "query": text, "district": text, "page": number, "pageSize": number});
    let describe = |name| {
        Json::from(&json!({
            "name": name,
            "inputSchema": {"type": "object", "properties": properties, "required": ["tenantId"]},
            "outputSchema": run(&USERS[0], name, &Value::Null).as_ref().map(schema_of),
            "annotations": {"readOnlyHint": true},
        }))
    };
    NAMES.map(describe).into()
}

/// Infers a schema. The sample data has only these types, and all rows of a list are alike.
fn schema_of(sample: &Json) -> Value {
    match sample {
        Json::Object(members) => {
            let properties: Value =
                members.iter().map(|(name, value)| (name, schema_of(value))).collect();
            json!({"type": "object", "properties": properties})
        }
        Json::List(rows) => json!({"type": "array", "items": rows.first().map(schema_of)}),
        Json::Number(_) => json!({"type": "integer"}),
        _ => json!({"type": "string"}),
    }
}

pub(super) fn run(account: &SampleUser, tool: &str, arguments: &Value) -> Option<Json> {
    let mut rows = match tool {
        "agent.count" => {
            let count = Json::Number(account.agents().len().to_string());
            return Some(Json::object([("count", count), ("shard", "db-3".into())]));
        }
        "agent.list.query" | "payroll.list.query" => account.agents(),
        "property.list.query" => account.properties(),
        _ => return None,
    };
    let has = |row: &Json, field: &str, wanted: &Value| {
        let wanted = wanted.as_str().unwrap_or_default().to_lowercase();
        row.get(field).is_some_and(|value| value.to_text().to_lowercase().contains(&wanted))
    };
    rows.retain(|row| {
        ["name", "title", "community"].iter().any(|field| has(row, field, &arguments["query"]))
            && (arguments["district"].is_null() || has(row, "district", &arguments["district"]))
    });
    let count = |name: &str, default| {
        arguments[name].as_u64().and_then(|n| usize::try_from(n).ok()).unwrap_or(default)
    };
    let (total, size) = (Json::Number(rows.len().to_string()), count("pageSize", 20));
    let page =
        rows.into_iter().skip(count("page", 1).saturating_sub(1).saturating_mul(size)).take(size);
    Some(Json::object([("total", total), ("items", Json::List(page.collect()))]))
}
