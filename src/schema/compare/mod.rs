//! Finds what arguments can hold under one schema that they cannot under another.
//!
//! It compares the graphs that calls are checked against, so references and dialects are already
//! resolved. If a keyword with no rule here changes, the new schema counts as looser.

mod cases;
mod classes;

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashSet, VecDeque};

use self::cases::{Case, are_disjoint, is_scalar};
use self::classes::{Classified, Edges};
use super::graph::{Graph, Id, ROOT};
use super::types::Types;
use super::vocabulary::is_assertion;
use crate::json::{Decimal, Json};

/// Recursive schemas can combine in very many ways. Past this many pairs, the rest counts as looser.
const MAX_PAIRS: usize = 100_000;
const KINDS: [Types; 7] = [
    Types::STRING,
    Types::INTEGER,
    Types::FRACTION,
    Types::BOOLEAN,
    Types::NULL,
    Types::LIST,
    Types::OBJECT,
];
/// The keywords whose subschemas are compared one by one.
const FOLLOWED: [&str; 6] =
    ["$ref", "allOf", "properties", "additionalProperties", "items", "prefixItems"];

/// One way in which the new schema allows more than the old one.
#[derive(Debug, PartialEq)]
pub(crate) enum Gain {
    /// The old schema did not allow the member at all.
    Declared,
    /// The old schema required the member.
    Optional {
        has_default: bool,
    },
    Default {
        old: Option<Json>,
        new: Option<Json>,
    },
    /// The new schema also allows these values, which are given as JSON text.
    Values(String),
    /// The new schema also allows this kind of value, such as `a string`.
    Kind(String),
    /// This keyword of the old schema is gone, or may be weaker.
    Lifted(String),
}

impl Graph {
    /// Returns each gain over `old` with its path, such as `options.force` or `ids[*]`. If there is
    /// none, the old schema allows everything that this one allows.
    pub(crate) fn gains_over(&self, old: &Self) -> Vec<(String, Gain)> {
        let [old, new] = &Classified::pair([old, self]);
        let first =
            SchemaPair { path: String::new(), old: vec![ROOT], new: vec![ROOT], is_shared: false };
        let mut comparison =
            SchemaComparison { old, new, waiting: [first].into(), gains: Vec::new() };
        let mut seen = HashSet::new();
        while let Some(pair) = comparison.waiting.pop_front() {
            let classes = (old.of(&pair.old), new.of(&pair.new));
            if seen.len() == MAX_PAIRS {
                comparison.gains.push((pair.path, Gain::Kind("too complex to compare".into())));
                break;
            } else if classes.0 != classes.1 && seen.insert((classes, pair.is_shared)) {
                KINDS.into_iter().for_each(|kind| comparison.kind(&pair, kind));
            }
        }
        comparison.gains
    }

    /// Every title and description, in no particular order.
    pub(crate) fn wording(&self) -> BTreeSet<&str> {
        let nodes = self.nodes.iter();
        nodes
            .flat_map(|node| ["title", "description"].map(|key| node.get(key)?.as_str()))
            .flatten()
            .collect()
    }
}

/// The old and the new schemas of one path in the arguments.
struct SchemaPair {
    path: String,
    old: Vec<Id>,
    new: Vec<Id>,
    /// Whether a condition on an enclosing value may declare members here too. If so, a member that is
    /// no longer declared here may still pass, and a newly declared one may have passed before.
    is_shared: bool,
}

struct SchemaComparison<'a> {
    old: &'a Classified<'a>,
    new: &'a Classified<'a>,
    waiting: VecDeque<SchemaPair>,
    gains: Vec<(String, Gain)>,
}

