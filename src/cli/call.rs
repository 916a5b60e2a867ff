//! `toolgate call`.

use std::io::Read;
use std::num::NonZeroU32;

use super::caller::{CallerArgs, LOGIN_TOKEN};
use super::hints::{note_not_found, note_unknown_roles, note_unknown_tool};
use super::session::with_engine;
use super::{CommandError, CommandStatus, GlobalArgs, explain, note, print};
use crate::arguments::MAX_DEPTH;
use crate::caller::Caller;
use crate::catalog::{Environment, built_in};
use crate::engine::{Call, Engine};
use crate::error::{Error, ErrorCode, ErrorReason};
use crate::json::{Json, without_bom};
use crate::projection::{CursorKey, Projected};

/// This exceeds the engine's limit, so the engine still refuses oversized arguments.
const MAX_STDIN_BYTES: u64 = 2 * 1024 * 1024;
/// Lets a cursor of one run work in the next. Whoever runs this command may name any caller, so nothing
/// is hidden from them.
const OPEN_CURSOR_SECRET: &str = "the key of `toolgate call`, which is no secret";

/// Call one tool as a user, and print its projected result or the error object
#[derive(clap::Args)]
#[command(after_help = "Example:
  toolgate call xiaoqu.agent_list --args '{\"keyword\": \"li\"}' \\
      --tenant north --user u1 --role sales --profile mobile=13800000001 --explain")]
pub(crate) struct Args {
    /// The tool's name
    tool: String,
    /// The arguments, as a JSON object; `-` reads them from standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// For a tool with a `page`: follow `next` for up to this many pages, and print one a line
    #[arg(long, value_name = "N", default_value = "1")]
    pages: NonZeroU32,
    /// Show each step's decision and time, the paths kept and dropped, and the rows hidden
    #[arg(long)]
    explain: bool,
    /// How to print the explanation
    #[arg(long, value_enum, default_value_t, requires = "explain")]
    format: ExplainFormat,
    #[command(flatten)]
    caller: CallerArgs,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ExplainFormat {
    /// For a terminal, on stderr
    #[default]
    Text,
    /// One object on stdout: {"result" or "error": …, "explain": {…}}
    Json,
}

impl Args {
    pub(crate) fn run(self, global: &GlobalArgs) -> Result<CommandStatus, CommandError> {
        let caller = self.caller.caller()?;
        let mut arguments = self.args.clone().into_bytes();
        if arguments == b"-" {
            arguments.clear();
            std::io::stdin().take(MAX_STDIN_BYTES).read_to_end(&mut arguments)?;
        }
        let mut called = vec![self.tool.clone()];
        if self.tool == built_in::CALL_NAME {
            let given = Json::parse(without_bom(&arguments), MAX_DEPTH).unwrap_or_default();
            called.extend(given.get("name").and_then(Json::as_str).map(str::to_owned));
        }
        let mut options = global.options_to_call(called);
        if options.environment.cursor_secret().is_none() {
            let overrides = [(CursorKey::VARIABLE.into(), OPEN_CURSOR_SECRET.into())].into();
            options.environment = Environment::Process { overrides };
        }
        with_engine(global, options, async |engine| {
            let mut arguments = without_bom(&arguments).to_vec();
            for _ in 0..self.pages.get() {
                let Ok(result) = self.call(engine, &caller, &arguments).await? else {
                    return Ok(CommandStatus::Findings);
                };
                let Some(cursor) = result.next_cursor() else { break };
                let given = Json::parse(&arguments, MAX_DEPTH).ok();
                arguments =
                    engine.next_page(&self.tool, given.as_ref(), cursor).to_string().into_bytes();
            }
            Ok(CommandStatus::Success)
        })
    }

    /// Makes one call, and prints its outcome.
    async fn call(
        &self,
        engine: &Engine,
        caller: &Caller,
        arguments: &[u8],
    ) -> Result<Result<Projected, Error>, CommandError> {
        let call = Call::new(&self.tool, arguments);
        let (outcome, trace) = if self.explain {
            let (outcome, trace) = engine.explain(caller, call).await;
            (outcome, Some(trace))
        } else {
            (engine.call(caller, call).await, None)
        };
        if let (Some(trace), ExplainFormat::Text) = (&trace, self.format) {
            super::output::print_to_stderr(explain::render(trace));
        }
        if let Err(error) = &outcome {
            match error.code() {
                ErrorCode::UnknownTool if error.reason.is_none() => {
                    note_unknown_tool(&engine.catalog(), &self.tool)
                }
                ErrorCode::NotFound => note_not_found(trace.as_ref()),
                _ if error.reason == Some(ErrorReason::NoLoginToken) => {
                    note(format_args!("give it in {LOGIN_TOKEN}"))
                }
                ErrorCode::Forbidden => note_unknown_roles(&engine.catalog(), caller),
                _ => {}
            }
        }
        match (&outcome, trace.filter(|_| self.format == ExplainFormat::Json)) {
            (_, Some(trace)) => print(explain::to_json(&outcome, &trace))?,
            (Ok(result), None) => print(result)?,
            (Err(error), None) => print(error.to_json())?,
        }
        Ok(outcome)
    }
}
