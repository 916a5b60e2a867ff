//! A difference between two lists of fields, before it is known which document it is reported for.

use super::change::ChangeEffect;
use crate::projection::walker::path_text;
use crate::projection::{Mask, Selector};

#[derive(Clone)]
pub(super) struct Finding {
    pub(super) effect: ChangeEffect,
    pub(super) code: &'static str,
    pub(super) message: String,
    /// The values that it is about. For a row rule, they are the records.
    pub(super) steps: Vec<Selector>,
    /// The mask that those values now have.
    pub(super) mask: Option<Mask>,
}

impl Finding {
    pub(super) fn widens(&self) -> bool {
        self.effect == ChangeEffect::Widening
    }

    pub(super) fn is_about_rows(&self) -> bool {
        self.code.starts_with("rows-")
    }

    pub(super) fn selectors(&self) -> Vec<&Selector> {
        self.steps.iter().collect()
    }

    pub(super) fn path(&self) -> String {
        path_text(&self.selectors())
    }
}

#[derive(Default)]
pub(super) struct Findings(pub(super) Vec<Finding>);

impl Findings {
    pub(super) fn add(
        &mut self,
        effect: ChangeEffect,
        steps: &[&Selector],
        code: &'static str,
        message: String,
    ) {
        let steps = steps.iter().map(|step| (*step).clone()).collect();
        self.0.push(Finding { effect, code, message, steps, mask: None });
    }

    pub(super) fn widening(&mut self, steps: &[&Selector], code: &'static str, message: String) {
        self.add(ChangeEffect::Widening, steps, code, message);
    }

    pub(super) fn breaking(&mut self, steps: &[&Selector], code: &'static str, message: String) {
        self.add(ChangeEffect::Breaking, steps, code, message);
    }

    pub(super) fn other(&mut self, steps: &[&Selector], code: &'static str, message: String) {
        self.add(ChangeEffect::Other, steps, code, message);
    }
}
