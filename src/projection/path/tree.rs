//! The operations that the evaluator needs from a JSON document, parsed or not.

use super::compare::Scalar;
use crate::json::Json;

pub(in crate::projection) trait Tree<'a> {
    type Node: Copy;

    /// Returns `None` for an object or a list.
    fn scalar(&self, node: Self::Node) -> Option<Scalar<'a>>;
    fn is_list(&self, node: Self::Node) -> bool;
    fn member(&self, node: Self::Node, name: &str) -> Option<Self::Node>;
    /// Visits a list's items, or the values of an object's members.
    fn children(&self, node: Self::Node, visit: &mut dyn FnMut(Self::Node));
    fn to_json(&self, node: Self::Node) -> Json;
}

pub(in crate::projection) struct Parsed;

impl<'a> Tree<'a> for Parsed {
    type Node = &'a Json;

    fn scalar(&self, node: &'a Json) -> Option<Scalar<'a>> {
        Scalar::of(node)
    }

    fn is_list(&self, node: &Json) -> bool {
        matches!(node, Json::List(_))
    }

    fn member(&self, node: &'a Json, name: &str) -> Option<&'a Json> {
        node.get(name)
    }

    fn children(&self, node: &'a Json, visit: &mut dyn FnMut(&'a Json)) {
        node.items().iter().chain(node.members().iter().map(|(_, value)| value)).for_each(visit);
    }

    fn to_json(&self, node: &Json) -> Json {
        node.clone()
    }
}