impl SchemaComparison<'_> {
    /// Compares the values of one type. Each new case must be contained in one old case.
    fn kind(&mut self, pair: &SchemaPair, kind: Types) {
        let (old, new) = (self.old.graph, self.new.graph);
        let known = old.cases(&pair.old, kind);
        for case in new.cases(&pair.new, kind) {
            let listed = new.listed(&case.parts, kind);
            let mut near =
                known.iter().filter(|it| !are_disjoint((new, &case.parts), (old, &it.parts), kind));
            let more = listed.iter().flatten().filter(|value| !old.all_accept(&pair.old, value));
            let more: Vec<_> = more.map(ToString::to_string).collect();
            let gains = if !more.is_empty() {
                vec![Gain::Values(more.join(", "))]
            } else if listed.is_some_and(|values| is_scalar(kind) || values.is_empty()) {
                continue;
            } else if is_scalar(kind) {
                let relaxed = near.map(|known| self.relaxed(known, &case, kind));
                relaxed.min_by_key(Vec::len).unwrap_or_else(|| vec![Gain::Kind(kind.in_words())])
            } else if let Some(known) = near.next() {
                self.contents(pair, known, &case, kind);
                self.relaxed(known, &case, kind)
            } else {
                let other = "another alternative".into();
                vec![Gain::Kind(if known.is_empty() { kind.in_words() } else { other })]
            };
            self.gains.extend(gains.into_iter().map(|gain| (pair.path.clone(), gain)));
        }
    }

    /// Returns the old case's assertions and conditions that the new case cannot be shown to imply.
    fn relaxed(&self, old: &Case, new: &Case, kind: Types) -> Vec<Gain> {
        let kept: Vec<_> = new.parts.iter().flat_map(|&id| &self.new.graph[id].keywords).collect();
        let is_listed = self.new.graph.listed(&new.parts, kind).is_some();
        let is_held = |keyword: &str, value: &Json| match keyword {
            // The split by type, `contents` and `conditions` compare these keywords.
            "type" | "required" | "minContains" | "maxContains" => true,
            "enum" | "const" => is_listed,
            "uniqueItems" if *value == Json::Bool(false) => true,
            "minLength" | "minItems" | "minProperties" if value.to_text() == "0" => true,
            _ => kept.iter().any(|(own, limit)| implies((own, limit), (keyword, value))),
        };
        let all = old.parts.iter().flat_map(|&id| &self.old.graph[id].keywords);
        let lost = all.filter(|(keyword, value)| is_assertion(keyword) && !is_held(keyword, value));
        let mut relaxed: Vec<_> =
            lost.map(|(keyword, value)| format!("{keyword}: {}", value.to_text())).collect();
        let (before, after) = (conditions(self.old, old), conditions(self.new, new));
        let lost = before.iter().filter(|it| !after.contains(it));
        // An added condition can only refuse more, unless it also declares members or items.
        let declaring =
            after.iter().filter(|it| !is_scalar(kind) && it.declares && !before.contains(it));
        relaxed.extend(lost.chain(declaring).map(|condition| condition.edges[0].0.to_owned()));
        relaxed.into_iter().map(Gain::Lifted).collect()
    }

    /// Queues the items of a list, or the members of an object, for comparison.
    fn contents(&mut self, pair: &SchemaPair, old: &Case, new: &Case, kind: Types) {
        let is_shared = pair.is_shared || conditions(self.old, old).iter().any(|it| it.declares);
        let sides = [(self.old.graph, &old.parts[..]), (self.new.graph, &new.parts[..])];
        if kind == Types::OBJECT {
            return self.members(&pair.path, sides, is_shared);
        }
        let tuples = sides.iter().flat_map(|(graph, parts)| {
            parts.iter().map(|&id| graph[id].named("prefixItems").len())
        });
        let longest = tuples.max().unwrap_or(0);
        self.waiting.extend((0..=longest).map(|index| {
            let [old, new] = sides.map(|(graph, parts)| graph.item(parts, index));
            let step = if index == longest { "*".into() } else { index.to_string() };
            SchemaPair { path: format!("{}[{step}]", pair.path), old, new, is_shared }
        }));
    }

    fn members(&mut self, path: &str, sides: [(&Graph, &[Id]); 2], is_shared: bool) {
        let nodes = sides.map(|(graph, parts)| Vec::from_iter(parts.iter().map(|&id| &graph[id])));
        let required = nodes
            .each_ref()
            .map(|nodes| BTreeSet::from_iter(nodes.iter().flat_map(|node| node.requires())));
        let declared = nodes.iter().flatten().flat_map(|node| node.named("properties"));
        let names: BTreeSet<_> =
            declared.map(|(name, _)| name.as_str()).chain(required[0].iter().copied()).collect();
        for name in names.into_iter().map(Some).chain([None]) {
            let path = [path, name.unwrap_or("*")].join(if path.is_empty() { "" } else { "." });
            let [old, new] = sides.map(|(graph, parts)| MemberSchemas::of(graph, parts, name));
            let mut gain = |gain| self.gains.push((path.clone(), gain));
            if name.is_some_and(|name| required[0].contains(name) && !required[1].contains(name)) {
                gain(Gain::Optional { has_default: !old.defaults.is_empty() });
            }
            let is_redeclared = is_shared
                && (old.is_declared != new.is_declared
                    || old.is_refused != new.is_refused
                    || name.is_none() && self.old.of(&old.schemas) != self.new.of(&new.schemas));
            if old.is_refused && !new.is_refused {
                gain(Gain::Declared);
                continue;
            } else if is_redeclared {
                gain(Gain::Kind("declared in another way beside a condition".into()));
            }
            let is_same = |(old, new): (&&Json, &&Json)| old.is_same(new);
            if old.defaults.len() != new.defaults.len()
                || !old.defaults.iter().zip(&new.defaults).all(is_same)
            {
                let [old, new] =
                    [&old, &new].map(|member| member.defaults.first().copied().cloned());
                gain(Gain::Default { old, new });
            }
            if !new.is_refused {
                let (old, new) = (old.schemas, new.schemas);
                self.waiting.push_back(SchemaPair { path, old, new, is_shared });
            }
        }
    }
}

