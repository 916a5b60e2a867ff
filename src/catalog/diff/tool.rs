//! Compares two versions of a Tool.

use std::collections::BTreeSet;
use std::time::Duration;

use super::change::{ChangeEffect, ChangeList, Topic, quoted, spell};
use super::projection::ProjectionDiff;
use super::raw_document::{INHERITED_SCOPE, RawDocument};
use super::settings::{Difference, FlatSettings, child_key};
use super::side::DiffSide;
use super::{accept, audit, outputs, page, target};
use crate::catalog::Tool;
use crate::catalog::access::permissions;
use crate::catalog::withheld::WithheldFields;
use crate::manifest::{Choice, Kind, ScalarValue};
use crate::projection::walker::FieldList;
use crate::projection::{Condition, ResultRules, is_wrapped};

const SHOWS_ERRORS: &str = "shows the upstream's error text (`result.errors: show`)";

pub(super) fn compare<'a>(
    sides: [&'a DiffSide; 2],
    name: &str,
    projections: &mut ProjectionDiff<'a>,
    changes: &mut ChangeList,
) {
    let [old, new] = sides.map(|side| {
        let tool = side.catalog.tool(name).filter(|tool| tool.name == name)?;
        Some((&**tool, side.raw(Kind::Tool, name)))
    });
    match (old, new) {
        (None, None) => {}
        (None, Some((_, raw))) if raw.is_disabled => changes.other("added", "is new, and disabled"),
        (None, Some((tool, _))) => describe_new(tool, "added", "is new", projections, changes),
        (Some((_, raw)), None) if raw.is_disabled => {
            changes.other("removed", "is removed (it was disabled)")
        }
        (Some(_), None) => {
            changes.add_about(Topic::Call, ChangeEffect::Breaking, "removed", "is removed")
        }
        // A reload reuses the compiled tool if its manifest has not changed.
        (Some(old), Some(new)) if std::ptr::eq(old.0, new.0) => {}
        (Some(old), Some(new)) => match (old.1.is_disabled, new.1.is_disabled) {
            (true, false) => describe_new(new.0, "enabled", "is now enabled", projections, changes),
            (false, true) => changes.add_about(
                Topic::Call,
                ChangeEffect::Breaking,
                "disabled",
                "is now disabled",
            ),
            (is_disabled, _) => {
                contents([old, new], projections, changes);
                if is_disabled {
                    changes.while_disabled();
                }
            }
        },
    }
}

/// Reports everything that a new or newly enabled tool exposes.
fn describe_new<'a>(
    tool: &'a Tool,
    code: &'static str,
    how: &str,
    projections: &mut ProjectionDiff<'a>,
    changes: &mut ChangeList,
) {
    let listed =
        |names: &[String]| names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let needs = listed(&[&tool.requires.capabilities[..], &tool.requires.data_scopes].concat());
    let callers = if tool.hidden { "the steps of callers" } else { "callers" };
    let does = if tool.read_only { "reads" } else { "changes data" };
    let upstream = tool.upstream_name().map_or_else(|| "its steps".into(), quoted);
    changes.add_about(
        Topic::Call,
        ChangeEffect::Widening,
        code,
        format!("{how}: it {does} through {upstream}, for {callers} with {needs}"),
    );
    for step in &tool.steps {
        let returns = if tool.backend.is_none() { ", and returns its result" } else { "" };
        let (called, name) = (quoted(&step.tool.name), quoted(&step.name));
        changes.widening("step-changed", format!("calls {called} as the step {name}{returns}"));
    }
    if !tool.parameters.names().is_empty() {
        changes.widening("argument-added", format!("takes {}", listed(tool.parameters.names())));
    }
    projections.compare(None, tool, changes);
    page::compare(None, tool, changes);
    audit::compare(None, tool.audit.as_ref(), changes);
    if tool.shows_errors {
        changes.widening("errors-shown", SHOWS_ERRORS);
    }
}

