//! Compares two versions of a Tool.

use std::collections::BTreeSet;

use super::change::{ChangeEffect, ChangeList, quoted};
use super::raw_document::{INHERITED_SCOPE, RawDocument};
use super::settings::{Difference, FlatSettings};
use super::side::DiffSide;
use super::{projection, target};
use crate::catalog::{Grants, Tool};
use crate::manifest::{Choice, Kind};
use crate::projection::walker::{FieldPath, expand, path_text};
use crate::projection::{Condition, ResultRules};

const SHOWS_ERRORS: &str = "shows the upstream's error text (`result.errors: show`)";

pub(super) fn compare(sides: [&DiffSide; 2], name: &str, changes: &mut ChangeList) {
    let [old, new] = sides.map(|side| {
        let tool = side.catalog.tool(name).filter(|tool| tool.name == name)?;
        Some((&**tool, side.raw(Kind::Tool, name)))
    });
    match (old, new) {
        (None, None) => {}
        (None, Some((_, raw))) if raw.is_disabled => changes.other("added", "is new, and disabled"),
        (None, Some((tool, _))) => describe_new(tool, "added", "is new", changes),
        (Some((_, raw)), None) if raw.is_disabled => {
            changes.other("removed", "is removed (it was disabled)")
        }
        (Some(_), None) => changes.breaking("removed", "is removed"),
        // A reload reuses the compiled tool if its manifest has not changed.
        (Some(old), Some(new)) if std::ptr::eq(old.0, new.0) => {}
        (Some(old), Some(new)) => match (old.1.is_disabled, new.1.is_disabled) {
            (true, false) => describe_new(new.0, "enabled", "is now enabled", changes),
            (false, true) => changes.breaking("disabled", "is now disabled"),
            (is_disabled, _) => {
                contents([old, new], changes);
                if is_disabled {
                    changes.while_disabled();
                }
            }
        },
    }
}

/// Reports everything that a new or newly enabled tool exposes.
fn describe_new(tool: &Tool, code: &'static str, how: &str, changes: &mut ChangeList) {
    let listed =
        |names: &[String]| names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let needs = listed(&[&tool.requires.capabilities[..], &tool.requires.data_scopes].concat());
    let does = if tool.read_only { "reads" } else { "changes data" };
    let upstream = quoted(&tool.upstream.name);
    changes
        .widening(code, format!("{how}: it {does} through {upstream}, for callers with {needs}"));
    if !tool.parameters.names().is_empty() {
        changes.widening("argument-added", format!("takes {}", listed(tool.parameters.names())));
    }
    projection::describe_new(&tool.projector, changes);
    if tool.shows_errors {
        changes.widening("errors-shown", SHOWS_ERRORS);
    }
}

fn contents(sides: [(&Tool, &RawDocument); 2], changes: &mut ChangeList) {
    let [old, new] = sides.map(|(tool, _)| tool);
    match (old.read_only, new.read_only) {
        (true, false) => {
            let message = "is no longer `readOnly`: it changes data, and needs `--allow-sensitive`";
            changes.widening("read-only-changed", message);
            changes.breaking("read-only-changed", message);
        }
        (false, true) => changes.widening(
            "read-only-changed",
            "is now `readOnly`: it is retried, and needs no `--allow-sensitive`",
        ),
        _ => {}
    }
    let [before, after] = [old, new].map(|tool| permissions(&tool.requires));
    for permission in before.difference(&after) {
        changes
            .widening("requirement-dropped", format!("no longer requires {}", spell(permission)));
    }
    for permission in after.difference(&before) {
        changes.breaking("requirement-added", format!("now requires {}", spell(permission)));
    }
    target::compare(sides, changes);
    projection::compare(&old.projector, &new.projector, changes);
    match (old.shows_errors, new.shows_errors) {
        (false, true) => changes.widening("errors-shown", format!("now {SHOWS_ERRORS}")),
        (true, false) => changes.other("result-changed", "now hides the upstream's error text"),
        _ => {}
    }
    let [before, after] = [old, new].map(accepted);
    for (code, path) in after.difference(&before) {
        let place = path.as_ref().map(|path| format!(" at {}", quoted(path))).unwrap_or_default();
        let is_known = before.contains(&(code, None));
        changes.add(
            ChangeEffect::widening_unless(is_known),
            "accept-added",
            format!("now accepts `{code}`{place}"),
        );
    }
    let [before, after] = sides.map(|(tool, raw)| settings(tool, raw));
    for difference in before.differences(&after) {
        match difference.key {
            key @ ("title" | "description") => {
                changes.other("wording-changed", format!("has another `{key}`"))
            }
            _ => difference.report_to("", classify(&difference), changes),
        }
    }
}

