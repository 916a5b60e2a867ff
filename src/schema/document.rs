//! An OpenAPI document: the references between its objects, and all of its schemas as one graph.

use std::collections::HashMap;

use super::graph::{Graph, Id};
use super::pointer::{Address, PointerIndex, fragment_path};
use super::shape::{RefError, Shape, is_true};
use crate::json::Json;

const MAX_HOPS: usize = 64;

pub(crate) struct OpenApiDocument<'a> {
    pub(crate) root: &'a Json,
    pointers: PointerIndex<'a>,
    graph: Graph,
    /// The JSON that each node of the graph was read from, and the inverse of that.
    sources: Vec<&'a Json>,
    ids: HashMap<Address, Id>,
}

impl<'a> OpenApiDocument<'a> {
    pub(crate) fn new(root: &'a Json) -> Self {
        let (mut schemas, mut waiting) = (Vec::new(), vec![root]);
        while let Some(value) = waiting.pop() {
            // Swagger 2.0 writes a parameter's keywords in the parameter itself.
            schemas.extend(value.get("schema").into_iter().chain(value.get("in").and(Some(value))));
            waiting.extend(value.children());
        }
        let (graph, sources) = Graph::lenient_within(root, &schemas, false);
        let ids = sources.iter().enumerate().map(|(id, &source)| (source as Address, id)).collect();
        Self { root, pointers: PointerIndex::default(), graph, sources, ids }
    }

    /// Returns the shape of a parameter, or of the value of a `schema` member.
    pub(crate) fn shape(&self, schema: Option<&Json>) -> Shape<'_> {
        let id = schema.and_then(|schema| self.ids.get(&(schema as Address)));
        Shape::new(&self.graph, id.copied())
    }

    /// Returns the schemas of a shape as they were written.
    pub(crate) fn sources(&self, shape: &Shape) -> Vec<&'a Json> {
        shape.ids().iter().map(|&id| self.sources[id]).collect()
    }

    /// Resolves the value's own `$ref`, if it has one.
    pub(super) fn target(&self, value: &Json) -> Result<Option<&'a Json>, RefError> {
        let Some(reference) = value.get("$ref").and_then(Json::as_str) else { return Ok(None) };
        let path = reference.strip_prefix('#').and_then(fragment_path);
        let found = path.and_then(|path| self.pointers.resolve(self.root, &path));
        found.map(Some).ok_or_else(|| RefError::unresolved(reference))
    }

    /// Whether a property is one that a request may have.
    pub(crate) fn is_writable(&self, property: &'a Json) -> bool {
        !is_set(property, "readOnly")
            && !self.follow(property).is_ok_and(|target| is_set(target, "readOnly"))
    }

    /// Follows a chain of references to its end.
    pub(crate) fn follow(&self, mut value: &'a Json) -> Result<&'a Json, RefError> {
        for _ in 0..MAX_HOPS {
            let Some(target) = self.target(value)? else { return Ok(value) };
            value = target;
        }
        Err(RefError::Nowhere(value.get("$ref").map(Json::to_text).unwrap_or_default().into()))
    }
}

/// Whether the object has this flag, and the flag is true.
pub(crate) fn is_set(object: &Json, flag: &str) -> bool {
    object.get(flag).is_some_and(is_true)
}
