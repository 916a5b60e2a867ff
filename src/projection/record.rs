//! The part of the pass that applies `requires` and views.
//!
//! A record's conditions may depend on its last member. Reading each record twice would double the
//! cost, so the usual record is projected first, while the members that the conditions read are
//! noted. If it then fails, its output and every other effect are undone.

use std::ops::Range;

use super::error::{FieldIndex, Kind, ProjectError, ViewIndex};
use super::node::{Coverage, Node, ValueOptions, bucket, enters};
use super::pass::Pass;
use super::path::{Scalar, Selector, Step, Tree};
use super::plan::ViewPlan;
use super::rows::{Accepted, HiddenBy, RowCondition, ValueSet};
use super::scan::{End, MAX_DEPTH};

/// What a record has at the key of a condition.
#[derive(Clone, Copy, Default)]
struct Reading {
    /// The key leads to a value that can be compared, or meets a `null` or an empty list on its way.
    is_found: bool,
    holds: bool,
}

/// A record whose conditions are being evaluated.
#[derive(Clone, Copy)]
struct Record {
    at: usize,
    /// Where its members start in [`Pass::noted`].
    first_noted: usize,
}

impl<'a> Pass<'a> {
    /// Projects a value that `requires` may hide or that a view may own. Nothing is written for a value
    /// that is left out.
    #[inline(never)]
    pub(super) fn guarded(
        &mut self,
        at: usize,
        nodes: Range<usize>,
        options: ValueOptions,
        selected: Option<FieldIndex>,
        depth: usize,
    ) -> End {
        let (mut is_shown, mut is_hidden) = (options.coverage != Coverage::None, false);
        let (mut owner, mut is_wrapper, mut is_wrapped) = (None, false, false);
        for &node in &self.reached[nodes.clone()] {
            (is_shown, is_hidden) = (is_shown || node.shows, is_hidden || node.hides);
            owner = owner.or(node.view.map(|view| (node, view)));
            (is_wrapper, is_wrapped) =
                (is_wrapper || node.is_wrapper, is_wrapped || node.is_wrapped);
        }
        let start = self.out.text.len();
        let end = match owner {
            _ if is_hidden || !is_shown => self.leave_out(at, depth),
            Some((node, view)) => self.record(node, view, at, options, depth),
            None if is_wrapper => self.wrapper(at, nodes, options, selected, depth),
            None => self.project_checked(at, nodes, options, selected, depth),
        };
        self.has_hidden_wrapped |= is_wrapped && self.out.text.len() == start;
        end
    }

    /// Skips a value that the caller may not see. It still shows that the paths fit the response.
    pub(super) fn leave_out(&mut self, at: usize, depth: usize) -> End {
        self.has_matched = true;
        self.left_out += 1;
        self.json.skip(at, depth)
    }

    pub(super) fn record(
        &mut self,
        node: &Node,
        index: ViewIndex,
        at: usize,
        options: ValueOptions,
        depth: usize,
    ) -> End {
        let view = &self.plan.views[index as usize];
        let start = self.out.text.len();
        let outer_root = view.reads_root.then(|| self.evaluator.enter_root(at));
        let end = if view.rows().is_empty() {
            self.fields(view, at, options, depth)
        } else {
            self.checked_record(view, at, options, depth)
        };
        if let Some(outer_root) = outer_root {
            self.evaluator.leave_root(outer_root);
        }
        if node.is_lookup && end.is_ok() {
            self.is_not_found |= self.out.text.len() == start || self.json.is_null(at);
        }
        end
    }

    fn fields(
        &mut self,
        view: &'a ViewPlan,
        at: usize,
        options: ValueOptions,
        depth: usize,
    ) -> End {
        self.has_matched |= self.json.is_empty(at);
        if let Some(trace) = &mut self.trace {
            trace.records.push((view.index, at));
        }
        self.reached.push(&view.root);
        self.value(at, self.reached.len() - 1, options, depth)
    }