/// What an object's parts say of one member.
struct MemberSchemas<'a> {
    schemas: Vec<Id>,
    is_declared: bool,
    is_refused: bool,
    defaults: Vec<&'a Json>,
}

impl<'a> MemberSchemas<'a> {
    /// With no name, this describes any member that is not declared.
    fn of(graph: &'a Graph, parts: &[Id], name: Option<&str>) -> Self {
        let own: Vec<_> = parts.iter().filter_map(|&id| graph[id].property(name?)).collect();
        let schemas = name.map_or_else(|| graph.others(parts), |name| graph.member(parts, name));
        let is_refused = schemas.iter().any(|&id| graph[id].is_false())
            || schemas.is_empty() && graph.closes(parts);
        let defaults = own.iter().filter_map(|&id| Some(graph.default(id)?.1)).collect();
        Self { schemas, is_declared: !own.is_empty(), is_refused, defaults }
    }
}

/// The keywords of one part that are compared only for sameness, such as `not` and `if`.
#[derive(PartialEq)]
struct OpaqueKeywords<'a> {
    /// This is never empty.
    edges: Edges<'a>,
    /// The values of `minContains` and `maxContains`.
    counts: [Option<&'a Json>; 2],
    /// Whether it may declare members or items, or close an object.
    declares: bool,
}

fn conditions<'a>(side: &Classified<'a>, case: &Case) -> Vec<OpaqueKeywords<'a>> {
    let graph = side.graph;
    let describes = |id: Id| {
        graph[id].describes_object()
            || graph[id].children.iter().any(|(keyword, _)| keyword.ends_with("tems"))
            || graph[id].options().is_some_and(|values| values.iter().any(Json::is_container))
    };
    let condition = |&id: &Id| {
        let node = &graph[id];
        let is_left = |keyword: &str| match keyword {
            // The members that this keyword applies to depend on the patterns beside it.
            "additionalProperties" => node.only("patternProperties").is_some(),
            _ => !FOLLOWED.contains(&keyword) && !case.chosen.contains(&(id, keyword)),
        };
        // The reach of an `unevaluated…` keyword depends on all other subschemas, so none may change.
        let is_whole = node.children.iter().any(|(keyword, _)| keyword.starts_with("unevaluated"));
        let edges = side.edges(id, |keyword| is_whole || is_left(keyword));
        let branches =
            node.children.iter().filter(|(keyword, _)| is_left(keyword)).flat_map(|it| &it.1);
        let branches: Vec<_> =
            branches.map(|it| it.1).filter(|it| node.in_place().any(|own| own == *it)).collect();
        let declares = is_whole
            || node.only("patternProperties").is_some()
            || graph.possible(&branches).into_iter().any(describes);
        let counts = ["minContains", "maxContains"].map(|keyword| node.get(keyword));
        (!edges.is_empty()).then_some(OpaqueKeywords { edges, counts, declares })
    };
    case.parts.iter().filter_map(condition).collect()
}

/// Whether every value that one assertion lets through passes the other.
fn implies(tight: (&str, &Json), loose: (&str, &Json)) -> bool {
    // This gives a bound's inclusive keyword, and whether the bound is exclusive.
    let bound = |keyword| match keyword {
        "exclusiveMaximum" => ("maximum", true),
        "exclusiveMinimum" => ("minimum", true),
        other => (other, false),
    };
    let ((keyword, is_strict), (other, was_strict)) = (bound(tight.0), bound(loose.0));
    let order = || Decimal::new(&*tight.1.to_text()).compare(&Decimal::new(&*loose.1.to_text()));
    let looseness = match keyword {
        _ if keyword != other => return false,
        "maximum" | "maxLength" | "maxItems" | "maxProperties" => order(),
        "minimum" | "minLength" | "minItems" | "minProperties" => order().reverse(),
        _ => return tight.1.is_same(loose.1),
    };
    looseness.then(was_strict.cmp(&is_strict)) != Ordering::Greater
}
