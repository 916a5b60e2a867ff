//! `toolgate access`: prints what each role and agent can reach.

mod csv;
mod outline;
mod wording;

use std::collections::BTreeSet;

use super::{CommandError, CommandStatus, GlobalArgs, print};
use crate::authoring::access::{AccessReport, Holder};
use crate::authoring::text::one_line;
use crate::catalog::LoadOptions;
use crate::catalog::diff::DiffSide;
use crate::suggest::one_of;

/// Show which tools, fields and rows each role and agent can reach
///
/// It reads only the manifests, and needs no variable or secret. Without --role or --agent, it lists
/// each role, each agent, and then a user whose rights come only from a token's claims.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  toolgate access
  toolgate access --role sales --agent assistant
  toolgate access --format csv > access.csv")]
pub(crate) struct Args {
    /// Only a user with this role
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Only a user who calls through this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// One object: {"access": […], "issuerGrants": […]}
    Json,
    /// For a pull request or a wiki
    Markdown,
    /// For a spreadsheet, with a line for each tool, field and row rule
    Csv,
}

impl Args {
    pub(crate) fn run(self, global: &GlobalArgs) -> Result<CommandStatus, CommandError> {
        // A catalog includes the issuers only if it verifies callers.
        let options = LoadOptions { verify_callers: true, ..global.offline_options() };
        let loaded = global.load(options).checked()?;
        let holder = Holder {
            role: declared("role", self.role.as_deref(), loaded.catalog.roles.keys())?,
            agent: declared("agent", self.agent.as_deref(), loaded.catalog.agents.keys())?,
        };
        let only = holder.role.or(holder.agent).map(|_| holder);
        let report = AccessReport::new(&DiffSide::offline(&global.manifests, &loaded), only);
        print(match self.format {
            Format::Text => outline::text(&report),
            Format::Json => {
                serde_json::to_string_pretty(&report).expect("the report is plain data")
            }
            Format::Markdown => outline::markdown(&report),
            Format::Csv => csv::table(&report),
        })?;
        Ok(CommandStatus::Success)
    }
}

/// Refuses a name that the manifests do not declare.
fn declared<'a>(
    noun: &str,
    name: Option<&'a str>,
    known: impl Iterator<Item = &'a String>,
) -> Result<Option<&'a str>, CommandError> {
    let known = Vec::from_iter(BTreeSet::from_iter(known.map(String::as_str)));
    let Some(unknown) = name.filter(|name| !known.contains(name)) else { return Ok(name) };
    let fix = match known[..] {
        [] => format!("the manifests declare none, so leave out --{noun}"),
        _ => one_of(unknown, &known),
    };
    Err(CommandError::Usage(one_line(&format!("there is no {noun} `{unknown}`; {fix}")).into()))
}
