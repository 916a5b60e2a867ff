//! Changes to a Tool.

use std::collections::BTreeSet;

use super::change::{Effect, Notes, quoted};
use super::facts::{Difference, Facts};
use super::reach::routes;
use super::written::{INHERITED_SCOPE, Written};
use super::{Side, projection, target};
use crate::catalog::{Grants, Tool};
use crate::manifest::{Choice, Kind};
use crate::projection::{Condition, ResultRules};

const SHOWS_ERRORS: &str = "shows the upstream's error text (`result.errors: show`)";

pub(super) fn compare(sides: [&Side; 2], name: &str, notes: &mut Notes) {
    let [old, new] = sides.map(|side| {
        let tool = side.catalog.tool(name).filter(|tool| tool.name == name)?;
        Some((&**tool, side.written(Kind::Tool, name)))
    });
    match (old, new) {
        (None, None) => {}
        (None, Some((_, written))) if written.is_off => {
            notes.other("added", "is new, and disabled")
        }
        (None, Some((tool, _))) => introduce(tool, "added", "is new", notes),
        (Some((_, written)), None) if written.is_off => {
            notes.other("removed", "is removed (it was disabled)")
        }
        (Some(_), None) => notes.breaking("removed", "is removed"),
        // A reload keeps the very tool that it did not have to compile again.
        (Some(old), Some(new)) if std::ptr::eq(old.0, new.0) => {}
        (Some(old), Some(new)) => match (old.1.is_off, new.1.is_off) {
            (true, false) => introduce(new.0, "enabled", "is now enabled", notes),
            (false, true) => notes.breaking("disabled", "is now disabled"),
            (is_off, _) => {
                contents([old, new], notes);
                if is_off {
                    notes.while_disabled();
                }
            }
        },
    }
}

/// Says all that a tool exposes.
fn introduce(tool: &Tool, code: &'static str, how: &str, notes: &mut Notes) {
    let listed =
        |names: &[String]| names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let needs = listed(&[&tool.requires.capabilities[..], &tool.requires.data_scopes].concat());
    let does = if tool.read_only { "reads" } else { "changes data" };
    let upstream = quoted(&tool.upstream.name);
    notes.widening(code, format!("{how}: it {does} through {upstream}, for callers with {needs}"));
    if !tool.parameters.names().is_empty() {
        notes.widening("argument-added", format!("takes {}", listed(tool.parameters.names())));
    }
    projection::introduce(&tool.projector, notes);
    if tool.shows_errors {
        notes.widening("errors-shown", SHOWS_ERRORS);
    }
}

fn contents(sides: [(&Tool, &Written); 2], notes: &mut Notes) {
    let [old, new] = sides.map(|(tool, _)| tool);
    match (old.read_only, new.read_only) {
        (true, false) => notes.both(
            "read-only-changed",
            "is no longer `readOnly`: it changes data, and needs `--allow-sensitive`",
        ),
        (false, true) => notes.widening(
            "read-only-changed",
            "is now `readOnly`: it is retried, and needs no `--allow-sensitive`",
        ),
        _ => {}
    }
    let [before, after] = [old, new].map(|tool| rights(&tool.requires));
    for right in before.difference(&after) {
        notes.widening("requirement-dropped", format!("no longer requires {}", spell(right)));
    }
    for right in after.difference(&before) {
        notes.breaking("requirement-added", format!("now requires {}", spell(right)));
    }
    target::compare(sides, notes);
    projection::compare(&old.projector, &new.projector, notes);
    match (old.shows_errors, new.shows_errors) {
        (false, true) => notes.widening("errors-shown", format!("now {SHOWS_ERRORS}")),
        (true, false) => notes.other("result-changed", "now hides the upstream's error text"),
        _ => {}
    }
    let [before, after] = [old, new].map(accepted);
    for (code, path) in after.difference(&before) {
        let place = path.as_ref().map(|path| format!(" at {}", quoted(path))).unwrap_or_default();
        let is_known = before.contains(&(code, None));
        notes.add(
            Effect::widening_unless(is_known),
            "accept-added",
            format!("now accepts `{code}`{place}"),
        );
    }
    let [before, after] = sides.map(|(tool, written)| facts(tool, written));
    for difference in before.differences(&after) {
        match difference.key {
            key @ ("title" | "description") => {
                notes.other("wording-changed", format!("has another `{key}`"))
            }
            _ => difference.note("", rule(&difference), notes),
        }
    }
}

