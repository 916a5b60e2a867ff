//! A view's row rules, and the values that they stand for once the caller is known.

use std::cmp::Ordering;

use super::path::{PathError, Query, Scalar, member_step};
use super::rules::refuse_descent;
use super::string::equal;
use crate::error::Error;
use crate::grants::Grants;
use crate::json::{Decimal, Json};
use crate::template::{Scope, Trusted};

/// How upstreams write a flag without JSON's booleans.
const FLAGS: [&str; 8] = ["0", "1", "false", "true", "n", "y", "no", "yes"];

/// Which records a caller may see. The default lets every record through.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RowRules {
    /// The `where` of the view. Every condition must hold.
    pub(crate) all: Vec<RowCondition>,
    /// If there are any alternatives, at least one must hold.
    pub(crate) any_of: Vec<Alternative>,
}

/// One entry of `anyOf`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Alternative {
    pub(crate) requires: Grants,
    pub(crate) all: Vec<RowCondition>,
}

/// One entry of a `where`. It holds if some value at `path` equals some of `values`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RowCondition {
    /// The key as the manifest writes it.
    pub(crate) key: String,
    pub(crate) path: Query,
    pub(crate) values: Vec<RowValue>,
    /// If set, it is no error when no record has the member.
    pub(crate) optional: bool,
    /// The literals among `values`, which are the same for every caller.
    pub(super) literals: ValueSet,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RowValue {
    /// A string, a number, a boolean or `null`.
    Literal(Json),
    Trusted(Trusted),
}

/// The trusted values of a view's conditions for one caller, in the order of [`RowRules`].
#[derive(Clone, Debug)]
pub(super) struct BoundRows {
    pub(super) all: Vec<ValueSet>,
    /// `None` stands for an alternative that does not apply to this caller.
    pub(super) any_of: Vec<Option<Vec<ValueSet>>>,
}

/// The rule that hid a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HiddenBy {
    /// The condition at this position in the view's `where`.
    Where(usize),
    AnyOf,
}

impl RowRules {
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty() && self.any_of.is_empty()
    }

    /// Every condition: those of `where`, then those of each alternative.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &RowCondition> {
        self.all.iter().chain(self.any_of.iter().flat_map(|alternative| &alternative.all))
    }

    /// Fails with `forbidden` if `where` needs a trusted value that the caller lacks, or if any
    /// value that applies is unusable.
    pub(super) fn bind(
        &self,
        scope: &Scope,
        holds: &dyn Fn(&Grants) -> bool,
    ) -> Result<BoundRows, Error> {
        let all = self.all.iter().map(|it| it.bind(scope, false).map(Option::unwrap_or_default));
        let any_of = self.any_of.iter().map(|alternative| {
            if !holds(&alternative.requires) {
                return Ok(None);
            }
            let sets = alternative.all.iter().map(|condition| condition.bind(scope, true));
            Ok(sets.collect::<Result<Vec<_>, Error>>()?.into_iter().collect())
        });
        Ok(BoundRows {
            all: all.collect::<Result<_, _>>()?,
            any_of: any_of.collect::<Result<_, Error>>()?,
        })
    }
}

impl RowCondition {
    /// A key is a path if it is `$` or starts with `$.` or `$[`, and otherwise a member's name.
    pub(crate) fn new(key: &str, values: Vec<RowValue>, optional: bool) -> Result<Self, PathError> {
        let is_path = matches!(key.as_bytes(), [b'$'] | [b'$', b'.' | b'[', ..]);
        let path = if is_path { key.to_owned() } else { format!("${}", member_step(key)) };
        let path = Query::parse(&path).and_then(refuse_descent)?;
        let literals = values.iter().filter_map(|value| match value {
            RowValue::Literal(literal) => Some(literal.clone()),
            RowValue::Trusted(_) => None,
        });
        Ok(Self { key: key.to_owned(), path, literals: ValueSet::new(literals), values, optional })
    }

    /// Returns the caller's trusted values, or `None` if one is absent and `may_be_absent` is set.
    fn bind(&self, scope: &Scope, may_be_absent: bool) -> Result<Option<ValueSet>, Error> {
        let found = self.values.iter().filter_map(|value| match value {
            RowValue::Literal(_) => None,
            RowValue::Trusted(trusted) => Some(trusted.resolve(scope, may_be_absent)),
        });
        let found: Option<Vec<_>> = found.collect::<Result<Vec<_>, _>>()?.into_iter().collect();
        Ok(found.map(ValueSet::new))
    }
}

