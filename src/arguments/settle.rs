//! Works out each subschema's types, and refuses references that go round without entering a value.

use super::graph::{Graph, Id};
use super::{MAX_DEPTH, SchemaProblem};
use crate::schema::Types;

#[derive(Clone, Copy, PartialEq)]
enum State {
    New,
    Open,
    Done,
}

pub(super) fn settle(graph: &mut Graph) -> Result<(), SchemaProblem> {
    let mut states = vec![State::New; graph.nodes.len()];
    graph.ids().try_for_each(|id| visit(graph, id, &mut states, 0))
}

fn visit(
    graph: &mut Graph,
    id: Id,
    states: &mut [State],
    depth: usize,
) -> Result<(), SchemaProblem> {
    let problem = |message: &str| SchemaProblem::new(&graph[id].path, &[], message);
    match states[id] {
        State::Done => return Ok(()),
        State::Open => {
            let fix = "a schema may refer to itself only from under `properties` or `items`";
            return Err(problem("this schema is defined as itself, through `$ref`").fix(fix));
        }
        State::New if depth > MAX_DEPTH => {
            return Err(problem("this ends a chain of more than 64 references"));
        }
        State::New => states[id] = State::Open,
    }
    for part in graph[id].in_place().chain(graph[id].under("not")).collect::<Vec<_>>() {
        visit(graph, part, states, depth + 1)?;
    }
    states[id] = State::Done;
    let node = &graph[id];
    let own = if node.is_false() {
        Types::NONE
    } else {
        node.get("type").map_or(Types::ANY, Types::written)
    };
    let listed = node.options().map(Types::of_all);
    let parts = node.under("$ref").chain(node.under("allOf")).map(|part| graph[part].types);
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| {
        node.under(keyword).map(|part| graph[part].types).reduce(|a, b| a | b)
    });
    let types = parts.chain(alternatives).chain(listed).fold(own, |a, b| a & b);
    let composite = node.in_place().next().is_some();
    (graph.nodes[id].types, graph.nodes[id].composite) = (types, composite);
    Ok(())
}
