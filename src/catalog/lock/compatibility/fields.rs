//! Checks a projection's paths against the output schema in the upstream's lock file.

use std::collections::HashSet;

use super::{Compatibility, ManifestPart, Member, Shape};
use crate::catalog::Code;
use crate::catalog::lock::LockedTool;
use crate::projection::walker::{FieldPath, walk};
use crate::projection::{Field, Projector, Selector, Source, member_step};
use crate::schema::Types;
use crate::suggest::did_you_mean;

pub(super) fn check(check_result: &mut Compatibility, projector: &Projector, locked: &LockedTool) {
    let Some(root) = locked.output().and_then(|output| projected(check_result, projector, output))
    else {
        return;
    };
    let mut entered = HashSet::new();
    let mut ends = Vec::new();
    for FieldPath { entry, field, steps } in FieldPath::all(projector.fields()) {
        let start = SchemaPosition { depth: 0, path: "$".into(), shape: root.clone() };
        let reached = walk(steps, start, |before, selector| {
            // After a union, the value may have any of its shapes. Messages name its first member.
            let SchemaPosition { depth, path, .. } = &before[0];
            let here = root.any_of(&Vec::from_iter(before.iter().map(|it| it.shape.clone())));
            entered.extend(here.ids().iter().map(|&id| (*depth, id)));
            let mut check = StepCheck { check_result, tool: &locked.name, entry, field, path };
            let (step, shape) = match selector {
                Selector::Name(name) => (member_step(name), check.member(&here, name)?),
                other => ("[*]".into(), check.each(&here, other.takes_any_key())?),
            };
            Some(SchemaPosition { depth: depth + 1, path: format!("{path}{step}"), shape })
        });
        ends.extend(reached.into_iter().filter(|_| !field.subtree).map(|end| (entry, end)));
    }
    for (entry, SchemaPosition { depth, path, shape }) in ends {
        if shape.ids().iter().any(|&id| entered.contains(&(depth, id))) {
            continue;
        }
        let is_nested = |types: Types| types.without(Types::OBJECT | Types::LIST) == Types::NONE;
        let (what, more) = match shape.non_null_types() {
            Types::OBJECT => ("an object", ".NAME"),
            Types::LIST if is_nested(shape.items().non_null_types()) => {
                ("a list of objects or lists", "[*].NAME")
            }
            _ => continue,
        };
        let message = format!("`{path}` selects {what}, which does not pass as a whole");
        let fix = format!("name the members to keep, as in `{path}{more}`, or say `subtree: true`");
        check_result.add(Code::FieldType, ManifestPart::Field(entry, path), message, fix);
    }
}

/// Returns the shape of the value that the paths apply to, if the schema describes that value.
fn projected<'a>(
    check_result: &mut Compatibility,
    projector: &Projector,
    output: Shape<'a>,
) -> Option<Shape<'a>> {
    let only = <[_; 1]>::try_from(output.members()).ok().map(|[only]| only);
    // The Python SDK wraps a non-object in a `result` member, but not in the text blocks.
    let wrapped = only.clone().filter(|(name, _)| *name == "result").map(|(_, inner)| inner);
    let may_hold_json = |shape: &Shape| shape.types().overlaps(Types::STRING);
    match projector.rules().source {
        Source::Auto | Source::Structured => {}
        Source::Text => return wrapped.filter(|inner| inner.non_null_types() == Types::OBJECT),
        Source::Blocks => {
            return wrapped.filter(|inner| {
                inner.non_null_types() == Types::LIST && !may_hold_json(&inner.items())
            });
        }
    }
    let Some((only, _)) = only.filter(|(_, shape)| may_hold_json(shape)) else {
        return Some(output).filter(|output| !may_hold_json(output));
    };
    let paths = FieldPath::all(projector.fields());
    let first_names = || {
        let firsts = paths.iter().filter_map(|path| Some((path.entry, path.steps.first()?)));
        firsts.flat_map(|(entry, step)| step.names().map(move |name| (entry, name)))
    };
    if first_names().any(|(_, name)| name == only) {
        return Some(output);
    }
    // The projector decodes a lone string member that no path names, and its contents have no
    // schema. But the upstream may instead have removed the other members, so record the names that
    // the paths rely on, for `sync` to report.
    if wrapped.is_none() {
        let subject = |(entry, name)| ManifestPart::Field(entry, format!("${}", member_step(name)));
        check_result.used_types.extend(first_names().map(|first| (subject(first), None)));
    }
    None
}

