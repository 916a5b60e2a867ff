//! Drafts the manifest of one of an upstream's tools, for a person to review and then enable.

mod leaves;
mod parameters;
mod sample;

use super::yaml::{Yaml, literal};
use crate::arguments::Types;
use crate::catalog::{LockedTool, Member, with_shape};
use crate::json::Json;
use crate::manifest::Kind;
use crate::projection::Source;
use leaves::{Leaf, Leaves, Sort};
use parameters::Drafted;
pub(crate) use sample::{Sample, take_sample};

const HEADING: &str =
    "A draft. Before you enable it, read the descriptions, which are the upstream's own words and
will reach a model, choose who may call it, and remove each field that a model does not need.";
/// A path that selects nothing, so that a call fails rather than passes what nobody has seen.
const PLACEHOLDER: &str = "REPLACE_ME";

pub(crate) struct Draft {
    pub(crate) yaml: Yaml,
    /// The paths that pass, and those that are commented out. `None` for prose.
    pub(crate) paths: Option<(usize, usize)>,
}

/// Whether the output schema leaves unsaid what there is to project.
pub(crate) fn needs_sample(tool: &LockedTool, source: Source) -> bool {
    // It describes `structuredContent` alone.
    matches!(source, Source::Text | Source::Blocks)
        || tool.output().is_none_or(|output| !Leaves::of(&output).names_any())
}

pub(crate) fn draft(
    name: &str,
    upstream: &str,
    tool: &LockedTool,
    sample: Option<&Sample>,
) -> Draft {
    let mut yaml = Yaml::document(Kind::Tool, HEADING);
    yaml.entry("name", name).entry("enabled", false);
    if let Some(title) = tool.title.as_deref().filter(|title| !title.trim().is_empty()) {
        yaml.verbatim("title", title.trim());
    }
    let description = tool.description.as_deref().map(str::trim).filter(|text| !text.is_empty());
    match description {
        Some(text) => yaml.verbatim("description", text),
        None => yaml
            .verbatim("description", format!("Calls {}.", tool.name))
            .note("say what it does, and when to use it"),
    };
    let hint = tool.read_only_hint();
    yaml.entry("readOnly", hint == Some(true)).note(match hint {
        Some(true) => "as the upstream says",
        Some(false) => "as the upstream says; it is offered only with --allow-sensitive",
        None => "the upstream does not say; make it true if the tool changes nothing",
    });
    let verb = if hint == Some(true) { "read" } else { "write" };
    yaml.block("requires", |yaml| {
        yaml.entry("capabilities", Json::List(vec![format!("{upstream}.{verb}").into()]));
        yaml.entry("dataScopes", Json::List(vec![format!("{upstream}:{verb}").into()]));
    });
    arguments_and_target(&mut yaml, upstream, tool);
    let paths = match sample {
        Some(Sample::Prose) => {
            yaml.entry("projection", "text").note("the sample was prose, which passes whole");
            None
        }
        Some(Sample::Data { schema, in_blocks }) => {
            if *in_blocks {
                yaml.block("result", |yaml| _ = yaml.entry("source", "blocks"));
            }
            yaml.comment(
                "These paths come from one sample call, so fields that it lacked are missing.",
            );
            Some(with_shape(schema, |shape| projection(&mut yaml, Leaves::of(&shape))))
        }
        None => {
            let leaves = tool.output().map(|output| Leaves::of(&output));
            Some(projection(&mut yaml, leaves.unwrap_or_default()))
        }
    };
    Draft { yaml, paths }
}

fn arguments_and_target(yaml: &mut Yaml, upstream: &str, tool: &LockedTool) {
    let Drafted { schema, bound, dropped } = Drafted::of(tool);
    if !dropped.is_empty() {
        yaml.comment(&format!(
            "Left out, since toolgate cannot check them: {}",
            dropped.join(", ")
        ));
    }
    if let Some(schema) = schema {
        yaml.verbatim("parameters", schema);
    }
    yaml.block("target", |yaml| {
        yaml.entry("upstream", upstream).entry("tool", tool.name.as_str());
        if !bound.is_empty() {
            yaml.block("arguments", |yaml| {
                for (name, trusted) in &bound {
                    yaml.verbatim(&literal(name), format!("${{{trusted}}}"));
                    yaml.note("from the verified caller, not from the model");
                }
            });
        }
    });
    let takes_no_id = |(name, _): &(String, _)| match tool.input().member(name) {
        Member::Listed(shape) => !shape.types().overlaps(Types::STRING),
        _ => false,
    };
    if bound.iter().any(takes_no_id) {
        yaml.entry("accept", Json::List(vec!["argument-type".into()]));
        yaml.note("a caller's id is sent as a string: check that the upstream takes that");
    }
}

/// Gives the number of paths that pass, and of those that are commented out.
fn projection(yaml: &mut Yaml, mut leaves: Leaves) -> (usize, usize) {
    let has_plain =
        leaves.all.iter().any(|leaf| leaf.sort == Sort::Plain && !leaf.is_under_any_key);
    let names_any = leaves.names_any();
    if !names_any {
        yaml.comment(
            "Nothing describes the result. List its fields in place of this path, or write",
        );
        yaml.comment("`projection: text` if the tool answers in prose.");
        let whole = leaves.all.iter().find(|leaf| leaf.sort == Sort::Whole);
        let (under, is_under_any_key) =
            whole.map_or(("$", false), |leaf| (&leaf.path, leaf.is_under_any_key));
        leaves.all = vec![Leaf {
            path: format!("{under}.{PLACEHOLDER}"),
            sort: Sort::Plain,
            is_under_any_key,
        }];
    }
    let mut passing = 0;
    yaml.block("projection", |yaml| {
        for leaf in &leaves.all {
            // A projection cannot be empty, so with nothing plain the least risky paths are let in.
            let passes = match leaf.sort {
                Sort::Plain => !leaf.is_under_any_key || !has_plain,
                Sort::Personal => !has_plain,
                Sort::Whole => false,
            };
            passing += usize::from(passes && names_any);
            if passes {
                leaf.write(yaml);
            } else {
                yaml.commented_out(|yaml| leaf.write(yaml));
            }
        }
        if leaves.is_cut {
            yaml.comment("The result has more fields, or deeper ones, than are listed here.");
        }
    });
    (passing, leaves.all.len() - passing)
}
