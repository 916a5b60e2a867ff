//! `kind: Tool`, as it is written.

use std::time::Duration;

use schemars::{Schema, json_schema};

use super::decode::{Decode, FieldLabel};
use super::{
    Bytes, ConditionDoc, List, Map, Node, PageDoc, ProjectionDoc, RateLimitDoc, Report, Setting,
};
use crate::projection::{BodyFormat, Source};

choice!(MethodDoc { "GET" Get, "HEAD" Head, "POST" Post, "PUT" Put, "PATCH" Patch, "DELETE" Delete, });
choice!(impl Source { "auto" Auto, "structured" Structured, "text" Text, "blocks" Blocks, });
choice!(impl BodyFormat { "json" Json, "ndjson" Ndjson, "csv" Csv, "tsv" Tsv, "xml" Xml, });
choice!(ErrorsDoc { "hide" Hide, "show" Show, });

mapping! {
    /// One thing that a model may call.
    ToolDoc {
        /// Letters, digits, `_`, `-` and `.`; at most 64.
        required "name" name: String,
        /// A name for people.
        optional "title" title: String,
        /// It tells the model what the tool does and when to use it.
        required "description" description: String,
        /// Marks the tool as on its way out. The model is told this text, so say what to use instead.
        optional "deprecated" deprecated: String,
        /// Listed to MCP clients as `_meta`, exactly as it is written.
        optional "meta" meta: Map<Node>,
        /// When false, it is not offered. Default: true.
        optional "enabled" enabled: Setting<bool>,
        /// When true, it is not listed, and only another tool's step can call it. Default: false.
        optional "hidden" hidden: bool,
        /// True if it changes nothing. If false, it is offered only with --allow-sensitive.
        required "readOnly" read_only: bool,
        /// It lists the `capabilities` and `dataScopes` that a caller needs.
        required "requires" requires: RequiresDoc,
        /// The JSON Schema of its arguments. Left out: it takes none.
        optional "parameters" parameters: Node,
        /// The read-only tools to call first, as the same caller. At most 8, counting their own steps.
        optional "steps" steps: List<StepDoc>,
        /// It names the `upstream`, and the `tool` or `path` to call there. Left out: the tool returns the result of each step.
        optional "target" target: TargetDoc,
        /// It lists the JSONPaths of the fields that may pass, or is `text` for an answer in prose.
        optional "projection" projection: ProjectionDoc,
        /// How the upstream's answer is read.
        optional "result" result: ResultDoc,
        /// Returns the main list a page at a time.
        optional "page" page: PageDoc,
        /// In place of the upstream's timeout.
        optional "timeout" timeout: Setting<Duration>,
        /// How long a read-only tool's result is kept, for the same caller and arguments.
        optional "cache" cache: Setting<Duration>,
        /// Counted for this tool alone, beside the upstream's limit.
        optional "rateLimit" rate_limit: RateLimitDoc,
        /// Adds the caller, and the arguments and result values that it names, to this tool's audit lines.
        optional "audit" audit: AuditDoc,
        /// The codes of warnings, and of lock file findings, that have been reviewed and do not apply to this tool.
        optional "accept" accept: List<String>,
    }
}

impl ToolDoc {
    /// Whether the tool sends no request of its own, and returns the results of its steps.
    pub(crate) fn has_only_steps(&self) -> bool {
        self.steps.is_set && !self.target.is_set
    }
}

mapping! {
    /// What a caller must hold: every entry of both lists.
    RequiresDoc {
        /// What the caller may do, such as [crm.read].
        required "capabilities" capabilities: List<String>,
        /// Which data the caller may see, such as [customer:read].
        required "dataScopes" data_scopes: List<String>,
    }
}

mapping! {
    /// A call of another tool, which is made before `target` is sent.
    StepDoc {
        /// Letters, digits, `_` and `-`. It is the NAME of ${steps.NAME.OUTPUT}.
        required "name" name: String,
        /// The name of a read-only Tool.
        required "tool" tool: String,
        /// The arguments that it gets. No other is passed on.
        optional "arguments" arguments: Map<Node>,
        /// JSONPaths into that tool's result, by name. Each must find exactly one value.
        optional "outputs" outputs: Map<String>,
    }
}

mapping! {
    /// What is called. An argument that is not mentioned here passes under its own name.
    TargetDoc {
        /// The name of an Upstream.
        required "upstream" upstream: String,
        /// In place of the upstream's auth.scope.
        optional "scope" scope: String,
        /// For MCP: the tool's name at the upstream.
        optional "tool" tool: String,
        /// For MCP: the arguments to set.
        optional "arguments" arguments: Map<Node>,
        /// For REST. Default: GET.
        optional "method" method: MethodDoc,
        /// For REST: appended to the upstream's url, such as /customers/${args.id}.
        optional "path" path: String,
        /// For REST: the query parameters to set.
        optional "query" query: Map<Node>,
        /// For REST: the keys of `query`, or of a form, whose list is sent as `a,b`. Any other list repeats its key.
        optional "commaLists" comma_lists: List<String>,
        /// For REST: the headers to set.
        optional "headers" headers: Map<String>,
        /// For REST: the body. It is JSON, unless a `Content-Type` header names a form, XML or another type.
        optional "body" body: Node,
    }
}

mapping! {
    /// How an answer is read.
    ResultDoc {
        /// For MCP: which part of the answer is projected. Default: auto.
        optional "source" source: Source,
        /// Where the projection starts, such as $.data. Conditions and `page` still read from the top. Default: $.
        optional "root" root: String,
        /// The format of a REST body, or of an MCP tool's text. It is read as JSON, and then projected. Default: json.
        optional "format" format: BodyFormat,
        /// Unless this holds, the answer is an upstream_error. `none` drops the upstream's condition.
        optional "success" success: SuccessDoc,
        /// Whether a response with no body passes `success`, as the 204 of a DELETE should. Default: false.
        optional "allowEmpty" allow_empty: bool,
        /// If this holds, the answer counts as a 401.
        optional "unauthorized" unauthorized: ConditionDoc,
        /// If this holds, the answer counts as a 403.
        optional "denied" denied: ConditionDoc,
        /// Whether the caller sees the message of the upstream's error. Default: hide.
        optional "errors" errors: ErrorsDoc,
        /// What the model is told of a failure, by HTTP status or by the value that failed `success`. The entry for 404 is the message of every not_found.
        optional "messages" messages: Map<String>,
        /// The largest projected result. Default: 1MiB.
        optional "maxBytes" max_bytes: Setting<Bytes>,
    }
}

mapping! {
    /// What the tool's audit lines record, besides the caller's tenant and user.
    AuditDoc {
        /// The names of the parameters whose values are recorded.
        optional "arguments" arguments: List<String>,
        /// JSONPaths into the result as the caller gets it, such as $.items[*].id. Their values are recorded as `subjects`.
        optional "result" result: List<String>,
    }
}

/// `None` is the word `none`, for a tool whose answers lack the code that its upstream's others have.
#[derive(Debug)]
pub(crate) struct SuccessDoc(pub(crate) Option<ConditionDoc>);

impl Decode for SuccessDoc {
    fn decode(node: &Node, label: FieldLabel, report: &mut Report) -> Option<Self> {
        if node.text() == Some("none") {
            return Some(Self(None));
        }
        ConditionDoc::decode(node, label, report).map(Some).map(Self)
    }

    fn schema() -> Schema {
        json_schema!({"anyOf": [{"const": "none"}, ConditionDoc::schema()]})
    }
}
