//! Joins the parts of one scalar, and keeps each value from changing the meaning of what is around it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::condition::{ends_quotes, has_fixed_condition, outline};
use super::encoding::BodyEncoding;
use super::part::{EMPTY_LIST, Part, Scope};
use super::syntax::{StepOutput, Trusted};
use crate::error::Error;
use crate::json::Json;
use crate::secret::Secret;

/// All but RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// One scalar of a manifest.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Text {
    pub(crate) parts: Vec<Part>,
}

/// Where a rendered text is sent. This decides how values are checked and encoded.
#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Anywhere,
    Environment,
    Url,
    /// A string that is the whole of a body that is not JSON.
    Body(BodyEncoding),
}

impl Text {
    #[cfg(test)]
    pub(crate) fn literal(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::Literal(text.into())] }
    }

    /// Returns `None` if an absent argument or optional value means that the key must be omitted. A
    /// list of scalars becomes `a,b`.
    pub(crate) fn render(&self, scope: &Scope) -> Result<Option<String>, Error> {
        self.render_for(Destination::Anywhere, scope)
    }

    /// Returns the current value of a key or certificate, or `None` if one of its files has been
    /// revoked. Such a text has no reference that varies by call.
    pub(crate) fn valid_secret(&self) -> Option<Secret> {
        match self.parts.as_slice() {
            // The usual case, which needs no copy.
            [Part::Secret(source)] => source.valid(),
            _ => self.render(&Scope::default()).ok()?.map(Secret::new),
        }
    }

    pub(crate) fn has_trusted(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Trusted { .. }))
    }

    pub(crate) fn has_profile(&self) -> bool {
        self.parts.iter().any(|it| matches!(it, Part::Trusted { value: Trusted::Profile(_), .. }))
    }

    /// Whether it holds a trusted value or a step's output.
    pub(crate) fn is_binding(&self) -> bool {
        self.parts.iter().any(Part::is_binding)
    }

    /// Whether its own text has a whole condition, such as `is:public` or `deleted = 0`, which confines
    /// the request whatever the references hold.
    pub(crate) fn has_fixed_condition(&self) -> bool {
        self.parts.len() > 1 && has_fixed_condition(&self.parts)
    }

    /// The chain of names of each `${args.…}`.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = &Vec<String>> {
        self.parts.iter().filter_map(|it| if let Part::Argument(it) = it { Some(it) } else { None })
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &StepOutput> {
        self.parts.iter().filter_map(|it| if let Part::Output(it) = it { Some(it) } else { None })
    }

    /// Whether the text will be sent with a value that identifies the user. A boolean or an empty
    /// list does not count, because some directories write `false` or `[]` for an unset field.
    pub(crate) fn names_the_user(&self, scope: &Scope) -> bool {
        let is_personal = |part: &Part| {
            let is_id = |item: &Json| matches!(item, Json::String(_) | Json::Number(_));
            matches!(part, Part::Trusted { value: Trusted::User | Trusted::Profile(_), .. })
                && matches!(part.value(scope), Ok(Some(value)) if value.one_or_many().iter().any(is_id))
        };
        let is_set = |part: &Part| matches!(part.value(scope), Ok(Some(_)));
        self.parts.iter().any(is_personal) && self.parts.iter().all(is_set)
    }

    /// Renders a child process's environment variable. The value often ends up in a file path, so
    /// `.` and `..` are rejected.
    pub(crate) fn render_env(&self, scope: &Scope) -> Result<Option<String>, Error> {
        self.render_for(Destination::Environment, scope)
    }

    /// Renders a URL or its path. Each reference is percent-encoded, and none may be absent.
    pub(crate) fn render_url(&self, scope: &Scope) -> Result<String, Error> {
        self.render_for(Destination::Url, scope).map(Option::unwrap_or_default)
    }

    /// Renders the whole of a body that is not JSON. Each value is escaped, and none may be absent.
    pub(super) fn render_body(
        &self,
        encoding: BodyEncoding,
        scope: &Scope,
    ) -> Result<String, Error> {
        self.render_for(Destination::Body(encoding), scope).map(Option::unwrap_or_default)
    }

    /// The error for a text that has an absent reference, and cannot be left out.
    pub(super) fn absence(&self, scope: &Scope) -> Error {
        let is_set =
            |part: &&Part| part.value(scope).is_ok_and(|it| it.is_some_and(|it| *it != Json::Null));
        self.parts.iter().find(|part| !is_set(part)).unwrap_or(&self.parts[0]).error("is not set")
    }

    /// An empty list sends nothing in a query or a form, so an empty trusted list is an error there.
    pub(super) fn refuse_empty_list(&self, scope: &Scope) -> Result<(), Error> {
        match self.parts.as_slice() {
            [part]
                if part.is_binding()
                    && part.value(scope)?.is_some_and(|it| *it == Json::List(Vec::new())) =>
            {
                Err(part.error(EMPTY_LIST))
            }
            _ => Ok(()),
        }
    }

    fn render_for(&self, destination: Destination, scope: &Scope) -> Result<Option<String>, Error> {
        let mut out = String::new();
        let (mut absent_argument, mut absent_optional, mut is_binding) = (None, None, false);
        let mut has_argument = false;
        for (position, part) in self.parts.iter().enumerate() {
            if let Part::Literal(text) = part {
                out.push_str(text);
                continue;
            }
            let value = match part.value(scope)? {
                Some(value) if *value != Json::Null => value,
                _ if matches!(destination, Destination::Url | Destination::Body(_)) => {
                    return Err(part.error("is not set"));
                }
                // Keep going, so that a later missing trusted value still fails the call.
                _ => {
                    let is_argument = matches!(part, Part::Argument(_) | Part::PageToken(_));
                    let absent =
                        if is_argument { &mut absent_argument } else { &mut absent_optional };
                    absent.get_or_insert(part);
                    continue;
                }
            };
            is_binding |= part.is_binding();
            has_argument |= matches!(part, Part::Argument(_));
            let text = part.inline(&value)?;
            let is_path = matches!(destination, Destination::Url | Destination::Environment);
            if is_path && matches!(&*text, "" | "." | "..") {
                return Err(part.error("must not be empty, `.` or `..`"));
            }
            // A path's values are percent-encoded, and XML has quotes of its own around attributes.
            let is_cdata = matches!(destination, Destination::Body(BodyEncoding::Xml(_)))
                && is_in_plain_cdata(&self.parts, position);
            let is_escaped = !is_cdata
                && matches!(
                    destination,
                    Destination::Url
                        | Destination::Body(BodyEncoding::Xml(_) | BodyEncoding::Ndjson)
                );
            if !is_escaped && ends_quotes(&self.parts, position, &text) {
                return Err(part.error("holds a backslash, or a quote that is not doubled, and so cannot be put in quotes"));
            }
            match (destination, part) {
                // The commas between items are not encoded, so that a server can tell them from an
                // item's own.
                (Destination::Url, _) if !value.children().any(Json::is_container) => {
                    for (at, item) in value.one_or_many().iter().enumerate() {
                        out.push_str(if at == 0 { "" } else { "," });
                        out.extend(utf8_percent_encode(&item.to_text(), RESERVED));
                    }
                }
                (Destination::Url, _) => out.extend(utf8_percent_encode(&text, RESERVED)),
                (Destination::Body(encoding), _) => {
                    let escaped = encoding.escape(&text).map_err(|reason| part.error(reason))?;
                    // A CDATA section reads no escapes, so it is closed around the value.
                    let (close, open) = if is_cdata { ("]]>", "<![CDATA[") } else { ("", "") };
                    out.extend([close, &escaped, open]);
                }
                (Destination::Environment, Part::Trusted { .. }) if has_dot_segment(&value) => {
                    return Err(part.error("must not hold a `.` or `..` path segment"));
                }
                _ => out.push_str(&text),
            }
        }
        // Omitting the key would also omit the rest of the text, which may be a filter or a
        // credential. The call fails instead.
        let is_needed = |part: &Part| {
            matches!(
                part,
                Part::Trusted { optional: false, .. } | Part::Secret(_) | Part::Output(_)
            )
        };
        match (absent_optional, absent_argument) {
            (None, None) => Ok(Some(out)),
            (Some(part), _) if self.parts.iter().any(is_needed) || self.has_fixed_condition() => {
                Err(part.error("is not set"))
            }
            (_, Some(part)) if is_binding || has_argument || self.has_fixed_condition() => {
                Err(part.error("is required"))
            }
            _ => Ok(None),
        }
    }
}

/// Whether the part at `position` is in a CDATA section that has no markup. One that has markup is
/// parsed again by the server, which then reads the escapes in it.
fn is_in_plain_cdata(parts: &[Part], position: usize) -> bool {
    let (before, after) = (outline(&parts[..position]), outline(&parts[position + 1..]));
    let Some((_, start)) = before.rsplit_once("<![CDATA[") else { return false };
    let end = after.split("]]>").next().unwrap_or_default();
    let is_tag =
        |rest: &str| rest.starts_with(|c: char| c.is_alphabetic() || matches!(c, '/' | '_'));
    !start.contains("]]>") && ![start, end].iter().any(|it| it.split('<').skip(1).any(is_tag))
}

fn has_dot_segment(value: &Json) -> bool {
    value
        .one_or_many()
        .iter()
        .any(|item| item.to_text().split(['/', '\\']).any(|segment| matches!(segment, "." | "..")))
}