/// A kind of right, such as `capability`, and its name.
pub(super) type Right<'a> = (&'static str, &'a str);

pub(super) fn rights(grants: &Grants) -> BTreeSet<Right<'_>> {
    let Grants { capabilities, data_scopes } = grants;
    let scopes = data_scopes.iter().map(|name| ("data scope", name.as_str()));
    capabilities.iter().map(|name| ("capability", name.as_str())).chain(scopes).collect()
}

pub(super) fn spell((what, name): &Right) -> String {
    format!("the {what} {}", quoted(name))
}

/// Each accepted code, with the path that it stands on.
fn accepted(tool: &Tool) -> BTreeSet<(&'static str, Option<String>)> {
    let fields: Vec<_> = tool.projector.fields().collect();
    let places = |index: Option<usize>| match index.and_then(|index| fields.get(index)) {
        None => vec![None],
        Some((field, steps)) => routes(&[], steps)
            .map_or(vec![Some(field.path.clone())], |routes| {
                routes.iter().map(|steps| Some(super::reach::path(steps))).collect()
            }),
    };
    let each = tool.accepted.iter().map(|(code, index)| (code.as_str(), places(*index)));
    each.flat_map(|(code, places)| places.into_iter().map(move |place| (code, place))).collect()
}

fn rule(difference: &Difference) -> (Effect, &'static str) {
    match difference.section() {
        "result" if difference.key == "result.maxBytes" => {
            let sizes = difference.values(|bytes| bytes.parse::<usize>().ok());
            (Effect::widening_unless(sizes.is_some_and(|(old, new)| new < old)), "setting-changed")
        }
        // Even a new condition tells of the value that it reads, by whether the call fails.
        "result" => (Effect::Widening, "result-changed"),
        "requires" => (Effect::Widening, "requirement-dropped"),
        "target" => (Effect::Widening, "target-changed"),
        _ => difference.rule("setting-changed"),
    }
}

fn facts<'a>(tool: &Tool, written: &'a Written) -> Facts<'a> {
    let Tool {
        title,
        description,
        upstream,
        timeout,
        rate_limit,
        projector,
        // `contents` compares these.
        read_only: _,
        requires: _,
        shows_errors: _,
        accepted: _,
        // `target::compare` compares these.
        parameters: _,
        target: _,
        reserved: _,
        passthrough: _,
        scope: _,
        // These follow from the others, or say which document it is.
        name: _,
        provider_name: _,
        #[cfg(feature = "server")]
            mirrored: _,
        needs_profile: _,
        origin: _,
        digest: _,
    } = tool;
    let mut facts = Facts::new(written);
    facts.maybe("title", title);
    facts.set("description", description.split_whitespace().collect::<Vec<_>>().join(" "));
    facts.set("target.upstream", &upstream.name);
    facts.maybe("timeout", &(*timeout != upstream.timeout).then(|| format!("{timeout:?}")));
    facts.rate_limit(rate_limit);
    let ResultRules { source, success, unauthorized, denied, max_bytes } = projector.rules();
    facts.set("result.source", source.word());
    facts.set("result.maxBytes", max_bytes);
    for (key, condition) in
        [("success", success), ("unauthorized", unauthorized), ("denied", denied)]
    {
        let Some(Condition { path, equals }) = condition else { continue };
        let values = Vec::from_iter(BTreeSet::from_iter(equals.iter().map(ToString::to_string)));
        facts.query(&format!("result.{key}.path"), path);
        facts.set(&format!("result.{key}.equals"), values.join(", "));
    }
    // No reference is expanded in the first four, and `target::compare` sees to the others.
    facts.variables_except(&[
        "title",
        "description",
        "parameters",
        "projection",
        "target",
        INHERITED_SCOPE,
    ]);
    facts
}
