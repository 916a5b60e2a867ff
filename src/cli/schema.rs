//! `toolgate schema`.

use clap::builder::PossibleValuesParser;

use super::{CommandError, CommandStatus, GlobalArgs, print};
use crate::catalog::Lock;
use crate::manifest::{Choice, Kind, ScalarValue, schema_of};

const LOCK: &str = "lock";

/// Print the JSON Schema of manifests, for an editor's completion, or of lock files
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this kind; left out, the schema fits a document of any kind
    #[arg(ignore_case = true, value_parser = PossibleValuesParser::new(Kind::WORDS.iter().copied().chain([LOCK])))]
    kind: Option<String>,
}

impl Args {
    pub(crate) fn run(self, _: &GlobalArgs) -> Result<CommandStatus, CommandError> {
        let schema = match self.kind.as_deref() {
            Some(word) if word.eq_ignore_ascii_case(LOCK) => Lock::schema(),
            word => schema_of(word.and_then(Kind::parse)),
        };
        print(format_args!("{schema:#}"))?;
        Ok(CommandStatus::Success)
    }
}