/// The values that a condition accepts. They are sorted, because a profile may list thousands.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ValueSet {
    /// The strings, and the digits of each integer, since an integer equals the string of its digits.
    texts: Vec<Vec<u8>>,
    numbers: Vec<Vec<u8>>,
    /// Some number has a fraction or an exponent, so an integer may equal it in another spelling.
    has_decimals: bool,
    /// Whether `false` and `true` are accepted.
    booleans: [bool; 2],
    has_null: bool,
}

impl ValueSet {
    fn new(values: impl IntoIterator<Item = Json>) -> Self {
        let mut set = Self::default();
        values.into_iter().for_each(|value| set.insert(value));
        set.texts.sort_unstable();
        set.numbers.sort_unstable_by(|left, right| compare_numbers(left, right));
        set
    }

    fn insert(&mut self, value: Json) {
        match value {
            Json::Null => self.has_null = true,
            Json::Bool(value) => self.booleans[usize::from(value)] = true,
            Json::String(text) => self.texts.push(text.into_bytes()),
            Json::Number(digits) => {
                let digits = digits.into_bytes();
                self.texts.extend(is_integer(&digits).then(|| digits.clone()));
                self.has_decimals |= !is_integer(&digits);
                self.numbers.push(digits);
            }
            Json::List(items) => items.into_iter().for_each(|item| self.insert(item)),
            Json::Object(_) => {}
        }
    }

    #[inline(always)]
    fn contains(&self, value: &Scalar<'_>) -> bool {
        match value {
            Scalar::Null => self.has_null,
            Scalar::Bool(value) => self.booleans[usize::from(*value)],
            Scalar::String(text) => self.has_text(text),
            Scalar::Number(digits) if is_integer(digits) => {
                self.has_text(digits) || (self.has_decimals && self.has_number(digits))
            }
            Scalar::Number(digits) => self.has_number(digits),
        }
    }

    #[inline(always)]
    fn has_text(&self, text: &[u8]) -> bool {
        // A few comparisons for equality are faster than a search that has to order the texts.
        if self.texts.len() <= 8 {
            for own in &self.texts {
                if equal(own, text) {
                    return true;
                }
            }
            return false;
        }
        self.texts.binary_search_by(|own| (**own).cmp(text)).is_ok()
    }

    fn has_number(&self, digits: &[u8]) -> bool {
        self.numbers.binary_search_by(|own| compare_numbers(own, digits)).is_ok()
    }
}

/// The values that one condition accepts from one caller.
#[derive(Clone, Copy)]
pub(super) struct Accepted<'a> {
    pub(super) literals: &'a ValueSet,
    pub(super) trusted: &'a ValueSet,
}

impl Accepted<'_> {
    #[inline(always)]
    pub(super) fn contains(self, value: &Scalar<'_>) -> bool {
        self.literals.contains(value) || self.trusted.contains(value)
    }

    /// Whether it accepts the value that a text of CSV or XML stands for.
    #[inline(never)]
    pub(super) fn contains_spelled(self, text: &Scalar<'_>) -> bool {
        text.spelled().is_some_and(|value| self.contains(&value))
    }

    /// Whether the literals are a flag in one type and this value is a flag in another, as `false` and
    /// `0` are. Such a rule could never hold.
    #[inline(never)]
    pub(super) fn is_mistyped(self, value: &Scalar<'_>, is_untyped: bool) -> bool {
        let ValueSet { texts, booleans, .. } = self.literals;
        let spells_flag =
            |text: &[u8]| FLAGS.iter().any(|it| text.eq_ignore_ascii_case(it.as_bytes()));
        let spelled = value.spelled().filter(|_| is_untyped);
        match spelled.as_ref().unwrap_or(value) {
            Scalar::Null => false,
            Scalar::Bool(_) if is_untyped => false,
            Scalar::Bool(_) => !booleans.contains(&true) && texts.iter().any(|it| spells_flag(it)),
            other => booleans.contains(&true) && texts.is_empty() && spells_flag(other.text()),
        }
    }

    /// A trusted value is never `null`.
    pub(super) fn has_null(self) -> bool {
        self.literals.has_null
    }
}

/// Whether a JSON number is written with no fraction and no exponent.
fn is_integer(number: &[u8]) -> bool {
    number.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-'))
}

fn compare_numbers(left: &[u8], right: &[u8]) -> Ordering {
    Decimal::new(left).compare(&Decimal::new(right))
}
