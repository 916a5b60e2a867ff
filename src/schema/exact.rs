//! The keywords that compare numbers, applied to the digits that are sent.
//!
//! `jsonschema` compares as `f64` unless `serde_json` is built with a feature that would leak into
//! the embedder's build. So the enforced copy of a schema carries these keywords as JSON text under
//! one custom keyword.

use std::cmp::Ordering;
use std::collections::HashSet;

use jsonschema::{Keyword, ValidationError};

use super::instance::JsonInstance;
use super::vocabulary;
use crate::json::{Canonical, Decimal, Json};

pub(super) const KEYWORD: &str = "x-exact";

/// Whether this module checks the keyword in place of `jsonschema`.
pub(super) fn applies(keyword: &str, value: &Json) -> bool {
    !rules_for(keyword, value).is_empty()
}

fn rules_for(keyword: &str, value: &Json) -> Vec<ExactRule> {
    let number = || Decimal::new(&*value.to_text()).into_owned();
    let limit = |limit: i128| Decimal::new(&limit.to_string()).into_owned();
    let one_of = |values: &[Json]| ExactRule::OneOf(values.iter().map(Canonical::from).collect());
    match keyword {
        "minimum" => vec![ExactRule::Bound(number(), Ordering::is_ge)],
        "maximum" => vec![ExactRule::Bound(number(), Ordering::is_le)],
        "exclusiveMinimum" => vec![ExactRule::Bound(number(), Ordering::is_gt)],
        "exclusiveMaximum" => vec![ExactRule::Bound(number(), Ordering::is_lt)],
        "multipleOf" => vec![ExactRule::MultipleOf(number())],
        "const" if holds_number(value) => vec![one_of(std::slice::from_ref(value))],
        "enum" if holds_number(value) => vec![one_of(value.items())],
        "format" if let Some((least, most)) = vocabulary::integer_range(&value.to_text()) => vec![
            ExactRule::Bound(limit(least), Ordering::is_ge),
            ExactRule::Bound(limit(most), Ordering::is_le),
        ],
        _ => Vec::new(),
    }
}

fn holds_number(value: &Json) -> bool {
    matches!(value, Json::Number(_)) || value.children().any(holds_number)
}

enum ExactRule {
    /// The function must accept the ordering of the number against the limit.
    Bound(Decimal<'static>, fn(Ordering) -> bool),
    MultipleOf(Decimal<'static>),
    OneOf(HashSet<Canonical>),
}

pub(super) struct ExactRules(Vec<ExactRule>);

impl ExactRules {
    pub(super) fn new(keywords: &Json) -> Self {
        Self(keywords.members().iter().flat_map(|(name, value)| rules_for(name, value)).collect())
    }
}

impl<'i> Keyword<'i, JsonInstance> for ExactRules {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            Ok(())
        } else {
            Err(ValidationError::custom("not an allowed value"))
        }
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        let number = if let Json::Number(text) = value { Some(Decimal::new(text)) } else { None };
        self.0.iter().all(|rule| match (rule, &number) {
            (ExactRule::OneOf(options), _) => options.contains(&value.into()),
            (ExactRule::Bound(limit, test), Some(number)) => test(number.compare(limit)),
            (ExactRule::MultipleOf(divisor), Some(number)) => number.is_multiple_of(divisor),
            (_, None) => true,
        })
    }
}
