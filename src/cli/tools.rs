//! `toolgate tools`.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::caller::CallerArgs;
use super::hints::{note_disabled_upstreams, note_sensitive};
use super::session::with_engine;
use super::{CommandError, CommandStatus, GlobalArgs, note, print};
use crate::arguments::Format;
use crate::engine::{Engine, ToolInfo};

/// Print the tools that a user may call, as a model is shown them
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolgate tools --tenant north --user u1 --role sales --format openai"
)]
pub(crate) struct Args {
    /// Whose shape of tool definition to print
    #[arg(long, default_value = "mcp", value_parser = format_parser())]
    format: Format,
    /// Print only the best matches for this text, in English or Chinese
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// The most matches to print
    #[arg(long, value_name = "N", default_value_t = Engine::SEARCH_LIMIT, requires = "search")]
    limit: usize,
    #[command(flatten)]
    caller: CallerArgs,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::as_str))
        .try_map(|name| name.parse::<Format>())
}

#[derive(Debug, thiserror::Error)]
#[error("no Agent manifest is named `{0}`")]
struct UnknownAgentError(String);

impl Args {
    pub(crate) fn run(self, global: &GlobalArgs) -> Result<CommandStatus, CommandError> {
        let caller = self.caller.caller()?;
        with_engine(global, global.options_to_call(Vec::new()), async |engine| {
            let catalog = engine.catalog();
            if let Some(agent) = caller.agent().filter(|agent| !catalog.agents.contains_key(*agent))
            {
                return Err(CommandError::usage(UnknownAgentError(agent.to_owned())));
            }
            let tools = engine.tools(&caller).map_err(CommandError::usage)?;
            note_sensitive(&catalog);
            if tools.is_empty() {
                note_disabled_upstreams(&catalog);
                if !catalog.tools.is_empty() {
                    note(
                        "this caller may call none; give `--role`, or `--capability` and `--data-scope`",
                    );
                }
            }
            let tools = match &self.search {
                Some(text) => {
                    let found = engine.search_tools(&caller, text, self.limit).await;
                    found.map_err(CommandError::usage)?
                }
                None => tools,
            };
            let list = ToolInfo::list(&tools, self.format.into());
            print(serde_json::to_string_pretty(&list).expect("a tool list serializes"))?;
            Ok(CommandStatus::Success)
        })
    }
}
