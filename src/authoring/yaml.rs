//! Writes manifests for people to read and edit: block style, with comments, which no YAML library
//! emits. Much of what goes in is an upstream's text, and none of it can become YAML.

use std::fmt::Write;

use super::text::{is_unprintable, one_line};
use crate::json::Json;
use crate::manifest::{Choice, Kind};

/// YAML allows a longer key only after a `?`.
const MAX_SIMPLE_KEY: usize = 1000;
const MAX_INLINE_LIST: usize = 72;
/// Words that some YAML version reads as a boolean or as null.
const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

/// One document. [`yaml_file::create`](super::yaml_file::create) saves it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Yaml {
    text: String,
    indent: usize,
}

impl Yaml {
    /// Begins with a comment, which may be empty, and `apiVersion` and `kind`.
    pub(crate) fn document(kind: Kind, comment: &str) -> Self {
        let mut yaml = Self::default();
        yaml.comment(comment).entry("apiVersion", "toolgate/v1").entry("kind", kind.word());
        yaml
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// `key: value`, read back as it is given: a `${` in it is escaped.
    pub(crate) fn entry(&mut self, key: &str, value: impl Into<Json>) -> &mut Self {
        self.verbatim(&literal(key), escaped(value.into()))
    }

    /// `key: value` with `${` left alone. It is for `title`, `description` and `parameters`, which
    /// are never expanded, and for references of our own, around which text needs [`literal`].
    pub(crate) fn verbatim(&mut self, key: &str, value: impl Into<Json>) -> &mut Self {
        self.key(key);
        self.value(&value.into());
        self
    }

    /// As [`verbatim`](Self::verbatim), for a map or a list that is left out if it is empty.
    pub(crate) fn unless_empty(&mut self, key: &str, value: Json) -> &mut Self {
        if value.members().is_empty() && value.items().is_empty() {
            self
        } else {
            self.verbatim(key, value)
        }
    }

    /// `key:`, with whatever `inside` writes indented under it.
    pub(crate) fn block(&mut self, key: &str, inside: impl FnOnce(&mut Self)) -> &mut Self {
        self.key(&literal(key));
        self.nested(inside);
        self
    }

    /// `- value`, escaped as in [`entry`](Self::entry).
    pub(crate) fn item(&mut self, value: impl Into<Json>) -> &mut Self {
        self.dashed(&escaped(value.into()));
        self
    }

    /// What `inside` writes, commented out so that removing each `# ` brings it back.
    pub(crate) fn commented_out(&mut self, inside: impl FnOnce(&mut Self)) -> &mut Self {
        let mut off = Self::default();
        inside(&mut off);
        self.comment(&off.text)
    }

    /// Whole lines of comment.
    pub(crate) fn comment(&mut self, text: &str) -> &mut Self {
        for line in text.lines() {
            self.begin_line();
            self.text.push_str(format!("# {}", one_line(line)).trim_end());
            self.text.push('\n');
        }
        self
    }

    /// A comment at the end of the last line, which must not belong to a text of several lines.
    pub(crate) fn note(&mut self, text: &str) -> &mut Self {
        self.text.pop();
        let _ = writeln!(self.text, " # {}", one_line(text));
        self
    }

    fn begin_line(&mut self) {
        self.text.extend(std::iter::repeat_n(' ', self.indent));
    }

    fn nested(&mut self, inside: impl FnOnce(&mut Self)) {
        self.text.push('\n');
        self.indent += 2;
        inside(self);
        self.indent -= 2;
    }

    fn key(&mut self, key: &str) {
        let key = scalar(key);
        self.begin_line();
        if key.len() > MAX_SIMPLE_KEY {
            let _ = writeln!(self.text, "? {key}");
            self.begin_line();
        } else {
            self.text.push_str(&key);
        }
        self.text.push(':');
    }

    fn dashed(&mut self, value: &Json) {
        let dash = self.text.len() + self.indent;
        self.begin_line();
        self.text.push('-');
        self.value(value);
        // A map begins on the line of its dash.
        if !value.members().is_empty() {
            self.text.replace_range(dash + 1..dash + self.indent + 4, " ");
        }
    }

    /// What follows a `:` or a `-`, up to the end of its last line.
    fn value(&mut self, value: &Json) {
        if let Some(text) = inline(value) {
            let _ = writeln!(self.text, " {text}");
            return;
        }
        if value.as_str().is_some() {
            self.text.push_str(" |-");
        }
        self.nested(|yaml| {
            for line in value.as_str().into_iter().flat_map(str::lines) {
                if !line.is_empty() {
                    yaml.begin_line();
                }
                let _ = writeln!(yaml.text, "{line}");
            }
            value.items().iter().for_each(|item| yaml.dashed(item));
            for (key, member) in value.members() {
                yaml.key(key);
                yaml.value(member);
            }
        });
    }
}

/// Text as it must be written where references are expanded.
pub(crate) fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

fn escaped(value: Json) -> Json {
    match value {
        Json::String(text) => Json::String(literal(&text)),
        Json::List(items) => Json::List(items.into_iter().map(escaped).collect()),
        Json::Object(members) => Json::Object(
            members.into_iter().map(|(key, value)| (literal(&key), escaped(value))).collect(),
        ),
        other => other,
    }
}

/// `None` for a value that takes lines of its own.
fn inline(value: &Json) -> Option<String> {
    match value {
        Json::String(text) if is_paragraphs(text) => None,
        Json::String(text) => Some(scalar(text)),
        Json::Object(members) => members.is_empty().then(|| "{}".into()),
        Json::List(items) => {
            let word = |item: &Json| match item {
                Json::String(text) if text.contains([',', '[', ']', '{', '}', '$', '?']) => None,
                Json::List(_) | Json::Object(_) => None,
                other => inline(other),
            };
            let words = items.iter().map(word).collect::<Option<Vec<_>>>()?.join(", ");
            (words.len() <= MAX_INLINE_LIST).then(|| format!("[{words}]"))
        }
        other => Some(other.to_string()),
    }
}

/// Whether it has several lines, which a `|-` block gives back exactly.
fn is_paragraphs(text: &str) -> bool {
    text.contains('\n')
        && text.trim() == text
        && text.split('\n').all(|line| line.trim_end() == line && !line.contains(is_unprintable))
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphabetic() || matches!(c, '$' | '/' | '_'))
        && !text.ends_with(|c: char| c == ':' || c.is_whitespace())
        && !text.contains(is_unprintable)
        && !text.contains(": ")
        && !text.contains(" #")
        && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        let _ = match c {
            '"' | '\\' => write!(quoted, "\\{c}"),
            '\n' => write!(quoted, "\\n"),
            '\t' => write!(quoted, "\\t"),
            '\u{10000}'.. if is_unprintable(c) => write!(quoted, "\\U{:08x}", c as u32),
            _ if is_unprintable(c) => write!(quoted, "\\u{:04x}", c as u32),
            _ => write!(quoted, "{c}"),
        };
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{Just, Strategy, any, prop_oneof};
    use proptest::test_runner::{Config, RngSeed, TestRunner};
    use proptest::{collection, sample};

