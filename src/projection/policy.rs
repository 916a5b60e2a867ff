//! The parts of a `Policy` that act on a result: `neverReturn` and `scrub`.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex, RegexSet};

use super::escape::unescape;
use super::fields::{FieldError, FieldErrorKind, View};
use super::path::{Query, Step};
use super::prose::columns;
use crate::grants::Grants;
use crate::scrub::{Scrubber, replace};

/// How many more times a text is decoded to look for finds, when it quotes JSON within JSON.
const MAX_INNER_ESCAPES: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct ResultPolicy {
    /// The name of the `Policy` document.
    pub(crate) name: String,
    pub(crate) never_return: MemberPatterns,
    pub(crate) scrub: Option<ScrubRule>,
}

impl ResultPolicy {
    pub(crate) fn hides_values(&self) -> bool {
        !self.never_return.written.is_empty() || self.scrub.is_some()
    }

    /// Fails if the entry at `index` names a member that is never returned, or gives one such a name.
    /// The message names `view`.
    pub(crate) fn check_path(
        &self,
        index: usize,
        path: &Query,
        rename: Option<&str>,
        view: Option<&View>,
    ) -> Result<(), FieldError> {
        let renamed = rename.filter(|name| self.never_return.matches(name));
        let (verb, member, fix) = match (self.never_return.find_in(path.steps()), renamed) {
            (Some(member), _) => (
                "names",
                member,
                "remove that member from the path; a mask does not make it allowed",
            ),
            (None, Some(name)) => ("is renamed", name, "choose another name, or remove the entry"),
            (None, None) => return Ok(()),
        };
        let within = view.map(|view| format!(" in {view}")).unwrap_or_default();
        let message = format!(
            "`{}`{within} {verb} `{member}`, which the policy `{}` never returns",
            path.as_str(),
            self.name
        );
        Err(FieldError::new(index, FieldErrorKind::NeverReturn, message, fix))
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct ScrubRule {
    pub(crate) scrubber: Scrubber,
    /// The exact names of members whose values are left alone.
    pub(crate) except: Vec<String>,
    /// Nothing is scrubbed for a caller who holds all of these.
    pub(crate) unmask_for: Option<Grants>,
}

/// Patterns for member names. `*` stands for any text. Letter case, spaces, `_`, `-` and a leading `@`
/// do not count.
#[derive(Debug, Default)]
pub(crate) struct MemberPatterns {
    written: Vec<String>,
    set: RegexSet,
}

impl PartialEq for MemberPatterns {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl MemberPatterns {
    /// Fails only if the patterns are too large to compile.
    pub(crate) fn new(written: Vec<String>) -> Result<Self, regex::Error> {
        let regex = |pattern: &String| {
            let parts: Vec<_> = Self::fold(pattern).split('*').map(regex::escape).collect();
            format!("(?s)^{}$", parts.join(".*"))
        };
        Ok(Self { set: RegexSet::new(written.iter().map(regex))?, written })
    }

    pub(crate) fn written(&self) -> &[String] {
        &self.written
    }

    /// A flattened column such as `user.password`, or a prefixed name such as `x:password`, also
    /// matches by each of its parts.
    pub(crate) fn matches(&self, name: &str) -> bool {
        let is_match = |name| self.set.is_match(&Self::fold(name));
        let mut parts = name.split(['.', ':']).filter(|part| part.len() < name.len());
        !self.written.is_empty() && (is_match(name) || parts.any(is_match))
    }

    /// The form in which names and patterns are compared.
    pub(crate) fn fold(name: &str) -> String {
        let counted =
            name.trim_start_matches('@').chars().filter(|c| !matches!(c, ' ' | '_' | '-'));
        counted.flat_map(char::to_lowercase).collect()
    }

    /// The first matching name that a path steps to or that one of its filters reads.
    pub(super) fn find_in<'a>(&self, steps: &'a [Step]) -> Option<&'a str> {
        steps.iter().find_map(|step| {
            let mut read = step.filters().flat_map(|filter| filter.reads());
            let named = step.names().find(|name| self.matches(name));
            named.or_else(|| read.find_map(|(_, steps)| self.find_in(steps)))
        })
    }
}

/// A tool's policies, as they apply to one caller.
#[derive(Clone, Copy, Default)]
pub(super) struct Policies<'a> {
    pub(super) all: &'a [Arc<ResultPolicy>],
    /// The indexes of the policies whose `scrub.unmaskFor` the caller holds.
    pub(super) lifted: &'a [usize],
}

impl<'a> Policies<'a> {
    pub(super) fn never_returns(self, name: &str) -> bool {
        self.all.iter().any(|policy| policy.never_return.matches(name))
    }

