//! Ticked rows as the entries of a `projection`. The projector and the YAML are given the same
//! entries, so what is copied does what was shown.

use std::collections::HashMap;

use serde::Deserialize;

use super::tree::{Kind, Row};
use crate::authoring::yaml::Yaml;
use crate::json::Json;
use crate::projection::{Field, Mask};
use crate::server::console::tools::mask_name;

/// What to do with each ticked row, by its path.
pub(super) type Picks = HashMap<String, Pick>;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Pick {
    Plain,
    /// `as: string`.
    String,
    #[serde(untagged)]
    Masked(Mask),
}

/// In the order of the rows. A pick that has no row is left over from an earlier sample.
pub(super) fn fields(rows: &[Row], picks: &Picks) -> Vec<Field> {
    let mut entries: Vec<(Field, Vec<&str>)> = Vec::new();
    let mut unions = HashMap::new();
    for row in rows.iter().filter(|row| matches!(row.kind, Kind::Value | Kind::Opaque)) {
        let Some(&pick) = picks.get(&row.path) else { continue };
        let field = Field {
            path: row.path.clone(),
            mask: if let Pick::Masked(mask) = pick { Some(mask) } else { None },
            as_string: pick == Pick::String,
            subtree: row.kind == Kind::Opaque,
            any_key: row.is_under_any_key,
            optional: false,
        };
        match last_word(&row.path).filter(|_| options(&field).is_empty()) {
            Some((parent, name)) => {
                let place = *unions.entry(parent).or_insert(entries.len());
                match entries.get_mut(place) {
                    Some((first, names)) => {
                        first.path = parent.into();
                        names.push(name);
                    }
                    None => entries.push((field, vec![name])),
                }
            }
            None => entries.push((field, Vec::new())),
        }
    }
    let joined = |(mut field, names): (Field, Vec<&str>)| {
        if names.len() > 1 {
            field.path += &format!("['{}']", names.join("','"));
        }
        field
    };
    entries.into_iter().map(joined).collect()
}

/// The parent and the name, where a path ends in `.name` below the root. Such siblings share an entry.
fn last_word(path: &str) -> Option<(&str, &str)> {
    path.rsplit_once('.').filter(|(parent, name)| *parent != "$" && !name.ends_with([']', '*']))
}

fn options(field: &Field) -> Vec<(String, Json)> {
    let options = [
        ("mask", field.mask.map(|mask| mask_name(mask).into())),
        ("as", field.as_string.then(|| "string".into())),
        ("subtree", field.subtree.then_some(true.into())),
        ("anyKey", field.any_key.then_some(true.into())),
    ];
    options.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}

pub(super) fn yaml(fields: &[Field]) -> String {
    let mut yaml = Yaml::default();
    yaml.block("projection", |yaml| {
        for field in fields {
            let (path, options) = (Json::from(field.path.as_str()), options(field));
            if options.is_empty() {
                yaml.item(path);
            } else {
                yaml.item(Json::Object([vec![("path".into(), path)], options].concat()));
            }
        }
    });
    yaml.as_str().into()
}
