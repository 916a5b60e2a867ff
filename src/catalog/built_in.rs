//! The two tools that an Agent with `discovery: search` lists in place of its own.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::Tool;
use crate::arguments::{MAX_DEPTH, Parameters};
use crate::json::Json;
use crate::projection::{Projector, ResultRules, Selection, Surroundings};

const SEARCH_NAME: &str = "search_tools";
pub(crate) const CALL_NAME: &str = "call_tool";
pub(crate) const NAMES: [&str; 2] = [SEARCH_NAME, CALL_NAME];

const SEARCH_DESCRIPTION: &str = "Find the tools for a task. Returns the best matches with their \
    input schemas; run one with call_tool. If none fits, search again in other words.";
const SEARCH_PARAMETERS: &str = r#"{
    "type": "object",
    "properties": {"query": {
        "type": "string",
        "description": "Keywords for one task, in the language that the tools are described in."
    }},
    "required": ["query"]
}"#;
const CALL_DESCRIPTION: &str = "Run a tool that search_tools found, and return its result.";
const CALL_PARAMETERS: &str = r#"{
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The tool's name."},
        "arguments": {
            "type": "object",
            "description": "The arguments, as the tool's input schema describes them.",
            "additionalProperties": true
        }
    },
    "required": ["name"]
}"#;

static SEARCH: LazyLock<Arc<Tool>> =
    LazyLock::new(|| build(SEARCH_NAME, SEARCH_DESCRIPTION, SEARCH_PARAMETERS, true));
static CALL: LazyLock<[Arc<Tool>; 2]> = LazyLock::new(|| {
    [false, true].map(|read_only| build(CALL_NAME, CALL_DESCRIPTION, CALL_PARAMETERS, read_only))
});

/// Both tools, sorted by name. `call_tool` says that it is read-only if all that it can reach is.
pub(crate) fn tools(are_all_read_only: bool) -> [&'static Arc<Tool>; 2] {
    [&CALL[usize::from(are_all_read_only)], &SEARCH]
}

impl Tool {
    /// A manifest's tool always has a target or steps.
    pub(crate) fn is_built_in(&self) -> bool {
        self.backend.is_none() && self.steps.is_empty()
    }
}

fn build(name: &str, description: &str, parameters: &str, read_only: bool) -> Arc<Tool> {
    let schema = Json::parse(parameters.as_bytes(), MAX_DEPTH).expect("the schema is JSON");
    let projector =
        Projector::compile_in(Selection::Text, ResultRules::default(), Surroundings::default());
    Arc::new(Tool {
        name: name.into(),
        provider_name: name.into(),
        title: None,
        description: description.into(),
        deprecated: None,
        meta: None,
        read_only,
        hidden: false,
        requires: Default::default(),
        parameters: Parameters::compile(Some(&schema)).expect("the schema is valid"),
        #[cfg(feature = "server")]
        mirrored: Vec::new(),
        steps: Vec::new(),
        backend: None,
        reserved: Vec::new(),
        passthrough: Default::default(),
        scope: None,
        timeout: Duration::ZERO,
        rate_limit: Default::default(),
        cache: None,
        // Neither tool has a response of its own to project.
        projector: projector.expect("it has no paths"),
        withheld: Default::default(),
        shows_errors: false,
        audit: None,
        page: None,
        needs_profile: false,
        accepted: Default::default(),
        origin: Default::default(),
        digest: crate::caller::fingerprint((name, read_only)),
    })
}
