//! From a schema as written, in any dialect, to a [`Graph`].

use std::collections::HashMap;

use jsonschema::{Draft, PatternCache};
use percent_encoding::percent_decode_str;
use url::Url;

use super::graph::{Children, Graph, Id, Node};
use super::settle::settle;
use super::vocabulary::{self, Role};
use super::{SchemaProblem, dialect};
use crate::json::{Decimal, Json};

/// The graph, and the problems that do not keep it from being checked further.
pub(super) fn graph(schema: &Json) -> Result<(Graph, Vec<SchemaProblem>), Vec<SchemaProblem>> {
    let draft = dialect::of(schema).map_err(|problem| vec![problem])?;
    let mut reader = Reader {
        schema,
        draft,
        nodes: Vec::new(),
        links: Vec::new(),
        addresses: HashMap::new(),
        has_inner_ids: false,
        problems: Vec::new(),
    };
    reader.node(schema, Vec::new(), None);
    let mut fatal = dialect::malformed(schema, draft, &[]);
    reader.link(&mut fatal);
    reader.nodes.shrink_to_fit();
    let count = |node: &Node| ["anyOf", "oneOf", "if"].map(|keyword| node.named(keyword).len());
    let branches = reader.nodes.iter().flat_map(count).sum();
    let mut graph = Graph { nodes: reader.nodes, draft, branches, patterns: PatternCache::new() };
    if fatal.is_empty() {
        fatal.extend(settle(&mut graph).err());
    }
    if fatal.is_empty() {
        return Ok((graph, reader.problems));
    }
    fatal.append(&mut reader.problems);
    Err(fatal)
}

struct Link<'a> {
    from: Id,
    keyword: &'static str,
    target: &'a str,
    base: Option<Url>,
}

struct Reader<'a> {
    schema: &'a Json,
    draft: Draft,
    nodes: Vec<Node>,
    links: Vec<Link<'a>>,
    /// Subschemas that have an `$id` or an anchor, by address.
    addresses: HashMap<Url, Id>,
    has_inner_ids: bool,
    problems: Vec<SchemaProblem>,
}

/// `reference` as an absolute address. A schema with no `$id` is at an address that leads nowhere.
fn resolve(base: Option<&Url>, reference: &str) -> Option<Url> {
    base.map_or_else(|| Url::parse("schema:///")?.join(reference), |base| base.join(reference)).ok()
}

impl<'a> Reader<'a> {
    fn node(&mut self, schema: &'a Json, path: Vec<String>, base: Option<&Url>) -> Id {
        let id = self.nodes.len();
        self.nodes.push(Node::default());
        let own_base = self.register(id, schema, base);
        let base = own_base.as_ref().or(base);
        let mut node = Node { path, ..Node::default() };
        if let Json::Bool(verdict) = schema {
            node.verdict = Some(*verdict);
        }
        for (name, value) in schema.members() {
            match vocabulary::keyword(name, self.draft, &node.path) {
                Ok((_, "dependencies")) => {
                    let lists =
                        value.members().iter().filter(|(_, needs)| matches!(needs, Json::List(_)));
                    node.keywords.push(("dependencies", Json::Object(lists.cloned().collect())));
                    let children =
                        self.children(&node.path, "dependencies", Role::NamedSchemas, value, base);
                    node.attach("dependentSchemas", children);
                }
                Ok((role @ (Role::Schemas | Role::NamedSchemas), keyword)) => {
                    let children = self.children(&node.path, keyword, role, value, base);
                    if !matches!(keyword, "$defs" | "definitions") {
                        node.attach(keyword, children);
                    }
                }
                Ok((Role::Reference, keyword)) => {
                    let link = |target| Link { from: id, keyword, target, base: base.cloned() };
                    self.links.extend(value.as_str().map(link));
                }
                Ok((Role::Assertion | Role::Annotation, keyword)) => {
                    self.problems.extend(unusable(keyword, value, &node.path));
                    node.keywords.push((keyword, value.clone()));
                }
                Ok((Role::Note, _)) => {}
                Err(problem) => self.problems.push(problem),
            }
        }
        dialect::modernize(&mut node, schema, self.draft);
        node.keywords.shrink_to_fit();
        node.children.shrink_to_fit();
        self.nodes[id] = node;
        id
    }

