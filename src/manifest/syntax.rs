//! Names the cause of a YAML error in the author's terms. The parser only knows what it expected.

use granit_parser::{ErrorKind, ScanError};

use super::snippet::line_around;
use super::{Code, Report, Span};

pub(super) fn explain(error: &ScanError, span: Span, report: &mut Report) {
    let text = &report.source.text;
    let line = &text[line_around(text, span.start as usize, 1024)];
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return report.add(
            Code::TooDeep,
            span,
            "lists and maps are nested deeper than 64",
            "flatten it",
        );
    }
    let (message, fix) = match cause(error.kind(), line) {
        Some((message, fix)) => (message.to_owned(), fix),
        None => (format!("this is not valid YAML: {}", error.info()), general_fix(error.kind())),
    };
    report.add(Code::YamlSyntax, span, message, fix);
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
    // `[*]` inside brackets reads as an alias with no name.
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
    } else if content.split_once('：').is_some_and(|(key, _)| !key.contains(':')) {
        ("this key ends in a full-width colon", "write `: `, a plain colon and a space")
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
