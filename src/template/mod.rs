//! Renders the manifest values that contain `${…}` references, for one call.
//!
//! The loader resolves environment variables and `vars` when it compiles a manifest. The references
//! left here vary by call, or are secrets that can rotate. A substituted value is never scanned for
//! further references.

mod condition;
mod encoding;
mod part;
mod passthrough;
mod syntax;
mod text;

use std::borrow::Cow;

use crate::error::Error;
use crate::json::{Json, NameIndex};

pub(crate) use encoding::BodyEncoding;
pub(crate) use part::{Part, Scope, require_valid};
pub(crate) use passthrough::{Passthrough, fold_case};
pub(crate) use syntax::{Piece, Reference, StepOutput, SyntaxError, Trusted, parse};
pub(crate) use text::Text;

/// Any value of a manifest.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Template {
    Constant(Json),
    Text(Text),
    List(Vec<Template>),
    Object(Vec<(String, Template)>),
}

impl Template {
    /// Returns `None` if the key must be omitted. A scalar that is exactly one reference keeps the
    /// JSON type of that reference's value.
    pub(crate) fn render(&self, scope: &Scope) -> Result<Option<Json>, Error> {
        Ok(match self {
            Self::Constant(value) => Some(value.clone()),
            Self::Text(text) => match text.parts.as_slice() {
                [only] => only.value(scope)?.map(Cow::into_owned),
                _ => text.render(scope)?.map(Json::String),
            },
            Self::List(items) => Some(render_list(items, false, scope)?),
            Self::Object(members) => Some(Json::Object(render_members(members, scope)?)),
        })
    }

    /// Renders a request body. Under a type that is not JSON, the values inside a string are
    /// escaped for that type, and none may be absent.
    pub(crate) fn render_body(
        &self,
        encoding: BodyEncoding,
        scope: &Scope,
    ) -> Result<Option<Json>, Error> {
        if encoding.is_form() {
            self.texts().into_iter().try_for_each(|text| text.refuse_empty_list(scope))?;
        }
        match self {
            Self::Text(text) if encoding != BodyEncoding::Json && text.parts.len() > 1 => {
                Ok(Some(text.render_body(encoding, scope)?.into()))
            }
            _ => self.render(scope),
        }
    }

    /// Every scalar that holds a reference, at any depth.
    pub(crate) fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Text(text) => vec![text],
            Self::List(items) => items.iter().flat_map(Self::texts).collect(),
            Self::Object(members) => members.iter().flat_map(|(_, value)| value.texts()).collect(),
        }
    }
}

/// Leaves out the absent items, unless that would move one whose position matters: a trusted value,
/// as among a query's parameters, or any item of a list that `is_row` of another.
fn render_list(items: &[Template], is_row: bool, scope: &Scope) -> Result<Json, Error> {
    let (mut rendered, mut absent) = (Vec::with_capacity(items.len()), None);
    for item in items {
        let value = match item {
            Template::List(row) => Some(render_list(row, true, scope)?),
            _ => item.render(scope)?,
        };
        // A map names its values, so they mean the same in any place.
        let is_trusted = || {
            !matches!(item, Template::Object(_)) && item.texts().into_iter().any(Text::is_binding)
        };
        match (value, item, absent) {
            (None, Template::Text(text), None) => absent = Some(text),
            (None, ..) => {}
            (Some(_), _, Some(text)) if is_row || is_trusted() => return Err(text.absence(scope)),
            (Some(value), ..) => rendered.push(value),
        }
    }
    Ok(Json::List(rendered))
}

/// Fills in a map's values, leaving out the keys whose value is absent.
pub(crate) fn render_members(
    members: &[(String, Template)],
    scope: &Scope,
) -> Result<Vec<(String, Json)>, Error> {
    let index = NameIndex::default();
    let scope = &Scope { args_index: scope.args_index.or(Some(&index)), ..*scope };
    let mut rendered = Vec::with_capacity(members.len());
    for (key, template) in members {
        if let Some(value) = template.render(scope)? {
            rendered.push((key.clone(), value));
        }
    }
    Ok(rendered)
}

/// Like [`render_members`], for a query.
pub(crate) fn render_query(
    members: &[(String, Template)],
    scope: &Scope,
) -> Result<Vec<(String, Json)>, Error> {
    let rendered = render_members(members, scope)?;
    for (key, _) in rendered.iter().filter(|(_, value)| *value == Json::List(Vec::new())) {
        if let Some((_, Template::Text(text))) = members.iter().find(|(name, _)| name == key) {
            text.refuse_empty_list(scope)?;
        }
    }
    Ok(rendered)
}
