//! Changes to a Tool.

use std::collections::BTreeSet;

use super::change::{Effect, Notes, quoted};
use super::facts::{Facts, section};
use super::switch::{self, Switch};
use super::written::{names, respelt, same_set};
use super::{Side, parameters, projection, target};
use crate::catalog::Tool;
use crate::json::Json;
use crate::manifest::{Choice, Kind};
use crate::projection::Condition;

/// A tool both as compiled and as written.
pub(super) struct View<'a> {
    pub(super) tool: &'a Tool,
    document: &'a Json,
    upstream: &'a Json,
}

impl<'a> View<'a> {
    pub(super) fn of<'s: 'a>(side: &'a Side<'s>, name: &'s str) -> Option<Self> {
        let (document, tool) = (&side.get(Kind::Tool, name)?.json, side.catalog.tool(name)?);
        Some(Self {
            tool,
            document,
            upstream: &side.get(Kind::Upstream, &tool.upstream.name)?.json,
        })
    }

    /// A value of its document, with its upstream's `vars` written out.
    pub(super) fn written(&self, path: &[&str]) -> Option<Json> {
        self.document.at(path).map(|value| respelt(value, self.upstream.get("vars")))
    }

    pub(super) fn upstream_scope(&self) -> Option<Json> {
        self.upstream.at(&["auth", "scope"]).map(|scope| respelt(scope, self.upstream.get("vars")))
    }

    fn switch(&self) -> Switch {
        Switch::of(self.document, self.upstream.get("vars"))
    }

    /// Whether some deployment may offer it.
    pub(super) fn is_live(&self) -> bool {
        self.switch() != Switch::Off && Switch::of(self.upstream, None) != Switch::Off
    }

    fn requires(&self, list: &str) -> BTreeSet<String> {
        names(self.written(&["requires", list]).as_ref())
    }
}

pub(super) fn compare<'a>(old: &Side<'a>, new: &Side<'a>, name: &'a str, notes: &mut Notes) {
    match (View::of(old, name), View::of(new, name)) {
        (None, None) => {}
        (None, Some(new)) if new.is_live() => introduce(&new, "added", "is new", notes),
        (None, Some(_)) => notes.other("added", "is new, and disabled"),
        (Some(old), None) if old.is_live() => notes.breaking("removed", "is removed"),
        (Some(_), None) => notes.other("removed", "is removed (it was disabled)"),
        (Some(old), Some(new)) => match (old.is_live(), new.is_live()) {
            (false, true) => introduce(&new, "enabled", "is now enabled", notes),
            (true, false) => notes.breaking("disabled", "is now disabled"),
            (is_live, _) => {
                switch::compare(&old.switch(), &new.switch(), notes);
                contents(&old, &new, notes);
                if !is_live {
                    notes.while_disabled();
                }
            }
        },
    }
}

/// Says all that a tool exposes.
fn introduce(view: &View, id: &'static str, how: &str, notes: &mut Notes) {
    let tool = view.tool;
    let listed =
        |names: Vec<String>| names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let needs = listed(
        view.requires("capabilities").into_iter().chain(view.requires("dataScopes")).collect(),
    );
    let does = if tool.read_only { "reads" } else { "changes data" };
    let upstream = quoted(&tool.upstream.name);
    notes.widening(id, format!("{how}: it {does} through {upstream}, for callers with {needs}"));
    if !tool.parameters.names().is_empty() {
        notes.widening(
            "argument-added",
            format!("takes {}", listed(tool.parameters.names().to_vec())),
        );
    }
    projection::introduce(&tool.projector, notes);
    if tool.shows_errors {
        notes.widening("errors-shown", SHOWS_ERRORS);
    }
}

const SHOWS_ERRORS: &str = "shows the upstream's error text (`result.errors: show`)";

fn contents(old: &View, new: &View, notes: &mut Notes) {
    match (old.tool.read_only, new.tool.read_only) {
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
    for (list, what) in [("capabilities", "capability"), ("dataScopes", "data scope")] {
        let (before, after) = (old.requires(list), new.requires(list));
        for name in before.difference(&after) {
            notes.widening(
                "requirement-dropped",
                format!("no longer requires the {what} {}", quoted(name)),
            );
        }
        for name in after.difference(&before) {
            notes
                .breaking("requirement-added", format!("now requires the {what} {}", quoted(name)));
        }
    }
    target::compare(old, new, notes);
    parameters::compare(old.tool.parameters.schema(), new.tool.parameters.schema(), notes);
    projection::compare(&old.tool.projector, &new.tool.projector, notes);
    result(old.tool, new.tool, notes);
    for difference in
        settings(old).differences(&settings(new)).iter().filter(|it| !it.is_same_rate())
    {
        match section(difference.key) {
            "rateLimit" if difference.is_stricter_rate() => {
                notes.other("rate-limit-changed", difference.describe(""))
            }
            "rateLimit" => notes.widening("rate-limit-changed", difference.describe("")),
            key @ ("title" | "description") => {
                notes.other("wording-changed", format!("has another `{key}`"))
            }
            _ => notes.other("setting-changed", difference.describe("")),
        }
    }
}

fn settings(view: &View) -> Facts {
    let written = |key| Some((key, view.written(&[key])?));
    let mut facts =
        Facts::of(&Json::object(["rateLimit", "timeout"].into_iter().filter_map(written)));
    if facts.0.contains_key("timeout") {
        facts.settle("timeout", format!("{:?}", view.tool.timeout));
    }
    facts.settle("title", view.tool.title.as_deref().unwrap_or_default());
    facts.settle(
        "description",
        view.tool.description.split_whitespace().collect::<Vec<_>>().join(" "),
    );
    facts.settle("result.maxBytes", view.tool.projector.rules().max_bytes);
    facts
}

/// As compiled, so that it does not matter whether the tool or its upstream says it.
fn result(old: &Tool, new: &Tool, notes: &mut Notes) {
    match (old.shows_errors, new.shows_errors) {
        (false, true) => notes.widening("errors-shown", format!("now {SHOWS_ERRORS}")),
        (true, false) => notes.other("result-changed", "now hides the upstream's error text"),
        _ => {}
    }
    let (old, new) = (old.projector.rules(), new.projector.rules());
    if old.source != new.source {
        let (from, to) = (old.source.word(), new.source.word());
        notes
            .widening("result-changed", format!("`result.source` changed from `{from}` to `{to}`"));
    }
    let is_same = |old: &Condition, new: &Condition| {
        let [before, after] = [old, new].map(|it| Vec::from_iter(&it.equals));
        old.path.steps() == new.path.steps() && same_set(&before, &after)
    };
    for (key, old, new) in [
        ("success", &old.success, &new.success),
        ("unauthorized", &old.unauthorized, &new.unauthorized),
        ("denied", &old.denied, &new.denied),
    ] {
        // Without its check, an error's body is projected as if it were a result.
        let (effect, how) = match (old, new) {
            (None, Some(_)) => (Effect::Other, "is now checked"),
            (Some(_), None) => (Effect::Widening, "is no longer checked"),
            (Some(old), Some(new)) if !is_same(old, new) => (Effect::Widening, "changed"),
            _ => continue,
        };
        notes.add(effect, "result-changed", format!("`result.{key}` {how}"));
    }
}
