//! Reads a text as a filter in a language that toolgate does not know, such as JQL, OData or Lucene.

use std::sync::LazyLock;

use regex::Regex;

use super::part::Part;

/// Stands for a reference in an [`outline`].
const HOLE: &str = "\0";

/// Two ways to cut a filter into conditions, each with what shows that a piece is one.
static READINGS: LazyLock<[[Regex; 2]; 2]> = LazyLock::new(|| {
    // As in `level is EMPTY AND …`, `active=true^…` and `(&(class=person)(…))`.
    let joined = [
        r#"(?i)\band\b|&&|[;^]|\)\(|,\s*""#,
        r#"[=<>~:]|\w\(|IN\d|(?i:\b(?:eq|ne|gt|ge|lt|le|in|is|like)\s)"#,
    ];
    // As in `is:public …`.
    let listed = [r"[\s+,&]", r"^\W*\p{L}[\w.]*[:=<>~!]+(?:[^/:=<>~!]|/[^/])"];
    [joined, listed].map(|it| it.map(|pattern| Regex::new(pattern).expect("the pattern is valid")))
});

/// What comes before a quoted operand, which may also open the text, as in `'li' in owners`. SQL may
/// put a letter before the quote, as in `N'…'`.
static ENDS_IN_OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(?:^|[=<>~:(\[,]|\b(?:and|or|not|eq|ne|gt|ge|lt|le|co|sw|ew|i?like|contains|has)\s)\s*[ne]?$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether a text has a whole condition beside its references, which confines the request whatever
/// they hold.
pub(super) fn has_fixed_condition(parts: &[Part]) -> bool {
    has_condition_in(&outline(parts))
}

fn has_condition_in(outline: &str) -> bool {
    READINGS.iter().any(|[separator, condition]| {
        separator.split(outline).any(|piece| !piece.contains(HOLE) && condition.is_match(piece))
    })
}

/// Whether a value could end the quotes around the part at `position`, and so undo a fixed condition,
/// or the comparison in which a trusted value stands.
pub(super) fn ends_quotes(parts: &[Part], position: usize, value: &str) -> bool {
    if !value.contains(['\'', '"', '\\']) || matches!(parts[position], Part::Secret(_)) {
        return false;
    }
    let (mut open, mut previous) = (None, ' ');
    let (before, after) = (outline(&parts[..position]), outline(&parts[position + 1..]));
    let follows_operator = |at: usize| ENDS_IN_OPERATOR.is_match(&before[..at]);
    for (at, c) in before.char_indices() {
        match open {
            Some((_, quote)) if c == quote => open = None,
            // A quote after a letter is an apostrophe.
            None if matches!(c, '\'' | '"')
                && (!previous.is_alphanumeric() || follows_operator(at)) =>
            {
                open = Some((at, c));
            }
            _ => {}
        }
        previous = c;
    }
    let Some((at, quote)) = open.filter(|(_, quote)| after.contains(*quote)) else { return false };
    // A doubled quote is how SQL and OData escape one, and elsewhere it only begins another string.
    let has_quote = value.replace(&String::from_iter([quote; 2]), "").contains(quote);
    let is_binding = parts[position].is_binding();
    let has_escape = match is_binding {
        // A Windows login, such as `CORP\li`, has a backslash.
        true => value.contains(&String::from_iter(['\\', quote])) || value.ends_with('\\'),
        false => value.contains('\\'),
    };
    (has_quote || has_escape)
        && ((is_binding && follows_operator(at))
            || has_condition_in(&[&*before, &after].join(HOLE)))
}

/// Joins the literal parts, with a [`HOLE`] for each reference. A step's output counts as a fixed value,
/// because `owner=${steps.user.id}` confines a request too.
pub(super) fn outline(parts: &[Part]) -> String {
    let pieces = parts.iter().map(|part| match part {
        Part::Literal(text) => text,
        Part::Output(_) => "0",
        _ => HOLE,
    });
    pieces.collect()
}