fn contents<'a>(
    sides: [(&'a Tool, &RawDocument); 2],
    projections: &mut ProjectionDiff<'a>,
    changes: &mut ChangeList,
) {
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
    let mut about_call =
        |effect, message| changes.add_about(Topic::Call, effect, "hidden-changed", message);
    match (old.hidden, new.hidden) {
        (true, false) => about_call(
            ChangeEffect::Widening,
            "is no longer `hidden`: it is listed, and can be called directly",
        ),
        (false, true) => {
            about_call(ChangeEffect::Breaking, "is now `hidden`: only a step can call it")
        }
        _ => {}
    }
    let [before, after] = [old, new].map(|tool| permissions(&tool.requires));
    for (permissions, effect, code, when) in [
        (before.difference(&after), ChangeEffect::Widening, "requirement-dropped", "no longer"),
        (after.difference(&before), ChangeEffect::Breaking, "requirement-added", "now"),
    ] {
        for permission in permissions.map(spell) {
            changes.add_about(Topic::Call, effect, code, format!("{when} requires {permission}"));
        }
    }
    target::compare(sides, changes);
    outputs::compare(old, new, changes);
    projections.compare(Some(old), new, changes);
    projections.compare_returned(old, new, changes);
    compare_side_effects(old, new, changes);
    page::compare(Some(old), new, changes);
    audit::compare(old.audit.as_ref(), new.audit.as_ref(), changes);
    match (old.shows_errors, new.shows_errors) {
        (false, true) => changes.widening("errors-shown", format!("now {SHOWS_ERRORS}")),
        (true, false) => changes.other("result-changed", "now hides the upstream's error text"),
        _ => {}
    }
    if splits_a_message(old, new) {
        changes.widening("result-changed", "now tells apart failures that had one message");
    }
    for (view, effect, message) in accept::added(old, new) {
        let shared = view.and_then(|view| projections.changes_to(view, new));
        shared.unwrap_or(changes).add(effect, "accept-added", message);
    }
    let [before, after] = sides.map(|(tool, raw)| settings(tool, raw));
    for difference in before.differences(&after) {
        match difference.key {
            key @ ("title" | "description" | "deprecated" | "meta") => {
                changes.other("wording-changed", format!("has another `{key}`"))
            }
            _ => difference.report_to("", classify(&difference), changes),
        }
    }
}

fn splits_a_message(old: &Tool, new: &Tool) -> bool {
    let [before, after] = [old, new].map(|tool| &tool.projector.rules().messages);
    let pairs = before.iter().map(|(key, text)| (text, after.get(key)));
    let pairs = Vec::from_iter(BTreeSet::from_iter(pairs));
    pairs.windows(2).any(|pair| pair[0].0 == pair[1].0)
}

/// A path with a guard also keeps back more than its own values, so removing it can be widening.
fn compare_side_effects(old: &Tool, new: &Tool, changes: &mut ChangeList) {
    let [before, after] = [old, new].map(|tool| (&tool.withheld, &tool.parameters));
    for field in WithheldFields::lifted(before, after) {
        let message = format!("lets more callers filter or sort by {}", quoted(field));
        changes.widening("argument-widened", message);
    }
    if old.shows_errors && new.shows_errors && !new.projector.withholds_messages_of(&old.projector)
    {
        changes.widening(
            "errors-shown",
            "may now show a member of an error's body that a guard withheld",
        );
    }
    let [before, after] = [old, new].map(|tool| {
        let fields = FieldList::all(&tool.projector).flat_map(FieldList::fields);
        Vec::from_iter(fields.filter(|(field, steps)| field.view.is_some() && is_wrapped(steps)))
    });
    for (field, steps) in before {
        if !after.iter().any(|(_, own)| *own == steps) {
            let message =
                format!("no longer leaves out what wraps a hidden {}", quoted(&field.path));
            changes.widening("rows-widened", message);
        }
    }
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
        // A new message tells the caller which value failed. Other words for it tell no more.
        "result" if difference.key.starts_with("result.messages.") && difference.old.is_some() => {
            (ChangeEffect::Other, "wording-changed")
        }
        // Even a new condition is widening: whether the call fails reveals the value that it reads.
        "result" => (ChangeEffect::Widening, "result-changed"),
        // A cached result can outlive the right to it at the upstream.
        "cache" => {
            let times = difference.values(<Duration as ScalarValue>::parse);
            let is_shorter = difference.is_removal() || times.is_some_and(|(old, new)| new < old);
            (ChangeEffect::widening_unless(is_shorter), "setting-changed")
        }
        "requires" => (ChangeEffect::Widening, "requirement-dropped"),
        "target" => (ChangeEffect::Widening, "target-changed"),
        _ => difference.classify("setting-changed"),
    }
}

fn settings<'a>(tool: &Tool, raw: &'a RawDocument) -> FlatSettings<'a> {
    let Tool {
        title,
        description,
        deprecated,
        meta,
        timeout,
        rate_limit,
        cache,
        projector,
        // `contents` compares these.
        read_only: _,
        hidden: _,
        requires: _,
        shows_errors: _,
        accepted: _,
        audit: _,
        withheld: _,
        page: _,
        // `target::compare` compares these.
        parameters: _,
        steps: _,
        backend: _,
        reserved: _,
        passthrough: _,
        scope: _,
        // These are derived from the others, or only identify the document.
        name: _,
        provider_name: _,
        #[cfg(feature = "server")]
            mirrored: _,
        needs_profile: _,
        origin: _,
        digest: _,
    } = tool;
    let mut settings = FlatSettings::new(raw);
    settings.set_optional("title", title);
    settings.set_optional("deprecated", deprecated);
    settings.set_optional("meta", meta);
    settings.set("description", description.split_whitespace().collect::<Vec<_>>().join(" "));
    settings.set_optional("target.upstream", &tool.upstream_name());
    let is_inherited = tool.upstream().is_some_and(|upstream| upstream.timeout == *timeout);
    settings.set_optional("timeout", &(!is_inherited).then(|| format!("{timeout:?}")));
    settings.rate_limit(rate_limit);
    settings.set_optional("cache", &cache.map(|time| format!("{time:?}")));
    let ResultRules {
        source,
        root,
        success,
        allow_empty,
        unauthorized,
        denied,
        max_bytes,
        messages,
        format,
    } = projector.rules();
    settings.set("result.source", source.word());
    root.iter().for_each(|root| settings.query("result.root", root));
    settings.set("result.format", format.word());
    settings.set_optional("result.allowEmpty", &allow_empty.then_some(true));
    settings.set("result.maxBytes", max_bytes);
    for (key, message) in messages {
        settings.set(&child_key("result.messages", key), message);
    }
    for (key, condition) in
        [("success", success), ("unauthorized", unauthorized), ("denied", denied)]
    {
        let Some(Condition { path, equals }) = condition else { continue };
        let values = Vec::from_iter(BTreeSet::from_iter(equals.iter().map(ToString::to_string)));
        settings.query(&format!("result.{key}.path"), path);
        settings.set(&format!("result.{key}.equals"), values.join(", "));
    }
    // References are not expanded in the first six keys, and `target::compare` covers the rest.
    settings.variables_except(&[
        "title",
        "description",
        "deprecated",
        "meta",
        "parameters",
        "projection",
        "target",
        "steps",
        INHERITED_SCOPE,
    ]);
    settings
}
