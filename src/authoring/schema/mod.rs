//! Reading a JSON Schema that nobody has checked, and making one fit to be a Tool's `parameters`.
//!
//! One value is often described in several *parts*: a schema, what its `$ref` leads to, and the
//! schemas of its `allOf`. [`Refs::parts`] gathers them, and the functions here read them as one.

mod mend;

use std::collections::HashSet;

use crate::arguments::Types;
use crate::json::Json;
pub(crate) use crate::schema::{Address, OpenApiDocument as Refs, RefError as Unresolved, is_set};
pub(super) use mend::{find, is_free_form, mend, remove};

/// The keywords that list schemas for the same value, all or some of which it must fit.
pub(super) const BRANCHES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// What these parts give one keyword.
pub(crate) fn values<'a>(parts: &[&'a Json], keyword: &str) -> Vec<&'a Json> {
    parts.iter().filter_map(|part| part.get(keyword)).collect()
}

/// Each name under `properties`, in the order written, with the schemas that these parts give it.
pub(crate) fn properties<'a>(parts: &[&'a Json]) -> Vec<(&'a str, Vec<&'a Json>)> {
    by_name(&values(parts, "properties"))
}

pub(crate) fn required<'a>(parts: &[&'a Json]) -> HashSet<&'a str> {
    values(parts, "required").into_iter().flat_map(Json::items).filter_map(Json::as_str).collect()
}

/// Every type that any of these parts names.
pub(super) fn types(parts: &[&Json]) -> Types {
    values(parts, "type").into_iter().fold(Types::NONE, |all, named| all | Types::written(named))
}

/// Each member name, in the order first seen, with all the values that it has in these objects.
pub(super) fn by_name<'a>(objects: &[&'a Json]) -> Vec<(&'a str, Vec<&'a Json>)> {
    crate::schema::group_by_name(objects.iter().flat_map(|object| object.members()))
}
