//! Groups the members of sample objects.

use crate::json::Json;

pub(super) fn by_name<'a>(objects: &[&'a Json]) -> Vec<(&'a str, Vec<&'a Json>)> {
    crate::schema::group_by_name(objects.iter().flat_map(|object| object.members()))
}
