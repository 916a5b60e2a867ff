//! The sample CRM records of 12 fields that the benchmarks answer with.

use serde_json::{Value, json};

pub const FOUR: &str = "$.items[*]['id','name','store','level']";
pub const TWELVE: &str = "$.items[*]['id','name','mobile','email','idCard','store','level','salary','active','hiredAt','address','note']";

/// The four fields and a masked one, under two conditions that every record in Latin script passes.
pub fn view() -> Value {
    let rows = json!({"where": {"store": "${profile.stores}", "level": [0, 1, 2, 3, 4]}});
    let fields = json!(["$['id','name','store','level']", {"path": "$.mobile", "mask": "last4"}]);
    json!({"path": "$.items[*]", "view": {"rows": rows, "projection": fields}})
}

/// A policy that scrubs every kind.
pub fn policy() -> Value {
    let kinds = ["phone", "email", "card", "iban", "ssn", "cn-id", "ip", "credential"];
    json!({"kind": "Policy", "name": "company", "neverReturn": ["idCard"], "scrub": {"find": kinds}})
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Rest,
    Both,
    TextOnly,
    EncodedTwice,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Script {
    Latin,
    Chinese,
    /// Chinese as `\u` escapes, as Python writes it by default.
    Escaped,
}

fn record(n: usize, script: Script) -> String {
    let (name, store, street) = match script {
        Script::Latin => (
            ["Ann Lee", "Bartholomew Smith", "Cy Wu"],
            "Riverside",
            "Sample Street, Sample District",
        ),
        _ => (["李雷", "韩梅梅", "欧阳示例"], "望京一店", "北京市朝阳区示例街道示例小区"),
    };
    let record = format!(
        r#"{{"id":{},"name":"{}","mobile":"138{n:08}","email":"agent{n}@example.com","idCard":"110101199001{n:06}","store":"{store}","level":{},"salary":{}.50,"active":{},"hiredAt":"2021-03-04T09:00:00Z","address":"{} {street}","note":"{}"}}"#,
        n * 7919,
        name[n % 3],
        n % 5,
        6000 + n % 9000,
        !n.is_multiple_of(7),
        n % 1200,
        store.repeat(n % 4),
    );
    let escape = |c: char| {
        if script == Script::Escaped && !c.is_ascii() {
            format!("\\u{:04x}", c as u32)
        } else {
            c.into()
        }
    };
    record.chars().map(escape).collect()
}

/// The JSON of `count` records, before a reply wraps it.
pub fn page(script: Script, count: usize) -> String {
    let items: Vec<_> = (0..count).map(|n| record(n, script)).collect();
    format!(r#"{{"items":[{}],"total":{count},"code":0}}"#, items.join(","))
}

/// A reply of about `size` bytes, and how many records it holds.
pub fn reply(shape: Shape, script: Script, size: usize) -> (String, usize) {
    let build = |count: usize| {
        let body = page(script, count);
        let content =
            |text: &str| format!(r#""content":[{{"type":"text","text":{}}}]"#, Value::from(text));
        match shape {
            Shape::Rest => body,
            Shape::Both => {
                format!(r#"{{{},"structuredContent":{body},"isError":false}}"#, content(&body))
            }
            Shape::TextOnly => format!("{{{}}}", content(&body)),
            Shape::EncodedTwice => format!("{{{}}}", content(&Value::from(body).to_string())),
        }
    };
    let count = (size * 100).div_ceil(build(100).len());
    (build(count), count)
}
