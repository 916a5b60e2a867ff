//! `kind: Policy`, as it is written.

use super::{GrantsDoc, List, Map};
use crate::scrub::Kind as ScrubKind;

choice!(Forbidden { "subtree" Subtree, "anyKey" AnyKey, "text" Text, "showErrors" ShowErrors, });
choice!(impl ScrubKind {
    "phone" Phone, "email" Email, "card" Card, "iban" Iban, "ssn" Ssn, "cn-id" CnId, "ip" Ip,
    "credential" Credential,
});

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
