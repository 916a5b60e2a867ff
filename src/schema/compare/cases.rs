//! Splits a schema by the type of a value and by its alternatives, into cases that can be compared.

use crate::json::Json;
use crate::schema::Types;
use crate::schema::graph::{Graph, Id};

/// Alternatives multiply. Those past this many cases are left whole, and must not change.
const MAX_CASES: usize = 1024;

/// The values of one type that took the same alternatives.
#[derive(Clone, Default)]
pub(super) struct Case {
    pub(super) parts: Vec<Id>,
    /// Each `anyOf` and `oneOf` whose chosen branch is among the parts.
    pub(super) chosen: Vec<(Id, &'static str)>,
}

pub(super) fn is_scalar(kind: Types) -> bool {
    !kind.overlaps(Types::LIST | Types::OBJECT)
}

impl Graph {
    pub(super) fn cases(&self, schemas: &[Id], kind: Types) -> Vec<Case> {
        let first = Case { parts: self.certain(schemas), chosen: Vec::new() };
        let (mut waiting, mut cases) = (vec![first], Vec::new());
        while let Some(case) = waiting.pop() {
            if !self.common_types(&case.parts).overlaps(kind) {
                continue;
            }
            let sets = case.parts.iter().flat_map(|&part| [(part, "anyOf"), (part, "oneOf")]);
            let next = sets.filter(|set| !case.chosen.contains(set)).find_map(|(part, keyword)| {
                let fitting = self[part].under(keyword).filter(|&id| self[id].types.overlaps(kind));
                let branches: Vec<_> = fitting.collect();
                let has_room = waiting.len() + cases.len() + branches.len() <= MAX_CASES;
                (!branches.is_empty() && has_room && self.stand_alone(keyword, &branches, kind))
                    .then_some(((part, keyword), branches))
            });
            let Some((set, branches)) = next else {
                cases.push(case);
                continue;
            };
            waiting.extend(branches.into_iter().rev().map(|branch| {
                let mut case = case.clone();
                self.include(&mut case.parts, branch);
                case.chosen.push(set);
                case
            }));
        }
        cases
    }

    /// Whether each branch alone decides on the values that fit it. `oneOf` refuses a value that fits
    /// two, and an object that fits two of `anyOf` may have the members of both.
    fn stand_alone(&self, keyword: &str, branches: &[Id], kind: Types) -> bool {
        let parts: Vec<_> = branches.iter().map(|&id| self.certain(&[id])).collect();
        let is_apart =
            |at: usize| parts[..at].iter().all(|it| apart((self, it), (self, &parts[at]), kind));
        keyword == "anyOf" && is_scalar(kind) || (1..parts.len()).all(is_apart)
    }

    /// The only values of a type that these parts allow, where there are few.
    pub(super) fn listed(&self, parts: &[Id], kind: Types) -> Option<Vec<&Json>> {
        let all = match kind {
            Types::NULL => &[Json::Null],
            Types::BOOLEAN => &[Json::Bool(true), Json::Bool(false)][..],
            _ => parts.iter().find_map(|&part| self[part].options())?,
        };
        Some(
            all.iter()
                .filter(|value| kind.allows(value) && self.all_accept(parts, value))
                .collect(),
        )
    }

    pub(super) fn all_accept(&self, schemas: &[Id], value: &Json) -> bool {
        schemas.iter().all(|&id| self.accepts(id, value))
    }
}

/// Whether surely no value of this type fits both: by the values that one lists, or those of a tag.
pub(super) fn apart(left: (&Graph, &[Id]), right: (&Graph, &[Id]), kind: Types) -> bool {
    let excludes = |ours: &[Id], theirs: &[Id], kind| {
        let values = left.0.listed(ours, kind);
        values.is_some_and(|values| !values.iter().any(|value| right.0.all_accept(theirs, value)))
    };
    let is_tag = |name| {
        let [ours, theirs] = [left, right].map(|(graph, parts)| {
            Vec::from_iter(parts.iter().filter_map(|&part| graph[part].property(name)))
        });
        excludes(&left.0.certain(&ours), &theirs, Types::ANY)
    };
    let mut required = left.1.iter().flat_map(|&part| left.0[part].requires());
    excludes(left.1, right.1, kind) || kind == Types::OBJECT && required.any(is_tag)
}
