//! Fills in defaults, and repairs the slips that models make where nothing is lost by it.
//!
//! Nothing here decides whether arguments pass: the mended value is judged afterwards.

use super::judge::Judge;
use crate::json::{Decimal, Json};
use crate::schema::{ALTERNATIVES, Graph, Id, Types};

pub(super) fn mend(judge: &Judge, schema: Id, value: &mut Json) {
    Mender { graph: judge.graph, judge, filling: Vec::new() }.container(&[schema], value);
}

struct Mender<'a> {
    graph: &'a Graph,
    judge: &'a Judge<'a>,
    /// The defaults being completed, so that a recursive one is not put inside itself.
    filling: Vec<Id>,
}

impl Mender<'_> {
    fn container(&mut self, schemas: &[Id], value: &mut Json) {
        let graph = self.graph;
        let mut parts = graph.certain(schemas);
        let mut next = 0;
        // Conditions look at members, so those are mended first, and again as each choice adds parts.
        while next < parts.len() {
            self.surface(&parts, value);
            let known = parts.len();
            for at in next..known {
                let part = parts[at];
                if graph[part].composite {
                    let chosen = ALTERNATIVES.map(|keyword| self.choose(part, keyword, value));
                    for schema in
                        chosen.into_iter().flatten().chain(self.judge.consequences(part, value))
                    {
                        graph.include(&mut parts, schema);
                    }
                }
            }
            next = known;
        }
        match value {
            Json::Object(members) => {
                for (name, member) in members.iter_mut().filter(|(_, member)| member.is_container())
                {
                    self.descend(&graph.member(&parts, name), member);
                }
            }
            Json::List(items) => {
                for (index, item) in
                    items.iter_mut().enumerate().filter(|(_, item)| item.is_container())
                {
                    self.descend(&graph.item(&parts, index), item);
                }
            }
            _ => {}
        }
        self.fill(&parts, value, true);
    }

    fn descend(&mut self, schemas: &[Id], value: &mut Json) {
        if !schemas.is_empty() {
            self.container(schemas, value);
        }
    }

    /// Mends the scalars directly inside a value.
    fn surface(&mut self, parts: &[Id], value: &mut Json) {
        let graph = self.graph;
        match value {
            Json::Object(members) => {
                members.retain_mut(|(name, member)| {
                    !is_suspect(member) || self.member(parts, name, member)
                });
            }
            Json::List(items) => {
                for (index, item) in
                    items.iter_mut().enumerate().filter(|(_, item)| is_suspect(item))
                {
                    self.scalar(&graph.item(parts, index), item);
                }
            }
            _ => {}
        }
        self.fill(parts, value, false);
    }

    /// Mends a scalar member, and says whether to keep it.
    fn member(&self, parts: &[Id], name: &str, value: &mut Json) -> bool {
        let graph = self.graph;
        let mut schemas = graph.member(parts, name);
        if schemas.is_empty() {
            // Only an alternative declares it. It fails for certain if it suits none of them.
            schemas = graph.member(&graph.possible(parts), name);
            schemas.retain(|&id| !graph[id].is_false());
            if graph.types(&schemas).allows(value) {
                return true;
            }
            schemas.truncate(1);
        }
        if *value != Json::Null {
            self.scalar(&schemas, value);
            return true;
        }
        schemas.iter().all(|&id| graph.accepts(id, value))
            || schemas.iter().any(|&id| graph[id].is_false())
            || parts.iter().any(|&part| graph[part].requires().any(|required| required == name))
    }

    fn scalar(&self, schemas: &[Id], value: &mut Json) {
        let types = self.graph.common_types(schemas);
        let fits = |value: &Json| schemas.iter().all(|&id| self.graph.accepts(id, value));
        if let Json::String(text) = value
            && types.overlaps(Types::NUMBER | Types::BOOLEAN)
            && text.trim_ascii() == text
            && let Ok(meant @ (Json::Number(_) | Json::Bool(_))) = Json::parse(text.as_bytes(), 0)
            && types.allows(&meant)
            && !fits(value)
        {
            *value = meant;
        }
        // JSON Schema takes `50.0` for an integer, but many upstreams do not.
        if let Json::Number(text) = value
            && !types.overlaps(Types::FRACTION)
            && !Decimal::is_plain(text)
            && let Some(plain) = Decimal::new(text).to_plain()
        {
            *text = plain;
        }
    }

    /// Adds the absent members' defaults: the scalar ones, or the objects and lists.
    fn fill(&mut self, parts: &[Id], value: &mut Json, containers: bool) {
        let graph = self.graph;
        let Json::Object(members) = value else { return };
        for (name, schema) in parts.iter().flat_map(|&part| graph[part].named("properties")) {
            if let Some((source, default)) = graph.default(*schema)
                && default.is_container() == containers
                && !self.filling.contains(&source)
                && members.iter().all(|(given, _)| given != name)
            {
                let mut default = default.clone();
                if containers {
                    self.filling.push(source);
                    self.container(&graph.member(parts, name), &mut default);
                    self.filling.pop();
                }
                members.push((name.clone(), default));
            }
        }
    }

    /// The alternative that the value fits as it is, or else the first that it fits once mended.
    fn choose(&mut self, part: Id, keyword: &str, value: &mut Json) -> Option<Id> {
        let candidates = self.graph.candidates(part, keyword, value);
        if candidates.len() < 2 {
            return candidates.first().copied();
        }
        if let Some(&branch) = candidates.iter().find(|&&branch| self.judge.accepts(branch, value))
        {
            return Some(branch);
        }
        for branch in candidates {
            self.judge.spend(value).then_some(())?;
            let mut trial = value.clone();
            self.container(&[branch], &mut trial);
            if self.judge.accepts(branch, &trial) {
                *value = trial;
                return Some(branch);
            }
        }
        None
    }
}

/// Whether a value is of a kind that is ever mended.
fn is_suspect(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Number(text) => !Decimal::is_plain(text),
        Json::String(text) => {
            text == "true"
                || text == "false"
                || text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        }
        _ => false,
    }
}
