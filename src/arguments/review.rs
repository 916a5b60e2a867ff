//! Judges mended arguments: the schema must accept them, and every member must be declared.
//!
//! Faults are found by walking the graph. The library's own error list is built whole and copies
//! the value at each alternative, which a megabyte of wrong items would make very costly.

use super::faults::{Faults, Place};
use super::judge::Judge;
use crate::json::Json;
use crate::schema::{ALTERNATIVES, Graph, Id, describe, list};
use crate::suggest::did_you_mean;

pub(super) fn review(judge: &Judge, schema: Id, value: &Json) -> Result<(), Faults> {
    let mut review = Review { graph: judge.graph, judge, faults: Faults::default() };
    review.judged(&[schema], value, &Place::Top, judge.graph.accepts(schema, value));
    review.faults.into_result()
}

struct Review<'a> {
    graph: &'a Graph,
    judge: &'a Judge<'a>,
    faults: Faults,
}

impl Review<'_> {
    /// `accepted` says that an enclosing value passed, which leaves only unknown names to find.
    fn value(&mut self, schemas: &[Id], value: &Json, place: &Place, accepted: bool) {
        if !schemas.is_empty() && !self.faults.is_full() && !self.judge.is_spent() {
            let accepted = accepted || schemas.iter().all(|&id| self.judge.accepts(id, value));
            self.judged(schemas, value, place, accepted);
        }
    }

    fn judged(&mut self, schemas: &[Id], value: &Json, place: &Place, accepted: bool) {
        let graph = self.graph;
        let before = self.faults.count();
        if value.is_container() && schemas.iter().all(|&id| graph[id].types.allows(value)) {
            self.container(schemas, value, place, accepted);
        }
        if !accepted && self.faults.count() == before {
            self.misfit(schemas, place);
        }
    }

    fn misfit(&mut self, schemas: &[Id], place: &Place) {
        let graph = self.graph;
        self.faults.add(place, || match schemas.iter().any(|&id| graph[id].is_false()) {
            true => "is not allowed".into(),
            false => format!("must be {}", describe(graph, schemas)),
        });
    }

    fn container(&mut self, schemas: &[Id], value: &Json, place: &Place, accepted: bool) {
        let graph = self.graph;
        let (parts, settled) = self.parts(schemas, value);
        if !accepted {
            if !settled || parts.iter().any(|&part| self.breaks_count(part, value)) {
                self.misfit(schemas, place);
            }
            self.missing(&parts, value, place);
        }
        for (index, item) in value.items().iter().enumerate() {
            if !accepted || item.is_container() {
                self.value(&graph.item(&parts, index), item, &Place::Item(place, index), accepted);
            }
        }
        for (name, member) in value.members() {
            let listed = || parts.iter().any(|&part| graph[part].property(name).is_some());
            if self.faults.is_full() || (accepted && !member.is_container() && listed()) {
                continue;
            }
            let place = Place::Member(place, name);
            let own = graph.member(&parts, name);
            let refused =
                !own.is_empty() && own.iter().all(|&id| graph[id].is_false()) && !listed();
            if refused || (own.is_empty() && graph.closes(&parts)) {
                self.unknown(&parts, name, &place, settled);
            } else {
                self.value(&own, member, &place, accepted);
            }
        }
    }

    /// The parts that apply to a value, and whether each set of alternatives had one for it.
    fn parts(&self, schemas: &[Id], value: &Json) -> (Vec<Id>, bool) {
        let graph = self.graph;
        let mut parts = graph.certain(schemas);
        let (mut next, mut settled) = (0, true);
        while let Some(&part) = parts.get(next) {
            next += 1;
            if !graph[part].composite {
                continue;
            }
            let mut applying = self.judge.consequences(part, value);
            for keyword in
                ALTERNATIVES.into_iter().filter(|keyword| graph[part].only(keyword).is_some())
            {
                let mut branches = graph.candidates(part, keyword, value);
                if branches.len() > 1 {
                    branches.retain(|&branch| self.judge.accepts(branch, value));
                }
                settled &= branches.len() == 1 || (keyword == "anyOf" && !branches.is_empty());
                applying.extend(branches);
            }
            applying.into_iter().for_each(|schema| graph.include(&mut parts, schema));
        }
        (parts, settled)
    }

    fn breaks_count(&self, part: Id, value: &Json) -> bool {
        let (count, least, most) = match value {
            Json::List(items) => (items.len(), "minItems", "maxItems"),
            _ => (value.members().len(), "minProperties", "maxProperties"),
        };
        let limit = |keyword| self.graph[part].get(keyword)?.to_text().parse::<usize>().ok();
        limit(least).is_some_and(|least| count < least)
            || limit(most).is_some_and(|most| count > most)
    }

    fn missing(&mut self, parts: &[Id], value: &Json, place: &Place) {
        let graph = self.graph;
        if !matches!(value, Json::Object(_)) {
            return;
        }
        for node in parts.iter().map(|&part| &graph[part]) {
            let rules = node.get("dependentRequired").map_or(&[][..], Json::members);
            let dependent = rules.iter().filter(|(given, _)| value.get(given).is_some()).flat_map(
                |(given, needs)| {
                    needs
                        .items()
                        .iter()
                        .filter_map(Json::as_str)
                        .map(move |name| (name, format!(" with `{given}`")))
                },
            );
            for (name, reason) in node.requires().map(|name| (name, String::new())).chain(dependent)
            {
                if value.get(name).is_none() {
                    self.faults.add(&Place::Member(place, name), || {
                        format!(
                            "is required{reason}, and must be {}",
                            describe(graph, &graph.member(parts, name))
                        )
                    });
                }
            }
        }
    }

    fn unknown(&mut self, parts: &[Id], name: &str, place: &Place, settled: bool) {
        let graph = self.graph;
        let possible = graph.possible(parts);
        if let Some(schema) = possible.iter().find_map(|&part| graph[part].property(name)) {
            // With no alternative chosen, that fault is already listed.
            if settled {
                self.faults.add(place, || {
                    format!(
                        "does not go with the other arguments, or is not {}",
                        describe(graph, &[schema])
                    )
                });
            }
            return;
        }
        self.faults.add(place, || {
            let known = graph.names(&possible);
            match did_you_mean(name, known.iter().copied()) {
                Some(guess) => format!("is not a known argument ({guess})"),
                None if known.is_empty() => match place {
                    Place::Member(Place::Top, _) => {
                        "is not a known argument (this tool takes none)".into()
                    }
                    _ => "is not a known argument (none is declared there)".into(),
                },
                None => format!("is not a known argument (known: {})", list(known)),
            }
        });
    }
}
