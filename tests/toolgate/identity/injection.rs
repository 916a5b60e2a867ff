//! Free text from a model never shares a string with a trusted value unless the tool accepts that.

use serde_json::{Value, json};
use toolgate::Engine;

use super::{mcp_arguments, sent};
use crate::support::{Manifests, Mock, Rig, Wire, user};

const SQL: &str = "tenant='${caller.tenant}' and name='${args.q}'";

/// Whether an engine starts with this tool. If it does not, the one reason is the argument.
async fn loads(mock: &Mock, tool: Value) -> bool {
    let tool = format!("parameters: {{properties: null}}\n---\n{tool}");
    let folder = Manifests::new().upstream("crm", mock, "").tool("crm.list", mock, &tool);
    let Err(error) = Engine::builder(folder.as_ref()).build().await else { return true };
    let codes: Vec<_> = error.diagnostics().iter().map(|found| found.code()).collect();
    assert_eq!(codes, ["unconstrained-argument"], "{tool}");
    false
}

#[tokio::test]
async fn free_text_beside_a_trusted_value_stops_the_load() {
    let mock = Mock::start(Wire::Stateless).await;
    let (text, word) = (json!({"type": "string"}), json!({"type": "string", "pattern": "^\\w+$"}));
    for (schema, is_constrained) in [
        (text.clone(), false),
        (json!({}), false),
        (json!({"type": "string", "maxLength": 20}), false),
        (json!({"type": "string", "pattern": "\\w+"}), false),
        (json!({"type": "string", "pattern": "^.*$"}), false),
        (json!({"type": "string", "pattern": "^a|b$"}), false),
        (json!({"type": "string", "pattern": "^[^']+$"}), false),
        (json!({"type": "string", "pattern": "^[a-z ]+$|^\\d{4}$"}), true),
        (json!({"type": "string", "format": "email"}), false),
        (json!({"type": ["integer", "string"]}), false),
        (json!({"pattern": "^\\w+$"}), false),
        (json!({"anyOf": [word, text]}), false),
        (json!({"$ref": "#/$defs/text"}), false),
        (json!({"type": "array"}), false),
        (json!({"type": "array", "items": text}), false),
        (json!({"type": "array", "prefixItems": [text], "items": word}), false),
        (json!({"type": "object", "properties": {"a": text}}), false),
        (word.clone(), true),
        (json!({"enum": ["a", "b"]}), true),
        (json!({"type": "integer"}), true),
        (json!({"type": "string", "format": "date"}), true),
        (json!({"anyOf": [word, {"type": "boolean"}]}), true),
        (json!({"allOf": [text, {"$ref": "#/$defs/word"}]}), true),
        (json!({"type": "array", "items": word}), true),
    ] {
        let parameters =
            json!({"properties": {"q": schema}, "$defs": {"text": text, "word": word}});
        let tool = json!({"parameters": parameters, "target": {"arguments": {"sql": SQL}}});
        assert_eq!(loads(&mock, tool).await, is_constrained, "{schema}");
    }
}

#[tokio::test]
async fn a_nested_argument_is_judged_by_every_schema_that_can_admit_it() {
    let mock = Mock::start(Wire::Stateless).await;
    let with = |schema: Value| json!({"type": "object", "properties": {"id": schema}});
    let (number, text) = (with(json!({"type": "integer"})), with(json!({"type": "string"})));
    for (schema, is_constrained) in [
        (number.clone(), true),
        (json!({"anyOf": [number, {"type": "object"}]}), true),
        (json!({"anyOf": [number, text]}), false),
        (json!({"anyOf": [number, {"type": "object", "additionalProperties": true}]}), false),
        (json!({}), false),
    ] {
        let target = json!({"arguments": {"sql": "${caller.user} ${args.q.id}"}});
        let tool = json!({"parameters": {"properties": {"q": schema}}, "target": target});
        assert_eq!(loads(&mock, tool).await, is_constrained, "{schema}");
    }
}

#[tokio::test]
async fn every_part_of_a_request_is_checked_but_its_path() {
    let mock = Mock::start(Wire::Rest).await;
    for (target, is_safe) in [
        (json!({"query": {"where": SQL}}), false),
        (json!({"headers": {"X-Filter": "${profile.store?};${args.q}"}}), false),
        (json!({"method": "POST", "body": SQL}), false),
        (json!({"method": "POST", "body": {"and": [{"sql": SQL}]}}), false),
        (json!({"path": "/${caller.tenant}/${args.q}", "query": {"where": SQL}}), false),
        (json!({"path": "/${caller.tenant}/${args.q}"}), true),
        (json!({"query": {"tenant": "${caller.tenant}", "name": "%${args.q}%"}}), true),
    ] {
        let parameters = json!({"properties": {"q": {"type": "string"}}});
        let tool = json!({"parameters": parameters, "target": target});
        assert_eq!(loads(&mock, tool).await, is_safe, "{target}");
    }
}

#[tokio::test]
async fn a_tool_that_accepts_the_finding_can_be_called() {
    let tool = json!({"accept": ["unconstrained-argument"], "target": {"arguments": {"sql": SQL}}});
    let rig = Rig::new(Wire::Stateless, "", &tool.to_string()).await;
    let got = sent(&rig, &user("li"), json!({"q": "wang"})).await.map(mcp_arguments);
    assert_eq!(got, Ok(json!({"sql": "tenant='acme' and name='wang'"})));
}
