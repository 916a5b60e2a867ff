//! The path of every leaf that a schema describes, within bounds that recursion and densely linked
//! schemas cannot break.

use super::{End, Paths, ResultPath, Step, Way, example};
use crate::arguments::Types;
use crate::authoring::schema::{self, Address, Refs, is_set, values};
use crate::json::Json;

const MAX_STEPS: usize = 12;
/// Deeper levels are left out, whole, once they would take the count past this.
const MAX_VISITS: usize = 1000;
/// The first levels are listed however wide they are, up to this.
const MAX_SHALLOW_VISITS: usize = 20_000;
const SHALLOW_STEPS: usize = 3;
/// How often a schema is entered within itself.
const MAX_REPEATS: usize = 1;
/// Keywords whose schemas describe the same value as the schema that has them.
const PARTS: [&str; 5] = ["allOf", "anyOf", "oneOf", "then", "else"];

impl<'a> Paths<'a> {
    /// The paths of a tool's output schema, if it has one.
    pub(crate) fn of_output(tool: &'a crate::catalog::LockedTool) -> Option<Self> {
        tool.output_schema.as_ref().map(Self::of_schema)
    }

    /// The paths that a draft offers. The Python SDK's wrapper around a string has none, because
    /// the string may hold prose or any JSON.
    pub(crate) fn for_draft(tool: &'a crate::catalog::LockedTool) -> Self {
        let is_wrapped_string = |root: &&'a Json| {
            let refs = Refs::new(root);
            let parts = |all: &[&'a Json]| refs.parts(all, &schema::BRANCHES).unwrap_or_default();
            let members = schema::properties(&parts(&[root]));
            let [("result", inner)] = &members[..] else { return false };
            let inner = parts(inner);
            let types = schema::types(&inner);
            types.overlaps(Types::STRING)
                || types == Types::NONE && schema::properties(&inner).is_empty()
        };
        let schema = tool.output_schema.as_ref().filter(|schema| !is_wrapped_string(schema));
        schema.map(Self::of_schema).unwrap_or_default()
    }

    /// Of a schema that is a document of its own.
    pub(crate) fn of_schema(schema: &'a Json) -> Self {
        Self::of_subschema(&Refs::new(schema), schema)
    }

    pub(in crate::authoring) fn of_subschema(refs: &Refs<'a>, schema: &'a Json) -> Self {
        let mut all = Vec::new();
        for max_steps in 1..=MAX_STEPS {
            let visits_left =
                if max_steps <= SHALLOW_STEPS { MAX_SHALLOW_VISITS } else { MAX_VISITS };
            let mut walk =
                Walk { refs, max_steps, visits_left, open: Vec::new(), found: Vec::new() };
            if walk.visit(&[schema], &Way::default(), false).is_none() {
                break;
            }
            all = walk.found;
            if all.iter().all(|path| path.end != End::TooDeep) {
                break;
            }
        }
        let is_cut = all.iter().any(|path| matches!(path.end, End::Recurring | End::TooDeep));
        Self { all, is_cut }
    }
}

struct Walk<'r, 'a> {
    refs: &'r Refs<'a>,
    max_steps: usize,
    visits_left: usize,
    /// What describes each enclosing object or list.
    open: Vec<Vec<Address>>,
    found: Vec<ResultPath<'a>>,
}