    #[inline]
    fn checked_record(
        &mut self,
        view: &'a ViewPlan,
        at: usize,
        options: ValueOptions,
        depth: usize,
    ) -> End {
        let record = Record { at, first_noted: self.noted.len() };
        let is_usual =
            self.is_plain(options) && view.root.is_plain_object && self.has_members(at, depth);
        if is_usual {
            let (output, evidence) = (self.out.mark(), self.presence.mark());
            let (reached, hidden_rows, member_name) =
                (self.reached.len(), self.hidden_rows, self.member_name);
            let projected = self.named_object(at, &view.root, Some(view), depth);
            if projected.is_ok() && self.hidden_by(view, record)?.is_none() {
                self.noted.truncate(record.first_noted);
                return projected;
            }
            let has_new_evidence = evidence != self.presence.mark();
            self.out.undo(output);
            self.presence.undo(evidence);
            self.reached.truncate(reached);
            (self.hidden_rows, self.member_name) = (hidden_rows, member_name);
            if let Ok(end) = projected {
                // What the record itself shows about its conditions' members must be kept.
                if has_new_evidence {
                    self.hidden_by(view, record)?;
                }
                return Ok(self.hide(record, end));
            }
            // An error inside a hidden record must not fail the call, which would show that it exists.
            self.noted.truncate(record.first_noted);
            let end = self.note_members(view, at, depth)?;
            return match self.hidden_by(view, record)? {
                Some(_) => Ok(self.hide(record, end)),
                None => projected,
            };
        }
        let end = self.note_members(view, at, depth)?;
        if let Some(rule) = self.hidden_by(view, record)? {
            if let Some(trace) = self.trace.as_mut().filter(|_| !self.json.is_null(at)) {
                *trace.hidden.entry((view.index, rule)).or_default() += 1;
            }
            return Ok(self.hide(record, end));
        }
        self.noted.truncate(record.first_noted);
        self.fields(view, at, options, depth)
    }

    fn hide(&mut self, record: Record, end: usize) -> usize {
        self.noted.truncate(record.first_noted);
        self.has_matched = true;
        self.left_out += 1;
        self.hidden_rows += usize::from(!self.json.is_null(record.at));
        end
    }

    /// Reads a record without projecting it, and notes the members that its conditions may read.
    fn note_members(&mut self, view: &ViewPlan, at: usize, depth: usize) -> End {
        let json = self.json;
        if json.byte(at) != b'{' || depth >= MAX_DEPTH {
            return json.skip(at, depth);
        }
        json.members(at, |key, value| {
            let end = json.skip(value, depth + 1)?;
            if key.unescaped().is_none_or(|name| view.may_read(bucket(name))) {
                self.noted.push((key, value..end));
            }
            Ok(end)
        })
    }

    /// Returns the first rule that a record fails.
    fn hidden_by(
        &mut self,
        view: &'a ViewPlan,
        record: Record,
    ) -> Result<Option<HiddenBy>, ProjectError> {
        let Some(bound) = self.rows.get(view.index as usize) else {
            return Ok(Some(HiddenBy::AnyOf));
        };
        let (rows, mut slot) = (view.rows(), view.first_slot);
        let failed = self.first_failing(&rows.all, &bound.all, slot, record, false)?;
        slot += rows.all.len();
        let mut is_admitted = rows.any_of.is_empty();
        for (alternative, values) in rows.any_of.iter().zip(&bound.any_of) {
            if let Some(values) = values {
                let is_decided = is_admitted || failed.is_some();
                let failing =
                    self.first_failing(&alternative.all, values, slot, record, is_decided);
                is_admitted |= failing?.is_none();
            }
            slot += alternative.all.len();
        }
        Ok(failed.map(HiddenBy::Where).or((!is_admitted).then_some(HiddenBy::AnyOf)))
    }

