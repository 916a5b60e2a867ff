//! `toolgate import`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::next_steps::next_steps;
use super::output::counted;
use super::{CommandError, CommandStatus, GlobalArgs, print};
use crate::authoring::import::{ImportError, ImportPlan, mcp_json, openapi};
use crate::authoring::names::{MAX_UPSTREAM_NAME, parse_name};
use crate::authoring::text::one_line;
use crate::catalog::Catalog;
use crate::manifest::{Choice, MethodDoc, ScalarValue};

/// Write manifests to start from, out of an OpenAPI description or a client's list of MCP servers
///
/// They go into the manifest folder, which is created if need be. Nothing is overwritten, and
/// nothing is contacted. Exits 1 if nothing could be imported.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    source: ImportSource,
}

#[derive(clap::Subcommand)]
enum ImportSource {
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
        #[arg(long, value_parser = parse_name::<MAX_UPSTREAM_NAME>)]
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

/// Parses a method name. `all` becomes `None`.
fn methods() -> impl TypedValueParser<Value = Option<MethodDoc>> {
    PossibleValuesParser::new(MethodDoc::WORDS.iter().copied().chain(["all"]))
        .map(|word| MethodDoc::parse(&word))
}

fn url(text: &str) -> Result<String, &'static str> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(String::from).ok_or("write it like https://crm.example.com/v2")
}

#[derive(Debug, thiserror::Error)]
#[error("`{}` cannot be imported: {}", .0.display(), one_line(&.1.to_string()))]
struct FileError(PathBuf, ImportError);

impl Args {
    pub(crate) fn run(self, global: &GlobalArgs) -> Result<CommandStatus, CommandError> {
        let existing = global.load_for_authoring()?;
        let (summary, drafted) = self
            .plan(&existing.catalog)?
            .save(&global.manifests, &existing)
            .map_err(CommandError::other)?;
        let mut lines = Vec::new();
        for (path, draft) in summary.upstreams.iter().chain(&summary.tools) {
            lines.push(format!("wrote    {} ({})", path.display(), draft.name));
            lines.extend(draft.notes.iter().map(|note| format!("         note: {note}")));
        }
        lines.extend(summary.skipped.iter().map(|line| format!("skipped  {line}")));
        let mut wrote = counted(summary.upstreams.len(), "upstream");
        if matches!(self.source, ImportSource::Openapi { .. }) {
            wrote = format!("{wrote} and {}", counted(summary.tools.len(), "tool"));
        }
        lines.extend([String::new(), format!("Wrote {wrote}; skipped {}.", summary.skipped.len())]);
        print(joined(&lines))?;
        let steps = next_steps(&summary, &drafted.catalog, &global.manifests);
        if !steps.is_empty() {
            super::output::print_to_stderr(format_args!("\nNext:\n{}", joined(&steps)));
        }
        Ok(CommandStatus::findings_if(
            summary.upstreams.len() + summary.tools.len() + summary.present == 0,
        ))
    }

    fn plan(&self, catalog: &Catalog) -> Result<ImportPlan, CommandError> {
        let (file, plan) = match &self.source {
            ImportSource::Openapi { file, name, url, only, methods } => {
                let methods = methods.iter().copied().collect::<Option<Vec<_>>>();
                let methods = methods.as_deref().unwrap_or(MethodDoc::VALUES);
                let (name, url) = (name.as_deref(), url.as_deref());
                let policies = &catalog.policies;
                let options = openapi::OpenApiOptions { name, url, methods, only, policies };
                (file, openapi::plan(file, &options))
            }
            ImportSource::McpJson { file, only } => (file, mcp_json::plan(file, only)),
        };
        plan.map_err(|error| CommandError::usage(FileError(file.clone(), error)))
    }
}

fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}
