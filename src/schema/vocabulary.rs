//! The keywords and formats that mean something. JSON Schema ignores all others, so a misspelt one
//! would check nothing, silently.

use base64::Engine as _;
use jsonschema::{Draft, formats};

use super::error::SchemaProblem;
use crate::suggest::did_you_mean;

/// What a keyword holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// One subschema, or a list of them.
    Schemas,
    /// A map of subschemas.
    NamedSchemas,
    Reference,
    Assertion,
    /// Shown to a model.
    Annotation,
    /// Neither checked nor of use to a model.
    Note,
}

/// Each role's keywords, with the dialect that brought them in.
const KEYWORDS: &[(Role, Draft, &[&str])] = &[
    (
        Role::Schemas,
        Draft::Draft4,
        &["items", "additionalItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not"],
    ),
    (Role::Schemas, Draft::Draft6, &["contains", "propertyNames"]),
    (Role::Schemas, Draft::Draft7, &["if", "then", "else"]),
    (Role::Schemas, Draft::Draft201909, &["unevaluatedItems", "unevaluatedProperties"]),
    (Role::Schemas, Draft::Draft202012, &["prefixItems"]),
    (
        Role::NamedSchemas,
        Draft::Draft4,
        &["properties", "patternProperties", "dependencies", "definitions", "$defs"],
    ),
    (Role::NamedSchemas, Draft::Draft201909, &["dependentSchemas"]),
    (Role::Reference, Draft::Draft4, &["$ref"]),
    (Role::Reference, Draft::Draft201909, &["$recursiveRef"]),
    (Role::Reference, Draft::Draft202012, &["$dynamicRef"]),
    (
        Role::Assertion,
        Draft::Draft4,
        &["type", "required", "enum", "format", "pattern", "minLength", "maxLength", "multipleOf"],
    ),
    (
        Role::Assertion,
        Draft::Draft4,
        &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
    ),
    (
        Role::Assertion,
        Draft::Draft4,
        &["minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"],
    ),
    (Role::Assertion, Draft::Draft6, &["const"]),
    (Role::Assertion, Draft::Draft201909, &["dependentRequired", "minContains", "maxContains"]),
    (
        Role::Annotation,
        Draft::Draft4,
        &["description", "title", "default", "examples", "deprecated"],
    ),
    (
        Role::Note,
        Draft::Draft4,
        &[
            "$schema",
            "$id",
            "$comment",
            "$anchor",
            "$dynamicAnchor",
            "$recursiveAnchor",
            "$vocabulary",
        ],
    ),
    (
        Role::Note,
        Draft::Draft4,
        &["readOnly", "writeOnly", "contentEncoding", "contentMediaType", "contentSchema"],
    ),
    (
        Role::Note,
        Draft::Draft4,
        &["example", "discriminator", "externalDocs", "xml", "enumNames", "enumDescriptions"],
    ),
    (Role::Note, Draft::Draft4, &["markdownDescription"]),
];

/// Formats that `jsonschema` checks, then OpenAPI's hints, which say nothing that could be checked.
const FORMATS: &str = "date date-time time duration email hostname ipv4 ipv6 uri uri-reference uri-template \
    iri iri-reference uuid json-pointer relative-json-pointer regex float double password binary";

/// Formats in their own right, though one letter from a known one.
const LOOKALIKES: [&str; 3] = ["cuid", "mime", "ulid"];

type FormatCheck = fn(&str) -> bool;

/// Formats that `jsonschema` lacks as it is built here.
pub(super) const EXTRA_FORMATS: [(&str, FormatCheck); 3] = [
    ("byte", is_base64),
    ("idn-hostname", is_international_host),
    ("idn-email", is_international_email),
];

fn keywords() -> impl Iterator<Item = (Role, Draft, &'static str)> {
    KEYWORDS.iter().flat_map(|&(role, since, names)| names.iter().map(move |&n| (role, since, n)))
}

/// Returns the keyword's role and its name as a static string, if this dialect has the keyword.
pub(super) fn keyword(name: &str, draft: Draft) -> Option<(Role, &'static str)> {
    if name.starts_with("x-") || (name == "id" && draft == Draft::Draft4) {
        return Some((Role::Note, "x-"));
    }
    let (role, since, known) = keywords().find(|&(.., known)| known == name)?;
    (since <= draft).then_some((role, known))
}

/// Explains why [`keyword`] refused a name.
pub(super) fn unknown(name: &str, path: &[String]) -> SchemaProblem {
    let names = || keywords().map(|(.., known)| known);
    let problem = |why| {
        SchemaProblem::new(path, &[name], format!("`{name}` is {why}, so it would check nothing"))
    };
    if names().any(|known| known == name) {
        return problem("newer than the dialect in `$schema`")
            .fix("remove `$schema` to use JSON Schema 2020-12");
    }
    let problem = problem("not a JSON Schema keyword");
    if name == "nullable" {
        return problem.fix("add \"null\" to the type instead, as in `type: [string, \"null\"]`");
    }
    let fix = "an argument belongs under `properties`, and a key of your own starts with `x-`";
    problem.suggest(name, names(), fix)
}

pub(super) fn is_assertion(name: &str) -> bool {
    !matches!(name, "description" | "title" | "default" | "examples" | "deprecated")
}

fn formats() -> impl Iterator<Item = &'static str> {
    FORMATS.split(' ').chain(EXTRA_FORMATS.iter().map(|(name, _)| *name))
}

pub(super) fn unknown_format(name: &str, path: &[String]) -> Option<SchemaProblem> {
    if formats().any(|known| known == name) || integer_range(name).is_some() {
        return None;
    }
    let message = format!("the format `{name}` is unknown, so it would check nothing");
    Some(SchemaProblem::new(path, &["format"], message))
}

pub(super) fn misspelt_format(name: &str, path: &[String]) -> Option<SchemaProblem> {
    let problem = unknown_format(name, path).filter(|_| !LOOKALIKES.contains(&name))?;
    Some(problem.fix(did_you_mean(name, formats())?))
}

/// The least and greatest value of `int32`, `uint8` and their like.
pub(super) fn integer_range(format: &str) -> Option<(i128, i128)> {
    let bits = match format.strip_prefix('u').unwrap_or(format) {
        "int8" => 8,
        "int16" => 16,
        "int32" => 32,
        "int64" | "int" => 64,
        _ => return None,
    };
    Some(if format.starts_with('u') {
        (0, (1 << bits) - 1)
    } else {
        (-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
    })
}

fn is_base64(text: &str) -> bool {
    use base64::engine::general_purpose::{STANDARD, URL_SAFE, URL_SAFE_NO_PAD};
    [STANDARD, URL_SAFE, URL_SAFE_NO_PAD].iter().any(|alphabet| alphabet.decode(text).is_ok())
}

fn is_international_host(text: &str) -> bool {
    text.len() <= 1024
        && !text.contains('%')
        && matches!(url::Host::parse(text), Ok(url::Host::Domain(ascii)) if formats::is_valid_hostname(&ascii))
}

fn is_international_email(text: &str) -> bool {
    text.rsplit_once('@').is_some_and(|(mailbox, host)| {
        let ascii = mailbox.replace(|letter: char| !letter.is_ascii(), "x");
        is_international_host(host) && formats::is_valid_email(&format!("{ascii}@example.com"))
    })
}
