//! OpenAPI's schemas, of any version, as the JSON Schema 2020-12 of a tool's `parameters`.

use std::collections::HashMap;

use super::Unfit;
use crate::authoring::names::{MAX_NAME, Names, ascii_words};
use crate::authoring::schema::{self, Address, Refs, is_free_form, is_set};
use crate::json::Json;

/// References are written out until this many schemas are, or this deep. The rest go under `$defs`,
/// once each.
const INLINE_SCHEMAS: usize = 300;
const INLINE_DEPTH: usize = 8;
const MAX_SCHEMAS: usize = 10_000;

/// Keywords that mean the same in every version. Examples are left out: they often hold real data.
const PLAIN: &str = "type description format pattern enum const default minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems minProperties maxProperties \
    dependentRequired";

type Members = Vec<(String, Json)>;

/// Where a value is sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// In a path, a query or a header, where null has no spelling.
    Text,
    /// In a body, where a default that is filled in could overwrite what is stored.
    Body,
}

pub(super) struct Converter<'r, 'a> {
    refs: &'r Refs<'a>,
    count: usize,
    /// The references that are being written out.
    open: Vec<Address>,
    names: Names,
    named: HashMap<Address, String>,
    waiting: Vec<(String, &'a Json)>,
}

pub(super) fn set(members: &mut Members, key: &str, value: Json) {
    match members.iter_mut().find(|(name, _)| name == key) {
        Some((_, old)) => *old = value,
        None => members.push((key.into(), value)),
    }
}

fn take(members: &mut Members, key: &str) -> Option<Json> {
    members.iter().position(|(name, _)| name == key).map(|at| members.remove(at).1)
}

impl<'r, 'a> Converter<'r, 'a> {
    pub(super) fn new(refs: &'r Refs<'a>) -> Self {
        let (open, names, named, waiting) = Default::default();
        Self { refs, count: 0, open, names, named, waiting }
    }