    fn children(
        &mut self,
        path: &[String],
        keyword: &str,
        role: Role,
        value: &'a Json,
        base: Option<&Url>,
    ) -> Children {
        let mut read = |step: Option<String>, schema| {
            self.node(
                schema,
                path.iter().cloned().chain([keyword.to_owned()]).chain(step).collect(),
                base,
            )
        };
        match (role, value) {
            (Role::NamedSchemas, _) => {
                let schemas =
                    value.members().iter().filter(|(_, schema)| !matches!(schema, Json::List(_)));
                schemas
                    .map(|(name, schema)| (name.clone(), read(Some(name.clone()), schema)))
                    .collect()
            }
            (_, Json::List(schemas)) => (0..)
                .zip(schemas)
                .map(|(at, schema): (usize, _)| (String::new(), read(Some(at.to_string()), schema)))
                .collect(),
            _ => vec![(String::new(), read(None, value))],
        }
    }

    /// Notes the addresses of a subschema, and returns the base that its `$id` sets.
    fn register(&mut self, id: Id, schema: &Json, base: Option<&Url>) -> Option<Url> {
        let text = |keyword| schema.get(keyword).and_then(Json::as_str);
        let own = text(if self.draft == Draft::Draft4 { "id" } else { "$id" });
        let mut address = own.and_then(|own| resolve(base, own.trim_end_matches('#')));
        self.addresses.extend(address.clone().map(|address| (address, id)));
        // Before 2019-09, `$id: "#name"` is how an anchor is written.
        address.take_if(|address| address.fragment().is_some());
        self.has_inner_ids |= id > 0 && address.is_some();
        for anchor in ["$anchor", "$dynamicAnchor"].into_iter().filter_map(text) {
            self.addresses.extend(
                resolve(address.as_ref().or(base), &format!("#{anchor}")).map(|at| (at, id)),
            );
        }
        address
    }

    fn link(&mut self, problems: &mut Vec<SchemaProblem>) {
        let mut by_path = HashMap::new();
        while let Some(link) = self.links.pop() {
            let path = self.nodes[link.from].path.clone();
            let problem = |message: String| SchemaProblem::new(&path, &[link.keyword], message);
            // With one resource, a dynamic reference has only its static target to choose from.
            if link.keyword != "$ref" && self.has_inner_ids {
                let message =
                    format!("`{}` is not supported in a schema with a nested `$id`", link.keyword);
                problems.push(problem(message).fix("use `$ref`"));
            } else if let Some(target) = self.target(&link, &mut by_path, problems) {
                let node = &mut self.nodes[link.from];
                let keyword = if node.only("$ref").is_none() { "$ref" } else { "allOf" };
                node.attach(keyword, vec![(String::new(), target)]);
            } else {
                let known: Vec<_> =
                    self.nodes.iter().map(|node| format!("#/{}", node.path.join("/"))).collect();
                let fix = "define it under `$defs` and write `#/$defs/NAME`; files and URLs are never read";
                let problem = problem(format!("`{}` leads to nothing in this schema", link.target));
                let local =
                    known.iter().map(String::as_str).filter(|_| link.target.starts_with('#'));
                problems.push(problem.suggest(link.target, local, fix));
            }
        }
    }

    fn target(
        &mut self,
        link: &Link,
        by_path: &mut HashMap<Vec<String>, Id>,
        problems: &mut Vec<SchemaProblem>,
    ) -> Option<Id> {
        let mut address = resolve(link.base.as_ref(), link.target)?;
        let fragment = percent_decode_str(address.fragment().unwrap_or_default())
            .decode_utf8()
            .ok()?
            .into_owned();
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.addresses.get(&address).copied();
        }
        address.set_fragment(None);
        let mut path = match self.addresses.get(&address) {
            Some(&resource) => self.nodes[resource].path.clone(),
            None => (Some(&address) == resolve(None, "").as_ref()).then(Vec::new)?,
        };
        path.extend(dialect::steps(&fragment));
        by_path.extend(
            self.nodes
                .iter()
                .zip(0..)
                .skip(by_path.len())
                .map(|(node, id)| (node.path.clone(), id)),
        );
        if let Some(&id) = by_path.get(&path) {
            return Some(id);
        }
        // A target under an `x-` key has not been read yet.
        let schema = path.iter().try_fold(self.schema, |value, step| {
            value.get(step).or_else(|| value.items().get(step.parse::<usize>().ok()?))
        })?;
        problems.extend(dialect::malformed(schema, self.draft, &path));
        Some(self.node(schema, path, Some(&address)))
    }
}

fn unusable(keyword: &str, value: &Json, path: &[String]) -> Option<SchemaProblem> {
    match (keyword, value) {
        ("format", Json::String(name)) => vocabulary::misspelt_format(name, path),
        ("multipleOf", Json::Number(text))
            if Decimal::new(text).significant_digits() > Decimal::MAX_DIVISOR_DIGITS =>
        {
            let most = Decimal::MAX_DIVISOR_DIGITS;
            let message = format!("`multipleOf` may have at most {most} significant digits");
            Some(SchemaProblem::new(path, &[keyword], message))
        }
        _ => None,
    }
}
