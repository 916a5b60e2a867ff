//! Splits a schema by the type of a value and by its alternatives, into cases that can be compared.

use crate::json::Json;
use crate::schema::Types;
use crate::schema::graph::{Graph, Id};

/// Alternatives multiply. Past this many cases they are no longer split, and any change counts as looser.
const MAX_CASES: usize = 1024;

/// The values of one type that take the same branch of each alternative.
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
                (!branches.is_empty() && has_room && self.are_independent(keyword, &branches, kind))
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

    /// Whether the branches can be compared one by one. They cannot if a value may fit two of them:
    /// `oneOf` then refuses it, and under `anyOf` an object may have the members of both.
    fn are_independent(&self, keyword: &str, branches: &[Id], kind: Types) -> bool {
        let parts: Vec<_> = branches.iter().map(|&id| self.certain(&[id])).collect();
        let is_disjoint = |at: usize| {
            parts[..at].iter().all(|it| are_disjoint((self, it), (self, &parts[at]), kind))
        };
        keyword == "anyOf" && is_scalar(kind) || (1..parts.len()).all(is_disjoint)
    }

    /// Returns the values of one type that these parts allow, if they can be listed.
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
}

/// Whether no value of this type can fit both sides, as shown by the values that the left side lists for
/// the whole value or for a required member.
pub(super) fn are_disjoint(left: (&Graph, &[Id]), right: (&Graph, &[Id]), kind: Types) -> bool {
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
