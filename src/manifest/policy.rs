//! `kind: Policy`, as it is written.

use schemars::{Schema, json_schema};

use super::{GrantsDoc, List, Map, ScalarValue};
use crate::scrub::Kind as ScrubKind;
use crate::suggest::did_you_mean;

choice!(Forbidden { "subtree" Subtree, "anyKey" AnyKey, "text" Text, "showErrors" ShowErrors, });

impl ScalarValue for ScrubKind {
    fn expected() -> String {
        format!("one of `{}`", Self::ALL.map(Self::word).join("`, `"))
    }

    fn parse(text: &str) -> Option<Self> {
        Self::from_word(&text.to_ascii_lowercase())
    }

    fn fix(written: &str) -> String {
        did_you_mean(written, Self::ALL.map(Self::word))
            .unwrap_or_else(|| "choose one of these, or describe it under `patterns`".into())
    }

    fn schema() -> Schema {
        json_schema!({"enum": Self::ALL.map(Self::word)})
    }
}

mapping! {
    /// What no manifest may do. Every Policy that matches a tool applies, and a tool cannot opt out.
    PolicyDoc {
        /// Letters, digits, `_`, `-` and `.`; at most 64.
        required "name" name: String,
        /// A note for people.
        optional "description" description: String,
        /// The names of the tools that it applies to; `*` stands for any run of characters. Default: every tool.
        optional "tools" tools: List<String>,
        /// The names of members that no result may hold. `*` stands for any text; letter case, `_` and `-` do not count.
        optional "neverReturn" never_return: List<String>,
        /// What those tools and their views may not use. `text` is `projection: text`, and `showErrors` is `errors: show`.
        optional "forbid" forbid: List<Forbidden>,
        /// Replaces personal data and credentials in every text that leaves.
        optional "scrub" scrub: ScrubDoc,
    }
}

mapping! {
    /// Replaces each find with its kind, as in `call [phone] today`.
    ScrubDoc {
        /// The built-in kinds to find.
        optional "find" find: List<ScrubKind>,
        /// More kinds to find, each with its name and its regular expression.
        optional "patterns" patterns: Map<String>,
        /// The exact names of members whose values are left alone.
        optional "except" except: List<String>,
        /// Nothing is scrubbed for a caller who holds all of these.
        optional "unmaskFor" unmask_for: GrantsDoc,
    }
}
