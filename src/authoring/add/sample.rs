//! Learns the form of a result from one call. Only member names and types are kept: no value, and no
//! key that reads like one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::atomic::AtomicBool;

use crate::caller::Caller;
use crate::catalog::McpTarget;
use crate::engine::{Engine, Unreached};
use crate::json::Json;
use crate::manifest::words;
use crate::projection::{
    Answer, Projector, Rejection, ResultRules, Selection, Source, reads_like_data, source_value,
};
use crate::upstream::{Dispatch, Fault, Request};

pub(crate) enum Sample {
    Prose,
    /// `in_blocks`: it came as several text blocks of JSON.
    Data {
        schema: Json,
        in_blocks: bool,
    },
}

/// Calls the tool once, and never again, whatever the answer. `source` is the upstream's.
pub(crate) async fn take_sample(
    engine: &Engine,
    upstream: &str,
    caller: Option<&Caller>,
    target: &McpTarget,
    arguments: &Json,
    source: Source,
) -> Result<Sample, Unreached> {
    let request = Request::Mcp { target, arguments: arguments.clone() };
    let dispatch = Dispatch { read_only: false, traceparent: None, sent: &AtomicBool::new(false) };
    let sampling = engine.visit(upstream, caller, async |pool, lease, access| {
        Sample::of(pool.send(lease, access, &request, &dispatch).await?.answer(), arguments, source)
    });
    sampling.await
}

impl Sample {
    fn of(answer: Answer<'_>, arguments: &Json, source: Source) -> Result<Self, Fault> {
        let (value, in_blocks) = match source_value(answer, source) {
            Ok(value) => (value, false),
            Err(Rejection::Failed { text }) => {
                return Err(Fault::failed("the result reports an error", text));
            }
            Err(rejection) => match (source_value(answer, Source::Blocks), rejection) {
                (Ok(blocks), _) if blocks.items().len() > 1 => (blocks, true),
                (_, Rejection::Unfit(error)) if !is_prose(answer) => return Err(error.into()),
                _ => return Ok(Self::Prose),
            },
        };
        let is_wrapped_text =
            matches!(value.members(), [(name, Json::String(_))] if name == "result");
        if is_wrapped_text || !matches!(value, Json::Object(_) | Json::List(_)) {
            return Ok(Self::Prose);
        }
        let mut texts = HashSet::new();
        [&value, arguments].into_iter().for_each(|value| collect_texts(value, &mut texts));
        Ok(Self::Data { schema: schema(&[&value], "", &texts), in_blocks })
    }
}

/// Whether `projection: text` would give something.
fn is_prose(answer: Answer<'_>) -> bool {
    let rules = ResultRules { max_bytes: usize::MAX, ..Default::default() };
    Projector::compile(Selection::Text, rules)
        .is_ok_and(|projector| projector.project(answer).is_ok())
}

fn collect_texts<'a>(value: &'a Json, texts: &mut HashSet<&'a str>) {
    texts.extend(value.as_str());
    let inside = value.items().iter().chain(value.members().iter().map(|(_, member)| member));
    inside.for_each(|inner| collect_texts(inner, texts));
}

/// One schema for all the values that were seen at a place, whose member name is `name`.
fn schema(values: &[&Json], name: &str, texts: &HashSet<&str>) -> Json {
    let kind = |value: &&Json| match value {
        Json::Object(_) => "object",
        Json::List(_) => "array",
        Json::Null => "null",
        _ => "string",
    };
    let kinds: BTreeSet<_> = values.iter().map(kind).collect();
    let mut keywords =
        vec![("type".into(), Json::List(kinds.into_iter().map(Json::from).collect()))];
    let items: Vec<_> = values.iter().flat_map(|value| value.items()).collect();
    if !items.is_empty() {
        keywords.push(("items".into(), schema(&items, name, texts)));
    }
    let mut members = BTreeMap::<&str, Vec<&Json>>::new();
    for (key, member) in values.iter().flat_map(|value| value.members()) {
        members.entry(key).or_default().push(member);
    }
    if is_map(name, &members, texts) {
        let all: Vec<_> = members.into_values().flatten().collect();
        keywords.push(("additionalProperties".into(), schema(&all, "", texts)));
    } else {
        let property =
            |(key, seen): (&str, Vec<&Json>)| (key.to_owned(), schema(&seen, key, texts));
        keywords
            .push(("properties".into(), Json::Object(members.into_iter().map(property).collect())));
    }
    Json::Object(keywords)
}

/// Whether an object's keys are data, such as ids, dates or people's names, and not field names.
fn is_map(name: &str, members: &BTreeMap<&str, Vec<&Json>>, texts: &HashSet<&str>) -> bool {
    let name_words = words(name);
    let is_named_so = name_words.iter().rev().skip(1).any(|word| word == "by" || word == "per")
        || name_words.last().is_some_and(|word| word == "map" || word == "dict");
    let stems: BTreeSet<_> =
        members.keys().map(|key| key.trim_end_matches(char::is_numeric)).collect();
    let is_data = |(key, seen): (&&str, &Vec<&Json>)| {
        // One API spells all its field names one way.
        let is_foreign = name.starts_with(|c: char| c.is_ascii_lowercase())
            && key.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii_lowercase());
        let mut values = seen.iter().flat_map(|value| value.members());
        let is_own_id = values.any(|(_, member)| member.as_str() == Some(key));
        (reads_like_data(key) || key.contains(' ') || is_own_id, is_foreign || texts.contains(key))
    };
    let signs: Vec<_> = members.iter().map(is_data).collect();
    !members.is_empty()
        && (is_named_so
            || signs.iter().any(|(is_sure, _)| *is_sure)
            || signs.iter().all(|(_, is_likely)| *is_likely)
            || members.len() > 1 && (stems.len() == 1 || holds_records(members)))
}

/// Whether all members are objects, with at least half of their names in common.
fn holds_records(members: &BTreeMap<&str, Vec<&Json>>) -> bool {
    let mut counts = BTreeMap::<&str, usize>::new();
    for seen in members.values() {
        let names = seen.iter().flat_map(|value| value.members()).map(|(key, _)| key.as_str());
        for name in names.collect::<BTreeSet<_>>() {
            *counts.entry(name).or_default() += 1;
        }
    }
    let shared = counts.values().filter(|&&count| count == members.len()).count();
    shared > 0 && shared * 2 >= counts.len()
}
