//! `toolgate import`.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::findings::counted;
use super::{Failure, Global, Outcome, print};
use crate::authoring::import::{Plan, Report, SourceError, mcp_json, openapi};
use crate::authoring::yaml::one_line;
use crate::authoring::yaml_file::safe_name;
use crate::catalog::{Catalog, Transport};
use crate::manifest::{Choice, MethodDoc, Quantity};

/// Leaves room for an operation's name within a tool's 64 characters.
const MAX_NAME: usize = 40;

/// Write manifests to start from, out of an OpenAPI description or a client's list of MCP servers
///
/// They go into the manifest folder, which is created if need be. Nothing is overwritten, and
/// nothing is contacted. Exits 1 if nothing could be imported.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Write an Upstream, and a Tool for each GET operation
    ///
    /// It reads Swagger 2.0 and OpenAPI 3.0 and 3.1, as JSON or YAML. Each projection lists every
    /// field of the answer, with those that look personal commented out.
    #[command(after_help = "Examples:
  toolgate import openapi crm.yaml
  toolgate import openapi crm.json --name crm --url https://crm.example.com/v2
  toolgate import openapi crm.yaml --only listCustomers,'/orders*' --methods get,post")]
    Openapi {
        /// The description
        file: PathBuf,
        /// The upstream's name, with which each tool's begins [default: from the description's title]
        #[arg(long, value_parser = name)]
        name: Option<String>,
        /// The API's base URL [default: the description's first server]
        #[arg(long, value_parser = url)]
        url: Option<String>,
        /// Only operations with this id, path or tag; `*` stands for any text. One that is named by
        /// its id, or as 'POST /orders', is imported whatever its method (repeat it, or separate with commas)
        #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
        only: Vec<String>,
        /// The methods to import (repeat it, or separate with commas)
        #[arg(long, visible_alias = "method", value_name = "METHOD", value_delimiter = ',', default_value = "GET", ignore_case = true, value_parser = methods())]
        methods: Vec<Option<MethodDoc>>,
    },
    /// Write an Upstream for each server in a desktop client's or an editor's settings
    ///
    /// It reads `mcpServers`, and VS Code's `servers`. Each credential becomes a ${secret:NAME}, and
    /// its value is neither written nor printed.
    #[command(after_help = "Examples:
  toolgate import mcp-json claude_desktop_config.json
  toolgate import mcp-json .vscode/mcp.json --only git")]
    McpJson {
        /// The settings file
        file: PathBuf,
        /// Only servers with this name; `*` stands for any text (repeat it, or separate with commas)
        #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
        only: Vec<String>,
    },
}

/// `None` is `all`.
fn methods() -> impl TypedValueParser<Value = Option<MethodDoc>> {
    PossibleValuesParser::new(MethodDoc::WORDS.iter().copied().chain(["all"]))
        .map(|word| MethodDoc::parse(&word))
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_valid = safe_name(text) == text && text.len() <= MAX_NAME;
    is_valid.then(|| text.into()).ok_or("use at most 40 ASCII letters, digits, `_`, `-` and `.`")
}

fn url(text: &str) -> Result<String, &'static str> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(String::from).ok_or("write it like https://crm.example.com/v2")
}

#[derive(Debug, thiserror::Error)]
#[error("`{}` cannot be imported: {}", .0.display(), one_line(&.1.to_string()))]
struct Refused(PathBuf, SourceError);

