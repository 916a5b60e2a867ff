//! A policy's own patterns, and several scrubbers on one text.

use crate::scrub::{Kind, PatternError, Scrubber, replace};

fn pattern(source: &str) -> Result<Scrubber, PatternError> {
    Scrubber::new([], [("staff", source)])
}

#[test]
fn a_match_becomes_the_patterns_name() {
    let scrubber = pattern(r"E?\d{6}").unwrap();
    assert_eq!(scrubber.scrub("工号E123456的", None), "工号[staff]的");
    assert_eq!(scrubber.number("123456", "Staff"), Some("[staff]"));
    assert_eq!(scrubber.number("123456", "total"), None);
}

#[test]
fn a_bad_pattern_is_refused_by_name() {
    for (source, reason) in [
        ("(a", "unclosed group"),
        ("a(?=b)", "look-around"),
        ("a*", "empty string"),
        (r"\b", "empty string"),
        (r"\w{1000}", "too large"),
    ] {
        let error = pattern(source).unwrap_err();
        assert!(error.name() == "staff" && error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn scrubbers_are_equal_by_their_settings() {
    let new = |kinds: [Kind; 2], source| Scrubber::new(kinds, [("staff", source)]).unwrap();
    assert_eq!(new([Kind::Ip, Kind::Ssn], "a"), new([Kind::Ssn, Kind::Ip], "a"));
    assert_ne!(new([Kind::Ip, Kind::Ssn], "a"), new([Kind::Ip, Kind::Ssn], "b"));
}

#[test]
fn one_scrubbers_replacement_hides_nothing_from_another() {
    let scrubbers =
        [pattern("E-415").unwrap(), pattern("555-0132 x").unwrap(), pattern("15-5").unwrap()];
    let (text, mut finds) = ("a E-415-555-0132 x b", Vec::new());
    scrubbers.iter().for_each(|scrubber| scrubber.find(text, None, &mut finds));
    assert_eq!(replace(text, &mut finds), "a [staff] b");
}

#[test]
fn late_matches_are_whole_however_long_or_far_apart() {
    let text = format!("{}{} k{} kk", "k1 ".repeat(100), "号".repeat(3000), "1".repeat(5000));
    let source = r"k\d+|k$";
    let expected = regex::Regex::new(source).unwrap().replace_all(&text, "[staff]");
    assert_eq!(pattern(source).unwrap().scrub(&text, None), expected);
}