    /// Whether a text quotes JSON, a printed map, XML or a table that has a member which is never
    /// returned.
    pub(super) fn is_quoted_in(self, text: &str) -> bool {
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            let quoted = r#"["']((?:[^"'\\]|\\+u[[:xdigit:]]{4})+)\\*["']\s*(?::|=>)"#;
            let closing_tag = r"<\\*/([\w.:-]+)\s*>";
            let attribute = r#"\s([\w.:-]+)=\\*["']"#;
            let java_field = r"[{(,] ?([\w$.-]+)=";
            let forms = [quoted, closing_tag, attribute, java_field];
            Regex::new(&forms.join("|")).expect("the pattern is valid")
        });
        // As JavaScript prints an object. Outside braces, that would be ordinary prose.
        static BARE_KEY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[{,]\s*([\w$.-]+):").expect("the pattern is valid"));
        let braced = || text.get(text.find('{')?..text.rfind('}').unwrap_or(text.len()));
        let has_key = |pattern: &Regex, text: &str| {
            let mut keys = pattern.captures_iter(text).map(|found| found.extract::<1>().1);
            keys.any(|[key]| self.never_returns(&decode_key(key)))
        };
        self.drops_members()
            && (has_key(&KEY, text)
                || braced().is_some_and(|inside| has_key(&BARE_KEY, inside))
                || columns(text).any(|name| self.never_returns(name)))
    }

    pub(super) fn drops_members(self) -> bool {
        self.all.iter().any(|policy| !policy.never_return.written.is_empty())
    }

    pub(super) fn scrubs(self) -> bool {
        self.scrubbers(None).next().is_some()
    }

    fn scrubbers(self, member: Option<&str>) -> impl Iterator<Item = &'a Scrubber> {
        let applying = self.all.iter().enumerate().filter(move |(i, _)| !self.lifted.contains(i));
        applying
            .filter_map(|(_, policy)| policy.scrub.as_ref())
            .filter(move |rule| !rule.except.iter().any(|name| Some(&**name) == member))
            .map(|rule| &rule.scrubber)
    }

    /// Whether a number under this member, or under any member for `None`, could be replaced.
    pub(super) fn may_scrub_numbers(self, member: Option<&str>) -> bool {
        self.scrubbers(member).any(|it| member.is_none_or(|name| it.may_replace_numbers(name)))
    }

    /// Whether a member such as `mobile` is a label, and neither it nor the one inside it is excepted.
    pub(super) fn labels(self, member: &str, inner: &str) -> bool {
        let is_excepted = |name| self.scrubbers(Some(name)).count() < self.scrubbers(None).count();
        self.may_scrub_numbers(Some(member)) && !is_excepted(member) && !is_excepted(inner)
    }

    /// Returns the placeholder for a JSON number whose member's name says what it is.
    pub(super) fn scrub_number(self, digits: &str, member: &str) -> Option<&'a str> {
        self.scrubbers(Some(member)).find_map(|scrubber| scrubber.number(digits, member))
    }

    /// Replaces each find in a decoded text. `member` is the name of the member that holds it.
    pub(super) fn scrub<'t>(self, text: &'t str, member: Option<&str>) -> Cow<'t, str> {
        let mut scrubbed = self.replace_finds(text, member);
        // A text that quotes JSON has escapes of its own, such as `\u0040`, which can hide a find.
        // It is returned decoded only if decoding shows one.
        let mut decoded: Option<String> = None;
        for _ in 0..MAX_INNER_ESCAPES {
            let Some(inner) = decode_escapes(decoded.as_deref().unwrap_or(&scrubbed)) else {
                break;
            };
            decoded = match self.replace_finds(&inner, member) {
                Cow::Borrowed(_) => Some(inner),
                Cow::Owned(replaced) => {
                    scrubbed = Cow::Owned(replaced);
                    None
                }
            };
        }
        scrubbed
    }

    fn replace_finds<'t>(self, text: &'t str, member: Option<&str>) -> Cow<'t, str> {
        let mut finds = Vec::new();
        self.scrubbers(member).for_each(|scrubber| scrubber.find(text, member, &mut finds));
        replace(text, &mut finds)
    }
}

/// Decodes the `\u` escapes of a quoted key. Each level of quoting has doubled their backslashes.
fn decode_key(key: &str) -> Cow<'_, str> {
    if !key.contains('\\') {
        return key.into();
    }
    let mut chars: Vec<_> = key.chars().collect();
    chars.dedup_by(|next, previous| (*previous, *next) == ('\\', '\\'));
    decode_escapes(&String::from_iter(chars)).map_or(key.into(), Cow::Owned)
}

/// Decodes the JSON escapes in a text, and leaves other backslashes, such as those of a Windows path.
/// Returns `None` if there is no escape.
fn decode_escapes(text: &str) -> Option<String> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:\\u[[:xdigit:]]{4}|\\["\\/bfnrt])+"#).expect("the pattern is valid")
    });
    memchr::memchr(b'\\', text.as_bytes())?;
    let mut buffer = Vec::new();
    let decoded = ESCAPES.replace_all(text, |run: &Captures| {
        let is_decoded = unescape(run[0].as_bytes(), &mut buffer).is_ok();
        if is_decoded { String::from_utf8_lossy(&buffer).into_owned() } else { run[0].to_owned() }
    });
    (decoded != text).then(|| decoded.into_owned())
}