    /// Once the record's fate `is_decided`, a condition is evaluated only while no record has had its
    /// member, and the result means nothing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn first_failing(
        &mut self,
        conditions: &'a [RowCondition],
        values: &[ValueSet],
        first_slot: usize,
        record: Record,
        is_decided: bool,
    ) -> Result<Option<usize>, ProjectError> {
        let mut failing = None;
        for (position, (condition, trusted)) in conditions.iter().zip(values).enumerate() {
            let slot = first_slot + position;
            let needs_evidence = !condition.optional && !self.presence.is_found(slot);
            if (is_decided || failing.is_some()) && !needs_evidence {
                continue;
            }
            let values = Accepted { literals: &condition.literals, trusted };
            let reading = self.read_condition(condition.path.steps(), values, record)?;
            if needs_evidence && !self.json.is_empty(record.at) {
                self.presence.note(slot, reading.is_found);
            }
            failing = failing.or((!reading.holds).then_some(position));
        }
        Ok(failing)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_condition(
        &self,
        steps: &'a [Step],
        values: Accepted<'_>,
        record: Record,
    ) -> Result<Reading, ProjectError> {
        let reading = match steps {
            [Step { selectors, .. }, rest @ ..]
                if self.json.byte(record.at) == b'{'
                    && let [Selector::Name(name)] = &selectors[..] =>
            {
                match self.noted_member(name, record)? {
                    Some(value)
                        if rest.is_empty()
                            && let Some(scalar) = self.plain_value(value) =>
                    {
                        return Ok(self.read_scalar(values, &scalar));
                    }
                    Some(value) => self.read_values(rest, values, value.start),
                    None => Reading { is_found: false, holds: values.has_null() },
                }
            }
            _ => self.read_values(steps, values, record.at),
        };
        self.evaluator.tree.check()?;
        // A filter in the key could not decide, so the condition cannot be shown to hold.
        Ok(if self.evaluator.take_mistyped() { Reading::default() } else { reading })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn noted_member(
        &self,
        name: &str,
        record: Record,
    ) -> Result<Option<&Range<usize>>, ProjectError> {
        let text = |value: &Range<usize>| &self.json.text[value.clone()];
        let mut found = None;
        for (key, value) in &self.noted[record.first_noted..] {
            // Parsers disagree on which of two members with one name counts, so neither may decide.
            if key.is(name)
                && let Some(earlier) = found.replace(value)
                && text(earlier) != text(value)
            {
                return Err(ProjectError::Duplicate);
            }
        }
        Ok(found)
    }

    /// The usual value of a member that has been checked, which need not be scanned again.
    #[inline(always)]
    fn plain_value(&self, value: &Range<usize>) -> Option<Scalar<'a>> {
        match &self.json.text[value.clone()] {
            [b'"', text @ .., _] if self.json.next_stop(value.start + 1) + 1 == value.end => {
                Some(Scalar::String(text.into()))
            }
            number @ [b'0'..=b'9', ..] => Some(Scalar::Number(number.into())),
            _ => None,
        }
    }

    #[inline(always)]
    fn read_scalar(&self, values: Accepted<'_>, scalar: &Scalar<'_>) -> Reading {
        let is_spelled = || self.evaluator.is_untyped && values.contains_spelled(scalar);
        let holds = values.contains(scalar) || is_spelled();
        Reading { is_found: holds || !values.is_mistyped(scalar, self.evaluator.is_untyped), holds }
    }

    fn read_value(&self, values: Accepted<'_>, at: usize) -> Reading {
        // An XML element with attributes is an object, but its value is still its text.
        let text = || self.json.first_member(at, "#text").filter(|_| self.evaluator.is_untyped);
        let tree = &self.evaluator.tree;
        match tree.scalar(at).or_else(|| tree.scalar(text()?)) {
            Some(scalar) => self.read_scalar(values, &scalar),
            None => Reading { is_found: self.json.is_empty(at), holds: false },
        }
    }

    /// Follows the rest of a condition's key from the value at `at`.
    #[inline(never)]
    fn read_values(&self, steps: &'a [Step], values: Accepted<'_>, at: usize) -> Reading {
        let json = self.json;
        let Some((step, rest)) = steps.split_first().filter(|_| !json.is_null(at)) else {
            return self.read_value(values, at);
        };
        let kind = json.kind(at);
        if !step.selectors.iter().any(|selector| enters(selector, kind)) {
            return Reading { is_found: kind == Kind::List && json.is_empty(at), holds: false };
        }
        let mut reading: Option<Reading> = None;
        for selector in &step.selectors {
            self.evaluator.apply(selector, at, &mut |child| {
                let (own, all) =
                    (self.read_values(rest, values, child), reading.unwrap_or_default());
                let (is_found, holds) = (all.is_found || own.is_found, all.holds || own.holds);
                reading = Some(Reading { is_found, holds });
            });
        }
        // A list may be empty or short, and a filter may select nothing. Only a name can be wrong.
        reading.unwrap_or(Reading { is_found: !step.is_names_only(), holds: values.has_null() })
    }
}
