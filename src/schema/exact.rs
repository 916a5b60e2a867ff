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
    match keyword {
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => true,
        "const" | "enum" => holds_number(value),
        "format" => value.as_str().and_then(vocabulary::integer_range).is_some(),
        _ => false,
    }
}

fn holds_number(value: &Json) -> bool {
    matches!(value, Json::Number(_))
        || value.items().iter().any(holds_number)
        || value.members().iter().any(|(_, member)| holds_number(member))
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
        let number = |text: &str| Decimal::new(text).into_owned();
        let mut rules = Vec::new();
        for (keyword, value) in keywords.members() {
            let bound = |test| ExactRule::Bound(number(&value.to_text()), test);
            match keyword.as_str() {
                "minimum" => rules.push(bound(Ordering::is_ge)),
                "maximum" => rules.push(bound(Ordering::is_le)),
                "exclusiveMinimum" => rules.push(bound(Ordering::is_gt)),
                "exclusiveMaximum" => rules.push(bound(Ordering::is_lt)),
                "multipleOf" => rules.push(ExactRule::MultipleOf(number(&value.to_text()))),
                "const" => rules.push(ExactRule::OneOf(HashSet::from([value.into()]))),
                "enum" => rules
                    .push(ExactRule::OneOf(value.items().iter().map(Canonical::from).collect())),
                _ => {
                    if let Some((least, most)) = value.as_str().and_then(vocabulary::integer_range)
                    {
                        rules.push(ExactRule::Bound(number(&least.to_string()), Ordering::is_ge));
                        rules.push(ExactRule::Bound(number(&most.to_string()), Ordering::is_le));
                    }
                }
            }
        }
        Self(rules)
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
