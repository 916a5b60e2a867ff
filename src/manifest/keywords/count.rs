//! Recognises names that suggest a count, a total or a cursor. The guess only causes a warning.

use super::words::{among, words};

const COUNTS: &str =
    "count counts cnt total totals sum num pages 总数 總數 总条数 总页数 数量 數量 合计 合計";
/// These words name no particular thing, so beside a list they mean its items.
const ITEMS: &str = "result results row rows item items record records page element elements \
    hit hits entry entries match matches found size filtered table odata all of";

/// Whether a member's name looks like a count or a total of anything.
pub(crate) fn looks_like_count(name: &str) -> bool {
    let words = words(name);
    // `pageNum` and `orderNum` are ordinals, unlike `numFound`.
    let counts = |(at, word): (usize, &String)| among(COUNTS, word) && (word != "num" || at == 0);
    words.iter().enumerate().any(counts)
}

/// Whether a member's name looks like a paging cursor, which often holds values of the page's last
/// record. A page number or a flag such as `hasNext` holds none.
pub(crate) fn looks_like_cursor(name: &str) -> bool {
    let words = words(name);
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["has" | "is", ..] => false,
        ["next"]
        | ["next", .., "url" | "link" | "token" | "key" | "id"]
        | [.., "page", "token"] => true,
        words => words.contains(&"cursor"),
    }
}

/// Whether a count's name says that it counts the items of the member `list`, or names nothing else.
pub(crate) fn counts_items_of(name: &str, list: &str) -> bool {
    let list = words(list);
    let is_listed = |word: &str| list.iter().any(|own| own.starts_with(word.trim_end_matches('y')));
    words(name).iter().all(|word| among(COUNTS, word) || among(ITEMS, word) || is_listed(word))
}

#[cfg(test)]
mod tests {
    use super::{counts_items_of, looks_like_count, looks_like_cursor};

    #[test]
    fn a_count_is_told_from_an_ordinal_and_from_a_word_that_contains_one() {
        for name in ["total", "total_count", "numFound", "@odata.count", "totalAmount", "总数"] {
            assert!(looks_like_count(name), "{name}");
        }
        for name in ["pageNum", "page", "pageSize", "account", "country", "summary", "discount"] {
            assert!(!looks_like_count(name), "{name}");
        }
    }

    #[test]
    fn a_cursor_is_told_from_a_flag_and_from_a_page_number() {
        assert!(
            ["next", "next_url", "endCursor", "nextPageToken"].into_iter().all(looks_like_cursor)
        );
        assert!(
            !["hasMore", "hasNext", "nextPage", "nextVisit"].into_iter().any(looks_like_cursor)
        );
    }

    #[test]
    fn a_count_of_something_else_does_not_count_the_list() {
        let names = ["total", "companyCount", "totalRows", "loginCount"];
        assert_eq!(names.map(|name| counts_items_of(name, "companies")), [true, true, true, false]);
    }
}
