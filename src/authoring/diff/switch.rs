//! Changes to `enabled`, which a variable may decide.

use super::change::{Notes, quoted};
use super::written::respelt;
use crate::json::Json;
use crate::manifest::Quantity;

/// What `enabled` says.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Switch {
    On,
    Off,
    /// A variable decides, so it may be on.
    Depends(String),
}

impl Switch {
    pub(super) fn of(document: &Json, vars: Option<&Json>) -> Self {
        let Some(value) = document.get("enabled") else { return Self::On };
        let text = respelt(value, vars).to_text().into_owned();
        match bool::parse(text.trim()) {
            Some(true) => Self::On,
            Some(false) => Self::Off,
            None => Self::Depends(text),
        }
    }

    fn is_on_by_default(&self) -> bool {
        let Self::Depends(text) = self else { return *self == Self::On };
        let default = text.split_once(":-").map(|(_, rest)| rest.trim_end_matches('}'));
        default.and_then(bool::parse) == Some(true)
    }
}

pub(super) fn compare(old: &Switch, new: &Switch, notes: &mut Notes) {
    match (old, new) {
        _ if old == new => {}
        (_, Switch::On) => notes.widening("enabled", "is now enabled"),
        (_, Switch::Off) => notes.breaking("disabled", "is now disabled"),
        (_, Switch::Depends(text)) => {
            let message = format!("is now enabled by {}", quoted(text));
            if *old != Switch::Off && !new.is_on_by_default() && old.is_on_by_default() {
                notes.breaking("disabled", &message);
            }
            if *old != Switch::On {
                notes.widening("enabled", message);
            }
        }
    }
}
