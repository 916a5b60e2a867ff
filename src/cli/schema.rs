//! `toolgate schema`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::{Failure, Global, Outcome, print};
use crate::manifest::{Choice, Kind, Quantity};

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
        let mut schema = self.kind.map_or_else(any_kind, |kind| kind.schema().to_value());
        schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        print(format_args!("{schema:#}"))?;
        Ok(Outcome::Fine)
    }
}

/// Chooses by `kind`, so that an editor reports against one kind and not against all five.
fn any_kind() -> serde_json::Value {
    let branch = |kind: &Kind| json!({"if": {"properties": {"kind": {"const": kind.word()}}, "required": ["kind"]}, "then": kind.schema()});
    json!({
        "title": "toolgate manifest",
        "description": "One document of a toolgate manifest file.",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"kind": {"enum": Kind::WORDS, "description": "What it declares."}},
        "allOf": Kind::VALUES.iter().map(branch).collect::<Vec<_>>(),
    })
}
