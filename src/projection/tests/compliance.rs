//! Paths mean what RFC 9535 says, and a path that is wrong is refused with a reason.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::properties::prune;
use super::{assert_unfit, outcome};
use crate::json::Json;
use crate::projection::path::{Evaluator, Match};
use crate::projection::raw::RawTree;
use crate::projection::scan::Scanner;
use crate::projection::{Field, Projector, Query, ResponseBody, ResultRules, Selection};

#[derive(Deserialize)]
struct Suite {
    tests: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    selector: String,
    document: Option<Box<RawValue>>,
    result: Option<Vec<Value>>,
    /// Where the order of an object's members leaves a choice.
    #[serde(default)]
    results: Vec<Vec<Value>>,
    #[serde(default)]
    invalid_selector: bool,
}

fn whole_nodes(path: &str) -> Option<Projector> {
    let field = Field {
        path: path.into(),
        subtree: true,
        any_key: true,
        optional: true,
        ..Field::default()
    };
    Projector::compile(Selection::Fields(vec![field]), ResultRules::default()).ok()
}

#[test]
fn the_compliance_suite_passes() {
    let Ok(suite) =
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/suites/jsonpath-cts.json"))
    else {
        return eprintln!("skipped: ../shared/suites/jsonpath-cts.json is absent");
    };
    let (mut projected, mut departures) = (0, Vec::new());
    for case in serde_json::from_slice::<Suite>(&suite).unwrap().tests {
        let (name, query, projector) =
            (&case.name, Query::parse(&case.selector), whole_nodes(&case.selector));
        if case.invalid_selector {
            assert!(query.is_err() && projector.is_none(), "{name}");
            continue;
        }
        let query = query.unwrap_or_else(|problem| panic!("{name}: {problem}"));
        let text = case.document.as_ref().map_or("null", |document| document.get()).as_bytes();
        let document = Json::parse(text, 128).unwrap();
        let nodes = query.select(&document);
        let values: Vec<_> = nodes.iter().map(|node| node.to_value()).collect();
        assert!(
            case.result.iter().chain(&case.results).any(|result| *result == values),
            "{name}: {values:?}"
        );
        let unparsed = Evaluator::new(RawTree::new(Scanner(text)), 0);
        assert!(
            nodes
                .iter()
                .all(|&node| unparsed.find(query.steps(), std::slice::from_ref(node))
                    == Match::Equal),
            "{name}"
        );

        assert_eq!(projector.is_none(), query.descends(), "{name}");
        let Some(projector) = projector else { continue };
        let outcome = outcome(&projector, ResponseBody::Rest(text));
        if outcome.starts_with("unexpected_result") {
            assert_unfit(
                &outcome,
                if outcome.contains("nothing in") && nodes.is_empty() {
                    "matches"
                } else {
                    "meets"
                },
            );
        } else if outcome != prune(&document, &[query], &nodes, &[]).to_string() {
            departures.push(case.name);
        } else {
            projected += 1;
        }
    }
    // These compare two absent values, which never lets an item pass.
    assert_eq!(
        departures,
        [
            "filter, equals self",
            "filter, equals, absent from index selector equals absent from name selector",
            "filter, equals, empty node list and empty node list"
        ]
    );
    assert!(projected > 340, "{projected}");
}

#[test]
fn a_wrong_path_is_refused_with_its_cause() {
    let deep = format!("$[?{}@{}]", "(".repeat(10_000), ")".repeat(10_000));
    let long = format!("${}", ".a".repeat(129));
    for (path, says) in [
        ("items[*].id", "write `$.items[*].id`"),
        ("$.user-name", "$['user-name']"),
        ("$.id name", "at character 5"),
        ("$.items[id]", "['id','name']"),
        ("$.items[*", "expected `]`"),
        ("$[?@.a==open]", "'open'"),
        ("$[?contains(@.a,'x')]", "`contains` is no function"),
        ("$[?match(@.a,'(')]", "regular expression"),
        ("$[?match(@.a,'a)|(b')]", "closes nothing"),
        ("$[?search(@.a,'(a{999}){999}')]", "regular expression"),
        (&deep, "deeper than 32"),
        (&long, "more than 128 steps"),
    ] {
        let problem = Query::parse(path).unwrap_err();
        assert!(
            format!("{problem} {}", problem.fix.as_deref().unwrap_or_default()).contains(says),
            "{problem:?}"
        );
    }
}

#[test]
fn every_bad_field_is_reported_by_index() {
    let fields = ["$.a", "$..a", "$[?@..a]", "a"]
        .map(|path| Field { path: path.into(), ..Field::default() });
    let problems =
        Projector::compile(Selection::Fields(fields.into()), ResultRules::default()).unwrap_err();
    assert_eq!(problems.iter().map(|(index, _)| *index).collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn spelling_makes_no_difference_to_steps() {
    let steps = |path| Query::parse(path).unwrap().steps().to_vec();
    assert_eq!(steps("$.a[?@.b=='c'].*"), steps(r#"$['a'][? (@["b"] == "c") ][*]"#));
    assert_ne!(steps("$.a[?@.b=='c']"), steps("$.a[?@.b=='d']"));
}
