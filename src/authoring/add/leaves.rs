//! Every path at which a result's schema has a single value.

use crate::arguments::Types;
use crate::authoring::yaml::Yaml;
use crate::catalog::Shape;
use crate::json::Json;
use crate::manifest::{looks_personal, words};
use crate::projection::member_step;

/// More than anyone would review. Schemas that refer to each other multiply quickly.
const MAX_LEAVES: usize = 1000;
const MAX_VISITS: usize = 20_000;
const MAX_DEPTH: usize = 24;

#[derive(Default)]
pub(super) struct Leaves {
    pub(super) all: Vec<Leaf>,
    pub(super) is_cut: bool,
    visits: usize,
}

pub(super) struct Leaf {
    pub(super) path: String,
    pub(super) sort: Sort,
    /// Whether the path runs over a map's members, whose keys are data.
    pub(super) is_under_any_key: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Plain,
    Personal,
    /// An object whose members the schema does not list.
    Whole,
}

/// The way from the root to where the search is.
#[derive(Clone)]
struct Way<'a> {
    path: String,
    names: Vec<&'a str>,
    /// The subschemas passed, to stop where one comes round again.
    passed: Vec<usize>,
    is_under_any_key: bool,
}

impl Leaves {
    pub(super) fn of(root: &Shape) -> Self {
        let mut leaves = Self::default();
        // The Python SDK's wrapper around a string, which may hold prose or any JSON.
        let is_wrapper = matches!(&root.members()[..], [("result", inner)] if inner.types().overlaps(Types::STRING));
        if !is_wrapper {
            let way = Way {
                path: "$".into(),
                names: Vec::new(),
                passed: Vec::new(),
                is_under_any_key: false,
            };
            leaves.visit(root, way);
        }
        leaves
    }

    /// Whether there is a field to name at all.
    pub(super) fn names_any(&self) -> bool {
        self.all.iter().any(|leaf| leaf.sort != Sort::Whole)
    }

    fn visit<'a>(&mut self, shape: &Shape<'a>, mut way: Way<'a>) {
        self.visits += 1;
        let is_cycle = shape.ids().iter().any(|id| way.passed.contains(id));
        if is_cycle
            || way.passed.len() > MAX_DEPTH
            || self.all.len() >= MAX_LEAVES
            || self.visits > MAX_VISITS
        {
            self.is_cut = true;
            return;
        }
        way.passed.extend(shape.ids().first());
        let types = shape.solid_types();
        let is_known = shape.types() != Types::ANY;
        let members = shape.members();
        if (is_known && types.overlaps(Types::OBJECT)) || !members.is_empty() {
            self.object(shape, members, &way);
        }
        let items = shape.items();
        let has_nested =
            items.types() != Types::ANY && items.types().overlaps(Types::OBJECT | Types::LIST);
        if types.overlaps(Types::LIST) && has_nested {
            self.visit(&items, Way { path: format!("{}[*]", way.path), ..way.clone() });
        }
        let nested = if has_nested { Types::OBJECT | Types::LIST } else { Types::OBJECT };
        if types.without(nested) != Types::NONE && (is_known || way.path != "$") {
            let sort = if looks_personal(&way.names) { Sort::Personal } else { Sort::Plain };
            self.add(&way, sort);
        }
    }

    fn object<'a>(&mut self, shape: &Shape<'a>, members: Vec<(&'a str, Shape<'a>)>, way: &Way<'a>) {
        if members.is_empty() {
            return match shape.others().filter(|values| values.types() != Types::ANY) {
                Some(values) => {
                    self.visit(
                        &values,
                        Way {
                            path: format!("{}.*", way.path),
                            is_under_any_key: true,
                            ..way.clone()
                        },
                    );
                }
                None => self.add(way, Sort::Whole),
            };
        }
        for (name, member) in members {
            let mut way = way.clone();
            way.path.push_str(&member_step(name));
            way.names.push(name);
            self.visit(&member, way);
        }
    }

    fn add(&mut self, way: &Way, sort: Sort) {
        self.all.push(Leaf {
            path: way.path.clone(),
            sort,
            is_under_any_key: way.is_under_any_key,
        });
    }
}

impl Leaf {
    /// As an entry of `projection`, with the options that it would need.
    pub(super) fn write(&self, yaml: &mut Yaml) {
        let mut entry = vec![("path".to_owned(), Json::from(self.path.as_str()))];
        if self.is_under_any_key {
            entry.push(("anyKey".into(), true.into()));
        }
        let note = match self.sort {
            Sort::Plain if !self.is_under_any_key => {
                yaml.item(self.path.as_str());
                return;
            }
            Sort::Plain => "the keys under `*` pass too",
            Sort::Personal => {
                entry.push(("mask".into(), self.mask().into()));
                "looks personal"
            }
            Sort::Whole => {
                entry.push(("subtree".into(), true.into()));
                "passes members that nobody has listed"
            }
        };
        yaml.item(Json::Object(entry)).note(note);
    }

    fn mask(&self) -> &'static str {
        let name = words(self.path.rsplit(['.', '[']).next().unwrap_or_default()).concat();
        let mentions = |terms: &[&str]| terms.iter().any(|term| name.contains(term));
        if mentions(&["mail", "youxiang", "邮箱"]) {
            "email"
        } else if mentions(&["mobile", "phone", "shouji", "dianhua", "手机", "电话"]) {
            "last4"
        } else {
            "redact"
        }
    }
}
