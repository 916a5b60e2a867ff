//! Compares values as JSON Schema and JSONPath do: `1.0` equals `1`, and member order is ignored.

use std::collections::BTreeMap;

use super::{Decimal, Json};

/// A normalised value, whose derived `Eq` and `Hash` implement that comparison.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Canonical {
    Null,
    Bool(bool),
    Number(Decimal<'static>),
    String(String),
    List(Vec<Canonical>),
    Object(BTreeMap<String, Canonical>),
}

impl From<&Json> for Canonical {
    fn from(value: &Json) -> Self {
        match value {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(text) => Self::Number(Decimal::new(text).into_owned()),
            Json::String(text) => Self::String(text.clone()),
            Json::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(members) => {
                Self::Object(members.iter().map(|(k, v)| (k.clone(), v.into())).collect())
            }
        }
    }
}

impl Json {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self == other || Canonical::from(self) == Canonical::from(other)
    }
}
