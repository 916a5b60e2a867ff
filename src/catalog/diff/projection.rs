//! Changes to the fields that a tool returns.

use super::change::{Notes, quoted};
use super::reach::{Reach, Route, path, routes};
use crate::manifest::Choice;
use crate::projection::{Field, Mask, Projector, Selection, Selector};

const PROSE: &str = "the upstream's whole text (`projection: text`)";

pub(super) fn introduce(projector: &Projector, notes: &mut Notes) {
    if *projector.selection() == Selection::Text {
        notes.widening("field-added", format!("returns {PROSE}"));
    }
    added(&Reach::default(), &Reach::of(projector), notes);
}

pub(super) fn compare(old: &Projector, new: &Projector, notes: &mut Notes) {
    match (old.selection(), new.selection()) {
        (old, new) if old == new => return,
        (_, Selection::Text) => notes.widening("field-added", format!("now returns {PROSE}")),
        (Selection::Text, _) => {
            notes.breaking("field-removed", format!("no longer returns {PROSE}"))
        }
        _ => {}
    }
    let (old, new) = (Reach::of(old), Reach::of(new));
    added(&old, &new, notes);
    removed(&old, &new, notes);
    // A new mask may lie within a subtree that passed already.
    let newly_masked = new.routes.iter().filter(|it| it.field.mask.is_some() && old.covers(it));
    for route in old.routes.iter().chain(newly_masked) {
        masks(route, &old, &new, notes);
        form(route, &old, &new, notes);
    }
    new.routes.iter().for_each(|route| filters(route, &old, &new, notes));
    old.routes.iter().for_each(|route| mask_checks(route, &old, &new, notes));
}

fn added(old: &Reach, new: &Reach, notes: &mut Notes) {
    for route in new.routes.iter().filter(|route| !old.covers(route)) {
        let mask = new.mask_at(&route.steps).map(|mask| format!(", masked as `{}`", mask.word()));
        let what =
            format!("{}{}{}", quoted(&route.path()), extent(route.field), mask.unwrap_or_default());
        let before =
            old.near(&route.steps).into_iter().find(|before| is_other_items(before, route));
        match before {
            Some(before) => {
                let message =
                    format!("returns {what}, where it returned only {}", quoted(&before.path()));
                notes.widening("filter-changed", message);
            }
            None => notes.widening("field-added", format!("returns {what}")),
        }
    }
    // What such a path masks or filters is not worked out, so nothing beside it can be shown harmless.
    let is_guard = |field: &Field| field.mask.is_some() || field.path.contains('?');
    for field in
        new.sprawling.iter().filter(|field| is_guard(field) || !old.sprawling.contains(field))
    {
        notes.widening("field-added", format!("returns {}{}", quoted(&field.path), extent(field)));
    }
}

fn removed(old: &Reach, new: &Reach, notes: &mut Notes) {
    for route in old.routes.iter().filter(|route| !new.covers(route)) {
        let path = quoted(&route.path());
        match new.near(&route.steps).into_iter().find(|after| is_other_items(route, after)) {
            Some(after) if route.covers(after) => {
                notes.other(
                    "filter-changed",
                    format!("returns only {} of {path}", quoted(&after.path())),
                );
            }
            // The new route is reported as widening.
            Some(_) => {}
            None => notes.breaking(
                "field-removed",
                format!("no longer returns {path}{}", extent(route.field)),
            ),
        }
    }
    for field in old.sprawling.iter().filter(|field| !new.sprawling.contains(field)) {
        let message = format!("no longer has the path {} as it was", quoted(&field.path));
        if field.mask.is_some() || field.path.contains('?') {
            notes.widening("mask-weakened", &message);
        }
        notes.breaking("field-removed", message);
    }
}

/// Whether two routes return the same field, and differ in which items of a list they take.
fn is_other_items(left: &Route, right: &Route) -> bool {
    let is_name = |step: &Selector| matches!(step, Selector::Name(_));
    left.steps != right.steps
        && left.steps.len() == right.steps.len()
        && (left.field.subtree, left.field.any_key) == (right.field.subtree, right.field.any_key)
        && left.steps.iter().zip(&right.steps).all(|(a, b)| a == b || !(is_name(a) || is_name(b)))
}

fn extent(field: &Field) -> &'static str {
    match (field.subtree, field.any_key) {
        (false, false) => "",
        (true, false) => " with all that is under it (`subtree`)",
        (false, true) => " under any key (`anyKey`)",
        (true, true) => " under any key, with all that is under it (`anyKey`, `subtree`)",
    }
}

