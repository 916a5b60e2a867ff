//! Reads which file of `src` uses which, following re-exports to the file that defines each item.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;

use super::files;
use crate::support::root;

/// The segments of a path, such as `["engine", "audit"]`.
pub type Segments = Vec<String>;

/// The module `from` uses `item`, which the module `to` defines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub from: Segments,
    pub to: Segments,
    pub item: String,
}

#[derive(Default)]
struct Module {
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Segments>,
    /// The paths that the file needs. A re-export counts only if the file's own code names it.
    used: Vec<Segments>,
    /// The types that the file has an inherent `impl` block for.
    implemented: BTreeSet<String>,
}

/// Every import in the crate, except those of tests and of a type whose `impl` the file continues.
pub fn imports() -> BTreeSet<Import> {
    let modules = modules();
    let mut imports = BTreeSet::new();
    for (from, module) in &modules {
        for (to, item) in module.used.iter().filter_map(|path| resolve(&modules, from, path)) {
            let continues_impl = module.implemented.contains(&item) && to.first() == from.first();
            if to != *from && !continues_impl {
                imports.insert(Import { from: from.clone(), to, item });
            }
        }
    }
    imports
}

fn modules() -> BTreeMap<Segments, Module> {
    let comment = Regex::new(r"(?m)^ *//.*").unwrap();
    let use_item = Regex::new(r"(?m)^ *(pub\S* )?use ([^;]+);").unwrap();
    let token = Regex::new(r"\w+|[{},]").unwrap();
    let qualified = Regex::new(r"\w+(::\w+)+").unwrap();
    let impl_block = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();

    let mut modules = BTreeMap::new();
    for file in files("src", "rs") {
        let relative = file.strip_prefix(root().join("src")).unwrap().with_extension("");
        let mut name: Segments = relative.iter().map(|part| part.display().to_string()).collect();
        name.retain(|part| part != "mod" && part != "lib");
        if name.iter().any(|part| part == "tests" || part == "main") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let text = comment.replace_all(text.split("\nmod tests {").next().unwrap(), "");
        let code = use_item.replace_all(&text, "");
        let words: BTreeSet<&str> = token.find_iter(&code).map(|word| word.as_str()).collect();

        let mut module = Module::default();
        for item in use_item.captures_iter(&text) {
            for (alias, path) in flatten(token.find_iter(&item[2]).map(|word| word.as_str())) {
                if item.get(1).is_none() || words.contains(alias.as_str()) {
                    module.used.push(path.clone());
                }
                module.aliases.insert(alias, path);
            }
        }
        let paths = qualified.find_iter(&code).map(|path| path.as_str().split("::"));
        module.used.extend(paths.map(|path| path.map(str::to_owned).collect()));
        module.implemented.extend(impl_block.captures_iter(&code).map(|found| found[1].to_owned()));
        modules.insert(name, module);
    }
    modules
}

/// Lists each name that the tokens of one `use` bring in, with its path.
fn flatten<'a>(tokens: impl Iterator<Item = &'a str>) -> Vec<(String, Segments)> {
    let (mut leaves, mut path, mut group_starts) = (Vec::new(), Segments::new(), vec![0]);
    let (mut tokens, mut alias) = (tokens.chain([","]), None);
    while let Some(token) = tokens.next() {
        match token {
            "{" => group_starts.push(path.len()),
            "," | "}" => {
                leaves.extend(alias.take().map(|alias| (alias, path.clone())));
                path.truncate(*group_starts.last().unwrap());
                if token == "}" {
                    group_starts.pop();
                }
            }
            "as" => alias = tokens.next().map(str::to_owned),
            "self" => alias = path.last().cloned(),
            segment => {
                path.push(segment.to_owned());
                alias = Some(segment.to_owned());
            }
        }
    }
    leaves
}

/// The module that defines what `path` names in `from`, and the item's name there. A path that
/// names a module, or leaves the crate, gives `None`.
fn resolve(
    modules: &BTreeMap<Segments, Module>,
    from: &Segments,
    path: &[String],
) -> Option<(Segments, String)> {
    let mut at = from.clone();
    for (index, segment) in path.iter().enumerate() {
        let rest = &path[index + 1..];
        let child = [&at[..], std::slice::from_ref(segment)].concat();
        let alias = modules.get(&at)?.aliases.get(segment).filter(|alias| *alias != path);
        match (segment.as_str(), alias) {
            ("crate", _) => at.clear(),
            ("super", _) => drop(at.pop()),
            ("self", _) => {}
            // A function may be re-exported under the name of its module.
            _ if modules.contains_key(&child) && (alias.is_none() || !rest.is_empty()) => {
                at = child
            }
            (_, Some(alias)) if index > 0 || alias[0] != *segment => {
                return resolve(modules, &at, &[alias, rest].concat());
            }
            _ => return (index > 0).then(|| (at, segment.clone())),
        }
    }
    None
}