impl<'a> Walk<'_, 'a> {
    /// `may_be_absent` holds for the first list on the way, or until there is one, for this place.
    /// `None` once there have been too many visits.
    fn visit(&mut self, schemas: &[&'a Json], way: &Way<'a>, may_be_absent: bool) -> Option<()> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let is_in_list = way.steps.iter().any(|step| !matches!(step, Step::Member(_)));
        let is_optional = is_in_list && may_be_absent;
        let path = |end, example| ResultPath { is_optional, ..ResultPath::new(way, end, example) };
        let Ok(parts) = self.refs.parts(schemas, &PARTS) else {
            self.found.push(path(End::Unresolved, Json::Null));
            return Some(());
        };
        if parts.iter().any(|part| is_set(part, "writeOnly")) || parts == [&Json::Bool(false)] {
            return Some(());
        }
        let contents = self.contents(&parts);
        let is_nested = !contents.nested.is_empty();
        let item = contents.plain_items.and_then(|parts| example::scalar(&parts, way.name()));
        match example::scalar(&parts, way.name()).or(item.map(|item| Json::List(vec![item]))) {
            Some(example) => {
                let mut path = path(End::Value, example);
                path.is_personal |= values(&parts, "format")
                    .iter()
                    .any(|format| matches!(format.as_str(), Some("email" | "password")));
                self.found.push(path);
            }
            None if is_nested => {}
            None if schema::types(&parts).overlaps(Types::OBJECT) => {
                self.found.push(path(End::Unlisted, Json::Object(Vec::new())));
            }
            None => self.found.push(path(End::Untyped, Json::Null)),
        }
        if !is_nested {
            return Some(());
        }
        let describing = parts.iter().filter(|part| describes_contents(part));
        let addresses: Vec<_> = describing.map(|part| *part as Address).collect();
        if self.open.iter().filter(|open| **open == addresses).count() > MAX_REPEATS {
            self.found.push(path(End::Recurring, Json::Null));
        } else if way.steps.len() == self.max_steps {
            self.found.push(path(End::TooDeep, Json::Null));
        } else {
            let required = schema::required(&parts);
            let has_choice = PARTS[1..].iter().any(|keyword| !values(&parts, keyword).is_empty());
            self.open.push(addresses);
            for (step, schemas) in contents.nested {
                let may_lack =
                    matches!(step, Step::Member(name) if has_choice || !required.contains(name));
                self.visit(&schemas, &way.then(step), may_be_absent || may_lack && !is_in_list)?;
            }
            self.open.pop();
        }
        Some(())
    }

    /// Members, or else items, or else a map's values: no projection takes two of these at one place.
    fn contents(&self, parts: &[&'a Json]) -> Contents<'a> {
        let nested = |nested| Contents { nested, plain_items: None };
        let members = schema::properties(parts);
        if !members.is_empty() {
            return nested(
                members.into_iter().map(|(name, all)| (Step::Member(name), all)).collect(),
            );
        }
        let under = |keywords: [&str; 2]| {
            let all = keywords.into_iter().flat_map(|keyword| values(parts, keyword));
            all.flat_map(Json::one_or_many).collect::<Vec<_>>()
        };
        let items = under(["items", "prefixItems"]);
        if items.is_empty() {
            let patterned = values(parts, "patternProperties").into_iter().flat_map(Json::members);
            let mut others = under(["additionalProperties", "unevaluatedProperties"]);
            others.extend(patterned.map(|(_, schema)| schema));
            others.retain(|schema| !schema.members().is_empty());
            return nested(Vec::from_iter((!others.is_empty()).then_some((Step::AnyKey, others))));
        }
        match self.refs.parts(&items, &PARTS) {
            Ok(parts) if !parts.iter().any(|part| describes_contents(part)) => {
                if example::scalar(&parts, "").is_some() {
                    return Contents { nested: Vec::new(), plain_items: Some(parts) };
                }
                let is_container = schema::types(&parts).overlaps(Types::OBJECT | Types::LIST);
                nested(Vec::from_iter(is_container.then_some((Step::Item, items))))
            }
            _ => nested(vec![(Step::Item, items)]),
        }
    }
}

/// What is inside a value.
struct Contents<'a> {
    /// The steps that a path can take into it, each with the schemas of what it leads to.
    nested: Vec<(Step<'a>, Vec<&'a Json>)>,
    /// What describes the items, where it is a list of single values.
    plain_items: Option<Vec<&'a Json>>,
}

fn describes_contents(schema: &Json) -> bool {
    ["properties", "patternProperties", "additionalProperties", "items", "prefixItems"]
        .into_iter()
        .filter_map(|keyword| schema.get(keyword))
        .any(Json::is_container)
}