/// A kind of permission, such as `capability`, and its name.
pub(super) type Permission<'a> = (&'static str, &'a str);

pub(super) fn permissions(grants: &Grants) -> BTreeSet<Permission<'_>> {
    let Grants { capabilities, data_scopes } = grants;
    let scopes = data_scopes.iter().map(|name| ("data scope", name.as_str()));
    capabilities.iter().map(|name| ("capability", name.as_str())).chain(scopes).collect()
}

pub(super) fn spell((what, name): &Permission) -> String {
    format!("the {what} {}", quoted(name))
}

/// Returns each code in an `accept` list, with the path that it is accepted for, if any.
fn accepted(tool: &Tool) -> BTreeSet<(&'static str, Option<String>)> {
    let (paths, mut all) = (FieldPath::all(tool.projector.fields()), BTreeSet::new());
    for (code, entry) in &tool.accepted {
        all.extend(entry.is_none().then_some((code.as_str(), None)));
        for path in paths.iter().filter(|path| Some(path.entry) == *entry) {
            let texts = expand(&[], path.steps).map_or(vec![path.field.path.clone()], |expanded| {
                expanded.iter().map(|steps| path_text(steps)).collect()
            });
            all.extend(texts.into_iter().map(|text| (code.as_str(), Some(text))));
        }
    }
    all
}

fn classify(difference: &Difference) -> (ChangeEffect, &'static str) {
    match difference.section() {
        "result" if difference.key == "result.maxBytes" => {
            let sizes = difference.values(|bytes| bytes.parse::<usize>().ok());
            (
                ChangeEffect::widening_unless(sizes.is_some_and(|(old, new)| new < old)),
                "setting-changed",
            )
        }
        // Even a new condition is widening: whether the call fails reveals the value that it reads.
        "result" => (ChangeEffect::Widening, "result-changed"),
        "requires" => (ChangeEffect::Widening, "requirement-dropped"),
        "target" => (ChangeEffect::Widening, "target-changed"),
        _ => difference.classify("setting-changed"),
    }
}

fn settings<'a>(tool: &Tool, raw: &'a RawDocument) -> FlatSettings<'a> {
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
        // These are derived from the others, or only identify the document.
        name: _,
        provider_name: _,
        #[cfg(feature = "server")]
            mirrored: _,
        needs_profile: _,
        audit: _,
        origin: _,
        digest: _,
    } = tool;
    let mut settings = FlatSettings::new(raw);
    settings.set_optional("title", title);
    settings.set("description", description.split_whitespace().collect::<Vec<_>>().join(" "));
    settings.set("target.upstream", &upstream.name);
    settings
        .set_optional("timeout", &(*timeout != upstream.timeout).then(|| format!("{timeout:?}")));
    settings.rate_limit(rate_limit);
    let ResultRules { source, success, unauthorized, denied, max_bytes } = projector.rules();
    settings.set("result.source", source.word());
    settings.set("result.maxBytes", max_bytes);
    for (key, condition) in
        [("success", success), ("unauthorized", unauthorized), ("denied", denied)]
    {
        let Some(Condition { path, equals }) = condition else { continue };
        let values = Vec::from_iter(BTreeSet::from_iter(equals.iter().map(ToString::to_string)));
        settings.query(&format!("result.{key}.path"), path);
        settings.set(&format!("result.{key}.equals"), values.join(", "));
    }
    // References are not expanded in the first four keys, and `target::compare` covers the rest.
    settings.variables_except(&[
        "title",
        "description",
        "parameters",
        "projection",
        "target",
        INHERITED_SCOPE,
    ]);
    settings
}