    /// One schema that asks all that these do.
    pub(super) fn convert(&mut self, schemas: &[&'a Json], usage: Use) -> Result<Members, Unfit> {
        match schemas {
            [] => Ok(Vec::new()),
            [only] => self.value(only, usage, 0),
            _ => Ok(vec![("allOf".into(), self.list(schemas.iter().copied(), usage, 0)?)]),
        }
    }

    /// The `$defs` that the converted schemas refer to.
    pub(super) fn definitions(&mut self) -> Result<Members, Unfit> {
        let mut definitions = Vec::new();
        while let Some((name, schema)) = self.waiting.pop() {
            definitions.push((name, Json::Object(self.value(schema, Use::Body, INLINE_DEPTH)?)));
        }
        Ok(definitions)
    }

    /// The whole schema of a value. An object that lists no member is free-form, which must be said,
    /// since a tool's objects are closed.
    fn value(&mut self, schema: &'a Json, usage: Use, depth: usize) -> Result<Members, Unfit> {
        let mut members = self.part(schema, usage, depth)?;
        if is_free_form(&members)
            && self.refs.follow(schema)?.get("additionalProperties") != Some(&Json::Bool(false))
        {
            members.push(("additionalProperties".into(), true.into()));
        }
        Ok(members)
    }

    fn list(
        &mut self,
        parts: impl IntoIterator<Item = &'a Json>,
        usage: Use,
        depth: usize,
    ) -> Result<Json, Unfit> {
        let parts = parts.into_iter().map(|part| self.part(part, usage, depth).map(Json::Object));
        parts.collect::<Result<_, _>>().map(Json::List)
    }

    fn part(&mut self, schema: &'a Json, usage: Use, depth: usize) -> Result<Members, Unfit> {
        self.count += 1;
        if self.count > MAX_SCHEMAS {
            return Err(Unfit::TooLarge(MAX_SCHEMAS));
        }
        let mut members = self.referred(schema, usage, depth)?;
        for (key, value) in schema.members() {
            let converted = match (key.as_str(), value) {
                ("default", _) if usage == Use::Body || *value == Json::Null => continue,
                ("required", Json::List(names)) => {
                    Json::List(names.iter().map(|name| (&*name.to_text()).into()).collect())
                }
                ("items" | "additionalProperties", Json::Object(_)) => {
                    Json::Object(self.value(value, usage, depth + 1)?)
                }
                ("additionalProperties", Json::Bool(true)) => value.clone(),
                ("properties" | "patternProperties", Json::Object(properties))
                    if !properties.is_empty() =>
                {
                    let mut converted = Vec::new();
                    for (name, property) in properties {
                        if is_sent(self.refs, property) {
                            let schema = self.value(property, usage, depth + 1)?;
                            converted.push((name.clone(), Json::Object(schema)));
                        }
                    }
                    Json::Object(converted)
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Json::List(parts))
                    if !parts.is_empty() =>
                {
                    self.list(parts, usage, depth + 1)?
                }
                (key, _) if is_plain(key) => value.clone(),
                _ => continue,
            };
            // A discriminator, which is not carried over, is often all that tells alternatives apart.
            let is_told_apart = key == "oneOf" && schema.get("discriminator").is_some();
            let adds_to_referred = members.iter().any(|(name, _)| name == key)
                && matches!(key.as_str(), "properties" | "required" | "allOf");
            if adds_to_referred {
                let mut parts = vec![Json::Object(members)];
                if key == "allOf" {
                    parts.extend_from_slice(converted.items());
                    members = vec![("allOf".into(), Json::List(parts))];
                    continue;
                }
                members = vec![("allOf".into(), Json::List(parts))];
            }
            set(&mut members, if is_told_apart { "anyOf" } else { key }, converted);
        }
        let is_nullable =
            usage == Use::Body && (is_set(schema, "nullable") || is_set(schema, "x-nullable"));
        Ok(modernized(members, is_nullable))
    }

    /// What a schema's `$ref` stands for: the thing itself, or a reference into `$defs`.
    fn referred(&mut self, schema: &'a Json, usage: Use, depth: usize) -> Result<Members, Unfit> {
        let Some(target) = self.refs.target(schema)? else { return Ok(Vec::new()) };
        let place = target as Address;
        if self.count < INLINE_SCHEMAS && depth < INLINE_DEPTH && !self.open.contains(&place) {
            self.open.push(place);
            let members = self.part(target, usage, depth + 1);
            self.open.pop();
            return members;
        }
        let name = self.named.entry(place).or_insert_with(|| {
            let address = schema.get("$ref").map(Json::to_text).unwrap_or_default();
            let name =
                self.names.claim(ascii_words(&address).last().unwrap_or(&"schema"), MAX_NAME);
            self.waiting.push((name.clone(), target));
            name
        });
        Ok(vec![("$ref".into(), format!("#/$defs/{name}").into())])
    }
}

/// Whether a property is one that a request may have.
pub(super) fn is_sent<'a>(refs: &Refs<'a>, property: &'a Json) -> bool {
    !is_set(property, "readOnly")
        && !refs.follow(property).is_ok_and(|target| is_set(target, "readOnly"))
}

fn modernized(mut members: Members, is_nullable: bool) -> Members {
    for (inclusive, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")]
    {
        let bound = match take(&mut members, exclusive) {
            Some(Json::Bool(true)) => take(&mut members, inclusive),
            other => other.filter(|bound| matches!(bound, Json::Number(_))),
        };
        members.extend(bound.map(|bound| (exclusive.into(), bound)));
    }
    let is_text =
        members.iter().any(|(key, kind)| key == "type" && kind.as_str() == Some("string"));
    let quote = |value: &mut Json| {
        if is_text && matches!(value, Json::Number(_) | Json::Bool(_)) {
            *value = value.to_string().into();
        }
    };
    for (key, value) in &mut members {
        match (key.as_str(), &mut *value) {
            ("type", Json::String(_)) if is_nullable => {
                *value = Json::List(vec![value.clone(), "null".into()])
            }
            // In YAML, an unquoted `null` is no name.
            ("type", Json::List(kinds)) => {
                kinds.iter_mut().for_each(|kind| *kind = (&*kind.to_text()).into())
            }
            ("type", Json::Null) => *value = "null".into(),
            ("enum", Json::List(options)) => {
                options.iter_mut().for_each(quote);
                options
                    .extend((is_nullable && !options.contains(&Json::Null)).then_some(Json::Null));
            }
            ("default", _) => quote(value),
            _ => {}
        }
    }
    if is_nullable && !members.iter().any(|(key, _)| key == "type" || key == "enum") {
        let null = Json::object([("type", "null".into())]);
        return vec![("anyOf".into(), Json::List(vec![Json::Object(members), null]))];
    }
    members
}

fn is_plain(keyword: &str) -> bool {
    PLAIN.split_whitespace().any(|plain| plain == keyword)
}

/// Removes what a tool's schema may not have, such as a pattern that looks ahead or a default that
/// does not fit. Gives a note for each that a reader would miss.
pub(super) fn mend(schema: &mut Json) -> Vec<String> {
    let is_keyword =
        |path: &[String]| path.last().is_some_and(|last| is_plain(last) || last == "required");
    // Such a name is of a member that only an answer has.
    let is_required_name = |path: &[String]| matches!(path, [.., list, _] if list == "required");
    let mended = schema::mend(schema, |path| is_keyword(path) || is_required_name(path));
    let missed = (mended.iter())
        .filter(|it| is_keyword(&it.path) && it.path.last().is_some_and(|last| last != "format"));
    missed
        .map(|it| format!("`{}` was left out of `parameters`: {}", it.path.join("."), it.message))
        .collect()
}
