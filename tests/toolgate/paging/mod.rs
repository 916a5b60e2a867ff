//! A tool with a `page` returns every item of its list once, and its cursor shows and does no more.

mod calls;
mod commands;
mod encryption;
mod loading;
mod recipes;

use serde_json::{Value, json};
use toolgate::{Call, Error};

use crate::support::{CALL, READ, Reply, Rig, user};

/// A tool whose upstream gives its token in `$.next`.
const BY_PATH: &str = "
target: {query: {after: '${page.token}'}}
page: {size: 2, next: {path: $.next}}
projection: ['$.items[*].id']";

const OWN_ROWS: &str = "
projection:
  - path: $.items[*]
    view: {rows: {where: {owner: '${caller.user}'}}, projection: [$.id]}";

fn layers(all: &[&str]) -> String {
    all.join("\n---\n")
}

fn items(ids: &[u32]) -> Value {
    ids.iter().map(|id| json!({"id": id})).collect()
}

/// Calls [`READ`] once with this cursor, and has the upstream give this response.
async fn page(rig: &Rig, cursor: &Value, response: Value) -> Result<Value, Error> {
    rig.mock.always(CALL, Reply::data(response));
    call(rig, READ, json!({"cursor": cursor})).await
}

async fn call(rig: &Rig, tool: &str, arguments: Value) -> Result<Value, Error> {
    rig.call(&user("li"), Call::new(tool, &arguments.to_string())).await
}
