//! Two tenants' customers behind one service account, and the manifests that keep them apart.

use serde_json::{Value, json};

use super::{CALL, IDENTITY, Manifests, Mock, Reply};

/// Lists `$.items[*]` through the view `customer`.
pub const SEARCH: &str = "crm.search";
/// Looks up `$.customer` through the view `customer`.
pub const GET: &str = "crm.get";

const VIEW: &str = r#"
apiVersion: toolgate/v1
kind: View
name: customer
rows:
  where: {tenantId: "${caller.tenant}"}
  anyOf:
    - requires: {dataScopes: [customer:all]}
    - where: {storeId: "${profile.stores}"}
    - where: {owner: "${caller.user}"}
projection:
  - $.id
  - {path: $.mobile, mask: last4, unmaskFor: {capabilities: [pii.read]}}
  - {path: $.salary, requires: {capabilities: [hr.read]}}
"#;

pub fn customer(id: u64, tenant: &str, store: u64, owner: &str) -> Value {
    json!({
        "id": id, "tenantId": tenant, "storeId": store, "owner": owner,
        "mobile": "13800001234", "salary": 900,
    })
}

/// The mock responds to both tools alike: `acme` has the customers 1 to 3, `globex` has 4, and the
/// one that is looked up is 1. `tools` is laid over both tools.
pub fn customers(mock: &Mock, tools: &str) -> Manifests {
    let items = [
        customer(1, "acme", 3, "li"),
        customer(2, "acme", 7, "wang"),
        customer(3, "acme", 9, "wang"),
        customer(4, "globex", 3, "li"),
    ];
    mock.always(CALL, Reply::data(json!({"customer": items[0], "items": items})));
    let tool = |path| format!("projection: [{{path: '{path}', view: customer}}]\n---\n{tools}");
    let identity = format!("{IDENTITY}    claims: {{profile: {{stores: $.stores}}}}\n");
    Manifests::of(&[("customer.yaml", VIEW), ("identity.yaml", &identity)])
        .upstream("crm", mock, "")
        .tool(SEARCH, mock, &tool("$.items[*]"))
        .tool(GET, mock, &tool("$.customer"))
}
