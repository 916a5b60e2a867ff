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
/// or the condition in which a trusted value stands.
pub(super) fn ends_quotes(parts: &[Part], position: usize, value: &str) -> bool {
    let stand_in = match parts[position] {
        _ if !value.contains(['\'', '"', '\\']) => return false,
        Part::Argument(_) | Part::PageToken(_) | Part::RequestId => HOLE,
        Part::Output(_) | Part::Trusted { .. } => "0",
        Part::Literal(_) | Part::Secret(_) => return false,
    };
    let (mut open, mut previous) = (None, ' ');
    let (before, after) = (outline(&parts[..position]), outline(&parts[position + 1..]));
    for c in before.chars() {
        match open {
            Some(quote) if c == quote => open = None,
            // A quote after a letter is an apostrophe.
            None if matches!(c, '\'' | '"') && !previous.is_alphanumeric() => open = Some(c),
            _ => {}
        }
        previous = c;
    }
    let is_closed = |quote: &char| after.contains(*quote);
    // A doubled quote is how SQL and OData escape one, and elsewhere it only begins another string.
    let escapes = |quote: char| {
        value.replace(&String::from_iter([quote; 2]), "").contains(quote)
            || value.contains(&String::from_iter(['\\', quote]))
            || value.ends_with('\\')
    };
    open.filter(is_closed).is_some_and(escapes) && has_condition_in(&[before, after].join(stand_in))
}

/// Joins the literal parts, with a [`HOLE`] for each reference. A step's output counts as a fixed value,
/// because `owner=${steps.user.id}` confines a request too.
fn outline(parts: &[Part]) -> String {
    let pieces = parts.iter().map(|part| match part {
        Part::Literal(text) => text,
        Part::Output(_) => "0",
        _ => HOLE,
    });
    pieces.collect()
}
