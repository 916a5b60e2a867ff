//! Labelled texts.

use super::{all_kinds, assert_scrubs};

#[test]
fn the_suite_has_few_misses_and_few_false_finds() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/suites/scrub.jsonl");
    let Ok(suite) = std::fs::read_to_string(path) else {
        return eprintln!("skipped: ../shared/suites/scrub.jsonl is absent");
    };
    let scrubber = all_kinds();
    let (mut items, mut missed, mut clean, mut touched) = (0, 0, 0, 0);
    for line in suite.lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let (text, labels) = (case["text"].as_str().unwrap(), case["find"].as_array().unwrap());
        let mut finds = Vec::new();
        scrubber.find(text, None, &mut finds);
        clean += usize::from(labels.is_empty());
        touched += usize::from(labels.is_empty() && !finds.is_empty());
        for value in labels.iter().map(|label| label[1].as_str().unwrap()) {
            // An item of which any part is left counts as missed.
            let start = text.find(value).unwrap();
            let mut ranges = finds.iter().map(|find| &find.range);
            let covered = ranges.any(|r| r.start <= start && start + value.len() <= r.end);
            (items, missed) = (items + 1, missed + usize::from(!covered));
        }
    }
    eprintln!("missed {missed} of {items} items, touched {touched} of {clean} clean texts");
    assert!(missed * 10 <= items && touched * 100 <= clean);
}

#[test]
fn notes_tickets_and_logs_lose_exactly_their_finds() {
    for line in include_str!("notes.txt").lines().filter(|line| !line.starts_with('#')) {
        assert_scrubs(line, None);
    }
}
