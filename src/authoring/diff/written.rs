//! A document's values as they are written, with all that is mere spelling taken out.

use std::collections::{BTreeSet, HashSet};

use crate::authoring::yaml::literal;
use crate::json::{Canonical, Json};
use crate::template::{self, Piece, Reference};

pub(super) fn has_reference(value: &Json) -> bool {
    value.to_text().contains("${")
}

/// A value with one spelling of each reference, and `vars` in place of `${vars.NAME}`.
pub(super) fn respelt(value: &Json, vars: Option<&Json>) -> Json {
    match value {
        Json::List(items) => Json::List(items.iter().map(|item| respelt(item, vars)).collect()),
        Json::Object(members) => Json::Object(
            members.iter().map(|(key, value)| (key.clone(), respelt(value, vars))).collect(),
        ),
        Json::String(text) if text.contains("${") => {
            let Ok(pieces) = template::parse(text) else { return value.clone() };
            let mut values: Vec<_> = pieces.iter().map(|piece| spell(piece, vars)).collect();
            match values.len() {
                1 => values.remove(0),
                _ => Json::String(values.iter().map(Json::to_text).collect()),
            }
        }
        other => other.clone(),
    }
}

fn spell(piece: &Piece, vars: Option<&Json>) -> Json {
    let inside = match piece {
        Piece::Literal(text) => return Json::String(literal(text)),
        Piece::Reference(Reference::Var(name)) => match vars.and_then(|vars| vars.get(name)) {
            Some(value) => return respelt(value, None),
            None => format!("vars.{name}"),
        },
        Piece::Reference(Reference::Environment { name, default: None }) => name.clone(),
        Piece::Reference(Reference::Environment { name, default: Some(default) }) => {
            format!("{name}:-{default}")
        }
        Piece::Reference(Reference::Secret(name)) => format!("secret:{name}"),
        Piece::Reference(Reference::File(path)) => format!("file:{path}"),
        Piece::Reference(Reference::Argument(path)) => format!("args.{}", path.join(".")),
        Piece::Reference(Reference::Trusted { value, optional }) => {
            format!("{value}{}", if *optional { "?" } else { "" })
        }
    };
    Json::String(format!("${{{inside}}}"))
}

/// A list of names, or one name, whose order means nothing.
pub(super) fn names(value: Option<&Json>) -> BTreeSet<String> {
    let all = value.into_iter().flat_map(Json::one_or_many).filter(|name| **name != Json::Null);
    all.map(|name| name.to_text().into()).collect()
}

/// The same names, as a sorted list.
pub(super) fn sorted_names(value: &Json) -> Json {
    Json::List(names(Some(value)).into_iter().map(Json::String).collect())
}

/// Whether two lists hold the same values, in any order.
pub(super) fn same_set(left: &[&Json], right: &[&Json]) -> bool {
    set(left) == set(right)
}

/// The values of `all` that `others` lacks.
pub(super) fn missing_from<'a>(others: &[&Json], all: &[&'a Json]) -> Vec<&'a Json> {
    let others = set(others);
    all.iter().copied().filter(|value| !others.contains(&Canonical::from(*value))).collect()
}

fn set(values: &[&Json]) -> HashSet<Canonical> {
    values.iter().copied().map(Canonical::from).collect()
}
