//! Connects the import to the converter of OpenAPI schemas, and notes what a draft loses.

use crate::arguments::prune;
use crate::authoring::names::{MAX_NAME, Names, ascii_words};
use crate::json::Json;
use crate::schema::{Converter, OpenApiDocument, is_portable};

/// Makes a converter that names each definition after the last word of its reference.
pub(super) fn converter<'r, 'a>(document: &'r OpenApiDocument<'a>) -> Converter<'r, 'a> {
    let mut names = Names::default();
    Converter::new(document, move |reference| {
        names.claim(ascii_words(reference).last().unwrap_or(&"schema"), MAX_NAME)
    })
}

/// Removes what a tool's schema may not have, such as a pattern that looks ahead or a default that
/// does not fit. Returns a note for each removal that a reader would miss.
pub(super) fn prune_with_notes(schema: &mut Json) -> Vec<String> {
    let is_keyword =
        |path: &[String]| path.last().is_some_and(|last| is_portable(last) || last == "required");
    // A required name is undeclared when its member is read-only, so that only a response has it.
    let is_required_name = |path: &[String]| matches!(path, [.., list, _] if list == "required");
    let removed = prune(schema, |path| is_keyword(path) || is_required_name(path));
    let missed = (removed.iter())
        .filter(|it| is_keyword(&it.path) && it.path.last().is_some_and(|last| last != "format"));
    missed
        .map(|it| format!("`{}` was left out of `parameters`: {}", it.path.join("."), it.message))
        .collect()
}
