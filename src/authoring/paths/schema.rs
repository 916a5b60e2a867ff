//! Lists the path of every leaf that a schema describes, within bounds that hold for recursive and
//! densely linked schemas too.

use super::{PathEnd, PathPart, ResultPath, ResultPaths, ValuePath, example};
use crate::catalog::LockedTool;
use crate::json::Json;
use crate::schema::{ALTERNATIVES, Id, Shape, Types};

const MAX_STEPS: usize = 12;
/// A level is left out entirely if listing it would take more visits than this.
const MAX_VISITS: usize = 1000;
/// The first `SHALLOW_STEPS` levels get this larger limit, so that wide results are still listed.
const MAX_SHALLOW_VISITS: usize = 20_000;
const SHALLOW_STEPS: usize = 3;
/// How many times a recursive schema is entered inside itself.
const MAX_REPEATS: usize = 1;

impl<'a> ResultPaths<'a> {
    /// Lists the paths that a draft offers.
    pub(crate) fn for_draft(tool: &'a LockedTool) -> Self {
        let shape = tool.output().filter(|shape| !is_wrapped_string(shape));
        shape.as_ref().map(Self::of_shape).unwrap_or_default()
    }

    pub(crate) fn of_shape(shape: &Shape<'a>) -> Self {
        let mut all = Vec::new();
        for max_steps in 1..=MAX_STEPS {
            let visits_left =
                if max_steps <= SHALLOW_STEPS { MAX_SHALLOW_VISITS } else { MAX_VISITS };
            let mut finder =
                LeafFinder { max_steps, visits_left, open: Vec::new(), found: Vec::new() };
            if finder.visit(shape, &ValuePath::default(), false).is_none() {
                break;
            }
            all = finder.found;
            if all.iter().all(|path| path.end != PathEnd::TooDeep) {
                break;
            }
        }
        let is_cut =
            all.iter().any(|path| matches!(path.end, PathEnd::Recurring | PathEnd::TooDeep));
        Self { all, is_cut }
    }
}

/// Recognizes the Python SDK's wrapper around a string, which may hold prose or any JSON.
fn is_wrapped_string(output: &Shape) -> bool {
    let [("result", inner)] = &output.members()[..] else { return false };
    let types = inner.named_types();
    types.overlaps(Types::STRING) || types == Types::NONE && inner.names().is_empty()
}

struct LeafFinder<'a> {
    max_steps: usize,
    visits_left: usize,
    /// The parts that describe each enclosing object or list, for detecting recursion.
    open: Vec<Vec<Id>>,
    found: Vec<ResultPath<'a>>,
}

impl<'a> LeafFinder<'a> {
    /// `may_be_absent` says whether a result may lack the first list on this path or, before any list,
    /// this value. Returns `None` once there have been too many visits.
    fn visit(
        &mut self,
        shape: &Shape<'a>,
        value_path: &ValuePath<'a>,
        may_be_absent: bool,
    ) -> Option<()> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let is_in_list = value_path.steps.iter().any(|step| !matches!(step, PathPart::Member(_)));
        let is_optional = is_in_list && may_be_absent;
        let path =
            |end, example| ResultPath { is_optional, ..ResultPath::new(value_path, end, example) };
        if shape.check_references().is_err() {
            self.found.push(path(PathEnd::Unresolved, Json::Null));
            return Some(());
        }
        if shape.is_write_only() {
            return Some(());
        }
        let (nested, scalar_items) = contents(shape);
        let item = scalar_items.and_then(|items| example::scalar(&items, value_path.name()));
        let list = item.map(|item| Json::List(vec![item]));
        if let Some(example) = example::scalar(shape, value_path.name()).or(list) {
            let mut path = path(PathEnd::Value, example);
            let mut formats = shape.values("format").filter_map(Json::as_str);
            path.is_personal |= formats.any(|format| matches!(format, "email" | "password"));
            self.found.push(path);
        } else if nested.is_empty() && shape.named_types().overlaps(Types::OBJECT) {
            self.found.push(path(PathEnd::Unlisted, Json::Object(Vec::new())));
        } else if nested.is_empty() {
            self.found.push(path(PathEnd::Untyped, Json::Null));
        }
        if nested.is_empty() {
            return Some(());
        }
        let containers = shape.containers();
        if self.open.iter().filter(|open| **open == containers).count() > MAX_REPEATS {
            self.found.push(path(PathEnd::Recurring, Json::Null));
        } else if value_path.steps.len() == self.max_steps {
            self.found.push(path(PathEnd::TooDeep, Json::Null));
        } else {
            let required = shape.certain().requires();
            let has_choice = !shape.under(&ALTERNATIVES).ids().is_empty();
            self.open.push(containers);
            for (step, inner) in nested {
                let may_lack = matches!(step, PathPart::Member(name) if has_choice || !required.contains(name));
                self.visit(
                    &inner,
                    &value_path.then(step),
                    may_be_absent || may_lack && !is_in_list,
                )?;
            }
            self.open.pop();
        }
        Some(())
    }
}

/// Returns the steps that lead into a value: to its members, or else its items, or else a map's values.
/// No projection takes two of those at one position. A list of scalars has no step, and comes second.
fn contents<'a>(shape: &Shape<'a>) -> (Vec<(PathPart<'a>, Shape<'a>)>, Option<Shape<'a>>) {
    let (members, items) = (shape.members(), shape.items());
    if !members.is_empty() {
        return (
            members.into_iter().map(|(name, it)| (PathPart::Member(name), it)).collect(),
            None,
        );
    }
    if items.ids().is_empty() {
        let values = shape.others().filter(|values| !values.is_blank());
        return (Vec::from_iter(values.map(|values| (PathPart::AnyKey, values))), None);
    }
    let is_nested = items.check_references().is_err() || !items.containers().is_empty();
    if !is_nested && example::scalar(&items, "").is_some() {
        return (Vec::new(), Some(items));
    }
    let is_container = is_nested || items.named_types().overlaps(Types::OBJECT | Types::LIST);
    (Vec::from_iter(is_container.then_some((PathPart::Item, items))), None)
}
