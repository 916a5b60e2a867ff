//! From a tree to typed documents. Serde would stop at the first problem and forget positions, so a
//! document's type is declared once, in `mapping!`, which gives both its reader and its JSON Schema.

use schemars::{Schema, json_schema};

use super::suggest::{closest, one_of};
use super::{Code, Node, Report, Span, Value, is_credential_header};

/// A value of a document, and where to report a problem with it.
#[derive(Debug)]
pub(crate) struct Field<T> {
    /// Its key or, for a list's item, the item. Where it is absent, the map that lacks it.
    pub(crate) key: Span,
    /// A scalar itself; else as `key`.
    pub(crate) span: Span,
    /// Whether it is written, readable or not.
    pub(crate) is_set: bool,
    value: Option<T>,
}

pub(crate) type List<T> = Vec<Field<T>>;
pub(crate) type Map<T> = Vec<(String, Field<T>)>;

impl<T> Field<T> {
    /// `None` where it is absent, or unreadable and already reported.
    pub(crate) fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.is_set && self.value.is_none()
    }

    pub(super) fn absent(at: Span) -> Self {
        Self { key: at, span: at, is_set: false, value: None }
    }

    pub(super) fn read(node: &Node, name: &str, key: Span, report: &mut Report) -> Self
    where
        T: Decode,
    {
        let span = if node.text().is_some() { node.span } else { key };
        Self { key, span, is_set: true, value: T::decode(node, Label { name, span }, report) }
    }
}

impl<T> Field<Vec<T>> {
    /// A list's items or a map's entries; none where it is absent.
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, T> {
        self.value.as_deref().unwrap_or_default().iter()
    }
}

/// What a value is called in a message, and where that message points.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    pub(super) name: &'a str,
    pub(super) span: Span,
}

impl Label<'_> {
    pub(super) fn expected<T>(
        self,
        what: &str,
        node: &Node,
        fix: &str,
        report: &mut Report,
    ) -> Option<T> {
        let found = match node.value {
            Value::Null => "has no value",
            Value::Scalar { .. } => "is a single value",
            Value::List(_) => "is a list",
            Value::Map(_) => "is a map",
        };
        report.add(
            Code::WrongType,
            self.span,
            format!("`{}` {found}, but must be {what}", self.name),
            fix,
        );
        None
    }
}

pub(crate) trait Decode: Sized {
    /// `None` once the problem is reported.
    fn decode(node: &Node, label: Label, report: &mut Report) -> Option<Self>;

    fn schema() -> Schema;
}

impl Decode for Node {
    fn decode(node: &Node, _: Label, _: &mut Report) -> Option<Self> {
        Some(node.clone())
    }

    fn schema() -> Schema {
        json_schema!({})
    }
}

impl Decode for String {
    fn decode(node: &Node, label: Label, report: &mut Report) -> Option<Self> {
        let fix = match node.value {
            Value::Scalar { ref text, .. } => return Some(text.to_string()),
            Value::Null => "give it a value, or remove it; quote a text that begins with `#`",
            _ => "quote a text that begins with `[` or `{`, or holds `: `",
        };
        label.expected("a single value", node, fix, report)
    }

    fn schema() -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}

impl<T: Decode> Decode for List<T> {
    fn decode(node: &Node, label: Label, report: &mut Report) -> Option<Self> {
        match &node.value {
            Value::Null => Some(Vec::new()),
            Value::List(items) => Some(
                items.iter().map(|item| Field::read(item, label.name, item.span, report)).collect(),
            ),
            _ => label.expected(
                "a list",
                node,
                "write `[a, b]`, or each item on a line after `- `",
                report,
            ),
        }
    }

    fn schema() -> Schema {
        json_schema!({"type": "array", "items": T::schema()})
    }
}

const MAP_FIX: &str = "indent `key: value` lines under it, with a space after each colon";

impl<T: Decode> Decode for Map<T> {
    fn decode(node: &Node, label: Label, report: &mut Report) -> Option<Self> {
        if !matches!(node.value, Value::Null | Value::Map(_)) {
            return label.expected("a map", node, MAP_FIX, report);
        }
        let entries = node.entries().iter();
        Some(
            entries
                .map(|e| (e.name.to_string(), Field::read(&e.node, &e.name, e.key, report)))
                .collect(),
        )
    }

    fn schema() -> Schema {
        json_schema!({"type": ["object", "null"], "additionalProperties": T::schema()})
    }
}

/// Reads a map whose keys are fixed.
pub(super) struct Keys<'a> {
    node: &'a Node,
    label: Label<'a>,
    /// Keys that an unknown one was probably meant to be: these are not reported missing as well.
    misspelt: Vec<&'static str>,
}

