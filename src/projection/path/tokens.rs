//! Splits a path into tokens before `jsonpath-rust` sees it. This enforces the nesting limit, and
//! refuses typos that the library would accept: it reads `$.id name` as the member `id name`.

use std::ops::Range;

const MAX_NESTING: usize = 32;
const FUNCTIONS: [&str; 5] = ["length", "count", "value", "match", "search"];

/// Why a path does not load.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct PathError {
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

impl PathError {
    pub(super) fn new(path: &str, offset: usize, cause: &str) -> Self {
        let position = match offset == path.len() {
            true => "at its end".to_owned(),
            false => format!("at character {}", path[..offset].chars().count() + 1),
        };
        Self { message: format!("`{path}` is not a valid JSONPath {position}: {cause}"), fix: None }
    }

    pub(super) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenKind {
    /// `.name` or `.*`, with one dot or two.
    Dotted,
    Number,
    /// An unquoted word, which is valid nowhere.
    BareWord,
    /// The `?` that opens a filter.
    Filter,
    /// A function's name with its `(`.
    Call,
    Other,
}

pub(super) struct Token {
    pub(super) kind: TokenKind,
    pub(super) bytes: Range<usize>,
    /// The index of the next token. For a filter or a call, that is the next one outside it.
    pub(super) next: usize,
}

pub(super) fn tokenize(path: &str) -> Result<Vec<Token>, PathError> {
    let (mut tokens, mut at) = (Vec::<Token>::new(), 0);
    // Each bracket or filter that is still open: its token's index, its closer and its nesting.
    let mut open = Vec::<(usize, char, usize)>::new();
    while let Some(first) = path[at..].chars().next() {
        let begins_step = path[at..].trim_start_matches(is_space).starts_with(['.', '[']);
        if open.is_empty() && at > 0 && !begins_step {
            let fix =
                "put a name that is not all letters, digits and `_` in brackets: `$['user-name']`";
            return Err(
                PathError::new(path, at, "expected `.`, `[` or the end of the path").with_fix(fix)
            );
        }
        let (kind, length) = read_token(path, at, first)?;
        let index = tokens.len();
        if matches!(first, ',' | ']')
            && let Some((filter, ..)) = open.pop_if(|it| it.1 == ',')
        {
            tokens[filter].next = index;
        }
        let nesting = open.last().map_or(0, |&(.., nesting)| nesting);
        match (kind, first, &mut open[..]) {
            (TokenKind::Filter, ..) => open.push((index, ',', nesting + 1)),
            (TokenKind::Call, ..) | (_, '(', _) => open.push((index, ')', nesting + 1)),
            (_, '[', _) => open.push((index, ']', nesting)),
            (_, ')' | ']', &mut [.., (opener, closer, _)]) => {
                if closer != first {
                    break;
                }
                if tokens[opener].kind == TokenKind::Call {
                    tokens[opener].next = index + 1;
                }
                open.pop();
            }
            // The pattern of `match` or `search` counts as being on the level of the call.
            (_, ',', [.., (.., outer), (_, ')', inner)]) => *inner = *outer,
            _ => {}
        }
        if open.last().is_some_and(|&(.., nesting)| nesting > MAX_NESTING) {
            return Err(PathError::new(
                path,
                at,
                &format!("a filter nests deeper than {MAX_NESTING}"),
            ));
        }
        tokens.push(Token { kind, bytes: at..at + length, next: index + 1 });
        at += length;
    }
    match open.last() {
        None => Ok(tokens),
        Some((_, ')', _)) => Err(PathError::new(path, at, "expected `)`")),
        Some(_) => Err(PathError::new(path, at, "expected `]`")),
    }
}

/// Returns the kind and the length of the token that starts at byte `at` with `first`.
fn read_token(path: &str, at: usize, first: char) -> Result<(TokenKind, usize), PathError> {
    let rest = &path[at..];
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
    match first {
        '.' => {
            let dots = if rest.starts_with("..") { 2 } else { 1 };
            match rest[dots..].chars().next() {
                Some('[') if dots == 2 => Ok((TokenKind::Other, dots)),
                Some('*') => Ok((TokenKind::Dotted, dots + 1)),
                Some(c) if in_name(c) && !c.is_ascii_digit() => Ok((
                    TokenKind::Dotted,
                    rest.len() - rest[dots..].trim_start_matches(in_name).len(),
                )),
                _ => Err(PathError::new(path, at + dots, "expected a name or `*` after the dot").with_fix(
                    "write a member as `.name` or `['any name']`, and an item as `[0]`, with no dot",
                )),
            }
        }
        '\'' | '"' => {
            let mut chars = rest.char_indices().skip(1);
            while let Some((offset, c)) = chars.next() {
                if c == first {
                    return Ok((TokenKind::Other, offset + 1));
                }
                // The library skips spaces after a backslash, so it would end the string elsewhere.
                if c < ' ' || c == '\\' && chars.next().is_some_and(|(_, next)| next <= ' ') {
                    return Err(invalid_string(path, at));
                }
            }
            Err(PathError::new(path, at, "this quote is never closed"))
        }
        '?' => Ok((TokenKind::Filter, 1)),
        _ if is_space(first) => {
            Ok((TokenKind::Other, rest.len() - rest.trim_start_matches(is_space).len()))
        }
        _ if in_name(first) || first == '-' => {
            let after = rest.trim_start_matches(|c| in_name(c) || matches!(c, '-' | '+' | '.'));
            match &rest[..rest.len() - after.len()] {
                word if after.starts_with('(') && FUNCTIONS.contains(&word) => {
                    Ok((TokenKind::Call, word.len() + 1))
                }
                word if after.starts_with('(') => Err(not_a_value(path, at, word)),
                word @ ("true" | "false" | "null") => Ok((TokenKind::Other, word.len())),
                // The library would join `1 2` into one number.
                _ if path[..at].trim_end().ends_with(|c: char| c.is_ascii_digit()) => {
                    Ok((TokenKind::BareWord, rest.len() - after.len()))
                }
                word if first == '-' || first.is_ascii_digit() => {
                    Ok((TokenKind::Number, word.len()))
                }
                word => Ok((TokenKind::BareWord, word.len())),
            }
        }
        _ => Ok((TokenKind::Other, 1)),
    }
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r')
}

pub(super) fn invalid_string(path: &str, at: usize) -> PathError {
    PathError::new(path, at, "this string has an unknown escape or a control character")
        .with_fix("write a backslash as `\\\\`, in a regular expression too")
}

pub(super) fn not_a_value(path: &str, at: usize, function: &str) -> PathError {
    PathError::new(path, at, &format!("`{function}` is no function that gives a value"))
        .with_fix("compare `length`, `count` or `value`; test with `match` or `search`")
}