/// Where the first `depth` steps of a path lead in the schema.
struct SchemaPosition<'a> {
    depth: usize,
    path: String,
    shape: Shape<'a>,
}

/// Checks one step of a path against the schema.
struct StepCheck<'a> {
    check_result: &'a mut Compatibility,
    tool: &'a str,
    entry: usize,
    field: &'a Field,
    /// The steps before this one.
    path: &'a str,
}

impl StepCheck<'_> {
    fn member<'s>(&mut self, here: &Shape<'s>, name: &str) -> Option<Shape<'s>> {
        let path = format!("{}{}", self.path, member_step(name));
        if !here.types().overlaps(Types::OBJECT) {
            let fix = match here.types().overlaps(Types::LIST) {
                true => format!("write `{}[*]{}`", self.path, member_step(name)),
                false => format!("end the path at `{}`", self.path),
            };
            return self.wrong_kind(here, "has no members", fix);
        }
        let subject = ManifestPart::Field(self.entry, path.to_owned());
        match here.member(name) {
            Member::Listed(shape) => {
                self.check_result.used_types.insert(subject, Some(shape.types()));
                Some(shape)
            }
            Member::Admitted(shape) => {
                if here.lists_members() {
                    self.check_result.used_types.insert(subject, None);
                }
                Some(shape)
            }
            Member::Absent => {
                let names = here.names();
                let fix = did_you_mean(name, names.iter().copied()).unwrap_or_else(|| {
                    let shown: Vec<_> =
                        names.iter().take(20).map(|name| format!("`{name}`")).collect();
                    match shown.is_empty() {
                        true => "remove the path".into(),
                        false => format!("`{}` has {}", self.path, shown.join(", ")),
                    }
                });
                let message = format!("the result of `{}` has no `{path}`", self.tool);
                self.check_result.add(Code::UnknownField, subject, message, fix);
                None
            }
        }
    }

    fn each<'s>(&mut self, here: &Shape<'s>, takes_members: bool) -> Option<Shape<'s>> {
        let mut shapes = Vec::new();
        if here.types().overlaps(Types::LIST) {
            let (items, subject) =
                (here.items(), ManifestPart::Field(self.entry, format!("{}[*]", self.path)));
            self.check_result.used_types.insert(subject, Some(items.types()));
            shapes.push(items);
        }
        let has_members = takes_members && here.types().overlaps(Types::OBJECT);
        if has_members && self.field.any_key {
            shapes.extend(here.members().into_iter().map(|(_, shape)| shape).chain(here.others()));
        } else if shapes.is_empty() {
            let fix = match (here.names().into_iter().collect::<Vec<_>>().as_slice(), has_members) {
                ([only], _) => format!("did you mean `{}{}[*]`?", self.path, member_step(only)),
                (_, true) => "name the members to keep, or say `anyKey: true`".into(),
                _ => "remove that step".into(),
            };
            return self.wrong_kind(here, "is no list", fix);
        }
        Some(here.any_of(&shapes))
    }

    fn wrong_kind<T>(&mut self, here: &Shape, cause: &str, fix: String) -> Option<T> {
        let (path, tool, kind) = (self.path, self.tool, here.non_null_types().in_words());
        let message = format!("in the result of `{tool}`, `{path}` is {kind}, so it {cause}");
        self.check_result.add(
            Code::FieldType,
            ManifestPart::Field(self.entry, path.into()),
            message,
            fix,
        );
        None
    }
}
