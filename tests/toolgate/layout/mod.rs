//! The rules of `docs/architecture.md` that a compiler does not check.

mod imports;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use regex::Regex;

use crate::support::root;
use imports::{Import, imports};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(root().join(folder));
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

#[test]
fn imports_point_down_the_architecture_table() {
    let table = include_str!("../../../docs/architecture.md")
        .lines()
        .skip_while(|line| !line.starts_with("| Module"));
    let rows = table.skip(2).take_while(|line| line.starts_with('|'));
    let ranks: HashMap<&str, usize> = (rows.enumerate())
        .flat_map(|(rank, row)| {
            row.split('|')
                .nth(1)
                .unwrap()
                .split(',')
                .map(move |name| (name.trim().trim_matches('`'), rank))
        })
        .collect();
    for Import { from, to, item } in imports() {
        let (Some(from), Some(to)) = (from.first(), to.first()) else { continue };
        if from != "internals" {
            assert!(
                ranks[to.as_str()] >= ranks[from.as_str()],
                "`{from}` imports {item} of `{to}`"
            );
        }
    }
}

/// Compares the children of each module with one another and with the module's own file. A folder
/// counts as one child, so this holds for whole modules as well as for files.
#[test]
fn no_imports_form_a_cycle() {
    let mut edges: BTreeMap<(String, String), BTreeSet<String>> = BTreeMap::new();
    for Import { from, to, item } in imports() {
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let node = |path: &[String]| match path.get(..=shared) {
            Some(child) => child.join("/"),
            None => format!("{}/mod.rs", path.join("/")),
        };
        edges.entry((node(&from), node(&to))).or_default().insert(item);
    }
    let reaches = |start: &String, goal: &String| {
        let (mut seen, mut queue) = (HashSet::new(), vec![start]);
        while let Some(node) = queue.pop() {
            let next = edges.keys().filter(|(from, _)| from == node).map(|(_, to)| to);
            queue.extend(next.filter(|to| seen.insert(*to)));
        }
        seen.contains(goal)
    };
    let in_cycles: Vec<String> = (edges.iter().filter(|((from, to), _)| reaches(to, from)))
        .map(|((from, to), items)| format!("{from} -> {to}: {items:?}"))
        .collect();
    assert!(in_cycles.is_empty(), "these imports form cycles:\n{}", in_cycles.join("\n"));
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    for page in files("docs", "md").into_iter().chain([root().join("README.md")]) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{} links to {}", page.display(), &found[0]);
            let Some(anchor) = found.get(2) else { continue };
            let slug = |heading: &str| {
                let kept = heading
                    .trim_start_matches('#')
                    .trim()
                    .chars()
                    .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
                kept.collect::<String>().to_lowercase().replace(' ', "-")
            };
            let text = fs::read_to_string(target).unwrap();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            assert!(
                headings.any(|heading| slug(heading) == anchor.as_str()),
                "{} links to {}",
                page.display(),
                &found[0]
            );
        }
    }
}

#[test]
fn the_embedding_page_shows_every_public_item() {
    let page = include_str!("../../../docs/embedding.md");
    let shown: HashSet<&str> = (page.split('`').skip(1).step_by(2))
        .flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .collect();
    let public =
        Regex::new(r"(?m)^ *pub (?:async |const )?(?:fn|struct|enum|trait|type|const) (\w+)")
            .unwrap();
    let is_api = |file: &PathBuf| !file.iter().any(|part| part == "cli" || part == "internals");
    for file in files("src", "rs").into_iter().filter(is_api) {
        for item in public.captures_iter(&fs::read_to_string(&file).unwrap()) {
            assert!(shown.contains(&item[1]), "`{}` in {} is not shown", &item[1], file.display());
        }
    }
}
