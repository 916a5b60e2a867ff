//! Lists and runs the sample CRM's tools.

use serde_json::{Value, json};

use super::records::{SampleUser, USERS, properties};
use crate::json::Json;

/// No manifest declares the payroll tool, so the console shows it as not exposed.
const NAMES: [&str; 5] = [
    "agent.count",
    "agent.list.query",
    "payroll.list.query",
    "property.get",
    "property.list.query",
];

/// Returns the entries of `tools/list`.
pub(super) fn listed() -> Vec<Json> {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let inputs = json!({"tenantId": text, "id": number, "query": text, "district": text, "page": number, "pageSize": number});
    let describe = |name| {
        Json::from(&json!({
            "name": name,
            "inputSchema": {"type": "object", "properties": inputs, "required": ["tenantId"]},
            "outputSchema": run(&USERS[0], name, &json!({"id": 501})).as_ref().map(schema_of),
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
        Json::Bool(_) => json!({"type": "boolean"}),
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
        // Like many real services, this one does not check whose record it was asked for.
        "property.get" => {
            let id = Json::from(&arguments["id"]);
            let found = properties().into_iter().find(|row| row.get("id") == Some(&id));
            return Some(Json::object([("property", found.unwrap_or_default())]));
        }
        "property.list.query" => {
            let tenant = Json::from(account.tenant);
            properties().into_iter().filter(|row| row.get("tenantId") == Some(&tenant)).collect()
        }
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
    let mut rest = rows.into_iter().skip(count("page", 1).saturating_sub(1).saturating_mul(size));
    let items = Json::List(rest.by_ref().take(size).collect());
    let has_more = Json::Bool(rest.next().is_some());
    Some(Json::object([("total", total), ("hasMore", has_more), ("items", items)]))
}
