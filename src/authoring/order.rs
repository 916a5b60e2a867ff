//! Equality and order of JSON values, as a filter sees them: numbers as exact decimals, so that two
//! long ids differ and `1.50` is `1.5`, and an object's members in any order.

use std::cmp::Ordering;
use std::sync::LazyLock;

use crate::json::Json;
use crate::projection::Query;

static TESTS: LazyLock<[(Ordering, Query); 3]> = LazyLock::new(|| {
    [(Ordering::Equal, "=="), (Ordering::Less, "<"), (Ordering::Greater, ">")].map(
        |(order, sign)| {
            (order, Query::parse(&format!("$[?@[0] {sign} @[1]]")).expect("this path is valid"))
        },
    )
});

/// `None` for two values that differ and have no order.
pub(super) fn order(left: &Json, right: &Json) -> Option<Ordering> {
    if left == right {
        return Some(Ordering::Equal);
    }
    let pairs = Json::List(vec![Json::List(vec![left.clone(), right.clone()])]);
    TESTS.iter().find(|(_, test)| !test.select(&pairs).is_empty()).map(|(order, _)| *order)
}

pub(super) fn same(left: &Json, right: &Json) -> bool {
    order(left, right) == Some(Ordering::Equal)
}
