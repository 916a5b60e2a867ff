//! `toolgate call`.

use std::io::Read;

use super::caller::{CallerArgs, LOGIN_TOKEN};
use super::hints::{note_unknown_roles, note_unknown_tool};
use super::session::with_engine;
use super::{CommandError, CommandStatus, GlobalArgs, explain, note, print};
use crate::engine::Call;
use crate::error::{ErrorCode, ErrorReason};
use crate::json::without_bom;

/// This exceeds the engine's limit, so the engine still refuses oversized arguments.
const MAX_STDIN_BYTES: u64 = 2 * 1024 * 1024;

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
    /// Show each step's decision and time, and the paths kept and dropped, on stderr
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    caller: CallerArgs,
}

impl Args {
    pub(crate) fn run(self, global: &GlobalArgs) -> Result<CommandStatus, CommandError> {
        let caller = self.caller.caller()?;
        let mut arguments = self.args.into_bytes();
        if arguments == b"-" {
            arguments.clear();
            std::io::stdin().take(MAX_STDIN_BYTES).read_to_end(&mut arguments)?;
        }
        with_engine(global, global.load_options(), async |engine| {
            let call = Call::new(&self.tool, without_bom(&arguments));
            let outcome = if self.explain {
                let (outcome, trace) = engine.explain(&caller, call).await;
                super::output::print_to_stderr(explain::render(&trace));
                outcome
            } else {
                engine.call(&caller, call).await
            };
            match &outcome {
                Ok(result) => print(result)?,
                Err(error) => {
                    match error.code() {
                        ErrorCode::UnknownTool => note_unknown_tool(&engine.catalog(), &self.tool),
                        _ if error.reason == Some(ErrorReason::NoLoginToken) => {
                            note(format_args!("give it in {LOGIN_TOKEN}"))
                        }
                        ErrorCode::Forbidden => note_unknown_roles(&engine.catalog(), &caller),
                        _ => {}
                    }
                    print(error.to_json())?;
                }
            }
            Ok(CommandStatus::findings_if(outcome.is_err()))
        })
    }
}
