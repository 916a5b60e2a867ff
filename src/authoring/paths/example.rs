//! Makes up a result that fits a schema, so that the projector has something to work on.

use super::{PathEnd, PathPart, ResultPaths};
use crate::json::Json;
use crate::schema::{Shape, Types};

const MAX_VALUES: usize = 2000;
/// This key looks like data, so that a sample's map is recognized as a map again.
const MAP_KEY: &str = "key-0001";

impl ResultPaths<'_> {
    /// Builds a result from each path's example. Also returns whether some of the schema's fields are missing.
    pub(crate) fn into_example(mut self) -> (Json, bool) {
        self.all.retain(|path| !matches!(path.end, PathEnd::Recurring | PathEnd::TooDeep));
        let (mut root, is_cut) = (Json::Null, self.is_cut || self.all.len() > MAX_VALUES);
        for path in self.all.into_iter().take(MAX_VALUES) {
            *path.value_path.steps.into_iter().fold(&mut root, enter) = path.example;
        }
        (root, is_cut)
    }
}

/// Returns the value that a step leads to, creating it if needed. Paths come in order, so only the last
/// member can already be the right one.
fn enter<'j>(value: &'j mut Json, step: PathPart) -> &'j mut Json {
    let key = if let PathPart::Member(name) = step { name } else { MAP_KEY };
    match (step, &*value) {
        (PathPart::Item, Json::List(_)) => {}
        (PathPart::Item, _) => *value = Json::List(vec![Json::Null]),
        (_, Json::Object(_)) => {}
        _ => *value = Json::Object(Vec::new()),
    }
    match value {
        Json::List(items) => &mut items[0],
        Json::Object(members) => {
            if members.last().is_none_or(|(newest, _)| newest != key) {
                members.push((key.into(), Json::Null));
            }
            let newest = members.len() - 1;
            &mut members[newest].1
        }
        other => other,
    }
}

/// Makes up a scalar for the member `name`, if the schema allows a scalar.
pub(super) fn scalar(shape: &Shape, name: &str) -> Option<Json> {
    let types = shape.listed_values().fold(shape.named_types(), |all, it| all | Types::of(it));
    if types.overlaps(Types::STRING) && name.to_lowercase().contains("mail") {
        Some("sample@example.com".into())
    } else if types.overlaps(Types::STRING) {
        Some(format!("sample {name}").trim_end().into())
    } else if types.overlaps(Types::NUMBER) {
        Some(Json::Number("1".into()))
    } else {
        types.overlaps(Types::BOOLEAN).then_some(true.into())
    }
}
