//! Writes the example that `toolgate test` prints when a folder has no Test manifest.

use crate::catalog::Tool;
use crate::json::Json;
use crate::projection::Selection;

/// Returns a Test manifest for `tool`, with comments on what is left to fill in.
pub(crate) fn example(tool: Option<&Tool>) -> String {
    let name = tool.map_or("crm.list", |tool| &tool.name);
    let required = tool.map_or(&[][..], |tool| tool.parameters.required());
    let arguments =
        Json::Object(required.iter().map(|name| (name.clone(), "FILL_IN".into())).collect());
    let note = if required.is_empty() { "" } else { "  # fill in a valid value for each" };
    let (response, result) = match tool.map(|tool| tool.projector.selection()) {
        Some(Selection::Text) => ("{text: sample}", "{result: {text: sample}}"),
        _ => (
            "{result: {}}  # fill in an answer of the upstream",
            "{result: {}}  # fill in what may pass of it",
        ),
    };
    format!(
        "apiVersion: toolgate/v1
kind: Test
tool: {name}
cases:
  - name: passes only what is named
    arguments: {arguments}{note}
    upstream: {response}
    expect: {result}"
    )
}
