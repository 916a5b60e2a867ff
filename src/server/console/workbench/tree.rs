//! A sample's fields as the rows of a tree. The items of a list are laid over each other, so a
//! field that only one of them has is there too.

use std::collections::HashMap;

use serde::Serialize;

use crate::json::Json;
use crate::manifest::looks_personal;
use crate::projection::{member_step, reads_like_data};

const MAX_ROWS: usize = 2000;
const MAX_PATH_BYTES: usize = 1000;
const MAX_EXAMPLE_CHARS: usize = 60;

#[derive(Default)]
pub(super) struct Tree {
    /// Each group is followed by what is in it.
    pub(super) rows: Vec<Row>,
    /// Whether some fields are left out, for their number or the length of their path.
    pub(super) is_cut: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    pub(super) path: String,
    label: String,
    depth: usize,
    pub(super) kind: Kind,
    /// JSON text; `None` for a group.
    example: Option<String>,
    is_personal: bool,
    #[serde(skip)]
    pub(super) is_under_any_key: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Object,
    List,
    /// What one path may select with no more said: a single value, or a list of them.
    Value,
    /// An object of which the sample shows no member.
    Opaque,
}

/// The way from the root to some values.
#[derive(Clone)]
struct Way<'a> {
    path: String,
    names: Vec<&'a str>,
    depth: usize,
    is_under_any_key: bool,
}

impl Tree {
    pub(super) fn of(sample: &Json) -> Self {
        let mut tree = Self::default();
        let way = Way { path: "$".into(), names: Vec::new(), depth: 0, is_under_any_key: false };
        if is_nested(sample) {
            tree.contents(&[sample], &way);
        } else {
            tree.leaf("(the result)", &[sample], &way);
        }
        tree
    }

    fn field<'a>(&mut self, label: &str, values: &[&'a Json], way: Way<'a>) {
        match values.iter().find(|value| is_nested(value)) {
            None => self.leaf(label, values, &way),
            Some(nested) => {
                let kind = if nested.items().is_empty() { Kind::Object } else { Kind::List };
                if self.add(label, kind, None, &way) {
                    self.contents(values, &Way { depth: way.depth + 1, ..way });
                }
            }
        }
    }

    /// The rows under values of which at least one is nested.
    fn contents<'a>(&mut self, values: &[&'a Json], way: &Way<'a>) {
        let members = by_name(values);
        if !members.is_empty() && members.iter().all(|(name, _)| reads_like_data(name)) {
            let all: Vec<_> = members.into_iter().flat_map(|(_, values)| values).collect();
            let path = format!("{}.*", way.path);
            self.field("(any key)", &all, Way { path, is_under_any_key: true, ..way.clone() });
        } else {
            for (name, values) in members {
                let mut way = way.clone();
                way.path.push_str(&member_step(name));
                way.names.push(name);
                self.field(name, &values, way);
            }
        }
        let items: Vec<_> = values.iter().flat_map(|value| value.items()).collect();
        let has_nested_items =
            values.iter().any(|value| is_nested(value) && !value.items().is_empty());
        if has_nested_items {
            let way = Way { path: format!("{}[*]", way.path), ..way.clone() };
            if items.iter().any(|item| is_nested(item)) {
                self.contents(&items, &way);
            } else {
                self.leaf("(each item)", &items, &way);
            }
        }
        // A step into a single value fails, unless another path selects that value.
        let is_loose = |value: &&Json| match value {
            Json::Object(_) => false,
            Json::List(items) => !items.is_empty() && !has_nested_items,
            single => !is_empty(single),
        };
        let loose: Vec<_> = values.iter().copied().filter(is_loose).collect();
        if !loose.is_empty() {
            self.leaf("(as a plain value)", &loose, way);
        }
    }

    fn leaf(&mut self, label: &str, values: &[&Json], way: &Way<'_>) {
        let is_object = |value: &&Json| matches!(value, Json::Object(_));
        let kind = if values.iter().any(is_object) { Kind::Opaque } else { Kind::Value };
        let telling = values.iter().find(|value| !is_empty(value)).or(values.first());
        let mut example = telling.map(ToString::to_string).unwrap_or_default();
        if let Some((end, _)) = example.char_indices().nth(MAX_EXAMPLE_CHARS) {
            example.replace_range(end.., "…");
        }
        self.add(label, kind, Some(example), way);
    }

    /// Returns whether there was room.
    fn add(&mut self, label: &str, kind: Kind, example: Option<String>, way: &Way<'_>) -> bool {
        if self.rows.len() == MAX_ROWS || way.path.len() > MAX_PATH_BYTES {
            self.is_cut = true;
            return false;
        }
        self.rows.push(Row {
            path: way.path.clone(),
            label: label.into(),
            depth: way.depth,
            kind,
            example,
            // All that is under `phone` is a phone number, whatever it is called.
            is_personal: (1..=way.names.len()).any(|end| looks_personal(&way.names[..end])),
            is_under_any_key: way.is_under_any_key,
        });
        true
    }
}

/// Each member name, in the order first seen, with all the values that it has.
fn by_name<'a>(objects: &[&'a Json]) -> Vec<(&'a str, Vec<&'a Json>)> {
    let (mut members, mut places) = (Vec::new(), HashMap::new());
    for (name, value) in objects.iter().flat_map(|object| object.members()) {
        let place = *places.entry(name).or_insert_with(|| {
            members.push((name.as_str(), Vec::new()));
            members.len() - 1
        });
        members[place].1.push(value);
    }
    members
}

/// Whether a path has to go on into it.
fn is_nested(value: &Json) -> bool {
    let is_container = |item: &Json| matches!(item, Json::Object(_) | Json::List(_));
    !value.members().is_empty() || value.items().iter().any(is_container)
}

fn is_empty(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::List(items) => items.is_empty(),
        Json::Object(members) => members.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}
