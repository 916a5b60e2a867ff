//! Checks a view's row rules against the record that the lock file describes.

use super::result::PathRole;
use super::steps::PathCheck;
use super::{Compatibility, Shape};
use crate::json::Json;
use crate::projection::{RowCondition, RowRules, RowValue};
use crate::schema::Types;
use crate::template::Trusted;

/// Every condition, with the position of its key.
pub(super) fn keys(rules: &RowRules) -> impl Iterator<Item = (PathRole, &RowCondition)> {
    let alternatives = rules.any_of.iter().enumerate().map(|(index, it)| (Some(index), &it.all));
    std::iter::once((None, &rules.all)).chain(alternatives).flat_map(|(alternative, all)| {
        all.iter().map(move |it| (PathRole::RowKey { alternative, key: it.key.clone() }, it))
    })
}

/// Reports a key that the record lacks, and one whose values can equal none that the rule gives.
pub(super) fn check(
    check_result: &mut Compatibility,
    check: &PathCheck,
    condition: &RowCondition,
    record: &Shape,
) {
    let ends = check.follow(check_result, condition.path.steps(), record, |_, _| {});
    let found = ends.iter().fold(Types::NONE, |all, end| all | end.shape.types());
    let wanted = condition.values.iter().fold(Types::NONE, |all, it| all | equal_types(it));
    // A rule that gives only `null` asks whether the member is set, which suits any type.
    let Some(end) = ends.first().filter(|_| wanted != Types::NONE && !found.overlaps(wanted))
    else {
        return;
    };
    let fix = match end.shape.non_null_types() {
        Types::LIST => format!("write the key as `{}[*]`, to compare each item", end.path),
        Types::OBJECT => format!("name one of its members, as in `{}.NAME`", end.path),
        _ => "give a value of that type, or compare another member".into(),
    };
    check.wrong_kind(check_result, end, "never equals what the rule gives", fix);
}

/// The types of the values that may equal this one. An integer equals the string of its digits.
fn equal_types(value: &RowValue) -> Types {
    let is_integer = |text: &str| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    match value {
        RowValue::Trusted(Trusted::Profile(_)) => Types::STRING | Types::NUMBER | Types::BOOLEAN,
        RowValue::Trusted(_) => Types::STRING | Types::INTEGER,
        RowValue::Literal(Json::Null) => Types::NONE,
        RowValue::Literal(Json::String(text) | Json::Number(text)) if is_integer(text) => {
            Types::STRING | Types::INTEGER
        }
        RowValue::Literal(other) => Types::of(other),
    }
}
