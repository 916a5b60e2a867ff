//! Ticked rows as the entries of a `projection`. The projector and the YAML are given the same
//! entries, so what is copied does what was shown.

use std::collections::HashMap;

use serde::Deserialize;

use crate::authoring::paths::{End, ResultPath};
use crate::authoring::tool_yaml::options;
use crate::authoring::yaml::Yaml;
use crate::projection::{Field, Mask};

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

/// In the order of the paths. A pick that has no path is left over from an earlier sample.
pub(super) fn fields(paths: &[ResultPath], picks: &Picks) -> Vec<Field> {
    let mut entries: Vec<(Field, Vec<String>)> = Vec::new();
    let mut unions = HashMap::new();
    for path in paths.iter().filter(|path| !matches!(path.end, End::Object | End::List)) {
        let mut field = path.way.field();
        match picks.get(&field.path) {
            None => continue,
            Some(Pick::Plain) => {}
            Some(Pick::String) => field.as_string = true,
            Some(Pick::Masked(mask)) => field.mask = Some(*mask),
        }
        field.subtree = path.end == End::Unlisted;
        let Some((parent, name)) = last_word(&field.path).filter(|_| options(&field).is_empty())
        else {
            entries.push((field, Vec::new()));
            continue;
        };
        let name = name.to_owned();
        let place = *unions.entry(parent.to_owned()).or_insert(entries.len());
        match entries.get_mut(place) {
            Some((first, names)) => {
                first.path = parent.into();
                names.push(name);
            }
            None => entries.push((field, vec![name])),
        }
    }
    let joined = |(mut field, names): (Field, Vec<String>)| {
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

pub(super) fn yaml(fields: &[Field]) -> String {
    let mut yaml = Yaml::default();
    yaml.block("projection", |yaml| fields.iter().for_each(|field| _ = yaml.field(field)));
    yaml.as_str().into()
}
