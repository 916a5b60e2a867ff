//! Whether a projection's paths lead anywhere in the upstream's output schema.

use std::collections::HashSet;

use super::{Fit, Member, Shape, Subject};
use crate::arguments::Types;
use crate::catalog::Code;
use crate::catalog::lock::LockedTool;
use crate::projection::{Field, Projector, Selector, Source, Step, member_step};
use crate::suggest::did_you_mean;

pub(super) fn check(fit: &mut Fit, projector: &Projector, locked: &LockedTool) {
    let Some(root) = locked.output().and_then(|output| projected(fit, projector, output)) else {
        return;
    };
    let mut entered = HashSet::new();
    let mut ends = Vec::new();
    for (index, (field, steps)) in projector.fields().enumerate() {
        let mut walk = Walk { fit, tool: &locked.name, index, field, path: "$".into() };
        let mut shapes = vec![(walk.path.clone(), root.clone())];
        for (depth, step) in steps.iter().enumerate() {
            let here: Vec<_> = shapes.into_iter().map(|(_, shape)| shape).collect();
            let here = root.any_of(&here);
            entered.extend(here.ids().iter().map(|&id| (depth, id)));
            shapes = walk.step(&here, step);
            if shapes.is_empty() {
                break;
            }
        }
        if !field.subtree {
            ends.extend(shapes.into_iter().map(|(path, shape)| (index, steps.len(), path, shape)));
        }
    }
    for (index, depth, path, shape) in ends {
        if shape.ids().iter().any(|&id| entered.contains(&(depth, id))) {
            continue;
        }
        let is_nested = |types: Types| types.without(Types::OBJECT | Types::LIST) == Types::NONE;
        let (what, more) = match shape.solid_types() {
            Types::OBJECT => ("an object", ".NAME"),
            Types::LIST if is_nested(shape.items().solid_types()) => {
                ("a list of objects or lists", "[*].NAME")
            }
            _ => continue,
        };
        let message = format!("`{path}` selects {what}, which does not pass as a whole");
        let fix = format!("name the members to keep, as in `{path}{more}`, or say `subtree: true`");
        fit.add(Code::FieldType, Subject::Field(index, path), message, fix);
    }
}

/// The value that the paths apply to; `None` where the schema does not describe it.
fn projected<'a>(fit: &mut Fit, projector: &Projector, output: Shape<'a>) -> Option<Shape<'a>> {
    let only = <[_; 1]>::try_from(output.members()).ok().map(|[only]| only);
    // The Python SDK wraps what is no object as `result`, but leaves it bare in the text blocks.
    let wrapped = only.clone().filter(|(name, _)| *name == "result").map(|(_, inner)| inner);
    let may_hold_json = |shape: &Shape| shape.types().overlaps(Types::STRING);
    match projector.rules().source {
        Source::Auto | Source::Structured => {}
        Source::Text => return wrapped.filter(|inner| inner.solid_types() == Types::OBJECT),
        Source::Blocks => {
            return wrapped.filter(|inner| {
                inner.solid_types() == Types::LIST && !may_hold_json(&inner.items())
            });
        }
    }
    let Some((only, _)) = only.filter(|(_, shape)| may_hold_json(shape)) else {
        return Some(output).filter(|output| !may_hold_json(output));
    };
    let first_names = || {
        let firsts =
            projector.fields().enumerate().filter_map(|(i, (_, steps))| Some((i, steps.first()?)));
        firsts.flat_map(|(index, step)| step.names().map(move |name| (index, name)))
    };
    if first_names().any(|(_, name)| name == only) {
        return Some(output);
    }
    // A lone string that no path names is decoded, and what it holds has no schema. But where the
    // other members have only just gone, that is no wrapper.
    if wrapped.is_none() {
        let subject = |(index, name)| Subject::Field(index, format!("${}", member_step(name)));
        fit.contacts.extend(first_names().map(|first| (subject(first), None)));
    }
    None
}

/// One entry of the projection, on its way through the schema.
struct Walk<'a> {
    fit: &'a mut Fit,
    tool: &'a str,
    index: usize,
    field: &'a Field,
    /// The steps so far, each union by its first selector.
    path: String,
}

impl Walk<'_> {
    /// What each selector leads to, with its path.
    fn step<'s>(&mut self, here: &Shape<'s>, step: &Step) -> Vec<(String, Shape<'s>)> {
        let mut reached = Vec::new();
        for selector in &step.selectors {
            let (path, next) = match selector {
                Selector::Name(name) => {
                    let path = format!("{}{}", self.path, member_step(name));
                    let next = self.member(here, name, &path);
                    (path, next)
                }
                other => {
                    let takes_members = matches!(other, Selector::Wildcard | Selector::Filter(_));
                    (format!("{}[*]", self.path), self.each(here, takes_members))
                }
            };
            reached.extend(next.map(|shape| (path, shape)));
        }
        if let Some((path, _)) = reached.first() {
            self.path.clone_from(path);
        }
        reached
    }

    fn member<'s>(&mut self, here: &Shape<'s>, name: &str, path: &str) -> Option<Shape<'s>> {
        if !here.types().overlaps(Types::OBJECT) {
            let fix = match here.types().overlaps(Types::LIST) {
                true => format!("write `{}[*]{}`", self.path, member_step(name)),
                false => format!("end the path at `{}`", self.path),
            };
            return self.wrong_kind(here, "has no members", fix);
        }
        let subject = Subject::Field(self.index, path.to_owned());
        match here.member(name) {
            Member::Listed(shape) => {
                self.fit.contacts.insert(subject, Some(shape.types()));
                Some(shape)
            }
            Member::Admitted(shape) => {
                if here.lists_members() {
                    self.fit.contacts.insert(subject, None);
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
                self.fit.add(Code::UnknownField, subject, message, fix);
                None
            }
        }
    }

    fn each<'s>(&mut self, here: &Shape<'s>, takes_members: bool) -> Option<Shape<'s>> {
        let mut shapes = Vec::new();
        if here.types().overlaps(Types::LIST) {
            let (items, subject) =
                (here.items(), Subject::Field(self.index, format!("{}[*]", self.path)));
            self.fit.contacts.insert(subject, Some(items.types()));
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

    fn wrong_kind<T>(&mut self, here: &Shape, problem: &str, fix: String) -> Option<T> {
        let (path, tool, kind) = (&self.path, self.tool, here.solid_types().in_words());
        let message = format!("in the result of `{tool}`, `{path}` is {kind}, so it {problem}");
        self.fit.add(Code::FieldType, Subject::Field(self.index, path.clone()), message, fix);
        None
    }
}
