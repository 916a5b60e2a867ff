//! `toolgate schema`.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Failure, Global, Outcome, print};
use crate::manifest::{Choice, Kind, Quantity, schema_of};

/// Print the JSON Schema of manifests, for an editor's completion
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this kind; left out, the schema fits a document of any kind
    #[arg(ignore_case = true, value_parser = PossibleValuesParser::new(Kind::WORDS.iter().copied())
        .try_map(|word| Kind::parse(&word).ok_or("unknown kind")))]
    kind: Option<Kind>,
}

impl Args {
    pub(crate) fn run(self, _: &Global) -> Result<Outcome, Failure> {
        print(format_args!("{:#}", schema_of(self.kind)))?;
        Ok(Outcome::Fine)
    }
}