impl Args {
    pub(crate) fn run(self, global: &Global) -> Result<Outcome, Failure> {
        let (report, drafted) =
            self.plan()?.save(&global.manifests).map_err(|error| Failure::Other(error.into()))?;
        let mut lines = Vec::new();
        for written in report.upstreams.iter().chain(&report.tools) {
            lines.push(format!("wrote    {} ({})", written.path.display(), written.name));
            lines.extend(written.notes.iter().map(|note| format!("         note: {note}")));
        }
        lines.extend(
            report
                .skipped
                .iter()
                .map(|skipped| format!("skipped  {}: {}", skipped.what, skipped.why)),
        );
        let (upstreams, tools) =
            (counted(report.upstreams.len(), "upstream"), counted(report.tools.len(), "tool"));
        let tools = if matches!(self.source, Source::Openapi { .. }) {
            format!(" and {tools}")
        } else {
            String::new()
        };
        lines.extend([
            String::new(),
            format!("Wrote {upstreams}{tools}; skipped {}.", report.skipped.len()),
        ]);
        print(joined(&lines))?;
        let steps = next_steps(&report, &drafted.catalog, &global.manifests);
        if !steps.is_empty() {
            anstream::eprintln!("\nNext:\n{}", joined(&steps));
        }
        let is_there = report.upstreams.len() + report.tools.len() + report.present > 0;
        Ok(if is_there { Outcome::Fine } else { Outcome::Findings })
    }

    fn plan(&self) -> Result<Plan, Failure> {
        let (file, plan) = match &self.source {
            Source::Openapi { file, name, url, only, methods } => {
                let methods = methods.iter().copied().collect::<Option<Vec<_>>>();
                let methods = methods.as_deref().unwrap_or(MethodDoc::VALUES);
                (
                    file,
                    openapi::plan(
                        file,
                        &openapi::Options {
                            name: name.as_deref(),
                            url: url.as_deref(),
                            methods,
                            only,
                        },
                    ),
                )
            }
            Source::McpJson { file, only } => (file, mcp_json::plan(file, only)),
        };
        plan.map_err(|error| Failure::Usage(Refused(file.clone(), error).into()))
    }
}

fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}

fn next_steps(report: &Report, drafted: &Catalog, folder: &Path) -> Vec<String> {
    let mut steps = Vec::new();
    if !report.variables.is_empty() {
        steps.push("  Set these variables, or give their upstream `enabled: false`:".into());
        steps.extend(
            report
                .variables
                .iter()
                .map(|variable| format!("    {}  {}", variable.name, variable.hint)),
        );
    }
    let toolgate = match folder == Path::new("tool-manifests") {
        true => "toolgate".into(),
        false => format!("toolgate -m '{}'", folder.to_string_lossy().replace('\'', r"'\''")),
    };
    let tools = report
        .tools
        .iter()
        .filter_map(|written| Some((drafted.tool(&written.name)?, written.is_enabled)));
    let simplest = tools
        .filter(|(_, is_enabled)| *is_enabled)
        .map(|(tool, _)| tool)
        .min_by_key(|tool| (!tool.read_only, tool.parameters.required().len()));
    if let Some(tool) = simplest {
        let arguments: Vec<_> =
            tool.parameters.required().iter().map(|name| format!("\"{name}\": …")).collect();
        let arguments = if arguments.is_empty() {
            String::new()
        } else {
            format!(" --args '{{{}}}'", arguments.join(", "))
        };
        let allow = if tool.read_only {
            String::new()
        } else {
            format!(" --allow-sensitive {}", tool.name)
        };
        let (capability, scope) =
            (tool.requires.capabilities.concat(), tool.requires.data_scopes.concat());
        steps.extend([
            "  Try one:".into(),
            format!("    {toolgate} call {}{arguments} --tenant t1 --user u1 --capability {capability} --data-scope {scope}{allow}", tool.name),
            "  Then remove from each `projection` what a model need not see, and grant each `requires` to a role.".into(),
        ]);
    }
    let servers = report
        .upstreams
        .iter()
        .filter(|written| written.is_enabled)
        .filter_map(|written| drafted.upstreams.get(&written.name));
    let servers: Vec<_> =
        servers.filter(|upstream| !matches!(upstream.transport, Transport::Rest(_))).collect();
    if let Some(first) = servers.first() {
        steps.push("  List each server's tools, then declare those that you want:".into());
        steps.extend(servers.iter().map(|upstream| match upstream.transport {
            Transport::Stdio(_) => {
                format!("    {toolgate} sync {0} --allow-sensitive {0}", upstream.name)
            }
            _ => format!("    {toolgate} sync {}", upstream.name),
        }));
        steps.push(format!("    {toolgate} add {} TOOL", first.name));
    }
    steps
}
