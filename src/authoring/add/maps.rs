//! Guesses whether an object in a sample is a map or a record. A map's keys are data, such as ids
//! or people's names, and drafts get committed, so a doubtful object counts as a map.

use std::collections::{HashMap, HashSet};

use crate::authoring::paths::SampleMembers;
use crate::json::Json;
use crate::manifest::words;
use crate::projection::reads_like_data;

/// `name` is the object's own key. `texts` holds every string in the sample and its arguments.
pub(super) fn is_map(name: &str, members: &SampleMembers, texts: &HashSet<&str>) -> bool {
    let name_words = words(name);
    let is_named_so = name_words.iter().rev().skip(1).any(|word| word == "by" || word == "per")
        || name_words.last().is_some_and(|word| word == "map" || word == "dict");
    let is_surely_data = |(key, seen): &(&str, Vec<&Json>)| {
        let mut inner = seen.iter().flat_map(|value| value.members());
        let is_own_id = inner.any(|(_, member)| member.as_str() == Some(key));
        reads_like_data(key) || key.contains(' ') || is_own_id
    };
    let is_likely_data = |key: &str| {
        // An API uses one naming style, so a key in another style is probably data.
        let is_foreign = name.starts_with(|c: char| c.is_ascii_lowercase())
            && key.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii_lowercase());
        is_foreign || texts.contains(key)
    };
    let stems: HashSet<_> =
        members.iter().map(|(key, _)| key.trim_end_matches(char::is_numeric)).collect();
    is_named_so
        || members.iter().any(is_surely_data)
        || members.iter().all(|(key, _)| is_likely_data(key))
        || members.len() > 1 && (stems.len() == 1 || holds_records(members))
}

/// Returns whether all members are objects that share at least half of their field names.
fn holds_records(members: &SampleMembers) -> bool {
    let mut counts = HashMap::<&str, usize>::new();
    for (_, seen) in members {
        let names = seen.iter().flat_map(|value| value.members()).map(|(key, _)| key.as_str());
        for name in names.collect::<HashSet<_>>() {
            *counts.entry(name).or_default() += 1;
        }
    }
    let shared = counts.values().filter(|&&count| count == members.len()).count();
    shared > 0 && shared * 2 >= counts.len()
}

pub(super) fn collect_texts<'a>(value: &'a Json, texts: &mut HashSet<&'a str>) {
    texts.extend(value.as_str());
    value.children().for_each(|child| collect_texts(child, texts));
}