/// Whatever still passes at or under a masked route must be hidden at least as well.
fn masks(route: &Route, old: &Reach, new: &Reach, notes: &mut Notes) {
    let before = old.mask_at(&route.steps);
    let hides_as_much =
        |mask: Option<Mask>| mask == before || mask == Some(Mask::Redact) || before.is_none();
    let after = new.mask_at(&route.steps);
    if hides_as_much(after) {
        if let Some(mask) = after.filter(|_| after != before) {
            notes.other(
                "mask-added",
                format!("now masks {} as `{}`", quoted(&route.path()), mask.word()),
            );
        }
        return;
    }
    let Some(was) = before.map(Mask::word) else { return };
    for passing in new.near(&route.steps) {
        // A route that ends above passes what is below only as a subtree, or as a list of scalars.
        let reaches = match route.steps.get(passing.steps.len()..) {
            None | Some([]) => true,
            Some([Selector::Name(_)] | [_, _, ..]) => passing.field.subtree,
            Some([_]) => true,
        };
        let masks = [new.mask_at(&route.meet(passing)), new.mask_at(&passing.steps)];
        if reaches && !masks.into_iter().any(hides_as_much) {
            let path = quoted(&route.path());
            let message = match masks[0] {
                Some(mask) => format!("masks {path} as `{}`, where it was `{was}`", mask.word()),
                None => format!("no longer masks {path} as `{was}`"),
            };
            notes.widening("mask-weakened", message);
        }
    }
}

/// A call fails where a mask meets nothing, or has unnamed keys under it. While members pass unnamed
/// near the mask, those checks must stay.
fn mask_checks(route: &Route, old: &Reach, new: &Reach, notes: &mut Notes) {
    let near = new.near(&route.steps);
    let Some(was) = route.field.mask.and(old.mask_at(&route.steps)) else { return };
    let masks = || near.iter().filter(|it| it.field.mask.is_some());
    // A mask that has gone is reported as that.
    for open in
        near.iter().filter(|it| (it.field.subtree || it.field.any_key) && masks().next().is_some())
    {
        let is_hidden =
            new.mask_at(&open.steps).is_some_and(|mask| mask == was || mask == Mask::Redact);
        let is_checked = masks().any(|it| !it.field.optional && it.steps == route.steps);
        let keeps_keys = masks().any(|it| it.hides_keys() && it.leads_to(&route.meet(open), true));
        let path = quoted(&route.path());
        if !(route.field.optional || is_hidden || is_checked) {
            notes.widening(
                "mask-weakened",
                format!("no longer fails where the mask on {path} meets nothing"),
            );
        }
        if route.hides_keys() && open.field.subtree && !keeps_keys {
            notes.widening("mask-weakened", format!("now passes the keys under the masked {path}"));
        }
    }
}

/// Which items a filter takes tells of the values that it reads, so those must have been known.
fn filters(route: &Route, old: &Reach, new: &Reach, notes: &mut Notes) {
    for end in
        (1..=route.steps.len()).filter(|end| matches!(route.steps[end - 1], Selector::Filter(_)))
    {
        let items = &route.steps[..end];
        let has_filter = |it: &Route| it.steps.get(end - 1) == items.last();
        // Other routes to the same values hide which items the filter took.
        let rivals = |own: &Route| {
            Vec::from_iter(old.near(&own.steps).into_iter().filter(|it| !has_filter(it)))
        };
        let is_kept = |own: &&Route| new.near(&own.steps).iter().any(|it| it.is_twin(own));
        let same: Vec<_> = old.near(items).into_iter().filter(|it| has_filter(it)).collect();
        let was_told = same.iter().any(|own| {
            let start = Route { steps: own.steps[..end].to_vec(), field: own.field };
            start.leads_to(items, own.field.any_key) && rivals(own).is_empty()
                || own.is_twin(route) && rivals(own).iter().all(is_kept)
        });
        if !was_told && old.covers(route) && !reads_known(items, old) {
            let message =
                format!("selects {} by a value that it did not return", quoted(&path(items)));
            notes.widening("filter-changed", message);
        }
        let is_checked =
            new.near(items).iter().any(|it| !it.field.optional && it.steps.starts_with(items));
        if !is_checked && same.iter().any(|own| !own.field.optional) {
            let message = format!(
                "no longer fails where the filter of {} finds no member",
                quoted(&path(items))
            );
            notes.widening("filter-changed", message);
        }
    }
}

/// Whether all that the last step's filter reads was returned in clear.
fn reads_known(steps: &[&Selector], old: &Reach) -> bool {
    let Some((Selector::Filter(filter), list)) = steps.split_last() else { return true };
    let items = [list, &[&Selector::Wildcard]].concat();
    filter.reads().into_iter().all(|(from_root, steps)| {
        let start = if from_root { &[][..] } else { &items };
        let is_known = |read: &Vec<_>| {
            old.reveals(read) && (start.len()..read.len()).all(|at| reads_known(&read[..=at], old))
        };
        routes(start, steps).is_some_and(|reads| reads.iter().all(is_known))
    })
}

/// `as`, and `optional` apart from the checks that it lifts.
fn form(route: &Route, old: &Reach, new: &Reach, notes: &mut Notes) {
    let options = |reach: &Reach| {
        let same: Vec<_> =
            reach.near(&route.steps).into_iter().filter(|it| it.steps == route.steps).collect();
        let is_quoted = same.iter().any(|it| it.field.as_string);
        (!same.is_empty()).then(|| (is_quoted, same.iter().all(|it| it.field.optional)))
    };
    let Some((before, after)) = options(old).zip(options(new)) else { return };
    let is = |is_now| {
        format!("{} is {}", quoted(&route.path()), if is_now { "now" } else { "no longer" })
    };
    if before.0 != after.0 {
        notes.breaking("field-retyped", is(after.0) + " `as: string`");
    }
    if before.1 != after.1 {
        notes.other("setting-changed", is(after.1) + " `optional`");
    }
}
