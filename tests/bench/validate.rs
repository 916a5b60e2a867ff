//! How long `toolgate validate` takes over a large folder: `tests/bench/run validate`.
//!
//! Each figure is the median of a few runs of the whole program, with its text output sent to a pipe.
//! Every tool has its own entry in a lock file, and is held against it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::json;

/// A debug build only shows that the benchmark works.
const COUNTS: &[usize] = if cfg!(debug_assertions) { &[100] } else { &[1_000, 10_000] };
const RUNS: usize = if cfg!(debug_assertions) { 1 } else { 5 };
const UPSTREAM: &str = "apiVersion: toolgate/v1\nkind: Upstream\nname: crm\nurl: ${CRM_URL}\n";

/// A wrong tool has one of these slips: in a key, a schema, a path, and two that only the lock shows.
const SLIPS: [(&str, &str); 5] = [
    ("description:", "descripton:"),
    ("maxLength", "maxLenght"),
    ("$.total", "$.total["),
    ("tool: list_", "tool: lst_"),
    ("$.total", "$.totl"),
];

fn tool(number: usize, is_wrong: bool) -> String {
    let text = format!(
        "apiVersion: toolgate/v1
kind: Tool
name: crm.list_{number}
description: List the sample records of kind {number} that the caller may see.
readOnly: true
requires:
  capabilities: [crm.read]
  dataScopes: [crm:read]
parameters:
  type: object
  properties:
    keyword: {{type: string, maxLength: 50}}
    page: {{type: integer, minimum: 1, default: 1}}
target:
  upstream: crm
  tool: list_{number}
  arguments:
    query: ${{args.keyword}}
    pageSize: 20
    tenantId: ${{caller.tenant}}
projection:
  - $.total
  - $.items[*]['id','name','store']
  - path: $.items[*].mobile
    mask: last4
"
    );
    let (right, wrong) = SLIPS[number % SLIPS.len()];
    if is_wrong { text.replace(right, wrong) } else { text }
}

fn lock(count: usize) -> String {
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let input = json!({
        "type": "object",
        "properties": {"query": text, "page": integer, "pageSize": integer, "tenantId": text},
        "required": ["tenantId"],
    });
    let output = json!({
        "type": "object",
        "properties": {"total": integer, "items": {"type": "array", "items": {"$ref": "#/$defs/Record"}}},
        "$defs": {"Record": {"properties": {"id": integer, "name": text, "store": text, "mobile": text}}},
    });
    let tools = (0..count).map(|number| json!({"name": format!("list_{number}"), "inputSchema": input, "outputSchema": output}));
    format!("{:#}", json!({"version": 1, "upstream": "crm", "tools": tools.collect::<Vec<_>>()}))
}

fn write(folder: &Path, count: usize, is_wrong: bool, in_one_file: bool) -> std::io::Result<()> {
    fs::write(folder.join("crm.yaml"), UPSTREAM)?;
    fs::write(folder.join("crm.lock.json"), lock(count))?;
    let tools = (0..count).map(|number| tool(number, is_wrong));
    if in_one_file {
        return fs::write(folder.join("tools.yaml"), tools.collect::<Vec<_>>().join("---\n"));
    }
    tools
        .enumerate()
        .try_for_each(|(number, text)| fs::write(folder.join(format!("list_{number}.yaml")), text))
}

fn seconds(folder: &Path, errors: usize) -> std::io::Result<f64> {
    let began = Instant::now();
    let output = Command::new(env!("CARGO_BIN_EXE_toolgate"))
        .arg("validate")
        .arg("-m")
        .arg(folder)
        .output()?;
    let taken = began.elapsed().as_secs_f64();
    let report = String::from_utf8_lossy(&output.stdout);
    let tally = report.lines().next_back().unwrap_or_default();
    assert!(tally.ends_with(&format!(": {errors} errors, 0 warnings.")), "{tally}");
    Ok(taken)
}

fn main() -> std::io::Result<()> {
    println!("| Tools | Files | Errors | Seconds |\n|--:|--:|--:|--:|");
    for &count in COUNTS {
        for (in_one_file, is_wrong) in [(true, false), (true, true), (false, false), (false, true)]
        {
            let folder = tempfile::tempdir()?;
            write(folder.path(), count, is_wrong, in_one_file)?;
            let (files, errors) =
                (if in_one_file { 1 } else { count }, if is_wrong { count } else { 0 });
            let mut times =
                (0..RUNS).map(|_| seconds(folder.path(), errors)).collect::<Result<Vec<_>, _>>()?;
            times.sort_by(f64::total_cmp);
            println!("| {count} | {files} | {errors} | {:.3} |", times[RUNS / 2]);
        }
    }
    Ok(())
}
