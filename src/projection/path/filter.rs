//! The grammar of a filter. Its types leave no room for an ill-typed expression.

use std::sync::Arc;

use super::parse::{Parser, Parsing};
use super::pattern::Pattern;
use super::{Selector, Step};
use crate::json::Json;

/// Parsing and evaluating both recurse once for each level.
const MAX_NESTING: usize = 32;

/// Two filters are equal when they differ only in spacing and quoting.
#[derive(Clone, Debug)]
pub(crate) struct Filter {
    text: Box<str>,
    pub(super) test: Arc<Test>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    /// Holds an [`Operand::Count`].
    Exists(Operand),
    Compare(Operand, Comparison, Operand),
    Matches(Operand, Pattern),
    /// The pattern comes from the document. `whole` is `match` rather than `search`.
    MatchesOperand {
        subject: Operand,
        pattern: Operand,
        whole: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Debug, PartialEq)]
pub(super) enum Operand {
    Literal(Json),
    /// The node that a path selects, if it selects exactly one.
    Value(Subpath),
    Count(Subpath),
    Length(Box<Operand>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Subpath {
    /// Starts with `$` rather than `@`.
    pub(super) from_root: bool,
    pub(super) steps: Vec<Step>,
}

impl Filter {
    pub(super) fn parse(parser: &mut Parser<'_>) -> Parsing<Self> {
        let start = parser.rest;
        let test = Arc::new(parser.nested(Parser::any)?);
        Ok(Self { text: parser.since(start).into(), test })
    }

    /// The expression as it was written, without its `?`.
    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.test == other.test
    }
}

impl Subpath {
    /// Whether it can select one value at most.
    pub(super) fn is_singular(&self) -> bool {
        self.steps.iter().all(|step| {
            !step.descendant
                && matches!(step.selectors[..], [Selector::Name(_) | Selector::Index(_)])
        })
    }
}

impl Operand {
    /// Whether it is the same for every item that a filter looks at.
    pub(super) fn reads_root(&self) -> bool {
        match self {
            Self::Literal(_) => false,
            Self::Value(path) | Self::Count(path) => path.from_root,
            Self::Length(inner) => inner.reads_root(),
        }
    }
}

impl Parser<'_> {
    fn nested<T>(&mut self, parse: fn(&mut Self) -> Parsing<T>) -> Parsing<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.problem(&format!("a filter nests deeper than {MAX_NESTING}")));
        }
        self.nesting += 1;
        self.spaces();
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    fn joined(
        &mut self,
        by: &str,
        parse: fn(&mut Self) -> Parsing<Test>,
        join: fn(Vec<Test>) -> Test,
    ) -> Parsing<Test> {
        let mut tests = vec![parse(self)?];
        while self.eat_spaced(by) {
            tests.push(parse(self)?);
        }
        Ok(if tests.len() == 1 { tests.remove(0) } else { join(tests) })
    }

    fn any(&mut self) -> Parsing<Test> {
        self.joined("||", |parser| parser.joined("&&", Self::term, Test::All), Test::Any)
    }

    fn term(&mut self) -> Parsing<Test> {
        if self.eat_spaced("!") {
            let test =
                self.test()?.ok_or_else(|| self.problem("expected a path or `(` after `!`"))?;
            return Ok(Test::Not(Box::new(test)));
        }
        let left = match self.subpath()? {
            Some(path) if !self.rest.trim_start().starts_with(['=', '!', '<', '>']) => {
                return Ok(Test::Exists(Operand::Count(path)));
            }
            Some(path) => self.singular(path)?,
            None => match self.test()? {
                Some(test) => return Ok(test),
                None => self.operand()?,
            },
        };
        let comparisons = [
            ("==", Comparison::Equal),
            ("!=", Comparison::NotEqual),
            ("<=", Comparison::LessOrEqual),
            (">=", Comparison::GreaterOrEqual),
            ("<", Comparison::Less),
            (">", Comparison::Greater),
        ];
        match comparisons.into_iter().find(|(sign, _)| self.eat_spaced(sign)) {
            Some((_, comparison)) => Ok(Test::Compare(left, comparison, self.operand()?)),
            None => Err(self.problem("expected `==`, `!=`, `<`, `<=`, `>` or `>=`")),
        }
    }

    /// What is true or false with no comparison, if one starts here.
    fn test(&mut self) -> Parsing<Option<Test>> {
        let whole = self.rest.starts_with("match(");
        let test = if self.eat("(") {
            self.nested(Self::any)?
        } else if self.eat("match(") || self.eat("search(") {
            let subject = self.nested(Self::operand)?;
            if !self.eat_spaced(",") {
                return Err(self.problem("expected `,` and a regular expression"));
            }
            match self.operand()? {
                Operand::Literal(Json::String(source)) => {
                    let pattern = Pattern::new(&source, whole)
                        .map_err(|why| self.problem(&why.to_string()))?;
                    Test::Matches(subject, pattern)
                }
                pattern => Test::MatchesOperand { subject, pattern, whole },
            }
        } else {
            return Ok(self.subpath()?.map(|path| Test::Exists(Operand::Count(path))));
        };
        self.close(")")?;
        Ok(Some(test))
    }

    fn subpath(&mut self) -> Parsing<Option<Subpath>> {
        let from_root = self.eat("$");
        Ok(if from_root || self.eat("@") {
            Some(Subpath { from_root, steps: self.steps()? })
        } else {
            None
        })
    }

    fn singular(&self, path: Subpath) -> Parsing<Operand> {
        if path.is_singular() {
            return Ok(Operand::Value(path));
        }
        let fix =
            "use names and indexes only, or test the items with a filter: `@.tags[?@ == 'vip']`";
        Err(self.problem("a path that is compared must select one value at most").fixed_by(fix))
    }

    fn operand(&mut self) -> Parsing<Operand> {
        if let Some(path) = self.subpath()? {
            return self.singular(path);
        }
        if let Some(text) = self.string()? {
            return Ok(Operand::Literal(Json::String(text)));
        }
        let argument =
            |parser: &mut Self| parser.subpath()?.ok_or_else(|| parser.problem("expected a path"));
        let function = if self.eat("length(") {
            Operand::Length(Box::new(self.nested(Self::operand)?))
        } else if self.eat("count(") {
            Operand::Count(self.nested(argument)?)
        } else if self.eat("value(") {
            Operand::Value(self.nested(argument)?)
        } else {
            return self.literal().map(Operand::Literal);
        };
        self.close(")")?;
        Ok(function)
    }

    fn literal(&mut self) -> Parsing<Json> {
        let start = self.rest;
        let word =
            self.take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '+' | '.'));
        Json::parse(word.as_bytes(), 0).map_err(|_| {
            let is_call = self.rest.starts_with('(');
            self.rest = start;
            if is_call {
                self.problem(&format!("`{word}` is no function that gives a value"))
                    .fixed_by("compare `length`, `count` or `value`; test with `match` or `search`")
            } else {
                self.problem(
                    "expected a path, a quoted string, a number, `true`, `false` or `null`",
                )
                .fixed_by("write a member as `@.status` and a string as `'open'`")
            }
        })
    }
}
