//! The examples in a page of the manual, for a test to run as they are written.

/// Each fenced block's language and text.
pub fn fenced(page: &str) -> Vec<(&str, &str)> {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.map(|(language, text)| (language.trim_end(), text)).collect()
}

/// The text of each block in this language. A page that has none fails the test, which would
/// otherwise check nothing.
#[track_caller]
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let wanted = fenced(page).into_iter().filter(|(found, _)| *found == language);
    let texts: Vec<_> = wanted.map(|(_, text)| text).collect();
    assert!(!texts.is_empty(), "the page has no `{language}` block");
    texts
}
