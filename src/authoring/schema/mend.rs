//! A Tool's `parameters` are held to more than most upstreams' schemas are, so a draft must lose what
//! toolgate cannot check. The upstream still checks that itself.

use std::cmp::Reverse;

use crate::arguments::{Parameters, SchemaProblem, Types};
use crate::json::Json;

/// Mending one problem can uncover another, such as a name that is now required and not declared.
const MAX_ROUNDS: usize = 16;
const DESCRIBE_MEMBERS: [&str; 8] = [
    "properties",
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
];

/// Removes what `validate` would report, at each path that `may_go`. Gives those problems.
pub(crate) fn mend(schema: &mut Json, may_go: impl Fn(&[String]) -> bool) -> Vec<SchemaProblem> {
    let mut mended = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let (mut problems, before) = (Parameters::findings(schema), mended.len());
        // Later items of a list first, so that the indexes of the others stay right.
        problems.sort_by_cached_key(|problem| {
            Reverse(problem.path.iter().map(|step| (step.len(), step.clone())).collect::<Vec<_>>())
        });
        problems.dedup_by(|a, b| a.path == b.path);
        mended
            .extend(problems.into_iter().filter(|it| may_go(&it.path) && remove(schema, &it.path)));
        if mended.len() == before {
            break;
        }
    }
    mended
}

/// Whether a schema's keywords say that it is an object, and nothing of its members. A tool's
/// objects are closed, so such a one could only be empty.
pub(crate) fn is_free_form(keywords: &[(String, Json)]) -> bool {
    let is_object = |kind| Types::written(kind).overlaps(Types::OBJECT);
    keywords.iter().any(|(name, kind)| name == "type" && is_object(kind))
        && !keywords.iter().any(|(name, _)| DESCRIBE_MEMBERS.contains(&name.as_str()))
}

/// `path` has member names, and list indexes as digits.
pub(crate) fn find<'a>(root: &'a mut Json, path: &[impl AsRef<str>]) -> Option<&'a mut Json> {
    path.iter().map(AsRef::as_ref).try_fold(root, |value, step| match value {
        Json::Object(members) => {
            members.iter_mut().find(|(key, _)| key == step).map(|(_, member)| member)
        }
        Json::List(items) => items.get_mut(step.parse::<usize>().ok()?),
        _ => None,
    })
}

/// Returns whether something was there.
pub(crate) fn remove(root: &mut Json, path: &[impl AsRef<str>]) -> bool {
    let Some((last, before)) = path.split_last() else { return false };
    match (find(root, before), last.as_ref().parse()) {
        (Some(Json::Object(members)), _) => {
            members.extract_if(.., |(key, _)| key == last.as_ref()).count() > 0
        }
        (Some(Json::List(items)), Ok(index)) if index < items.len() => {
            items.remove(index);
            true
        }
        _ => false,
    }
}
