//! Decides whether a model can put text of its own choosing into an argument.

use std::collections::HashMap;

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::graph::{Graph, Id, ROOT};
use super::types::Types;
use crate::json::Json;

/// Formats whose values hold no quote, space or bracket.
const STRICT_FORMATS: [&str; 8] =
    ["date", "time", "date-time", "duration", "uuid", "ipv4", "ipv6", "hostname"];

impl Graph {
    /// Whether the argument at this chain of names can be, or can hold, a string that no `enum`,
    /// strict `pattern` or strict format limits. It is true wherever that cannot be ruled out.
    pub(crate) fn allows_free_text(&self, path: &[String]) -> bool {
        let ruled_out = |from: Id, path: &[String]| {
            let endings: [&[Descent]; 5] = [
                &[Descent::String],
                &[Descent::Container(Types::OBJECT)],
                &[Descent::Item, Descent::String],
                &[Descent::Item, Descent::Container(Types::LIST)],
                &[Descent::Item, Descent::Container(Types::OBJECT)],
            ];
            endings.iter().all(|ending| {
                let members = path.iter().map(|name| Descent::Member(name));
                let steps: Vec<_> = members.chain(ending.iter().copied()).collect();
                FreeTextSearch { graph: self, known: HashMap::new() }.rules_out(from, &steps)
            })
        };
        // Objects are closed, so a member that only some alternatives declare fits one of those.
        let mut schemas = vec![ROOT];
        for (depth, name) in path.iter().enumerate() {
            if schemas.iter().all(|&id| ruled_out(id, &path[depth..])) {
                return false;
            }
            let parts = self.possible(&schemas);
            let is_closed = schemas.iter().all(|&id| self.closes(&self.possible(&[id])));
            schemas = self.member(&parts, name);
            if schemas.is_empty() || !is_closed {
                return true;
            }
        }
        !schemas.iter().all(|&id| ruled_out(id, &[]))
    }
}

/// Whether a pattern rules out the characters that end a quoted value. A pattern that is not anchored
/// at both ends allows any text beside its match, and one that cannot be read shows nothing.
fn excludes_quotes(pattern: &str) -> bool {
    regex_syntax::parse(pattern).is_ok_and(|hir| {
        hir.properties().look_set_prefix().contains(Look::Start)
            && hir.properties().look_set_suffix().contains(Look::End)
            && !b"'\"`\\".iter().any(|&quote| may_match(&hir, quote))
    })
}

fn may_match(hir: &Hir, byte: u8) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.contains(&byte),
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&char::from(byte)))
        }
        HirKind::Class(Class::Bytes(class)) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&byte))
        }
        other => other.subs().iter().any(|part| may_match(part, byte)),
    }
}

/// One step on the way from a value to free text in it.
#[derive(Clone, Copy)]
enum Descent<'a> {
    Member(&'a str),
    Item,
    String,
    /// An object or list is sent as JSON text, whose quotes and names are as dangerous as free text.
    Container(Types),
}

struct FreeTextSearch<'a> {
    graph: &'a Graph,
    /// The results so far, by schema and number of steps left. References can reach a schema in many ways.
    known: HashMap<(Id, usize), bool>,
}

impl FreeTextSearch<'_> {
    /// Whether no value that fits the schema has free text at the end of these steps.
    fn rules_out(&mut self, id: Id, steps: &[Descent]) -> bool {
        let Some((&step, rest)) = steps.split_first() else { return false };
        if let Some(&known) = self.known.get(&(id, steps.len())) {
            return known;
        }
        let node = &self.graph[id];
        let text = |keyword| node.get(keyword).and_then(Json::as_str);
        let (needed, by_keyword) = match step {
            Descent::Member(name) => {
                (Types::OBJECT, node.property(name).is_some_and(|id| self.rules_out(id, rest)))
            }
            Descent::Item => {
                let mut items = node.under("prefixItems").chain(node.under("items"));
                let covers_all = node.only("items").is_some();
                (Types::LIST, covers_all && items.all(|id| self.rules_out(id, rest)))
            }
            Descent::String => {
                let is_strict = |format| STRICT_FORMATS.contains(&format);
                let by_pattern = text("pattern").is_some_and(excludes_quotes);
                (Types::STRING, by_pattern || text("format").is_some_and(is_strict))
            }
            Descent::Container(types) => (types, false),
        };
        let is_ruled_out = by_keyword
            || node.is_false()
            || node.options().is_some()
            || !node.types.overlaps(needed)
            || node.conjuncts().any(|id| self.rules_out(id, steps))
            || node.choices().any(|mut branches| branches.all(|id| self.rules_out(id, steps)));
        self.known.insert((id, steps.len()), is_ruled_out);
        is_ruled_out
    }
}
