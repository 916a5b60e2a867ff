//! Makes up a result from an output schema, so that the projector has something to work on.

use crate::arguments::Types;
use crate::catalog::Shape;
use crate::json::Json;

/// Schemas that refer to each other multiply.
const MAX_VALUES: usize = 2000;
const MAX_DEPTH: usize = 24;
/// Reads like data, so the tree shows a map as one.
const MAP_KEY: &str = "key-0001";

/// The sample, and whether the schema has fields that it lacks.
pub(super) fn of(output: &Shape<'_>) -> (Json, bool) {
    let mut maker = Maker::default();
    (maker.value(output, "value").unwrap_or_default(), maker.is_cut)
}

#[derive(Default)]
struct Maker {
    /// The subschemas on the way here, to stop where one comes round again.
    passed: Vec<Vec<usize>>,
    made: usize,
    is_cut: bool,
}

impl Maker {
    fn value(&mut self, shape: &Shape<'_>, name: &str) -> Option<Json> {
        self.made += 1;
        let is_cycle = self.passed.iter().any(|ids| ids == shape.ids());
        if is_cycle || self.passed.len() == MAX_DEPTH || self.made > MAX_VALUES {
            self.is_cut = true;
            return None;
        }
        self.passed.push(shape.ids().to_vec());
        let is = |kind| shape.types() != Types::ANY && shape.types().overlaps(kind);
        let (members, items) = (shape.members(), shape.items());
        let value = if is(Types::OBJECT) || !members.is_empty() {
            let of_map =
                shape.others().filter(|values| members.is_empty() && values.types() != Types::ANY);
            let members = members.into_iter().chain(of_map.map(|values| (MAP_KEY, values)));
            let made =
                members.filter_map(|(name, shape)| Some((name.into(), self.value(&shape, name)?)));
            Json::Object(made.collect())
        } else if is(Types::LIST) {
            let item = (!items.ids().is_empty()).then(|| self.value(&items, name));
            Json::List(item.flatten().into_iter().collect())
        } else if is(Types::STRING) {
            match name.to_lowercase().contains("mail") {
                true => "sample@example.com".into(),
                false => format!("sample {name}").into(),
            }
        } else if is(Types::NUMBER) {
            Json::Number("1".into())
        } else if is(Types::BOOLEAN) {
            true.into()
        } else {
            Json::Null
        };
        self.passed.pop();
        Some(value)
    }
}
