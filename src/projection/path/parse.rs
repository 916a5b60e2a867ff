//! The grammar of a path, outside its filters, with messages that say where and what to write.

use super::{Filter, PathError, Query, Selector, Step};
use crate::projection::scan::MAX_DEPTH;

/// RFC 9535 allows an index only in the range that a double holds exactly.
const MAX_INDEX: u64 = (1 << 53) - 1;

pub(super) type Parsing<T> = Result<T, PathError>;

pub(super) struct Parser<'a> {
    text: &'a str,
    pub(super) rest: &'a str,
    pub(super) nesting: usize,
    descends: bool,
}

pub(super) fn query(text: &str) -> Parsing<Query> {
    let mut parser = Parser { text, rest: text, nesting: 0, descends: false };
    if !parser.eat("$") {
        let bare = text.trim().replace("[]", "[*]");
        let root = match bare.chars().next() {
            Some('$') => "",
            None | Some('.' | '[') => "$",
            Some(_) => "$.",
        };
        return Err(parser
            .problem("a path starts with `$`")
            .fixed_by(format!("write `{root}{bare}`")));
    }
    let steps = parser.steps()?;
    if !parser.rest.is_empty() {
        let fix =
            "put a name that is not all letters, digits and `_` in brackets: `$['user-name']`";
        return Err(parser.problem("expected `.`, `[` or the end of the path").fixed_by(fix));
    }
    Ok(Query { text: text.into(), steps, descends: parser.descends })
}

impl PathError {
    pub(super) fn fixed_by(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn problem(&self, what: &str) -> PathError {
        let place = match self.rest {
            "" => "at its end".to_owned(),
            _ => format!("at character {}", self.since(self.text).chars().count() + 1),
        };
        PathError {
            message: format!("`{}` is not a valid JSONPath {place}: {what}", self.text),
            fix: None,
        }
    }

    /// What has been read since `rest` was `earlier`.
    pub(super) fn since(&self, earlier: &'a str) -> &'a str {
        &earlier[..earlier.len() - self.rest.len()]
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let before = self.rest;
        self.rest = before.trim_start_matches(wanted);
        self.since(before)
    }

    pub(super) fn spaces(&mut self) {
        self.take_while(|c| matches!(c, ' ' | '\t' | '\n' | '\r'));
    }

    /// Eats `token` with the spaces on both sides of it, or nothing.
    pub(super) fn eat_spaced(&mut self, token: &str) -> bool {
        let before = self.rest;
        self.spaces();
        let found = self.eat(token);
        if found {
            self.spaces();
        } else {
            self.rest = before;
        }
        found
    }

    pub(super) fn close(&mut self, bracket: &str) -> Parsing<()> {
        self.spaces();
        if self.eat(bracket) { Ok(()) } else { Err(self.problem(&format!("expected `{bracket}`"))) }
    }

    pub(super) fn steps(&mut self) -> Parsing<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            let before = self.rest;
            self.spaces();
            let descendant = self.eat("..");
            let selectors = if self.eat("[") {
                self.union()?
            } else if descendant || self.eat(".") {
                vec![self.shorthand()?]
            } else {
                self.rest = before;
                return Ok(steps);
            };
            if steps.len() == MAX_DEPTH {
                return Err(self.problem(&format!("it has more than {MAX_DEPTH} steps")));
            }
            self.descends |= descendant;
            steps.push(Step { selectors, descendant });
        }
    }

    fn shorthand(&mut self) -> Parsing<Selector> {
        if self.eat("*") {
            return Ok(Selector::Wildcard);
        }
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
        if !self.rest.starts_with(|c: char| in_name(c) && !c.is_ascii_digit()) {
            let fix =
                "write a member as `.name` or `['any name']`, and an item as `[0]`, with no dot";
            return Err(self.problem("expected a name or `*` after the dot").fixed_by(fix));
        }
        Ok(Selector::Name(self.take_while(in_name).to_owned()))
    }

    fn union(&mut self) -> Parsing<Vec<Selector>> {
        self.spaces();
        let mut selectors = vec![self.selector()?];
        while self.eat_spaced(",") {
            selectors.push(self.selector()?);
        }
        self.close("]")?;
        Ok(selectors)
    }

    fn selector(&mut self) -> Parsing<Selector> {
        if self.eat("*") {
            return Ok(Selector::Wildcard);
        }
        if self.eat_spaced("?") {
            return Filter::parse(self).map(Selector::Filter);
        }
        if let Some(name) = self.string()? {
            return Ok(Selector::Name(name));
        }
        let start = self.index()?;
        if !self.eat_spaced(":") {
            return start.map(Selector::Index).ok_or_else(|| {
                self.problem("expected a quoted name, an index, a slice, `*` or a filter")
                    .fixed_by("write `['id','name']` for members, and `[*]` for every item")
            });
        }
        let end = self.index()?;
        let step = if self.eat_spaced(":") { self.index()? } else { None };
        Ok(Selector::Slice { start, end, step: step.unwrap_or(1) })
    }

    fn index(&mut self) -> Parsing<Option<i64>> {
        let digits = self.take_while(|c| c == '-' || c.is_ascii_digit());
        match digits.parse::<i64>() {
            Ok(index) if index.unsigned_abs() <= MAX_INDEX && index.to_string() == digits => {
                Ok(Some(index))
            }
            _ if digits.is_empty() => Ok(None),
            _ => Err(self.problem("an index is a whole number under 2^53, with no leading zero")),
        }
    }

    /// A quoted string, if one starts here. Its escapes are JSON's, apart from the quote.
    pub(super) fn string(&mut self) -> Parsing<Option<String>> {
        let mut chars = self.rest.chars();
        let Some(quote @ ('\'' | '"')) = chars.next() else { return Ok(None) };
        let mut json = String::from('"');
        loop {
            match chars.next() {
                None => return Err(self.problem("this quote is never closed")),
                Some(c) if c == quote => break,
                Some('"') => json.push_str("\\\""),
                Some('\\') => match (quote, chars.next()) {
                    ('\'', Some('\'')) => json.push('\''),
                    ('\'', Some('"')) => {
                        return Err(self.problem("`\"` takes no backslash in single quotes"));
                    }
                    (_, escaped) => json.extend(['\\'].into_iter().chain(escaped)),
                },
                Some(c) => json.push(c),
            }
        }
        json.push('"');
        let text = serde_json::from_str(&json).map_err(|_| {
            self.problem("this string has an unknown escape or a control character")
                .fixed_by("write a backslash as `\\\\`, in a regular expression too")
        })?;
        self.rest = chars.as_str();
        Ok(Some(text))
    }
}
