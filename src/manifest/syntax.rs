//! Explains a YAML syntax error by its likely cause. The parser only says which token it expected.

use granit_parser::{ErrorKind, ScanError};

use super::node::MAX_DEPTH;
use super::snippet::line_around;
use super::{Code, Report, Span};

pub(super) fn explain(error: &ScanError, span: Span, report: &mut Report) {
    let text = &report.source.text;
    let span = match error.kind() {
        ErrorKind::TabInPlainScalar => next_indenting_tab(text, span).unwrap_or(span),
        ErrorKind::MappingValueNotAllowed => mistyped_key_above(text, span).unwrap_or(span),
        _ => span,
    };
    let line = &text[line_around(text, span.start as usize, 1024)];
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        let message = format!("lists and maps are nested deeper than {MAX_DEPTH}");
        return report.add(Code::TooDeep, span, message, "flatten it");
    }
    let (message, fix) = match cause(error.kind(), line) {
        Some((message, fix)) => (message.to_owned(), fix),
        None => (format!("this is not valid YAML: {}", error.info()), general_fix(error.kind())),
    };
    report.add(Code::YamlSyntax, span, message, fix);
}

/// Finds the tab itself. The parser points at the value above, which that line could continue.
fn next_indenting_tab(text: &str, from: Span) -> Option<Span> {
    let mut start = from.start as usize;
    for (below, line) in (0..).zip(text.get(start..)?.split_inclusive('\n')) {
        let content = line.trim_start_matches(' ');
        if below > 0 && content.starts_with('\t') {
            let indent = (line.len() - content.len()) as u32;
            let start = start as u32 + indent;
            return Some(Span {
                start,
                end: start + 1,
                line: from.line + below,
                column: indent + 1,
            });
        }
        start += line.len();
    }
    None
}

/// A first key with a mistyped colon parses as a string, so the parser fails one line too late.
fn mistyped_key_above(text: &str, from: Span) -> Option<Span> {
    let before = &text[..line_around(text, from.start as usize, 1024).start];
    let end = before.strip_suffix('\n')?.trim_end_matches('\r').len();
    let above = line_around(text, end, 1024);
    mistyped_colon(text[above.clone()].trim_start())?;
    Some(Span { start: above.start as u32, end: end as u32, line: from.line - 1, column: 1 })
}

fn mistyped_colon(content: &str) -> Option<&'static str> {
    let after_key = content
        .trim_start_matches("- ")
        .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let mut rest = after_key.chars();
    match (rest.next()?, rest.next()) {
        ('：', _) => Some("this key ends in a full-width colon"),
        (':', None | Some(' ' | '\t' | '/')) => None,
        (':', Some(c)) if c.is_whitespace() => {
            Some("a no-break or full-width space follows this colon")
        }
        (':', Some(_)) => Some("no space follows this key's colon"),
        _ => None,
    }
}

fn cause(kind: &ErrorKind, line: &str) -> Option<(&'static str, &'static str)> {
    let indentation = &line[..line.len() - line.trim_start().len()];
    let content = line.trim_start();
    let in_brackets = matches!(
        kind,
        ErrorKind::ExpectedFlowSequenceSeparator
            | ErrorKind::ExpectedFlowMappingSeparator
            | ErrorKind::MismatchedFlowCollectionEnd { .. }
    );
    // Inside a flow list or map, the `*` of `[*]` parses as an alias with no name.
    let in_path = in_brackets || matches!(kind, ErrorKind::MissingAnchorOrAliasName);
    Some(if indentation.contains('\t') {
        ("this line is indented with a tab", "YAML indents with spaces only: replace the tab")
    } else if !indentation.is_ascii() {
        ("this line is indented with a no-break or full-width space", "retype it with plain spaces")
    } else if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) {
        ("a merge conflict is left in this file", "resolve it and remove its markers")
    } else if in_path
        && ["$.", "$["].iter().any(|path| unquoted(content, path))
        && content.contains('[')
    {
        (
            "a path with brackets needs quotes inside `[…]` or `{…}`",
            "quote it, as in `[\"$.items[*].id\"]`, or put each path on a line of its own after `- `",
        )
    } else if in_brackets && unquoted(content, "${") {
        (
            "a reference needs quotes inside `[…]` or `{…}`",
            "quote it, as in `{user: \"${caller.user}\"}`",
        )
    } else if let Some(problem) = mistyped_colon(content).filter(|_| !in_brackets) {
        (problem, "write `: `, a plain colon and a plain space")
    } else if content.starts_with("```") {
        ("a Markdown code fence is left in this file", "remove this line, and the closing one")
    } else if matches!(kind, ErrorKind::MappingValueNotAllowed) && content.matches(": ").count() > 1
    {
        ("a value that holds `: ` needs quotes", "put the whole value in quotes")
    } else {
        return None;
    })
}

fn unquoted(line: &str, opening: &str) -> bool {
    line.match_indices(opening).any(|(at, _)| !line[..at].ends_with(['"', '\'']))
}

fn general_fix(kind: &ErrorKind) -> &'static str {
    match kind {
        ErrorKind::UnknownAnchor => {
            "quote a text that begins with `*`; an alias needs its `&anchor` earlier in the same document"
        }
        ErrorKind::MissingAnchorOrAliasName | ErrorKind::UnexpectedCharacter { .. } => {
            "quote this value"
        }
        ErrorKind::UnknownQuotedScalarEscape => {
            "use single quotes, in which `\\` is an ordinary character"
        }
        ErrorKind::UnclosedQuotedScalar
        | ErrorKind::DocumentIndicatorInQuotedScalar
        | ErrorKind::InvalidQuotedScalarIndent => "close the quote, here or on a line above",
        ErrorKind::UnclosedFlowCollection { .. } => "close the bracket",
        ErrorKind::SimpleKeyExpected | ErrorKind::InvalidSimpleKey => {
            "a key needs a colon and a space after it"
        }
        _ => "check the indentation, quotes and brackets of this line and the one before it",
    }
}