    use super::{Json, Kind, Yaml, literal};
    use crate::manifest::File;
    use crate::template::{self, Piece};

    fn text() -> impl Strategy<Value = String> + Clone {
        let pieces = "a|b c|\n|\n\n|\r|\t| |: |:| #|#|- |---|...|$|${|${HOME}|}|[|,|'|\"|\\|null|No|1|1e3|<<|\
                      &a|*a|!t|?|%|手机|\u{85}|\u{a0}|\u{2028}|\u{feff}|\u{e0041}|\0";
        collection::vec(sample::select(pieces.split('|').collect::<Vec<_>>()), 0..5)
            .prop_map(|pieces| pieces.concat())
    }

    fn value() -> impl Strategy<Value = Json> {
        let leaf = prop_oneof![
            4 => text().prop_map(Json::String),
            1 => any::<i64>().prop_map(|number| Json::Number(number.to_string())),
            1 => Just(Json::Null),
        ];
        leaf.prop_recursive(3, 20, 4, |inner| {
            prop_oneof![
                collection::vec(inner.clone(), 0..4).prop_map(Json::List),
                collection::btree_map(text(), inner, 0..4)
                    .prop_map(|members| Json::Object(members.into_iter().collect())),
            ]
        })
    }

    #[test]
    fn any_text_is_read_back_as_that_text() {
        let config = Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::with_cases(1500)
        };
        let outcome = TestRunner::new(config).run(&(value(), text()), |(value, text)| {
            let long = Json::Object(vec![("k".repeat(1100), value.clone())]);
            let mut yaml = Yaml::document(Kind::Tool, &text);
            yaml.verbatim("parameters", value.clone()).verbatim("long", long.clone());
            yaml.entry("name", "n").note(&text).commented_out(|off| _ = off.item(value.clone()));
            let file = File::parse("a.yaml".into(), yaml.as_str().as_bytes());
            let root = file.documents[0].root.to_json();
            assert_eq!((file.documents.len(), root.members().len()), (1, 5), "{}", yaml.as_str());
            assert_eq!((root.get("parameters"), root.get("long")), (Some(&value), Some(&long)));
            assert_eq!(template::parse(&literal(&text)), Ok(vec![Piece::Literal(text)]));
            Ok(())
        });
        outcome.unwrap();
    }
}