impl<'a> Keys<'a> {
    pub(super) fn open(
        node: &'a Node,
        label: Label<'a>,
        known: &[&'static str],
        report: &mut Report,
    ) -> Option<Self> {
        if !matches!(node.value, Value::Null | Value::Map(_)) {
            return label.expected("a map", node, MAP_FIX, report);
        }
        let mut misspelt = Vec::new();
        for entry in node.entries().iter().filter(|entry| !known.contains(&&*entry.name)) {
            // `{type:bearer}` is one key with no value. What follows the colon may be a credential.
            let (name, fix) = match entry.name.split_once([':', '：', '=']) {
                Some((name, _)) => (name, "put a plain colon and a space after the key".to_owned()),
                None => (&*entry.name, one_of(&entry.name, known)),
            };
            let meant = closest(name, known.iter().copied());
            misspelt.extend(meant.filter(|key| !misspelt.contains(key)));
            let secret = meant.filter(|key| is_credential_header(key)).map(|_| entry.node.span);
            let rest = if name.len() < entry.name.len() { ":…" } else { "" };
            let message = format!("unknown key `{name}{rest}` in `{}`", label.name);
            report.add_hiding(secret, Code::UnknownKey, entry.key, message, fix);
        }
        Some(Self { node, label, misspelt })
    }

    pub(super) fn optional<T: Decode>(
        &self,
        name: &str,
        _about: &str,
        report: &mut Report,
    ) -> Field<T> {
        match self.node.entries().iter().find(|entry| *entry.name == *name) {
            Some(entry) => Field::read(&entry.node, name, entry.key, report),
            None => {
                Field { is_set: self.misspelt.contains(&name), ..Field::absent(self.label.span) }
            }
        }
    }

    pub(super) fn required<T: Decode>(
        &self,
        name: &str,
        about: &str,
        report: &mut Report,
    ) -> Field<T> {
        let field = self.optional(name, about, report);
        if !field.is_set {
            let message = format!("`{}` has no `{name}`", self.label.name);
            report.add(Code::MissingKey, field.span, message, format!("add `{name}`.{about}"));
        }
        Field { is_set: true, ..field }
    }
}

/// Each property is its key, `required` or `optional`, its description and its schema.
pub(super) fn object_schema(about: &str, properties: Vec<(&str, &str, &str, Schema)>) -> Schema {
    let required: Vec<_> = properties.iter().filter(|p| p.1 == "required").map(|p| p.0).collect();
    let described = properties.into_iter().map(|(key, _, about, mut schema)| {
        schema.insert("description".into(), about.trim().into());
        (key.to_owned(), schema.to_value())
    });
    json_schema!({
        "description": about.trim(),
        "type": "object",
        "properties": described.collect::<serde_json::Map<_, _>>(),
        "required": required,
        "additionalProperties": false,
    })
}

/// Declares a map with fixed keys. Its comments are the descriptions that editors show.
macro_rules! mapping {
    ($(#[doc = $about:literal])+ $name:ident {
        $($(#[doc = $doc:literal])+ $need:ident $key:literal $field:ident: $type:ty,)+
    }) => {
        $(#[doc = $about])+
        #[derive(Debug)]
        pub(crate) struct $name {
            $($(#[doc = $doc])+ pub(crate) $field: $crate::manifest::Field<$type>,)+
        }

        impl $crate::manifest::decode::Mapping for $name {
            fn written(&self) -> Vec<(&'static str, $crate::manifest::Span)> {
                let keys = [$(self.$field.get().map(|_| ($key, self.$field.key)),)+];
                keys.into_iter().flatten().collect()
            }
        }

        impl $crate::manifest::decode::Decode for $name {
            fn decode(
                node: &$crate::manifest::Node,
                label: $crate::manifest::decode::Label,
                report: &mut $crate::manifest::Report,
            ) -> Option<Self> {
                let keys = $crate::manifest::decode::Keys::open(node, label, &[$($key,)+], report)?;
                Some(Self { $($field: keys.$need($key, concat!($($doc,)+), report),)+ })
            }

            fn schema() -> schemars::Schema {
                $crate::manifest::decode::object_schema(concat!($($about,)+), vec![$((
                    $key,
                    stringify!($need),
                    concat!($($doc,)+),
                    <$type as $crate::manifest::decode::Decode>::schema(),
                ),)+])
            }
        }
    };
}

pub(crate) trait Mapping {
    /// The keys that it sets, for the rules on which of them go together.
    fn written(&self) -> Vec<(&'static str, Span)>;
}

/// Declares a value that is one of a few words.
macro_rules! choice {
    ($name:ident { $($word:literal $variant:ident,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum $name {
            $($variant,)+
        }

        choice!(impl $name { $($word $variant,)+ });
    };
    (impl $name:ident { $($word:literal $variant:ident,)+ }) => {
        impl $crate::manifest::setting::Choice for $name {
            const WORDS: &[&str] = &[$($word,)+];
            const VALUES: &[Self] = &[$(Self::$variant,)+];
        }
    };
}
